"""What a running eval keeps in the store for `mlebench status`, so that it need read no log."""

import time
from contextlib import suppress
from functools import partial

import anyio
from inspect_ai.dataset import Sample
from inspect_ai.event import Event, SandboxEvent, ToolEvent
from inspect_ai.log import EvalLog
from inspect_ai.util import background

from mlebench_inspect._inspect.evals import eval_is_running
from mlebench_inspect._inspect.events import follow_transcript
from mlebench_inspect.attempts.attempt import Attempt
from mlebench_inspect.attempts.conditions import Budget
from mlebench_inspect.attempts.failures import TIMEOUT, cause_in_output
from mlebench_inspect.attempts.launch_files import LaunchFile, announce
from mlebench_inspect.attempts.logs import LEAKS_KEPT, planned
from mlebench_inspect.attempts.store import Artifacts
from mlebench_inspect.errors import MlebenchError


def announce_launch(header: EvalLog, samples: list[Sample], artifacts: Artifacts) -> None:
    """Put the plan of the eval that is starting into its run's folder."""
    spec = header.eval
    competitions, seeds = planned(spec)
    solvers = [step.solver.removeprefix("mlebench_inspect/") for step in header.plan.steps]
    solver = " > ".join(name for name in solvers if name != "begin_attempt")
    label = solver if spec.model == "none/none" else f"{spec.model} + {solver}"
    if LEAKS_KEPT in (spec.tags or ()):
        label += " [leaks open]"
    launch = LaunchFile(
        eval_id=spec.eval_id,
        created=spec.created,
        task=spec.task,
        label=label,
        competitions=competitions,
        seeds=seeds,
        first_seed=next(((sample.metadata or {})["first_seed"] for sample in samples), 1),
        budget=Budget(seconds=spec.config.time_limit),
    )
    announce(launch, artifacts.run_folder(spec.task_id), partial(eval_is_running, spec.eval_id))


def follow_activity(attempt: Attempt) -> None:
    """Keep the record's summary current for as long as the solver runs."""
    follow_transcript(partial(_observe, attempt))
    background(_watch_validity, attempt)


def _observe(attempt: Attempt, event: Event) -> None:
    """Note that the agent is active, and the failures of tools other than ours, which count their own."""
    if not attempt.meter.running:
        return
    attempt.record.active_at = time.time()
    if isinstance(event, SandboxEvent) and event.action == "exec" and event.result:
        attempt.record.count_failure(cause_in_output(event.output or ""))
    elif isinstance(event, ToolEvent) and event.error and event.error.type == "timeout":
        attempt.record.count_failure(TIMEOUT)


async def _watch_validity(attempt: Attempt) -> None:
    """Check each new submission once it is saved."""
    checked, record = None, attempt.record
    record.active_at = time.time()
    while True:
        if (digest := attempt.chosen) != checked:
            record.valid_file, record.active_at, checked = None, time.time(), digest
            with suppress(MlebenchError, OSError):  # The scorer meets the same fault, and reports it.
                record.valid_file = digest is not None and (await attempt.validate_saved(digest)).valid
        await anyio.sleep(1)
