"""Rows and tables as DataFrames."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from mlebench_inspect.reports.analysis.rows import AttemptRow, SnapshotRow
from mlebench_inspect.reports.analysis.statistics import Estimate
from mlebench_inspect.reports.analysis.tables import Cell, Document, ReportTable

if TYPE_CHECKING:
    import pandas as pd


def rows_frame(rows: Sequence[AttemptRow | SnapshotRow]) -> "pd.DataFrame":
    return _frame([vars(row) for row in rows])


def document_frames(document: Document) -> "dict[str, pd.DataFrame]":
    frames = {table.key: _table_frame(table) for table in document.tables}
    frames["notes"] = _frame({"note": [*document.findings, *document.notes]})
    return frames


def _table_frame(table: ReportTable) -> "pd.DataFrame":
    """A rate becomes a column of means and a column `<name>_se`, and `<name>_subset` where it is of a subset."""
    columns: dict[str, Sequence[Cell]] = {}
    for key in table.columns:
        cells = [row.get(key) for row in table.rows]
        columns[key] = [cell.mean if isinstance(cell, Estimate) else cell for cell in cells]
        if any(isinstance(cell, Estimate) for cell in cells):
            columns[f"{key}_se"] = [_standard_error(cell) for cell in cells]
        subsets = [cell.subset if isinstance(cell, Estimate) else None for cell in cells]
        if any(subsets):
            columns[f"{key}_subset"] = subsets
    return _frame(columns)


def _standard_error(cell: Cell) -> float:
    if isinstance(cell, Estimate) and cell.standard_error is not None:
        return cell.standard_error
    return math.nan


def _frame(data: Sequence[Mapping[str, Cell]] | Mapping[str, Sequence[Cell]]) -> "pd.DataFrame":
    import pandas as pd  # The commands have no need of it.

    return pd.DataFrame(data)
