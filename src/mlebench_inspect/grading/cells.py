"""The common kinds of prediction, for `Rows`. One target gives vectors, several give matrices."""

from collections.abc import Iterable

import numpy as np

from mlebench_inspect.grading.rules import Cells
from mlebench_inspect.grading.tables import Table

Arrays = tuple[np.ndarray, np.ndarray]


def stacked(columns: Iterable[np.ndarray]) -> np.ndarray:
    """One vector as it is, or several as the columns of a matrix."""
    vectors = list(columns)
    return vectors[0] if len(vectors) == 1 else np.column_stack(vectors)


def numbers(low: float = -np.inf, high: float = np.inf, *, truth_words: bool = True) -> Cells:
    """Cells that hold finite numbers.

    Args:
        low: The least that is allowed.
        high: The greatest that is allowed.
        truth_words: Whether a column wholly of `True` and `False` is accepted, as 1 and 0.
    """

    def read(predicted: Table, truth: Table) -> Arrays:
        values = stacked(column.numbers(low, high, truth_words=truth_words) for column in predicted)
        return stacked(column.numbers() for column in truth), values

    return read


def probabilities(predicted: Table, truth: Table) -> Arrays:
    """Numbers from 0 to 1.

    Args:
        predicted: The submission's target columns.
        truth: The answers' columns, row for row.
    """
    return numbers(0, 1)(predicted, truth)


def distribution(tolerance: float = 1.1e-5) -> Cells:
    """Probabilities that sum to 1 in each row.

    Args:
        tolerance: How far a row's sum may be from 1.
    """

    def read(predicted: Table, truth: Table) -> Arrays:
        true, values = probabilities(predicted, truth)
        predicted.first.refuse_where(
            np.abs(values.sum(axis=1) - 1) > tolerance,
            f"The probabilities in this row must sum to 1, within {tolerance:g}. Divide each row by its sum.",
        )
        return true, values

    return read


def rounded_distribution(predicted: Table, decimals: int) -> np.ndarray:
    """Probabilities whose sum in each row is 1 once rounded."""
    values = stacked(column.numbers(0, 1) for column in predicted)
    predicted.first.refuse_where(
        values.sum(axis=1).round(decimals) != 1,
        f"The probabilities in this row must sum to 1, to {decimals} decimals. "
        "Divide each row by its sum, and write all the digits.",
    )
    return values


def integer_labels(predicted: Table, truth: Table) -> Arrays:
    """Whole numbers. One that is no class is simply wrong.

    Args:
        predicted: The submission's target column.
        truth: The answers' column, row for row.
    """
    return truth.first.whole_numbers(), predicted.first.whole_numbers()


def text_labels(predicted: Table, truth: Table) -> Arrays:
    """Any text but a missing value. A name that is no class is simply wrong.

    Args:
        predicted: The submission's target column.
        truth: The answers' column, row for row.
    """
    return np.array(truth.first.texts(), dtype=object), np.array(predicted.first.texts(), dtype=object)
