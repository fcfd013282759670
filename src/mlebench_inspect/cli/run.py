"""`mlebench run`."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import click
import inspect_ai
import yaml
from inspect_ai.log import EvalLog
from inspect_ai.util import registry_create

from mlebench_inspect._inspect.refusals import INSPECT_REFUSAL, plain_text
from mlebench_inspect._util.durations import parse_duration
from mlebench_inspect.attempts.logs import read_attempts
from mlebench_inspect.benchmark.catalog import SPLITS, plugin_split
from mlebench_inspect.benchmark.prepared import locate
from mlebench_inspect.cli.attempt_table import print_attempts
from mlebench_inspect.cli.grading_options import data_dir_option
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.grading.medals import earned
from mlebench_inspect.solvers.source import Source
from mlebench_inspect.tasks.options import DEFAULT_AGENT
from mlebench_inspect.tasks.solver_plan import planned_solvers, solver_source, source_by_step
from mlebench_inspect.tasks.splits import smallest_task_for


def _listed(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return list(dict.fromkeys(part.strip() for value in values for part in value.split(",") if part.strip()))


def _duration(_context: click.Context, _option: click.Parameter, value: str | None) -> int | None:
    if value is None:
        return None
    seconds = round(parse_duration(value, default_unit="s") or 0)
    if seconds < 1:
        raise click.BadParameter(f"{value!r} is not a duration such as 90s, 30m or 24h.")
    return seconds


def _tokens(_context: click.Context, _option: click.Parameter, value: str | None) -> str | None:
    try:
        inspect_ai.Task(token_limit=value)
    except ValueError:
        raise click.BadParameter(f"{value!r} is not a number of tokens such as 2M or output:500k.") from None
    return value


def _pairs(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> dict[str, Any]:
    """As Inspect reads -T and -S: each value is YAML, and text with commas is a list."""
    pairs = {}
    for pair in values:
        name, equals, text = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{pair!r} is not of the form NAME=VALUE.")
        try:
            value = yaml.safe_load(text)
        except yaml.YAMLError as error:
            raise click.BadParameter(f"a value is not valid YAML: {error}") from None
        if isinstance(value, str) and "," in value:
            value = value.split(",")
        pairs[name.replace("-", "_")] = value
    return pairs


@click.command()
@click.option("--agent", "--solver", "agents", multiple=True, callback=_listed, help="Default: aide. May be several.")
@click.option("--model", "models", multiple=True, callback=_listed, help="As for Inspect. May be several.")
@click.option("-c", "--competition", "competitions", multiple=True, callback=_listed, help="May be several.")
@click.option(
    "--split",
    metavar="NAME",
    help=f"All of a split, or those of it that -c names: {', '.join(SPLITS)}, or a plug-in's.",
)
@click.option("--seeds", type=click.IntRange(min=1), help="Attempts at each competition. Default: 1.")
@click.option("--time-limit", callback=_duration, help="For each attempt, such as 30m or 6h. Default: 24h.")
@click.option("--token-limit", callback=_tokens, help="For each attempt, such as 2M or output:500k.")
@click.option("--cost-limit", type=click.FloatRange(min=0, min_open=True), help="For each attempt, in dollars.")
@click.option("--prices", type=click.Path(dir_okay=False, path_type=Path), help="A file of any models' prices.")
@click.option("--model-role", "model_roles", multiple=True, callback=_pairs, help="Such as feedback=openai/gpt-4o.")
@click.option("--sandbox", help="Default: docker. `local` runs the agent's code on this machine with no isolation.")
@data_dir_option
@click.option("-T", "task_args", multiple=True, callback=_pairs, help="A task argument, such as gpus=0.")
@click.option("-S", "agent_args", multiple=True, callback=_pairs, help="An argument for every agent.")
@click.option("--log-dir", help="Default: logs; for a grid, a folder in it that is named after the settings.")
@click.option("--retries", type=click.IntRange(min=0), default=2, show_default=True, help="Of a grid's errors.")
@click.option("--display", type=click.Choice(["full", "rich", "plain", "log", "none"]), help="Inspect's display.")
def command(
    agents: list[str],
    models: list[str],
    competitions: list[str],
    split: str | None,
    seeds: int | None,
    sandbox: str | None,
    prices: Path | None,
    data_dir: Path | None,
    task_args: dict[str, Any],
    agent_args: dict[str, Any],
    log_dir: str | None,
    retries: int,
    display: Any,
    **for_inspect: Any,
) -> None:
    """Run agents on competitions, and print their medals.

    With several agents or models, or with --seeds, the grid runs as an Inspect eval set: the same command again goes
    on from where it stopped. The exit status is 1 if any attempt ended in an error.
    """
    if not split and not competitions:
        raise click.UsageError("Say what to run: --competition ID, or --split NAME (`practice` needs no download).")
    name, chosen = _task_for(split, competitions, data_dir)
    task_args = task_args | chosen
    if sandbox:
        task_args["sandbox"] = sandbox
    if prices:
        task_args["prices"] = str(prices.absolute())
    settings: dict[str, Any] = {key: value for key, value in (for_inspect | {"model": models}).items() if value}
    try:
        by_agent = {
            agent: registry_create("task", name, **task_args | {"agent": agent, "agent_args": agent_args})
            for agent in agents or [DEFAULT_AGENT]
        }
        tasks = list(by_agent.values())
        sources = {agent: source_by_step(task.solver) for agent, task in by_agent.items()}
        if len(tasks) > 1 or len(models) > 1 or seeds:
            log_dir = log_dir or _grid_folder(name, [agents, task_args, agent_args, settings])
            click.echo(f"Logging to {log_dir}. The same command again goes on from where this one stops.", err=True)
            _, logs = inspect_ai.eval_set(
                tasks, log_dir, epochs=seeds, retry_attempts=retries, display=display, **settings
            )
        else:
            logs = inspect_ai.eval(tasks, log_dir=log_dir, display=display, **settings)
    except INSPECT_REFUSAL as refusal:
        raise MlebenchError(plain_text(refusal)) from None
    except (ValueError, TypeError, yaml.YAMLError) as error:  # Such as an unknown provider, or a malformed price list.
        raise MlebenchError(f"Inspect cannot start this run: {error}") from error
    succeeded = [_print_results(log, sources) for log in logs]
    if not logs or not all(succeeded):
        raise SystemExit(1)


def _task_for(split: str | None, competitions: list[str], data_dir: Path | None) -> tuple[str, dict[str, Any]]:
    """The task's name, and the arguments that choose its samples."""
    found = [locate(each, data_dir) for each in competitions]
    if not split and all(each.competition.complexity == "custom" for each in found):
        return "mlebench_inspect/custom", {"path": [str(each.home) for each in found]}
    chosen: dict[str, Any] = {}
    if competitions:
        chosen["competitions"] = competitions
    if data_dir:
        chosen["data_dir"] = str(data_dir.absolute())
    if split and split not in SPLITS:
        plugin_split(split)  # raises if there is none
        return "mlebench_inspect/custom", chosen | {"split": split}
    task = split or smallest_task_for(competitions)
    return f"mlebench_inspect/{task}", chosen


def _grid_folder(task: str, settings: Any) -> str:
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode()).hexdigest()
    return f"{os.environ.get('INSPECT_LOG_DIR', 'logs').rstrip('/')}/{task.rpartition('/')[2]}-{digest[:8]}"


def _print_results(log: EvalLog, sources: dict[str, dict[str, Source]]) -> bool:
    """Whether every planned attempt ended without an error."""
    run = read_attempts(log.location)
    records = [attempt.record for attempt in run.attempts]
    agent = log.eval.task_args["agent"]
    model = log.eval.model
    click.echo()
    print_attempts(agent if model == "none/none" else f"{agent} with {model}", records)
    planned = len(run.competitions) * run.seeds
    medals = sum(earned(each.status, each.report)["any_medal"] for each in records)
    errors = planned - sum(record.status != "error" for record in records)
    click.echo(f"Attempts: {planned}. Medals: {medals}. Errors: {errors}. Log: {log.location}")
    now = solver_source(run.header, planned_solvers(run.header, {}), sources[agent])
    outdated = sum(each.conditions.solver_source not in (None, now) for each in records if each.conditions)
    if outdated:
        click.echo(
            f"{agent} has changed since {outdated} of these attempts ran, and they are not run again. "
            "To run it as it is now, give another --log-dir."
        )
    if log.error and not records:
        click.echo(f"Error: {log.error.message}", err=True)
    return errors == 0
