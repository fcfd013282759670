"""The solvers of a run, each with the traits that it declares."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inspect_ai.log import EvalLog
from inspect_ai.solver import Solver
from inspect_ai.util import registry_info

from mlebench_inspect._inspect.registry import arguments_of, registered_solver
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.solvers.source import Source, source_of, source_of_arguments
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


def solvers_of(made: Solver) -> list[PlannedSolver]:
    """`planned_solvers` for a solver that has just been made, and has no log yet. All arguments count as passed."""
    solvers = []
    for step in made if isinstance(made, Sequence) else [made]:
        name = registry_info(step).name
        arguments = arguments_of(step)
        solvers.append(PlannedSolver(name, arguments, frozenset(arguments), traits_of(name)))
    return solvers


def source_by_step(made: Solver) -> dict[str, Source]:
    """The source of a solver that has just been made. Each step of a chain includes that of the whole."""
    steps = made if isinstance(made, Sequence) else [made]
    whole = _source_named(registry_info(made).name)
    names = [registry_info(step).name for step in steps]
    return {name: Source.union([whole, _source_named(name)]) for name in names}


def solver_source(header: EvalLog, solvers: list[PlannedSolver], own: Mapping[str, Source]) -> str:
    """What the record keeps of the code of a run's solver.

    Args:
        header: Of the run's log.
        solvers: Its steps.
        own: The source of the task's own solver, from when it was made.
    """
    parts = []
    if header.eval.solver:  # The plan has only the steps of a chain, and not the function that made it.
        own = {}
        parts.append(_source_named(header.eval.solver.rpartition("@")[2]))
    for each in solvers:
        parts.append(own.get(each.name) or _source_named(each.name))
        parts.append(_source_given(each.arguments, each.traits))
    return str(Source.union(parts))


def source_of_solver(made: Solver) -> str:
    """`solver_source` for a solver that has just been made, and has no log yet."""
    parts = list(source_by_step(made).values())
    parts += [_source_given(each.arguments, each.traits) for each in solvers_of(made)]
    return str(Source.union(parts))


def _source_given(arguments: dict[str, Any], traits: Traits) -> Source:
    """The code that a solver gets through its arguments."""
    parts = [source_of_arguments(arguments)]
    if traits.source:
        parts.append(Source.of_text(traits.source(arguments)))
    return Source.union(parts)


def _source_named(name: str) -> Source:
    return source_of(registered_solver(name))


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


def called_models(models: Iterable[str | None], traits: list[Traits]) -> list[str | None]:
    """Those of a run's model and its roles' that its solver may call."""
    return [model for model in models if uses_model(model, traits)]


def image_folder(solvers: list[PlannedSolver]) -> Path | None:
    """Where the Dockerfile is that goes on top of the task's image: that of the first solver that has one."""
    for each in solvers:
        folder = each.traits.image_folder(each.arguments)
        if folder:
            return folder
    return None
