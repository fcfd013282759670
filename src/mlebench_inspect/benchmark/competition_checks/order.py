"""Looking for the answers in the order of the test items."""

import random
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlebench_inspect.benchmark.competition_checks.agent_view import AgentView
from mlebench_inspect.benchmark.competition_checks.chance import CHANCE, Pattern, classes_in_blocks, neighbours_agree
from mlebench_inspect.benchmark.competition_checks.folder import cell_values

_SEEDS = (*range(11), 42, 123, 1234)
_CHANCE = CHANCE / 1000
"""For each order, since about a thousand are tried."""
_MOST_ITEMS = 200_000
_MOST_SOURCE_SIZES = 6
_MOST_TARGETS = 8
_BANDS = 4
_SORTED, _CLUSTERED = 0.8, 1 / 3
"""The strengths from which a pattern is a leak. Much real data drifts a little along its rows."""
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class Order(NamedTuple):
    """An order into which an agent can put the test items, and the pattern that would make it a leak."""

    finding: str
    rows: np.ndarray
    measure: Callable[[np.ndarray], Pattern]
    threshold: float


def revealing_order(view: AgentView) -> str | None:
    """Where the test items are in the order of their answers, or a seed that is easy to guess puts them in it."""
    # A few items can be in any order by chance.
    labellings = [each for each in _labellings(view.answers) if neighbours_agree(np.sort(each)).chance < _CHANCE]
    if not labellings:
        return None
    for order in _orders(view):
        for classes in labellings:
            if _is_leak(order, classes[order.rows]) and not _features_explain(view, order, classes[order.rows]):
                return (
                    f"{order.finding} Close it with a `Shuffle` of the test files and tables in a Hiding. To leave it "
                    'open, declare a KnownIssue with `fails=["order reveals nothing"]`.'
                )
    return None


def _is_leak(order: Order, classes: np.ndarray) -> bool:
    pattern = order.measure(classes)
    return pattern.strength >= order.threshold and pattern.chance < _CHANCE


def _labellings(answers: pd.DataFrame) -> Iterator[np.ndarray]:
    """The answers as classes. Numbers are also cut into a few bands, so that near values count as equal."""
    if len(answers.columns) > 1:
        yield answers.groupby(list(answers), sort=False).ngroup().to_numpy()
    for column in answers.columns[:_MOST_TARGETS]:
        values = cell_values(answers[column])
        classes = pd.factorize(values, use_na_sentinel=False)[0]
        yield classes
        if values.dtype == float and classes.max() >= _BANDS:
            ranks = pd.Series(values).rank(na_option="bottom").to_numpy() - 1
            yield (ranks * _BANDS / len(ranks)).astype(int)


def _orders(view: AgentView) -> Iterator[Order]:
    shown = _shown_orders(view)
    for name, rows in shown.items():
        yield Order(f"{name} are in the order of their answers.", rows, classes_in_blocks, _SORTED)
    yield from _among_training_ids(view)
    for finding, rows in _replays(view, shown):
        yield Order(f"{finding}, and undoing it brings like answers together.", rows, neighbours_agree, _CLUSTERED)


def _shown_orders(view: AgentView) -> dict[str, np.ndarray]:
    """Each distinct order in which an agent finds the items, as rows of the answers."""
    ids = view.answers.index
    listings = {f"The rows of {name}": table.index for name, table in view.test_rows.items()}
    if view.id in view.sample:
        listings = {f"The rows of {view.sample_name}": pd.Index(view.sample[view.id].unique())} | listings
    listings["The test ids"] = pd.Index(_by_number(ids.tolist()))
    orders: dict[str, np.ndarray] = {}
    for name, listing in listings.items():
        rows = ids.get_indexer(listing)
        rows = rows[rows >= 0]
        if len(rows) == len(ids) and not any(np.array_equal(rows, other) for other in orders.values()):
            orders[name] = rows
    return orders


def _by_number(ids: list[str]) -> list[str]:
    """Sorted so that `img_9` comes before `img_10`."""
    return sorted(sorted(ids), key=len)


def _among_training_ids(view: AgentView) -> Iterator[Order]:
    """Where the test ids lie scattered among the training ids, even short stretches of one label show."""
    for name, table in view.training_rows.items():
        if view.id not in table or not view.ids.isdisjoint(table[view.id]):
            continue
        rows = view.answers.index.get_indexer(pd.Index(_by_number([*view.ids, *table[view.id]])))
        gaps = np.diff(np.flatnonzero(rows >= 0))
        if np.mean(gaps > 1) > 0.25:
            finding = f"The test ids lie among those of {name}, and near ids have like answers."
            yield Order(finding, rows[rows >= 0], neighbours_agree, _CLUSTERED)


def _replays(view: AgentView, shown: dict[str, np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
    """For each common way to draw the test items, the order that they would have had in the source."""
    tested = len(view.answers)

    def undone(recipe: str, places: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        for name, rows in shown.items():
            yield f"{name} keep the order of {recipe}", rows[np.argsort(places[:_MOST_ITEMS])]

    numbers = _id_numbers(view)
    for size in _source_sizes(view):
        for seed in _SEEDS:
            for library, order in _shuffles(size, seed):
                recipe = f"a shuffle of {size:,} items by {library} with seed {seed}"
                yield from undone(recipe, order[:tested])
                if size > tested:
                    yield from undone(recipe, order[-tested:])
                for places in numbers:
                    if size > max(tested, places.max()):
                        yield f"The ids number all items after {recipe}", np.argsort(order[places[:_MOST_ITEMS]])
    for labels in _source_labels(view):
        for recipe, places in _stratified_draws(labels, tested):
            yield from undone(recipe, places)


def _id_numbers(view: AgentView) -> list[np.ndarray]:
    """The ids as places in a list, counted from 0 and from 1."""
    if not view.ids_are_integers or max(map(len, view.ids)) > 10:
        return []
    numbers = np.array([int(each) for each in view.answers.index])
    return [numbers - first for first in (0, 1) if numbers.min() >= first]


def _shuffles(size: int, seed: int) -> Iterator[tuple[str, np.ndarray]]:
    yield "the toolkit, scikit-learn or pandas", np.random.RandomState(seed).permutation(size)
    yield "NumPy's `default_rng`", np.random.default_rng(seed).permutation(size)
    if size <= _MOST_ITEMS:  # it is slow
        order = list(range(size))
        random.Random(seed).shuffle(order)
        yield "Python's `random`", np.array(order)


def _source_sizes(view: AgentView) -> list[int]:
    """How many items may have been split: the test items with those of a table or folder, or with all others."""
    tested = len(view.answers)
    others = [name for name in view.folder.main_tables if name != view.sample_name and name not in view.test_rows]
    counts = {len(view.folder.main_tables[name]) for name in others}
    files: Counter[tuple[str, ...]] = Counter()
    for name in view.folder.contents:
        if view.test_item(name) is None:
            *folders, last = re.split("/|::", name)
            files.update((*folders[:depth], last.rpartition(".")[2]) for depth in range(1, len(folders) + 1))
    counts.update(files.values())
    labelled = [len(table) for table in view.training_rows.values()]
    likely = {*sorted(counts)[-_MOST_SOURCE_SIZES:], *labelled, sum(labelled)}
    return [*(tested + count for count in sorted(likely, reverse=True) if count >= tested / 20), tested]


def _source_labels(view: AgentView) -> Iterator[np.ndarray]:
    """The classes of all items, with the training part's read from a table or from the names of folders."""
    if len(view.targets) > 1:
        tables = [table[view.targets] for table in view.training_rows.values()]
        labels, *trained = ((each.isin(["1", "1.0"])).idxmax(axis=1) for each in (view.answers, *tables))
    else:
        labels = view.answers[view.targets[0]]
        trained = [table[view.targets[0]] for table in view.training_rows.values()]
    folders = pd.Series([name.split("/")[-2] for name in view.folder.contents])
    for known in (*trained, folders[folders.isin(labels)]):
        if len(known) and 1 < labels.nunique() <= len(labels) / 2:
            yield pd.factorize(cell_values(pd.concat([labels, known])), sort=True, use_na_sentinel=False)[0]


def _stratified_draws(labels: np.ndarray, tested: int) -> Iterator[tuple[str, np.ndarray]]:
    """Such a draw lists the items by class itself, so the source's order does not matter."""
    from sklearn.model_selection import StratifiedShuffleSplit

    for seed in _SEEDS:
        try:
            _, test = next(
                StratifiedShuffleSplit(1, test_size=tested, random_state=seed).split(labels, np.sort(labels))
            )
        except ValueError:  # some class is too small for it
            return
        yield f"scikit-learn's stratified split with seed {seed}", test


def _features_explain(view: AgentView, order: Order, classes: np.ndarray) -> bool:
    """Whether the order only repeats what the items show anyway: a date, a measurement, or their group."""
    return any(
        _is_sorted_measurement(cells) or _groups_explain(order, classes, cells) for cells in _features(view, order.rows)
    )


def _features(view: AgentView, rows: np.ndarray) -> Iterator[pd.Series]:
    """What is public about the items in these rows. An id such as `page_row_column` names groups too."""
    ids = view.answers.index[rows]
    yield ids.to_series()
    for table in view.test_rows.values():
        yield from (cells for _, cells in table.loc[ids].items())
    yield pd.Series([re.sub(r"[_/-][^_/-]*$", "", each) for each in ids])
    yield pd.Series([re.sub(r"[_/-].*", "", each) for each in ids])


def _is_sorted_measurement(cells: pd.Series) -> bool:
    """Whole numbers may only count the source's rows or groups, so they do not qualify."""
    values = pd.Series(cell_values(cells))
    if values.nunique() < 2 or not (values.is_monotonic_increasing or values.is_monotonic_decreasing):
        return False
    if values.dtype == float:
        return bool((values % 1 > 0).any())
    return all(map(_DATE.match, values))


def _groups_explain(order: Order, classes: np.ndarray, cells: pd.Series) -> bool:
    """Whether each group's items lie together, and neither their order nor that of the groups says more."""
    groups = pd.factorize(cells)[0]
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    if not 1 < len(starts) == groups.max() + 1 < len(groups):
        return False
    mixed = classes[np.lexsort((np.random.RandomState(0).rand(len(groups)), groups))]
    within = order.measure(classes).strength - order.measure(mixed).strength
    return within < order.threshold / 2 and not _is_leak(order, classes[starts])
