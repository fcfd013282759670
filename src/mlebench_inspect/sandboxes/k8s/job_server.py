"""Runs a pod's commands apart from the connection that asks for them.

A connection through the API server does not last a day, and inspect-k8s-sandbox repeats a call that broke. So a call
only starts a job, unless it has been started, and waits a little for its result. The request is JSON on standard input.
With a number as its argument, this sets up the pod, and ends it once no call has come for that many seconds.
"""

from __future__ import annotations

import base64
import contextlib
import fcntl
import glob
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial

INSTALLED_AT = "/run/job_server.py"
HOME = "/run/jobs"
PART_BYTES = 32 << 20  # well under the 100 MiB at which `read_file` stops
INLINE_BYTES = 256 << 10
_CAPABILITY_VERSION = 0x20080522
_SETGID_AND_SETUID = 1 << 6 | 1 << 7
_WAIT_SECONDS = 12
_LINGER_SECONDS = 1  # for streams that a process in the background keeps open


def part(job: str, stream: str, number: int) -> str:
    return f"{HOME}/{job}/{stream}-{number:06}"


def parts(job: str, stream: str) -> list[str]:
    return sorted(glob.glob(f"{HOME}/{job}/{stream}-*"))


class Stream:
    """Keeps the last `limit` bytes, or with no limit all, in parts that the host can fetch."""

    def __init__(self, job: str, name: str, limit: int | None) -> None:
        self.job = job
        self.name = name
        self.limit = limit
        self.kept = bytearray()
        self.saved = 0

    def add(self, block: bytes) -> None:
        self.kept += block
        if self.limit is not None:
            del self.kept[: -self.limit]
        elif len(self.kept) >= PART_BYTES:
            self.save()

    def save(self) -> None:
        while self.kept:
            with open(part(self.job, self.name, self.saved), "wb") as file:
                file.write(self.kept[:PART_BYTES])
            del self.kept[:PART_BYTES]
            self.saved += 1

    def finish(self) -> dict:
        if self.saved or len(self.kept) > INLINE_BYTES:
            self.save()
        return {"parts": self.saved, "rest": base64.b64encode(self.kept).decode()}


def become(uid: int, gid: int) -> None:
    os.umask(0o022)
    if uid:
        # With memory exhausted the kernel then picks among the agent's processes, not the harness's.
        with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w", encoding="utf-8") as file:
            file.write("999")
        os.setgroups([])
        os.setgid(gid)
        os.setuid(uid)
    elif sys.platform == "linux":
        forgo_switching_users()


def forgo_switching_users() -> None:
    """Root is then as in Docker, and Inspect runs its own tools as the agent, with the agent's environment."""
    import ctypes

    libc = ctypes.CDLL(None)
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0)
    sets = (ctypes.c_uint32 * 6)()
    libc.capget(header, sets)
    sets[0] &= ~_SETGID_AND_SETUID  # effective
    sets[1] &= ~_SETGID_AND_SETUID  # permitted
    libc.capset(header, sets)


def image_environment() -> dict[str, str]:
    """Ours has been changed to reach this program, and names the API server."""
    with open(f"{HOME}/environment", encoding="utf-8") as file:
        return {name: value for name, value in json.load(file).items() if not name.startswith("KUBERNETES_")}


def start(job: str, cmd: list[str], cwd: str, env: dict, ids: list[int], stdin: str) -> subprocess.Popen:
    with open(f"{HOME}/{job}/input", "w+b") as file:
        for path in parts(job, "stdin"):
            with open(path, "rb") as piece:
                shutil.copyfileobj(piece, file)
            os.unlink(path)
        file.write(base64.b64decode(stdin))
        os.fchmod(file.fileno(), 0o644)  # a script may open /dev/stdin
        file.seek(0)
        return subprocess.Popen(
            cmd,
            stdin=file,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=cwd,
            env={**image_environment(), **env},
            start_new_session=True,
            preexec_fn=partial(become, *ids),
        )


def follow(process: subprocess.Popen, streams: list[Stream], timeout: int | None) -> int | None:
    """The exit code, or `None` after the timeout."""
    pipes = {pipe.fileno(): stream for pipe, stream in zip((process.stdout, process.stderr), streams) if pipe}  # noqa: B905
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)

    def read(seconds: float) -> None:
        for pipe in select.select(list(pipes), [], [], seconds if pipes else 0.002)[0]:
            block = os.read(pipe, 1 << 20)
            if block:
                pipes[pipe].add(block)
            else:
                del pipes[pipe]

    for pipe in pipes:
        os.fchmod(pipe, 0o666)  # a script may open /dev/stderr
    while process.poll() is None:
        if time.monotonic() >= deadline:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            return None
        read(0.1)
    read(0)
    deadline = time.monotonic() + _LINGER_SECONDS
    while pipes and time.monotonic() < deadline:
        read(0.1)
    return process.returncode if process.returncode >= 0 else 128 - process.returncode


def supervise(job: str, command: dict, timeout: int | None, limit: int, whole_output: bool) -> None:
    streams = [Stream(job, "stdout", None if whole_output else limit), Stream(job, "stderr", limit)]
    try:
        code = follow(start(job, **command), streams, timeout)
    except OSError as error:
        code = 127 if isinstance(error, FileNotFoundError) else 126
        streams[1].add(f"{error.filename or command['cmd'][0]}: {error.strerror}\n".encode(errors="replace"))
    with open(f"{HOME}/{job}/partial", "w", encoding="utf-8") as file:
        json.dump({"code": code, **{stream.name: stream.finish() for stream in streams}}, file)
    os.rename(f"{HOME}/{job}/partial", f"{HOME}/{job}/result")


def detach(work: Callable[[], None]) -> None:
    if os.fork():
        return
    try:
        os.setsid()
        for descriptor in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        work()
    finally:
        os._exit(0)


@contextlib.contextmanager
def unattended(job: str) -> Iterator[bool]:
    """Whether no supervisor holds the job's lock. One that is forked in this block keeps it until it ends."""
    lock = os.open(f"{HOME}/{job}", os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        yield False
    else:
        yield True
    finally:
        os.close(lock)


def call(job: str, forget: list[str], begin: dict) -> str:
    """The job's result, or `null` while it runs."""
    os.utime(f"{HOME}/heard")
    for finished in forget:
        shutil.rmtree(f"{HOME}/{finished}", ignore_errors=True)
    os.makedirs(f"{HOME}/{job}", exist_ok=True)
    deadline = time.monotonic() + _WAIT_SECONDS
    while time.monotonic() < deadline:
        with unattended(job) as idle:
            if idle and os.path.exists(f"{HOME}/{job}/started"):
                return result(job)
            if idle:
                os.mkdir(f"{HOME}/{job}/started")
                detach(partial(supervise, job, **begin))
        time.sleep(0.02)
    return "null"


def result(job: str) -> str:
    with contextlib.suppress(FileNotFoundError), open(f"{HOME}/{job}/result", encoding="utf-8") as file:
        return file.read()
    nothing = {"parts": 0, "rest": ""}  # the supervisor was killed, or the disk is full
    return json.dumps({"code": 137, "stdout": nothing, "stderr": nothing})


def guard(patience: int) -> None:
    """A pod whose Inspect was killed must not hold its GPU for ever."""
    while time.time() - os.path.getmtime(f"{HOME}/heard") < patience:
        time.sleep(1)
    with contextlib.suppress(OSError), open("/dev/termination-log", "w", encoding="utf-8") as file:
        file.write(f"It had not heard from Inspect for {patience} s.")
    os.kill(1, signal.SIGTERM)


def set_up(patience: int) -> None:
    os.makedirs(f"{HOME}/bin")
    os.chmod(HOME, 0o700)
    os.symlink(os.path.realpath(sys.executable), f"{HOME}/bin/python3")
    # inspect-k8s-sandbox runs `sync` after every call, which would wait for all that the node's other pods write.
    os.symlink("/bin/true", f"{HOME}/bin/sync")
    with open(f"{HOME}/environment", "w", encoding="utf-8") as file:
        json.dump(dict(os.environ), file)
    open(f"{HOME}/heard", "w", encoding="utf-8").close()
    detach(partial(guard, patience))


if __name__ == "__main__":
    if sys.argv[1:]:
        set_up(int(sys.argv[1]))
    else:
        print(call(**json.load(sys.stdin)))
