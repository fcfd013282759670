"""Which of an attempt's submission files stay on the host.

A new file is pending: it lies in the attempt's own folder. From there it is either kept, among the files that all
attempts share and that are never deleted, or graded and dropped. No score has a part in that decision.

### Which submission files stay

`MLEBENCH_KEEP_GB` bounds an attempt's submissions as they are stored, compressed.

- The result, the last file before an error, and each file that the solver chose are kept, even past the bound.
- A file that `register` or `validate(keep=True)` rejects is never stored.
- An invalid snapshot is dropped once another has replaced it.
- Valid snapshots and nodes are kept while they fit, so the earliest fill the bound.
- Past the bound, a valid snapshot is graded and dropped once a later one is valid.
- Past the bound, a node or an entry of the register is graded and dropped when the solver can no longer choose it:
  after its review in `aide`, and otherwise when the attempt ends.

A dropped file keeps its score, which the solver never sees, so `--at` is exact. `regrade` and `inspect score` cannot
grade such a file again, and `mlebench show --out` writes only its code. Exports and bundles hold only the result.
Dropping never takes a file from another attempt or from an earlier draw.
"""

import math
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from mlebench_inspect.attempts.grading_pool import grade_file, map_file_back, temporary_file, validate_file
from mlebench_inspect.attempts.record import AttemptRecord, DroppedFile
from mlebench_inspect.attempts.saving import HostDiskError, Saver
from mlebench_inspect.attempts.store import FILE_ENTRY, AttemptStore, FileEntry, PendingFiles, dropped_files
from mlebench_inspect.errors import MlebenchError

BOUND_VARIABLE = "MLEBENCH_KEEP_GB"
"""The gigabytes of compressed submissions that each attempt keeps, or `inf`. By default 1. Past that, files are graded
and then dropped. It does not cover the result, files that the solver chose, code, logs or checkpoints."""
_DEFAULT_GB = 1
_BACKLOG_BYTES = 1e9
DROPPED_NOTE = (
    f"Its submissions passed the bound on storage ({BOUND_VARIABLE}), so some earlier ones were graded and then "
    "dropped. Grading again keeps the scores that those have."
)


def storage_bound() -> float:
    """The bytes of submissions that an attempt keeps, besides its result and the files that it chose."""
    text = os.environ.get(BOUND_VARIABLE, "").strip()
    try:
        gigabytes = float(text or _DEFAULT_GB)
    except ValueError:
        gigabytes = math.nan
    if not gigabytes >= 0:
        raise MlebenchError(f"{BOUND_VARIABLE} must be a number of gigabytes, such as 0.5, or inf. It is {text!r}.")
    return gigabytes * 1e9


@dataclass(eq=False)
class _Pending:
    """Each time that a file is added it gets a new one, which voids a decision to drop it."""

    size: int
    ungradable: bool = False


class SubmissionFiles:
    """The submission files of one attempt, by their hashes.

    Args:
        store: The attempt's folder.
        record: The attempt's record, which says which files are still needed.
        saver: Its writer.
    """

    def __init__(self, store: AttemptStore, record: AttemptRecord, saver: Saver) -> None:
        assert record.source
        self._store = store
        self._record = record
        self._source = record.source
        self._saver = saver
        self._files = PendingFiles(store)
        self._bound = math.inf
        self._entries: dict[str, FileEntry] = {}
        """The latest for each file. They hold scores, which stay out of the record while the solver runs."""
        self._pending: dict[str, _Pending] = {}
        self._kept_bytes = 0
        self._problems: dict[str, str | None] = {}
        self._changing = anyio.Lock()
        self._validating = anyio.Lock()

    def open(self) -> None:
        """Take up the files that earlier launches left."""
        self._bound = storage_bound()
        self._entries = self._store.file_entries()
        self._pending = {digest: _Pending(size) for digest, size in self._files.sizes().items()}
        self._kept_bytes = sum(entry.size for entry in self._entries.values() if entry.state == "kept")

    @property
    def dropped(self) -> dict[str, DroppedFile]:
        return dropped_files(self._entries)

    @property
    def is_behind(self) -> bool:
        """Whether files come faster than they can be graded and dropped."""
        waiting = [each for digest, each in self._pending.items() if not self._is_held(digest) and not each.ungradable]
        return sum(each.size for each in waiting[:-1]) > _BACKLOG_BYTES

    async def add(self, file: Path) -> str:
        """Store a file, and give its hash. Before anything is awaited, make it the submission or `hold` it."""
        async with self._changing:
            with self._saver.writing():
                digest = await run_sync(self._files.add, file)
                size = self._files.size(digest)
            if size is not None:
                self._pending[digest] = _Pending(size)
            elif self._state(digest) not in (None, "kept"):  # Another attempt has kept it since.
                self._log(FileEntry(submission=digest, state="kept"))
        return digest

    def hold(self, digest: str) -> None:
        """Keep a valid file for as long as the solver runs, because it may yet choose it."""
        self._problems[digest] = None
        if digest in self._pending and not self._is_held(digest):
            self._log(FileEntry(submission=digest, state="held"))

    def release(self, digest: str) -> None:
        """Undo `hold`."""
        if self._is_held(digest):
            self._log(FileEntry(submission=digest, state="released"))

    def keep(self, digest: str) -> None:
        """Keep a file for good, whatever the bound."""
        if self._is_gone(digest):
            raise MlebenchError(f"The file {digest} was released and has been dropped, so it cannot be chosen.")
        self._keep(digest, counted_bytes=0)

    async def extract(self, digest: str, destination: Path) -> None:
        with self._saver.copying():
            await run_sync(self._files.extract, digest, destination)

    async def problem(self, digest: str) -> str | None:
        """Why a stored file is invalid, or `None` if it is valid."""
        async with self._validating:
            if digest not in self._problems:
                with self._saver.copying(), temporary_file() as file:
                    await self.extract(digest, file)
                    self._problems[digest] = await validate_file(file, self._source)
        return self._problems[digest]

    def is_known_valid(self, digest: str | None) -> bool:
        return digest in self._problems and self._problems[digest] is None

    async def last_valid(self, start: int = 0) -> str | None:
        """The latest valid file of the snapshots from number `start` on. It is never dropped while the solver runs."""
        for digest in [each.submission for each in reversed(self._record.snapshots[start:])]:
            if digest and not self._is_gone(digest) and not await self.problem(digest):
                return digest
        return None

    async def watch(self) -> None:
        while True:
            await self.tidy()
            await anyio.sleep(1)

    async def tidy(self) -> None:
        """Keep or drop each pending file that can be. One that a fault stands in the way of stays as it is."""
        pending = dict(self._pending)
        if not pending:
            return
        needed = {self._record.submission}
        with suppress(MlebenchError, OSError):
            if self._record.state == "running":
                needed.update(digest for digest in pending if self._is_held(digest))
                needed.add(await self.last_valid())
            for digest, file in pending.items():
                if not file.ungradable:
                    await self._keep_or_drop(digest, file, digest in needed)

    async def _keep_or_drop(self, digest: str, file: _Pending, is_needed: bool) -> None:
        try:
            if self._fits(file) and not await self.problem(digest):
                self._keep(digest, file.size)
            elif not is_needed:
                await self._drop(digest, file)
        except HostDiskError:
            raise
        except (MlebenchError, OSError):  # The scorer meets the same fault, and reports it.
            file.ungradable = True

    def _fits(self, file: _Pending) -> bool:
        # Grading stores a second copy of a file whose test items were shuffled.
        copies = 1 if self._record.reference_files is None else 2
        return copies * (self._kept_bytes + file.size) <= self._bound

    def _keep(self, digest: str, counted_bytes: int) -> None:
        if digest in self._pending:
            with self._saver.writing():
                self._files.keep(digest)
            del self._pending[digest]
            self._kept_bytes += counted_bytes
            self._log(FileEntry(submission=digest, state="kept", size=counted_bytes))

    async def _drop(self, digest: str, file: _Pending) -> None:
        grade = await self._grade(digest)
        async with self._changing:
            if self._pending.get(digest) is file:
                self._log(FileEntry(submission=digest, state="dropped", grade=grade))
                with self._saver.writing():
                    self._files.drop(digest)
                del self._pending[digest]

    async def _grade(self, digest: str) -> DroppedFile:
        if self._problems.get(digest):
            return DroppedFile(valid=False)
        record = self._record
        is_shuffled = record.reference_files is not None
        other_data = record.other_data(mapping_back=is_shuffled)
        if other_data:
            raise MlebenchError(other_data)
        version = record.locate().competition.version
        with self._saver.copying(), temporary_file() as file:
            await self.extract(digest, file)
            if is_shuffled:
                await map_file_back(file, self._source, version)
            report = await grade_file(file, self._source, version)
        if report.status == "error":
            raise MlebenchError(report.error)
        return DroppedFile(valid=report.valid_submission, score=report.score)

    def _state(self, digest: str) -> str | None:
        entry = self._entries.get(digest)
        return entry.state if entry else None

    def _is_held(self, digest: str) -> bool:
        return self._state(digest) == "held"

    def _is_gone(self, digest: str) -> bool:
        return self._state(digest) == "dropped" and digest not in self._pending

    def _log(self, entry: FileEntry) -> None:
        self._saver.append(FILE_ENTRY, entry)
        self._entries[entry.submission] = entry
