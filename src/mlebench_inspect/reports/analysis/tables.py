"""What the analysis hands to the writers: tables of typed cells, with findings and notes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from mlebench_inspect.reports.analysis.budgets import Limit
from mlebench_inspect.reports.analysis.statistics import Estimate
from mlebench_inspect.reports.runs.run import Run

Cell = Estimate | str | int | float | None
Row = dict[str, Cell]
"""Cells by their columns' keys. Only a writer reads them: a value that other code needs by name has a class."""


@dataclass(frozen=True)
class ReportTable:
    key: str
    title: str
    columns: Mapping[str, str]
    """The key of each column in JSON and CSV, and its heading."""
    rows: Sequence[Row]
    caption: str = ""

    def cells(self, row: Row) -> Row:
        """A cell for each column, in their order."""
        return {key: row.get(key) for key in self.columns}

    @cached_property
    def text_columns(self) -> list[str]:
        return [key for key in self.columns if any(isinstance(row.get(key), str) for row in self.rows)]


@dataclass(frozen=True)
class ComparisonTerms:
    measure: str
    at: Limit | None
    ranked: bool
    """False if the conditions of some pair are too unlike for that."""


@dataclass(frozen=True)
class Document:
    """A report or a comparison."""

    title: str
    runs: Sequence[Run]
    """As the tables count them."""
    tables: Sequence[ReportTable]
    notes: Sequence[str] = ()
    findings: Sequence[str] = ()
    terms: ComparisonTerms | None = None

    @property
    def headline(self) -> ReportTable:
        """The table that the findings and notes follow."""
        return self.tables[0]

    @property
    def details(self) -> Sequence[ReportTable]:
        return self.tables[1:]
