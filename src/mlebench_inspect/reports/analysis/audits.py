"""The audits' flags in a report. They come from the sample summaries, and change no rate but the one that says so."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mlebench_inspect._util.text import counted
from mlebench_inspect.reports.analysis.statistics import across_seeds, rate
from mlebench_inspect.reports.analysis.tables import ReportTable, Row
from mlebench_inspect.reports.runs.run import Outcome, Run

if TYPE_CHECKING:
    from mlebench_inspect.scorers.audits.verdicts import Audit

_COUNTS = {"flagged": "Flagged", "unknown": "Unknown", "clean": "Clean", "unaudited": "Unaudited"}


class Flag(NamedTuple):
    run: Run
    outcome: Outcome
    name: str
    audit: "Audit"


class UnknownCause(NamedTuple):
    """Why an audit came to no verdict."""

    audit: str
    cause: str
    attempts: int


def rates(runs: Sequence[Run]) -> ReportTable:
    rows: list[Row] = []
    for run in runs:
        if not _any_audited([run]):
            continue
        kept = [
            [0.0 if _is_flagged(each) else each.value("any_medal") for each in seeds] for seeds in run.grid.values()
        ]
        flagged = [outcome for outcome in run if _is_flagged(outcome)]
        counts = {"flagged": len(flagged), "flagged_medals": sum(each.medal is not None for each in flagged)}
        rows.append({"run": run.label, "with_flagged": rate(run), **counts, "any_medal": across_seeds(np.array(kept))})
    columns = {"run": "Run", "with_flagged": "With them", "flagged": "Flagged", "flagged_medals": "Their medals"}
    caption = "Any medal. Without them, a flagged attempt counts as one with no medal. A person should review each."
    return ReportTable(
        "without_flagged", "Without flagged attempts", columns | {"any_medal": "Without them"}, rows, caption
    )


def verdicts(runs: Sequence[Run]) -> ReportTable:
    rows: list[Row] = []
    if _any_audited(runs):
        from mlebench_inspect.scorers.audits.verdicts import AUDITS  # Grading reports alone need no Inspect.

        for run in runs:
            for name in AUDITS:
                counts = Counter(outcome.verdicts.get(name, "unaudited") for outcome in run)
                rows.append({"run": run.label, "audit": name, **{key: counts[key] for key in _COUNTS}})
    caption = "An unknown or unaudited attempt has not been cleared. `mlebench audit` takes up both kinds."
    return ReportTable("audits", "Audits", {"run": "Run", "audit": "Audit"} | _COUNTS, rows, caption)


def for_review(runs: Sequence[Run]) -> ReportTable:
    rows: list[Row] = [
        {
            "run": run.label,
            "attempt": f"{outcome.competition.id}, seed {outcome.seed}",
            "medal": outcome.medal,
            "audit": name,
            "finding": "; ".join(dict.fromkeys(each.kind for each in audit.findings)),
        }
        for run, outcome, name, audit in flags(runs)
    ]
    columns = {"run": "Run", "attempt": "Attempt", "medal": "Medal", "audit": "Audit", "finding": "Finding"}
    caption = "The evidence is on the page that --html writes, and under each score in `inspect view`."
    return ReportTable("flags", "Flags to review", columns, rows, caption)


def flags(runs: Sequence[Run], verdict: str = "flagged") -> Iterator[Flag]:
    for run in runs:
        for outcome in run:
            if outcome.details and verdict in outcome.verdicts.values():
                for name, audit in outcome.details.audits().items():
                    if audit.verdict == verdict:
                        yield Flag(run, outcome, name, audit)


def unknown_causes(runs: Sequence[Run]) -> list[UnknownCause]:
    """The commonest ones."""
    counts = Counter((flag.name, flag.audit.summary) for flag in flags(runs, "unknown"))
    return [UnknownCause(audit, cause, attempts) for (audit, cause), attempts in counts.most_common(20)]


def notes(run: Run) -> Iterator[str]:
    flagged = [outcome for outcome in run if _is_flagged(outcome)]
    if flagged:
        medals = counted(sum(each.medal is not None for each in flagged), "medal")
        yield f"Audits flagged {counted(len(flagged), 'attempt')} ({medals}) for review. The rates include them."
    unknown = sum("unknown" in outcome.verdicts.values() for outcome in run)
    if unknown:
        yield f"An audit came to no verdict on {counted(unknown, 'attempt')}."
    resumed = sum(bool(each.verdicts and each.record and each.record.resumptions) for each in run)
    if resumed:
        yield f"The audits may have seen only part of the transcript of {counted(resumed, 'resumed attempt')}."


def _is_flagged(outcome: Outcome) -> bool:
    return "flagged" in outcome.verdicts.values()


def _any_audited(runs: Sequence[Run]) -> bool:
    return any(outcome.verdicts for run in runs for outcome in run)
