"""Reading the files and tables of a prepared folder, or of its hidden copy."""

import io
import json
import logging
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from mlebench_inspect._util.disk import files_below
from mlebench_inspect.benchmark.competition_checks.submissions import read_cells
from mlebench_inspect.data.archives import read_chunks
from mlebench_inspect.data.manifest import record_file

logger = logging.getLogger(__name__)

MAX_TABLE_BYTES = 1 << 30
"""A table that `check_competition` searches for leaks. A larger one is skipped, with a warning."""
_TABLES = (".csv", ".tsv", ".parquet", ".json", ".jsonl")
_MOST_MAIN_TABLES = 20
"""A folder with more tables has one for each item."""


class Folder:
    """Names are as in `Output`, such as `public/test.zip::1.jpg`."""

    def __init__(self, root: Path) -> None:
        self.root = root
        names = [*files_below(root, "public"), *files_below(root, "private")]
        self.records = {name: record_file(root / name) for name in sorted(names) if name != "public/description.md"}

    def differences(self, other: "Folder") -> list[str]:
        """The files that only one of the two has, or whose content differs."""
        names = self.records.keys() | other.records.keys()
        return sorted(name for name in names if self._comparable(name) != other._comparable(name))

    def _comparable(self, name: str) -> object:
        """py7zr gives each member the time of day, so the bytes of a 7z always differ."""
        if name in self.records and name.endswith(".7z"):
            return list(_members(self.root / name)) or self.records[name]
        return self.records.get(name)

    @cached_property
    def contents(self) -> dict[str, Hashable]:
        """Each public file, or for an archive each member, with a value that equal contents share."""
        contents: dict[str, Hashable] = {}
        for name, record in self.records.items():
            if name.startswith("public/"):
                members = {f"{name}::{member}": content for member, content in _members(self.root / name)}
                contents |= members or {name: record}
        return contents

    def tables(self) -> Iterator[tuple[str, pd.DataFrame]]:
        """Every public table, with its cells as text."""
        for name, size in self._table_sizes.items():
            if size > MAX_TABLE_BYTES:
                logger.warning("%s is over 1 GiB and is not searched. Check a miniature of the download too.", name)
            elif name in self.main_tables:
                yield name, self.main_tables[name]
            else:
                yield from self._read(name)

    @cached_property
    def main_tables(self) -> dict[str, pd.DataFrame]:
        """The public tables that list items, as opposed to those that are an item's data."""
        crowding = Counter(name.rpartition("/")[0] for name in self._table_sizes)
        namesakes = Counter(name.rpartition("/")[2] for name in self._table_sizes)
        tables: dict[str, pd.DataFrame] = {}
        for name, size in self._table_sizes.items():
            parent, _, last = name.rpartition("/")
            if size <= MAX_TABLE_BYTES and max(crowding[parent], namesakes[last]) <= _MOST_MAIN_TABLES:
                tables.update(self._read(name))
        return tables

    @cached_property
    def _table_sizes(self) -> dict[str, int]:
        sizes = {}
        for name, record in self.records.items():
            if not name.startswith("public/"):
                continue
            sizes[name] = record.size
            if _is_zip(self.root / name):
                with zipfile.ZipFile(self.root / name) as archive:
                    sizes |= {f"{name}::{member.filename}": member.file_size for member in archive.infolist()}
        return {name: size for name, size in sizes.items() if name.lower().endswith(_TABLES)}

    def _read(self, name: str) -> Iterator[tuple[str, pd.DataFrame]]:
        outer, _, member = name.partition("::")
        if member:
            with zipfile.ZipFile(self.root / outer) as archive:
                yield from _parsed(name, io.BytesIO(archive.read(member)))
        else:
            with (self.root / name).open("rb") as file:
                yield from _parsed(name, file)


def cell_values(column: pd.Series) -> np.ndarray:
    """As numbers where they all are, so that `1` and `1.0` are equal."""
    try:
        return column.to_numpy(dtype=float)
    except ValueError:
        return column.to_numpy(dtype=object)


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and zipfile.is_zipfile(path)


def _members(path: Path) -> Iterator[tuple[str, Hashable]]:
    """The files of an archive, each with its size and CRC-32. Any other file has none."""
    if _is_zip(path):
        with zipfile.ZipFile(path) as archive:
            yield from ((each.filename, (each.file_size, each.CRC)) for each in archive.infolist() if not each.is_dir())
    elif path.name.endswith((".tar", ".tar.gz", ".tgz")) and tarfile.is_tarfile(path):
        with tarfile.open(path) as tar:
            for member in tar:
                content = tar.extractfile(member)
                if content:
                    yield member.name, (member.size, _crc(content))
    elif path.suffix == ".7z":
        import py7zr

        if py7zr.is_7zfile(path):
            with py7zr.SevenZipFile(path) as seven_zip:
                files = [each for each in seven_zip.list() if not each.is_directory]
            yield from ((each.filename, (each.uncompressed, each.crc32)) for each in files)


def _crc(content: IO[bytes]) -> int:
    crc = 0
    for chunk in read_chunks(content):
        crc = zlib.crc32(chunk, crc)
    return crc


def _parsed(name: str, file: IO[bytes]) -> Iterator[tuple[str, pd.DataFrame]]:
    suffix = Path(name).suffix.lower()
    with suppress(ValueError, TypeError):  # not every file with such a name is a table
        if suffix in (".csv", ".tsv"):
            yield name, read_cells(file, sep="\t" if suffix == ".tsv" else ",")
        elif suffix == ".parquet":
            table = pd.read_parquet(file)
            yield name, table.reset_index(drop=table.index.names == [None]).map(str)
        elif suffix == ".jsonl":
            yield name, pd.read_json(file, lines=True, dtype=False).map(str)
        else:
            yield from _json_tables(name, file.read())


def _json_tables(name: str, text: bytes) -> Iterator[tuple[str, pd.DataFrame]]:
    """The whole document, or else each list of records in it, as COCO's format has them."""
    document = json.loads(text)
    lists = {}
    if isinstance(document, dict):
        lists = {key: rows for key, rows in document.items() if isinstance(rows, list) and _are_records(rows)}
    for key, rows in lists.items():
        yield f"{name} ({key})", pd.DataFrame(rows).map(str)
    if not lists:
        yield name, pd.read_json(io.BytesIO(text), dtype=False).map(str)


def _are_records(rows: list[object]) -> bool:
    return bool(rows) and all(isinstance(row, dict) for row in rows)
