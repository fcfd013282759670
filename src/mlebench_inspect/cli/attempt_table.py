"""The medal table that `run` and `regrade` print."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from mlebench_inspect._util.text import printable
from mlebench_inspect.attempts.record import AttemptRecord
from mlebench_inspect.grading.medals import medal_won


def print_attempts(title: str, attempts: Sequence[AttemptRecord]) -> None:
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column("competition", overflow="fold")
    for name in ("seed", "status", "score", "bronze at", "medal", "percentile"):
        table.add_column(name, justify="left" if name in ("status", "medal") else "right", no_wrap=True)
    attempts = sorted(attempts, key=lambda attempt: (attempt.competition_id, attempt.own_seed))
    for attempt in attempts:
        table.add_row(*map(_cell, _values(attempt)))
    console = Console(highlight=False)
    console.print(Text(printable(title), style="table.title"), soft_wrap=True)  # A table would wrap its own title.
    console.print(table)
    lines = []
    for attempt in attempts:
        remarks = [text for text in (attempt.error, *attempt.notes) if text]
        lines += [f"{attempt.competition_id}, seed {attempt.own_seed}: {text}" for text in remarks]
    if any(attempt.medal_source not in (None, "kaggle", "leaderboard") for attempt in attempts):
        lines.append("These thresholds are not from a Kaggle leaderboard: no person competed for these medals.")
    for line in lines:
        console.print(Text(printable(line)), soft_wrap=True)


def _values(attempt: AttemptRecord) -> list[object]:
    report = attempt.report
    values = [attempt.competition_id, attempt.own_seed, attempt.status, report["score"], report.get("bronze_threshold")]
    if attempt.status != "graded":
        return [*values, None, None]
    return [*values, medal_won(report), report.get("percentile")]


def _cell(value: object) -> Text:
    if isinstance(value, float):
        return Text(f"{value:.5f}".rstrip("0").rstrip("."))
    return Text("-" if value is None else str(value))
