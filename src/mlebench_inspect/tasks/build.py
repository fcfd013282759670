"""From competitions and options to an Inspect task."""

import secrets
from contextlib import suppress
from typing import Any

from inspect_ai import Task
from inspect_ai.agent import as_solver
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import ChatMessageUser, GenerateConfig
from inspect_ai.solver import Solver
from inspect_ai.util import registry_create

from mlebench_inspect import solvers
from mlebench_inspect._inspect.private import solver_from_file
from mlebench_inspect._version import __version__
from mlebench_inspect.attempts.logs import LEAKS_KEPT, TASK_KEY
from mlebench_inspect.attempts.record import DataSource
from mlebench_inspect.benchmark.obfuscation import obfuscated_description
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.models.prices import register_prices
from mlebench_inspect.sandboxes import SandboxSettings, task_sandbox
from mlebench_inspect.scorers.audits.choice import choose_audits
from mlebench_inspect.scorers.medals import medals
from mlebench_inspect.scorers.outcome import VIEWER, outcome
from mlebench_inspect.solvers.banner import refuse_dropped_flags
from mlebench_inspect.tasks import hooks
from mlebench_inspect.tasks.checkpoints import checkpoint_config
from mlebench_inspect.tasks.descriptions import wanted_description
from mlebench_inspect.tasks.options import Options
from mlebench_inspect.tasks.preflight import TASK_VERSION, Preflight
from mlebench_inspect.tasks.readiness import check_prepared
from mlebench_inspect.tasks.sandbox_data import give_data

PAPER_SECONDS = 24 * 3600
MAX_RETRIES = 10
"""Of one model call: with Inspect's backoff, an outage of about 50 minutes."""


def build_task(name: str, sources: list[DataSource], options: Options, of: int | None = None) -> Task:
    """A task with one sample for each source. `of` is the size of the split, if `sources` is a part of one."""
    refuse_dropped_flags()
    if options.prices:
        register_prices(options.prices)
    settings = options.sandbox_settings()
    data = [source.locate() for source in sources]
    check_prepared(data, None if of or name == "custom" else name)
    audits = choose_audits(options.audits or (), str(options.notebooks) if options.notebooks else None)
    if options.description == "obfuscated":
        for prepared in (each for each in data if each.exists):  # Before the first twin, which can take minutes.
            obfuscated_description(prepared)
    checkpoint = checkpoint_config(options.checkpoints, settings)
    token = secrets.token_hex(8)
    facts = {"split": name, "subset": bool(of), "isolated": settings.isolated, "version": __version__, "launch": token}
    leaking = frozenset(each.competition.id for each in data if options.keep_leaks and each.competition.hiding)
    tags = [] if settings.isolated else ["not-isolated"]
    if leaking:
        tags.append(LEAKS_KEPT)
    return hooks.BenchmarkTask(
        dataset=MemoryDataset([_sample(source, settings, options) for source in sources], name=name),
        solver=_solver(options.agent, options.agent_args or {}),
        scorer=[medals(), outcome(), *audits.values()],
        sandbox=task_sandbox(settings),
        checkpoint=checkpoint,
        early_stopping=hooks.Scheduler(Preflight(options, settings, checkpoint, tuple(data), leaking), token),
        setup=hooks.begin_attempt(),
        on_checkpoint=hooks.before_checkpoint,
        on_resume=hooks.after_checkpoint,
        cleanup=hooks.close_attempt,
        config=GenerateConfig(max_retries=MAX_RETRIES),
        time_limit=PAPER_SECONDS,
        # Together: an error stops no other attempt and keeps its score, and a retry takes it up again.
        fail_on_error=True,
        continue_on_fail=True,
        score_on_error=True,
        display_name=f"{name} (subset: {len(sources)} of {of})" if of else name,
        version=TASK_VERSION,
        viewer=VIEWER,
        tags=tags or None,
        metadata={TASK_KEY: facts},
    )


def _solver(name: str, arguments: dict[str, Any]) -> Solver:
    """Whatever `--solver` takes: a solver or an agent, registered or in a file. Ours need no prefix."""
    full_name = f"mlebench_inspect/{name}" if name in solvers.NAMES else name
    try:
        if ".py" in name:
            return solver_from_file(name, arguments)
        with suppress(LookupError):
            return registry_create("solver", full_name, **arguments)
        return as_solver(registry_create("agent", full_name, **arguments))
    except LookupError:
        ours = ", ".join(solvers.NAMES)
        raise MlebenchError(f"There is no solver {name!r}. Ours are {ours}; name another as for `--solver`.") from None
    except (ValueError, TypeError, OSError) as error:
        raise MlebenchError(f"The solver {name} cannot be made: {error}") from error


def _sample(source: DataSource, settings: SandboxSettings, options: Options) -> Sample:
    prepared = source.locate()
    hidden = options.description == "obfuscated"
    competition = prepared.competition
    title = (
        "A competition"
        if hidden
        else f"{competition.title} ({competition.category}, scored by {competition.metric.name})"
    )
    sample = Sample(
        id=prepared.competition.id,
        input=[ChatMessageUser(content=title)],
        metadata={
            "complexity": prepared.competition.complexity,
            "category": prepared.competition.category,
            "source": source.model_dump(),
            "steps": options.steps,
            "obfuscated": hidden,
            "first_seed": options.first_seed,
        },
    )
    give_data(sample, settings, options.keep_leaks, wanted_description(prepared, options.description))
    return sample
