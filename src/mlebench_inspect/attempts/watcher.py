"""What runs beside any solver: the ledger's clock, snapshots, the validator script, and the ending."""

import time

import anyio
from inspect_ai.util import SandboxUnavailableError

from mlebench_inspect.attempts.ending import end
from mlebench_inspect.attempts.live import LiveAttempt
from mlebench_inspect.attempts.probe import SETTLE_SECONDS, answer, look
from mlebench_inspect.errors import MlebenchError, SandboxError

LOOK_SECONDS = 10
LEDGER_SECONDS = 3
_MAX_REST_SECONDS = 45


async def watch(attempt: LiveAttempt) -> None:
    """Runs in the background until Inspect cancels it, which it does however the solver ends."""
    recorder = attempt.recorder
    failure: Exception | None = None
    try:
        async with anyio.create_task_group() as group:
            group.start_soon(_keep_ledger, attempt)
            try:
                await _serve(attempt)
            except (MlebenchError, SandboxUnavailableError) as fault:
                failure = fault
                group.cancel_scope.cancel()
    finally:
        ended_at = time.time() - attempt.meter.seconds_over()
        if not attempt.restoring:
            recorder.read_meter()
        recorder.stop()
        with anyio.CancelScope(shield=True):
            failure = await end(attempt, ended_at) or failure
        if failure:
            recorder.evidence.fault = str(failure)
            # It stops the solver's spending, and makes the sample one that a retry takes up again.
            raise failure


async def _keep_ledger(attempt: LiveAttempt) -> None:
    recorder, saved = attempt.recorder, None
    while True:
        if not attempt.restoring:
            recorder.read_meter()
        spent = recorder.record.spent
        if (now := (spent.tokens, spent.steps, spent.seconds // LEDGER_SECONDS)) != saved:
            saved = now
            try:
                await recorder.save()
            except OSError as failure:
                recorder.warn("The attempt's progress could not be saved on the host.", str(failure))
        await anyio.sleep(0.25)


async def _serve(attempt: LiveAttempt) -> None:
    workspace, recorder = attempt.workspace, attempt.recorder
    saved = tried = None
    rest_until = 0.0
    while True:
        rest = rest_until - time.monotonic()
        watching = not (attempt.restoring or recorder.evidence.by_choice)
        seen = await look(
            workspace, min(rest, LOOK_SECONDS) if rest > 0 else LOOK_SECONDS, tried, watching and rest <= 0
        )
        if seen is None:
            await _require_alive(attempt)
            await anyio.sleep(0.5)
            continue
        if seen.disk_full:
            recorder.note_full_disk()
        watching = not (attempt.restoring or recorder.evidence.by_choice)
        try:
            if watching and seen.version not in (None, saved) and (seen.request or time.monotonic() >= rest_until):
                began, tried = time.monotonic(), seen.version
                if await attempt.snapshot(settled=time.time() - seen.changed_at >= SETTLE_SECONDS):
                    saved = seen.version
                # A large file that is rewritten all the time must not keep the machine busy with copies.
                rest_until = time.monotonic() + min(3 * (time.monotonic() - began), _MAX_REST_SECONDS)
            if seen.request:
                verdict = await attempt.validate(seen.request.path)
                await answer(workspace, seen.request, verdict.valid, verdict.message)
        except (SandboxError, OSError) as failure:  # Such as no free process in the sandbox; the next look tries again.
            await _require_alive(attempt)
            recorder.warn("A file could not be brought out of the sandbox.", str(failure))
            await anyio.sleep(1)


async def _require_alive(attempt: LiveAttempt) -> None:
    if cause := await attempt.workspace.why_dead():
        raise SandboxUnavailableError(cause)
