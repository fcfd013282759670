"""Medals by competition id."""

from mlebench_inspect.benchmark.prepared import locate
from mlebench_inspect.grading.medals import Placement


def place(score: float | None, competition_id: str) -> Placement:
    """The medal and percentile that a score would have had. No prepared data is needed.

    Args:
        score: In the competition's metric. `None` stands for no score.
        competition_id: As `mlebench list` shows it, or the folder of a private competition.
    """
    return locate(competition_id).competition.leaderboard.place(score)
