"""Looking into Inspect's registry, whose public side can only call what it holds."""

from collections.abc import Callable
from typing import Any

from inspect_ai.solver import generate

from mlebench_inspect._inspect.trials import Private, trial

_LOOKUP = Private("inspect_ai._util.registry:registry_lookup", positional=2)


def registered_solver(name: str) -> Callable[..., Any] | None:
    """The `@solver` or `@agent` function of this name."""
    return _LOOKUP("solver", name) or _LOOKUP("agent", name)


@trial("how it registers a solver")
def _solver_is_found() -> bool:
    return registered_solver("generate") is generate
