"""How much the seeds of a run will vary, by the public leaderboard or by a pilot.

### Planning seeds with --detect

`mlebench plan --detect` plans at most 1,000 seeds. It takes their spread from one of these:

- Without a pilot, the root mean square of the errors of the leaderboard's 18 entries with at least 30% on all 75, taken
  as three seeds each. One seed's standard deviation is then 3.55 points on Lite and 2.34 on all 75. Other rates borrow
  these figures. The percentile has 2.74 and 1.70, from the pooled error of the entry `Famou-Agent`.
- With `--like`, the pilot in each competition where a run has two results, plus one standard error of that variance.
  The leaderboard stands in for the other competitions.

A change that wins or loses results by chance also makes its run less steady, which takes more seeds. The plan gives the
seeds with and without that. It counts on the larger number with a pilot, and on the smaller without one.

For a grid it plans so that any one pair is seen, and also gives the fewer seeds that the effect of a factor takes. With
`--seeds` it says what difference those would see.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from statistics import fmean

import numpy as np

from mlebench_inspect.benchmark import catalog
from mlebench_inspect.reports.analysis.intervals import Design, Spread, usual_jump
from mlebench_inspect.reports.read.published import entries
from mlebench_inspect.reports.runs.run import Run

LEADING_RATE = 30
"""Entries that win fewer medals vary less than today's agents do, and have other numbers of seeds."""
_SEEDS_OF_AN_ENTRY = 3
_PERCENTILE_SPREADS = {"lite": 2.74, "full": 1.70}
"""The leaderboard has no percentiles. These are one seed's standard deviations in the reports of `Famou-Agent`."""
_PERCENTILE_JUMP = 70.0
"""What one of that entry's attempts has to lose."""


def published_spread(ids: Sequence[str], measure: str) -> Spread:
    """That of a run like the leaderboard's on these competitions. Any medal stands in for the other rates."""
    variance = fmean(_published_variance(name, measure) for name in ids)
    return Spread(len(ids), variance, jump=_PERCENTILE_JUMP if measure == "percentile" else 100.0)


@cache
def _published_variance(competition_id: str, measure: str) -> float:
    """Of one attempt. A competition that is not among the 75 counts as an average one."""
    lite, full = catalog.split("lite"), catalog.split("full")
    on_lite = (len(lite) * _one_seeds_deviation("lite", measure)) ** 2
    on_all = (len(full) * _one_seeds_deviation("full", measure)) ** 2
    if competition_id in lite:
        return on_lite / len(lite)
    if competition_id in full:
        return (on_all - on_lite) / (len(full) - len(lite))
    return on_all / len(full)


def _one_seeds_deviation(split: str, measure: str) -> float:
    if measure == "percentile":
        return _PERCENTILE_SPREADS[split]
    column = {"lite": "low", "full": "all"}[split]
    errors = [each.rates[column][1] for each in entries() if each.rates["all"][0] >= LEADING_RATE]
    return math.sqrt(_SEEDS_OF_AN_ENTRY * fmean(error**2 for error in errors))


@dataclass(frozen=True)
class Forecast:
    """The spread that the runs of a planned study are taken to have."""

    spread: Spread
    piloted: int
    """The competitions in which it rests on the pilot. In the others it rests on the leaderboard."""

    @classmethod
    def of(cls, ids: Sequence[str], measure: str, pilots: Sequence[Run] = ()) -> "Forecast":
        """For a study of these competitions. A pilot counts in those where it has two results of one run."""
        by_competition = {name: _piloted_seeds(pilots, name, measure) for name in ids}
        piloted = [samples for samples in by_competition.values() if samples]
        published = published_spread(ids, measure)
        if not piloted:
            return cls(published, piloted=0)
        variances = [fmean(float(each.var(ddof=1)) for each in samples) for samples in piloted]
        jump = usual_jump(np.concatenate([each for samples in piloted for each in samples]))
        if len(piloted) < len(ids):
            jump = max(jump, published.jump)
        total = sum(variances) + _error_of_total(piloted, variances)
        total += sum(_published_variance(name, measure) for name, samples in by_competition.items() if not samples)
        return cls(Spread(len(ids), total / len(ids), jump=jump), len(piloted))

    @property
    def allows_for_chance(self) -> bool:
        """Whether `seeds_to_detect` takes the difference to come from results that are won or lost by chance.

        Such a difference adds to the spread of one side. The leaderboard's spread is a mean over steady and unsteady
        agents, but a pilot's is that of the agent before the change.
        """
        return self.piloted > 0

    def seeds_to_detect(self, points: float, comparisons: int = 1, pairs: int = 1) -> int | None:
        """The seeds that each run needs. `None` if they are out of reach.

        Args:
            points: The true difference.
            comparisons: How many intervals are to hold together.
            pairs: The pairs of runs that it is a mean over: more than one for the effect of a factor.
        """
        return self.design(points if self.allows_for_chance else 0, pairs).seeds_to_detect(points, comparisons)

    def detectable(self, seeds: int, comparisons: int = 1) -> float | None:
        """The smallest difference for which so many seeds are enough, to a tenth of a point, if there is one."""

        def is_seen(points: float) -> bool:
            return (self.seeds_to_detect(points, comparisons) or math.inf) <= seeds

        choices = [tenths / 10 for tenths in range(1, 1001)]
        first = bisect_left(choices, True, key=is_seen)
        return choices[first] if first < len(choices) else None

    def design(self, by_chance: float = 0.0, pairs: int = 1) -> Design:
        """So many pairs of runs, where one of each wins or loses whole results by chance, `by_chance` points in all."""
        added = by_chance * max(self.spread.jump - by_chance, 0)
        changed = replace(self.spread, variance=self.spread.variance + added)
        return Design([self.spread, changed] * pairs)


def _piloted_seeds(pilots: Sequence[Run], competition_id: str, measure: str) -> list[np.ndarray]:
    """The results in one competition, for each run that has at least two. A gap is no result."""
    found = []
    for run in pilots:
        results = [each.value(measure) for each in run.grid.get(competition_id, ()) if not each.is_gap]
        if len(results) > 1 and run.has(measure):
            found.append(np.array(results))
    return found


def _error_of_total(piloted: Sequence[Sequence[np.ndarray]], variances: Sequence[float]) -> float:
    """About one standard error of the variances' sum. A pilot that was steady by luck would plan too few seeds."""
    degrees_of_freedom = [sum(len(each) - 1 for each in samples) for samples in piloted]
    return math.sqrt(sum(2 * each**2 / count for each, count in zip(variances, degrees_of_freedom, strict=True)))
