"""The reference's ways of dividing rows into a train and a test part."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from mlebench_inspect.errors import PreparationError

if TYPE_CHECKING:  # Grading loads this module, and pandas takes longer to import than most files take to grade.
    import pandas as pd

Item = TypeVar("Item")


def split_positions(count: int, test_size: float, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The positions that scikit-learn's `train_test_split` gives. An `int` is a count of test rows, a `float` a share.

    Written out because importing scikit-learn takes longer than preparing a small competition.
    """
    tested = test_size if isinstance(test_size, int) else math.ceil(test_size * count)
    if not 0 < tested < count:
        raise PreparationError(f"{count} items cannot give {tested} to test and leave some to train on.")
    order = np.random.RandomState(seed).permutation(count)
    return order[tested:], order[:tested]


def split_list(items: Sequence[Item], test_size: float, seed: int = 0) -> tuple[list[Item], list[Item]]:
    """The train and the test items, in the order of the draw.

    Args:
        items: What is split, such as the names of files.
        test_size: The test part's share of the items as a `float`, or their number as an `int`.
        seed: Of the draw, which is that of scikit-learn's `train_test_split`.
    """
    train, test = split_positions(len(items), test_size, seed)
    return [items[position] for position in train], [items[position] for position in test]


def split_rows(
    table: pd.DataFrame, test_size: float, seed: int = 0, *, keep_order: bool = False
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The train and the test rows.

    Args:
        table: What is split.
        test_size: The test part's share of the rows as a `float`, or their number as an `int`.
        seed: Of the draw, which is that of scikit-learn's `train_test_split`.
        keep_order: Whether each part keeps the table's order. Otherwise it has that of the draw.
    """
    train, test = split_positions(len(table), test_size, seed)
    if keep_order:
        train, test = np.sort(train), np.sort(test)
    return table.iloc[train], table.iloc[test]


def split_groups(
    table: pd.DataFrame, column: str, test_size: float, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The train and the test rows, with each group wholly on one side. Both keep the table's order.

    Args:
        table: What is split.
        column: Names each row's group. The groups are drawn from a list in the order in which they first appear.
        test_size: The test part's share of the groups as a `float`, or their number as an `int`.
        seed: Of the draw, which is that of scikit-learn's `train_test_split`.
    """
    groups, values = table[column].factorize(use_na_sentinel=False)
    tested = np.isin(groups, split_positions(len(values), test_size, seed)[1])
    return table[~tested], table[tested]


def split_sorted_groups(
    table: pd.DataFrame, column: str, test_size: float, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Split the column's sorted values. Groups come in the order of the draw, each with its rows together."""
    groups, values = table[column].factorize(sort=True)
    train, test = split_positions(len(values), test_size, seed)
    place = np.argsort(np.concatenate([train, test]))[groups]
    rows, trained = np.argsort(place, kind="stable"), np.count_nonzero(place < len(train))
    return table.iloc[rows[:trained]], table.iloc[rows[trained:]]
