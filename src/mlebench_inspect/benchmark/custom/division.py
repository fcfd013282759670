"""Dividing a user's rows into a train and a test part.

### How `mlebench new` draws the test rows

The same table and settings give the same fingerprint on every host. Tables are often sorted by their label, and agents
can guess the seed. So the random and stratified draws, the order of the rows, new ids and the numbers of files come
from a hash of the seed and the whole table, hidden labels included. Changing any cell changes them all. This hides the
order only while the table cannot be guessed: an agent that knows the rows' first order could try every labelling of a
few dozen test rows.

Rows are copies if they share a file's content, or have the same features apart from ids, serial numbers and the `--by`
column. A note counts them. In a random or stratified split, copies all go to the same side, so the test part's size can
differ from `--test-size`. In a split by group or time, the copies of a test row are left out of the train part.

Equal rows are not treated as copies where:

- chance explains them, as in a table of a few categories, or of class labels with very few features;
- their labels differ more than half as often as those of any two rows;
- one row or file fills over 5% of the table and over 10 rows, as a placeholder does;
- they differ in time, group or serial number, and come back more than four times on average, as a shop's rows do.
"""

import math

import numpy as np
import pandas as pd

from mlebench_inspect.benchmark.custom import values
from mlebench_inspect.benchmark.custom.goals import GOALS
from mlebench_inspect.benchmark.custom.settings import TableSettings
from mlebench_inspect.benchmark.custom.shuffling import Shuffler
from mlebench_inspect.benchmark.custom.text_table import Notify
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.grading.tables import MISSING_WORDS

MIN_TRAIN_ROWS, MIN_TEST_ROWS = 10, 2


def divide(
    labels: pd.Series,
    by: pd.Series | None,
    twins: pd.Series,
    shuffler: Shuffler,
    settings: TableSettings,
    notify: Notify,
) -> tuple[pd.Index, pd.Index]:
    """The train rows and the test rows, each shuffled. A split by time shuffles only rows of the same time.

    Args:
        labels: The target of each row.
        by: The group or the time of each row, for those splits.
        twins: For each row, the first row of which it is a copy. No copy of a test row is among the train rows.
        shuffler: Draws and orders the rows.
        settings: The kind of split, its size and its seed.
        notify: Hears what became of the copies.
    """
    rows = shuffler.shuffled(labels.index, "order")
    wanted = math.ceil(settings.test_size * len(labels))
    if by is None:
        originals = shuffler.shuffled(pd.Index(twins.unique()), "draw")
        tested = twins.isin(_drawn(labels.loc[originals], settings))
        if copies := len(rows) - len(originals):
            notify(f"{copies:,} row(s) are copies of others, {_first_copy(twins)}. Each goes to its twin's side.")
    elif settings.split == "grouped":
        tested = _grouped(by, wanted, settings.seed)
    else:
        moments = values.times(by, settings.time_format).loc[rows].sort_values(kind="stable")
        rows, tested = moments.index, moments >= moments.iloc[-wanted]
    in_test = tested.loc[rows].to_numpy()
    train, test = rows[~in_test], rows[in_test]
    given_away = twins.loc[train].isin(twins.loc[test]).to_numpy()
    if given_away.any():
        first = f"{str(rows.name).lower()} {train[given_away].min()}"
        notify(f"{given_away.sum():,} train row(s) are copies of test rows and are left out, the first on {first}.")
        train = train[~given_away]
    if len(train) < MIN_TRAIN_ROWS or len(test) < MIN_TEST_ROWS:
        raise MlebenchError(
            f"This split leaves {len(train)} rows to train on and {len(test)} to test, and at least {MIN_TRAIN_ROWS} "
            f"and {MIN_TEST_ROWS} are needed. Bring more rows, or change --test-size or --by."
        )
    return train, test


def _first_copy(twins: pd.Series) -> str:
    row, unit = twins.index[twins != twins.index][0], str(twins.index.name).lower()
    return f"such as {unit} {row} of {unit} {twins[row]}"


def _drawn(labels: pd.Series, settings: TableSettings) -> pd.Index:
    """The test rows among shuffled rows."""
    if settings.split == "stratified":
        return labels.index[_stratified(labels, settings)]
    return labels.index[: math.ceil(settings.test_size * len(labels))]


def _stratified(labels: pd.Series, settings: TableSettings) -> np.ndarray:
    """Each class gives its share and keeps a row to train on. Amounts are stratified by decile."""
    strata = labels.rank(pct=True, method="first") // 0.1001 if GOALS[settings.metric].regression else labels
    groups = strata.groupby(strata)
    sizes = groups.transform("size")
    return (groups.cumcount() < np.minimum((sizes * settings.test_size).round(), sizes - 1)).to_numpy()


def _grouped(groups: pd.Series, wanted: int, seed: int) -> pd.Series:
    """Whole groups, drawn at random until the test part is as near to its size as it gets.

    The seed is enough here, since the draw depends on the groups' names and not on the rows' order or labels.
    """
    if (missing := groups.isin(MISSING_WORDS)).any():
        values.refuse(groups, missing, "A grouped split needs a group in every row.")
    rng = np.random.RandomState(seed)
    rng.permutation(len(groups))  # so that a seed draws the same groups in every release
    sizes = groups.value_counts().sort_index().sample(frac=1, random_state=rng)
    drawn = int(np.argmin(np.abs(sizes.cumsum().to_numpy() - wanted))) + 1
    return groups.isin(sizes.index[:drawn])
