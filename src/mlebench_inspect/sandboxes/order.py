"""What a launch orders for one sample's sandbox.

Inspect, not the launch, calls the provider, and all that it passes is stored in the log. So the order is handed over in
the sample's own context, just before Inspect makes the sandbox.
"""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NoReturn

from inspect_ai.util import SandboxEnvironment, SandboxUnavailableError

from mlebench_inspect.sandboxes.ready_host import ReadyHost


@dataclass(frozen=True)
class Order:
    wanted: bool = True
    host: ReadyHost | None = None
    """`None` outside an MLE-bench task."""


_order: ContextVar[Order] = ContextVar("mlebench_sandbox_order")


def order_sandbox(host: ReadyHost) -> None:
    """Has the current sample's sandbox made with this host's settings and images."""
    _order.set(Order(host=host))


def skip_sandbox() -> None:
    """Gives the current sample a stand-in that takes no hardware. Inspect makes a sandbox even if it only grades."""
    _order.set(Order(wanted=False))


def current_order() -> Order:
    return _order.get(Order())


class NoSandbox(SandboxEnvironment):
    async def exec(self, *arguments: Any, **options: Any) -> NoReturn:
        raise SandboxUnavailableError("This sample has no sandbox: its attempt had ended, or its data is missing.")

    write_file = read_file = exec

    @classmethod
    async def sample_cleanup(cls, *arguments: Any, **options: Any) -> None:
        pass
