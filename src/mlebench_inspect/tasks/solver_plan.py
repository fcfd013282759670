"""The solvers of a run, each with the traits that it declares."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inspect_ai.log import EvalLog

from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.solvers.traits import Traits, traits_of

OURS = "mlebench_inspect/"
NO_MODEL = "none/none"


@dataclass(frozen=True)
class PlannedSolver:
    """One step of Inspect's plan."""

    name: str
    arguments: dict[str, Any]
    passed: frozenset[str]
    """The arguments that were not left at their defaults."""
    traits: Traits


def planned_solvers(header: EvalLog, own: Mapping[str, Traits]) -> list[PlannedSolver]:
    """The solver of a run, or the steps of its chain.

    Args:
        header: Of the run's log.
        own: The traits of the task's own solver, from when it was made. In a grid, a later task's file may have
            registered another solver under the same name since.
    """
    if header.eval.solver:  # It takes the place of the task's own.
        own = {}
    solvers = []
    for step in header.plan.steps:
        if step.solver != f"{OURS}begin_attempt":
            traits = own.get(step.solver) or traits_of(step.solver)
            solvers.append(PlannedSolver(step.solver, step.params, frozenset(step.params_passed), traits))
    return solvers


def require_model(model: str, solvers: list[PlannedSolver]) -> None:
    """Refuse a run that has no model for a solver that needs one."""
    if model == NO_MODEL and any(each.traits.model == "required" for each in solvers):
        raise MlebenchError(
            "This solver needs a model. Give one with --model, or use --solver mlebench_inspect/baseline."
        )


def uses_model(model: str | None, traits: Iterable[Traits]) -> bool:
    """Whether a model does the work of a run. In a run that is only planned, `model` may be yet to be named."""
    if model in ("none", NO_MODEL):
        return False
    return any(each.model != "unused" for each in traits)


def image_folder(solvers: list[PlannedSolver]) -> Path | None:
    """Where the Dockerfile is that goes on top of the task's image: that of the first solver that has one."""
    for each in solvers:
        folder = each.traits.image_folder(each.arguments)
        if folder:
            return folder
    return None
