"""What a solver says about itself, so that a run can be checked, described and prepared before it starts."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any, Literal, TypeVar, cast, get_args

from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import registry_info

from mlebench_inspect._inspect.refusals import stop_before_start
from mlebench_inspect._inspect.registry import registered_solver
from mlebench_inspect.errors import MlebenchError

ModelUse = Literal["required", "optional", "unused"]
StepUse = Literal["counted", "passed_on", "ignored"]
Folder = str | Path | None
Factory = TypeVar("Factory", bound=Callable[..., Any])

_ATTRIBUTE = "mlebench_traits"


@dataclass(frozen=True)
class Traits:
    """See `solver_traits`. The defaults are those of a solver that declares nothing."""

    model: ModelUse = "optional"
    conversation: bool = True
    steps: StepUse = "ignored"
    default_steps: int | None = None
    feedback_role: bool = True
    dockerfile: Folder | Callable[[dict[str, Any]], Folder] = None
    source: Callable[[dict[str, Any]], bytes] | None = None
    home: Path = Path()
    """The folder of the solver's source."""

    def step_limit(self, arguments: Mapping[str, Any]) -> int | None:
        """The solver's own limit when it is made with these arguments."""
        given = arguments.get("steps", self.default_steps)
        return given if isinstance(given, int) else None

    def image_folder(self, arguments: Mapping[str, Any]) -> Path | None:
        """The folder of the Dockerfile that the solver needs when it is made with these arguments."""
        if not arguments.get("build", True):
            return None
        named = self.dockerfile(dict(arguments)) if callable(self.dockerfile) else self.dockerfile
        if named is None:
            return None
        folder = (self.home / named).resolve()
        if not (folder / "Dockerfile").is_file():
            raise MlebenchError(f"The solver's traits name {folder}, which has no Dockerfile. Give its folder.")
        return folder


def solver_traits(
    *,
    model: ModelUse = "optional",
    conversation: bool = True,
    steps: StepUse = "ignored",
    default_steps: int | None = None,
    feedback_role: bool = True,
    dockerfile: Folder | Callable[[dict[str, Any]], Folder] = None,
    source: Callable[[dict[str, Any]], bytes] | None = None,
) -> Callable[[Factory], Factory]:
    """Declare a solver's traits, on the line above its `@solver` or `@agent`.

    In a chain, the traits of each step count, and the first Dockerfile is built. The task does not see a solver that
    another one calls. A solver that has traits and returns a chain is one step in the log's plan, and its traits stand
    for the whole chain.

    Args:
        model: `required` rejects a run that has no model. `unused` says that a model does none of the work, so the run
            keeps the default image of one without a model, even if a model is given.
        conversation: Whether it keeps its messages in the task's state. If not, `--message-limit` gets a warning.
        steps: `counted` if it keeps to `meter.limit_steps`, which puts the limit in the banner and in `mlebench plan`.
            `passed_on` if it gives the limit to another program as `STEP_LIMIT`. `-T steps` gets a warning unless
            steps are counted.
        default_steps: The limit on counted steps, if the solver has no argument `steps`. Give the same default to
            `meter.limit_steps`.
        feedback_role: Whether it may use the model role `feedback`. If not, giving that role gets a warning.
        dockerfile: A folder, relative to the solver's file, whose Dockerfile is built on the task's image before any
            clock starts. Or a function that takes the solver's arguments as a dict, and returns such a folder or None.
            Nothing is built if the solver has an argument `build` that is false.
        source: A function that takes the solver's arguments as a dict, and returns whatever else the solver is made
            of, such as a file that it reads. It goes into the hash that separates runs.
    """
    _require_one_of("model", model, get_args(ModelUse))
    _require_one_of("conversation", conversation, (True, False))
    _require_one_of("steps", steps, get_args(StepUse))
    _require_one_of("feedback_role", feedback_role, (True, False))
    if default_steps is not None and (type(default_steps) is not int or default_steps < 1 or steps != "counted"):
        raise stop_before_start('@solver_traits takes a positive whole default_steps, and only with steps="counted".')
    if not (isinstance(dockerfile, Folder) or callable(dockerfile)):
        raise stop_before_start(f"@solver_traits takes a folder or a function as dockerfile, not {dockerfile!r}.")

    if not (source is None or callable(source)):
        raise stop_before_start(f"@solver_traits takes a function as source, not {source!r}.")

    def declare(factory: Factory) -> Factory:
        try:
            info = registry_info(factory)
        except ValueError:
            raise stop_before_start(f"Put @solver_traits above the @solver or @agent of {factory.__name__}.") from None
        function = inspect.unwrap(factory)
        traits = Traits(
            model=model,
            conversation=conversation,
            steps=steps,
            default_steps=_default_of_steps(function) or default_steps,
            feedback_role=feedback_role,
            dockerfile=dockerfile,
            source=source,
            home=Path(inspect.getfile(function)).resolve().parent,
        )
        if info.type == "solver":
            factory = cast(Factory, solver(info.name.rpartition("/")[2])(_as_one_step(factory)))
        setattr(factory, _ATTRIBUTE, traits)
        return factory

    return declare


def traits_of(name: str) -> Traits:
    """The traits of the solver or agent that was last registered under this name."""
    return getattr(registered_solver(name), _ATTRIBUTE, Traits())


def traits_by_step(made: Solver) -> dict[str, Traits]:
    """The traits of a solver that has just been made, or those of each step if it is a chain."""
    steps = made if isinstance(made, Sequence) else [made]
    names = [registry_info(step).name for step in steps]
    return {name: traits_of(name) for name in names}


def _require_one_of(name: str, value: Any, allowed: tuple[Any, ...]) -> None:
    if value not in allowed:
        raise stop_before_start(f"@solver_traits takes {' or '.join(map(repr, allowed))} as {name}, not {value!r}.")


def _default_of_steps(function: Callable[..., Any]) -> int | None:
    parameter = inspect.signature(function).parameters.get("steps")
    if parameter and isinstance(parameter.default, int):
        return parameter.default
    return None


def _as_one_step(factory: Callable[..., Solver]) -> Callable[..., Solver]:
    """Inspect's plan has a chain's steps in place of the solver that returned it, whose traits would be lost."""

    @wraps(factory)
    def make(*args: Any, **kwargs: Any) -> Solver:
        made = factory(*args, **kwargs)
        if not isinstance(made, Sequence):
            return made

        async def solve(state: TaskState, generate: Generate) -> TaskState:
            return await made(state, generate)

        return solve

    return make
