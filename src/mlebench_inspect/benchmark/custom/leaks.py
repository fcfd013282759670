"""Signs that a column of a private competition gives its answers away.

### Columns that give the target away

`mlebench new` fails, names the column and writes nothing, if a column:

- alone predicts the target with at most 2% of a constant guess's error (tried from 30 rows up);
- spells out the class, as `cats/17.jpg` does;
- numbers the rows of a table that is sorted by the target. That includes the column named by `--id-column`.

If the order of a column called `id` says anything about the target, the rows get new numbers instead, with a note.
"""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mlebench_inspect.benchmark.custom import values

_SAMPLED_ROWS, _MIN_ROWS, _MIN_PAIRS, _FOLDS = 20_000, 30, 10, 5
_TELLING_ERROR = 0.02
"""A column gives the target away if alone it leaves this share of a constant guess's error."""
_SUSPECT_ERROR = 0.2
"""The share on the test rows at which a column is tried on all rows."""
_SORTED_IDS, _SORTED_COUNTER = 0.5, 0.2
"""The labels of neighbours differ by at most this share of the usual in a sorted table. A counter may be a real
feature, such as a day, so it needs stronger evidence than an id."""
_STANDARD_ERRORS = 3


@dataclass(frozen=True)
class LeakFinder:
    """Tries columns against the labels of a divided table."""

    labels: pd.Series
    written: pd.Series
    """The labels as the user's table spells them."""
    train: pd.Index
    test: pd.Index
    by: pd.Series | None
    """The times or the groups of the split."""

    def leak(self, column: pd.Series, *, is_id: bool = False) -> str | None:
        """A sentence on how `column` gives the target away, or None. `is_id` says that it identifies the rows."""
        if self._spells(column):
            how = "it spells out the class"
        elif self._sorts(column, is_id):
            how = "it numbers rows that are sorted by the target"
        elif self._predicts(column):
            how = "alone it predicts the test rows almost perfectly"
        else:
            return None
        return f"Column {column.name!r} gives the target away: {how}."

    def hints(self, ids: pd.Series) -> bool:
        """Whether `ids` say anything about the target, even too little to be called a leak."""
        shuffled = self._rows.to_series().sample(frac=1, random_state=0).index
        _, surprise = self._compare_neighbours(ids, shuffled)
        return abs(surprise) > _STANDARD_ERRORS or self.leak(ids, is_id=True) is not None

    @property
    def _rows(self) -> pd.Index:
        return self.train.append(self.test)

    @property
    def _regression(self) -> bool:
        return self.labels.dtype.kind == "f"

    def _predicts(self, column: pd.Series) -> bool:
        from sklearn.model_selection import KFold, cross_val_predict
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        if len(self._rows) < _MIN_ROWS:
            return False
        train, test = _sample(self.train), _sample(self.test)
        rows, known = train.append(test), len(train)
        # Ranks keep every distinction that float32, which trees use, would lose, and no outlier decides the error.
        codes = pd.factorize(values.comparable(column.loc[rows]), sort=True)[0].reshape(-1, 1)
        truth = pd.factorize(self.labels.loc[rows], sort=True)[0]
        tree = (DecisionTreeRegressor if self._regression else DecisionTreeClassifier)(random_state=0, max_depth=24)
        guesses = tree.fit(codes[:known], truth[:known]).predict(codes[known:])
        if not self._within(_SUSPECT_ERROR, guesses, truth[known:]):
            return False
        # A good honest feature often gets a few test rows all right, so all the rows decide.
        guesses = cross_val_predict(tree, codes, truth, cv=KFold(_FOLDS, shuffle=True, random_state=0))
        return self._within(_TELLING_ERROR, guesses, truth)

    def _within(self, share: float, guesses: np.ndarray, truth: np.ndarray) -> bool:
        """Whether the guesses leave at most this share of the best constant's error."""
        if self._regression:
            error, constant = np.mean((truth - guesses) ** 2), truth.var()
        else:
            error, constant = np.sum(truth != guesses), len(truth) - np.bincount(truth).max()
        return bool(constant > 0 and error <= share * constant)

    def _spells(self, column: pd.Series) -> bool:
        """As in a file name such as `cats/17.jpg`."""
        if self._regression or values.is_numeric(column.iloc[:_SAMPLED_ROWS]):
            return False
        for rows in (_sample(self._rows), _sample(self.test)):
            cells, own = (each.loc[rows].str.lower().to_numpy() for each in (column, self.written))
            other = np.roll(own, 1)
            pairs = own != other
            if pairs.sum() < _MIN_PAIRS:
                continue
            right, wrong = (np.mean(list(map(_holds, cells[pairs], each[pairs]))) for each in (own, other))
            if right >= 1 - _TELLING_ERROR and wrong < 0.75:
                return True
        return False

    def _sorts(self, column: pd.Series, is_id: bool) -> bool:
        if not is_id and not values.counts_rows(column):
            return False
        usual = self._rows
        if self.by is not None:
            # Rows of one time or one group are often alike, and that is no leak.
            usual = usual[np.argsort(pd.factorize(self.by.loc[usual])[0], kind="stable")]
        share, surprise = self._compare_neighbours(column, usual)
        return surprise > _STANDARD_ERRORS and share <= (_SORTED_IDS if is_id else _SORTED_COUNTER)

    def _compare_neighbours(self, column: pd.Series, usual: pd.Index) -> tuple[float, float]:
        """How far the labels of neighbours lie apart in the column's order, against the order `usual`.

        Gives the ratio of the two, and the number of standard errors by which the first is smaller.
        """
        ranks = pd.Series(pd.factorize(self.labels, sort=True)[0], index=self.labels.index)
        ordered = values.comparable(column.loc[usual]).sort_values(kind="stable").index
        found, expected = (np.abs(np.diff(ranks.loc[rows].to_numpy())) for rows in (ordered, usual))
        if not self._regression:
            found, expected = found > 0, expected > 0
        error = np.sqrt((found.var() + expected.var()) / len(found))
        if error == 0:
            return 1, 0
        return found.mean() / expected.mean(), (expected.mean() - found.mean()) / error


def _sample(rows: pd.Index) -> pd.Index:
    return rows[np.random.RandomState(0).permutation(len(rows))[:_SAMPLED_ROWS]]


def _holds(cell: str, label: str) -> bool:
    """A short label must stand alone, since most texts hold an `a` or a `1`."""
    if len(label) < 3 and (label.isalpha() or label.isdigit()):
        return label in re.findall(r"\d+|[^\W\d_]+", cell)
    return label in cell
