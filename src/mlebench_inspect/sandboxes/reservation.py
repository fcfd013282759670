"""A sandbox's share of this host: a lease, and a watchdog that ends the sandbox if Inspect dies."""

import subprocess
from collections.abc import Awaitable, Callable
from typing import Self

from anyio.to_thread import run_sync

from mlebench_inspect.sandboxes import leases, process
from mlebench_inspect.sandboxes.hardware import Capacity
from mlebench_inspect.sandboxes.process import Command
from mlebench_inspect.sandboxes.settings import SandboxSettings

_TEARDOWN_TIMEOUT = 120

Teardown = Callable[[str, bool], list[str]]
"""From a lease's name and `keep`, a command that ends the sandbox and, unless `keep`, removes it."""


class Reservation:
    def __init__(self, lease: leases.Lease, teardown: Teardown) -> None:
        """The watchdog tears the sandbox down once its input closes. It shares the lease, which lasts until then."""
        self.lease = lease
        self._teardown = teardown
        self._watchdog = subprocess.Popen(
            ["sh", "-c", 'trap "" HUP INT TERM; read -r dismissed || exec "$@"', "sh", *teardown(lease.name, False)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            pass_fds=[lease.descriptor],
            start_new_session=True,
        )

    @classmethod
    async def take(
        cls,
        capacity: Callable[[], Capacity],
        settings: SandboxSettings,
        teardown: Teardown,
        while_waiting: Callable[[], Awaitable[None]],
    ) -> Self:
        """Waits until the host has room for `settings`."""
        host = await run_sync(capacity)
        lease = await leases.acquire(host, settings.cpus, settings.memory_gb, settings.gpus, while_waiting)
        try:
            return cls(lease, teardown)
        except BaseException:
            lease.release()
            raise

    def delaying_watchdog(self, argv: list[str]) -> Command:
        """A command that the watchdog waits for, so that it never tears down a sandbox that is yet to appear."""
        assert self._watchdog.stdin
        return Command(argv, pass_fds=(self._watchdog.stdin.fileno(),))

    async def end(self, keep: bool) -> None:
        try:
            finished = await process.run(Command(self._teardown(self.lease.name, keep)), timeout=_TEARDOWN_TIMEOUT)
            # Unless it is dismissed, the watchdog tries once more.
            await run_sync(self._watchdog.communicate, b"\n" if finished.code == 0 else b"")
        finally:
            self.lease.release()


async def require_room(capacity: Callable[[], Capacity], settings: SandboxSettings) -> None:
    leases.require_room(await run_sync(capacity), settings.cpus, settings.memory_gb, settings.gpus)
