"""Saying why a file is not the CSV table that was asked for. Most of this runs only once something is wrong."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from mlebench_inspect._util.reading import NotTextError, check_text, decode, text_lines
from mlebench_inspect._util.text import listed
from mlebench_inspect.grading.columns import quoted
from mlebench_inspect.grading.limits import MAX_COLUMNS, MAX_HEADER_BYTES, MAX_SUBMISSION_BYTES

_CHUNK_BYTES = 1 << 18
_SIGNATURES = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\x1f\x8b": "a gzip archive",
    b"PAR1": "a Parquet file",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x93NUMPY": "a NumPy array",
}
_SEPARATORS = {";": "semicolons", "\t": "tabs", "|": "vertical bars", " ": "spaces"}
_DECIMAL = re.compile(r"-?\d+(\.\d+)?(e[+-]?\d+)?", re.IGNORECASE)
_END = "\0"  # a line that no file has, since files with NUL are refused first


def binary_format_problem(path: Path) -> str | None:
    """Names the format, if the file is in a well-known binary one."""
    with path.open("rb") as file:
        start = file.read(8)
    for signature, kind in _SIGNATURES.items():
        if start.startswith(signature):
            return f"The file is binary: {kind}, not CSV text. Save the table as plain CSV."
    return None


def encoding_problem(path: Path) -> str | None:
    """Why the file is not UTF-8 text, or `None` if it is."""
    if problem := binary_format_problem(path):
        return problem
    try:
        with path.open("rb") as file:
            encoding = check_text(file)
    except NotTextError as error:
        return f"Line {error}"
    if encoding != "utf-8":
        return "Line 1: the file is encoded as UTF-16. Save it as UTF-8."
    return None


def records(lines: Iterable[str], **dialect: Any) -> Iterator[tuple[int, int, list[str]]]:
    """First line, last line and cells of each record that is not blank. A quote left open raises `csv.Error`."""
    csv.field_size_limit(min(MAX_SUBMISSION_BYTES, 2**31 - 1))
    reader, first = csv.reader(chain(lines, [_END]), **dialect), 1
    for cells in reader:
        if cells == [_END]:
            return
        if cells and cells[-1].endswith(_END):
            raise csv.Error(f"Line {first}: a quote is opened and never closed. Close it, or double it inside quotes.")
        if len(cells) > 1 or (cells and cells[0].strip(" \t")):
            yield first, reader.line_num, cells
        first = reader.line_num + 1


def _opening_records(path: Path, size: int = MAX_HEADER_BYTES) -> Iterator[tuple[int, int, list[str]]]:
    with path.open("rb") as file:
        opening = decode(file.read(size))
    return records(io.StringIO(opening, newline=""))


def header(path: Path) -> list[str]:
    """The column names. Raises `csv.Error` if there are none, or too many."""
    for _, _, cells in _opening_records(path):
        if len(cells) > MAX_COLUMNS:
            raise csv.Error(f"The header has over {MAX_COLUMNS:,} columns. Use those of the sample submission.")
        return cells
    raise csv.Error("The file is empty. It needs a header line and rows, as in the sample submission.")


def number_columns(path: Path, positions: Collection[int], *, with_point: bool) -> set[int]:
    """Those columns of a file without quotes whose first cells are numbers: `with_point`, not all of them whole.

    Empty unless the header is the first line, so that the caller may skip that line.
    """
    opening = list(islice(_opening_records(path, _CHUNK_BYTES), 20))[:-1]  # the last is cut
    if not opening or opening[0][0] != 1:
        return set()
    columns = {at: [cells[at] for _, _, cells in opening[1:] if at < len(cells)] for at in positions}
    if with_point:
        columns = {at: cells for at, cells in columns.items() if "." in "".join(cells)}
    return {at for at, cells in columns.items() if cells and all(map(_DECIMAL.fullmatch, cells))}


def line_of(path: Path, row: int) -> int:
    """The line on which a data row begins. Rows are counted from 0 and lines from 1."""
    return next(islice(records(text_lines(path)), row + 1, None), (row + 2,))[0]


def all_quoted(names: Sequence[str], most: int = 6) -> str:
    """The first `most` names in quotes, for a message."""
    return listed([quoted(name) for name in names], most)


def header_problem(path: Path, header: Sequence[str], needed: Sequence[str]) -> str | None:
    """Why `header` does not have each of the `needed` columns once, or `None` if it does."""
    missing = [name for name in needed if name not in header]
    repeated = [name for name in needed if header.count(name) > 1]
    if not missing and not repeated:
        return None
    opening = _opening_records(path)
    where = f"Line {next(opening)[0]}:"
    if not missing:
        return f"{where} the header has column {all_quoted(repeated)} more than once. Keep one."
    try:
        later = [(line, cells) for line, _, cells in islice(opening, 20)]
    except csv.Error:
        later = []
    for line, cells in later:
        if set(needed) <= set(cells):
            return f"{where} a title or comment stands above the header, which is on line {line}. Remove it."
    for separator, plural in _SEPARATORS.items():
        if set(missing) & {piece.strip('"') for piece in header[0].split(separator)[:MAX_COLUMNS]} and len(header) == 1:
            return f"{where} the columns are separated by {plural}. Separate them by commas."
    spellings = {name.strip().casefold(): name for name in header}
    for name in missing:
        if (spelled := spellings.get(name.casefold())) is not None:
            return f"{where} column {quoted(spelled)} must be spelled {quoted(name)}: case and spaces count."
    return f"{where} the header lacks column {all_quoted(missing)}. It has {all_quoted(header)}."


def shape_problem(path: Path, width: int) -> str | None:
    """Names the first row that does not have `width` cells or leaves a quote open. `None` if there is none."""
    try:
        for first, last, cells in records(text_lines(path)):
            if len(cells) != width:
                advice = "Give every row one cell for each column, and quote text that holds a comma."
                if last > first:
                    advice = f"It runs on to line {last}, so a quote may be left open."
                return f"Line {first}: the row has {len(cells)} cell(s), but the header has {width}. {advice}"
    except csv.Error as problem:
        return str(problem)
    return None


def may_end_in_open_quote(path: Path, last_cell: str | None) -> bool:
    """Arrow reads an open quote's cell to the end of the file without a word, where pandas refuses it."""
    with path.open("rb") as file:
        size = file.seek(0, 2)
        if last_cell is None:  # a word for a missing value, so a short one
            file.seek(max(size - 12, 0))
            tail = file.read().rpartition(b",")[2]
            return tail.startswith(b'"') and tail.count(b'"') % 2 == 1
        unclosed = b'"' + last_cell.replace('"', '""').encode()
        file.seek(max(size - len(unclosed), 0))
        return file.read() == unclosed
