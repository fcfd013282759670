"""Which file is an attempt's result."""

import anyio
from anyio.to_thread import run_sync
from inspect_ai.util import SandboxUnavailableError

from mlebench_inspect.attempts.code import save_code
from mlebench_inspect.attempts.host import temporary_file
from mlebench_inspect.attempts.live import LiveAttempt
from mlebench_inspect.attempts.probe import look
from mlebench_inspect.errors import MlebenchError, SandboxError

ENDING_SECONDS = 900
"""Enough to bring out 2 GB from a cluster; it bounds the wait on a sandbox that hangs."""
FRESH_SECONDS = 5
"""A file this new when time ran out may have lost its writer half way."""


async def end(attempt: LiveAttempt, ended_at: float) -> SandboxError | None:
    """Take the last snapshot, which is the result. Returns the fault that stood in the way, if any did."""
    if attempt.restoring:
        return None
    workspace, recorder = attempt.workspace, attempt.recorder
    by_choice, code, fault = recorder.evidence.by_choice, None, None
    try:
        with anyio.fail_after(ENDING_SECONDS):
            # Ending the processes closes their files, so whether one was being written has to be asked first.
            was_open = not by_choice and await _being_written(attempt)
            await workspace.end_processes()
            seen = await look(workspace)
            if seen and seen.disk_full:
                recorder.note_full_disk()
            code = await save_code(workspace, recorder.artifacts)
            age = ended_at - seen.changed_at if seen else 0.0
            result = attempt.chosen if by_choice else await _final_file(attempt, was_open, age)
    except (MlebenchError, SandboxUnavailableError, OSError) as failure:
        result = attempt.chosen if by_choice else await _last_valid(attempt) or attempt.chosen
        cause = str(failure) or "The sandbox did not answer."
        fault = SandboxError(await workspace.why_dead() or f"The final submission could not be saved. {cause}")
    recorder.add_snapshot(result, code, recorder.spent())
    return fault


async def _final_file(attempt: LiveAttempt, was_open: bool, age: float) -> str | None:
    """`age` is the file's at the end of the attempt."""
    recorder = attempt.recorder
    timed_out = recorder.record.ended_by == "time"
    if timed_out and age < 0:
        recorder.note("The submission changed after the time limit, so the last one saved before it counts.")
        return await _last_valid(attempt) or attempt.chosen
    with temporary_file() as file:
        copied = await attempt.workspace.copy_out(attempt.workspace.paths.submission, file)
        if copied.status != "copied":
            recorder.evidence.refusal = None if copied.status == "missing" else copied.reason
            return None
        digest = await run_sync(recorder.artifacts.add, file)
        if was_open:
            partial = not await attempt.is_whole(file)
        else:
            partial = timed_out and age < FRESH_SECONDS and not (await attempt.validate_saved(digest)).valid
    if partial and (earlier := await _last_valid(attempt)):
        recorder.note("The submission was being written when the attempt ended, so the last whole one counts.")
        return earlier
    return digest


async def _being_written(attempt: LiveAttempt) -> bool:
    try:
        state = await attempt.workspace.stat(attempt.workspace.paths.submission)
    except SandboxError:  # The agent may have used up the processes, which ending them mends.
        return False
    return state is not None and state.being_written


async def _last_valid(attempt: LiveAttempt) -> str | None:
    """Not simply the last snapshot, which may be part of a file that its writer opened and closed many times."""
    saved = [each.submission for each in reversed(attempt.recorder.record.snapshots) if each.submission]
    for digest in dict.fromkeys(saved):
        try:
            if (await attempt.validate_saved(digest)).valid:
                return digest
        except (MlebenchError, OSError):  # The scorer meets the same fault, and reports it.
            break
    return None
