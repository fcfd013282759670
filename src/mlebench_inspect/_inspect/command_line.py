"""What `inspect eval` does with its flags and its folder before a task sees anything."""

from typing import Any

import click
from inspect_ai.solver import Solver, SolverSpec

from mlebench_inspect._inspect.trials import Private, trial

_EVAL = Private("inspect_ai._cli.eval:eval_command")
_EVAL_SET = Private("inspect_ai._cli.eval:eval_set_command")
_SOLVER_FROM_SPEC = Private("inspect_ai._eval.loader:solver_from_spec", positional=1)
_LOAD_ENV_FILE = Private("inspect_ai._util.dotenv:init_dotenv", positional=0)


def solver_arguments_are_dropped() -> bool:
    """Whether the running command has `-S` or `--solver-config` and no solver, so that Inspect ignores them."""
    context = click.get_current_context(silent=True)
    if context is None:
        return False
    flags = context.params
    has_arguments = flags.get("s") or flags.get("solver_config")
    has_solver = flags.get("solver") or flags.get("run_config")
    return bool(has_arguments) and not has_solver


def solver_from_file(spec: str, args: dict[str, Any]) -> Solver:
    """What `--solver` makes of `file.py` or `file.py@name`."""
    return _SOLVER_FROM_SPEC(SolverSpec(spec, args, args))


def load_env_file() -> None:
    """Read keys from a `.env` file, as an eval does when it starts."""
    _LOAD_ENV_FILE()


@trial("its flags for a solver")
def _dropped_arguments_are_seen() -> bool:
    def dropped(command: click.Command, *flags: str) -> bool:
        with click.Context(command) as context:
            context.params = {each.name: True for each in command.params if each.name and set(each.opts) & set(flags)}
            return solver_arguments_are_dropped()

    for command in (_EVAL.find(), _EVAL_SET.find()):
        if not dropped(command, "-S") or not dropped(command, "--solver-config") or dropped(command, "-S", "--solver"):
            return False
    return not dropped(_EVAL.find(), "-S", "--run-config")
