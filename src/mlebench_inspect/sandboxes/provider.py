"""What our four providers share: their life under Inspect, and its interface on top of running one command."""

import abc
import errno
import os
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, ClassVar, Literal, overload

import anyio
from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxEnvironment,
    SandboxEnvironmentConfigType,
    SandboxEnvironmentLimits,
    SandboxTimeoutError,
)

from mlebench_inspect.errors import SandboxError
from mlebench_inspect.sandboxes.base import Sandbox, raise_if_not_executable
from mlebench_inspect.sandboxes.hardware import Capacity
from mlebench_inspect.sandboxes.order import NoSandbox, current_order
from mlebench_inspect.sandboxes.process import Finished
from mlebench_inspect.sandboxes.ready_host import ReadyHost
from mlebench_inspect.sandboxes.reservation import Reservation
from mlebench_inspect.sandboxes.settings import DATA_KEY, PROVIDERS, SandboxSettings

_FILE_TIMEOUT = 600

_open: list["Provider"] = []
"""The process's, since these must be closed whichever task ends, and any task's attempt may wait for their hardware."""
_preparing = anyio.Lock()
"""The process's, so that two tasks do not build one image at once."""


class Provider(Sandbox):
    """Declare one as `class X(Provider, name="x")` under `@sandboxenv("mlebench-x")`."""

    isolated: ClassVar[bool] = True
    reservation: Reservation | None = None
    """Held by a sandbox that shares this host's hardware with others."""

    def __init_subclass__(cls, name: str | None = None) -> None:
        super().__init_subclass__()
        if name:
            PROVIDERS[name] = cls

    def __init__(self, host: ReadyHost) -> None:
        super().__init__(host.settings)
        self.host = host
        self.agent_image = host.agent_image
        self._sample_task = anyio.get_current_task()

    # What each provider defines.

    @classmethod
    @abc.abstractmethod
    def capacity(cls) -> Capacity:
        """What caps the default resources."""

    @classmethod
    def choose_image(cls, image: str | None, gpus: int) -> str | None:
        if image:
            return image
        return "gpu" if gpus else "cpu"

    @classmethod
    def closes_network(cls) -> bool:
        """Whether it closes the network itself, rather than asking something else to."""
        return cls.isolated

    @classmethod
    @abc.abstractmethod
    async def preflight(cls, settings: SandboxSettings) -> ReadyHost:
        """Checks the host and gets the image, before any sample's clock runs."""

    @classmethod
    def prepare_shared(cls, settings: SandboxSettings, dockerfile: Path | None) -> None:
        """The part of `preflight` that another machine can do for hosts with its files and its user."""

    @classmethod
    async def build_agent_image(cls, host: ReadyHost, folder: Path) -> ReadyHost | None:
        """Builds a solver's Dockerfile on the task's image, if this provider can. Returns the host with both."""
        return None

    @classmethod
    async def image_packages(cls, host: ReadyHost) -> list[str] | None:
        """The Python packages that the run's sandboxes will have, where that can be told without making one."""
        return None

    @abc.abstractmethod
    async def start(self) -> None:
        """Makes the sandbox with the settings' mounts, notes them in `mounts`, and calls `furnish`.

        If it fails, `stop` is called.
        """

    async def stop(self, keep: bool) -> None:
        """Ends the sandbox and, unless `keep`, removes it."""
        if self.reservation:
            await self.reservation.end(keep)

    @abc.abstractmethod
    async def launch(
        self,
        cmd: list[str],
        stdin: bytes | IO[bytes] | None = None,
        stdout: IO[bytes] | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        limit: int = 1 << 20,
    ) -> Finished:
        """Runs a command from the root folder. Every operation comes through here."""

    async def furnish(self, agent: tuple[int, int] | None = None) -> None:
        """Makes what the agent needs beside the mounts. `agent` is as for `make_folders`."""
        await self.make_folders(agent)
        await self.link_weights(self.settings.offered_weights())

    # Its life under Inspect.

    @classmethod
    def config_deserialize(cls, config: dict[str, Any]) -> SandboxSettings:
        return SandboxSettings(**config)

    @classmethod
    async def prepare(cls, settings: SandboxSettings) -> ReadyHost:
        async with _preparing:
            return await cls.preflight(settings.for_data(None))

    @classmethod
    async def _host_for(cls, settings: SandboxSettings, of_run: ReadyHost | None) -> ReadyHost:
        """The run's, unless the sample has settings of its own."""
        if of_run and of_run.settings.for_data(None) == settings.for_data(None):
            return replace(of_run, settings=settings)
        host = await cls.prepare(settings)
        if of_run and of_run.agent_image:
            paths = of_run.image_paths | host.image_paths
            host = replace(host, agent_image=of_run.agent_image, image_paths=paths)
        return replace(host, settings=settings)

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        order = current_order()
        if not order.wanted or metadata.get(DATA_KEY) == os.devnull:
            return {"default": NoSandbox()}
        if isinstance(config, SandboxSettings):
            settings = config
        elif order.host:  # `--sandbox mlebench-x` has replaced the sample's own
            settings = order.host.settings
        else:
            raise SandboxError("Outside an MLE-bench task, give this sandbox as `SandboxSettings.spec()`.")
        sandbox = cls(await cls._host_for(settings.for_sample(metadata), order.host))
        _open.append(sandbox)
        try:
            await sandbox.start()
        except BaseException:
            await sandbox.close()
            raise
        return {"default": sandbox}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for environment in environments.values():
            if isinstance(environment, cls):
                await environment.close()

    @classmethod
    async def task_cleanup(cls, task_name: str, config: SandboxEnvironmentConfigType | None, cleanup: bool) -> None:
        running = anyio.get_running_tasks()
        for sandbox in [each for each in _open if isinstance(each, cls)]:
            own_configs = sandbox.settings, sandbox.settings.for_data(None)
            is_over = sandbox._sample_task not in running  # A run may have given it other settings than the task's.
            if is_over or not isinstance(config, SandboxSettings) or config in own_configs:
                await sandbox.close(keep=not cleanup)

    async def release(self, keep: bool) -> None:
        if not keep:
            await self.close()
        elif self.reservation and self in _open:
            self.reservation.lease.vacate()

    async def close(self, keep: bool = False) -> None:
        if self in _open:
            _open.remove(self)
            with anyio.CancelScope(shield=True):
                await self.stop(keep)

    @staticmethod
    async def stop_finished() -> None:
        """Under --no-sandbox-cleanup nobody says that a sample is over, and the next would wait for ever."""
        running = anyio.get_running_tasks()
        for sandbox in [each for each in _open if each._sample_task not in running]:
            await sandbox.close(keep=True)

    # Inspect's interface.

    def data_folder(self) -> Path | None:
        with suppress(OSError):
            if self.settings.data and Path(self.settings.data).is_dir():
                return Path(self.settings.data).resolve()
        return None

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
        """Never repeats a command, and never queues: training runs would fill Inspect's subprocess slots for hours."""
        limit = SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE
        started = time.monotonic()
        finished = await self.launch(self.entering(cmd, cwd), _bytes(input), None, env, user, timeout, limit)
        result = finished.as_text(limit)
        raise_if_not_executable(cmd, result)
        killed = finished.code in (None, 124, 137, 143)
        if timeout is not None and killed and time.monotonic() - started >= timeout:
            output = result.stdout + result.stderr
            raise SandboxTimeoutError(f"Command timed out after {timeout} seconds", output or None, reason="command")
        return result

    async def write_file(self, file: str, contents: str | bytes, *, user: str | None = None) -> None:
        script = '/bin/mkdir -p -- "${0%/*}/" && exec /bin/cat > "$0"'
        cmd = self.entering(["/bin/sh", "-c", script, self.absolute(file)])
        _raise_os_error(await self.launch(cmd, _bytes(contents), user=user, timeout=_FILE_TIMEOUT), file)

    @overload
    async def read_file(self, file: str, text: Literal[True] = True, *, user: str | None = None) -> str: ...

    @overload
    async def read_file(self, file: str, text: Literal[False], *, user: str | None = None) -> bytes: ...

    async def read_file(self, file: str, text: bool = True, *, user: str | None = None) -> str | bytes:
        limit = SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
        script = 'if [ -p "$0" ]; then echo "It is a pipe" >&2; exit 1; fi; exec /usr/bin/head -c "$1" "$0"'
        cmd = self.entering(["/bin/sh", "-c", script, self.absolute(file), str(limit + 1)])
        finished = await self.launch(cmd, user=user, timeout=_FILE_TIMEOUT, limit=limit + 1024)
        _raise_os_error(finished, file)
        if len(finished.stdout) > limit:
            raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None)
        return finished.stdout.decode() if text else bytes(finished.stdout)

    async def exec_to_file(self, cmd: list[str], input: str, destination: Path) -> ExecResult[str]:
        with destination.open("w+b") as file:
            finished = await self.launch(self.entering(cmd), input.encode(), file, user=self.reader)
        return finished.as_text(1 << 20)

    async def exec_from_file(self, cmd: list[str], source: Path) -> ExecResult[str]:
        with source.open("rb") as file:
            return (await self.launch(self.entering(cmd), file)).as_text(1 << 20)

    def default_polling_interval(self) -> float:
        return 0.2


def _bytes(content: str | bytes | None) -> bytes | None:
    return content.encode() if isinstance(content, str) else content


def _raise_os_error(finished: Finished, file: str) -> None:
    """`OSError` picks the subclass that Inspect's tools expect from the number."""
    if finished.code == 0:
        return
    if finished.code in (None, 124):
        raise TimeoutError(f"No answer about {file} in {_FILE_TIMEOUT} s.")
    message = finished.stderr.decode(errors="replace").strip()
    for number in (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EISDIR, errno.ENOENT):
        if message.endswith(os.strerror(number)):
            raise OSError(number, os.strerror(number), file)
    if message.endswith(os.strerror(errno.EROFS)):
        raise PermissionError(errno.EROFS, os.strerror(errno.EROFS), file)
    raise OSError(errno.EIO, message, file)
