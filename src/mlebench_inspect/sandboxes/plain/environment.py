"""Gives any provider's sandbox the behaviour and the capabilities of ours.

### How other providers differ from ours

- A script runs apart from the call that starts it. So no call needs to last longer than a few minutes, and none starts
  a script twice.
- The provider's own errors are retried for a minute. After that the attempt is an `error`, which a retry resumes.
- `sample_cleanup` is called once, as soon as the attempt's files are saved.
- A sandbox outlives a killed Inspect, though its running script is stopped after an hour.
- Checkpoints hold only the solver's state. A resumed attempt still gets its submission and its code.
- An outside agent's Dockerfile is not built. Put it in your image, and pass `-S build=false`.
- A retry that only grades still starts a sandbox, which stays idle until scoring ends.
- A file of over 4 MiB needs as much free disk again on its way out, so leave room for the largest submission.
"""

import base64
import errno
import inspect
import itertools
import json
import logging
import os
import re
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, overload

import anyio
from anyio.to_thread import run_sync
from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxConnection,
    SandboxEnvironment,
    SandboxEnvironmentLimits,
    SandboxEnvironmentSpec,
    SandboxUnavailableError,
    SandboxUserUnsupportedError,
)

from mlebench_inspect.errors import SandboxDiskFullError, SandboxError
from mlebench_inspect.sandboxes import inside
from mlebench_inspect.sandboxes.base import SETUP_TIMEOUT, Sandbox, raise_if_not_executable, require
from mlebench_inspect.sandboxes.capabilities import CauseOfDeath, EndsProcesses, Releases, Streaming
from mlebench_inspect.sandboxes.local import host
from mlebench_inspect.sandboxes.local.teardown import MARK
from mlebench_inspect.sandboxes.order import current_order
from mlebench_inspect.sandboxes.settings import SandboxSettings

PART_BYTES = 32 << 20
RETRY_PAUSES: tuple[float, ...] = (1, 4, 15, 40)
"""Seconds between the tries of a call that a provider's own error broke off."""
_INLINE_BYTES = 256 << 10
_POLL_SECONDS = 20
_SHARED_MEMORY_MOUNT = re.compile(r"^\d+ \d+ (\d+):(\d+) \S+ /dev/shm .* - \S+ (\S+)", re.MULTILINE)
_RELEASED = "The sandbox was removed once the attempt's files were saved."
# What a provider may raise about a command or a file. Anything else, and a broken connection, is its own trouble.
_ANSWERS = (OSError, OutputLimitExceededError, SandboxUnavailableError, SandboxUserUnsupportedError, ValueError)

T = TypeVar("T")
logger = logging.getLogger(__name__)


class PlainSandbox(Sandbox):
    """`setup.set_up` must furnish it before anything else is called."""

    def __init__(self, provider: SandboxEnvironment) -> None:
        ready = current_order().host
        settings = ready.settings if ready else SandboxSettings(sandbox="", network=True, cpus=1, memory_gb=1, gpus=0)
        spec = settings.provider or SandboxEnvironmentSpec(type(provider).__name__)
        super().__init__(settings.model_copy(update={"sandbox": spec.type, "provider": spec}))
        self.provider = provider
        self.ready = False
        self.root: str | None = None
        """The folder that holds all of the agent's, or `/home`."""
        self.born = 0
        """When it was furnished, in the ticks by which its kernel dates processes."""
        self.siblings: dict[str, SandboxEnvironment] = {}
        """Inspect's own record of the sample's sandboxes. It cleans up those that are in it at the end."""
        self._gone: str | None = None
        self._finished_jobs: list[str] = []

    @classmethod
    def around(cls, provider: SandboxEnvironment) -> Self:
        """The same one every time, so that what was found out about the sandbox lasts as long as it does."""
        if "_mlebench_sandbox" not in vars(provider):
            vars(provider)["_mlebench_sandbox"] = cls(provider)
        return vars(provider)["_mlebench_sandbox"]

    @property
    def spool(self) -> str:
        """Where files wait on their way in or out."""
        return f"{self.root}/.harness"

    @property
    def reader(self) -> None:
        """The agent. Unless it owns a file, root needs an unusual capability to see that it is being written."""

    def environment(self) -> dict[str, str]:
        machine = host.environment(Path(str(self.root))) if self.settings.on_host else {MARK: str(self.root)}
        return machine | super().environment()

    async def make_folders(self, agent: tuple[int, int] | None = None) -> None:
        await super().make_folders(agent)
        self.own_shared_memory = not self.settings.on_host and await self._has_own_shared_memory()

    async def _has_own_shared_memory(self) -> bool:
        """Container engines name the one that they make `shm`. `ipc: host` or a volume brings in the host's."""
        mounts = await self.exec(["cat", "/proc/self/mountinfo"], cwd="/", timeout=SETUP_TIMEOUT)
        found = _SHARED_MEMORY_MOUNT.findall(mounts.stdout)
        if not found:
            return False
        major, minor, source = found[-1]
        with suppress(OSError):
            if Path("/dev/shm").stat().st_dev == os.makedev(int(major), int(minor)):
                return False
        return source == "shm"

    # Inspect's interface.

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        """Never queues: the calls that wait for a script or a submission would fill Inspect's subprocess slots."""
        variables = dict(env or {})
        if user is None or not self.harness_user:
            variables = self.environment() | variables
        entering = self.entering(cmd, cwd)
        if self.settings.on_host:  # such a provider may pass on Inspect's own environment, API keys and all
            entering = ["/usr/bin/env", "-i", *map("=".join, variables.items()), *entering]
            variables = {}
        self._require_folders()
        result = await self.exec_plainly(entering, input, "/", variables, user, timeout, timeout_retry)
        raise_if_not_executable(cmd, result)
        return result

    async def exec_plainly(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = SETUP_TIMEOUT,
        repeatable: bool = True,
    ) -> ExecResult[str]:
        """The provider's own `exec`, with its own working folder and environment."""
        options: dict[str, Any] = {"input": input, "cwd": cwd, "env": env or {}, "user": user, "timeout": timeout}
        if "concurrency" in inspect.signature(self.provider.exec).parameters:  # Inspect allows it to be missing
            options["concurrency"] = False
        request = partial(self.provider.exec, cmd, timeout_retry=False, **options)
        # A provider may refuse a user with any error, which waiting would not cure.
        if repeatable and user in (None, self.harness_user):
            return await self._insist(request)
        return await self._call(request)

    async def write_file(self, file: str, contents: str | bytes, *, user: str | None = None) -> None:
        self._require_folders()
        await self._call(partial(self.provider.write_file, self.absolute(file), contents, **_as(user)))

    @overload
    async def read_file(self, file: str, text: Literal[True] = True, *, user: str | None = None) -> str: ...

    @overload
    async def read_file(self, file: str, text: Literal[False], *, user: str | None = None) -> bytes: ...

    async def read_file(self, file: str, text: bool = True, *, user: str | None = None) -> str | bytes:
        self._require_folders()
        read: Any = self.provider.read_file
        return await self._call(partial(read, self.absolute(file), text=text, **_as(user)))

    async def connection(self, *, user: str | None = None) -> SandboxConnection:
        return await self.provider.connection(user=user)

    def default_polling_interval(self) -> float:
        return self.provider.default_polling_interval()

    @classmethod
    async def sample_cleanup(cls, *arguments: Any, **options: Any) -> None:
        """Inspect calls the provider's."""

    # The capabilities: the provider's where it has them.

    async def run_once(self, cmd: list[str], input: str, env: dict[str, str]) -> ExecResult[str]:
        """No connection is trusted to last for hours: the command runs on its own, and short calls ask after it."""
        folder = f"{self.spool}/job-{secrets.token_hex(8)}"
        forget = self._finished_jobs
        self._finished_jobs = []
        job = inside.inline(self.python, "job", {"folder": folder, "wait": _POLL_SECONDS}, __file__)
        caller = os.getpid() if self.settings.on_host else None
        begin = json.dumps({"cmd": cmd, "input": input, "forget": forget, "caller": caller})
        try:
            while True:
                try:
                    result = await self.exec(job, begin, "/", env, timeout=_POLL_SECONDS + 120)
                except TimeoutError:
                    result = None
                if result is None or not result.success:
                    await self.require_alive()
                    if result and result.returncode <= 128:  # otherwise the agent has only killed the call
                        require(result, "run the script")
                    continue
                answer = json.loads(result.stdout.splitlines()[-1])
                if answer == "no room":
                    return await super().run_once(cmd, input, env)  # or the agent could never free any
                if answer:
                    return ExecResult(answer["returncode"] == 0, **answer)
                begin = "null"
        finally:
            self._finished_jobs.append(folder)

    async def exec_to_file(self, cmd: list[str], input: str, destination: Path) -> ExecResult[str]:
        if isinstance(self.provider, Streaming):
            return await self.provider.exec_to_file(self.entering(cmd), input, destination)
        prefix = f"{self.spool}/out-{secrets.token_hex(8)}"
        sizes = {
            "part_bytes": min(PART_BYTES, SandboxEnvironmentLimits.MAX_READ_FILE_SIZE),
            "inline_bytes": min(4 << 20, SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE // 2),
        }
        split = inside.inline(self.python, "split_output", {"cmd": cmd, "prefix": prefix, **sizes}, __file__)
        parts = None
        try:
            result = await self.exec(split, input, "/", timeout=SETUP_TIMEOUT)
            if result.success:
                output = json.loads(result.stdout.splitlines()[-1])
                parts = output["parts"]
                with destination.open("wb") as file:
                    for number in range(parts):
                        await run_sync(file.write, await self._insist(partial(self._read, f"{prefix}-{number:06}")))
                    file.write(base64.b64decode(output["rest"]))
            return result
        finally:
            if parts != 0:
                await self._remove_parts(prefix)

    async def exec_from_file(self, cmd: list[str], source: Path) -> ExecResult[str]:
        if isinstance(self.provider, Streaming):
            return await self.provider.exec_from_file(self.entering(cmd), source)
        if source.stat().st_size <= _INLINE_BYTES:
            return await self.exec(cmd, await run_sync(source.read_bytes), "/", timeout=SETUP_TIMEOUT)
        prefix = f"{self.spool}/in-{secrets.token_hex(8)}"
        try:
            with source.open("rb") as file:
                for number in itertools.count():
                    block = await run_sync(file.read, PART_BYTES)
                    if not block:
                        break
                    await self._insist(partial(self.write_file, f"{prefix}-{number:06}", block))
            return await self.exec(["sh", "-c", 'cat "$0"-* | "$@"', prefix, *cmd], cwd="/", timeout=SETUP_TIMEOUT)
        finally:
            await self._remove_parts(prefix)

    async def end_processes(self) -> None:
        if isinstance(self.provider, EndsProcesses):
            await self.provider.end_processes()
        elif self.settings.on_host:
            await host.end_processes(Path(str(self.root)))
        else:
            program = inside.source("end_processes", __file__)
            mark = f"{MARK}={self.root}"
            await self.ask(program, "end the agent's processes", mark=mark, folders=self.paths.writable, born=self.born)

    async def why_dead(self) -> str | None:
        if isinstance(self.provider, CauseOfDeath):
            return await self.provider.why_dead()
        said = ""
        for pause in (0, 1, 4):  # the agent may kill a command, or leave no process free for a moment
            await anyio.sleep(pause)
            try:
                result = await self.exec_plainly(["/bin/sh", "-c", '[ -d "$0" ] || echo lost', self.spool], timeout=120)
            except (SandboxError, SandboxUnavailableError) as error:
                return str(error)
            except OSError as error:
                said = str(error) or repr(error)
                continue
            if result.success:  # some providers put an empty sandbox in the place of one that died
                return f"The {self.settings.sandbox} sandbox has lost its files." if "lost" in result.stdout else None
            said = f"exit code {result.returncode}. {(result.stderr or result.stdout).strip()[-500:]}"
        return f"The {self.settings.sandbox} sandbox no longer runs commands: {said}".strip()

    async def release(self, keep: bool) -> None:
        if isinstance(self.provider, Releases):
            await self.provider.release(keep)
        elif not keep and self._gone != _RELEASED:
            self._gone = _RELEASED
            with anyio.CancelScope(shield=True):
                if self.settings.on_host and self.root:
                    await host.end_processes(Path(self.root), keep=False)
                await self._clean_up()

    async def _clean_up(self) -> None:
        """A provider's cleanup need not bear being repeated, so Inspect is then left with nothing to clean up."""
        own = {name: each.as_type(SandboxEnvironment) for name, each in self.siblings.items()}  # type: ignore[type-abstract]
        if own and self.settings.provider:
            try:
                await self.provider.sample_cleanup("mlebench", self.settings.provider.config, own, False)
                self.siblings.clear()
            except Exception as error:  # Inspect tries again when the sample ends
                logger.warning(f"The {self.settings.sandbox} sandbox could not be removed before scoring: {error}")

    async def _insist(self, request: Callable[[], Awaitable[T]]) -> T:
        """Makes a request that is safe to repeat, through a short outage. After a long one the sandbox is given up."""
        for pause in (0, *RETRY_PAUSES):
            await anyio.sleep(pause)
            try:
                return await self._call(request)
            except Exception as error:  # each provider has its own
                if os.strerror(errno.ENOSPC) in str(error):
                    raise SandboxDiskFullError("Could not write in the sandbox: the disk is full.") from error
                if isinstance(error, _ANSWERS) and not isinstance(error, ConnectionError):
                    raise
                failure = error
        self._gone = (
            f"The {self.settings.sandbox} sandbox keeps failing. {type(failure).__name__}: {str(failure)[:1000]}"
        )
        raise SandboxUnavailableError(self._gone) from failure

    async def _call(self, request: Callable[[], Awaitable[T]]) -> T:
        if self._gone:
            raise SandboxUnavailableError(self._gone)
        return await request()

    async def _read(self, path: str) -> bytes:
        return await self.read_file(path, text=False)

    async def _remove_parts(self, prefix: str) -> None:
        with anyio.move_on_after(30, shield=True), suppress(Exception):  # the failure that matters came before
            await self.exec(["sh", "-c", 'rm -f "$0"-*', prefix], cwd="/", timeout_retry=False)

    def _require_folders(self) -> None:
        if self.root is None:
            raise SandboxError("This sandbox has no folders for an agent yet. Call `await workspace().check()` first.")


def _as(user: str | None) -> dict[str, str]:
    """Many providers' file methods take no user at all."""
    return {} if user is None else {"user": user}
