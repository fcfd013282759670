"""From competitions and options to an Inspect task."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from inspect_ai import Task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import GenerateConfig
from inspect_ai.solver import Solver

from mlebench_inspect._inspect_private import create_solver, stop_before_start
from mlebench_inspect._version import __version__
from mlebench_inspect.attempts.evidence import Source
from mlebench_inspect.attempts.logs import TASK_KEY
from mlebench_inspect.attempts.recorder import close_attempt
from mlebench_inspect.benchmark.obfuscation import neutral_twin, obfuscated_description
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.sandboxes import SandboxSettings
from mlebench_inspect.scorers.audits.choice import choose_audits
from mlebench_inspect.scorers.medals import medals
from mlebench_inspect.tasks.checkpoints import checkpoint_config
from mlebench_inspect.tasks.options import Options
from mlebench_inspect.tasks.preflight import Preflight
from mlebench_inspect.tasks.readiness import check_prepared, check_weights
from mlebench_inspect.tasks.setup import after_checkpoint, begin_attempt

TASK_VERSION = 1
"""Raised when a change makes results incomparable with earlier ones."""
PAPER_SECONDS = 24 * 3600
MAX_RETRIES = 10
"""Of one model call: with Inspect's backoff, an outage of about 50 minutes."""
_NEED_A_MODEL = ("aide", "react", "mlab")
OUR_SOLVERS = (*_NEED_A_MODEL, "external", "baseline", "dummy")


@contextmanager
def refusing_clearly() -> Iterator[None]:
    try:
        yield
    except MlebenchError as error:
        raise stop_before_start(str(error)) from None


def build_task(name: str, sources: list[Source], options: Options, of: int | None = None) -> Task:
    """A task with one sample for each source. `of` is the size of the split, if `sources` is a part of one."""
    settings = options.sandbox_settings()
    data = [source.locate() for source in sources]
    check_prepared(data, None if of else name)
    check_weights(data, settings)
    audits = choose_audits(options.audits, str(options.notebooks) if options.notebooks else None)
    if options.description == "obfuscated":
        for prepared in (each for each in data if each.exists):  # Before the first twin, which can take minutes.
            obfuscated_description(prepared)
    checkpoint = checkpoint_config(options.checkpoints, settings)
    setting = [f"Machine: {settings.summary()}", f"Checkpoints: {'on' if checkpoint else 'off'}"]
    agent = options.agent.removeprefix("mlebench_inspect/")
    return Task(
        dataset=MemoryDataset([_sample(source, settings, options) for source in sources], name=name),
        setup=begin_attempt(),
        solver=_solver(agent, options.agent_args),
        scorer=[medals(), *audits.values()],
        cleanup=close_attempt,
        early_stopping=Preflight(setting, options, settings, needs_model=agent in _NEED_A_MODEL),
        checkpoint=checkpoint,
        on_resume=after_checkpoint,
        config=GenerateConfig(max_retries=MAX_RETRIES),
        time_limit=PAPER_SECONDS,
        # Together: an error stops no other attempt and keeps its score, and a retry takes it up again.
        fail_on_error=True,
        continue_on_fail=True,
        score_on_error=True,
        display_name=f"{name} (subset: {len(sources)} of {of})" if of else name,
        version=TASK_VERSION,
        tags=None if settings.isolated else ["not-isolated"],
        metadata={TASK_KEY: {"split": name, "subset": bool(of), "isolated": settings.isolated, "version": __version__}},
    )


def _solver(name: str, arguments: dict[str, Any]) -> Solver:
    try:
        return create_solver(f"mlebench_inspect/{name}" if name in OUR_SOLVERS else name, arguments)
    except (ValueError, TypeError, OSError) as error:
        if str(error).startswith("Unknown solver"):
            raise MlebenchError(
                f"There is no solver {name!r}. Ours are {', '.join(OUR_SOLVERS)}; name another as for `--solver`."
            ) from None
        raise MlebenchError(f"The solver {name} cannot be made: {error}") from error


def _sample(source: Source, settings: SandboxSettings, options: Options) -> Sample:
    prepared = source.locate()
    hidden = options.description == "obfuscated"
    title = "A competition" if hidden else prepared.entry.title
    return Sample(
        id=prepared.entry.id,
        input=f"{title}. The agent's instructions are written when its sandbox is up.",
        metadata={
            "complexity": prepared.entry.complexity,
            "category": prepared.entry.category,
            "source": source.model_dump(),
            "steps": options.steps,
            "obfuscated": hidden,
            "first_seed": options.first_seed,
        },
        sandbox=settings.spec(neutral_twin(prepared) if hidden else prepared.public) if prepared.exists else None,
    )
