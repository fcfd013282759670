"""What `inspect score` needs to make a log's scorers again. A log names them without their package."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click
from inspect_ai.scorer import Scorer

from mlebench_inspect._inspect.trials import Private, trial

_SCORE = Private("inspect_ai._cli.score:score_command")
_ADD = Private("inspect_ai._util.registry:registry_add", positional=2)
_INFO = Private("inspect_ai._util.registry:registry_info", positional=1)


def log_being_scored() -> str | None:
    """The log that the running command was given, if that command is `inspect score`."""
    context = click.get_current_context(silent=True)
    if context is None or context.command.name != "score":
        return None
    return context.params.get("log_file")


def register_without_package(factory: Callable[..., Scorer]) -> None:
    """Let a `@scorer` function be found by its own name too."""

    @wraps(factory)
    def alias(*arguments: Any, **options: Any) -> Scorer:
        return factory(*arguments, **options)

    _ADD(alias, _INFO(factory).model_copy(update={"name": factory.__name__}))


@trial("the arguments of `inspect score`")
def _scored_log_is_seen() -> bool:
    command = _SCORE.find()
    with click.Context(command) as context:
        context.params = {each.name: "a.eval" for each in command.params if isinstance(each, click.Argument)}
        return log_being_scored() == "a.eval"
