"""Correlation coefficients."""

import numpy as np

from mlebench_inspect.grading.metrics import CORRELATION, metric
from mlebench_inspect.grading.metrics.classification import average_ranks


def _direction(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean()
    scaled = centred / np.abs(centred).max()  # so that the squares neither overflow nor vanish
    return scaled / np.linalg.norm(scaled)


@metric("Pearson correlation", CORRELATION)
def pearson(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Pearson's correlation. It is NaN where either side is constant.

    Args:
        truth: Each row's value.
        predicted: Each row's predicted value.
    """
    if np.ptp(truth) == 0 or np.ptp(predicted) == 0:
        return np.nan
    return np.clip(_direction(truth) @ _direction(predicted), -1, 1)


@metric("mean column-wise Spearman correlation", CORRELATION)
def mean_spearman(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The mean of each column's rank correlation. It is NaN if any column is constant.

    Args:
        truth: A matrix with a column for each target.
        predicted: A matrix of the same shape.
    """
    return float(np.mean([pearson(*map(average_ranks, pair)) for pair in zip(truth.T, predicted.T, strict=True)]))


@metric("Matthews correlation coefficient", CORRELATION)
def matthews(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Matthews' correlation, for any number of classes. It is 0 where either side is constant.

    Args:
        truth: Each row's class.
        predicted: Each row's predicted class.
    """
    classes, codes = np.unique(np.concatenate([truth, predicted]), return_inverse=True)
    true, guessed = (np.bincount(side, minlength=len(classes)).astype(np.float64) for side in np.split(codes, 2))
    rows = float(len(truth))
    spread = (rows**2 - guessed @ guessed) * (rows**2 - true @ true)
    return (np.sum(truth == predicted) * rows - guessed @ true) / np.sqrt(spread) if spread else 0.0
