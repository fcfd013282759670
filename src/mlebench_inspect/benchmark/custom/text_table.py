"""Reading a table as people, spreadsheets and Windows save it."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import pandas as pd

from mlebench_inspect._util.reading import NotTextError, check_text, text_lines, within_size
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.grading import diagnosis
from mlebench_inspect.grading.diagnosis import all_quoted

MAX_TABLE_BYTES = 4 << 30
"""A text table or an unpacked Parquet file for `mlebench new`, which holds it in memory."""
_BATCH_ROWS, _SEARCHED_ROWS = 50_000, 50
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|summe|gesamt", re.IGNORECASE)

Notify = Callable[[str], None]
_Records = Iterator[tuple[int, int, list[str]]]


def same_name(one: str, other: str) -> bool:
    """Whether two column names are equal but for case and surrounding spaces."""
    return one.strip().casefold() == other.strip().casefold()


def read_text_table(
    path: Path,
    key: str,
    notify: Notify,
    encoding: str | None = None,
    max_bytes: int = MAX_TABLE_BYTES,
    too_large: str = "",
) -> tuple[pd.DataFrame, str]:
    """The cells as trimmed text, indexed by line number, and the separator. The header is the row that names `key`."""
    too_large = too_large or f"{path} is larger than {max_bytes >> 30} GiB. Take a sample of its rows."
    with within_size(path, max_bytes, MlebenchError(too_large)) as file:
        if encoding is None:
            _require_text(path, file)
        records = partial(_records, file, encoding)
        try:
            separator, header_line, header = _find_header(path, records, key)
            if header_line > 1:
                notify(f"The header is on line {header_line}; the lines above it are left out.")
            rows = _rows(path, records(separator), header_line, header)
            batches = []
            while batch := list(islice(rows, _BATCH_ROWS)):
                batches.append(pd.DataFrame([row for _, row in batch], index=[line for line, _ in batch], dtype="str"))
        except (csv.Error, UnicodeError, LookupError) as error:
            named = f" in {encoding}" if encoding else ""
            raise MlebenchError(f"{path} cannot be read as a table{named}. {error}") from None
    if not batches:
        raise MlebenchError(f"{path} has a header but no rows.")
    table = _named(pd.concat(batches), header, notify)
    if _TOTAL.fullmatch(table.iloc[-1, 0]) and (table.iloc[:, 0] == table.iloc[-1, 0]).sum() == 1:
        raise MlebenchError(f"{path}, line {table.index[-1]}: this looks like a row of totals. Delete it.")
    return table, separator


def _require_text(path: Path, file: Path) -> None:
    if problem := diagnosis.binary_format_problem(file):
        raise MlebenchError(f"{path}: {problem}")
    try:
        with file.open("rb") as content:
            check_text(content)
    except NotTextError as error:
        raise MlebenchError(
            f"{path}: Line {error} For text in another encoding, name it, as in --encoding cp1252."
        ) from None


def _records(file: Path, encoding: str | None, separator: str) -> _Records:
    return diagnosis.records(text_lines(file, encoding), delimiter=separator, skipinitialspace=True)


def _find_header(path: Path, records: Callable[[str], _Records], key: str) -> tuple[str, int, list[str]]:
    candidates: list[tuple[str, int, list[str]]] = []
    for separator in ",;\t|":
        with suppress(csv.Error):  # under the wrong separator, quotes may seem open
            for line, _, cells in islice(records(separator), _SEARCHED_ROWS):
                candidates.append((separator, line, [cell.strip() for cell in cells]))
    if not candidates:
        raise MlebenchError(f"{path} is empty, or opens a quote that it never closes.")
    naming = [each for each in candidates if any(same_name(name, key) for name in each[2])]
    widest = max(naming or candidates, key=lambda each: (sum(map(bool, each[2])), -each[1]))
    if not naming:
        raise MlebenchError(f"{path} has no column {key!r}. Its header seems to be {all_quoted(widest[2], 40)}.")
    return widest


def _rows(path: Path, records: _Records, header_line: int, header: list[str]) -> Iterator[tuple[int, list[str]]]:
    width = len(header)
    named = max(position for position, name in enumerate(header, 1) if name)
    for line, _, cells in records:
        row = [cell.strip() for cell in cells]
        if line <= header_line or not any(row) or row == header:
            continue
        if len(row) < named or any(row[width:]):
            raise MlebenchError(
                f"{path}, line {line}: the row has {len(row)} cell(s), but the header has {width}. "
                "Delete it if it is a note, or put quotes around text that holds the separator."
            )
        yield line, row[:width] + [""] * (width - len(row))


def _named(table: pd.DataFrame, header: list[str], notify: Notify) -> pd.DataFrame:
    if repeated := sorted({name for name in header if name and header.count(name) > 1}):
        raise MlebenchError(f"The header has column {all_quoted(repeated)} more than once. Rename one of them.")
    for position, name in enumerate(header):
        if not name and (table[position] != "").any():
            notify(f"Column {position + 1} has no name and is left out. Name it to keep it.")
    return table.set_axis(header, axis=1)[[name for name in header if name]]
