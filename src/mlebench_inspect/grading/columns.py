"""A column of CSV cells, read as pandas would read it, with complaints that name the line."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Literal, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.grading.threads import side_by_side

Kind = Literal["empty", "integer", "float", "boolean", "text"]

_INTEGER = r"^\s*[+-]?\d+\s*$"
_NUMBER = r"(?i)^\s*[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)\s*$"
_TRUTH_WORD = r"(?i)^(true|false)$"


def quoted(text: str, limit: int = 60) -> str:
    """Text from a file, made short and printable for a message."""
    return repr(text if len(text) <= limit else f"{text[:limit]}...")


def _as_floats(cells: pa.ChunkedArray) -> np.ndarray:
    """Each chunk goes straight to its place, and not through `to_numpy` if it can be helped, which imports pandas."""
    values = np.empty(len(cells))

    def convert(part: tuple[pa.Array, int]) -> None:
        numbers, end = part[0].cast(pa.float64()), part[1]
        plain = numbers.to_numpy(zero_copy_only=False) if numbers.null_count else np.from_dlpack(numbers)
        values[end - len(numbers) : end] = plain

    chunks = [chunk for chunk in cells.chunks if len(chunk)]
    side_by_side(convert, list(zip(chunks, accumulate(map(len, chunks)), strict=True)))
    return values


@dataclass(frozen=True)
class Origin:
    """The file that a column came from."""

    line_of: Callable[[int], int]
    """The line on which a data row begins."""
    error: Callable[[str], MlebenchError]
    width: int = 2
    """The number of its columns."""


@dataclass(frozen=True)
class Column:
    name: str
    whole: pa.ChunkedArray
    """Every cell in file order, as text. An empty cell, or a word such as `NA` or `null`, is null."""
    origin: Origin
    rows: np.ndarray | None = None
    """The positions in the file of the rows selected; `None` is all of them."""
    discreet: bool = False
    """Whether complaints keep quiet about the line, because it would show which rows are scored."""

    @cached_property
    def cells(self) -> pa.ChunkedArray:
        return self.whole if self.rows is None else self.whole.take(self.rows)

    def __len__(self) -> int:
        return len(self.whole if self.rows is None else self.rows)

    def take(self, rows: np.ndarray, *, discreet: bool = False) -> "Column":
        """Select by positions or by a mask."""
        selected = np.arange(len(self.whole)) if self.rows is None else self.rows
        return replace(self, rows=selected[rows], discreet=self.discreet or discreet)

    @cached_property
    def kind(self) -> Kind:
        """The type that pandas infers for the column as the file has it, missing cells aside."""
        filled = self.whole.drop_null()
        if len(filled) == 0:
            return "empty"
        patterns: dict[Kind, str] = {"integer": _INTEGER, "float": _NUMBER, "boolean": _TRUTH_WORD}
        for kind, pattern in patterns.items():
            # The first cells settle most columns.
            if all(pc.all(pc.match_substring_regex(part, pattern)).as_py() for part in (filled[:16], filled)):
                return kind
        return "text"

    def refuse(self, row: int, problem: str) -> NoReturn:
        """Complain about the cell at a position among the selected rows. `problem` is a sentence."""
        if self.discreet:
            raise self.origin.error(f"Column {quoted(self.name)} has a bad cell. {problem}")
        position = int(row if self.rows is None else self.rows[row])
        cell = self.whole[position].as_py()
        content = "is empty or a word for a missing value" if cell is None else f"holds {quoted(cell)}"
        raise self.origin.error(
            f"Line {self.origin.line_of(position)}: column {quoted(self.name)} {content}. {problem}"
        )

    def refuse_where(self, bad: np.ndarray | pa.ChunkedArray, problem: str) -> None:
        """Complain about the earliest line of those that the mask marks, if it marks any."""
        found = np.flatnonzero(np.asarray(bad))
        if len(found):
            self.refuse(found[0] if self.rows is None else found[np.argmin(self.rows[found])], problem)

    def require_filled(self, problem: str = "Every cell needs a value.") -> None:
        if self.cells.null_count:
            self.refuse_where(self.cells.is_null(), problem)

    def floats(self, *, truth_words: bool = True) -> np.ndarray:
        """The cells as float64, NaN where missing. A column wholly of `True` and `False` is 1 and 0."""
        try:
            if self.rows is not None and len(self.rows) == len(self.whole):
                return _as_floats(self.whole)[self.rows]  # numbers are quicker to reorder than text
            return _as_floats(self.cells)
        except pa.ArrowInvalid:
            if truth_words and self.kind == "boolean":
                return _as_floats(pc.equal(pc.utf8_lower(self.cells), "true"))
            numeric = pc.match_substring_regex(self.cells, _NUMBER).fill_null(True)
            self.refuse_where(pc.invert(numeric), "It must be a number, with a point as the decimal mark.")
            return _as_floats(pc.utf8_ltrim(pc.utf8_trim_whitespace(self.cells), "+"))

    def numbers(self, low: float = -np.inf, high: float = np.inf, *, truth_words: bool = True) -> np.ndarray:
        """Finite numbers from `low` to `high`, both included."""
        values = self.floats(truth_words=truth_words)
        self.refuse_where(~np.isfinite(values), "It must be a finite number.")
        bounds = f"at least {low:g}" if high == np.inf else f"from {low:g} to {high:g}"
        self.refuse_where((values < low) | (values > high), f"It must be {bounds}.")
        return values

    def whole_numbers(self) -> np.ndarray:
        """Integers, which may be written `3.0`."""
        values = self.numbers()
        self.refuse_where(values != np.trunc(values), "It must be a whole number: a label, not a probability.")
        self.refuse_where(np.abs(values) >= 2.0**63, "It is too large for a label.")
        return values.astype(np.int64)

    def texts(self, missing: str | None = None) -> list[str]:
        """The cells as written. A missing one becomes `missing`, or is refused where that is `None`."""
        if missing is None:
            self.require_filled()
        return self.cells.fill_null(missing or "").to_pylist()

    def blocks(self) -> list["Column"]:
        """The file's column in the runs of rows that pandas types one by one: 262,144 if there are two columns."""
        size = 1 << (max(2**20 // self.origin.width - 1, 1).bit_length() - 1)
        return [replace(self, whole=self.whole.slice(at, size), rows=None) for at in range(0, len(self.whole), size)]

    def rendered(self, missing: str = "nan") -> pa.ChunkedArray:
        """The text that the reference sees once pandas has typed it: `007` may be `7`, and missing is `nan`."""
        if self.kind == "text" and len(blocks := self.blocks()) > 1:
            whole = pa.chunked_array([chunk for block in blocks for chunk in block.rendered(missing).chunks])
            return whole if self.rows is None else whole.take(self.rows)
        if self.kind in ("text", "empty"):
            return self.cells.fill_null(missing)
        render: Callable[[str], object] = float
        if self.kind == "boolean":
            render = str.capitalize
        elif self.kind == "integer" and not self.whole.null_count:
            # Python's `int` refuses thousands of digits, and pandas leaves such a column as text.
            render = int if pc.max(pc.binary_length(self.whole)).as_py() < 1000 else str
        texts = [missing if cell is None else str(render(cell)) for cell in self.cells.to_pylist()]
        return pa.chunked_array([texts], pa.large_string())
