"""Reading a submission or the answers.

### What a submission may look like

These forms get the same score as a plain file:

- a UTF-8 byte-order mark, CRLF, quotes, blank lines, and spaces around numbers;
- rows or columns in another order, and extra columns, unless the competition's rules forbid them;
- `007`, `7` or `7.0` for one id, where the answers' ids are numbers.

`NA`, `null`, `None` and pandas' other words for a missing value count as an empty cell, as in the reference.

These are rejected, with the cause and the line:

- semicolons or tabs between columns, a title row, or a header in another case;
- UTF-16, UTF-32 or Latin-1;
- a ragged row, an open quote, and an empty or binary file.

Agents read these messages, so none shows an answer or says which rows are scored. Whether a file is valid depends on
the answers in one competition: h-and-m requires a row for every scored customer, as in the reference. Its message
neither names nor counts them.
"""

import csv
import stat
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from mlebench_inspect.errors import DamagedDataError, InvalidSubmissionError, MlebenchError
from mlebench_inspect.grading import diagnosis
from mlebench_inspect.grading.cache import Cached, uncached
from mlebench_inspect.grading.columns import Column, Origin
from mlebench_inspect.grading.limits import MAX_SUBMISSION_BYTES

# What pandas, and so the reference, reads as a missing value, quoted or not.
MISSING_WORDS = (
    *("", "#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN"),
    *("<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"),
)
_BLOCK_BYTES = 4 << 20
_LARGE_FILE_BYTES = 1 << 20
"""From this size on, faster ways to parse are tried first."""


@dataclass(frozen=True)
class Table:
    """Columns of one file by name, with the same rows selected in each."""

    columns: dict[str, Column]
    """Each column by its name, in order."""

    def __getitem__(self, name: str) -> Column:
        return self.columns[name]

    def __iter__(self) -> Iterator[Column]:
        return iter(self.columns.values())

    def __len__(self) -> int:
        return len(self.first)

    @property
    def first(self) -> Column:
        """The first column."""
        return next(iter(self))

    def select(self, names: Sequence[str]) -> "Table":
        """Some of the columns.

        Args:
            names: Their names, in the order that is wanted.
        """
        return Table({name: self[name] for name in names})

    def take(self, rows: np.ndarray, *, discreet: bool = False) -> "Table":
        """A selection of the rows.

        Args:
            rows: Positions among the rows selected so far, or a mask.
            discreet: Whether complaints about them keep quiet about the line.
        """
        first = self.first.take(rows, discreet=discreet)
        return Table({each.name: replace(each, rows=first.rows, discreet=first.discreet) for each in self})


@dataclass(frozen=True)
class CsvFile:
    """A submission or the answers, read as pandas would read it. What is wrong with it is raised as its `error`."""

    path: Path
    """Where it lies."""
    error: Callable[[str], MlebenchError]
    """Makes the exception for a complaint about this file, which says whose fault it is."""
    cached: Cached = uncached
    """Keeps what is parsed for later gradings. By default nothing is kept."""

    def header(self) -> list[str]:
        """The column names, after checking that the file is UTF-8 text."""
        if problem := diagnosis.encoding_problem(self.path):
            raise self.error(problem)
        try:
            return diagnosis.header(self.path)
        except csv.Error as problem:
            raise self.error(str(problem)) from None

    def read(self, names: Sequence[str], *, header: Sequence[str] | None = None) -> Table:
        """Read some columns. A file that lacks one of them, or has no rows, is rejected.

        Args:
            names: Their names.
            header: The result of `header`, where that has been called already.
        """
        parsed = self.cached(repr(list(names)), lambda: self._read(names, header, numbers=True))
        width = int(parsed.schema.metadata[b"width"])
        columns = dict(zip(names, parsed.columns, strict=True))
        numeric = [name for name, cells in columns.items() if cells.type == pa.float64()]

        @cache
        def texts() -> pa.Table:
            return self.cached(f"text of {numeric}", lambda: self._read(numeric, None, numbers=False))

        def read_as_text(name: str) -> pa.ChunkedArray:
            return texts()[numeric.index(name)]

        origin = Origin(partial(diagnosis.line_of, self.path), self.error, width, read_as_text, self.cached)
        return Table({name: Column(name, cells, origin) for name, cells in columns.items()})

    def _read(self, names: Sequence[str], header: Sequence[str] | None, *, numbers: bool) -> pa.Table:
        header = header or self.header()
        if problem := diagnosis.header_problem(self.path, header, names):
            raise self.error(problem)
        # Arrow is given names of our own, so that it need not agree with us on empty or repeated ones.
        positions, width, quotes = [header.index(name) for name in names], len(header), _has_quotes(self.path)
        large = self.path.stat().st_size >= _LARGE_FILE_BYTES
        parsed = self._parse_with_numbers(width, positions, large) if numbers and not quotes else None
        if parsed is None:
            parsed = self._parse_as_text(width, {*positions, width - 1}, quotes, large)
        if parsed.num_rows == 0:
            raise self.error("The file has a header but no rows.")
        return parsed.select([str(position) for position in positions]).replace_schema_metadata({"width": str(width)})

    def _parse_with_numbers(self, width: int, positions: Collection[int], large: bool) -> pa.Table | None:
        """Parse the columns that begin with numbers straight to numbers, which saves a quarter of the time.

        Gives `None` if there are no such columns, or if anything in the file is unusual. It is then parsed as text.
        """
        # Whole numbers are often ids or labels, whose text a large file would have to be parsed again for.
        decimals = diagnosis.number_columns(self.path, positions, with_point=large)
        if not decimals:
            return None
        types = {position: pa.float64() if position in decimals else pa.large_string() for position in positions}
        try:
            parsed = self._parse_with_arrow(width, types, quotes=False, skip_rows=1, block_bytes=_BLOCK_BYTES // 4)
        except pa.ArrowInvalid:
            return None
        chunks = (chunk for position in decimals for chunk in parsed[str(position)].chunks if len(chunk))
        if any(chunk.null_count or not np.isfinite(np.from_dlpack(chunk)).all() for chunk in chunks):
            return None
        return parsed

    def _parse_as_text(self, width: int, positions: Collection[int], quotes: bool, large: bool) -> pa.Table:
        types = dict.fromkeys(positions, pa.large_string())
        try:
            parsed = self._parse_by_line(width, types) if quotes and large else None
            if parsed is None:
                parsed = self._parse_with_arrow(width, types, quotes=quotes, multiline=quotes)
            if not diagnosis.may_end_in_open_quote(self.path, parsed[str(width - 1)][-1].as_py()):
                return parsed.slice(1)
        except pa.ArrowInvalid:
            pass
        if problem := diagnosis.shape_problem(self.path, width):
            raise self.error(problem)
        try:
            return self._parse_with_arrow(width, types, quotes=quotes, multiline=quotes, lenient=True).slice(1)
        except pa.ArrowInvalid as error:
            raise self.error(f"The file is not a readable CSV table ({str(error)[:200]}).") from None

    def _parse_by_line(self, width: int, types: Mapping[int, pa.DataType]) -> pa.Table | None:
        """Parse a file with quotes as if no cell held a line break, which saves a third. `None` if one may."""
        if (lines := _count_lines(self.path)) is None:
            return None
        try:
            parsed = self._parse_with_arrow(width, types, quotes=True)
        except pa.ArrowInvalid:
            return None
        return parsed if parsed.num_rows == lines else None

    def _parse_with_arrow(
        self,
        width: int,
        types: Mapping[int, pa.DataType],
        *,
        quotes: bool,
        multiline: bool = False,
        skip_rows: int = 0,
        block_bytes: int | None = None,
        lenient: bool = False,
    ) -> pa.Table:
        """The header comes back as a row unless it is skipped. `lenient` allows huge cells and lines of spaces."""
        whole_file = min(self.path.stat().st_size + 2, 2**31 - 2)
        with pa.OSFile(str(self.path)) as file:  # given a path, Arrow would unpack a `.gz`
            return arrow_csv.read_csv(
                file,
                arrow_csv.ReadOptions(
                    column_names=[str(position) for position in range(width)],
                    skip_rows=skip_rows,
                    block_size=max(whole_file, _BLOCK_BYTES) if lenient else block_bytes or _BLOCK_BYTES,
                    use_threads=not lenient,
                ),
                arrow_csv.ParseOptions(
                    quote_char='"' if quotes else False,
                    newlines_in_values=multiline,
                    invalid_row_handler=_skip_blank if lenient else None,
                ),
                arrow_csv.ConvertOptions(
                    include_columns=[str(position) for position in types],
                    column_types={str(position): kind for position, kind in types.items()},
                    null_values=MISSING_WORDS,
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )


def _has_quotes(path: Path) -> bool:
    with path.open("rb") as file:
        return any(b'"' in chunk for chunk in iter(partial(file.read, 1 << 18), b""))


def _count_lines(path: Path) -> int | None:
    """`None` if the file has carriage returns, which end rows too."""
    lines, last = 0, b"\n"
    with path.open("rb") as file:
        while chunk := file.read(1 << 18):
            if b"\r" in chunk:
                return None
            lines, last = lines + int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n"))), chunk[-1:]
    return lines + (last != b"\n")


def _skip_blank(row: arrow_csv.InvalidRow) -> str:
    return "error" if row.text.strip(" \t") else "skip"


def submission_file(path: Path) -> CsvFile:
    """A file whose faults make the submission invalid. One that is too large, or no regular file, is refused now."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise InvalidSubmissionError("The submission must be a regular CSV file, not a folder, pipe or device.")
    if status.st_size > MAX_SUBMISSION_BYTES:
        raise InvalidSubmissionError(
            f"The file has {status.st_size:,} bytes, and the limit is {MAX_SUBMISSION_BYTES:,}. "
            "Write fewer digits, and only the columns of the sample submission."
        )
    return CsvFile(path, InvalidSubmissionError)


def answers_file(path: Path, cached: Cached = uncached) -> CsvFile:
    """A file whose faults mean damaged data. `cached` keeps what is parsed for later gradings."""

    def damaged(_detail: str) -> DamagedDataError:
        # The detail could quote an answer.
        return DamagedDataError(f"The answers in {path} are damaged. Run `mlebench verify`, then prepare them again.")

    return CsvFile(path, damaged, cached)
