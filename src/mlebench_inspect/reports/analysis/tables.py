"""Tables and notes, and their forms as text, Markdown, CSV and JSON."""

import csv
import io
import json
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from mlebench_inspect._util.terminal import text_table
from mlebench_inspect._util.text import printable
from mlebench_inspect._version import __version__
from mlebench_inspect.reports.analysis.statistics import Estimate
from mlebench_inspect.reports.runs.run import Run

REPORT_FORMAT = 2

Cell = Estimate | str | int | float | None
Row = dict[str, Any]
"""Cells by their columns' keys."""


@dataclass(frozen=True)
class ReportTable:
    key: str
    title: str
    columns: Mapping[str, str]
    """The key of each column in JSON and CSV, and its heading."""
    rows: Sequence[Row]
    caption: str = ""

    @cached_property
    def text_columns(self) -> list[str]:
        return [key for key in self.columns if any(isinstance(row.get(key), str) for row in self.rows)]


@dataclass(frozen=True)
class Document:
    title: str
    runs: Sequence[Run]
    """As the tables count them."""
    tables: Sequence[ReportTable]
    """The first is the headline, which the findings and notes follow."""
    notes: Sequence[str] = ()
    findings: Sequence[str] = ()
    data: Mapping[str, Any] = field(default_factory=dict)
    """What only JSON carries."""


def shown(cell: Cell) -> str:
    if cell is None:
        return "–"
    if isinstance(cell, float):
        return f"{cell:.2g}" if 0 < abs(cell) < 0.005 else f"{cell:,.2f}"
    return f"{cell:,}" if isinstance(cell, int) else printable(str(cell))


def as_text(document: Document) -> str:
    return _blocks(document, table_as_text, paragraph_as_text)


def table_as_text(table: ReportTable) -> str:
    rows = ([shown(row.get(key)) for key in table.columns] for row in table.rows)
    numbers = [number for number, key in enumerate(table.columns) if key not in table.text_columns]
    text = text_table(list(table.columns.values()), rows, right=numbers)
    return f"{table.title}\n{text}" + (f"\n{paragraph_as_text(table.caption)}" if table.caption else "")


def paragraph_as_text(text: str, bullet: str = "") -> str:
    indents = {"initial_indent": bullet, "subsequent_indent": " " * len(bullet)}
    return textwrap.fill(printable(text), 118, break_long_words=False, break_on_hyphens=False, **indents)  # type: ignore[arg-type]


def as_markdown(document: Document) -> str:
    def paragraph(text: str, bullet: str = "") -> str:
        return bullet + _escaped(text)

    def table(table: ReportTable) -> str:
        head = map(_escaped, table.columns.values())
        body = [[_escaped(shown(row.get(key))) for key in table.columns] for row in table.rows]
        rule = ["---" if column in table.text_columns else "---:" for column in table.columns]
        text = "\n".join(f"| {' | '.join(line)} |" for line in (head, rule, *body))
        return f"## {table.title}\n\n{text}" + (f"\n\n{paragraph(table.caption)}" if table.caption else "")

    return f"# {document.title}\n\n{_blocks(document, table, paragraph)}"


def as_csv(document: Document) -> str:
    """One number to a line, so that every table fits the same columns."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["table", "run", "row", "measure", "value", "standard_error", "subset"])
    for table in document.tables:
        for row in table.rows:
            run = _inert(row.get("run") or "")
            name = _inert("; ".join(str(row[key]) for key in table.text_columns if key != "run"))
            for key in table.columns:
                cell = row.get(key)
                if isinstance(cell, Estimate):
                    writer.writerow([table.key, run, name, key, cell.mean, cell.standard_error, cell.subset])
                elif isinstance(cell, int | float):
                    writer.writerow([table.key, run, name, key, cell, None, None])
            if len(table.text_columns) == len(table.columns):
                writer.writerow([table.key, run, name, None, None, None, None])
    for kind, lines in (("findings", document.findings), ("notes", document.notes)):
        writer.writerows([kind, None, _inert(line), None, None, None, None] for line in lines)
    return text.getvalue()


def as_json(document: Document) -> str:
    tables = {
        table.key: [{key: row.get(key) for key in table.columns} for row in table.rows] for table in document.tables
    }
    words = {"findings": document.findings, "notes": document.notes}
    content = {"format": REPORT_FORMAT, "package_version": __version__, **words, "tables": tables, **document.data}
    return json.dumps(content, indent=1, default=asdict, allow_nan=False) + "\n"


def _blocks(document: Document, table: Callable[[ReportTable], str], paragraph: Callable[..., str]) -> str:
    headline, *others = map(table, document.tables)
    notes = "\n".join(paragraph(note, "- ") for note in document.notes)
    return "\n\n".join(filter(None, [headline, *map(paragraph, document.findings), notes, *others])) + "\n"


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]|$~#])", r"\\\1", printable(text)).replace("&", "&amp;").replace("<", "&lt;")


def _inert(cell: Cell) -> str:
    """A spreadsheet would run a name that starts like a formula."""
    text = printable(str(cell))
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
