"""Looking for the answers in the public tables."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from mlebench_inspect._util.text import listed
from mlebench_inspect.benchmark.competition_checks.agent_view import AgentView
from mlebench_inspect.benchmark.competition_checks.chance import CHANCE
from mlebench_inspect.benchmark.competition_checks.folder import cell_values


def public_answers(view: AgentView) -> str | None:
    """Where a public table holds a column of the answers, under any name, in the test items' rows."""
    for name, table in view.folder.tables():
        for rows, hidden, by_id in _aligned(table, view.truth):
            if found := _revealing_column(rows, hidden, by_id):
                return (
                    f"The column {found[0]!r} of {name} gives away {found[1]!r} of the test items. "
                    "Leave it out in the preparer, or with `drop_columns` in a Hiding."
                )
    return None


def _aligned(table: pd.DataFrame, truth: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, pd.DataFrame, bool]]:
    """The table's rows beside their answers: matched by any column that holds test ids, and by position."""
    first = truth[~truth.index.duplicated()]
    ids = set(first.index)
    for column, cells in table.items():
        if len(ids.intersection(cells)) > 1:
            tested = cells.isin(ids) & ~cells.duplicated()
            is_id = column == truth.index.name or cells.is_unique  # a category's numbers may equal a few ids
            yield table[tested].drop(columns=column), first.loc[cells[tested]], is_id
    if len(table) == len(truth):
        yield table.drop(columns=truth.index.name, errors="ignore"), truth, False


def _revealing_column(rows: pd.DataFrame, hidden: pd.DataFrame, by_id: bool) -> tuple[str, str] | None:
    """A column and the target that it equals, or whose classes it has under other names."""
    targets = {str(name): cell_values(cells) for name, cells in hidden.items()}
    if len(targets) > 1:  # a label may be spread over one column for each class
        targets[listed(targets, 3)] = hidden.groupby(list(hidden), sort=False).ngroup().to_numpy()
    by_classes = defaultdict(list)
    for name, labels in targets.items():
        by_classes[_classes(labels).tobytes()].append(name)
    for column, cells in rows.items():
        classes = _classes(shown := cell_values(cells))
        for target in by_classes.get(classes.tobytes(), []) if classes.any() else []:
            sizes = np.bincount(classes)
            log_chance = _log_orders(sizes) - math.lgamma(len(classes) + 1)
            if not np.array_equal(shown, targets[target]):
                if _only_repeated_rows(shown, targets[target], len(sizes)):
                    continue
                log_chance += _log_orders(np.bincount(sizes))
            elif by_id and column == target:
                return column, target
            if log_chance < math.log(CHANCE):
                return str(column), target
    return None


def _only_repeated_rows(shown: np.ndarray, target: np.ndarray, distinct: int) -> bool:
    """Whether the target is a quantity that the column does not rank. Both then repeat only where a whole row does."""
    if target.dtype != float or distinct <= len(target) / 2 or not np.any(target % 1):
        return False
    in_order = pd.Series(target[np.argsort(shown)])
    return not (in_order.is_monotonic_increasing or in_order.is_monotonic_decreasing)


def _classes(values: np.ndarray) -> np.ndarray:
    """Numbered as they first appear, so that renaming them changes nothing."""
    return pd.factorize(values, use_na_sentinel=False)[0]


def _log_orders(sizes: np.ndarray) -> float:
    """The logarithm of the number of ways to reorder items within groups of these sizes."""
    return sum(math.lgamma(size + 1) for size in sizes[sizes > 1])
