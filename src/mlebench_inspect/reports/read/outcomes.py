"""An attempt's outcome from its record, wherever that was read."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from mlebench_inspect.attempts import migrations
from mlebench_inspect.attempts.conditions import Context, labelled
from mlebench_inspect.attempts.record import AttemptRecord, Snapshot
from mlebench_inspect.reports.read.grading_reports import placement, thresholds
from mlebench_inspect.reports.runs.run import CompetitionFacts, Details, Moment, Outcome


class Asked(NamedTuple):
    """What of a launch is needed to name an attempt's conditions."""

    steps: bool
    """Whether the user set the limit on steps."""
    task_version: str


def outcome_of(
    record: AttemptRecord, details: Details, verdicts: Mapping[str, str], path: Path | str, asked: Asked
) -> Outcome:
    """The outcome of the attempt that has this record.

    Args:
        record: It need not have its nodes.
        details: Where the rest is found.
        verdicts: By audit.
        path: The log or the bundle.
        asked: What its launch was asked for.
    """
    category = record.category or "Unknown"
    graded_by = thresholds(record.report)
    graded_at = record.report.get("created_at")
    competition = CompetitionFacts.named(record.competition_id, category=category, leaderboard=graded_by)
    return Outcome(
        competition,
        path,
        status=record.status,
        score=record.report.get("score"),
        placement=placement(record.report, competition),
        error=record.error or record.report.get("error"),
        epoch=record.seed,
        thresholds=graded_by,
        graded_at=str(graded_at) if graded_at else None,
        record=record.model_copy(update={"snapshots": [], "search": [], "code": migrations.newest_code(record)}),
        history=tuple(map(_moment, record.snapshots)),
        conditions=_conditions(record, competition, asked),
        details=details,
        verdicts=verdicts,
        earlier_draws=tuple(record.earlier_draws),
        resumptions=record.resumptions,
    )


def _conditions(record: AttemptRecord, competition: CompetitionFacts, asked: Asked) -> dict[str, str]:
    if not record.conditions:
        return {}
    context = Context(
        steps_given=asked.steps,
        task_version=asked.task_version,
        has_hiding=competition.has_hiding(record.conditions.edition),
        own_thresholds=competition.leaderboard if competition.suite == "custom" else None,
        agent_version=migrations.separating_agent_version(record),
    )
    return labelled(record.conditions, context)


def _moment(snapshot: Snapshot) -> Moment:
    status = "no_submission"
    if snapshot.submission:
        status = {True: "graded", False: "invalid", None: "error"}[snapshot.valid]
    spent = snapshot.spent
    return Moment(spent.seconds, spent.tokens, spent.usd or 0.0, status, snapshot.score)
