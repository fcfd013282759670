"""Auditing a finished log."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import inspect_ai
from inspect_ai.log import (
    EvalLog,
    EvalMetric,
    EvalSample,
    EvalSampleSummary,
    EvalScore,
    ProvenanceData,
    edit_score,
    read_eval_log,
    write_eval_log,
)
from inspect_ai.model import Model
from inspect_ai.scorer import ScoreEdit, Scorer

from mlebench_inspect._util.atomic import replacing
from mlebench_inspect._version import __version__
from mlebench_inspect.attempts.logs import RECORD_KEY, LoggedRun, read_attempts, read_finished, stored_record
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.scorers.audits.material import audited_log
from mlebench_inspect.scorers.audits.verdicts import JUDGE_ROLE, audit_names, count_verdicts, verdict_of


def audit_log(path: Path, scorers: Mapping[str, Scorer], judge: Model | None, again: bool = False) -> LoggedRun:
    """Give each attempt the verdicts that it lacks or that are unknown, or with `again` all of them anew."""
    run = read_finished(path)
    stamp = _stamp(path)
    due = {
        audit: {(each.summary.id, each.summary.epoch) for each in run.attempts if again or _open(each.summary, audit)}
        for audit in scorers
    }
    if not any(due.values()):
        return run
    log = read_eval_log(str(path))
    token = audited_log.set(path)
    try:
        with _records_from_store(log, path):
            for audit, scorer in scorers.items():
                samples = [each for each in log.samples or () if (each.id, each.epoch) in due[audit]]
                if samples:
                    _apply(log, samples, audit, scorer, judge)
    finally:
        audited_log.reset(token)
    with replacing(path) as temporary:
        write_eval_log(log, temporary)
        if _stamp(path) != stamp:
            raise MlebenchError(f"{path} changed during the audit, and is left as it is. Run the audit again.")
    return read_attempts(path)


@contextmanager
def _records_from_store(log: EvalLog, path: Path) -> Iterator[None]:
    """Lend a record to each sample that was killed. Its turns are in no other log, so it must be audited too."""
    killed = [sample for sample in log.samples or () if RECORD_KEY not in sample.store]
    for sample in killed:
        record = stored_record(path, log.eval, sample)
        if record:
            sample.store[RECORD_KEY] = record.model_dump(mode="json")
    yield
    for sample in killed:
        sample.store.pop(RECORD_KEY, None)


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_mtime_ns, status.st_size


def _open(summary: EvalSampleSummary, audit: str) -> bool:
    scores = summary.scores or {}
    name = audit_names(scores).get(audit)
    return name is None or verdict_of(scores[name]) == "unknown"


def _apply(log: EvalLog, samples: list[EvalSample], audit: str, scorer: Scorer, judge: Model | None) -> None:
    """Inspect scores the samples in place, under a header that needs no key for the run's own models."""
    earlier = [each.scores or {} for each in samples]
    for sample in samples:
        sample.scores = {}
    spec = log.eval.model_copy(update={"scorers": None, "model_roles": None, "metrics": None, "headline_metric": None})
    scored = inspect_ai.score(
        log.model_copy(update={"eval": spec, "samples": samples, "results": None, "reductions": None}),
        scorer,
        model="none/none",
        model_roles={JUDGE_ROLE: judge} if judge else None,
        action="append",
        display="none",
        copy=False,
    )
    provenance = ProvenanceData(author=f"mlebench audit {__version__}")
    for sample, scores in zip(samples, earlier, strict=True):
        new = (sample.scores or {})[audit]
        name = audit_names(scores).get(audit)
        if name is None:
            sample.scores = scores | {audit: new}
            continue
        sample.scores = scores
        # A failure takes no earlier verdict away.
        if verdict_of(new) != "unknown" or verdict_of(scores[name]) == "unknown":
            edit = ScoreEdit(
                value=new.value, explanation=new.explanation, metadata=new.metadata or {}, provenance=provenance
            )
            edit_score(log, sample.id, name, edit, recompute_metrics=False, epoch=sample.epoch)
    if all(each.name.rpartition("/")[2] != audit for each in log.eval.scorers or ()):
        log.eval.scorers = [*(log.eval.scorers or ()), *(scored.eval.scorers or ())]
    _count(log, audit)


def _count(log: EvalLog, audit: str) -> None:
    """By hand: Inspect would work out every scorer's metrics again, and cannot for a scorer of the user's."""
    if not log.results:
        return
    verdicts = []
    for sample in log.samples or ():
        scores = sample.scores or {}
        name = audit_names(scores).get(audit)
        if name:
            verdicts.append(scores[name])
    metrics = {verdict: EvalMetric(name=verdict, value=count) for verdict, count in count_verdicts(verdicts).items()}
    others = [each for each in log.results.scores if each.scorer != audit]
    log.results.scores = [*others, EvalScore(name=audit, scorer=audit, metrics=metrics)]
