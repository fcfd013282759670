"""Reading Inspect logs into launches, with each retried or copied attempt counted once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from inspect_ai.log import EvalLog
from inspect_ai.scorer import Score

from mlebench_inspect._util.text import listed
from mlebench_inspect.attempts.conditions import HARDWARE, TABLE, usual_conditions
from mlebench_inspect.attempts.logs import (
    NODE_SCORES,
    LoggedAttempt,
    LoggedRun,
    NotOurLogError,
    from_metadata,
    latest_score_name,
    read_attempts,
)
from mlebench_inspect.attempts.migrations import add_tokens_by_model
from mlebench_inspect.attempts.record import AttemptRecord, SearchNode, Tokens
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.reports.read import settings
from mlebench_inspect.reports.read.outcomes import Asked, outcome_of
from mlebench_inspect.reports.runs.pooling import LaunchResults, by_agent
from mlebench_inspect.reports.runs.run import CompetitionFacts, Outcome, ReportError
from mlebench_inspect.scorers.audits.verdicts import Audit, audit_names, verdict_of


@dataclass(frozen=True)
class _Log:
    header: EvalLog
    age: tuple[datetime, float]
    """A regraded copy keeps the time of creation, so the file's own time comes second."""
    ids: set[str]
    """Of the task and its samples. Logs that share one are retries, copies or merges of the same launch."""
    outcomes: list[Outcome]
    notes: list[str]


class _Launch(NamedTuple):
    header: EvalLog
    results: LaunchResults


@dataclass(frozen=True)
class _LoggedDetails:
    scores: Mapping[str, Score]
    """Every scorer's, as the log's summary has them."""

    def whole_record(self) -> AttemptRecord | None:
        return from_metadata(self._metadata) if self._metadata else None

    def has_nodes(self) -> bool:
        return "search.0" in self._metadata

    def nodes(self) -> list[SearchNode]:
        return from_metadata(self._metadata).search if self.has_nodes() else []

    def node_scores(self) -> list[float | None]:
        if NODE_SCORES in self._metadata:
            return list(self._metadata[NODE_SCORES])
        return [node.test_score for node in self.nodes()]

    def audits(self) -> dict[str, Audit]:
        return {audit: Audit.from_score(self.scores[name]) for audit, name in audit_names(self.scores).items()}

    @property
    def _metadata(self) -> dict[str, Any]:
        name = latest_score_name(self.scores)
        if not name:
            return {}
        return self.scores[name].metadata or {}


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
    launches = [launch for family in families for launch in _launches(family)]
    return [each.results for each in _with_conditions_of_command(_with_unrecorded_settings(launches))], foreign


def _with_conditions_of_command(launches: Sequence[_Launch]) -> list[_Launch]:
    """A launch that died before it recorded any conditions belongs to the next of its command, or else to the last."""
    commands = [settings.command(each.header) for each in launches]
    recorded = [number for number, each in enumerate(launches) if HARDWARE in each.results.settings]
    completed = list(launches)
    for number in set(range(len(launches))) - set(recorded):
        alike = [other for other in recorded if commands[other] == commands[number]]
        if alike:
            nearest = next((other for other in alike if other > number), alike[-1])
            header, results = launches[number]
            completed[number] = _Launch(header, replace(results, settings=launches[nearest].results.settings))
    return completed


def _with_unrecorded_settings(launches: Sequence[_Launch]) -> list[_Launch]:
    """An older version recorded less. Its launch joins the newer ones of the same command, if these all agree."""
    unknown = {condition.label for condition in TABLE if condition.unknown_if_absent}
    kinds = {
        (launch.model, launch.scaffold, frozenset(launch.settings.items()), frozenset(settings.defaults(header)))
        for header, launch in launches
    }
    completed = []
    for header, launch in launches:
        own = frozenset(launch.settings.items())
        known = settings.argument_names(header)
        newer = []
        for model, scaffold, theirs, by_default in kinds:
            if (model, scaffold) == (launch.model, launch.scaffold) and own < theirs:
                lacking = {name for name, _ in theirs - own}
                if lacking <= unknown | (by_default - known):
                    newer.append(theirs)
        # Between two releases, a third may have recorded some of what the oldest lacks.
        newest = max(newer, key=len, default=own)
        if newer and all(each <= newest for each in newer):
            added = dict(sorted(newest - own))
            note = f"Some launches did not record {listed(added)}, and are taken to match the rest."
            completed.append(
                _Launch(header, replace(launch, settings={**launch.settings, **added}, notes=[*launch.notes, note]))
            )
        else:
            completed.append(_Launch(header, launch))
    return completed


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
    ids = {each.summary.uuid for each in logged.attempts if each.summary.uuid}
    ids.add(header.eval.task_id or header.eval.eval_id)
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
    record = attempt.record
    scores = attempt.summary.scores or {}
    used = {name: Tokens(**each.model_dump()) for name, each in attempt.summary.model_usage.items()}
    add_tokens_by_model(record, used, header.eval.model)
    verdicts = {audit: verdict_of(scores[name]) for audit, name in audit_names(scores).items()}
    asked = Asked(bool(header.eval.task_args.get("steps")), str(header.eval.task_version))
    return outcome_of(record, _LoggedDetails(scores), verdicts, path, asked)


def _families(logs: Sequence[_Log]) -> list[list[_Log]]:
    families: list[tuple[set[str], list[_Log]]] = []
    for log in logs:
        related = [family for family in families if not family[0].isdisjoint(log.ids)]
        families = [family for family in families if family[0].isdisjoint(log.ids)]
        members = sorted([*(member for _, members in related for member in members), log], key=lambda log: log.age)
        families.append((log.ids.union(*(ids for ids, _ in related)), members))
    return sorted((members for _, members in families), key=lambda members: members[0].age)


def _launches(family: Sequence[_Log]) -> list[_Launch]:
    """One launch, unless a retry ran another agent."""
    header = family[-1].header
    model = None if header.eval.model == "none/none" else header.eval.model
    requested = settings.requested(header)
    parts, notes = by_agent(_latest_outcomes(family))
    launches = []
    for outcomes in parts:
        witnesses = [each for each in outcomes if not each.is_gap] or outcomes
        found = requested | usual_conditions([each.conditions for each in witnesses])
        results = LaunchResults(model, settings.scaffold(header), found, outcomes, notes=[*family[-1].notes, *notes])
        launches.append(_Launch(header, results))
    return launches


def _latest_outcomes(family: Sequence[_Log]) -> list[Outcome]:
    """Of an attempt's entries the newest with a result stands: a retry that was cut short takes nothing away."""
    latest: dict[tuple[int, str], Outcome] = {}
    for log in family:
        for outcome in log.outcomes:
            key = outcome.seed, outcome.competition.id
            if key not in latest or _progress(outcome) >= _progress(latest[key]):
                latest[key] = _with_earlier_flags(outcome, latest.get(key))
    return [latest[key] for key in sorted(latest)]


def _with_earlier_flags(outcome: Outcome, earlier: Outcome | None) -> Outcome:
    """A resumed attempt's first turns are in the earlier log, and so is what an audit found in them."""
    if not (earlier and earlier.record and outcome.record):
        return outcome
    if not (outcome.record.from_store or outcome.record.resumptions > earlier.record.resumptions):
        return outcome
    assert isinstance(outcome.details, _LoggedDetails) and isinstance(earlier.details, _LoggedDetails)
    scores = dict(outcome.details.scores)
    verdicts = dict(outcome.verdicts)
    for audit, name in audit_names(earlier.details.scores).items():
        if earlier.verdicts[audit] == "flagged" and verdicts.get(audit) != "flagged":
            scores[audit_names(scores).get(audit, audit)] = earlier.details.scores[name]
            verdicts[audit] = "flagged"
    return replace(outcome, details=_LoggedDetails(scores), verdicts=verdicts)


def _progress(outcome: Outcome) -> int:
    return {"missing": 0, "error": 1}.get(outcome.status, 2)
