"""Stopping a run with a message and no traceback."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.errors import MarkupError
from rich.markup import escape, render

from mlebench_inspect._inspect.trials import InspectChangedError, Private, trial
from mlebench_inspect.errors import MlebenchError

_PREREQUISITE_ERROR = Private("inspect_ai._util.error:PrerequisiteError", positional=1)

try:
    INSPECT_REFUSAL: type[Exception] = _PREREQUISITE_ERROR.find()
    """The one error that `inspect eval` prints without a traceback. Its message is Rich markup."""
except InspectChangedError:
    INSPECT_REFUSAL = MlebenchError  # The message that says so needs an error too.


def stop_before_start(message: str) -> Exception:
    return INSPECT_REFUSAL(escape(message))


@contextmanager
def refusing_clearly() -> Iterator[None]:
    """Have Inspect print an error of ours without a traceback."""
    try:
        yield
    except MlebenchError as error:
        # Once a task has begun, Inspect shows even this error's traceback. Rich drops all frames up to this name.
        _rich_traceback_guard = True
        raise stop_before_start(str(error)) from None


def plain_text(refusal: BaseException) -> str:
    message = str(getattr(refusal, "message", refusal))
    try:
        return render(message).plain.strip().removeprefix("ERROR: ")
    except MarkupError:
        return message


@trial("how it words a refusal")
def _refusal_keeps_its_words() -> bool:
    words = "no [red]"
    try:
        with refusing_clearly():
            raise MlebenchError(words)
    except INSPECT_REFUSAL as refusal:
        return plain_text(refusal) == words
