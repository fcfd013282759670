"""The host's side of `job_server.py`."""

import base64
import io
import json
import secrets
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import IO, Any, TypeVar

import anyio
from anyio.to_thread import run_sync
from inspect_ai.util import SandboxEnvironment, SandboxUnavailableError

from mlebench_inspect.sandboxes.k8s import job_server
from mlebench_inspect.sandboxes.process import Finished

MAX_OUTAGE_SECONDS = 900
"""The time for which a Kubernetes cluster may be out of reach, as in an upgrade. After it, attempts are errors."""

_PATH = f"{job_server.HOME}/bin:/usr/bin:/bin"
_CALL_TIMEOUT = 120

T = TypeVar("T")


class Jobs:
    """Every request is safe to repeat, so a broken connection costs only the wait."""

    def __init__(self, pod: SandboxEnvironment, why_dead: Callable[[], Awaitable[str | None]]) -> None:
        self._pod = pod
        self._why_dead = why_dead
        self._finished: list[str] = []
        self.lost: str | None = None
        """Why the pod can no longer be used."""

    async def run(
        self,
        command: dict[str, Any],
        stdin: bytes | IO[bytes] | None,
        stdout: IO[bytes] | None,
        timeout: int | None,
        limit: int,
    ) -> Finished:
        job = secrets.token_hex(8)
        try:
            if isinstance(stdin, bytes | None):
                stdin = io.BytesIO(stdin or b"")
            inline = await self._send(job, stdin)
            command = {**command, "stdin": base64.b64encode(inline).decode()}
            begin = {"command": command, "timeout": timeout, "limit": limit, "whole_output": stdout is not None}
            result = None
            while result is None:
                result = await self._insist(partial(self._call, job, begin))
            finished = Finished(result["code"])
            await self._fetch(job, "stdout", result, stdout.write if stdout else finished.stdout.extend)
            await self._fetch(job, "stderr", result, finished.stderr.extend)
            return finished
        finally:
            self._finished.append(job)

    async def _send(self, job: str, source: IO[bytes]) -> bytes:
        """Returns the end, if it is small enough to go with the request."""
        number = 0
        while True:
            block = await run_sync(source.read, job_server.PART_BYTES)
            if len(block) <= job_server.INLINE_BYTES:
                return block
            await self._insist(partial(self._pod.write_file, job_server.part(job, "stdin", number), block))
            number += 1

    async def _fetch(self, job: str, stream: str, result: dict[str, Any], keep: Callable[[bytes], object]) -> None:
        for number in range(result[stream]["parts"]):
            path = job_server.part(job, stream, number)
            await run_sync(keep, await self._insist(partial(self._read, path)))
        keep(base64.b64decode(result[stream]["rest"]))

    async def _read(self, path: str) -> bytes:
        return await self._pod.read_file(path, text=False)

    async def _call(self, job: str, begin: dict[str, Any]) -> dict[str, Any] | None:
        forget = self._finished
        self._finished = []
        request = json.dumps({"job": job, "forget": forget, "begin": begin})
        cmd = ["python3", "-I", "-S", job_server.INSTALLED_AT]
        answer = await self._pod.exec(cmd, request, env={"PATH": _PATH}, timeout=_CALL_TIMEOUT)
        if not answer.success:
            raise ConnectionError(f"exit code {answer.returncode}: {answer.stderr[-500:]}")
        return json.loads(answer.stdout.partition("\n")[0])

    async def _insist(self, request: Callable[[], Awaitable[T]]) -> T:
        from k8s_sandbox import K8sError

        deadline = None
        while not self.lost:
            try:
                return await request()
            except (K8sError, ConnectionError, TimeoutError, json.JSONDecodeError) as failure:
                if deadline is None:
                    deadline = time.monotonic() + MAX_OUTAGE_SECONDS
                await anyio.sleep(2)  # a pod's status lags behind its end
                self.lost = await self._why_dead()
                if not self.lost and time.monotonic() > deadline:
                    self.lost = f"The pod has been out of reach for {MAX_OUTAGE_SECONDS} s: {str(failure)[:500]}"
        raise SandboxUnavailableError(self.lost)
