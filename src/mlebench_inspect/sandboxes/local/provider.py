"""Our local provider."""

import logging
import os
import pwd
import sys
import tempfile
from pathlib import Path
from typing import IO

from inspect_ai.util import SandboxUserUnsupportedError, sandboxenv, warn_once

from mlebench_inspect.errors import SandboxError
from mlebench_inspect.sandboxes import process
from mlebench_inspect.sandboxes.hardware import Capacity, host_capacity
from mlebench_inspect.sandboxes.leases import Lease
from mlebench_inspect.sandboxes.local import host
from mlebench_inspect.sandboxes.paths import Paths
from mlebench_inspect.sandboxes.process import Command, Finished
from mlebench_inspect.sandboxes.provider import Provider
from mlebench_inspect.sandboxes.ready_host import ReadyHost
from mlebench_inspect.sandboxes.reservation import Reservation, require_room
from mlebench_inspect.sandboxes.settings import SandboxSettings

logger = logging.getLogger(__name__)


@sandboxenv(name="mlebench-local")
class LocalSandbox(Provider, name="local"):
    isolated = False
    python = sys.executable
    root: Path
    _lease: Lease

    @classmethod
    def capacity(cls) -> Capacity:
        return host_capacity()

    @classmethod
    def choose_image(cls, image: str | None, gpus: int) -> None:
        if image:
            raise SandboxError("The local sandbox uses the host's Python and takes no image. Leave out -T image.")

    @classmethod
    async def preflight(cls, settings: SandboxSettings) -> ReadyHost:
        await require_room(cls.capacity, settings)
        warn_once(logger, host.NOT_ISOLATED)
        return ReadyHost(settings)

    async def start(self) -> None:
        self.reservation = await Reservation.take(self.capacity, self.settings, _teardown, self.stop_finished)
        self._lease = self.reservation.lease
        self.root = _root(self._lease.name)
        self.gpu_model = self._lease.gpu_model
        self.paths = Paths.under(str(self.root))
        self.unenforced = ["cpus", "memory", "processes", "network"]
        host.furnish(self.root)
        for mount in self.settings.existing_mounts():
            self.mounts[mount.name] = mount.in_place() if mount.optional else mount.under(str(self.root))
        for mount in self.required_mounts():
            Path(mount.target).symlink_to(mount.source.resolve())
        await self.furnish()

    def environment(self) -> dict[str, str]:
        gpus = ",".join(gpu.uuid for gpu in self._lease.gpus)
        return {**host.environment(self.root), **super().environment(), "CUDA_VISIBLE_DEVICES": gpus}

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
        if user is not None and not _is_us(user):
            raise SandboxUserUnsupportedError(f"The local sandbox cannot run as {user!r}.")
        await self.require_alive()
        command = Command(self._lease.pinned(cmd), "/", {**self.environment(), **(env or {})})
        return await process.run(command, stdin, stdout, timeout, limit)

    async def end_processes(self) -> None:
        await host.end_processes(self.root)

    async def why_dead(self) -> str | None:
        return None if self.root.exists() else f"The sandbox's folder {self.root} was removed."


def _root(lease: str) -> Path:
    return Path(tempfile.gettempdir()).resolve() / f"workspace-{lease}"


def _teardown(lease: str, keep: bool) -> list[str]:
    return host.teardown_command(_root(lease), keep)


def _is_us(user: str) -> bool:
    try:
        uid = int(user) if user.isdecimal() else pwd.getpwnam(user).pw_uid
    except KeyError:
        return False
    return uid == os.geteuid()
