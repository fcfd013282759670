"""An attempt's files, between the sandbox and the store: the submission first, and the code as best it can.

### When snapshots are taken

- **The spending** is stored every 2 seconds, and before each model call and each finished step.
- **The submission** is saved about a second after each change, with the spending and the code of that moment. Deleting
  it is a snapshot too. A model call does not return before a changed file is saved, and until there is a valid one, the
  call is not even sent. It does not wait for a file that is still open for writing. A large file that keeps changing is
  saved less often, but is looked at more than once a minute.
- **A solver that names its submission**, as `aide` does, gets a snapshot each time that it names another. For any other
  solver, looking for a change takes one command in the sandbox for each model call.
- **The code** is saved every 20 seconds, with each snapshot, and after each turn of our solvers. It is the text files
  of `/home/code` other than tables, and includes the scripts of our `python` tool, in `python_calls/`. A file that is
  left out, or a failure to read the code, is a note in the record and never costs the submission.

Snapshots and search nodes are graded after the result. Inspect limits the time for scoring, so they get a quarter of
the time limit, and at least a minute. The record notes it if that was too little, and `mlebench regrade` does the rest.

### Which file is graded

When the attempt ends, the file in place is graded, unless:

| the file | what is graded |
| --- | --- |
| changed after the time limit | the last valid snapshot, or nothing if the file had been deleted |
| is still open for writing, and is invalid or stops inside a line | the last valid snapshot |
| is invalid, and changed in the 5 seconds before the time limit | the last valid snapshot |
| cannot be reached, because the sandbox died | the last valid snapshot, and the status is `error` |
| is a link, a pipe or over 2 GiB | nothing, and the status is `invalid` |
"""

import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import anyio
from inspect_ai.util import SandboxUnavailableError, background

from mlebench_inspect._util.durations import describe_seconds
from mlebench_inspect.attempts.budget import Meter
from mlebench_inspect.attempts.code_folder import CodeFolder
from mlebench_inspect.attempts.grading_pool import temporary_file
from mlebench_inspect.attempts.record import AttemptRecord, Snapshot, Spent
from mlebench_inspect.attempts.saving import HostDiskError, Saver
from mlebench_inspect.attempts.submission_files import SubmissionFiles
from mlebench_inspect.attempts.validator import Validator
from mlebench_inspect.errors import MlebenchError, SandboxError
from mlebench_inspect.sandboxes import inside
from mlebench_inspect.sandboxes.workspace import Workspace

LOOK_SECONDS = 10
SETTLE_SECONDS = 0.5
CODE_SECONDS = 20
ENDING_SECONDS = 900
"""Enough to bring out 2 GiB from a cluster; it bounds the wait on a sandbox that hangs."""
FRESH_SECONDS = 5
"""A file this new when time ran out may have lost its writer half way."""
_MAX_REST_SECONDS = 45
_STAT_SECONDS = 30
_FULL_BELOW_BYTES = 1 << 20
_WAIT = (Path(__file__).with_name("inside") / "wait.py").read_text(encoding="utf-8")
_FAILURES = (MlebenchError, SandboxUnavailableError, OSError)

_Outcome = Literal["saved", "unchanged", "unfinished"]
"""`unfinished` is a file that may be half written, and so was not saved."""


@dataclass(frozen=True)
class _Seen:
    version: float | None
    """Changes whenever the submission does; `None` if there is none."""
    changed_at: float
    """On the host's clock."""
    request: dict[str, str] | None
    """A call of the validator's script that is waiting for its answer."""


class Snapshots:
    def __init__(
        self,
        workspace: Workspace,
        record: AttemptRecord,
        meter: Meter,
        saver: Saver,
        files: SubmissionFiles,
        validator: Validator,
    ) -> None:
        self._workspace = workspace
        self._record = record
        self._meter = meter
        self._saver = saver
        self._files = files
        self._validator = validator
        self._code = CodeFolder(workspace, record, saver)
        self._submission = workspace.paths.submission
        self._saving = anyio.Lock()
        self._saved_version = "restored" if record.submission else None
        # Requests for a check are numbered, and one check answers all that were made before it began.
        self._asked = 0
        self._answered = 0
        self._last_doubt = 0

    async def restore(self) -> None:
        """Put the store's code and submission over whatever the sandbox has. They are never older than a checkpoint."""
        await self._code.restore()
        if self._record.submission:
            await self.put_back(self._record.submission, self._submission)
        else:
            await self._workspace.env.exec(["rm", "-rf", self._submission], cwd="/")

    async def put_back(self, digest: str, path: str) -> None:
        with temporary_file() as file:
            await self._files.extract(digest, file)
            await self._workspace.copy_in(file, path)

    async def watch_submission(self) -> None:
        """Save each version of the submission, and answer the validator's script. Raises if the sandbox dies."""
        tried: float | None = 0.0 if self._record.submission else None  # No file has version 0.
        saved = tried
        rest_until = 0.0
        is_settling = False
        while True:
            rest = rest_until - time.monotonic()
            watching = rest <= 0 and not self._record.by_choice
            seconds = min(rest, LOOK_SECONDS) if rest > 0 else LOOK_SECONDS
            at_first_sight = self._has_nothing_valid() and not is_settling
            seen = await self._look(seconds, tried, watching, settle=0 if at_first_sight else SETTLE_SECONDS)
            is_settling = False
            try:
                if seen is None:
                    await self._require_alive()
                    continue
                if seen.version != tried:
                    self._doubt()
                    if at_first_sight and not seen.request:
                        is_settling = True
                        continue
                is_due = seen.version != saved or self._record.unchecked
                if is_due and (seen.request or time.monotonic() >= rest_until):
                    began = time.monotonic()
                    tried = seen.version
                    settled = time.time() - seen.changed_at >= SETTLE_SECONDS
                    if await self._check(self._ask(), settled, patient=True) != "unfinished":
                        saved = seen.version
                    rest_until = time.monotonic() + self._rest_after(time.monotonic() - began)
                if seen.request:
                    await self._validator.answer(**seen.request)
            except (SandboxError, OSError) as failure:  # Such as no free process; the next look tries again.
                await self._require_alive()
                self._record.warn("A file could not be brought out of the sandbox.", str(failure))

    async def watch_code(self) -> None:
        while True:
            await anyio.sleep(CODE_SECONDS)
            with suppress(HostDiskError):  # The saver stops the attempt.
                await self._code.save()

    @asynccontextmanager
    async def saving_meanwhile(self) -> AsyncIterator[None]:
        """For a model call, which then does not return before a changed submission is saved."""
        done = anyio.Event()
        if self._record.by_choice:
            done.set()
        else:
            background(self._check_quietly, self._ask(), 0, done)
        if self._has_nothing_valid():  # A crash during the call must not leave the attempt with nothing.
            await done.wait()
        try:
            yield
        finally:
            await done.wait()
        self._saver.raise_if_failed()

    def after_command(self) -> None:
        """The solver has run something that may have written its first submission."""
        if self._doubt():
            # A model call mostly comes sooner, and its check then does for both.
            background(self._check_quietly, self._last_doubt, SETTLE_SECONDS, anyio.Event())

    async def save_changes(self) -> None:
        """Save the code, and the submission if it has changed. A sandbox's failure is left to the watchers."""
        with suppress(SandboxError, OSError):  # The agent may have left no process free. Its next step can fix that.
            if await self._check(self._ask(), patient=True) == "saved":
                return
        await self._code.save()

    async def keep(self, digest: str | None, spent: Spent) -> None:
        """Make a stored file the submission as of `spent`, and then save the code that goes with it."""
        self._add(digest, spent)
        await self._code.save()
        if self._record.submission == digest:
            self._add(digest, spent)

    async def save_result(self, ended_at: float) -> str | None:
        """End the agent's processes, and take the last snapshot. Returns the error that stood in the way, if any."""
        record = self._record
        error = None
        try:
            with anyio.fail_after(ENDING_SECONDS):
                # Ending the processes closes their files, so whether one was being written has to be asked first.
                was_open = not record.by_choice and await self._being_written()
                await self._workspace.end_processes()
                seen = await self._look()
                async with self._saving:
                    age = ended_at - seen.changed_at if seen else 0.0
                    result = record.submission if record.by_choice else await self._final_file(was_open, age)
            self._add(result, record.spent)
            record.unchecked = False
            await self.keep(result, record.spent)
        except HostDiskError as fault:
            error = str(fault)
        except _FAILURES as failure:
            cause = str(failure) or "The sandbox did not answer."
            error = await self._workspace.why_dead() or f"The final submission could not be saved. {cause}"
            earlier = None if record.by_choice else await self._last_valid()
            if earlier:
                with suppress(HostDiskError):
                    self._add(earlier, record.spent)
        return error

    def _has_nothing_valid(self) -> bool:
        return not self._record.by_choice and not self._files.is_known_valid(self._record.submission)

    def _doubt(self) -> bool:
        """If no valid file is saved, store that the sandbox may have one, so that its loss would be known."""
        if not self._has_nothing_valid():
            return False
        self._last_doubt = self._ask()
        if not self._record.unchecked:
            self._record.unchecked = True
            self._saver.save()
        return True

    def _ask(self) -> int:
        self._asked += 1
        return self._asked

    def _rest_after(self, seconds: float) -> float:
        """A large file that is rewritten all the time must not keep the machine busy with copies."""
        if self._files.is_behind:
            return _MAX_REST_SECONDS
        return min(3 * seconds, _MAX_REST_SECONDS)

    async def _check_quietly(self, request: int, delay: float, done: anyio.Event) -> None:
        """A failure is left to the watchers to report."""
        try:
            if delay:
                await anyio.sleep(delay)
            with suppress(*_FAILURES), anyio.move_on_after(ENDING_SECONDS):
                await self._check(request)
        finally:
            done.set()

    async def _check(self, request: int, settled: bool = True, patient: bool = False) -> _Outcome:
        """Take a snapshot of the submission or its absence, if that has changed.

        Args:
            request: A number from `_ask`.
            settled: False if the file has only just changed, so that it is saved only if it is whole.
            patient: Whether to wait for a slow sandbox, and to copy and validate a file that is open for writing.
        """
        async with self._saving:
            if self._record.by_choice or not self._meter.running or request <= self._answered:
                return "unchanged"
            answering = self._asked
            spent = self._meter.spent()
            with anyio.fail_after(None if patient else _STAT_SECONDS):
                state = await self._workspace.stat(self._submission)
            version = state.version if state else None
            outcome: _Outcome = "unchanged"
            if version != self._saved_version:
                if state and self._has_nothing_valid():
                    self._record.unchecked = True
                if state and state.being_written and not patient:
                    return "unfinished"
                outcome = await self._save(version, spent, settled)
            if outcome != "unfinished":
                self._answered = answering
                if self._record.unchecked and self._last_doubt <= answering:
                    self._record.unchecked = False
                    self._saver.save()
            return outcome

    async def _save(self, version: str | None, spent: Spent, settled: bool) -> _Outcome:
        digest = None
        with self._saver.copying(self._workspace), temporary_file() as file:
            copied = await self._workspace.copy_out(self._submission, file)
            if copied.status == "changing":
                return "unfinished"
            with anyio.CancelScope(shield=True):  # It came out in time, so the time limit must not lose it.
                if copied.state and copied.status == "copied":
                    if (copied.state.being_written or not settled) and not await self._is_whole(file):
                        return "unfinished"
                    version = copied.state.version
                    digest = await self._files.add(file)
                if self._record.by_choice:
                    return "unchanged"
                self._add(digest, spent)
        self._saved_version = version
        await self.keep(digest, spent)
        return "saved"

    async def _final_file(self, was_open: bool, age: float) -> str | None:
        """`age` is the time from the file's last change to the end of the attempt."""
        record = self._record
        timed_out = record.ended_by == "time"
        with self._saver.copying(self._workspace), temporary_file() as file:
            if timed_out and age < 0 and (record.submission or await self._workspace.stat(self._submission)):
                record.note("The submission changed after the time limit, so the last one saved before it counts.")
                if not record.submission:
                    return None
                return await self._last_valid() or record.submission
            copied = await self._workspace.copy_out(self._submission, file)
            if copied.status != "copied":
                record.refusal = None if copied.status == "missing" else copied.reason
                return None
            record.unchecked = self._has_nothing_valid()
            digest = await self._files.add(file)
            if was_open:
                partial = not await self._is_whole(file)
            elif timed_out and age < FRESH_SECONDS:
                partial = await self._files.problem(digest) is not None
            else:
                partial = False
        earlier = await self._last_valid() if partial else None
        if earlier:
            record.note("The submission was being written when the attempt ended, so the last whole one counts.")
            return earlier
        return digest

    async def _last_valid(self) -> str | None:
        """Not simply the last snapshot, which may be part of a file that its writer opened and closed many times."""
        try:
            return await self._files.last_valid()
        except (MlebenchError, OSError):  # The scorer meets the same fault, and reports it.
            return None

    async def _being_written(self) -> bool:
        try:
            state = await self._workspace.stat(self._submission)
        except SandboxError:  # The agent may have used up the processes, which ending them fixes.
            return False
        return state is not None and state.being_written

    async def _is_whole(self, file: Path) -> bool:
        """For a file whose writer may not be done. One cut inside its last number is valid, but has no last newline."""
        with file.open("rb") as content:
            content.seek(max(file.stat().st_size - 1, 0))
            ends_a_line = content.read() == b"\n"
        return ends_a_line and (await self._validator.check_file(file)).valid

    def _add(self, submission: str | None, spent: Spent) -> None:
        record = self._record
        snapshots = record.snapshots
        latest = (snapshots[-1].submission, snapshots[-1].code) if snapshots else (None, None)
        if (submission, record.code) != latest:
            snapshot = Snapshot(spent=spent, submission=submission, code=record.code)
            self._saver.append("snapshot", snapshot)  # First, so that the record never has what the store lacks.
            if snapshots and snapshots[-1].spent == spent:
                snapshots.pop()
            snapshots.append(snapshot)
        record.submission = submission

    async def _look(
        self, seconds: float = 0, known: float | None = None, watch: bool = False, settle: float = SETTLE_SECONDS
    ) -> _Seen | None:
        """Wait up to `seconds` for a request or, with `watch`, for a version other than `known` to settle.

        `None` if the look failed, which the agent can bring about by killing or starving it.
        """
        env = self._workspace.env
        asked_at = time.time()
        arguments = {"requests": self._validator.requests, "submission": self._submission, "settle": settle}
        command = inside.command(env.python, arguments | {"known": known, "watch": watch, "seconds": seconds})
        try:
            seen = json.loads((await env.exec(command, _WAIT, cwd="/", timeout=int(seconds) + 45)).stdout)
        except (TimeoutError, ValueError):
            return None
        if seen["free"] is not None and seen["free"] < _FULL_BELOW_BYTES:
            self._record.disk_full = True
            when = describe_seconds(self._meter.spent().seconds)
            self._record.warn("The sandbox's disk was full.", f"First seen after {when}.")
        # Zero unless the sandbox's clock is provably not ours, as on another node.
        skew = min(max(0.0, seen["now"] - time.time()), seen["now"] - asked_at)
        return _Seen(seen["version"], seen["changed_at"] - skew, seen["request"])

    async def _require_alive(self) -> None:
        cause = await self._workspace.why_dead()
        if cause:
            raise SandboxUnavailableError(cause)
        await anyio.sleep(0.5)
