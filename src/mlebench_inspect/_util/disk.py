"""Space, permissions, and work on many files."""

import errno
import os
import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from mlebench_inspect.errors import DiskError

Item = TypeVar("Item")

_THREADS = min(8, os.cpu_count() or 1)
_MAKE_ROOM = "Free some space, or choose another disk with --data-dir or MLEBENCH_DATA_DIR, and run the command again."


def spoken_size(size: float) -> str:
    """A number of bytes for a message, such as `1.5 GB`."""
    for unit, scale in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("KB", 1e3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size:.0f} bytes"


def nearest_existing(path: Path) -> Path:
    """The path if it exists, else the nearest folder above it that does."""
    return next(each for each in (path, *path.parents) if each.exists())


def free_bytes(path: Path) -> int | None:
    """`None` on a file system that does not tell, as some network mounts do not."""
    usage = shutil.disk_usage(nearest_existing(path))
    return usage.free if usage.total else None


def require_space(path: Path, needed: int, subject: str) -> None:
    """Raise `DiskError` unless `needed` bytes are free at `path`. `subject` begins the message, in the plural."""
    free = free_bytes(path)
    if free is not None and needed > free:
        raise DiskError(
            f"{subject} need about {spoken_size(needed)} of disk space, and only {spoken_size(free)} is free in "
            f"{nearest_existing(path)}. {_MAKE_ROOM}"
        )


def writable(path: Path) -> bool:
    """Whether files can be made in `path`, once it exists. A folder without write bits is respected by root too."""
    existing = nearest_existing(path)
    return os.access(existing, os.W_OK) and bool(existing.stat().st_mode & 0o222)


def can_link(file: Path, folder: Path) -> bool:
    """Whether `folder` is likely to take a hard link to `file`. Linux asks for its owner, or for write access."""
    status = file.stat()
    is_allowed = os.geteuid() in (0, status.st_uid) or os.access(file, os.W_OK)
    return is_allowed and status.st_dev == nearest_existing(folder).stat().st_dev


@contextmanager
def explaining_disk_faults(folder: Path) -> Iterator[None]:
    """Turn an `OSError` into a `DiskError` that says what to do about `folder`."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise DiskError(f"The disk of {folder} is full ({error.strerror}). {_MAKE_ROOM}") from error
        raise DiskError(f"{error}. Check {folder} and its permissions, or choose another --data-dir.") from error


def files_below(root: Path, folder: str) -> Iterator[str]:
    """The name, relative to `root`, of each file in one of its folders."""
    for parent, _, names in os.walk(root / folder, followlinks=True):
        prefix = Path(parent).relative_to(root).as_posix()
        yield from (f"{prefix}/{name}" for name in names)


def share_with_everyone(folder: Path) -> None:
    """Undo a strict umask, which would lock out the sandbox's user."""
    if folder.stat().st_mode & 0o055 == 0o055:
        return
    for parent, _, names in os.walk(folder):
        Path(parent).chmod(0o755)
        for name in names:
            Path(parent, name).chmod(0o644)


def in_threads(action: Callable[[Item], None], items: Iterable[Item]) -> None:
    """Call `action` on each item, roughly in order. The first error stops the rest, and is raised."""
    remaining = deque(items)

    def work() -> None:
        try:
            while True:
                try:
                    item = remaining.popleft()
                except IndexError:
                    return
                action(item)
        finally:
            remaining.clear()

    # A future for each item would cost more than copying a small file.
    with ThreadPoolExecutor(_THREADS) as pool:
        helpers = [pool.submit(work) for _ in range(_THREADS - 1)]
        work()
        for helper in helpers:
            helper.result()
