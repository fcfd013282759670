"""Dividing a user's rows into a train and a test part."""

import math

import numpy as np
import pandas as pd

from mlebench_inspect.benchmark.custom import values
from mlebench_inspect.benchmark.custom.goals import GOALS
from mlebench_inspect.benchmark.custom.settings import Settings
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.grading.tables import MISSING_WORDS

MIN_TRAIN_ROWS, MIN_TEST_ROWS = 10, 2


def divide(labels: pd.Series, by: pd.Series | None, settings: Settings) -> tuple[pd.Index, pd.Index]:
    """The rows of each part: in the order of time for that split, else shuffled, since tables are often sorted."""
    rng = np.random.RandomState(settings.seed)
    labels = labels.iloc[rng.permutation(len(labels))]
    wanted = math.ceil(settings.test_size * len(labels))
    if by is None:
        tested = _stratified(labels, settings) if settings.split == "stratified" else np.arange(len(labels)) < wanted
    elif settings.split == "grouped":
        tested = _grouped(by.loc[labels.index], wanted, rng)
    else:
        moments = values.times(by.loc[labels.index.sort_values()], settings.time_format)
        moments = moments.loc[labels.index].sort_values(kind="stable")
        labels, tested = labels.loc[moments.index], (moments >= moments.iloc[-wanted]).to_numpy()
    train, test = labels.index[~tested], labels.index[tested]
    if len(train) < MIN_TRAIN_ROWS or len(test) < MIN_TEST_ROWS:
        raise MlebenchError(
            f"This split leaves {len(train)} rows to train on and {len(test)} to test, and at least {MIN_TRAIN_ROWS} "
            f"and {MIN_TEST_ROWS} are needed. Bring more rows, or change --test-size or --by."
        )
    return train, test


def _stratified(labels: pd.Series, settings: Settings) -> np.ndarray:
    """Each class gives its share and keeps a row to train on. Amounts are stratified by decile."""
    strata = labels.rank(pct=True, method="first") // 0.1001 if GOALS[settings.metric].regression else labels
    groups = strata.groupby(strata)
    sizes = groups.transform("size")
    return (groups.cumcount() < np.minimum((sizes * settings.test_size).round(), sizes - 1)).to_numpy()


def _grouped(groups: pd.Series, wanted: int, rng: np.random.RandomState) -> np.ndarray:
    """Whole groups, drawn at random until the test part is as near to its size as it gets."""
    if (missing := groups.sort_index().isin(MISSING_WORDS)).any():
        values.refuse(groups.sort_index(), missing, "A grouped split needs a group in every row.")
    sizes = groups.value_counts().sort_index().sample(frac=1, random_state=rng)
    drawn = int(np.argmin(np.abs(sizes.cumsum().to_numpy() - wanted))) + 1
    return groups.isin(sizes.index[:drawn]).to_numpy()
