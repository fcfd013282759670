"""Looking for the answers in the training part."""

import hashlib
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from mlebench_inspect.benchmark.competition_checks.agent_view import AgentView
from mlebench_inspect.benchmark.competition_checks.chance import CHANCE, at_least
from mlebench_inspect.benchmark.competition_checks.folder import cell_values
from mlebench_inspect.data.manifest import record_file

_SHARE = 0.02
"""Real data repeats a few items. Twins count from this share of the test items."""
_MOST_COPIES = 8
"""What is there more often is a placeholder, a blank or a category, and no single item."""
_BITS_A_CHARACTER = 3
_FEWEST_PIXELS = 64
_ARRAYS = (".png", ".bmp", ".gif", ".jpg", ".jpeg", ".tif", ".tiff", ".npy")
_DROP_FILES = "Close it with `DropTwins` in a Hiding."
_DROP_ROWS = "Close it with a step of a Hiding that writes the table without those rows."


def answers_in_training(view: AgentView) -> str | None:
    """Where many test items have a twin in the training part, or a file there is their answer."""
    for search in (_twin_files, _twin_rows, _answer_files, _answer_arrays):
        for finding in search(view):
            return f'{finding} To leave it open, declare a KnownIssue with `fails=["answers are not in training"]`.'
    return None


def _are_many(count: int, tested: int) -> bool:
    return count >= max(2, _SHARE * tested)


def _training_files(view: AgentView) -> dict[Hashable, list[str]]:
    """The public files that are no test item's, by content."""
    files = defaultdict(list)
    for name, content in view.folder.contents.items():
        if view.test_item(name) is None:
            files[content].append(name)
    return files


def _twin_files(view: AgentView) -> Iterator[str]:
    """An item counts if each of its files has a twin, since items may well share a calibration file or the like."""
    training, contents = _training_files(view), view.folder.contents
    shared = {(content, Path(name).name) for content, names in training.items() for name in names}
    items = defaultdict(list)
    for name in contents:
        item = view.test_item(name)
        if item == name and (contents[name], Path(name).name) in shared:
            continue  # a file of no id that both parts have is a map, a list of classes or the like
        if item is not None and name not in view.test_rows:
            items[item].append(name)
    owners = Counter(content for names in items.values() for content in {contents[name] for name in names})
    # Made-up data often takes its files from a handful.
    variety = len(training.keys() | owners.keys())
    most = min(_MOST_COPIES, variety / 2)
    rare = {content for content in owners.keys() & training.keys() if owners[content] + len(training[content]) <= most}
    twins = [names[0] for names in items.values() if all(contents[name] in rare for name in names)]
    if _are_many(len(twins), len(items)):
        example = f"{twins[0]} is {training[contents[twins[0]]][0]}"
        yield f"{len(twins):,} of {len(items):,} test items are copies of training files: {example}. {_DROP_FILES}"


def _twin_rows(view: AgentView) -> Iterator[str]:
    for test_name, test in view.test_rows.items():
        for train_name, train in view.training_rows.items():
            features = [name for name in test if name in train and name not in (view.id, *view.targets)]
            if not features:
                continue
            rows = pd.concat([test[features].join(view.answers), train[features + view.targets]], ignore_index=True)
            count = _repeated_rows(rows[features], _row_numbers(rows[view.targets]), len(test))
            if count:
                yield (
                    f"{count:,} of the {len(test):,} rows of {test_name} are also in {train_name}, "
                    f"with the same answer. {_DROP_ROWS}"
                )


def _row_numbers(table: pd.DataFrame) -> np.ndarray:
    """A number from 0 for each row, which equal rows share."""
    values = pd.DataFrame({place: cell_values(cells) for place, (_, cells) in enumerate(table.items())})
    return values.groupby(list(values), sort=False, dropna=False).ngroup().to_numpy()


def _repeated_rows(features: pd.DataFrame, labels: np.ndarray, tested: int) -> int:
    """How many of the first `tested` rows recur among the others with their label, or 0 if chance explains them."""
    rows = _row_numbers(features)
    label_of_twin = pd.Series(labels[tested:]).groupby(rows[tested:]).first().reindex(rows[:tested]).to_numpy()
    repeated = ~np.isnan(label_of_twin) & (np.bincount(rows)[rows[:tested]] <= _MOST_COPIES)
    if not _are_many(repeated.sum(), tested):
        return 0
    repeated &= _bits(features, rows)[:tested] > math.log2(1000 * len(rows))
    if not repeated.any():
        return 0
    same = int(np.sum(repeated & (label_of_twin == labels[:tested])))
    rate = np.mean(np.bincount(labels)[labels[:tested][repeated]]) / len(labels)
    if _are_many(same, tested) and at_least(same, repeated.sum(), rate) < CHANCE:
        return same
    return 0


def _bits(features: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
    """How unlikely it is that another item has a row's features, as if the columns were independent."""
    firsts = np.unique(rows, return_index=True)[1]
    bits = np.zeros(len(firsts))
    for _, cells in features.iloc[firsts].items():
        sharing = cells.map(cells.value_counts()).to_numpy(dtype=float)
        # Counts say nothing of a value that no other row has.
        bits += np.where(sharing > 1, np.log2(len(cells) / sharing), _BITS_A_CHARACTER * cells.map(len).to_numpy())
    return bits[rows]


def _answer_files(view: AgentView) -> Iterator[str]:
    """For answers that are files in `private/`, named by their ids."""
    private = sorted(path for path in view.prepared.private.glob("*/**/*") if path.is_file())
    names = [path.relative_to(view.prepared.root).as_posix() for path in private]
    answers = {name: record_file(view.prepared.root / name) for name in names if view.item_name(name)}
    if answers:
        yield from _given_away(answers, _training_files(view))


def _answer_arrays(view: AgentView) -> Iterator[str]:
    """For answers with a row for each pixel, whose ids are an item's name with one or two numbers after it."""
    values = cell_values(view.answers.iloc[:, 0])
    if values.dtype != float or len(values) < _FEWEST_PIXELS:
        return
    place = re.compile(r"([_-]\d+){1,2}$")
    items = pd.Series(values).groupby(np.array([place.sub("", each) for each in view.answers.index], dtype=object))
    arrays = {
        str(item): items.get_group(item).to_numpy() for item, size in items.size().items() if size >= _FEWEST_PIXELS
    }
    sizes = {array.size for array in arrays.values()}
    training = defaultdict(list)
    for name in view.folder.records if arrays else ():
        if name.startswith("public/") and name.lower().endswith(_ARRAYS) and view.test_item(name) is None:
            for picture in {_picture(array) for array in _arrays(view.folder.root / name, sizes)}:
                training[picture].append(name)
    yield from _given_away({item: _picture(array) for item, array in arrays.items() if np.ptp(array)}, training)


def _arrays(path: Path, sizes: Collection[int]) -> Iterator[np.ndarray]:
    """A file's values by rows and by columns, if it has one of these numbers of them."""
    from PIL import Image

    with suppress(OSError, ValueError, EOFError, Image.DecompressionBombError):  # it may be a placeholder
        if path.suffix == ".npy":
            array = np.load(path, mmap_mode="r")
        else:
            with Image.open(path) as image:
                if image.width * image.height not in sizes:
                    return
                array = np.asarray(image.convert("L"))
        if array.size in sizes:
            yield from (array, array.T)


def _picture(array: np.ndarray) -> Hashable:
    """The same for two arrays that differ only in their scale."""
    return hashlib.sha256(np.unique(array.ravel(), return_inverse=True)[1].tobytes()).digest()


def _given_away(answers: Mapping[str, Hashable], training: dict[Hashable, list[str]]) -> Iterator[str]:
    found = [item for item, content in answers.items() if 0 < len(training.get(content, [])) <= _MOST_COPIES]
    if found and len(found) >= _SHARE * len(answers):
        example = f"{training[answers[found[0]]][0]} is that of {found[0]}"
        yield f"{len(found):,} of {len(answers):,} answers are training files: {example}. {_DROP_FILES}"
