"""Refusing a bad `-S` argument before the run starts, and not hours into it."""

import math
from typing import Any

from mlebench_inspect._inspect.refusals import stop_before_start


def require_whole(name: str, value: Any, least: int, optional: bool = False) -> None:
    if optional and value is None:
        return
    if type(value) is not int or value < least:
        raise stop_before_start(f"-S {name} must be a whole number of at least {least}, not {value!r}.")


def require_number(name: str, value: Any, least: float, most: float = math.inf, optional: bool = False) -> None:
    if optional and value is None:
        return
    if type(value) not in (int, float) or not least <= value <= most:
        span = f"of at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
        raise stop_before_start(f"-S {name} must be a number {span}, not {value!r}.")


def require_seconds(name: str, value: Any) -> None:
    if type(value) not in (int, float) or not 0 < value < math.inf:
        raise stop_before_start(f"-S {name} must be a positive number of seconds, not {value!r}.")


def require_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool):
        raise stop_before_start(f"-S {name} must be true or false, not {value!r}.")
