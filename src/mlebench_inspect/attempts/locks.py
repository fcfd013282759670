"""The store's locks, which keep two processes from running one attempt. A lock that does not work is an error."""

import fcntl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from mlebench_inspect.errors import MlebenchError


class NoLocksError(MlebenchError):
    """The store's file system has no locks, or they exclude nobody."""

    def __init__(self, folder: Path, cause: str) -> None:
        super().__init__(
            f"File locks do not work in {folder} ({cause}), so two processes could run one attempt. Log to another "
            "file system, or set MLEBENCH_ARTIFACTS to a folder on one. Lustre needs the mount option `flock`, and "
            "NFS must have neither `nolock` nor `local_lock`."
        )


def take(file: IO[bytes], wait: bool = False) -> bool:
    """Lock an open file until it is closed. False if another holds it."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        raise NoLocksError(Path(file.name).parent, error.strerror or str(error)) from None
    return True


@contextmanager
def holding(path: Path) -> Iterator[None]:
    """Wait for the lock of this file, and hold it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        take(file, wait=True)
        yield


def require_locks(folder: Path) -> None:
    """Raise unless a lock in this folder keeps out a second one."""
    with tempfile.NamedTemporaryFile(dir=folder, prefix=".lock-") as first, Path(first.name).open("ab") as second:
        take(first)
        if take(second):
            raise NoLocksError(folder, "a file can be locked twice")
