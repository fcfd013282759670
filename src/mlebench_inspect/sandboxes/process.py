"""Runs a program on the host.

Inspect's own `subprocess` does not fit: it passes on the host's environment, cannot stream to a file,
and shares the terminal's Ctrl-C with its children.
"""

import os
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO

import anyio
from anyio.abc import ByteReceiveStream, ByteSendStream
from inspect_ai.util import ExecResult

_GRACE_SECONDS = 2


@dataclass(frozen=True)
class Command:
    argv: list[str]
    cwd: str | None = None
    env: Mapping[str, str] | None = None
    """All of it; `None` is the host's."""
    pass_fds: tuple[int, ...] = ()


@dataclass
class Finished:
    code: int | None = None
    """`None` after a timeout."""
    stdout: bytearray = field(default_factory=bytearray)
    stderr: bytearray = field(default_factory=bytearray)

    def as_text(self, limit: int) -> ExecResult[str]:
        return ExecResult(self.code == 0, self.code or 0, _text(self.stdout, limit), _text(self.stderr, limit))


async def run(
    command: Command,
    stdin: bytes | IO[bytes] | None = None,
    stdout: IO[bytes] | None = None,
    timeout: float | None = None,
    limit: int = 1 << 20,
) -> Finished:
    """Keeps the last `limit` bytes of each stream. A timeout or a cancellation kills the process group."""
    finished = Finished()
    source: int | IO[bytes]
    if isinstance(stdin, bytes):
        source = subprocess.PIPE
    elif stdin is None:
        source = subprocess.DEVNULL
    else:
        source = stdin
    process = await anyio.open_process(
        command.argv,
        stdin=source,
        stdout=stdout or subprocess.PIPE,
        cwd=command.cwd,
        env=command.env,
        pass_fds=command.pass_fds,
        start_new_session=True,
    )
    try:
        with anyio.move_on_after(timeout):
            async with anyio.create_task_group() as group:
                if isinstance(stdin, bytes) and process.stdin:
                    group.start_soon(_feed, process.stdin, stdin)
                for stream, kept in ((process.stdout, finished.stdout), (process.stderr, finished.stderr)):
                    if stream:
                        group.start_soon(_keep_end, stream, kept, limit)
            code = await process.wait()
            finished.code = code if code >= 0 else 128 - code
    finally:
        if finished.code is None:
            _signal_group(process.pid, signal.SIGTERM)  # the runner ends its script on this one
            with anyio.move_on_after(_GRACE_SECONDS, shield=True):
                await process.wait()
            _signal_group(process.pid, signal.SIGKILL)
        with anyio.move_on_after(_GRACE_SECONDS, shield=True):
            await process.aclose()
    return finished


def _signal_group(leader: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)


async def _feed(stream: ByteSendStream, content: bytes) -> None:
    with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError, ConnectionError):
        await stream.send(content)
        await stream.aclose()


async def _keep_end(stream: ByteReceiveStream, kept: bytearray, limit: int) -> None:
    async for block in stream:
        kept += block
        del kept[:-limit]


def _text(content: bytearray, limit: int) -> str:
    # Replacement characters are wider than the bytes that they replace, and Inspect raises past the limit.
    return content.decode(errors="replace").encode()[-limit:].decode(errors="ignore")
