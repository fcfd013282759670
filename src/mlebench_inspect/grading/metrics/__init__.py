"""Metrics: pure functions of arrays, truth first. They give NaN where they do not exist.

### Scores that differ from the reference

- champs: a coupling type that is predicted exactly has an error of 1e-9. The reference gives minus infinity.
- hms: a 0 in a column that is written wholly as integers is clipped to 1e-15, like any other. The reference gives
  infinity.
- hms: where rows are in another order, the different predictions for one recording keep their order. The reference
  pairs them by an unstable sort.
- google-quest, us-patent: a file with a constant column is valid and has no score. The reference gives NaN.
- tweet-sentiment: an empty prediction for an answer with no words scores 0. The reference calls the file invalid.
- tensorflow2-question-answering: validation agrees with grading. The reference's validation rejects every file.
- 3d-object-detection: boxes with sides of tens of kilometres may get another verdict. The reference rejects some of
  them, through rounding.
"""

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
