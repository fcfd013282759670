"""Attempts and tables as plain rows, and as DataFrames."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from mlebench_inspect.reports.analysis.budgets import cost
from mlebench_inspect.reports.analysis.statistics import Estimate
from mlebench_inspect.reports.analysis.tables import Document, ReportTable
from mlebench_inspect.reports.runs.run import MEASURES, Outcome, Run

if TYPE_CHECKING:
    import pandas as pd


def attempt_rows(runs: Sequence[Run]) -> list[dict[str, Any]]:
    return [
        {"run": run.label, "model": run.model, "scaffold": run.scaffold, "edition": run.edition, **_row(outcome)}
        for run in runs
        for outcome in run
    ]


def snapshot_rows(runs: Sequence[Run]) -> list[dict[str, Any]]:
    return [
        {"run": run.label, "competition_id": outcome.competition.id, "seed": outcome.seed, **moment._asdict()}
        | {"any_medal": outcome.competition.medal(moment.score) is not None}
        | ({"usd": None} if outcome.record and cost(outcome.record.spent) is None else {})
        for run in runs
        for outcome in run
        for moment in outcome.history
    ]


def frame(data: list[dict[str, Any]] | dict[str, list]) -> "pd.DataFrame":
    import pandas as pd  # The commands have no need of it.

    return pd.DataFrame(data)


def document_frames(document: Document) -> "dict[str, pd.DataFrame]":
    notes = frame({"note": [*document.findings, *document.notes]})
    return {table.key: _table_frame(table) for table in document.tables} | {"notes": notes}


def _table_frame(table: ReportTable) -> "pd.DataFrame":
    """A rate becomes a column of means and a column `<name>_se`, and `<name>_subset` where it is of a subset."""
    columns: dict[str, list] = {}
    for key in table.columns:
        cells = [row.get(key) for row in table.rows]
        columns[key] = [cell.mean if isinstance(cell, Estimate) else cell for cell in cells]
        if any(isinstance(cell, Estimate) for cell in cells):
            errors = [getattr(cell, "standard_error", None) for cell in cells]
            columns[f"{key}_se"] = [float("nan") if error is None else error for error in errors]
        if any(subsets := [getattr(cell, "subset", None) for cell in cells]):
            columns[f"{key}_subset"] = subsets
    return frame(columns)


def _row(outcome: Outcome) -> dict[str, Any]:
    competition, record = outcome.competition, outcome.record
    spent = record and record.spent
    return {
        "competition_id": competition.id,
        "complexity": competition.complexity,
        "category": competition.category,
        "year": competition.year,
        "seed": outcome.seed,
        "status": outcome.status,
        "score": None if outcome.is_gap else outcome.score,
        "medal": outcome.medal,
        **{measure: bool(outcome.value(measure)) for measure in MEASURES if measure != "percentile"},
        "percentile": None if outcome.is_gap else outcome.placement.percentile,
        **{name: spent and getattr(spent, name) for name in ("seconds", "input_tokens", "output_tokens", "steps")},
        "usd": spent and cost(spent),
        "ended_by": record and record.ended_by,
        "error": outcome.error,
        "flagged": "flagged" in outcome.verdicts.values() if outcome.verdicts else None,
        "leak_open": outcome.leak_open if outcome.conditions else None,
        "source": outcome.source and str(outcome.source),
        "epoch": outcome.epoch if outcome.source else None,
    }
