"""Ends a local sandbox: `teardown.py FOLDER keep|remove`. A script, since it must also run after Inspect died."""

import shutil
import sys
import time
from contextlib import suppress

import psutil

MARK = "SANDBOX_ROOT"
"""The variable that every process of a local sandbox inherits. Its value is the sandbox's folder."""


def processes_of(root: str) -> set[psutil.Process]:
    marked = [
        process for process in psutil.process_iter(["environ"]) if (process.info["environ"] or {}).get(MARK) == root
    ]
    found = set(marked)
    for process in marked:  # a child may have cleared its environment
        with suppress(psutil.Error):
            found.update(process.children(recursive=True))
    return found


def main(root: str, mode: str) -> None:
    deadline = time.monotonic() + 60
    while True:
        left = processes_of(root)
        if not left:
            break
        if time.monotonic() > deadline:
            sys.exit(f"{len(left)} processes will not end.")
        for process in left:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.02)
    if mode == "remove":
        shutil.rmtree(root, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
