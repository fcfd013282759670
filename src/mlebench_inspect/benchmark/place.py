"""Medals by competition id."""

from mlebench_inspect.benchmark.prepared import locate
from mlebench_inspect.grading.medals import Placement


def place(score: float | None, competition_id: str) -> Placement:
    """The medal and percentile that `score` would have had. `None` stands for no score."""
    return locate(competition_id).competition.leaderboard.place(score)
