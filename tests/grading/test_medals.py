import math

import pytest

from mlebench_inspect.grading.medals import Leaderboard, Placement, leaderboard_from_scores


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("score", "medal", "above_median"),
    [
        (0.95, "gold", True),
        (0.9, "gold", True),
        (0.899996, "gold", True),
        (0.899994, "silver", True),
        (0.8, "silver", True),
        (0.7, "bronze", True),
        (0.69999, None, True),
        (0.5, None, False),
        (0.500004, None, False),
    ],
)
def test_ties_rounding_and_the_best_medal(sign, score, medal, above_median):
    placed = Leaderboard(*(sign * each for each in (0.9, 0.8, 0.7, 0.5)), lower_is_better=sign < 0).place(sign * score)
    assert [name for name in ("gold", "silver", "bronze") if getattr(placed, f"{name}_medal")] == [medal] * bool(medal)
    assert (placed.any_medal, placed.above_median) == (bool(medal), above_median)


@pytest.mark.parametrize("score", [None, math.nan, math.inf, -math.inf])
def test_no_score_wins_nothing(score):
    assert leaderboard_from_scores(range(101), False, "given").place(score) == Placement()


@pytest.mark.parametrize(("score", "percentile"), [(-5, 0), (0, 0), (37, 37), (37.9, 37), (100, 100), (500, 100)])
def test_percentiles(score, percentile):
    assert leaderboard_from_scores(range(101), False, "given").place(score).percentile == percentile
    assert leaderboard_from_scores(range(101), True, "given").place(100 - score).percentile == percentile


@pytest.mark.parametrize(
    ("teams", "ranks"),
    [(3, (1, 1, 1)), (50, (5, 10, 20)), (200, (10, 40, 80)), (500, (11, 50, 100)), (2000, (14, 100, 200))],
)
def test_kaggles_medal_ranks(teams, ranks):
    board = leaderboard_from_scores(range(1, teams + 1), True, "leaderboard")
    assert (board.gold, board.silver, board.bronze, board.median) == (*ranks, (teams + 1) / 2)
