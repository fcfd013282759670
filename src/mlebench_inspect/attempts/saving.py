"""Every write of a running attempt to the host. The first that fails stops the attempt, and a retry goes on."""

import errno
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import anyio
from anyio.to_thread import run_sync
from pydantic import BaseModel

from mlebench_inspect.attempts.record import AttemptRecord, Spent
from mlebench_inspect.attempts.store import AttemptStore
from mlebench_inspect.errors import DiskError, SandboxDiskFullError
from mlebench_inspect.sandboxes.plain.environment import PlainSandbox
from mlebench_inspect.sandboxes.workspace import Workspace

PROGRESS_SECONDS = 2  # With the wait for the next look and the write itself, a crash forgets less than 3 seconds.
_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EROFS, errno.ESTALE)


class HostDiskError(DiskError):
    """A disk of the host is full, read-only or failing. Never the agent's fault."""

    def __init__(self, folder: Path | str, cause: str) -> None:
        super().__init__(
            f"The host could not write to {folder} ({cause}). Make room there or repair the disk, and then retry. "
            "The attempt goes on from what it had saved."
        )

    @classmethod
    def of(cls, error: OSError, folder: Path | str) -> "HostDiskError":
        return cls(folder, error.strerror or str(error))


def is_disk_fault(error: BaseException) -> bool:
    """Whether it comes from a disk, and not from a timeout, a missing file or a lack of processes."""
    return isinstance(error, OSError) and error.errno in _DISK_FAULTS


class Saver:
    """Writes one attempt to its store. A write that fails raises `HostDiskError`, which also ends `watch`.

    Args:
        store: The attempt's folder.
        record: The attempt's record.
        spent: Brings the record's spending up to date, and returns it.
    """

    def __init__(self, store: AttemptStore, record: AttemptRecord, spent: Callable[[], Spent]) -> None:
        self._store = store
        self.artifacts = store.artifacts
        self._record = record
        self._spent = spent
        self._saved = record.spent
        self._failed = anyio.Event()
        self.fault: HostDiskError | None = None
        """The first failure. Later writes are still tried, to save what can be saved."""

    def begin(self) -> None:
        """Store the record, and reserve room for the last writes in case the disk fills up."""
        with self.writing():
            self._store.reserve_room()
        self.save()

    def use_reserve(self) -> None:
        with suppress(OSError):
            self._store.free_reserve()

    def save(self) -> None:
        """Store the record."""
        spent = self._spent()
        with self.writing():
            self._store.write(self._record)
        self._saved = spent

    def save_spending(self) -> None:
        """Call it before more is spent or logged. It raises unless all that went before is stored."""
        self.raise_if_failed()
        # Mostly `watch` has done this already, in a thread, where a slow disk holds up no other attempt.
        if self._has_spent_more():
            self.save()

    def raise_if_failed(self) -> None:
        if self.fault:
            raise self.fault

    def append(self, kind: str, entry: BaseModel) -> None:
        """Add an entry to the attempt's log."""
        with self.writing():
            self._store.append(kind, entry)

    async def watch(self) -> None:
        """Store the spending as it grows. Returns once any write has failed."""
        while not self.fault:
            spent = self._spent()
            if self._has_spent_more() or spent.seconds >= self._saved.seconds + PROGRESS_SECONDS:
                self._store.stage(self._record)
                with suppress(HostDiskError), self.writing():
                    await run_sync(self._store.flush)
                    self._saved = spent
            with anyio.move_on_after(0.25):
                await self._failed.wait()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """For a block that only writes to the store."""
        try:
            yield
        except OSError as error:
            raise self._fail(HostDiskError.of(error, self.artifacts.root)) from error

    @contextmanager
    def copying(self, source: Workspace | None = None, folder: Path | None = None) -> Iterator[None]:
        """For a block that writes to the host and can also fail in other ways, which are passed on.

        Args:
            source: The sandbox, if the block copies out of it.
            folder: Where it writes. By default the host's temporary folder.
        """
        try:
            yield
        except OSError as error:
            if not is_disk_fault(error):
                raise
            raise self._fail(HostDiskError.of(error, folder or tempfile.gettempdir())) from error
        except SandboxDiskFullError as error:
            # Our providers write a copy straight to the host. Any other needs room in the sandbox for it.
            if source is None or isinstance(source.env, PlainSandbox):
                raise
            raise self._fail(HostDiskError(folder or tempfile.gettempdir(), "the disk is full")) from error

    def _fail(self, fault: HostDiskError) -> HostDiskError:
        self.fault = self.fault or fault
        self._failed.set()
        return fault

    def _has_spent_more(self) -> bool:
        spent = self._spent()
        saved = self._saved
        return (spent.input_tokens, spent.steps) != (saved.input_tokens, saved.steps)
