"""Reading a submission or the answers."""

import csv
import stat
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from mlebench_inspect.errors import DamagedDataError, InvalidSubmissionError, MlebenchError
from mlebench_inspect.grading import diagnosis
from mlebench_inspect.grading.columns import Column, Origin
from mlebench_inspect.grading.limits import MAX_SUBMISSION_BYTES

# What pandas, and so the reference, reads as a missing value, quoted or not.
MISSING_WORDS = (
    *("", "#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN"),
    *("<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"),
)
_BLOCK_BYTES = 4 << 20


@dataclass(frozen=True)
class Table:
    columns: dict[str, Column]

    def __getitem__(self, name: str) -> Column:
        return self.columns[name]

    def __iter__(self) -> Iterator[Column]:
        return iter(self.columns.values())

    def __len__(self) -> int:
        return len(self.first)

    @property
    def first(self) -> Column:
        return next(iter(self))

    def select(self, names: Sequence[str]) -> "Table":
        return Table({name: self[name] for name in names})

    def take(self, rows: np.ndarray, *, discreet: bool = False) -> "Table":
        first = self.first.take(rows, discreet=discreet)
        return Table({each.name: replace(each, rows=first.rows, discreet=first.discreet) for each in self})


@dataclass(frozen=True)
class CsvFile:
    path: Path
    error: Callable[[str], MlebenchError]
    """Says whose fault a complaint about this file is."""

    def header(self) -> list[str]:
        """The column names, after checking that the file is UTF-8 text."""
        if problem := diagnosis.encoding_problem(self.path):
            raise self.error(problem)
        try:
            return diagnosis.header(self.path)
        except csv.Error as problem:
            raise self.error(str(problem)) from None

    def read(self, names: Sequence[str], *, header: Sequence[str] | None = None) -> Table:
        """The columns `names`, as text. Pass `header` where it has been read already."""
        header = header or self.header()
        if problem := diagnosis.header_problem(self.path, header, names):
            raise self.error(problem)
        # Arrow is given names of our own, so that it need not agree with us on empty or repeated ones.
        positions = [header.index(name) for name in names]
        parsed = self._parse(len(header), {*positions, len(header) - 1})
        if parsed.num_rows == 0:
            raise self.error("The file has a header but no rows.")
        origin = Origin(partial(diagnosis.line_of, self.path), self.error, len(header))
        return Table({name: Column(name, parsed[str(at)], origin) for name, at in zip(names, positions, strict=True)})

    def _parse(self, width: int, positions: Collection[int]) -> pa.Table:
        try:
            parsed = self._parse_with_arrow(width, positions, lenient=False)
            if not diagnosis.may_end_in_open_quote(self.path, parsed[str(width - 1)][-1].as_py()):
                return parsed.slice(1)
        except pa.ArrowInvalid:
            pass
        if problem := diagnosis.shape_problem(self.path, width):
            raise self.error(problem)
        try:
            return self._parse_with_arrow(width, positions, lenient=True).slice(1)
        except pa.ArrowInvalid as error:
            raise self.error(f"The file is not a readable CSV table ({str(error)[:200]}).") from None

    def _parse_with_arrow(self, width: int, positions: Collection[int], *, lenient: bool) -> pa.Table:
        """The header comes back as a row. `lenient` is slower, and allows huge cells and lines of only spaces."""
        names = [str(position) for position in positions]
        whole_file = min(self.path.stat().st_size + 2, 2**31 - 2)
        quotes = _has_quotes(self.path)  # without them, Arrow takes a third less time
        with pa.OSFile(str(self.path)) as file:  # given a path, Arrow would unpack a `.gz`
            return arrow_csv.read_csv(
                file,
                arrow_csv.ReadOptions(
                    column_names=[str(position) for position in range(width)],
                    block_size=max(whole_file, _BLOCK_BYTES) if lenient else _BLOCK_BYTES,
                    use_threads=not lenient,
                ),
                arrow_csv.ParseOptions(
                    quote_char='"' if quotes else False,
                    newlines_in_values=quotes,
                    invalid_row_handler=_skip_blank if lenient else None,
                ),
                arrow_csv.ConvertOptions(
                    include_columns=names,
                    column_types=dict.fromkeys(names, pa.large_string()),
                    null_values=MISSING_WORDS,
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )


def _has_quotes(path: Path) -> bool:
    with path.open("rb") as file:
        return any(b'"' in chunk for chunk in iter(partial(file.read, 1 << 18), b""))


def _skip_blank(row: arrow_csv.InvalidRow) -> str:
    return "error" if row.text.strip(" \t") else "skip"


def submission_file(path: Path) -> CsvFile:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise InvalidSubmissionError("The submission must be a regular CSV file, not a folder, pipe or device.")
    if status.st_size > MAX_SUBMISSION_BYTES:
        raise InvalidSubmissionError(
            f"The file has {status.st_size:,} bytes, and the limit is {MAX_SUBMISSION_BYTES:,}. "
            "Write fewer digits, and only the columns of the sample submission."
        )
    return CsvFile(path, InvalidSubmissionError)


def answers_file(path: Path) -> CsvFile:
    def damaged(_detail: str) -> DamagedDataError:
        # The detail could quote an answer.
        return DamagedDataError(f"The answers in {path} are damaged. Run `mlebench verify`, then prepare them again.")

    return CsvFile(path, damaged)
