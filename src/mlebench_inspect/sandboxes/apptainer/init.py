"""The first process of a sandbox that has no root: it starts every command, and can end them all.

Its standard input is a socket from the host, on which each request comes as four descriptors: a channel for the
request and its exit code, and the command's three streams. When that socket closes it exits, and the kernel ends
every other process with it. The agent is the same user, but a namespace's first process gets only the signals that
it handles, and this one cannot be traced.
"""

from __future__ import annotations

import array
import contextlib
import ctypes
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time

_PR_SET_DUMPABLE = 4
_DESCRIPTORS = 4
_GRACE_SECONDS = 10
# With memory exhausted the kernel then picks among the agent's processes, not this one or Inspect.
_SHELL = ["/bin/sh", "-c", '{ echo 500 > /proc/self/oom_score_adj; } 2> /dev/null; cd "$0" && exec "$@"']


class Init:
    def __init__(self) -> None:
        self.host = socket.socket(fileno=0)
        self.running: dict[int, tuple[subprocess.Popen, socket.socket]] = {}
        self.doomed: dict[int, float] = {}
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("APPTAINER", "SINGULARITY"))
        }

    def serve(self) -> None:
        woken, wake = socket.socketpair()
        wake.setblocking(False)
        signal.set_wakeup_fd(wake.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda number, frame: None)
        while True:
            channels = {channel: pid for pid, (_, channel) in self.running.items()}
            ready = select.select([self.host, woken, *channels], [], [], 1 if self.doomed else None)[0]
            for channel in channels.keys() & ready:  # its caller has gone, after a timeout or a cancellation
                signal_group(channels[channel], signal.SIGTERM)  # the runner ends its script on this one
                self.doomed[channels[channel]] = time.monotonic() + _GRACE_SECONDS
                self.finish(channels[channel], 143)
            for pid in [pid for pid, deadline in self.doomed.items() if deadline < time.monotonic()]:
                signal_group(pid, signal.SIGKILL)
                del self.doomed[pid]
            if woken in ready:
                woken.recv(4096)
                self.reap(os.WNOHANG)
            if self.host in ready:
                self.accept()

    def accept(self) -> None:
        descriptors = array.array("i")
        message, ancillary, _, _ = self.host.recvmsg(1, socket.CMSG_LEN(_DESCRIPTORS * descriptors.itemsize))
        if not message:
            sys.exit(0)
        descriptors.frombytes(ancillary[0][2])
        channel = socket.socket(fileno=descriptors[0])
        streams = descriptors[1:]
        try:
            with channel.makefile("rb") as file:
                request = json.loads(file.readline())
            if request:
                self.start(channel, streams, **request)
            else:
                self.end_all(channel)
        except (OSError, ValueError) as error:
            with contextlib.suppress(OSError):
                os.write(streams[2], f"{error}\n".encode())
            reply(channel, 126)
        finally:
            for stream in streams:
                os.close(stream)

    def start(self, channel: socket.socket, streams: array.array, cmd: list[str], cwd: str, env: dict) -> None:
        process = subprocess.Popen(
            [*_SHELL, cwd, *cmd],
            stdin=streams[0],
            stdout=streams[1],
            stderr=streams[2],
            env={**self.environment, **env},
            start_new_session=True,
        )
        self.running[process.pid] = process, channel

    def end_all(self, channel: socket.socket) -> None:
        """One signal reaches every process at once, which no chain of forks can outrun."""
        with contextlib.suppress(ProcessLookupError):
            os.kill(-1, signal.SIGKILL)
        self.reap(0)
        reply(channel, 0)

    def reap(self, options: int) -> None:
        with contextlib.suppress(ChildProcessError):
            while True:
                pid, status = os.waitpid(-1, options)
                if not pid:
                    return
                code = 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
                self.finish(pid, code)

    def finish(self, pid: int, code: int) -> None:
        if pid in self.running:
            process, channel = self.running.pop(pid)
            process.returncode = code  # or `subprocess` would wait for it too
            reply(channel, code)


def signal_group(leader: int, number: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(leader, number)


def reply(channel: socket.socket, code: int) -> None:
    with channel, contextlib.suppress(OSError):
        channel.send(bytes([code]))


if __name__ == "__main__":
    if os.getpid() != 1:
        sys.exit("The sandbox has no process namespace of its own. Ask for `allow pid ns = yes` in apptainer.conf.")
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.closerange(3, 4096)
    Init().serve()
