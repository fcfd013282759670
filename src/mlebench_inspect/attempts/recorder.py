"""Keeping an attempt's record while it runs, and closing it."""

import logging
from collections.abc import Sequence
from typing import Any

import anyio
from inspect_ai.event import ErrorEvent, Event, ModelEvent, SampleLimitEvent
from inspect_ai.log import transcript
from inspect_ai.solver import TaskState

from mlebench_inspect._inspect_private import restore_sample_usage, sample_usage
from mlebench_inspect.attempts.artifacts import Artifacts
from mlebench_inspect.attempts.evidence import STORE_KEY, Evidence
from mlebench_inspect.attempts.ledger import Ledger, Progress
from mlebench_inspect.attempts.logs import require_known_format
from mlebench_inspect.attempts.meter import Meter, describe_seconds
from mlebench_inspect.attempts.record import Conditions, SearchNode, Snapshot, Spent
from mlebench_inspect.errors import MlebenchError

OUTAGE_SHARE = 0.1
"""Of the time limit. With this much lost to an API that is still failing at the end, the attempt is an error."""

SETUP_SECONDS = 1800

_LAST_EVENTS = 100
_MESSAGE_CHARACTERS = 2000
_recorders: dict[str, "Recorder"] = {}

logger = logging.getLogger(__name__)


class Recorder:
    """The sample's store is written once, at the end: Inspect compares all of it at the end of every span."""

    def __init__(self, evidence: Evidence, artifacts: Artifacts, ledger: Ledger, meter: Meter) -> None:
        self.evidence = evidence
        self.record = evidence.record
        self.artifacts = artifacts
        self.ledger = ledger
        self.meter = meter
        self._usage = sample_usage()
        self._begun = False
        self._stopped = False
        self._concluded = False

    def attach(self, state: TaskState) -> None:
        _recorders[state.uuid] = self

    def go_on_from(self, earlier: Progress) -> None:
        before = earlier.evidence.record
        self.record.snapshots, self.record.search, self.record.notes = before.snapshots, before.search, before.notes
        self.record.submission, self.evidence.by_choice = before.submission, earlier.evidence.by_choice
        self.record.conditions = before.conditions
        self.record.resumptions = before.resumptions + 1
        self.record.spent, self._usage = before.spent, earlier.usage
        self.meter.resume_steps(before.spent.steps, before.conditions.budget.steps if before.conditions else None)
        cause = earlier.evidence.fault or "The eval was stopped."
        self.note(f"Resumed after {describe_seconds(before.spent.seconds)}. {cause}")

    def set_conditions(self, conditions: Conditions) -> None:
        if earlier := self.record.conditions:
            changed = [name for name, value in conditions if value != getattr(earlier, name)]
            if {"data_fingerprint", "edition"} & set(changed):
                raise MlebenchError(
                    "This attempt began on other data. Retry it with the data folder that it had, or start a new run."
                )
            if changed:
                self.note(f"These were different before it resumed: {', '.join(changed)}.")
        self.record.conditions = conditions

    def hold_clock(self) -> None:
        """Until `charge`, so that even a short time limit does not strike while the sandbox is being set up."""
        restore_sample_usage({"time_elapsed": -SETUP_SECONDS}, enforce=True)

    def charge(self, enforce: bool = True) -> None:
        """Set Inspect's limits to what the agent has spent, which leaves out the time that setting up took."""
        self._begun = True
        restore_sample_usage(self._usage, enforce)

    def spent(self) -> Spent:
        return self.record.spent if self._stopped else self.meter.spent()

    def note(self, text: str) -> None:
        if text not in self.record.notes:
            self.record.notes.append(text)

    def warn(self, trouble: str, detail: str) -> None:
        """Once for each kind of trouble, which may last for hours."""
        if not any(note.startswith(trouble) for note in self.record.notes):
            self.note(f"{trouble} {detail}")
            logger.warning(f"{trouble} {detail}")

    def note_full_disk(self) -> None:
        self.evidence.disk_full = True
        self.warn("The sandbox's disk was full.", f"First seen after {describe_seconds(self.spent().seconds)}.")

    def add_snapshot(self, submission: str | None, code: str | None, spent: Spent) -> None:
        snapshots = self.record.snapshots
        before = (snapshots[-1].submission, snapshots[-1].code) if snapshots else (None, None)
        self.record.submission = submission
        if (submission, code or before[1]) != before:
            snapshots.append(Snapshot(spent=spent, submission=submission, code=code or before[1]))
            self.ledger.append(snapshots[-1])

    def add_node(self, node: SearchNode) -> None:
        self.record.search = [*(each for each in self.record.search if each.number != node.number), node]
        self.ledger.append(node)

    def read_meter(self) -> None:
        if not self._stopped:
            self.record.spent, self._usage = self.meter.spent(), sample_usage()
            if self.record.conditions:
                self.record.conditions.budget = self.meter.budget

    def stop(self) -> None:
        """The solver has ended: nothing from here on is spent by the agent."""
        if not self._stopped:
            self.record.ended_by = self.meter.exhausted()
            self._stopped = True

    async def save(self) -> None:
        await anyio.to_thread.run_sync(self.ledger.write, self._progress(finished=False))

    def conclude(self, state: TaskState, scoring: bool) -> None:
        if self._concluded:
            return
        self._concluded = True
        self.stop()
        events = transcript().history.resident_events[-_LAST_EVENTS:]
        error = next((event.error.message for event in reversed(events) if isinstance(event, ErrorEvent)), None)
        self.evidence.fault = self.evidence.fault or self._fault(error, _failing_call(events))
        if self.record.ended_by is None and any(self._is_other_limit(event) for event in events):
            self.record.ended_by = "other"
        try:
            # Inspect neither scores a sample that it is about to retry nor records its error.
            self.ledger.write(self._progress(finished=scoring and error is None))
        except OSError as failure:
            self.warn("The attempt's progress could not be saved on the host.", str(failure))
        state.store.set(STORE_KEY, self.evidence.model_dump(mode="json"))

    def _progress(self, finished: bool) -> Progress:
        return Progress(evidence=self.evidence, usage=self._usage, finished=finished)

    def _is_other_limit(self, event: Event) -> bool:
        """A solver may put limits on its own parts, and those end nothing."""
        return isinstance(event, SampleLimitEvent) and (
            event.type == "operator" or event.limit == self.meter.budget.other.get(event.type, -1)
        )

    def _fault(self, error: str | None, failing_call: str | None) -> str | None:
        spent = self.record.spent
        # Inspect logs a success when the time limit strikes before a failing call's retries have run out.
        starved = self.record.ended_by == "time" and spent.retry_seconds >= OUTAGE_SHARE * spent.seconds
        if failing_call and (starved or (error or "").startswith("RetryError")):
            lost = describe_seconds(spent.retry_seconds)
            error = f"The model API kept failing, and {lost} went to retries. Its last error: {failing_call}"
        elif not error and not self._begun:
            error = "The attempt was stopped while its sandbox was being set up."
        elif (error or "").startswith("CancelledError"):
            error = "The eval was stopped."
        return error and error[:_MESSAGE_CHARACTERS]


def _failing_call(events: Sequence[Event]) -> str | None:
    """The error of the last model call that ran to its end, if it failed."""
    for event in reversed(events):
        if isinstance(event, ModelEvent) and not event.pending and "call cancelled" not in (event.error or ""):
            return event.error
    return None


def is_live(state: TaskState) -> bool:
    return state.uuid in _recorders


def saved_evidence(state: TaskState) -> Evidence:
    """For a scorer, in a running eval or on a finished log."""
    if recorder := _recorders.get(state.uuid):
        if not state.completed:  # An operator's look at a running attempt, which must not end it.
            return recorder.evidence.model_copy(deep=True)
        recorder.conclude(state, scoring=True)
    return parse_evidence(state.store.get(STORE_KEY))


def parse_evidence(stored: Any) -> Evidence:
    if not stored:
        raise MlebenchError(
            "This sample has no record of an MLE-bench attempt. If its run was killed, use `mlebench regrade`."
        )
    require_known_format(stored["record"]["format"])
    return Evidence.model_validate(stored)


async def close_attempt(state: TaskState) -> None:
    """The task's cleanup. It runs after the scorers, and also where there are none."""
    if recorder := _recorders.pop(state.uuid, None):
        recorder.conclude(state, scoring=False)
