"""Grading a finished log again, from the files that its attempts saved."""

import glob
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anyio
from inspect_ai.log import (
    EvalLog,
    EvalSpec,
    ProvenanceData,
    edit_score,
    read_eval_log,
    read_eval_log_sample,
    recompute_metrics,
    write_eval_log,
)
from inspect_ai.scorer import Score, ScoreEdit

from mlebench_inspect._util.atomic import replacing
from mlebench_inspect._version import __version__
from mlebench_inspect.attempts.draws import SET_ASIDE
from mlebench_inspect.attempts.logs import (
    RECORD_KEY,
    SCORER,
    TRANSCRIPT_FIELDS,
    LoggedAttempt,
    from_metadata,
    latest_score_name,
    read_finished,
    stored_record,
)
from mlebench_inspect.attempts.migrations import parse_record
from mlebench_inspect.attempts.record import AttemptRecord, DroppedFile
from mlebench_inspect.attempts.saving import HostDiskError
from mlebench_inspect.attempts.store import Artifacts, AttemptStore, dropped_files
from mlebench_inspect.scorers.grading import Grader
from mlebench_inspect.scorers.medals import as_score
from mlebench_inspect.scorers.outcome import OUTCOME, outcome_metadata, outcome_value
from mlebench_inspect.scorers.saved import with_data_dir


@dataclass(frozen=True)
class Regraded:
    before: LoggedAttempt
    after: AttemptRecord
    score: Score | None = None
    """What goes into the log; `None` where nothing has changed."""
    problem: str | None = None
    """Why it could not be graded. The log then keeps what it had."""


def regrade(log: Path, data_dir: str | None = None, write: bool = True) -> list[Regraded]:
    """Grade every attempt with its snapshots and search nodes, and replace the log if any result has changed.

    Args:
        log: A finished log.
        data_dir: Where the prepared data is now, if it has moved.
        write: False leaves the log as it is.
    """
    run = read_finished(log)
    results = [_regrade_attempt(log, run.header.eval, attempt, data_dir) for attempt in run.attempts]
    if write and any(result.score for result in results):
        _rewrite(log, results)
    return results


def _regrade_attempt(log: Path, spec: EvalSpec, before: LoggedAttempt, data_dir: str | None) -> Regraded:
    record = _stored_record(log, spec, before)
    if record is None:  # It never started, and stays an error.
        return Regraded(before, before.record)
    grader = Grader(with_data_dir(record, data_dir), log)
    try:
        report = anyio.run(grader.grade_result)
        if report.status == "error":
            return Regraded(before, before.record, problem=report.error)
        anyio.run(grader.grade_history)
    except HostDiskError as fault:
        return Regraded(before, before.record, problem=str(fault))
    score = as_score(grader.record)
    was = before.record.model_copy(update={"search": before.search()})
    if grader.failure and _ungraded(grader.record) > _ungraded(was):
        return Regraded(before, before.record, problem=grader.failure)
    has_changed = _substance(from_metadata(score.metadata or {})) != _substance(was)
    if has_changed or not _is_counted(before, score):
        return Regraded(before, grader.record, score, grader.failure)
    return Regraded(before, grader.record, problem=grader.failure)


def _is_counted(attempt: LoggedAttempt, score: Score) -> bool:
    """Whether the log's metrics already count the attempt with this score's value."""
    scores = attempt.summary.scores or {}
    name = latest_score_name(scores)
    if not name:
        return False
    return scores[name].value == score.value


def _stored_record(log: Path, spec: EvalSpec, attempt: LoggedAttempt) -> AttemptRecord | None:
    summary = attempt.summary
    sample = read_eval_log_sample(str(log), summary.id, summary.epoch, exclude_fields=TRANSCRIPT_FIELDS)
    store = Artifacts.of_run(log, spec.task_id).attempt(spec.task_id, summary.id, summary.epoch)
    if RECORD_KEY in sample.store:
        logged = parse_record(sample.store[RECORD_KEY])
        if logged.state != "graded":  # A later launch may have dropped files that it names.
            logged.dropped |= _dropped_in_any_draw(store)
        return logged
    record = stored_record(log, spec, summary)
    if record and record.state == "running" and not record.run_error:
        record.run_error = summary.error or "The eval was killed."
    return record


def _dropped_in_any_draw(store: AttemptStore) -> dict[str, DroppedFile]:
    set_aside = store.folder.parent.glob(f"{glob.escape(store.folder.name)}{SET_ASIDE}*")
    dropped: dict[str, DroppedFile] = {}
    for folder in [*set_aside, store.folder]:
        dropped |= dropped_files(AttemptStore(store.artifacts, folder).file_entries())
    return dropped


def _ungraded(record: AttemptRecord) -> int:
    snapshots = sum(snapshot.valid is None for snapshot in record.snapshots)
    return snapshots + sum(node.test_score is None for node in record.search)


def _substance(record: AttemptRecord) -> dict[str, Any]:
    graded = record.model_dump(include={"status", "error", "report", "snapshots", "search", "notes", "reference_files"})
    return graded | {"report": graded["report"] | {"created_at": None, "submission_path": None}}


def _rewrite(path: Path, results: list[Regraded]) -> None:
    log = read_eval_log(str(path))
    for result in results:
        if result.score:
            _edit_sample(log, result, result.score)
    recompute_metrics(log)
    if log.results:  # Inspect counts the samples that are there, which would make a stopped run look complete.
        log.results.total_samples = len(log.eval.dataset.sample_ids or ()) * (log.eval.config.epochs or 1)
    with replacing(path) as temporary:
        write_eval_log(log, temporary)


def _edit_sample(log: EvalLog, result: Regraded, score: Score) -> None:
    summary = result.before.summary
    edit = ScoreEdit(
        value=score.value,
        answer=score.answer,
        explanation=score.explanation,
        metadata=score.metadata or {},
        provenance=ProvenanceData(author=f"mlebench regrade {__version__}"),
    )
    name = latest_score_name(summary.scores or {}) or SCORER
    edit_score(log, summary.id, name, edit, recompute_metrics=False, epoch=summary.epoch)
    (sample,) = (each for each in log.samples or () if (each.id, each.epoch) == (summary.id, summary.epoch))
    sample.metadata.update(outcome_metadata(result.after))
    if OUTCOME in {each.name.rpartition("/")[2] for each in log.eval.scorers or ()}:
        sample.scores = {**(sample.scores or {}), OUTCOME: Score(value=outcome_value(result.after))}
