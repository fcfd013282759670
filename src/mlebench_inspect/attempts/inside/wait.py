"""Runs in the sandbox. Waits for a call of the validator or a change in the submission, and prints what it sees.

Waiting here costs one exec in ten seconds, where polling from the host would cost one for every look.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import sys
import time
from pathlib import Path

_TICK = 0.1


def changed_at(submission: str) -> float | None:
    """The inode's time, which no program can set."""
    try:
        return os.lstat(submission).st_ctime
    except OSError:
        return None


def first_request(folder: str) -> dict | None:
    with contextlib.suppress(OSError):
        for request in sorted(Path(folder).glob("*.ask")):
            if request.is_file():
                with request.open("rb") as file:
                    return {"file": str(request), "path": file.read(4096).decode(errors="replace").replace("\0", "")}
    return None


def free_bytes(submission: str) -> int | None:
    try:
        return shutil.disk_usage(Path(submission).parent).free
    except OSError:
        return None


def main(requests: str, submission: str, known: float | None, watch: bool, settle: float, seconds: float) -> dict:
    deadline = time.monotonic() + seconds
    while True:
        request, changed = first_request(requests), changed_at(submission)
        settled = watch and changed is not None and changed != known and time.time() - changed >= settle
        if request or settled or time.monotonic() >= deadline:
            return {"request": request, "changed": changed, "free": free_bytes(submission), "now": time.time()}
        time.sleep(_TICK)


if __name__ == "__main__":
    print(json.dumps(main(**json.loads(sys.argv[1]))))
