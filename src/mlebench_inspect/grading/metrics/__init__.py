"""Metrics: pure functions of arrays, truth first. They give NaN where they do not exist."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Bounds = tuple[float, float]
UNBOUNDED, LOSS, SHARE, CORRELATION = (-math.inf, math.inf), (0.0, math.inf), (0.0, 1.0), (-1.0, 1.0)


@dataclass(frozen=True)
class Metric:
    """A function that scores a submission's arrays, with the name that people and agents see."""

    name: str
    """As briefs and reports give it."""
    function: Callable[..., float]
    """Takes what the competition's rules give, truth first, and returns the score."""
    bounds: Bounds = UNBOUNDED
    """The least and the greatest score that it can give."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "__doc__", self.function.__doc__)  # for `help`

    def __call__(self, *arrays: Any) -> float:
        return float(self.function(*arrays))


def metric(name: str, bounds: Bounds = UNBOUNDED) -> Callable[[Callable[..., float]], Metric]:
    """A decorator that makes a `Metric` of a function of arrays, truth first.

    Args:
        name: The name that people and agents see.
        bounds: The least and the greatest score that it can give.
    """
    return lambda function: Metric(name, function, bounds)
