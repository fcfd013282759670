"""What a running attempt keeps in its record for `mlebench status`, so that it need read no log."""

import time
from contextlib import suppress
from functools import partial

import anyio
from inspect_ai.event import Event, SandboxEvent, ToolEvent
from inspect_ai.util import background

from mlebench_inspect._inspect.events import follow_transcript
from mlebench_inspect.attempts.attempt import Attempt
from mlebench_inspect.attempts.failures import TIMEOUT, cause_in_output
from mlebench_inspect.errors import MlebenchError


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
    checked = None
    record = attempt.record
    record.active_at = time.time()
    while True:
        digest = attempt.chosen
        if digest != checked:
            record.valid_file = None
            record.active_at = time.time()
            checked = digest
            with suppress(MlebenchError, OSError):  # The scorer meets the same fault, and reports it.
                record.valid_file = digest is not None and await attempt.is_valid(digest)
        await anyio.sleep(1)
