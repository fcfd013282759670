"""Where a score stands on a leaderboard.

### Medals and percentiles

A Kaggle competition's thresholds are those of its private leaderboard, and a score is first rounded to five decimals.
A tie with a medal's threshold wins it, a tie with the median is not above it, and only the best medal counts.

`percentile` is the highest whole percentile of the leaderboard whose score is matched or beaten, from 0 (the worst
team) to 100 (the best). A score no better than the worst team's has 0, however many teams share it.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

SCORE_DECIMALS = 5
MEDALS = ("gold", "silver", "bronze")

Source = Literal["kaggle", "model pool", "leaderboard", "given"]


@dataclass(frozen=True)
class Placement:
    """Where a score stands on a leaderboard."""

    gold_medal: bool = False
    silver_medal: bool = False
    bronze_medal: bool = False
    any_medal: bool = False
    above_median: bool = False
    percentile: float | None = None
    """The highest percentile of the leaderboard (0 to 100) whose score this one matches or beats.

    It is 0 for a score no better than the worst team's, however many teams share that.
    """


@dataclass(frozen=True)
class Leaderboard:
    """A competition's medal thresholds and median, against which scores are placed."""

    gold: float
    """The worst score that wins gold."""
    silver: float
    """The worst score that wins silver."""
    bronze: float
    """The worst score that wins bronze."""
    median: float
    """The median team's score."""
    lower_is_better: bool
    """Whether the metric is a loss."""
    teams: int | None = None
    """The number of teams, where that is known."""
    percentiles: tuple[float, ...] = ()
    """The score at each percentile, from the worst team (0) to the best (100), where that is known."""
    source: Source = "kaggle"
    """Where the scores came from. `given` is for thresholds that were chosen by hand."""

    def place(self, score: float | None) -> Placement:
        """A tie with a medal's threshold wins it, a tie with the median is not above it, and the best medal counts.

        Args:
            score: In the competition's metric. `None`, or one that is not finite, wins nothing.
        """
        if score is None or not math.isfinite(score):
            return Placement()
        sign = -1 if self.lower_is_better else 1
        merit = sign * round(float(score), SCORE_DECIMALS)
        gold, silver, bronze = (merit >= sign * threshold for threshold in (self.gold, self.silver, self.bronze))
        reached = [rank for rank, theirs in enumerate(self.percentiles) if merit >= sign * theirs]
        if self.is_last(score):
            reached = []
        return Placement(
            gold_medal=gold,
            silver_medal=silver and not gold,
            bronze_medal=bronze and not (silver or gold),
            any_medal=gold or silver or bronze,
            above_median=merit > sign * self.median,
            percentile=float(max(reached, default=0)) if self.percentiles else None,
        )

    def is_last(self, score: float | None) -> bool:
        """Whether a score is known to be no better than the worst team's.

        Args:
            score: In the competition's metric, or `None` for no score.
        """
        if score is None or not self.percentiles:
            return False
        sign = -1 if self.lower_is_better else 1
        return sign * round(float(score), SCORE_DECIMALS) <= sign * self.percentiles[0]


def medal_won(fields: Mapping[str, Any]) -> str | None:
    """By the fields of a `Placement` or a report."""
    return next((medal for medal in MEDALS if fields[f"{medal}_medal"]), None)


def earned(status: str, placement: Mapping[str, Any]) -> dict[str, float]:
    """What an attempt adds to each rate, in Inspect's metrics and in reports: 0 or 1, and a percentile up to 100.

    Args:
        status: How the attempt ended. An `error` or a `missing` one earns nothing, whatever file it had saved.
        placement: The fields of a `Placement` or a report.
    """
    graded = status == "graded"
    places = ("any_medal", *(f"{medal}_medal" for medal in MEDALS), "above_median")
    return {
        **{name: int(graded and placement[name]) for name in places},
        "valid_submission": int(graded),
        "submission_exists": int(status in ("graded", "invalid")),
        "percentile": (graded and placement.get("percentile")) or 0.0,
    }


def _medal_ranks(teams: int) -> tuple[int, int, int]:
    """The last rank that wins gold, silver and bronze under Kaggle's rules."""
    if teams < 100:
        return max(1, teams // 10), max(1, teams // 5), max(1, teams * 2 // 5)
    if teams < 250:
        return 10, teams // 5, teams * 2 // 5
    if teams < 1000:
        return 10 + teams // 500, 50, 100
    return 10 + teams // 500, teams // 20, teams // 10


def leaderboard_from_scores(scores: Iterable[float], lower_is_better: bool, source: Source) -> Leaderboard:
    """Thresholds and percentiles from the score of each team."""
    ranked = sorted((round(float(score), SCORE_DECIMALS) for score in scores), reverse=not lower_is_better)
    gold, silver, bronze = (ranked[rank - 1] for rank in _medal_ranks(len(ranked)))
    median = round((ranked[(len(ranked) - 1) // 2] + ranked[len(ranked) // 2]) / 2, SCORE_DECIMALS + 1)
    percentiles = tuple(ranked[round((100 - percent) / 100 * (len(ranked) - 1))] for percent in range(101))
    return Leaderboard(gold, silver, bronze, median, lower_is_better, len(ranked), percentiles, source)
