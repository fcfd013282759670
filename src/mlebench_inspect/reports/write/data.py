"""A report as CSV and as JSON, with its numbers unrounded.

### A report as JSON, CSV or LaTeX

- JSON has `format` (4), `package_version`, `findings`, `notes`, `tables` with each seed's rate, `runs` with their
  settings, and `attempts` with the columns of `attempts_df`. The key `scaffold` holds the solver's name.
- CSV has the columns `table,run,row,measure,value,standard_error,subset`. The findings and notes come last.
- LaTeX has the notes under the first table. It compiles as it is, or as part of a paper that loads `booktabs` and
  `graphicx`. A character that pdfLaTeX lacks is written as its code point.
"""

import csv
import io
import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import NamedTuple

from mlebench_inspect._util.text import printable
from mlebench_inspect._version import __version__
from mlebench_inspect.reports.analysis.rows import attempt_rows
from mlebench_inspect.reports.analysis.statistics import Estimate
from mlebench_inspect.reports.analysis.tables import Cell, Document, ReportTable, Row

REPORT_FORMAT = 4


class _CsvLine(NamedTuple):
    table: str
    run: str | None
    row: str
    measure: str | None = None
    value: float | None = None
    standard_error: float | None = None
    subset: str | None = None


def as_csv(document: Document) -> str:
    """One number to a line, so that every table fits the same columns."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_CsvLine._fields)
    for table in document.tables:
        for row in table.rows:
            writer.writerows(_csv_lines(table, row))
    writer.writerows(_CsvLine("findings", None, _inert(finding)) for finding in document.findings)
    writer.writerows(_CsvLine("notes", None, _inert(note)) for note in document.notes)
    return text.getvalue()


def _csv_lines(table: ReportTable, row: Row) -> Iterator[_CsvLine]:
    run = _inert(row.get("run") or "")
    name = _inert("; ".join(str(row[key]) for key in table.text_columns if key != "run"))
    for key, cell in table.cells(row).items():
        if isinstance(cell, Estimate):
            yield _CsvLine(table.key, run, name, key, cell.mean, cell.standard_error, cell.subset)
        elif isinstance(cell, int | float):
            yield _CsvLine(table.key, run, name, key, cell)
    if len(table.text_columns) == len(table.columns):
        yield _CsvLine(table.key, run, name)


def _inert(cell: Cell) -> str:
    """A spreadsheet would run a name that starts like a formula."""
    text = printable(str(cell))
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def as_json(document: Document) -> str:
    """With the runs and their attempts, from which every rate can be worked out again."""
    content: dict[str, object] = {
        "format": REPORT_FORMAT,
        "package_version": __version__,
        "findings": document.findings,
        "notes": document.notes,
        "tables": {table.key: [table.cells(row) for row in table.rows] for table in document.tables},
    }
    if document.terms:
        content.update(vars(document.terms))
    content["runs"] = [
        {"run": run.label, "model": run.model, "scaffold": run.scaffold, "settings": run.settings}
        for run in document.runs
    ]
    content["attempts"] = [vars(row) for row in attempt_rows(document.runs)]
    return json.dumps(content, indent=1, default=asdict, allow_nan=False) + "\n"
