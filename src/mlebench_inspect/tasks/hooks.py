"""Inspect's hooks, in the order in which it calls them. Each is a thin call into the run or the attempt."""

from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

import anyio
from anyio.to_thread import run_sync
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.log import EvalSpec, list_eval_logs_async, read_eval_log_async
from inspect_ai.model import ChatMessageUser
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import EarlyStop, EarlyStopping, ResumeReport, background, checkpointer

from mlebench_inspect._inspect.evals import log_location, scheduled_sample
from mlebench_inspect._inspect.events import follow_transcript
from mlebench_inspect._inspect.refusals import refusing_clearly
from mlebench_inspect._inspect.tasks import Merge, MergingTask
from mlebench_inspect._inspect.trials import try_internals
from mlebench_inspect.attempts.activity import announce_launch, follow_activity
from mlebench_inspect.attempts.attempt import Attempt, open_attempts, solving
from mlebench_inspect.attempts.budget import hold_clock
from mlebench_inspect.attempts.logs import RECORD_KEY, SCORER, TASK_KEY, planned
from mlebench_inspect.attempts.record import AttemptRecord, DataSource
from mlebench_inspect.attempts.retries import RunStore
from mlebench_inspect.errors import SandboxError
from mlebench_inspect.models import access
from mlebench_inspect.sandboxes import workspace
from mlebench_inspect.sandboxes.skipped import skip_sandbox
from mlebench_inspect.scorers.audits.verdicts import AUDITS
from mlebench_inspect.scorers.outcome import OUTCOME
from mlebench_inspect.tasks.preflight import Preflight
from mlebench_inspect.tasks.run_choices import RunChoices
from mlebench_inspect.tasks.sandbox_data import given_data, revise_data, revise_sandbox

_run: ContextVar[tuple["Scheduler", EvalSpec, RunStore]] = ContextVar("mlebench_run")
_choices: ContextVar[RunChoices] = ContextVar("mlebench_run_choices")


def benchmark_task(scheduler: "Scheduler", **arguments: Any) -> Task:
    """A task with our hooks. `task_with` adds to them and to our metadata, where it would replace them."""
    merges: dict[str, Merge] = {
        "early_stopping": _scheduler_with,
        "metadata": _metadata_with,
        "setup": _setup_with,
        "cleanup": _cleanup_with,
    }
    return MergingTask(
        merges,
        early_stopping=scheduler,
        setup=begin_attempt(),
        on_checkpoint=before_checkpoint,
        on_resume=after_checkpoint,
        cleanup=close_attempt,
        **arguments,
    )


@dataclass
class Scheduler:
    """Inspect's early-stopping protocol, which is the one place where a task sees how it is about to be run."""

    preflight: Preflight
    token: str
    """Also in the task's metadata. `inspect eval-retry` brings back that of the first launch."""
    theirs: EarlyStopping | None = None

    async def start_task(self, task: EvalSpec, samples: list[Sample], epochs: int) -> str:
        with refusing_clearly():
            try_internals()
            log = log_location(task.eval_id)
            launches = await list_eval_logs_async(log.rpartition("/")[0] or ".", recursive=False)
            is_retry = sum(each.task_id == task.task_id for each in launches) > 1
            is_retry |= (task.metadata or {})[TASK_KEY].get("launch") != self.token
            store = RunStore(task, log)
            to_run = await store.open(is_retry)
            _run.set((self, task, store))
            access.begin_run()
            header = await read_eval_log_async(log, header_only=True)
            announce_launch(header, samples, store.artifacts)
            _choices.set(await self.preflight.check_run(header, store, to_run, is_retry))
        if task.metadata and not self.preflight.sandbox.overridden_by(task.sandbox).isolated:  # `--sandbox local`
            task.tags, task.metadata[TASK_KEY]["isolated"] = sorted({*(task.tags or ()), "not-isolated"}), False
        return await self.theirs.start_task(task, samples, epochs) if self.theirs else "mlebench_inspect/preflight"

    async def schedule_sample(self, id: str | int, epoch: int) -> EarlyStop | None:
        if self.theirs and (stop := await self.theirs.schedule_sample(id, epoch)):
            return stop
        store = await _run.get()[2].claim(id, epoch)
        store.unlock()  # If the sandbox does not start, no hook of ours is called again.
        record = store.read(history=False)
        choices = _choices.get()
        sample = scheduled_sample()
        if not access.admit_attempt() or choices.refusal or (record and record.state != "running"):
            skip_sandbox()  # Other providers still make one, from the run's image.
        else:
            await run_sync(revise_data, sample, self.preflight.sandbox, record, choices.descriptions[str(id)])
        revise_sandbox(sample, self.preflight.sandbox, choices.sandbox)
        return None

    async def complete_sample(self, id: str | int, epoch: int, scores: Any) -> None:
        if self.theirs:
            await self.theirs.complete_sample(id, epoch, scores)

    async def complete_task(self) -> dict[str, Any]:
        return await self.theirs.complete_task() if self.theirs else {}


@solver
def begin_attempt() -> Solver:
    """The task's setup: start or resume the attempt. One that has ended goes straight to the scorers."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        if state.uuid in open_attempts:  # The user's own setup includes ours.
            return state
        scheduler = _run.get()[0]
        attempt = await _open_attempt(state)
        follow_transcript(attempt.observe)
        if attempt.record.state != "running":
            attempt.meter.charge()
            state.completed = True
            return state
        access.require_admitted()
        choices = _choices.get()
        if choices.refusal:
            raise SandboxError(choices.refusal)
        attempt.calls.intercept()
        solving.set(attempt)
        sample = scheduled_sample()
        state.metadata |= sample.metadata or {}  # The log then shows what the sandbox was made from.
        data, mounted = given_data(sample)  # First, since data that is not ready has no sandbox.
        await attempt.take_data(data, mounted)
        box = workspace()
        checked = await scheduler.preflight.check_sandbox(box, attempt, mounted, choices)
        await attempt.start(box, *checked, _restore_checkpoint)
        background(_stop_with_solver, attempt)
        background(attempt.watch)
        follow_activity(attempt)
        state.messages = [ChatMessageUser(content=attempt.instructions, source="input")]
        if isinstance(state.input, list):
            state.input[:] = state.messages
        return state

    return solve


async def _open_attempt(state: TaskState) -> Attempt:
    _, spec, run = _run.get()
    source = DataSource(**state.metadata["source"])
    competition, (competitions, seeds) = source.locate().competition, planned(spec)
    record = AttemptRecord(
        state="running",
        competition_id=competition.id,
        seed=state.epoch,
        first_seed=state.metadata["first_seed"],
        planned_competitions=len(competitions),
        planned_seeds=seeds,
        complexity=competition.complexity,
        category=competition.category,
        medal_source=competition.leaderboard.source,
        source=source,
        launch=spec.eval_id,
        artifacts=str(run.artifacts.root),
    )
    hold_clock()
    store = await run.claim(state.sample_id, state.epoch)
    if earlier := len(list(store.folder.parent.glob(f"{store.folder.name}.invalidated-*"))):
        record.note(f"This is draw {earlier + 1}: the user invalidated the attempt before it.")
    ours = {each.name.removeprefix("mlebench_inspect/") for each in spec.scorers or ()} <= {SCORER, OUTCOME, *AUDITS}
    keep_sandbox = not ours or spec.config.sandbox_cleanup is False
    open_attempts[state.uuid] = Attempt(
        store, record, state.token_limit_type or "all", state.metadata["steps"], keep_sandbox
    )
    return open_attempts[state.uuid]


async def _restore_checkpoint() -> None:
    """Inspect restores a checkpoint when it is first entered. Leaving it by an exception takes no new one."""
    with suppress(InterruptedError):
        async with checkpointer():
            raise InterruptedError


async def after_checkpoint(state: TaskState, kind: str) -> ResumeReport:
    """The task's `on_resume`: what an agent that Inspect has restored is told."""
    return ResumeReport(
        message="The machine was restarted, and your processes are gone. Your submission and scripts are in place; "
        f"other files may be older or missing. {open_attempts[state.uuid].meter.left()}"
    )


async def before_checkpoint(state: TaskState) -> None:
    """The task's `on_checkpoint`. It keeps the store from ever being older than a checkpoint."""
    await open_attempts[state.uuid].snapshot()


async def _stop_with_solver(attempt: Attempt) -> None:
    """Inspect has no hook for the end of the solver, but however that ends, it cancels the background tasks."""
    try:
        await anyio.sleep_forever()
    finally:
        await attempt.stop()


async def close_attempt(state: TaskState) -> None:
    """The task's cleanup. It runs after the scorers, and also where there are none."""
    if attempt := open_attempts.pop(state.uuid, None):
        attempt.close()
        # Only now, since Inspect compares all of the sample's store at the end of every span.
        state.store.set(RECORD_KEY, attempt.record.model_dump(mode="json"))


def _scheduler_with(ours: Scheduler, theirs: EarlyStopping | None) -> Scheduler:
    return theirs if isinstance(theirs, Scheduler) else replace(ours, theirs=theirs)


def _metadata_with(ours: dict[str, Any], theirs: dict[str, Any] | None) -> dict[str, Any]:
    return {TASK_KEY: ours[TASK_KEY]} | (theirs or {})


def _setup_with(ours: Any, theirs: Any) -> Any:
    if theirs is ours:
        return ours
    if isinstance(theirs, list):
        return [begin_attempt(), *theirs]
    return [begin_attempt(), theirs] if theirs else [begin_attempt()]


def _cleanup_with(ours: Any, theirs: Any) -> Any:
    if theirs is close_attempt:
        return theirs

    async def cleanup(state: TaskState) -> None:
        try:
            if theirs:
                await theirs(state)
        finally:
            await close_attempt(state)

    return cleanup
