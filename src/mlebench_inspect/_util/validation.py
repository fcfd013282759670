"""Telling a user what pydantic found wrong with their input."""

from collections.abc import Callable, Iterable, Sequence

from pydantic import ValidationError

from mlebench_inspect._util.text import printable

Location = Sequence[str | int]
"""The keys and list positions that lead to a value. Empty for the input as a whole."""


def _place_in_file(location: Location) -> str:
    parts = [f"entry {part + 1}" if isinstance(part, int) else part for part in location]
    return ", ".join(parts)[:200] or "the whole file"


def first_problem(
    error: ValidationError, *, place: Callable[[Location], str] = _place_in_file, settings: Iterable[str] = ()
) -> str:
    """The first problem, as in `steps is not valid: Input should be greater than 0`.

    Args:
        error: What pydantic raised.
        place: Names the value that is wrong.
        settings: The keys that are allowed, which are listed if the problem is an unknown one.
    """
    problem = error.errors()[0]
    known = ", ".join(settings)
    if problem["type"] == "extra_forbidden" and known:
        reason = f"the settings are {known}"
    elif problem["type"] == "model_type":  # Pydantic would name our class.
        reason = "It must be a mapping"
    else:
        reason = problem["msg"].removeprefix("Value error, ")
    return printable(f"{place(problem['loc'])} is not valid: {reason}")
