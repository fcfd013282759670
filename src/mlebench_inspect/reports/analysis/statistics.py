"""Rates with their errors, and pass@k.

### The two standard errors

- The error across seeds comes from the seeds' own rates, as on the leaderboard. It is in every table but `pooled`, in
  the leaderboard's chart and in bundles.
- The pooled error is √(sum of each competition's variance between seeds / seeds) / competitions. It is in `pooled`, in
  the HTML page's first chart and in the bands of curves. It takes the luck in one competition to be independent of that
  in another, and is 0 if the seeds agree in every one.

In the three grading reports of the entry `Famou-Agent`, the mean percentile is 54.49 ± 0.42 across seeds, and ± 0.98
pooled.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from mlebench_inspect.reports.runs.run import Run


@dataclass(frozen=True)
class Estimate:
    mean: float
    standard_error: float | None = None
    by_seed: tuple[float, ...] = ()
    subset: str | None = None
    """Such as `3 of 22`, where the rate covers only some of the competitions that its heading names."""

    def __str__(self) -> str:
        text = f"{self.mean:.2f}"
        if self.standard_error is not None:
            text += f" ± {self.standard_error:.2f}"
        if self.subset:
            text += f" (on {self.subset} competitions)"
        return text


def rate(run: Run, measure: str = "any_medal") -> Estimate | None:
    """`None` if the run has no competition, or does not have that measure."""
    if not run.grid or not run.has(measure):
        return None
    return across_seeds(run.values(measure))


def pooled_rate(run: Run, measure: str) -> Estimate | None:
    """The same as `rate`, with the error of `pooled_error`."""
    estimate = rate(run, measure)
    if estimate is None:
        return None
    return replace(estimate, standard_error=pooled_error(run.values(measure)))


def across_seeds(values: np.ndarray) -> Estimate:
    """The mean of competitions × seeds, with the standard error of the seeds' own rates. One seed has none."""
    rates = values.mean(axis=0)
    error = float(rates.std(ddof=1) / math.sqrt(len(rates))) if len(rates) > 1 else None
    return Estimate(float(rates.mean()), error, tuple(rates.tolist()))


def pooled_error(values: np.ndarray) -> float | None:
    """The standard error of the mean of competitions × seeds, from the seeds' spread in each competition.

    It estimates the same noise as `across_seeds`, from competitions × (seeds − 1) numbers and not seeds − 1.
    """
    competitions, seeds = values.shape
    if seeds < 2:
        return None
    return math.sqrt(values.var(axis=1, ddof=1).sum() / seeds) / competitions


def pass_at_k(successes: np.ndarray, k: int) -> float:
    """The chance in per cent that at least one of `k` seeds is a success, averaged over competitions."""
    seeds = successes.shape[1]
    failures = seeds - np.count_nonzero(successes, axis=1)
    return 100 * float(np.mean([1 - math.comb(int(failed), k) / math.comb(seeds, k) for failed in failures]))
