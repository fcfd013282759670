import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from mlebench_inspect.grading.metrics import classification, regression

generators = st.integers(0, 2**32).map(np.random.default_rng)


@given(generators)
def test_ranking_and_probability_metrics(rng):
    truth = np.vstack([np.eye(3), np.eye(3)[rng.integers(0, 3, 20)]])
    weights = rng.integers(0, 4, truth.shape) + np.eye(3)[rng.integers(0, 3, len(truth))]  # ties and zeros
    predicted = weights / weights.sum(axis=1, keepdims=True)
    first = truth[:, 0], predicted[:, 0]
    assert classification.roc_auc(*first) == pytest.approx(metrics.roc_auc_score(*first))
    assert classification.log_loss(*first) == pytest.approx(metrics.log_loss(*first))
    assert classification.mean_roc_auc(truth, predicted) == pytest.approx(metrics.roc_auc_score(truth, predicted))
    assert classification.multiclass_log_loss(truth, predicted) == pytest.approx(metrics.log_loss(truth, predicted))


@given(generators)
def test_label_metrics(rng):
    pair = rng.integers(0, 5, 25), rng.choice([-3, 0, 1, 2, 4, 40], 25)
    assert classification.accuracy(*pair) == pytest.approx(metrics.accuracy_score(*pair))
    assert classification.macro_f1(*pair) == pytest.approx(metrics.f1_score(*pair, average="macro"))
    assert classification.quadratic_kappa(*pair) == pytest.approx(metrics.cohen_kappa_score(*pair, weights="quadratic"))


@given(generators)
def test_regression_metrics(rng):
    tables = rng.exponential(size=(2, 15, 3))
    pair = tables[:, :, 0]
    assert regression.rmse(*pair) == pytest.approx(metrics.root_mean_squared_error(*pair))
    assert regression.mae(*pair) == pytest.approx(metrics.mean_absolute_error(*pair))
    assert regression.mean_rmse(*tables) == pytest.approx(metrics.root_mean_squared_error(*tables))
    assert regression.mean_rmsle(*tables) == pytest.approx(metrics.root_mean_squared_log_error(*tables))


def test_metrics_that_do_not_exist_are_nan():
    assert math.isnan(classification.roc_auc(np.ones(3), np.arange(3)))
    assert math.isnan(classification.quadratic_kappa(np.ones(3), np.ones(3)))
