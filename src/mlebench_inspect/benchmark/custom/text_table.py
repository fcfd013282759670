"""Reading a table as people, spreadsheets and Windows save it."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pandas as pd

from mlebench_inspect._util.text import encoding_of
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.grading import diagnosis
from mlebench_inspect.grading.diagnosis import all_quoted

MAX_TABLE_BYTES = 4 << 30
_BATCH_ROWS, _SEARCHED_ROWS = 50_000, 50
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|summe|gesamt", re.IGNORECASE)

Notify = Callable[[str], None]


def same_name(one: str, other: str) -> bool:
    """Whether two column names are equal but for case and surrounding spaces."""
    return one.strip().casefold() == other.strip().casefold()


def read_text_table(path: Path, key: str, notify: Notify, encoding: str | None = None) -> tuple[pd.DataFrame, str]:
    """The cells as trimmed text, indexed by line number, and the separator. The header is the row that names `key`."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise MlebenchError(f"{path} is larger than {MAX_TABLE_BYTES >> 30} GB. Take a sample of its rows.")
    encoding = encoding or _encoding(path)
    try:
        separator, header_line, header = _find_header(path, encoding, key)
        if header_line > 1:
            notify(f"The header is on line {header_line}; the lines above it are left out.")
        rows = _rows(path, encoding, separator, header_line, header)
        batches = []
        while batch := list(islice(rows, _BATCH_ROWS)):
            batches.append(pd.DataFrame([row for _, row in batch], index=[line for line, _ in batch], dtype="str"))
    except (csv.Error, UnicodeError, LookupError) as error:
        raise MlebenchError(f"{path} cannot be read as a table in {encoding}. {error}") from None
    if not batches:
        raise MlebenchError(f"{path} has a header but no rows.")
    table = _named(pd.concat(batches), header, notify)
    if _TOTAL.fullmatch(table.iloc[-1, 0]) and (table.iloc[:, 0] == table.iloc[-1, 0]).sum() == 1:
        raise MlebenchError(f"{path}, line {table.index[-1]}: this looks like a row of totals. Delete it.")
    return table, separator


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        encoding = encoding_of(file.read(4))
    if encoding == "utf-8-sig" and (problem := diagnosis.encoding_problem(path)):
        raise MlebenchError(f"{path}: {problem} For text in another encoding, name it, as in --encoding cp1252.")
    return encoding


def _records(path: Path, encoding: str, separator: str) -> Iterator[tuple[int, int, list[str]]]:
    with path.open(encoding=encoding, newline="") as lines:
        yield from diagnosis.records(lines, delimiter=separator, skipinitialspace=True)


def _find_header(path: Path, encoding: str, key: str) -> tuple[str, int, list[str]]:
    candidates: list[tuple[str, int, list[str]]] = []
    for separator in ",;\t|":
        with suppress(csv.Error):  # under the wrong separator, quotes may seem open
            for line, _, cells in islice(_records(path, encoding, separator), _SEARCHED_ROWS):
                candidates.append((separator, line, [cell.strip() for cell in cells]))
    if not candidates:
        raise MlebenchError(f"{path} is empty, or opens a quote that it never closes.")
    naming = [each for each in candidates if any(same_name(name, key) for name in each[2])]
    widest = max(naming or candidates, key=lambda each: (sum(map(bool, each[2])), -each[1]))
    if not naming:
        raise MlebenchError(f"{path} has no column {key!r}. Its header seems to be {all_quoted(widest[2], 40)}.")
    return widest


def _rows(
    path: Path, encoding: str, separator: str, header_line: int, header: list[str]
) -> Iterator[tuple[int, list[str]]]:
    width = len(header)
    named = max(position for position, name in enumerate(header, 1) if name)
    for line, _, cells in _records(path, encoding, separator):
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
