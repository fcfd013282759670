"""A column of CSV cells, read as pandas would read it, with complaints that name the line."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Literal, NoReturn

import numpy as np
import pyarrow as pa

from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.grading import compute as pc
from mlebench_inspect.grading.cache import Cached, uncached
from mlebench_inspect.grading.threads import pooled_array, side_by_side

Kind = Literal["empty", "integer", "float", "boolean", "text"]

_INTEGER = r"^\s*[+-]?\d+\s*$"
_NUMBER = r"(?i)^\s*[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)\s*$"
_TRUTH_WORD = r"(?i)^(true|false)$"
_BATCH = 1 << 16


def quoted(text: str, limit: int = 60) -> str:
    """Text from a file, made short and printable for a message."""
    return repr(text if len(text) <= limit else f"{text[:limit]}...")


def _as_floats(cells: pa.ChunkedArray) -> np.ndarray:
    """Each chunk goes straight to its place, and not through `to_numpy` if it can be helped, which imports pandas."""
    values = pooled_array(len(cells), np.float64)

    def convert(part: tuple[pa.Array, int]) -> None:
        numbers, end = part
        if numbers.type != pa.float64():
            numbers = numbers.cast(pa.float64())
        plain = numbers.to_numpy(zero_copy_only=False) if numbers.null_count else np.from_dlpack(numbers)
        values[end - len(numbers) : end] = plain

    chunks = [chunk for chunk in cells.chunks if len(chunk)]
    side_by_side(convert, list(zip(chunks, accumulate(map(len, chunks)), strict=True)))
    return values


def _filled(texts: pa.ChunkedArray, missing: str) -> pa.ChunkedArray:
    """`fill_null`, which would copy every chunk, and import pandas to make a scalar of `missing`."""
    buffers = [None, pa.py_buffer(np.array([0, len(missing.encode())], np.int64)), pa.py_buffer(missing.encode())]
    filler = pa.Array.from_buffers(pa.large_string(), 1, buffers)[0]
    return pa.chunked_array([each.fill_null(filler) if each.null_count else each for each in texts.chunks], texts.type)


def _reordered(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    result = pooled_array(len(rows), np.float64)

    def fill(start: int) -> None:
        result[start : start + _BATCH] = values.take(rows[start : start + _BATCH])

    side_by_side(fill, range(0, len(rows), _BATCH))
    return result


def _reordered_texts(texts: pa.ChunkedArray, rows: np.ndarray) -> pa.ChunkedArray:
    """`take`, for texts of which none is missing. Moving fixed-size views of them is over twice as fast."""
    if texts.nbytes >= 2**31 or not len(rows):  # beyond the reach of a view
        return texts.take(rows)
    _, views, *content = texts.combine_chunks().cast(pa.string_view()).buffers()
    words = np.frombuffer(views, np.uint64, 2 * len(texts)).reshape(-1, 2)

    def move(start: int) -> pa.Array:
        moved = words.take(rows[start : start + _BATCH], axis=0)
        buffers = [None, pa.py_buffer(moved), *content]
        return pa.Array.from_buffers(pa.string_view(), len(moved), buffers).cast(pa.large_string())

    return pa.chunked_array(side_by_side(move, range(0, len(rows), _BATCH)))


@dataclass(frozen=True)
class Origin:
    """The file that a column came from."""

    line_of: Callable[[int], int]
    """The line on which a data row begins."""
    error: Callable[[str], MlebenchError]
    width: int = 2
    """The number of its columns."""
    read_as_text: Callable[[str], pa.ChunkedArray] | None = None
    """Reads the named column again, where it was parsed as numbers and its text is needed after all."""
    cached: Cached = uncached


@dataclass(frozen=True)
class Column:
    """One column of a file, or a selection of its rows. Its methods give the cells as one type, or reject the file."""

    name: str
    """As the header has it."""
    parsed: pa.ChunkedArray
    """Every cell in file order: as text, or as float64 if the reader found nothing but finite numbers."""
    origin: Origin
    """The file, which gives a complaint its line and its class of error."""
    rows: np.ndarray | None = None
    """The positions in the file of the rows selected; `None` is all of them."""
    discreet: bool = False
    """Whether complaints keep quiet about the line, because it would show which rows are scored."""

    @cached_property
    def whole(self) -> pa.ChunkedArray:
        """Every cell in file order, as text. An empty cell, or a word such as `NA` or `null`, is null."""
        if self.origin.read_as_text and self.parsed.type == pa.float64():
            return self.origin.read_as_text(self.name)
        return self.parsed

    @cached_property
    def cells(self) -> pa.ChunkedArray:
        """The selected cells, as text."""
        return self.whole if self.rows is None else self.whole.take(self.rows)

    def __len__(self) -> int:
        return len(self.parsed if self.rows is None else self.rows)

    def cached(self, name: str, compute: Callable[[], pa.Table]) -> pa.Table:
        """The result of `compute`. For the answers, it is computed once.

        Args:
            name: Tells this result from the column's others.
            compute: It must depend on this column alone.
        """
        return self.origin.cached(repr((self.name, name)), compute) if self.rows is None else compute()

    def take(self, rows: np.ndarray, *, discreet: bool = False) -> "Column":
        """A selection of the rows.

        Args:
            rows: Positions among the rows selected so far, or a mask.
            discreet: Whether complaints about them keep quiet about the line.
        """
        if self.rows is not None:
            rows = self.rows[rows]
        elif not (isinstance(rows, np.ndarray) and rows.dtype == np.int64):
            rows = np.arange(len(self))[rows]
        return replace(self, rows=rows, discreet=self.discreet or discreet)

    @cached_property
    def kind(self) -> Kind:
        """The type that pandas infers for the column as the file has it, missing cells aside."""
        if self.whole.null_count == len(self.whole):
            return "empty"
        patterns: dict[Kind, str] = {"integer": _INTEGER, "float": _NUMBER, "boolean": _TRUTH_WORD}
        for kind, pattern in patterns.items():
            # The first cells settle most columns.
            matches = (pc.match_substring_regex(part, pattern) for part in (self.whole[:256], self.whole))
            if all(pc.all(each, min_count=0).as_py() for each in matches):
                return kind
        return "text"

    def refuse(self, row: int, problem: str) -> NoReturn:
        """Complain about one cell.

        Args:
            row: Its position among the selected rows.
            problem: A sentence that says what the cell must hold.
        """
        if self.discreet:
            raise self.origin.error(f"Column {quoted(self.name)} has a bad cell. {problem}")
        position = int(row if self.rows is None else self.rows[row])
        cell = self.whole[position].as_py()
        content = "is empty or a word for a missing value" if cell is None else f"holds {quoted(cell)}"
        raise self.origin.error(
            f"Line {self.origin.line_of(position)}: column {quoted(self.name)} {content}. {problem}"
        )

    def refuse_where(self, bad: np.ndarray | pa.ChunkedArray, problem: str) -> None:
        """Complain about the earliest bad cell, if there is one.

        Args:
            bad: A mask over the selected rows.
            problem: A sentence that says what the cell must hold.
        """
        found = np.flatnonzero(np.asarray(bad))
        if len(found):
            self.refuse(found[0] if self.rows is None else found[np.argmin(self.rows[found])], problem)

    def require_filled(self, problem: str = "Every cell needs a value.") -> None:
        """Complain about the first missing cell, if there is one.

        Args:
            problem: A sentence that says what the cell must hold.
        """
        if self.cells.null_count:
            self.refuse_where(self.cells.is_null(), problem)

    def floats(self, *, truth_words: bool = True) -> np.ndarray:
        """The cells as float64, NaN where missing.

        Args:
            truth_words: Whether a column wholly of `True` and `False` is accepted, as 1 and 0.
        """
        try:
            if self.rows is None:
                return _as_floats(self.parsed)
            if self.parsed.type == pa.float64() or len(self.rows) == len(self.parsed):
                return _reordered(_as_floats(self.parsed), self.rows)  # numbers are quicker to reorder than text
            return _as_floats(self.cells)
        except pa.ArrowInvalid:
            if truth_words and self.kind == "boolean":
                return _as_floats(pc.equal(pc.utf8_lower(self.cells), "true"))
            numeric = pc.match_substring_regex(self.cells, _NUMBER).fill_null(True)
            self.refuse_where(pc.invert(numeric), "It must be a number, with a point as the decimal mark.")
            return _as_floats(pc.utf8_ltrim(pc.utf8_trim_whitespace(self.cells), "+"))

    def numbers(self, low: float = -np.inf, high: float = np.inf, *, truth_words: bool = True) -> np.ndarray:
        """The cells as finite numbers.

        Args:
            low: The least that is allowed.
            high: The greatest that is allowed.
            truth_words: Whether a column wholly of `True` and `False` is accepted, as 1 and 0.
        """
        values = self.floats(truth_words=truth_words)
        if self.parsed.type == pa.float64() and (low, high) == (-np.inf, np.inf):
            return values
        least, most = (values.min(), values.max()) if len(values) else (np.nan, np.nan)
        if np.isfinite([least, most]).all() and low <= least and most <= high:
            return values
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
        """The cells as written.

        Args:
            missing: What a missing cell becomes. With `None` it is rejected.
        """
        if missing is None:
            self.require_filled()
        return self.cells.fill_null(missing or "").to_pylist()

    def blocks(self) -> list["Column"]:
        """The file's column in the runs of rows that pandas types one by one: 262,144 if there are two columns."""
        size = 1 << (max(2**20 // self.origin.width - 1, 1).bit_length() - 1)
        origin = replace(self.origin, cached=uncached)
        starts = range(0, len(self.whole), size)
        return [Column(self.name, self.whole.slice(at, size), origin, discreet=self.discreet) for at in starts]

    def rendered(self, missing: str = "nan") -> pa.ChunkedArray:
        """The text that the reference sees once pandas has typed it: `007` may be `7`.

        Args:
            missing: What a missing cell becomes.
        """
        return self.cached(
            f"rendered with {missing!r}", lambda: pa.Table.from_arrays([self._rendered(missing)], ["text"])
        )[0]

    def _rendered(self, missing: str) -> pa.ChunkedArray:
        if self.kind == "text" and len(blocks := self.blocks()) > 1:
            whole = pa.chunked_array([chunk for block in blocks for chunk in block._rendered(missing).chunks])
            return whole if self.rows is None else _reordered_texts(whole, self.rows)
        if self.kind in ("text", "empty"):
            return _filled(self.cells, missing)
        render: Callable[[str], object] = float
        if self.kind == "boolean":
            render = str.capitalize
        elif self.kind == "integer" and not self.whole.null_count:
            # Python's `int` refuses thousands of digits, and pandas leaves such a column as text.
            render = int if pc.max(pc.binary_length(self.whole)).as_py() < 1000 else str
        texts = [missing if cell is None else str(render(cell)) for cell in self.cells.to_pylist()]
        return pa.chunked_array([texts], pa.large_string())
