"""`mlebench run`."""

import os
import shlex
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path, PurePath
from typing import Any

import click
import inspect_ai

from mlebench_inspect._inspect.command_line import load_env_file
from mlebench_inspect._util.text import printable
from mlebench_inspect.attempts.log_files import Location, location
from mlebench_inspect.benchmark.catalog import SPLITS, plugin_split
from mlebench_inspect.benchmark.prepared import locate
from mlebench_inspect.cli.attempt_table import print_attempts
from mlebench_inspect.cli.durations import whole_seconds
from mlebench_inspect.cli.grading_options import data_dir_option
from mlebench_inspect.cli.grid import Typed, by_name, combinations, parse_pairs
from mlebench_inspect.cli.grid_folder import grid_folder
from mlebench_inspect.grading.medals import earned
from mlebench_inspect.studies.levels import marks_of
from mlebench_inspect.studies.plan import NO_MODEL, RunSettings
from mlebench_inspect.studies.request import CHOOSING, Request, changing_results, token_limit_text
from mlebench_inspect.studies.running import check_models, run_here
from mlebench_inspect.studies.slurm.options import SbatchOptions
from mlebench_inspect.studies.slurm.submit import Submitter
from mlebench_inspect.studies.study import enrol, results_of, unfinished
from mlebench_inspect.tasks.build import PAPER_SECONDS
from mlebench_inspect.tasks.options import DEFAULT_AGENT
from mlebench_inspect.tasks.splits import smallest_task_for

LOG_DIR_VARIABLE = "INSPECT_LOG_DIR"
"""The folder that `mlebench run` logs to and `mlebench status` reads, where you name none. By default `logs`."""
MODEL_VARIABLE = "INSPECT_EVAL_MODEL"
"""The model of `mlebench run` where there is no `--model`, as for Inspect. Commas separate several."""
MODEL_ARGS_VARIABLE = "INSPECT_EVAL_MODEL_ARGS"
"""The model's arguments, as `NAME=VALUE` with spaces between. `mlebench run` has no `-M`, and takes them from here."""


def _listed(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return _split(values)


def _split(values: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(part.strip() for value in values for part in value.split(",") if part.strip()))


def _tokens(_context: click.Context, _option: click.Parameter, value: str | None) -> str | None:
    try:
        inspect_ai.Task(token_limit=value)
    except ValueError:
        raise click.BadParameter(f"{value!r} is not a number of tokens such as 2M or output:500k.") from None
    return value


def _roles(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> dict[str, Any]:
    roles = parse_pairs(values)
    for role, models in roles.items():
        if not all(isinstance(each, str) for each in (models if isinstance(models, list) else [models])):
            raise click.BadParameter(f"{role} must name a model. For a role's own settings, use `inspect eval`.")
    return roles


def _by_name(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> Typed:
    return by_name(values)


@click.command()
@click.option(
    "--solver",
    "--agent",
    "agents",
    metavar="NAME",
    multiple=True,
    callback=_listed,
    help="One of our solvers by its short name, any registered solver or agent, or FILE.py[@NAME]. Default: aide.",
)
@click.option(
    "--model",
    "models",
    metavar="PROVIDER/NAME",
    multiple=True,
    callback=_listed,
    help=f"The model, named as for Inspect. Default: {MODEL_VARIABLE}, and otherwise none.",
)
@click.option(
    "-c",
    "--competition",
    "competitions",
    metavar="ID",
    multiple=True,
    callback=_listed,
    help="A competition's id, or the folder of a competition that `mlebench new` made.",
)
@click.option(
    "--split",
    metavar="NAME",
    help=f"All of a split, or those of it that -c names: {', '.join(SPLITS)}, or a plug-in's.",
)
@click.option(
    "--seeds", type=click.IntRange(min=1), help="The attempts at each competition (Inspect's epochs). Default: 1."
)
@click.option(
    "--time-limit",
    metavar="DURATION",
    callback=whole_seconds,
    help="The wall time of each attempt, such as 30m or 6h. A bare number is seconds. Default: 24h.",
)
@click.option(
    "--token-limit",
    metavar="TOKENS",
    callback=_tokens,
    help="The tokens of each attempt, such as 2M, or output:500k to count only output. Default: no limit.",
)
@click.option(
    "--cost-limit",
    metavar="DOLLARS",
    type=click.FloatRange(min=0, min_open=True),
    help="The cost of each attempt's model calls. Every model needs a known price. Default: no limit.",
)
@click.option(
    "--prices",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A YAML or JSON file with the prices of any models, for the record and for --cost-limit.",
)
@click.option(
    "--model-role",
    "model_roles",
    metavar="ROLE=MODEL",
    multiple=True,
    callback=_roles,
    help="The model of a role, such as feedback=PROVIDER/NAME. For a role's own settings, use `inspect eval`.",
)
@click.option(
    "--sandbox",
    metavar="NAME",
    help="Where the agent's code runs: docker, apptainer, k8s, local (no isolation), or NAME[:CONFIG] of another "
    "provider of Inspect's. Default: docker, or apptainer with --slurm.",
)
@data_dir_option
@click.option(
    "-T",
    "task_args",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_by_name,
    help="An argument of the task, such as gpus=0, or several levels of one, such as steps=10,20.",
)
@click.option(
    "-S",
    "agent_args",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_by_name,
    help="An argument for every solver, such as drafts=3, or several levels of one.",
)
@click.option(
    "--log-dir",
    metavar="FOLDER",
    help=f"The study's folder. Default: {LOG_DIR_VARIABLE}, and otherwise logs. With --seeds, or with several "
    "solvers or models, the default is a folder in there that is named after the settings.",
)
@click.option(
    "--retries",
    type=click.IntRange(min=0),
    default=2,
    show_default=True,
    help="How often an attempt that ends in an error is resumed, with what is left of its budget.",
)
@click.option(
    "--display",
    type=click.Choice(["full", "rich", "plain", "log", "none"]),
    help="How Inspect shows progress, as for `inspect eval --display`.",
)
@click.option("--slurm", is_flag=True, help="Submit one job for each attempt to Slurm, and return.")
@click.option("--partition", metavar="NAME", help="With --slurm, the partition that the jobs run in.")
@click.option("--account", metavar="NAME", help="With --slurm, the account that the jobs are charged to.")
@click.option(
    "--max-jobs",
    type=click.IntRange(min=1),
    help="With --slurm, the most jobs of the study that run at once. Give it with every command.",
)
@click.option(
    "--sbatch",
    multiple=True,
    metavar="OPTION",
    help="With --slurm, any other option of sbatch, as in --sbatch=--qos=high. Options after -- are passed on too.",
)
@click.argument("more_sbatch", nargs=-1, metavar="[-- SBATCH_OPTIONS...]")
def command(
    agents: list[str],
    models: list[str],
    competitions: list[str],
    split: str | None,
    seeds: int | None,
    sandbox: str | None,
    prices: Path | None,
    data_dir: Path | None,
    task_args: Typed,
    agent_args: Typed,
    log_dir: str | None,
    retries: int,
    display: Any,
    **others: Any,
) -> None:
    """Run solvers and models on competitions, and print their medals.

    The log folder is a study: its plan is stored there, and the same command again goes on from where it stopped.
    More seeds, competitions, models or solvers add to it, and fewer delete nothing. The exit status is 1 if any
    attempt that the command names has no result.

    --solver, --model and -c may be repeated, or list several with commas between. Every solver runs with every model.

    A -T or -S argument that is repeated is a factor, and each of its levels gets runs of its own, as in
    `-T instructions=none -T instructions=hint.md`. Commas do the same where the argument cannot be a list.

    With --slurm it submits the attempts that are neither done nor in the queue, and `mlebench status` follows them.
    """
    if not split and not competitions:
        raise click.UsageError("Say what to run: --competition ID, or --split NAME (`practice` needs no download).")
    load_env_file()
    sbatch = sbatch_options(others)
    limits = {key: others[key] for key in ("time_limit", "token_limit", "cost_limit", "model_roles")}
    name, chosen = _task_for(split, competitions, data_dir)
    if sandbox:
        chosen["sandbox"] = sandbox
    if prices:
        chosen["prices"] = str(prices.absolute())
    grid = combinations(task_args, agent_args, agents, chosen, sbatch)
    requests = []
    for arguments, of_agent in grid:
        selection = {key: value for key, value in arguments.items() if key in CHOOSING}
        lasting = {key: value for key, value in arguments.items() if key not in CHOOSING}
        for settings in _settings(agents, models, lasting, of_agent, limits):
            requests.append(Request(settings=settings, task=name, selection=selection, seeds=seeds or 1))
    if not log_dir:
        log_dir = os.environ.get(LOG_DIR_VARIABLE, "logs").rstrip("/")
        if len(agents) > 1 or len(models) > 1 or seeds:
            log_dir = grid_folder(log_dir, requests, agents, models, limits)
    logs = location(log_dir)
    if sbatch:
        Submitter(sbatch, others["max_jobs"], retries, say=click.echo).submit(logs, requests)
        click.echo(f"To follow the study: {shlex.join(['mlebench', 'status', str(logs), '--watch'])}")
        return
    requests = [request.examined() for request in requests]
    for request in requests:
        check_models(request)
    requests = enrol(logs, requests)
    click.echo(f"Logging to {logs}. The same command again goes on from where this one stops.", err=True)
    if not any(unfinished(logs, request) for request in requests):
        click.echo("All of this is done. For more attempts give more --seeds, or another --log-dir.", err=True)
    failures = run_here(logs, requests, retries, display)
    marks = marks_of([request.settings for request in requests])
    succeeded = [_print_results(logs, request, own) for request, own in zip(requests, marks, strict=True)]
    for failure in failures:
        click.echo(f"Error: {printable(failure)}", err=True)
    if not all(succeeded):
        raise SystemExit(1)


def sbatch_options(flags: dict[str, Any]) -> SbatchOptions | None:
    """What the command's flags give `sbatch`, or `None` without `--slurm`."""
    named = [f"--{name}={flags[name]}" for name in ("partition", "account") if flags[name]]
    words = [*named, *flags["sbatch"], *flags["more_sbatch"]]
    if flags["slurm"]:
        return SbatchOptions.parse(words)
    if flags["max_jobs"]:
        words.append("--max-jobs")
    if words:
        raise click.UsageError(f"Got unexpected {shlex.join(words)}. Options for Slurm need --slurm.")
    return None


def chosen_models(given: list[str]) -> list[str]:
    """Those of `--model`, or else those that the environment names."""
    return given or _split([os.environ.get(MODEL_VARIABLE, "")])


def _settings(
    agents: list[str], models: list[str], task_args: dict[str, Any], agent_args: dict[str, Any], limits: dict[str, Any]
) -> Iterator[RunSettings]:
    """Those of each run. As in Inspect, the environment may name the models and their arguments."""
    models = chosen_models(models) or [NO_MODEL]
    model_args = parse_pairs(os.environ.get(MODEL_ARGS_VARIABLE, "").split())
    tokens = inspect_ai.Task(token_limit=limits["token_limit"])
    for model, agent in product(models, agents or [DEFAULT_AGENT]):
        yield RunSettings(
            agent=agent,
            agent_args=agent_args,
            model=NO_MODEL if model == "none" else model,
            model_args=changing_results(model_args),
            model_roles=limits["model_roles"],
            task_args=task_args,
            time_limit=limits["time_limit"] or PAPER_SECONDS,
            token_limit=token_limit_text(tokens.token_limit, tokens.token_limit_type),
            cost_limit=limits["cost_limit"],
        )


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


def _print_results(logs: Location, request: Request, marks: str) -> bool:
    """Whether every attempt of the request has a result. `marks` are its levels."""
    results = results_of(logs, request)
    attempts = [results.latest(key) for key in request.attempts()]
    records = [attempt.record for attempt in attempts if attempt]
    if not records:  # Its launch was rejected, which is said below.
        return False
    settings = request.settings
    click.echo()
    name = settings.agent if settings.model == NO_MODEL else f"{settings.agent} with {settings.model}"
    print_attempts(name + marks, records)
    medals = sum(earned(each.status, each.report)["any_medal"] for each in records)
    errors = len(attempts) - sum(record.status != "error" for record in records)
    newest = f"{logs}/{PurePath(results.logs[-1].file.name).name}" if results.logs else "none"
    click.echo(f"Attempts: {len(attempts)}. Medals: {medals}. Errors: {errors}. Log: {newest}")
    return errors == 0
