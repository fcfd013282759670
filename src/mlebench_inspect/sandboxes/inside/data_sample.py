"""Reports, as JSON, on a sample of the data folder, which can hold millions of files. The host imports it too."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import json
import os
import sys
from collections.abc import Iterator

_TOP_NAMES = 200
_SAMPLED_BYTES = 1 << 16


def some_paths(folder: str, depth: int = 3) -> Iterator[str]:
    yield folder
    if depth and os.path.isdir(folder) and os.access(folder, os.R_OK | os.X_OK):
        with os.scandir(folder) as entries:
            for entry in itertools.islice(entries, 4**depth):
                yield from some_paths(entry.path, depth - 1)


def is_readable(path: str) -> bool:
    needed = os.R_OK | os.X_OK if os.path.isdir(path) else os.R_OK
    return os.access(path, needed)


def access(folder: str) -> dict:
    """The first path that this user cannot read, and whether it could change any."""
    paths = list(some_paths(folder))
    closed = (path for path in paths if not is_readable(path))
    owned = os.lstat(folder).st_uid == os.geteuid() and not os.statvfs(folder).f_flag & os.ST_RDONLY
    return {"unreadable": next(closed, None), "writable": owned or any(os.access(path, os.W_OK) for path in paths)}


def fingerprints(folder: str, names: list[str]) -> dict[str, str]:
    """Enough of the top level, and of the files `names`, to tell another copy of a folder from other data."""
    top = sorted(os.listdir(folder))[:_TOP_NAMES] if os.path.isdir(folder) else []
    found = dict.fromkeys(top, "no file")
    for name in (*top, *names):
        path = os.path.join(folder, name)
        if os.path.isfile(path):
            with contextlib.suppress(OSError), open(path, "rb") as file:
                found[name] = f"{os.path.getsize(path)} {hashlib.sha256(file.read(_SAMPLED_BYTES)).hexdigest()}"
    return found


if __name__ == "__main__":
    arguments = json.loads(sys.argv[1])
    print(json.dumps(globals()[arguments.pop("check")](**arguments)))
