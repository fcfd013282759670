"""`python -m perf.coverage` runs these simulations over every number of seeds, with more trials."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from mlebench_inspect.benchmark import catalog
from mlebench_inspect.reports.analysis.intervals import Contrast
from mlebench_inspect.reports.analysis.spreads import Forecast, published_spread
from tests.support import coverage

WORLDS = ["medals, level", "medals, apart", "medals, rare", "percentile, level", "percentile, apart"]
SIZES = [(22, 2), (22, 16), (75, 3)]
LITE, FULL = catalog.split("lite"), catalog.split("full")
grids = arrays(float, st.tuples(st.integers(1, 8), st.integers(1, 6)), elements=st.sampled_from([0.0, 37.0, 100.0]))


def like_an_entry(sure, two_in_three, one_in_three, never):
    """Three seeds in each competition, by how many of them won a medal."""
    patterns = [[100.0, 100, 100], [100, 100, 0], [100, 0, 0], [0, 0, 0]]
    return np.repeat(patterns, [sure, two_in_three, one_in_three, never], axis=0)


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize("share", [coverage.coverage_on_these, coverage.coverage_on_similar])
def test_each_interval_covers_its_own_truth(world, share):
    shares = [share(coverage.made_up_worlds()[world], *size, trials=500) for size in SIZES]
    assert min(shares) >= 0.93


@pytest.mark.parametrize("world", WORLDS)
def test_with_one_seed_or_four_competitions_the_intervals_still_cover(world):
    made_up = coverage.made_up_worlds()[world]
    for share in (coverage.coverage_on_these, coverage.coverage_on_similar):
        assert min(share(made_up, *size, trials=300) for size in [(22, 1), (4, 3)]) >= 0.93


def test_a_loss_of_five_medal_points_on_all_75_is_mostly_seen_with_four_seeds():
    assert coverage.power(coverage.with_loss(like_an_entry(26, 7, 6, 36), 5), seeds=4, trials=2000) >= 0.72


@pytest.mark.parametrize("ids", [LITE, FULL])
@pytest.mark.parametrize(("measure", "open_share"), [("any_medal", 0), ("any_medal", 0.3), ("percentile", 1)])
def test_the_seeds_that_are_planned_without_a_pilot_reach_their_power(ids, measure, open_share):
    world = coverage.as_published(ids, measure, 5, open_share)
    seeds = Forecast.of(ids, measure).seeds_to_detect(5)
    assert world.difference == pytest.approx(5, abs=0.05)
    assert world.variance == pytest.approx(published_spread(ids, measure).variance, rel=0.01)
    assert coverage.power(world, seeds, trials=1500) >= 0.78  # Two standard errors below 80%.
    if seeds > 3:
        assert coverage.power(world, seeds // 2, trials=300) < 0.7


def test_the_seeds_that_are_planned_from_a_pilot_reach_their_power():
    world = coverage.with_loss(like_an_entry(12, 2, 1, 7), 5)
    seen, _ = coverage.power_after_pilot(world, LITE, "any_medal", pilot_seeds=2, trials=400)
    assert seen >= 0.8


def test_the_leaderboards_spread():
    assert published_spread(LITE, "any_medal").of_one_seed == pytest.approx(3.55, abs=0.005)
    assert published_spread(FULL, "any_medal").of_one_seed == pytest.approx(2.34, abs=0.005)


def test_with_much_even_noise_the_intervals_are_students():
    rng = np.random.default_rng(0)
    noise = rng.uniform(0, 30, (75, 4))
    first = 50 + np.hstack([noise, -noise])
    second = np.tile([[30], [30], [70]], (25, 1)) + np.hstack([noise, -noise])
    contrast = Contrast([first], [second])
    error = np.sqrt((first.var(axis=1, ddof=1) + second.var(axis=1, ddof=1)).sum() / 8) / 75
    for comparisons in (1, 6):
        expected = stats.t.interval(1 - 0.05 / comparisons, 2 * 75 * 7, contrast.difference, error)
        assert contrast.on_these(comparisons) == pytest.approx(expected, abs=0.01)
    paired = stats.ttest_rel(first.mean(axis=1), second.mean(axis=1)).confidence_interval()
    assert contrast.on_similar() == pytest.approx(tuple(paired), abs=0.05)


@pytest.mark.parametrize("competitions", [1, 4, 75])
@pytest.mark.parametrize("result", [0, 60, 100])
def test_seeds_that_agree_everywhere_leave_room_for_three_attempts_that_would_not(competitions, result):
    values = np.full((competitions, 3), float(result))
    low, high = Contrast([values], [values]).on_these()
    assert -low == high >= min(100, (result or 100) / competitions)


@pytest.mark.parametrize("usual", [10, 30, 60, 80])
def test_a_lead_of_six_percentiles_everywhere_is_seen_by_both_intervals(usual):
    behind = usual + np.tile([0.0, 1, 2], (22, 1))
    contrast = Contrast([behind + 6], [behind])
    assert 0 < contrast.on_similar().low <= contrast.on_these().low < 6


def test_a_lead_in_a_few_competitions_is_sure_on_these_and_not_on_others():
    contrast = Contrast([like_an_entry(13, 0, 0, 9)], [like_an_entry(11, 0, 0, 11)])
    assert contrast.on_similar().low < 0 < contrast.on_these().low


def test_five_competitions_with_one_seed_could_be_chance_and_six_could_not():
    lows = [Contrast([np.full((count, 1), 100.0)], [np.zeros((count, 1))]).on_these().low for count in (5, 6)]
    assert lows[0] < 0 < lows[1]


def test_pairing_takes_out_how_hard_each_competition_is():
    mixed = np.repeat([[0.0], [100.0]], 37, axis=0)
    assert np.ptp(Contrast([mixed], [mixed]).on_similar()) < np.ptp(Contrast([mixed], [mixed[::-1]]).on_similar()) / 3


@given(grids)
def test_order_does_not_move_the_intervals_and_the_other_side_mirrors_them(grid):
    other = np.roll(grid, 1, axis=0)[:, :3]
    contrast = Contrast([grid], [other])
    shuffled = Contrast([grid[::-1, ::-1]], [other[::-1]])
    for interval in (Contrast.on_these, Contrast.on_similar):
        low, high = interval(contrast)
        assert -100 <= low <= contrast.difference <= high <= 100
        assert interval(shuffled) == pytest.approx((low, high))
        assert interval(Contrast([other], [grid])) == pytest.approx((-high, -low))
