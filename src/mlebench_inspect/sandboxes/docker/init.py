"""The first process of a container or a pod, run as root so that the agent cannot end it.

With no argument it keeps the container alive and usable, for as long as the host holds its lease.
With `end` it ends all of the agent's processes.
"""

from __future__ import annotations

import collections
import contextlib
import fcntl
import os
import signal
import sys
import time
from collections.abc import Iterator

INSTALLED_AT = "/run/init.py"
LEASE_AT = "/root/.host/lease"
ABANDONED = 75  # the exit code once the lease has lapsed


def agent_processes() -> list[tuple[int, int, int]]:
    """The id, session and thread count of each live process that is not root's."""
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, ValueError, IndexError), open(f"/proc/{name}/status", "rb") as file:
            fields = {words[0]: words[1] for words in map(bytes.split, file) if len(words) > 1}
            threads = int(fields[b"Threads:"])
            if fields[b"Uid:"] != b"0" and (fields[b"State:"] != b"Z" or threads > 1):
                found.append((int(name), os.getsid(int(name)), threads))
    return found


def kill(pid: int, number: int = signal.SIGKILL) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)


@contextlib.contextmanager
def everything_stopped() -> Iterator[None]:
    """One signal reaches every process at once, which no chain of forks can outrun."""
    with open("/proc/1/cmdline", encoding="utf-8") as file:
        if INSTALLED_AT not in file.read():
            sys.exit("Refusing to signal every process outside a container of ours.")
    kill(-1, signal.SIGSTOP)
    try:
        yield
    finally:
        kill(-1, signal.SIGCONT)


def end() -> None:
    deadline = time.monotonic() + 60
    while True:
        with everything_stopped():
            left = agent_processes()
            for pid, _, _ in left:
                kill(pid)
        if not left:
            return
        if time.monotonic() > deadline:
            sys.exit(f"{len(left)} processes are stuck in the kernel and will not end.")
        time.sleep(0.02)


def number_in(path: str) -> int:
    with open(path, encoding="utf-8") as file:
        return int(file.read())


def crowded() -> bool:
    for folder in ("/sys/fs/cgroup", "/sys/fs/cgroup/pids"):
        with contextlib.suppress(OSError, ValueError):
            return number_in(f"{folder}/pids.current") >= 0.95 * number_in(f"{folder}/pids.max")
    return False


def end_largest_session() -> None:
    with everything_stopped():
        processes = agent_processes()
        sizes: collections.Counter = collections.Counter()
        for _, session, threads in processes:
            sizes[session] += threads
        largest = max(sizes.values(), default=0)
        for pid, session, _ in processes:
            # Where no session stands out, the flood made one for each process.
            if sizes[session] == largest or largest < len(processes) / 10:
                kill(pid)


def is_held(lease: int) -> bool:
    try:
        fcntl.flock(lease, fcntl.LOCK_SH | fcntl.LOCK_NB)
        fcntl.flock(lease, fcntl.LOCK_UN)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def keep() -> None:
    """At the limit on processes nothing can be started in the container, so the way out must already run there."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel then reaps orphans
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    lease = os.open(LEASE_AT if os.path.exists(LEASE_AT) else os.devnull, os.O_RDONLY)
    sees_lease = is_held(lease)  # not where the engine runs in a virtual machine
    strikes = 0
    while True:
        time.sleep(0.5)
        if sees_lease and not is_held(lease):
            sys.exit(ABANDONED)
        strikes = strikes + 1 if crowded() else 0
        if strikes >= 3:
            with contextlib.suppress(OSError):
                end_largest_session()
            strikes = 0


if __name__ == "__main__":
    if sys.argv[1:] == ["end"]:
        end()
    else:
        keep()
