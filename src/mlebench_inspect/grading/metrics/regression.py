"""Metrics of real-valued predictions."""

import numpy as np

from mlebench_inspect.grading.metrics import LOSS, metric


@metric("root mean squared error", LOSS)
def rmse(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The root of the mean squared error.

    Args:
        truth: Each row's value.
        predicted: Each row's predicted value.
    """
    return np.sqrt(np.mean((truth - predicted) ** 2))


@metric("mean absolute error", LOSS)
def mae(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The mean absolute error.

    Args:
        truth: Each row's value.
        predicted: Each row's predicted value.
    """
    return np.mean(np.abs(truth - predicted))


@metric("mean column-wise root mean squared error", LOSS)
def mean_rmse(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The mean of each column's `rmse`.

    Args:
        truth: A matrix with a column for each target, or a vector for one.
        predicted: An array of the same shape.
    """
    return float(np.mean(np.sqrt(np.mean((truth - predicted) ** 2, axis=0))))


@metric("mean column-wise root mean squared logarithmic error", LOSS)
def mean_rmsle(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The `mean_rmse` of log(1 + value).

    Args:
        truth: A matrix with a column for each target, or a vector for one.
        predicted: An array of the same shape, with values above -1.
    """
    return mean_rmse(np.log1p(truth), np.log1p(predicted))
