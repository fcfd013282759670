"""Metrics of labels and class probabilities."""

import numpy as np

from mlebench_inspect.grading.metrics import CORRELATION, LOSS, SHARE, metric

_EPSILON = np.finfo(np.float64).eps


def average_ranks(values: np.ndarray) -> np.ndarray:
    """Ranks from 1, with ties sharing their mean."""
    _, groups, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[groups]


@metric("accuracy", SHARE)
def accuracy(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The share of rows whose class is right.

    Args:
        truth: Each row's class.
        predicted: Each row's predicted class.
    """
    return np.mean(truth == predicted)


@metric("top-1 error", SHARE)
def top_1_error(truth: np.ndarray, predicted: np.ndarray) -> float:
    return 1 - accuracy(truth, predicted)


@metric("area under the ROC curve", SHARE)
def roc_auc(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The area under the ROC curve. It is NaN unless both classes occur.

    Args:
        truth: 1 for each positive row, else 0.
        predicted: A score for each row, which is higher for a positive one.
    """
    positive = truth == 1
    positives, negatives = int(positive.sum()), int((~positive).sum())
    if not positives or not negatives:
        return np.nan
    return (average_ranks(predicted)[positive].sum() - positives * (positives + 1) / 2) / (positives * negatives)


@metric("mean column-wise area under the ROC curve", SHARE)
def mean_roc_auc(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The mean of each column's `roc_auc`.

    Args:
        truth: A matrix of 0 and 1, with a column for each target.
        predicted: A matrix of scores, of the same shape.
    """
    return float(np.mean([roc_auc(*column) for column in zip(truth.T, predicted.T, strict=True)]))


def _mean_surprise(probability_of_truth: np.ndarray) -> float:
    return -np.mean(np.log(np.clip(probability_of_truth, _EPSILON, 1 - _EPSILON)))


@metric("log loss", LOSS)
def log_loss(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The log loss of two classes. Probabilities are clipped, so that it is finite.

    Args:
        truth: 1 for each positive row, else 0.
        predicted: Each row's probability of being positive.
    """
    return _mean_surprise(np.where(truth == 1, predicted, 1 - predicted))


@metric("multi-class log loss", LOSS)
def multiclass_log_loss(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The log loss of several classes. Probabilities are clipped, and rows are not renormalised.

    Args:
        truth: A matrix with a 1 in the column of each row's class, else 0.
        predicted: A matrix of probabilities, of the same shape.
    """
    return _mean_surprise(predicted[np.arange(len(truth)), truth.argmax(axis=1)])


@metric("macro F1", SHARE)
def macro_f1(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The mean F1 score of the classes that either side uses.

    Args:
        truth: Each row's class.
        predicted: Each row's predicted class.
    """
    classes, codes = np.unique(np.concatenate([truth, predicted]), return_inverse=True)
    hits = np.bincount(codes[: len(truth)][truth == predicted], minlength=len(classes))
    return float(np.mean(2 * hits / np.bincount(codes)))


@metric("quadratic weighted kappa", CORRELATION)
def quadratic_kappa(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Cohen's kappa with quadratic weights.

    Distances are between positions among the grades that either side uses, not between the grades.

    Args:
        truth: Each row's grade.
        predicted: Each row's predicted grade.
    """
    positions = np.unique(np.concatenate([truth, predicted]), return_inverse=True)[1].astype(np.float64)
    true, guessed = np.split(positions, 2)
    by_chance = true.var() + guessed.var() + (true.mean() - guessed.mean()) ** 2
    return 1 - np.mean((true - guessed) ** 2) / by_chance if by_chance else np.nan
