"""Ends the agent's processes in a sandbox that also runs its provider's own, which must be spared.

The agent's are those with the mark in their environment, those that began in its folders, and their descendants.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import sys
import time


def is_agents(pid: int, started: int, mark: str, folders: list[str], born: int) -> bool:
    with contextlib.suppress(OSError), open(f"/proc/{pid}/environ", "rb") as file:
        if mark.encode() in file.read().split(b"\0"):
            return True
        if started > born:
            working_folder = os.readlink(f"/proc/{pid}/cwd") + "/"
            return working_folder.startswith(tuple(f"{folder}/" for folder in folders))
    return False


def agent_processes(mark: str, folders: list[str], born: int) -> set[int]:
    parents = {}
    found = set()
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
            if fields[0] != b"Z" or int(fields[17]) > 1:
                parents[pid] = int(fields[1])
                if is_agents(pid, int(fields[19]), mark, folders, born):
                    found.add(pid)
    ancestor = os.getpid()
    while ancestor in parents:
        found.discard(ancestor)
        ancestor = parents.pop(ancestor)
    while True:
        children = {pid for pid, parent in parents.items() if parent in found}
        if children <= found:
            return found
        found |= children


def main(mark: str, folders: list[str], born: int) -> None:
    deadline = time.monotonic() + 60
    while True:
        left = agent_processes(mark, folders, born)
        if not left:
            return
        if time.monotonic() > deadline:
            sys.exit(f"{len(left)} processes will not end.")
        for pid in left:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.02)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
