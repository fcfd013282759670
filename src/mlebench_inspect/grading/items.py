"""Cells that hold a list, such as a mask's runs or an image's boxes, cut into items all at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from mlebench_inspect.grading import compute as pc
from mlebench_inspect.grading.columns import Column, quoted

_BATCH = 1 << 16
_BLOCK_BYTES = 1 << 20


@dataclass(frozen=True)
class Groups:
    """The items of a column, in groups of one size: a group is a run, a box or a point."""

    column: Column
    noun: str
    items: pa.ChunkedArray
    size: int
    counts: np.ndarray
    """The number of groups in each row."""

    @cached_property
    def rows(self) -> np.ndarray:
        """The row of each group."""
        return np.repeat(np.arange(len(self.counts), dtype=np.int32), self.counts)

    def texts(self, field: int) -> pa.ChunkedArray:
        """The item at position `field` of every group, as text."""
        return self.items.take(np.arange(field, len(self.items), self.size))

    def floats(self, field: int) -> np.ndarray:
        """One item of each group as Python's `float` reads it, `nan` and `inf` included."""
        return self._converted(self.texts(field), 1, np.float64, float, "a number")

    def integers(self) -> np.ndarray:
        """All items as Python's `int` reads them, with a row for each group."""
        return self._converted(self.items, self.size, np.int64, int, "an integer").reshape(-1, self.size)

    def refuse_where(self, bad: np.ndarray, problem: str) -> None:
        """Complain about a group that the mask marks, if it marks any. `problem` continues "Its box 3"."""
        if bad.any():
            self._refuse(int(bad.argmax()), problem)

    def _refuse(self, group: int, problem: str) -> None:
        row = self.rows[group]
        self.column.refuse(row, f"Its {self.noun} {group - np.searchsorted(self.rows, row) + 1:,} {problem}")

    def _converted(
        self, texts: pa.ChunkedArray, per_group: int, dtype: type, convert: Callable[[str], Any], kind: str
    ) -> np.ndarray:
        values: np.ndarray = np.empty(len(texts), dtype)
        for start in range(0, len(texts), _BATCH):
            batch = texts.slice(start, _BATCH).combine_chunks()
            if (quick := _cast(batch, dtype)) is not None:
                values[start : start + _BATCH] = quick
                continue
            for position, text in enumerate(batch.to_pylist(), start):
                try:
                    values[position] = convert(text)
                except (ValueError, OverflowError) as error:
                    problem = "too large" if isinstance(error, OverflowError) else f"not {kind}"
                    self._refuse(position // per_group, f"has {quoted(text)}, which is {problem}.")
        return values


def _cast(texts: pa.Array, dtype: type) -> np.ndarray | None:
    """`None` where Arrow cannot read the numbers, or might read what Python does not: `0x1f` and `nan(1)`."""
    letters = _bytes(texts)
    if ((letters | 0x20) == ord("x")).any() or (letters == ord("(")).any():
        return None
    try:
        return texts.cast(pa.from_numpy_dtype(dtype)).to_numpy()
    except pa.ArrowInvalid:
        return None


def _bytes(texts: pa.LargeStringArray) -> np.ndarray:
    _, offsets, content = texts.buffers()
    first, last = np.frombuffer(offsets, np.int64)[[texts.offset, texts.offset + len(texts)]]
    return np.frombuffer(content or b"", np.uint8)[first:last]


def _separators(cells: pa.ChunkedArray) -> int:
    """At least the number of white-space characters: every character outside ASCII counts as one."""
    blocks = (
        content[start : start + _BLOCK_BYTES]
        for content in (_bytes(chunk) for chunk in cells.chunks if len(chunk))
        for start in range(0, len(content), _BLOCK_BYTES)
    )
    return sum(int(np.count_nonzero((block <= ord(" ")) | (block >= 0xC0))) for block in blocks)


def split_groups(
    column: Column, noun: str, fields: str, limit: int, *, single_spaces: bool = False, nothing: str | None = None
) -> Groups:
    """Cut each cell into groups. A missing or blank cell has none.

    Args:
        column: The cells.
        noun: What a group is called in a message.
        fields: The names of a group's items, separated by spaces.
        limit: The most groups that the column may hold. It is checked before anything is cut.
        single_spaces: Whether items are separated by exactly one space, rather than by any white space.
        nothing: A further way to write a cell without groups.
    """
    cells, size = column.cells, len(fields.split())
    if cells.nbytes > limit * size and _separators(cells) > limit * size:
        raise column.origin.error(
            f"Column {quoted(column.name)} is too long: the limit is {limit:,} of `{fields}` in a file. Predict fewer."
        )
    trimmed = pc.utf8_trim_whitespace(cells)
    unused = pc.equal(trimmed, "")
    if nothing is not None:
        unused = pc.or_(unused, pc.equal(cells, nothing))
    cells = pc.if_else(unused, None, cells if single_spaces else trimmed)
    lists = pc.split_pattern(cells, " ") if single_spaces else pc.utf8_split_whitespace(cells)
    items, counts = pc.list_flatten(lists), pc.list_value_length(lists).fill_null(0).to_numpy()
    if single_spaces and (gap := pc.index(pc.binary_length(items), 0).as_py()) >= 0:
        row = int(np.searchsorted(np.cumsum(counts), gap, side="right"))
        column.refuse(row, "It has a leading, trailing or doubled space. Put exactly one space between items.")
    column.refuse_where(counts % size != 0, f"The number of items must be a multiple of {size}: `{fields}`.")
    return Groups(column, noun, items, size, counts // size)
