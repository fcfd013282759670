from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from mlebench_inspect.reports.analysis.statistics import across_seeds, paired_interval, pass_at_k
from tests.support.coverage import coverage

medals = arrays(float, st.tuples(st.integers(1, 8), st.integers(1, 6)), elements=st.sampled_from([0.0, 100.0]))


def test_the_error_is_the_standard_error_of_the_seeds_rates():
    estimate = across_seeds(np.array([[100, 100, 0], [100, 0, 0], [100, 0, 0], [0, 0, 0]]))
    assert estimate.by_seed == (75, 25, 0)
    assert estimate.standard_error == pytest.approx(stats.sem([75, 25, 0]))
    assert str(estimate) == "33.33 ± 22.05"


def test_one_seed_has_no_error():
    assert str(across_seeds(np.array([[100.0], [0.0]]))) == "50.00"


@given(medals)
def test_pass_at_k_is_the_share_of_choices_of_seeds_that_hold_a_medal(grid):
    for k in range(1, grid.shape[1] + 1):
        naive = np.mean([max(chosen) for row in grid for chosen in combinations(row, k)])
        assert pass_at_k(grid, k) == pytest.approx(naive)


@pytest.mark.parametrize("world", ["level", "apart", "rare medals"])
@pytest.mark.parametrize(("competitions", "seeds"), [(22, (1, 1)), (22, (3, 3)), (22, (16, 3)), (75, (3, 3))])
def test_the_interval_covers_the_truth_about_95_times_in_100(world, competitions, seeds):
    assert 0.925 <= coverage(world, competitions, seeds, trials=800) <= 0.985


@pytest.mark.parametrize("world", ["level", "apart", "rare medals"])
def test_with_four_competitions_the_interval_errs_on_the_wide_side(world):
    assert coverage(world, 4, (3, 3), trials=400) >= 0.95


@pytest.mark.parametrize("competitions", [1, 4, 75])
def test_runs_that_agree_everywhere_still_get_an_interval_with_width(competitions):
    low, high = paired_interval(np.zeros((competitions, 3)), np.zeros((competitions, 3)))
    assert low < -50 / competitions and high > 50 / competitions


def test_pairing_takes_out_how_hard_each_competition_is():
    mixed = np.repeat([[0.0], [100.0]], 20, axis=0)
    paired, unpaired = paired_interval(mixed, mixed), paired_interval(mixed, mixed[::-1])
    assert np.ptp(paired) < np.ptp(unpaired) / 4


@given(medals)
def test_the_order_of_competitions_and_seeds_does_not_move_the_interval(grid):
    other = np.roll(grid, 1, axis=0)
    assert paired_interval(grid, other, 200) == paired_interval(grid[::-1, ::-1], other[::-1], 200)


def test_the_interval_holds_the_observed_difference():
    assert paired_interval(np.full((1, 1), 100.0), np.zeros((1, 1)))[1] == 100
