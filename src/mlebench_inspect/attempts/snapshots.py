"""An attempt's files, between the sandbox and the store: the submission first, and the code as best it can."""

import io
import json
import tarfile
import time
from dataclasses import dataclass
from pathlib import Path

import anyio
from anyio.to_thread import run_sync
from inspect_ai.util import SandboxUnavailableError

from mlebench_inspect._util.durations import describe_seconds
from mlebench_inspect._util.text import counted, listed, storable
from mlebench_inspect.attempts.budget import Meter
from mlebench_inspect.attempts.grading_pool import temporary_file
from mlebench_inspect.attempts.record import AttemptRecord, Snapshot, Spent
from mlebench_inspect.attempts.store import AttemptStore
from mlebench_inspect.attempts.validator import Validator
from mlebench_inspect.errors import MlebenchError, SandboxError
from mlebench_inspect.sandboxes import inside
from mlebench_inspect.sandboxes.workspace import Workspace

LOOK_SECONDS = 10
SETTLE_SECONDS = 0.5
CODE_SECONDS = 20
CODE_LIMITS = {"max_files": 5000, "max_file_bytes": 2_000_000, "max_bytes": 20_000_000}
ENDING_SECONDS = 900
"""Enough to bring out 2 GB from a cluster; it bounds the wait on a sandbox that hangs."""
FRESH_SECONDS = 5
"""A file this new when time ran out may have lost its writer half way."""
_MAX_REST_SECONDS = 45
_FULL_BELOW_BYTES = 1 << 20
_WAIT = (Path(__file__).with_name("inside") / "wait.py").read_text(encoding="utf-8")
_FAILURES = (MlebenchError, SandboxUnavailableError, OSError)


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
        self, workspace: Workspace, store: AttemptStore, record: AttemptRecord, meter: Meter, validator: Validator
    ) -> None:
        self._workspace = workspace
        self._store = store
        self._record = record
        self._meter = meter
        self._validator = validator
        self._submission = workspace.paths.submission
        self._saving_submission = anyio.Lock()
        self._saving_code = anyio.Lock()
        self._saved_version: str | None = None

    async def restore(self) -> None:
        """Put the store's code and submission over whatever the sandbox has. They are never older than a checkpoint."""
        workspace = self._workspace
        record = self._record
        if record.code:
            with temporary_file("code.tar") as archive:
                await run_sync(self._archive_code, record.code, archive)
                await workspace.unpack(archive, workspace.paths.code)
        if record.submission:
            await self.put_back(record.submission, self._submission)
        else:
            await workspace.env.exec(["rm", "-rf", self._submission], cwd="/")

    async def put_back(self, digest: str, path: str) -> None:
        with temporary_file() as file:
            await run_sync(self._store.artifacts.extract, digest, file)
            await self._workspace.copy_in(file, path)

    async def watch_submission(self) -> None:
        """Save each version of the submission, and answer the validator's script. Raises if the sandbox dies."""
        tried: float | None = 0.0 if self._record.submission else None  # No file has version 0.
        saved = tried
        rest_until = 0.0
        while True:
            rest = rest_until - time.monotonic()
            watching = rest <= 0 and not self._record.by_choice
            seconds = min(rest, LOOK_SECONDS) if rest > 0 else LOOK_SECONDS
            seen = await self._look(seconds, tried, watching)
            try:
                if seen is None:
                    await self._require_alive()
                    continue
                if seen.version != saved and (seen.request or time.monotonic() >= rest_until):
                    began = time.monotonic()
                    tried = seen.version
                    if await self.save_submission(settled=time.time() - seen.changed_at >= SETTLE_SECONDS):
                        saved = seen.version
                    # A large file that is rewritten all the time must not keep the machine busy with copies.
                    rest_until = time.monotonic() + min(3 * (time.monotonic() - began), _MAX_REST_SECONDS)
                if seen.request:
                    await self._validator.answer(**seen.request)
            except (SandboxError, OSError) as failure:  # Such as no free process; the next look tries again.
                await self._require_alive()
                self._record.warn("A file could not be brought out of the sandbox.", str(failure))

    async def watch_code(self) -> None:
        while True:
            await anyio.sleep(CODE_SECONDS)
            await self.save_code()

    async def save_submission(self, settled: bool = True) -> bool:
        """Take a snapshot of the submission or its absence. False if it may be half written, and so was not saved."""
        async with self._saving_submission:
            spent = self._meter.spent()
            digest = None
            if self._record.by_choice or not self._meter.running:
                return True
            with temporary_file() as file:
                copied = await self._workspace.copy_out(self._submission, file)
                if copied.status == "changing":
                    return False
                with anyio.CancelScope(shield=True):  # It came out in time, so the time limit must not lose it.
                    if copied.state and copied.status == "copied":
                        if (copied.state.being_written or not settled) and not await self._is_whole(file):
                            return False
                        digest = await run_sync(self._store.artifacts.add, file)
                    if self._record.by_choice:
                        return True
                    self._add(digest, spent)
            self._saved_version = copied.state.version if copied.state else None
            await self.keep(digest, spent)
        return True

    async def save_changes(self) -> None:
        """Save the code, and the submission if it has changed. A failure is left to the watchers to report."""
        try:
            if await self._submission_changed() and await self.save_submission():
                return
        except (SandboxError, OSError):  # The agent may have left no process free. Its next step can fix that.
            pass
        await self.save_code()

    async def _submission_changed(self) -> bool:
        if self._record.by_choice:
            return False
        state = await self._workspace.stat(self._submission)
        version = state.version if state else None
        return not self._record.by_choice and version != self._saved_version  # The solver may have chosen meanwhile.

    async def keep(self, digest: str | None, spent: Spent) -> None:
        """Make a stored file the submission as of `spent`, and then save the code that goes with it."""
        self._add(digest, spent)
        await self.save_code()
        if self._record.submission == digest:
            self._add(digest, spent)

    async def save_code(self) -> None:
        """Save the code folder's text files other than tables, scripts first. A failure is only noted."""
        record = self._record
        try:
            async with self._saving_code:
                with temporary_file("code.tar") as archive, anyio.fail_after(ENDING_SECONDS / 3):
                    skipped = await self._workspace.pack_code(self._workspace.paths.code, archive, **CODE_LIMITS)
                    code = await run_sync(self._store_code, archive)
                if code and code != record.code:
                    record.code = code
                    self._store.write(record)
        except (*_FAILURES, tarfile.TarError) as failure:
            record.warn("The code could not be saved.", str(failure) or "The sandbox did not answer.")
        else:
            if skipped.count:
                names = f"{counted(skipped.count, 'file')}, such as {listed(skipped.names[:3])}."
                record.warn("Some of the code folder was too large to save, or could not be read:", names)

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
                async with self._saving_submission:
                    age = ended_at - seen.changed_at if seen else 0.0
                    result = record.submission if record.by_choice else await self._final_file(was_open, age)
            await self.keep(result, record.spent)
        except _FAILURES as failure:
            cause = str(failure) or "The sandbox did not answer."
            error = await self._workspace.why_dead() or f"The final submission could not be saved. {cause}"
            earlier = None if record.by_choice else await self._last_valid()
            if earlier:
                self._add(earlier, record.spent)
        return error

    async def _final_file(self, was_open: bool, age: float) -> str | None:
        """`age` is the time from the file's last change to the end of the attempt."""
        record = self._record
        timed_out = record.ended_by == "time"
        with temporary_file() as file:
            if timed_out and age < 0 and (record.submission or await self._workspace.stat(self._submission)):
                record.note("The submission changed after the time limit, so the last one saved before it counts.")
                if not record.submission:
                    return None
                return await self._last_valid() or record.submission
            copied = await self._workspace.copy_out(self._submission, file)
            if copied.status != "copied":
                record.refusal = None if copied.status == "missing" else copied.reason
                return None
            digest = await run_sync(self._store.artifacts.add, file)
            if was_open:
                partial = not await self._is_whole(file)
            elif timed_out and age < FRESH_SECONDS:
                partial = not (await self._validator.check_saved(digest)).valid
            else:
                partial = False
        earlier = await self._last_valid() if partial else None
        if earlier:
            record.note("The submission was being written when the attempt ended, so the last whole one counts.")
            return earlier
        return digest

    async def _last_valid(self) -> str | None:
        """Not simply the last snapshot, which may be part of a file that its writer opened and closed many times."""
        for digest in dict.fromkeys(each.submission for each in reversed(self._record.snapshots) if each.submission):
            try:
                if (await self._validator.check_saved(digest)).valid:
                    return digest
            except (MlebenchError, OSError):  # The scorer meets the same fault, and reports it.
                break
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
        snapshots = self._record.snapshots
        record.submission = submission
        latest = (snapshots[-1].submission, snapshots[-1].code) if snapshots else (None, None)
        if (submission, record.code) != latest:
            if snapshots and snapshots[-1].spent == spent:
                snapshots.pop()
            snapshots.append(Snapshot(spent=spent, submission=submission, code=record.code))
            self._store.append("snapshot", snapshots[-1])

    async def _look(self, seconds: float = 0, known: float | None = None, watch: bool = False) -> _Seen | None:
        """Wait up to `seconds` for a request or, with `watch`, for a version other than `known` to settle.

        `None` if the look failed, which the agent can bring about by killing or starving it.
        """
        env = self._workspace.env
        asked_at = time.time()
        arguments = {"requests": self._validator.requests, "submission": self._submission, "settle": SETTLE_SECONDS}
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

    def _store_code(self, archive: Path) -> str | None:
        with tarfile.open(archive) as tar:
            files = {}
            for member in tar:
                file = tar.extractfile(member)
                if file:
                    files[storable(member.name)] = file.read()
        return self._store.artifacts.add_folder(files) if files else None

    def _archive_code(self, digest: str, archive: Path) -> None:
        with tarfile.open(archive, "w") as tar:
            for name, content in self._store.artifacts.read_folder(digest).items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                member.mode = 0o755 if content.startswith(b"#!") else 0o644
                tar.addfile(member, io.BytesIO(content))
