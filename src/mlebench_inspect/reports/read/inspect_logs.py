"""Reading Inspect logs into launches, with each retried or copied attempt counted once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from inspect_ai.log import EvalLog
from inspect_ai.scorer import Score

from mlebench_inspect._util.text import listed
from mlebench_inspect.attempts.logs import (
    NODE_SCORES,
    LoggedAttempt,
    LoggedRun,
    NotOurLogError,
    from_metadata,
    latest_score_name,
    read_attempts,
)
from mlebench_inspect.attempts.record import AttemptRecord, SearchNode, Snapshot, Tokens
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.reports.read import settings
from mlebench_inspect.reports.read.grading_reports import placement, thresholds
from mlebench_inspect.reports.runs.pooling import WEIGHTS, LaunchResults
from mlebench_inspect.reports.runs.run import CompetitionFacts, Moment, Outcome, ReportError
from mlebench_inspect.scorers.audits.verdicts import audit_names, verdict_of


@dataclass(frozen=True)
class _Log:
    header: EvalLog
    age: tuple[datetime, float]
    """A regraded copy keeps the time of creation, so the file's own time comes second."""
    ids: set[str]
    """Of the task and its samples. Logs that share one are retries, copies or merges of the same launch."""
    outcomes: list[Outcome]
    notes: list[str]


def read_logs(written: Mapping[Path | str, float]) -> tuple[list[LaunchResults], list[Path | str]]:
    """The launches in logs, oldest first, and the logs that were passed over because they are of other tasks.

    Args:
        written: For each log, the time when its file was written.
    """
    logs, foreign = [], []
    for path, mtime in written.items():
        try:
            logs.append(_read(path, mtime))
        except NotOurLogError:
            foreign.append(path)
        except Exception as error:  # Inspect passes on whatever zipfile, json or pydantic raise.
            cause = str(error) if isinstance(error, MlebenchError) else f"{type(error).__name__}: {str(error)[:200]}."
            raise ReportError(f"The log {path} cannot be read. {cause} Restore it, or move it away.") from error
    families = _families(sorted(logs, key=lambda log: log.age))
    headers = [family[-1].header for family in families]
    launches = _with_unrecorded_settings(headers, list(map(_launch, families)))
    return _with_conditions_of_command(headers, launches), foreign


def _with_conditions_of_command(headers: Sequence[EvalLog], launches: Sequence[LaunchResults]) -> list[LaunchResults]:
    """A launch that died before it recorded any conditions is still part of the run that its command made."""
    commands = list(zip(map(settings.command, headers), launches, strict=True))
    known = {command: launch.settings for command, launch in reversed(commands) if "hardware" in launch.settings}
    return [
        launch if "hardware" in launch.settings else replace(launch, settings=known.get(command, launch.settings))
        for command, launch in commands
    ]


def _with_unrecorded_settings(headers: Sequence[EvalLog], launches: Sequence[LaunchResults]) -> list[LaunchResults]:
    """An older version recorded less. Its launch joins the newer ones of the same command, if these all agree."""
    defaults = [settings.defaults(header) | {WEIGHTS} for header in headers]
    kinds = {
        (launch.model, launch.scaffold, frozenset(launch.settings.items()), frozenset(names))
        for launch, names in zip(launches, defaults, strict=True)
    }
    completed = []
    for header, launch in zip(headers, launches, strict=True):
        own, known = frozenset(launch.settings.items()), settings.argument_names(header)
        newer = {
            theirs
            for model, scaffold, theirs, by_default in kinds
            if (model, scaffold) == (launch.model, launch.scaffold)
            and own < theirs
            and all(name in by_default and name not in known for name, _ in theirs - own)
        }
        added = dict(sorted(newer.pop() - own)) if len(newer) == 1 else {}
        notes = [f"Some launches did not record {listed(added)}, and are taken to match the rest."] if added else []
        completed.append(replace(launch, settings={**launch.settings, **added}, notes=[*launch.notes, *notes]))
    return completed


def has_search(outcome: Outcome) -> bool:
    return "search.0" in _metadata(outcome)


def search_nodes(outcome: Outcome) -> list[SearchNode]:
    """Decoded only when asked for, because a tree can be most of a record."""
    return from_metadata(_metadata(outcome)).search


def whole_record(outcome: Outcome) -> AttemptRecord:
    """With its snapshots and nodes, which an outcome keeps packed."""
    assert outcome.record
    return from_metadata(metadata) if (metadata := _metadata(outcome)) else outcome.record


def node_scores(outcome: Outcome) -> list[float | None]:
    """Test scores of the nodes, with the lowest and the highest among them. Format 1 did not keep those apart."""
    if not has_search(outcome):
        return []
    kept = _metadata(outcome).get(NODE_SCORES)
    return [node.test_score for node in search_nodes(outcome)] if kept is None else kept


def _metadata(outcome: Outcome) -> dict:
    name = latest_score_name(outcome.scores)
    return (outcome.scores[name].metadata or {}) if name else {}


def _read(path: Path | str, mtime: float) -> _Log:
    logged = read_attempts(path)
    header = logged.header
    first_seed = _first_seed(logged)
    found = (_outcome(each, path, header) for each in logged.attempts)
    ended = {(each.competition.id, each.epoch): each for each in found}
    planned = {
        (name, epoch): Outcome(CompetitionFacts.named(name), path, epoch=epoch)
        for name in logged.competitions
        for epoch in range(1, logged.seeds + 1)
    }
    outcomes = [replace(each, seed=first_seed + each.epoch - 1) for each in (planned | ended).values()]
    ids = {header.eval.task_id or header.eval.eval_id} | {
        each.summary.uuid for each in logged.attempts if each.summary.uuid
    }
    age = datetime.fromisoformat(header.eval.created), mtime
    return _Log(header, age, ids, outcomes, list(_notes(logged)))


def _first_seed(logged: LoggedRun) -> int:
    """The samples know it even where a user's own task wraps ours and hides the argument."""
    places = (*(each.summary.metadata for each in logged.attempts), logged.header.eval.task_args)
    return next((int(place["first_seed"]) for place in places if place.get("first_seed")), 1)


def _notes(logged: LoggedRun) -> Iterator[str]:
    if logged.header.invalidated:
        yield "Some attempts were invalidated, and count until `inspect eval-retry` has run them again."
    for attempt in logged.attempts:
        for each in getattr(attempt.summary, "model_fallbacks", None) or ():
            yield f"{each.fallback_model} answered some calls in place of {each.model}."


def _outcome(attempt: LoggedAttempt, path: Path | str, header: EvalLog) -> Outcome:
    record, scores = attempt.record, attempt.summary.scores or {}
    if not record.usage.by_model:  # A score of format 1 has no tokens by model, but its sample does.
        used = {name: Tokens(**each.model_dump()) for name, each in attempt.summary.model_usage.items()}
        for agents in (used, {name: each for name, each in used.items() if name == header.eval.model}):
            if sum(each.output_tokens for each in agents.values()) == record.spent.output_tokens:  # So no judge's.
                record.usage.by_model = agents
    return outcome_of(record, scores, path, settings.Asked.of(header))


def outcome_of(record: AttemptRecord, scores: Mapping[str, Score], path: Path | str, asked: settings.Asked) -> Outcome:
    """An attempt from its record and its scorers' scores, in the file `path`."""
    code = record.code or (record.snapshots[-1].code if record.snapshots else None)  # Format 1 has only the latter.
    facts = {"category": record.category or "Unknown", "leaderboard": thresholds(record.report)}
    competition = CompetitionFacts.named(record.competition_id, **facts)
    return Outcome(
        competition,
        path,
        status=record.status,
        score=record.report.get("score"),
        placement=placement(record.report, competition),
        error=record.error or record.report.get("error"),
        epoch=record.seed,
        report=record.report,
        record=record.model_copy(update={"snapshots": [], "search": [], "code": code}),
        history=tuple(map(_moment, record.snapshots)),
        conditions=settings.recorded(record.conditions, asked, competition) if record.conditions else {},
        scores=scores,
        verdicts={audit: verdict_of(scores[name]) for audit, name in audit_names(scores).items()},
    )


def _moment(snapshot: Snapshot) -> Moment:
    spent = snapshot.spent
    status = (
        {True: "graded", False: "invalid", None: "error"}[snapshot.valid] if snapshot.submission else "no_submission"
    )
    return Moment(spent.seconds, spent.tokens, spent.usd or 0.0, status, snapshot.score)


def _families(logs: Sequence[_Log]) -> list[list[_Log]]:
    families: list[tuple[set[str], list[_Log]]] = []
    for log in logs:
        related = [family for family in families if not family[0].isdisjoint(log.ids)]
        families = [family for family in families if family[0].isdisjoint(log.ids)]
        members = sorted([*(member for _, members in related for member in members), log], key=lambda log: log.age)
        families.append((log.ids.union(*(ids for ids, _ in related)), members))
    return sorted((members for _, members in families), key=lambda members: members[0].age)


def _launch(family: Sequence[_Log]) -> LaunchResults:
    """Of an attempt's entries the newest with a result stands: a retry that was cut short takes nothing away."""
    latest: dict[tuple[int, str], Outcome] = {}
    for log in family:
        for outcome in log.outcomes:
            key = outcome.seed, outcome.competition.id
            if key not in latest or _progress(outcome) >= _progress(latest[key]):
                latest[key] = _with_earlier_flags(outcome, latest.get(key))
    outcomes = [latest[key] for key in sorted(latest)]
    witnesses = [each for each in outcomes if not each.is_gap] or outcomes
    header = family[-1].header
    model = None if header.eval.model == "none/none" else header.eval.model
    found = settings.requested(header) | settings.launch_wide([each.conditions for each in witnesses])
    return LaunchResults(model, settings.scaffold(header), found, outcomes, notes=family[-1].notes)


def _with_earlier_flags(outcome: Outcome, earlier: Outcome | None) -> Outcome:
    """A resumed attempt's first turns are in the earlier log, and so is what an audit found in them."""
    if not (earlier and earlier.record and outcome.record):
        return outcome
    if not (outcome.record.from_store or outcome.record.resumptions > earlier.record.resumptions):
        return outcome
    scores, verdicts = dict(outcome.scores), dict(outcome.verdicts)
    for audit, name in audit_names(earlier.scores).items():
        if earlier.verdicts[audit] == "flagged" and verdicts.get(audit) != "flagged":
            scores[audit_names(scores).get(audit, audit)], verdicts[audit] = earlier.scores[name], "flagged"
    return replace(outcome, scores=scores, verdicts=verdicts)


def _progress(outcome: Outcome) -> int:
    return {"missing": 0, "error": 1}.get(outcome.status, 2)
