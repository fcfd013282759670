"""The words under a score in `inspect view`."""

from mlebench_inspect._util.text import counted, listed
from mlebench_inspect.attempts.failures import main_cause, step_failures
from mlebench_inspect.attempts.record import ENTRY_STAGE, AttemptRecord
from mlebench_inspect.benchmark.grade import Report
from mlebench_inspect.grading.medals import medal_won

_SHOWN_ENTRIES = 30
_ENDINGS = {
    "time": "The time limit ended the attempt.",
    "tokens": "The token limit ended the attempt.",
    "cost": "The cost limit ended the attempt.",
    "steps": "The attempt used all its steps.",
    "other": "A limit or an operator ended the attempt.",
}


def explain(record: AttemptRecord, metric: str) -> str:
    report = Report(**record.report)
    parts = []
    if record.error:
        parts.append(f"Error, not the agent's failure: {record.error}")
        if report.status in ("graded", "invalid"):
            parts.append("It earns nothing until a retry finishes it. What follows is for its last saved file.")
    if report.status == "graded":
        parts.append(_standing(report, metric))
    elif report.status == "invalid":
        parts.append(f"The submission is invalid. {report.error}")
    elif not record.error:
        parts.append("The agent left no submission.")
    if record.status in ("invalid", "no_submission"):
        parts.append(f"Main cause: {main_cause(record)}.")
    failed = [f"{cause} ({count:,})" for cause, count in step_failures(record).items()]
    if failed:
        parts.append(f"Failed steps: {listed(failed)}.")
    sources = {"kaggle": "", "leaderboard": " (from a leaderboard's file)", "given": " (as given)"}
    source = sources.get(str(record.medal_source), f" (from the {record.medal_source}, not from Kaggle's teams)")
    parts.append(
        f"Thresholds{source}: gold {_number(report.gold_threshold)}, silver {_number(report.silver_threshold)}, "
        f"bronze {_number(report.bronze_threshold)}, median {_number(report.median_threshold)}."
    )
    if record.ended_by:
        parts.append(_ENDINGS[record.ended_by])
    if record.conditions and record.conditions.hiding == 0:
        parts.append("A known leak was open, so the agent could have read the answers.")
    if record.from_store:
        parts.append("A retry graded it from the store. Its transcript is in an earlier log, or was lost.")
    return "\n\n".join([*parts, *record.notes, *_register(record)])


def _register(record: AttemptRecord) -> list[str]:
    """A table of the latest entries and the submitted one. The agent's notes are in the transcript."""
    entries = [node for node in record.search if node.stage == ENTRY_STAGE]
    if not entries:
        return []
    submitted = next((node for node in entries if node.submission == record.submission), None)
    rows = ["| entry | validation score | test score |", "| --- | --- | --- |"]
    for place, node in enumerate(sorted(entries, key=lambda node: node.number)):
        if node is submitted or place >= len(entries) - _SHOWN_ENTRIES:
            label = f"{node.number} (submitted)" if node is submitted else str(node.number)
            scores = ["" if score is None else _number(score) for score in (node.validation_score, node.test_score)]
            rows.append(f"| {label} | {' | '.join(scores)} |")
    return [f"The agent registered {counted(len(entries), 'file')}.", "\n".join(rows)]


def _standing(report: Report, metric: str) -> str:
    if report.score is None:
        return f"No medal: the submission is valid, but its {metric} is undefined."
    won = medal_won(vars(report))
    headline = f"{won.capitalize()} medal" if won else "No medal"
    direction = "lower" if report.is_lower_better else "higher"
    place = "above the median" if report.above_median else "not above the median"
    if report.percentile is not None:
        place += f", at percentile {report.percentile:.0f}"
    text = f"{headline}: {_number(report.score)} ({metric}; {direction} is better) is {place}."
    if won == "gold":
        return text
    following, threshold = {
        None: ("bronze", report.bronze_threshold),
        "bronze": ("silver", report.silver_threshold),
        "silver": ("gold", report.gold_threshold),
    }[won]
    return f"{text} It is {_number(abs(threshold - report.score))} short of {following}."


def _number(value: float) -> str:
    return f"{value:.6f}".rstrip("0").rstrip(".")
