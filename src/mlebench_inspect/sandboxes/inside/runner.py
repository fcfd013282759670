"""Runs one command to its end or its timeout, ends all that it started, and prints what happened as JSON."""

from __future__ import annotations

import contextlib
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import time

from mlebench_inspect.sandboxes.inside import shared_memory

_PR_SET_CHILD_SUBREAPER = 36
_MAX_COPY_BYTES = 100_000_000
_MAX_EARLIER_COPIES_BYTES = 400_000_000


def cgroup(*names: str) -> list[str]:
    """The words of the first of these files that exists: cgroup v2's name comes first, then v1's."""
    for name in names:
        with contextlib.suppress(OSError), open(f"/sys/fs/cgroup/{name}", encoding="utf-8") as file:
            return file.read().split()
    return []


def memory_kills() -> int:
    words = cgroup("memory.events", "memory/memory.oom_control")
    return int(words[words.index("oom_kill") + 1]) if "oom_kill" in words else 0


def crowded() -> bool:
    current = cgroup("pids.current", "pids/pids.current")
    limit = cgroup("pids.max", "pids/pids.max")
    if not current or not limit or not limit[0].isdigit():
        return False
    return int(current[0]) >= 0.9 * int(limit[0])


def adopt_orphans() -> None:
    """A child that detaches itself then stays our descendant."""
    with contextlib.suppress(ImportError, AttributeError, OSError):
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def process_ids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()] if os.path.isdir("/proc") else []


def children() -> list[int]:
    found = []
    for pid in process_ids():
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as file:
            if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(pid)
    return found


def end_descendants(process: subprocess.Popen) -> None:
    with contextlib.suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    deadline = time.monotonic() + 30
    with contextlib.suppress(ChildProcessError):
        while time.monotonic() < deadline:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for child in children():
                with contextlib.suppress(OSError):
                    os.killpg(os.getpgid(child), signal.SIGKILL)
            time.sleep(0.01)


class Copy:
    """A stream in a file, which is made once the stream has more than `over` bytes. The disk is the agent's too."""

    def __init__(self, path: str, over: int) -> None:
        self.path = path
        self.over = over
        self.written = 0
        self.waiting = b""
        self.room: int | None = None

    def add(self, block: bytes) -> None:
        self.waiting += block
        if self.written + len(self.waiting) <= self.over:
            return
        block, self.waiting = self.waiting, b""
        try:
            if self.room is None:
                self.room = self.make_room()
            block = block[: self.room - self.written]
            if block:
                with open(self.path, "ab") as file:
                    file.write(block)
                self.written += len(block)
        except OSError:
            self.room = self.written

    def make_room(self) -> int:
        """Removes the oldest copies if there are many, and returns the bytes that this one may have."""
        folder = os.path.dirname(self.path)
        os.makedirs(folder, exist_ok=True)
        size = 0
        for earlier in sorted(os.scandir(folder), key=lambda file: -file.stat().st_mtime):
            size += earlier.stat().st_size
            if size > _MAX_EARLIER_COPIES_BYTES and earlier.name.endswith(".log"):
                os.remove(earlier.path)
        return min(_MAX_COPY_BYTES, shutil.disk_usage(folder).free // 10)

    def size(self) -> int:
        """What the file has now. The command may have removed it."""
        try:
            return self.written if os.path.getsize(self.path) >= self.written else 0
        except OSError:
            return 0


class Output:
    """The start and the end of a stream of any length."""

    def __init__(self, limit: int, copy: Copy | None) -> None:
        self.copy = copy
        self.head_limit = limit // 2
        self.tail_limit = limit - self.head_limit
        self.head = b""
        self.tail = b""
        self.total = 0

    def read(self, descriptor: int, wait: float) -> bytes | None:
        if not select.select([descriptor], [], [], wait)[0]:
            return None
        block = os.read(descriptor, 1 << 16)
        room = self.head_limit - len(self.head)
        self.head += block[:room]
        self.tail = (self.tail + block[room:])[-self.tail_limit :]
        self.total += len(block)
        if self.copy:
            self.copy.add(block)
        return block

    def text(self) -> str:
        dropped = self.total - len(self.head) - len(self.tail)
        gap = f"\n[... {dropped:,} bytes left out ...]\n" if dropped else ""
        return (self.head + gap.encode() + self.tail).decode(errors="replace")


def first_to_be_killed() -> None:
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w", encoding="utf-8") as file:
        file.write("1000")


def run(
    cmd: list[str],
    cwd: str,
    timeout: float | None,
    output_limit: int,
    own_cgroup: bool,
    note: str | None,
    token: str,
    copy: tuple[str, int] | None = None,
) -> dict:
    """`token` only marks this process's command line, by which the host finds it to cancel it.

    `note` is for `shared_memory.Leftovers`, and `copy` has the arguments of a `Copy` of the output.
    """
    adopt_orphans()
    cancelled: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, frame: cancelled.append(number))
    leftovers = shared_memory.Leftovers(note)
    leftovers.begin()
    kills = memory_kills()
    started = time.monotonic()
    reader, writer = os.pipe()
    try:
        os.makedirs(cwd, exist_ok=True)
        process = subprocess.Popen(
            cmd,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=writer,
            stderr=writer,
            start_new_session=True,
            preexec_fn=first_to_be_killed,
        )
    except OSError as error:
        leftovers.end()
        return {"exit_code": 127, "output": str(error), "seconds": 0.0}
    os.close(writer)

    output = Output(output_limit, Copy(*copy) if copy else None)
    checked = started
    ended: dict[str, bool] = {}
    while process.poll() is None and not (cancelled or ended):
        if output.read(reader, 0.02) == b"":
            time.sleep(0.005)
        leftovers.look()
        now = time.monotonic()
        if timeout is not None and now - started >= timeout:
            ended["timed_out"] = True
        elif own_cgroup and now - checked >= 0.05:
            checked = now
            if crowded():
                ended["out_of_processes"] = True
    seconds = time.monotonic() - started
    if own_cgroup and process.returncode and crowded():
        ended["out_of_processes"] = True
    leftovers.look(last=True)
    end_descendants(process)
    deadline = time.monotonic() + 1
    while output.read(reader, 0) and time.monotonic() < deadline:
        pass

    killed_for_memory = own_cgroup and memory_kills() > kills
    if process.returncode and killed_for_memory:
        ended["out_of_memory"] = True
    text = output.text()
    # A pipe into `tee` hides the exit code of a script that was killed. Beside other jobs, the kill may be theirs.
    if process.returncode or (killed_for_memory and not leftovers.had_company()):
        text += leftovers.remove()
    leftovers.end()
    code = process.returncode if process.returncode >= 0 else 128 - process.returncode
    sizes = {"output_bytes": output.total, "copied_bytes": output.copy.size() if output.copy else 0}
    return {"exit_code": code, "output": text, "seconds": seconds, **sizes, **ended}


def cancel(token: str) -> None:
    """Tells the runner with this token to stop, and waits until it has."""
    while True:
        runners = []
        for pid in set(process_ids()) - {os.getpid()}:
            with contextlib.suppress(OSError), open(f"/proc/{pid}/cmdline", "rb") as file:
                if f'"token": "{token}"'.encode() in file.read():
                    os.kill(pid, signal.SIGTERM)
                    runners.append(pid)
        if not runners:
            return
        time.sleep(0.05)


if __name__ == "__main__":
    arguments = json.loads(sys.argv[1])
    if "cancel" in arguments:
        cancel(arguments["cancel"])
    elif "recover" in arguments:
        print(json.dumps(shared_memory.recover(arguments["recover"])))
    else:
        print(json.dumps(run(**arguments)))
