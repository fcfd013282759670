"""From what `-T agent` and `mlebench run --solver` take to a solver."""

from contextlib import suppress
from typing import Any

from inspect_ai.agent import as_solver
from inspect_ai.solver import Solver
from inspect_ai.util import registry_create

from mlebench_inspect._inspect.command_line import solver_from_file
from mlebench_inspect._util.exports import our_solvers
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.solvers.traits import Traits, traits_by_step, traits_of


def make_solver(name: str, arguments: dict[str, Any]) -> Solver:
    """Whatever `--solver` takes: a solver or an agent, registered or in a file. Ours need no prefix."""
    try:
        if _is_file(name):
            return solver_from_file(name, arguments)
        with suppress(LookupError):
            return registry_create("solver", _registry_name(name), **arguments)
        return as_solver(registry_create("agent", _registry_name(name), **arguments))
    except LookupError:
        ours = ", ".join(our_solvers())
        raise MlebenchError(f"There is no solver {name!r}. Ours are {ours}; name another as for `--solver`.") from None
    except (ValueError, TypeError, OSError) as error:
        raise MlebenchError(f"The solver {name} cannot be made: {error}") from error


def planned_traits(name: str, arguments: dict[str, Any]) -> list[Traits]:
    """The traits of a solver that is yet to be run. One in a file has to be made, and may be a chain."""
    if _is_file(name):
        return list(traits_by_step(make_solver(name, arguments)).values())
    return [traits_of(_registry_name(name))]


def _is_file(name: str) -> bool:
    return ".py" in name


def _registry_name(name: str) -> str:
    return f"mlebench_inspect/{name}" if name in our_solvers() else name
