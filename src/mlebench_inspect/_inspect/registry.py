"""Looking into Inspect's registry, whose public side can only call what it holds."""

from collections.abc import Callable
from typing import Any

from inspect_ai.agent import react
from inspect_ai.solver import generate
from inspect_ai.tool import think

from mlebench_inspect._inspect.trials import Private, trial

_LOOKUP = Private("inspect_ai._util.registry:registry_lookup", positional=2)
_ALL_ARGUMENTS = Private("inspect_ai.solver._constants:SOLVER_ALL_PARAMS_ATTR")
_ARGUMENTS = Private("inspect_ai._util.registry:registry_params", positional=1)


def registered_solver(name: str) -> Callable[..., Any] | None:
    """The `@solver` or `@agent` function of this name."""
    return _LOOKUP("solver", name) or _LOOKUP("agent", name)


def arguments_of(made: object) -> dict[str, Any]:
    """The arguments that a solver was made with, as a log has them, with the defaults of the others."""
    return getattr(made, _ALL_ARGUMENTS.find(), None) or _ARGUMENTS(made)


def registered_in(argument: dict[str, Any]) -> Callable[..., Any] | None:
    """The function that made an argument of a solver, if a log's dict stands for a tool, an agent or a solver."""
    kind, name = argument.get("type"), argument.get("name")
    if kind in ("tool", "agent", "solver") and isinstance(name, str):
        return _LOOKUP(kind, name)
    return None


@trial("how it logs a tool among a solver's arguments")
def _argument_is_found() -> bool:
    (logged,) = _ARGUMENTS(react(tools=[think()]))["tools"]
    return registered_in(logged) is think and arguments_of(generate())["tool_calls"] == "loop"


@trial("how it registers a solver")
def _solver_is_found() -> bool:
    return registered_solver("generate") is generate
