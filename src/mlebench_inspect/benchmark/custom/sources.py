"""A user's data as one table of text, with pictures and sounds kept aside.

### The tables that `mlebench new` reads

- Text may be separated by commas, semicolons, tabs or bars, and be UTF-8 or UTF-16. It may have title rows, blank rows,
  spaces around cells and decimal commas. Feature cells are otherwise passed on as written.
- What could be read in two ways is rejected, with the line and the option that settles it: `--encoding`, `--decimal` or
  `--time-format`. A row of totals is rejected too.
- Rows without a target are left out, and a note counts them.
- In Parquet files and Hugging Face data sets, lists become JSON text, and image and audio columns become files. Such a
  column is rejected if it points to any other kind of file on your machine. A data set's class numbers become names.
- Files get new names, because the old ones often tell the label.
"""

import json
import mimetypes
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import pyarrow as pa

from mlebench_inspect._util.network import offline
from mlebench_inspect.benchmark.custom import values
from mlebench_inspect.benchmark.custom.settings import TableSettings
from mlebench_inspect.benchmark.custom.text_table import MAX_TABLE_BYTES, Notify, read_text_table, same_name
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.grading.diagnosis import all_quoted

HUB_PREFIX = "hf:"
_MAGIC = {b"\xff\xd8": ".jpg", b"\x89PNG": ".png", b"RIFF": ".wav", b"fLaC": ".flac", b"OggS": ".ogg"}
_MEDIA = ("image/", "audio/", "video/")

FileReader = Callable[[int], tuple[str, bytes]]
"""Gives the suffix and the content of a row's file."""


@dataclass
class Source:
    """A user's data set, whatever form it came in."""

    table: pd.DataFrame
    """Text, indexed by line or row number. An empty string is a missing value."""
    files: dict[str, FileReader] = field(default_factory=dict)
    """The columns that are files."""

    def column(self, typed: str) -> str:
        """The column that the user means, whatever its case."""
        names = [name for name in self.table.columns if same_name(name, typed)]
        if typed in names or len(names) == 1:
            return typed if typed in names else names[0]
        raise MlebenchError(
            f"There is no column {typed!r}. The columns are {all_quoted(list(self.table.columns), 40)}."
        )


def read_source(settings: TableSettings, notify: Notify) -> Source:
    """Read the text table, Parquet file or Hugging Face data set that `settings` names."""
    path = Path(settings.source).expanduser()
    if settings.source.startswith(HUB_PREFIX) or path.is_dir():
        source = _from_arrow(_hub_table(settings), Path())
    elif not path.is_file():
        raise MlebenchError(f"There is no file {path}. For a data set on the Hugging Face Hub, write {HUB_PREFIX}NAME.")
    elif path.suffix.lower() in (".parquet", ".pq"):
        source = _from_arrow(_parquet_table(path), path.parent)
    else:
        source = Source(read_numbers_table(path, settings.target, settings, notify))
    for name in map(source.column, settings.file_columns):
        source.files[name] = _path_reader(source.table[name], path.parent)
    return source


def read_numbers_table(path: Path, key: str, settings: TableSettings, notify: Notify) -> pd.DataFrame:
    """A text table whose numbers have a decimal point."""
    table, separator = read_text_table(path, key, notify, settings.encoding)
    decimal = settings.decimal
    if decimal is None and separator != "," and any(values.shows_decimal_commas(table[name]) for name in table):
        notify("Numbers are read with a decimal comma. If that is wrong, pass --decimal .")
        decimal = ","
    if decimal:
        table = table.apply(values.plain_numbers, decimal=decimal)
    return table.rename_axis("Line")


def _parquet_table(path: Path) -> pa.Table:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(path)
        groups = (file.metadata.row_group(number) for number in range(file.num_row_groups))
        if sum(group.total_byte_size for group in groups) > MAX_TABLE_BYTES:
            raise MlebenchError(f"{path} unpacks to over {MAX_TABLE_BYTES >> 30} GiB. Take a sample of its rows.")
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise MlebenchError(f"{path} is not a readable Parquet file ({error}). Write it again.") from None
    return table.select([name for name in table.column_names if not name.startswith("__index_level_")])


def _hub_table(settings: TableSettings) -> pa.Table:
    import datasets

    name = os.path.expanduser(settings.source.removeprefix(HUB_PREFIX))  # noqa: PTH111
    if offline() and not Path(name).is_dir():
        raise MlebenchError(f"MLEBENCH_OFFLINE forbids downloading {name}. Unset it, or give a local folder.")
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False  # a local folder must cause no request
    try:
        dataset = datasets.load_dataset(name, settings.hf_config, split=settings.hf_split)
    except Exception as error:  # the library has no common base class
        raise MlebenchError(f"Could not load {name}: {error} Check the name, --hf-config and --hf-split.") from error
    table = dataset.with_format("arrow")[:]
    for position, (column, feature) in enumerate(dataset.features.items()):
        if isinstance(feature, datasets.ClassLabel):
            labels = [None if code is None or code < 0 else feature.names[code] for code in table[column].to_pylist()]
            table = table.set_column(position, column, pa.array(labels, pa.string()))
    return table


def _from_arrow(table: pa.Table, beside: Path) -> Source:
    columns, files = {}, {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_struct(column.type) and set(column.type.names) == {"bytes", "path"}:
            files[name] = _embedded_reader(name, column, beside)
            column = pa.nulls(len(column), pa.string())
        elif pa.types.is_nested(column.type):
            column = pa.array([None if cell is None else json.dumps(cell, default=str) for cell in column.to_pylist()])
        try:
            columns[name] = column.cast(pa.large_string()).fill_null("").to_pandas()
        except pa.ArrowException:
            raise MlebenchError(f"Column {name!r} holds {column.type}, which a table cannot. Remove it.") from None
    return Source(pd.DataFrame(columns, dtype="str").set_axis(pd.RangeIndex(1, len(table) + 1, name="Row")), files)


def _embedded_reader(name: str, column: pa.ChunkedArray, beside: Path) -> FileReader:
    def read(row: int) -> tuple[str, bytes]:
        cell = column[row - 1].as_py() or {}
        path = Path(cell.get("path") or "")
        content = cell.get("bytes") or _media_file(beside, path, f"Row {row}: column {name!r}")
        return path.suffix.lower() or _suffix_by_content(content), content

    return read


def _media_file(beside: Path, path: Path, cell: str) -> bytes:
    """A stranger's data set could name any file of this machine, such as `.env`, and agents would get it."""
    try:
        if not (beside / path).is_file():  # A pipe or a device may never end.
            raise FileNotFoundError
        content = (beside / path).read_bytes()
    except OSError:
        raise MlebenchError(f"{cell} has no readable file. Remove the row.") from None
    if not (_suffix_by_content(content) or (mimetypes.guess_type(path.name, strict=False)[0] or "").startswith(_MEDIA)):
        raise MlebenchError(
            f"{cell} points to {str(path)!r} on this machine, which is no picture or sound. Remove the row."
        )
    return content


def _suffix_by_content(content: bytes) -> str:
    return next((suffix for magic, suffix in _MAGIC.items() if content.startswith(magic)), "")


def _path_reader(column: pd.Series, beside: Path) -> FileReader:
    def read(row: int) -> tuple[str, bytes]:
        path = beside / column[row].replace("\\", "/")
        if not path.is_file():
            values.refuse(column, column.index == row, f"There is no such file. Paths start at {beside.absolute()}.")
        return path.suffix.lower(), path.read_bytes()

    return read
