import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlebench_inspect.grading.metrics.screening import grouped_log_loss, probabilistic_f1, weighted_roc_auc

labels = st.sampled_from([0.0, 1.0])


@given(st.lists(st.tuples(labels, st.integers(-3, 3) | st.floats(-1e9, 1e9))))
def test_weighted_auc_agrees_with_a_fine_sum_under_the_curve(rows):
    truth, predicted = np.array([(0, 0), (1, 0), *rows]).T
    cuts = [np.inf, *sorted(set(predicted), reverse=True)]
    curve = [(np.mean(predicted[truth == 0] >= cut), np.mean(predicted[truth == 1] >= cut)) for cut in cuts]
    area = 0
    for (left, low), (right, high) in pairwise(curve):
        heights = low + (high - low) * (np.arange(2000) + 0.5) / 2000
        area += (right - left) * np.mean(2 * np.minimum(heights, 0.4) + np.maximum(heights - 0.4, 0))
    assert weighted_roc_auc(truth, predicted) == pytest.approx(area / 1.4, abs=1e-6)


def test_weighted_auc_needs_both_classes():
    assert math.isnan(weighted_roc_auc(np.ones(2), np.arange(2)))


@given(st.lists(st.tuples(labels, st.floats(-1, 2, allow_subnormal=False) | st.just(math.inf)), min_size=1))
def test_probabilistic_f1_is_the_harmonic_mean_of_precision_and_recall(rows):
    true, false = (sum(min(max(guess, 0), 1) for label, guess in rows if label == side) for side in (1, 0))
    expected = 2 / ((true + false) / true + sum(label for label, _ in rows) / true) if true else 0
    assert probabilistic_f1(*np.array(rows).T) == pytest.approx(expected)


@given(st.lists(st.lists(st.tuples(labels, st.floats(0, 1), st.integers(1, 14)), min_size=1), min_size=1), st.randoms())
def test_grouped_log_loss_agrees_with_a_loop(groups, draw):
    def loss(label, guess):
        clipped = min(max(guess, 1e-15), 1 - 1e-15)
        return -math.log(clipped if label else 1 - clipped)

    means = [
        sum(weight * loss(label, guess) for label, guess, weight in group) / sum(weight for *_, weight in group)
        for group in groups
    ]
    rows = [(*row, number) for number, group in enumerate(groups) for row in group]
    draw.shuffle(rows)
    assert grouped_log_loss(*map(np.array, zip(*rows, strict=True))) == pytest.approx(sum(means) / len(means))
