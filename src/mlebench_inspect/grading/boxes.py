"""Labelled boxes and points, of all rows together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from mlebench_inspect.grading import compute as pc
from mlebench_inspect.grading.columns import Column
from mlebench_inspect.grading.items import Groups, split_groups
from mlebench_inspect.grading.limits import MAX_BOXES


@dataclass(frozen=True)
class Boxes:
    """In the order in which they were written."""

    rows: np.ndarray
    """Each box's image, as its position in the answers."""
    labels: np.ndarray
    """Classes as numbers from 0. One that the answers do not have is -1."""
    values: np.ndarray
    """A line of numbers for each box."""

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, selected: np.ndarray) -> "Boxes":
        """Select boxes by positions or by a mask."""
        return Boxes(self.rows[selected], self.labels[selected], self.values[selected])

    def ranked(self) -> "Boxes":
        """By falling confidence, which is the first number. Ties keep their order."""
        return self.take(np.argsort(-self.values[:, 0], kind="stable"))

    @property
    def keys(self) -> np.ndarray:
        """Equal where image and class are, and ordered by them."""
        return (self.rows.astype(np.int64) << 32) + self.labels


def contests(truth: Boxes, predicted: Boxes) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each image and class in the answers, the positions of its true boxes and of its predicted ones, rising."""
    keys = np.unique(truth.keys)

    def positions(boxes: Boxes) -> Iterator[np.ndarray]:
        order = np.argsort(boxes.keys, kind="stable")
        firsts, lasts = np.searchsorted(boxes.keys[order], [keys, keys + 1]).tolist()
        return (order[first:last] for first, last in zip(firsts, lasts, strict=True))

    return zip(positions(truth), positions(predicted), strict=True)


@dataclass(frozen=True)
class BoxLists:
    """A column's boxes as they were written, for checks that name the line."""

    groups: Groups
    names: pa.ChunkedArray
    values: np.ndarray

    @classmethod
    def read(cls, column: Column, fields: str, *, noun: str = "box", single_spaces: bool = False) -> "BoxLists":
        """`fields` names the items of a box: `class` is any text, and the others are numbers."""
        groups, names = split_groups(column, noun, fields, MAX_BOXES, single_spaces=single_spaces), fields.split()
        values = np.column_stack([groups.floats(at) for at, name in enumerate(names) if name != "class"])
        return cls(groups, groups.texts(names.index("class")), values)

    def labels(self, classes: Sequence[str]) -> np.ndarray:
        """Each box's position in `classes`, or -1."""
        return pc.index_in(self.names, pa.array(classes, pa.large_string())).fill_null(-1).to_numpy()

    def against(self, truth: "BoxLists") -> tuple[Boxes, Boxes]:
        """The true boxes and these, with the same numbers for the same classes."""
        classes = truth.names.unique().to_pylist()
        return (
            Boxes(truth.groups.rows, truth.labels(classes), truth.values),
            Boxes(self.groups.rows, self.labels(classes), self.values),
        )
