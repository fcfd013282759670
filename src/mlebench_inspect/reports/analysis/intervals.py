"""The noise of a difference between runs: its interval, and the seeds that it takes to see one.

### The intervals of a comparison

- The interval on these competitions is Student's t with the pooled errors of both runs, which may have different
  numbers of seeds. If a run has only one seed, the other interval stands in for it, and a note says so.
- The interval on competitions like these is Student's t on the competitions' differences, and is never the narrower.
- Seeds may agree by chance, so the first variance has a floor: that of five attempts which lose their result. A result
  is 100 points of a medal rate, or the usual percentile and at least 30. The variance and the floor are added in
  squares, so the floor fades as soon as seeds differ.
- The second has such a floor of five competitions: 60 points each for a rate, and 20 for the percentile. With one seed
  they are 100, and 65% of the usual percentile. So the percentile's interval does not allow for a rare kind of
  competition, missing from yours, in which one run fails altogether.
- The intervals of all pairs are widened to hold together with 95% confidence (Bonferroni's method), and so are those of
  all effects.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

ERROR_RATE = 0.05
POWER = 0.8
MOST_SEEDS = 1000
UNSEEN_JUMPS = 5
"""The floor under a variance is that of so many jumps. With fewer, a rare event's interval covers less than 93%."""
SMALLEST_JUMP = 30.0
"""In points. An agent whose results are all poor may still have a good one."""


class Interval(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True)
class Noise:
    """How a difference in points would vary if the study were repeated."""

    variance: float
    jump: float
    """How far it moves if one attempt, or one competition, turns out otherwise."""
    degrees_of_freedom: float

    def interval(self, difference: float, comparisons: int = 1) -> Interval:
        """A 95% interval, wide enough that those of this many comparisons all hold together (Bonferroni)."""
        margin = self._margin(comparisons)
        return Interval(max(difference - margin, -100.0), min(difference + margin, 100.0))

    def detectable(self, comparisons: int = 1) -> float:
        """The smallest true difference whose interval excludes zero with a chance of `POWER`."""
        return self._margin(comparisons) + NormalDist().inv_cdf(POWER) * math.sqrt(self.variance)

    def _margin(self, comparisons: int) -> float:
        from scipy.special import stdtrit  # Slow to import.

        if self.degrees_of_freedom < 1:
            return math.inf
        t = float(stdtrit(self.degrees_of_freedom, 1 - ERROR_RATE / comparisons / 2))
        # The floor stands in for what the seeds did not show.
        return t * math.sqrt(math.hypot(self.variance, UNSEEN_JUMPS * self.jump**2))


@dataclass(frozen=True)
class Spread:
    """How one attempt of a run varies from seed to seed, in the mean over the run's competitions."""

    competitions: int
    variance: float
    jump: float
    """What one attempt has to lose."""

    @property
    def of_one_seed(self) -> float:
        """The standard deviation of one seed's rate."""
        return math.sqrt(self.variance / self.competitions)


@dataclass(frozen=True)
class Design:
    """The mean of some runs minus the mean of as many others, on given competitions. Only the seeds are luck."""

    spreads: Sequence[Spread]
    """Of the runs on both sides."""

    def noise(self, seeds: Sequence[int]) -> Noise:
        """With so many seeds for each run."""
        variance = jump = degrees_of_freedom = 0.0
        for spread, count in zip(self.spreads, seeds, strict=True):
            attempts = spread.competitions * count
            weight = 2 / len(self.spreads) / attempts
            variance += attempts * weight**2 * spread.variance
            jump = max(jump, weight * spread.jump)
            degrees_of_freedom += attempts - spread.competitions
        return Noise(variance, jump, degrees_of_freedom)

    def seeds_to_detect(self, points: float, comparisons: int = 1, done: Sequence[int] = ()) -> int | None:
        """The seeds that each run needs for a true lead of `points` to be seen. `None` if over `MOST_SEEDS`.

        Args:
            points: The lead.
            comparisons: How many intervals are to hold together.
            done: The seeds that each run has already, and keeps even if it would need fewer.
        """
        done = done or [0] * len(self.spreads)

        def is_enough(seeds: int) -> bool:
            return self.noise([max(seeds, count) for count in done]).detectable(comparisons) <= points

        choices = range(2, MOST_SEEDS + 1)
        first = bisect_left(choices, True, key=is_enough)
        return choices[first] if first < len(choices) else None


@dataclass(frozen=True)
class Contrast:
    """The mean of some runs minus the mean of as many others. Each is competitions × seeds, with the same rows."""

    ahead: Sequence[np.ndarray]
    behind: Sequence[np.ndarray]

    @property
    def seeds(self) -> list[int]:
        return [values.shape[1] for values in (*self.ahead, *self.behind)]

    @property
    def by_competition(self) -> np.ndarray:
        leads = [ours.mean(axis=1) - theirs.mean(axis=1) for ours, theirs in zip(self.ahead, self.behind, strict=True)]
        return np.mean(leads, axis=0)

    @property
    def difference(self) -> float:
        """Rounded, so that level runs are level whatever the order of their sums."""
        return round(float(self.by_competition.mean()), 9) + 0.0

    @property
    def design(self) -> Design | None:
        """`None` if a run has one seed, which shows no spread."""
        if min(self.seeds) < 2:
            return None
        jump = usual_jump(self._values)
        runs = (*self.ahead, *self.behind)
        return Design([Spread(len(each), float(each.var(axis=1, ddof=1).mean()), jump) for each in runs])

    @property
    def noise(self) -> Noise:
        """On these competitions. With one seed, only the noise across competitions is known, which contains it."""
        design = self.design
        return design.noise(self.seeds) if design else self._noise_across_competitions

    def on_these(self, comparisons: int = 1) -> Interval:
        """The interval of the difference that endless seeds would give on these competitions."""
        return self.noise.interval(self.difference, comparisons)

    def on_similar(self, comparisons: int = 1) -> Interval:
        """The interval of the difference on all competitions of which these are a random sample."""
        across = self._noise_across_competitions.interval(self.difference, comparisons)
        within = self.on_these(comparisons)
        return Interval(min(across.low, within.low), max(across.high, within.high))

    @property
    def _noise_across_competitions(self) -> Noise:
        """A competition's lead carries the noise of its seeds already, so that is not added."""
        leads = self.by_competition
        count = len(leads)
        variance = float(leads.var(ddof=1)) if count > 1 else 0.0
        return Noise(variance / count, self._jump_of_a_competition / count, count - 1)

    @property
    def _jump_of_a_competition(self) -> float:
        """How far the lead in a competition that was not run may lie from the others. Simulations set the figures.

        Medals often differ in no competition at all. Percentiles seldom agree, and a jump as large would blind them.
        With one seed, it must also cover an attempt that loses its result.
        """
        has_one_seed = min(self.seeds) == 1
        if np.isin(self._values, (0, 100)).all():
            return 100.0 if has_one_seed else 60.0
        return 0.65 * usual_jump(self._values) if has_one_seed else 20.0

    @property
    def _values(self) -> np.ndarray:
        return np.concatenate([values.ravel() for values in (*self.ahead, *self.behind)])


def usual_jump(values: np.ndarray) -> float:
    """What an attempt has to lose: 100 points for a medal, and the usual percentile for a percentile."""
    results = values[values > 0]
    if not results.size:
        return 100.0
    return max(math.sqrt((results**2).mean()), SMALLEST_JUMP)
