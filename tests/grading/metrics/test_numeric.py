"""The correlations, the errors of measurements and the metrics of opinions, against SciPy and scikit-learn."""

import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from sklearn import metrics

from mlebench_inspect.grading.metrics import correlation, measurements, opinions


@pytest.fixture(params=range(5))
def random(request):
    return np.random.default_rng(request.param)


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_pearson_at_any_scale(random, scale):
    truth, predicted = random.normal(size=(2, 30))
    assert correlation.pearson(truth, predicted * scale) == approx(stats.pearsonr(truth, predicted).statistic)


def test_spearman_with_ties(random):
    truth, predicted = random.integers(0, 5, (2, 30, 3))
    expected = [stats.spearmanr(truth[:, at], predicted[:, at]).statistic for at in range(3)]
    assert correlation.mean_spearman(truth, predicted) == approx(np.mean(expected))


def test_a_constant_has_no_correlation():
    varied, constant = np.arange(7.0), np.full(7, 0.1)
    assert math.isnan(correlation.pearson(varied, constant))
    assert math.isnan(correlation.mean_spearman(np.c_[varied, varied], np.c_[varied, constant]))
    assert correlation.matthews(varied % 2, constant) == 0


def test_matthews_with_stray_classes_and_counts_that_would_overflow(random):
    truth, predicted = random.integers(0, 2, 50), random.integers(-1, 3, 50)
    expected = metrics.matthews_corrcoef(truth, predicted)
    assert correlation.matthews(np.tile(truth, 2000), np.tile(predicted, 2000)) == approx(expected)


def test_rounded_mae(random):
    truth, predicted = random.integers(0, 99, (2, 2))  # two rows, so that halves occur
    assert measurements.rounded_mae(truth, predicted) == round(metrics.mean_absolute_error(truth, predicted))


def test_mean_log_mae(random):
    (truth, predicted), groups = random.normal(size=(2, 30)), np.arange(30) % 4
    errors = pd.Series(abs(truth - predicted)).groupby(groups).mean()
    assert measurements.mean_log_mae(truth, predicted, groups) == approx(np.log(errors).mean())
    assert measurements.mean_log_mae(truth, truth, groups) == approx(math.log(1e-9))


def test_mean_angle(random):
    truth, predicted = random.uniform(-7, 7, (2, 30, 2))
    a, b = (np.c_[np.sin(z) * np.cos(az), np.sin(z) * np.sin(az), np.cos(z)] for az, z in (truth.T, predicted.T))
    angles = np.arctan2(np.linalg.norm(np.cross(a, b), axis=1), (a * b).sum(axis=1))
    assert measurements.mean_angle(truth, predicted) == approx(angles.mean())


def test_percentile_distance(random):
    (truth, predicted), trips = random.uniform(-80, 80, (2, 30, 2)), random.integers(0, 3, 30)
    metres = metrics.pairwise.haversine_distances(np.radians(truth), np.radians(predicted)).diagonal() * 6_371_000
    expected = pd.Series(metres).groupby(trips).quantile([0.5, 0.95]).mean()
    assert measurements.percentile_distance(truth, predicted, trips) == approx(expected)


def test_laplace_log_likelihood(random):
    (truth, predicted), deviation = random.uniform(1000, 4000, (2, 30)), random.uniform(-50, 300, 30)
    densities = stats.laplace.logpdf((truth - predicted).clip(-1000, 1000), scale=deviation.clip(70) / math.sqrt(2))
    assert measurements.laplace_log_likelihood(truth, predicted, deviation) == approx(densities.mean())


def test_kl_divergence(random):
    votes, predicted = random.integers(0, 3, (30, 6)) + np.eye(1, 6), random.dirichlet(np.ones(6), 30)
    assert opinions.kl_divergence(votes, predicted) == approx(stats.entropy(votes, predicted, axis=1).mean())
    assert opinions.kl_divergence(np.array([[3, 0]]), np.array([[0.0, 1.0]])) == approx(-math.log(1e-15))


def test_bias_auc(random):
    (toxicity, predicted), identities = random.random((2, 200)), random.choice([np.nan, 0.2, 0.5, 1], (200, 3))
    toxic = toxicity >= 0.5

    def area(toxic_rows, harmless_rows):
        rows = (toxic & toxic_rows) | (~toxic & harmless_rows)
        return metrics.roc_auc_score(toxic[rows], predicted[rows] >= 0.5)

    areas = [[area(named, named), area(~named, named), area(named, ~named)] for named in identities.T >= 0.5]
    assert opinions.bias_auc(toxicity, predicted, identities) == approx(
        np.mean([area(True, True), *stats.pmean(areas, -5)])
    )
    assert opinions.bias_auc(toxicity, 1 - toxicity, identities) == 0
