"""`mlebench plan`.

### How a plan is estimated

- **To download** is the published size of each competition that is not prepared.
- **Disk needed** is the prepared data, taken to be as large as its download, plus the two largest zips and the copies
  without leaks that are still to be made.
- **At once** is how many attempts' CPUs, memory and GPUs fit on this host. A cluster or a cloud provider decides that
  itself.
- **Time** is the time limit for each round of attempts that run at once, without setting up and grading. It is unknown
  where the number at once is.
- **Tokens** and **Cost** appear only where a model is called. A run's banner gives the same bounds as these three rows.
- **`--like`** projects from the pilot's finished attempts, and only from those of the same model and solver where it
  has any. An attempt that a limit ended is continued at its own rate up to the first of the planned limits. One that
  stopped by itself takes no more than it did. The range is that of a run in which every attempt is like the pilot's
  cheapest, or like its most expensive.
"""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

import click
from inspect_ai import Task

from mlebench_inspect._inspect.command_line import load_env_file
from mlebench_inspect._util.disk import free_bytes, spoken_size
from mlebench_inspect._util.terminal import text_table
from mlebench_inspect._util.text import counted, listed, printable
from mlebench_inspect.attempts.budget import describe_budget
from mlebench_inspect.attempts.conditions import Budget
from mlebench_inspect.attempts.submission_files import BOUND_VARIABLE, storage_bound
from mlebench_inspect.attempts.totals import Totals, projected
from mlebench_inspect.benchmark import catalog
from mlebench_inspect.benchmark.agent_data import AgentData
from mlebench_inspect.benchmark.prepare import Job, Session
from mlebench_inspect.benchmark.prepared import data_folder, locate
from mlebench_inspect.cli import run
from mlebench_inspect.cli.detect import Detection
from mlebench_inspect.cli.grid import Combination, Typed, combinations
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.models.prices import register_prices
from mlebench_inspect.reports.analysis.sections import cost_notes
from mlebench_inspect.reports.analysis.spreads import Forecast
from mlebench_inspect.reports.read.load import load_runs
from mlebench_inspect.reports.runs.run import MEASURES, Run
from mlebench_inspect.sandboxes.settings import SandboxSettings
from mlebench_inspect.scorers.audits.verdicts import JUDGE_ROLE
from mlebench_inspect.solvers.choice import planned_traits
from mlebench_inspect.solvers.traits import Traits
from mlebench_inspect.studies.levels import marks_of_arguments
from mlebench_inspect.studies.slurm.checks import ignoring_own_gpus
from mlebench_inspect.tasks.build import PAPER_SECONDS
from mlebench_inspect.tasks.options import DEFAULT_AGENT, Options
from mlebench_inspect.tasks.solver_plan import called_models, uses_model
from mlebench_inspect.tasks.treatments.reading import read_treatments, require_distinct

_ZIPS_AT_ONCE = 2  # `mlebench prepare` downloads one while it prepares another.


@click.command("plan", params=list(run.command.params))
@click.option(
    "--like",
    metavar="LOGS",
    help="The logs of a pilot run, from which to project tokens and cost and, with --detect, the spread of seeds.",
)
@click.option(
    "--detect",
    metavar="POINTS",
    type=float,
    help="Plan the seeds that it takes to see this difference between runs, in points out of 100, with 80% power.",
)
@click.option(
    "--measure",
    type=click.Choice(list(MEASURES)),
    help="With --detect, the measure that the difference is in. Default: any_medal.",
)
def command(
    agents: list[str],
    models: list[str],
    competitions: list[str],
    split: str | None,
    seeds: int | None,
    sandbox: str | None,
    data_dir: Path | None,
    task_args: Typed,
    agent_args: Typed,
    like: str | None,
    detect: float | None,
    measure: str | None,
    prices: Path | None,
    **limits: Any,
) -> None:
    """Say what `mlebench run` would take with the same options. It starts nothing, and needs no data.

    It prints the attempts, the download, the disk, how many attempts fit at once, and the most attempt-hours and time
    that the limits allow. Where a model is called, it also bounds tokens and cost. With --prices, a token limit bounds
    the cost too.

    With --detect it chooses the seeds, and needs no model. If the options name one run, it plans for two such runs.
    If they name no competitions, it plans for the pilot's, or else for Lite. With --seeds it also says what
    difference those would see.
    """
    if measure and detect is None:
        raise click.UsageError("--measure says what --detect is about. Add --detect POINTS, or leave it out.")
    if detect is not None and not 0 < detect <= 100:
        raise click.BadParameter("it must be above 0 and at most 100, such as 5.", param_hint="--detect")
    load_env_file()
    models = run.chosen_models(models)
    sbatch = run.sbatch_options(limits)
    grid = combinations(task_args, agent_args, agents, {"sandbox": sandbox} if sandbox else {}, sbatch)
    levels = [Options.parse(each.task_args) for each in grid]
    options = levels[0]  # For the arguments that cannot be factors.
    given_prices = prices or options.prices
    pilots = load_runs(like, pad_missing=True, prices=given_prices) if like else []
    named = competitions or options.competitions
    if detect and not named and not split:
        named = list(dict.fromkeys(name for pilot in pilots for name in pilot.grid)) or catalog.split("lite")
    names = _chosen(named, split)
    data = [locate(name, data_dir or options.data_dir) for name in names]
    require_distinct(treatment for each in levels for treatment in read_treatments(each, data))
    named_or_not: list[str | None] = [*models] or [None]
    runs = list(product(agents or [DEFAULT_AGENT], named_or_not))
    rows: list[tuple[str, str]] = []
    copies = 1
    if detect:
        measure = measure or "any_medal"
        factors = [count for count in (len(agents), len(models), *_counts_of_levels(grid)) if count > 1]
        detection = Detection(detect, measure, Forecast.of(names, measure, pilots), factors)
        rows += detection.rows(seeds, has_pilot=bool(pilots))
        seeds = detection.seeds
        if not factors:
            copies = 2
    each_run = copies * len(names) * (seeds or 1)
    traits = {agent: planned_traits(agent, grid[0].agent_args) for agent, _ in runs}
    on_kaggle = any(prepared.competition.from_kaggle for prepared in data)
    tokens = Task(token_limit=limits["token_limit"])
    budget = Budget(
        seconds=limits["time_limit"] or PAPER_SECONDS,
        tokens=tokens.token_limit,
        token_kind=tokens.token_limit_type or "all",
        usd=limits["cost_limit"],
    )
    budgets = [
        {agent: _budget_of(budget, level, combination.agent_args, traits[agent]) for agent in traits}
        for level, combination in zip(levels, grid, strict=True)
    ]
    with ignoring_own_gpus() if sbatch else nullcontext():
        machines = [each.sandbox_settings() for each in levels]
    at_once = [limits["max_jobs"]] if sbatch else [each.at_once() for each in machines]
    fewest = min((each for each in at_once if each is not None), default=None)
    if given_prices:
        register_prices(given_prices)
    roles = [str(model) for role, model in limits["model_roles"].items() if role != JUDGE_ROLE]
    called = [each for agent, model in runs for each in called_models([model, *roles], traits[agent])]
    totals = Totals(len(grid) * len(runs) * each_run, budget, fewest, called)
    shape = f"{counted(len(names), 'competition')} × {counted(seeds or 1, 'seed')}"
    shape += f" × {counted(len(agents) or 1, 'solver')} × {counted(len(models) or 1, 'model')}"
    if len(grid) > 1:
        shape += f" × {counted(len(grid), 'level')}"
    if copies > 1:
        shape += f" × {copies} runs to compare"
    rows += [
        ("Attempts", f"{totals.attempts:,} ({shape})"),
        *dict.fromkeys(("Budget of each", describe_budget(each)) for own in budgets for each in own.values()),
        *dict.fromkeys(row for each in levels for row in _data(names, data_dir or options.data_dir, each)),
        _saved_files(totals.attempts),
        *dict.fromkeys(row for each in machines for row in _machines(each, runs, traits, on_kaggle)),
        *_bounds(totals, on_slurm=bool(sbatch)),
    ]
    # Grading reports have a spread, and no spending.
    if pilots and (not detect or any(each.record and not each.is_gap for pilot in pilots for each in pilot)):
        for own, marks in zip(budgets, marks_of_arguments(grid), strict=True):
            rows += _projection(pilots, runs, each_run, own, marks)
    click.echo(text_table([], rows))


def _chosen(competitions: list[str] | None, split: str | None) -> list[str]:
    if not split:
        if not competitions:
            raise click.UsageError("Say what to plan: --competition ID, or --split NAME.")
        return competitions
    members = catalog.split(split)
    if not competitions:
        return members
    strangers = [name for name in competitions if name not in members]
    if strangers:
        raise MlebenchError(f"{listed(strangers)} is not in {split}. Leave out --split, or name another.")
    return competitions


def _counts_of_levels(grid: list[Combination]) -> Iterator[int]:
    """How many values each `-T` and `-S` argument has."""
    for arguments in zip(*grid, strict=True):
        for name in arguments[0]:
            yield len({repr(each.get(name)) for each in arguments})


def _data(names: list[str], data_dir: Path | None, options: Options) -> Iterator[tuple[str, str]]:
    jobs = [Job(name, locate(name, data_dir, options.edition), Session()) for name in names]
    missing = [job.target.competition for job in jobs if job.expects_download]
    sizes = sorted((each.size_gb * 1e9 for each in missing if each.size_gb), reverse=True)
    download = f"{spoken_size(sum(sizes))} for {counted(len(missing), 'competition')}"
    if len(sizes) < len(missing):
        download += f", of which {len(missing) - len(sizes)} have no published size"
    yield "To download", download if missing else "nothing"

    needed = Counter({data_folder(data_dir): int(sum(sizes) + sum(sizes[:_ZIPS_AT_ONCE]))})
    copies = Counter[Path]()
    for job in jobs:
        # `prepare` makes the copy whether or not a run keeps the leaks.
        data = AgentData(job.target, keep_leaks=options.keep_leaks and job.target.exists)
        copies[data.place] += int(data.bytes_to_make())
    for folder, size in (needed + copies).items():
        text = f"about {spoken_size(size)} in {folder}"
        free = free_bytes(folder)
        if copies[folder]:
            text += f", of which {spoken_size(copies[folder])} is for copies without leaks"
        if free is not None:
            text += f"; {spoken_size(free)} is free"
        if free is not None and free < size:
            text += ", which is NOT ENOUGH"
        yield "Disk needed", text


def _saved_files(attempts: int) -> tuple[str, str]:
    bound = storage_bound()
    if math.isinf(bound):
        return "Saved submissions", f"unbounded; {BOUND_VARIABLE} bounds it"
    sizes = f"at most {spoken_size(bound)} an attempt and {spoken_size(attempts * bound)} in all"
    return "Saved submissions", f"{sizes}, besides results and chosen files ({BOUND_VARIABLE})"


def _machines(
    settings: SandboxSettings, runs: list[tuple[str, str | None]], traits: dict[str, list[Traits]], on_kaggle: bool
) -> Iterator[tuple[str, str]]:
    with_model = [agent for agent, model in runs if on_kaggle and uses_model(model, traits[agent])]
    if not with_model:
        yield "Machine", settings.summary()
        return
    for_a_model = settings.preferring_full_image()
    yield "Machine", for_a_model.summary()
    if len(with_model) < len(runs) and for_a_model.summary() != settings.summary():
        yield "  without a model", settings.summary()
    if settings.weights and not settings.network and for_a_model.image != "cpu" and not settings.offered_weights():
        yield "Weights", "none yet; `mlebench prepare` or `mlebench weights pull` downloads them"


def _bounds(totals: Totals, on_slurm: bool) -> Iterator[tuple[str, str]]:
    if on_slurm:
        yield "At once", f"up to {totals.at_once:,}, by --max-jobs" if totals.at_once else "as many as Slurm starts"
    elif totals.at_once is None:
        yield "At once", "as many as the provider gives"
    elif totals.at_once == 0:
        yield "At once", "NONE: one attempt needs more than this host has. Lower -T cpus, memory or gpus"
    else:
        text = f"{totals.at_once:,} on this host"
        if totals.at_once < totals.attempts:
            text += "; smaller -T cpus, memory and gpus let more fit"
        yield "At once", text
    yield "Attempt-hours", f"at most {totals.attempt_hours()}"
    yield "Time", f"{totals.time()}, besides setting up and grading" if totals.at_once else totals.time()
    yield from totals.spending().items()
    if totals.models and (totals.budget.tokens or totals.budget.usd):
        yield "", "The call that passes an attempt's limit is paid for too."


def _projection(
    pilots: list[Run], runs: list[tuple[str, str | None]], each_run: int, budgets: dict[str, Budget], marks: str
) -> Iterator[tuple[str, str]]:
    for agent, model in runs:
        name = agent.removeprefix("mlebench_inspect/")
        same = [pilot for pilot in pilots if pilot.scaffold == name and model in (None, pilot.model)]
        records = [each.record for pilot in same or pilots for each in pilot if each.record and not each.is_gap]
        if not records:
            raise MlebenchError("No attempt of the pilot has finished, so there is nothing to project from.")
        tokens, costs = zip(*(projected(record, budgets[agent]) for record in records), strict=True)
        source = "" if same else " of ANOTHER model or solver"
        title = " + ".join(filter(None, [model, name])) + marks
        yield title, f"projected from {counted(len(records), 'attempt')}{source}:"
        yield "  tokens", _span(tokens, each_run, "{:,.0f}")
        if None in costs:
            yield "  cost", "unknown, since the pilot had no prices"
        else:
            yield "  cost", _span(costs, each_run, "${:,.2f}")
            for note in dict.fromkeys(note for pilot in same or pilots for note in cost_notes(pilot)):
                yield "", printable(note)


def _budget_of(budget: Budget, options: Options, agent_args: dict[str, Any], traits: list[Traits]) -> Budget:
    """With the limit on steps of the last solver that counts them."""
    counting = [each for each in traits if each.steps == "counted"]
    if not counting:
        return budget
    return budget.model_copy(update={"steps": options.steps or counting[-1].step_limit(agent_args)})


def _span(amounts: tuple[float, ...], attempts: int, form: str) -> str:
    """As if every attempt were like the pilot's cheapest, its most expensive, or its mean."""
    low, high, mean = (form.format(attempts * pick(amounts)) for pick in (min, max, fmean))
    return f"{low} to {high}; {mean} at the pilot's mean"
