"""Comparing what a bundle claims of a run with each of its records. It needs no data and grades nothing."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from mlebench_inspect._util.exports import our_solvers
from mlebench_inspect._util.text import listed
from mlebench_inspect.attempts.conditions import (
    NOT_SET,
    OWN_STEPS,
    STEP_LIMIT,
    TASK_VERSION,
    Scope,
    condition_named,
    is_in_table,
)
from mlebench_inspect.attempts.record import AttemptRecord
from mlebench_inspect.benchmark import catalog
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.reports.read.bundles.archive import (
    RUN_CONFIG,
    Bundle,
    BundledAttempt,
    BundledRun,
    BundleManifest,
    attempt_folder,
    attempt_name,
    run_folder,
)
from mlebench_inspect.reports.read.bundles.caveats import (
    CAVEATS,
    OTHER_MODELS,
    OVER_LIMIT,
    PART,
    REDRAWN,
    RESUMED,
    Part,
    called_models,
    caveats,
    keeps_own_seeds,
    overspending,
)
from mlebench_inspect.reports.read.bundles.configuration import config_differences, study_differences
from mlebench_inspect.reports.runs.differences import recorded_values
from mlebench_inspect.reports.runs.run import Outcome
from mlebench_inspect.reports.runs.secrets import OR, values_of

_FORMAT_WITH_CAVEATS = 3
_RECORD_FORMAT_WITH_DRAWS = 5


class Contradiction(NamedTuple):
    where: str
    what: str
    is_omission: bool = False
    """The claim says less than the records, so a report can show what they say in its place."""

    def __str__(self) -> str:
        return f"{self.where}: {self.what}"


@dataclass(frozen=True)
class ClaimedRun:
    """One run of a bundle, with every attempt that it plans."""

    bundle: Bundle
    number: int
    attempts: Sequence[BundledAttempt | None]
    """`None` for one that is missing from the file."""
    outcomes: Sequence[Outcome]
    """In the same order."""

    @classmethod
    def all_in(cls, bundle: Bundle) -> Iterator["ClaimedRun"]:
        for number, claim in enumerate(bundle.manifest.runs, 1):
            keys = [(name, seed) for name in claim.plan.competitions for seed in claim.plan.seeds]
            attempts = [bundle.attempt(attempt_folder(number, *key)) for key in keys]
            outcomes = [bundle.outcome(claim, *key, attempt) for key, attempt in zip(keys, attempts, strict=True)]
            yield cls(bundle, number, attempts, outcomes)

    @property
    def claim(self) -> BundledRun:
        return self.bundle.manifest.runs[self.number - 1]

    @property
    def results(self) -> list[tuple[Outcome, AttemptRecord]]:
        """A gap counts as a failure, whatever it had."""
        return [(each, each.record) for each in self.outcomes if each.record and not each.is_gap]

    @property
    def predates_caveats(self) -> bool:
        """The rows of earlier formats had no place for them."""
        newest_record = max((each.record.format for each in self.outcomes if each.record), default=0)
        return self.bundle.manifest.format < _FORMAT_WITH_CAVEATS and newest_record < _RECORD_FORMAT_WITH_DRAWS

    def contradictions(self) -> list[Contradiction]:
        return [each for compare in _COMPARISONS for each in compare(self)]


def recorded_settings(outcomes: Sequence[Outcome]) -> dict[str, str]:
    """The conditions that hold for a whole run, each with every value that some result had."""
    settings = {}
    for label in dict.fromkeys(label for each in outcomes if not each.is_gap for label in each.conditions):
        condition = condition_named(label)
        if condition.separates and condition.scope is not Scope.COMPETITION and label != TASK_VERSION:
            settings[label] = OR.join(sorted(recorded_values(outcomes, label)))
    return settings


def _model(run: ClaimedRun) -> Iterator[Contradiction]:
    claim = run.claim
    called = {name for _, record in run.results for name in called_models(record)}
    others = caveats(claim, run.outcomes).get(OTHER_MODELS)
    if claim.model and claim.model not in called and others and OTHER_MODELS not in claim.row:
        yield Contradiction("the model", f"it is claimed as {claim.model}, and the records name only {others}.")


def _name(run: ClaimedRun) -> Iterator[Contradiction]:
    """An author may choose any name, but one in the form `provider/model + solver` must be the run's own."""
    claim = run.claim
    named = re.match(r"[a-z][a-z0-9_-]+/(\S+) \+ (\S+)", claim.name)
    if not named:
        return
    model, scaffold = named.groups()
    # A name may leave out the date of the model's release.
    if not re.search(rf"/{re.escape(model)}(-latest|[-@]\d{{4}}[\d-]*)?$", claim.model or "", re.I):
        yield Contradiction("the name", f"it is {claim.name!r}, and the run's model is {claim.model or 'none'}.")
    if scaffold not in claim.scaffold and scaffold in our_solvers():
        yield Contradiction("the name", f"it is {claim.name!r}, and the run's solver is {claim.scaffold}.")


def _conditions(run: ClaimedRun) -> Iterator[Contradiction]:
    settings = run.claim.settings
    for outcome, record in run.results:
        if not record.conditions:
            continue
        version = str(record.conditions.task_version)
        if version != "1" and version not in re.findall(r"\d+", settings.get(TASK_VERSION, "")):
            yield Contradiction(_where(outcome), f"it ran version {version} of the task, which is not claimed.")
    labels = {*recorded_settings(run.outcomes), *filter(is_in_table, settings)} - {TASK_VERSION}
    if run.results:
        for label in sorted(labels):
            yield from _condition(run, label)


def _condition(run: ClaimedRun, label: str) -> Iterator[Contradiction]:
    stated = run.claim.settings.get(label, NOT_SET)
    claimed = set(values_of(stated))
    recorded = recorded_values(run.outcomes, label)
    unfounded = claimed - recorded - {NOT_SET}
    if label in (STEP_LIMIT, OWN_STEPS):  # A record does not say who set its limit.
        unfounded -= recorded_values(run.outcomes, STEP_LIMIT) | recorded_values(run.outcomes, OWN_STEPS)
    if run.predates_caveats and _lacks_results(run) and (claimed & recorded or not recorded):
        unfounded = set()  # They named the values of launches of which no result is in the bundle.
    if unfounded or (recorded and not claimed & recorded):
        said = OR.join(sorted(recorded)) or "nothing of it"
        yield Contradiction("the settings", f"{label} is claimed as {stated}, and the records say {said}.")
        return
    for value in sorted(recorded - claimed):
        names = [f"({_where(each)})" for each, _ in run.results if each.conditions.get(label, NOT_SET) == value]
        what = f"{label} is claimed as {stated}, and is {value} in {listed(names)}."
        yield Contradiction("the settings", what, is_omission=True)


def _lacks_results(run: ClaimedRun) -> bool:
    manifest = run.bundle.manifest
    return len(run.results) < len(run.outcomes) or bool(manifest.split or manifest.first_seeds)


def _caveats(run: ClaimedRun) -> Iterator[Contradiction]:
    found = caveats(run.claim, run.outcomes)
    for key in CAVEATS:
        claimed, own = run.claim.row.get(key), found.get(key)
        if claimed == own or (claimed is None and run.predates_caveats and _was_said_otherwise(run, key)):
            continue
        stated = str(claimed)[:200] if claimed else "absent"
        what = f"{key} is claimed as {stated}, and the records say {own or 'none'}."
        if key == PART and not claimed:
            what = f"it does not say that it is only a part: {own}."
        if key == OVER_LIMIT:
            for outcome, record in run.results:
                what += "".join(f" {_where(outcome)} spent {each}." for each in overspending(record))
        yield Contradiction("the row", what, is_omission=True)


def _was_said_otherwise(run: ClaimedRun, key: str) -> bool:
    """Whether a bundle of an earlier format leaves no doubt about a caveat that its row lacks."""
    manifest, claim = run.bundle.manifest, run.claim
    if key != PART:
        return key in (REDRAWN, RESUMED)
    part = Part.of(claim, run.outcomes)
    if part.lacks_seeds:
        is_noted = any(note.startswith(f"Only the first {len(part.seeds)} of ") for note in claim.notes)
        if not (is_noted and part.has_first_seeds and not part.moved_seeds):
            return False
    if not part.lacks_competitions or set(claim.plan.competitions) == _members(manifest.split):
        return True
    return len(_competitions_of_variants(manifest, claim)) >= part.all_competitions


def _competitions_of_variants(manifest: BundleManifest, claim: BundledRun) -> set[str]:
    """One launch is several runs if it was retried on other data."""

    def identity(run: BundledRun) -> tuple[object, ...]:
        return run.model, run.scaffold, run.settings | {"data": "data" in run.settings}

    if "data" not in claim.settings:
        return set()
    return {name for run in manifest.runs if identity(run) == identity(claim) for name in run.plan.competitions}


def _selection(run: ClaimedRun) -> Iterator[Contradiction]:
    """`--split` and `--seeds` leave the author no choice of what to keep."""
    manifest, claim = run.bundle.manifest, run.claim
    members = _members(manifest.split)
    launched = set((claim.launched or claim.plan).competitions)
    if members and set(claim.plan.competitions) != launched & members:
        yield Contradiction("the plan", f"its competitions are not the run's competitions in {manifest.split}.")
    first = sorted((claim.launched or claim.plan).seeds)[: manifest.first_seeds]
    if manifest.first_seeds and not manifest.split and sorted(claim.plan.seeds) != first:
        yield Contradiction("the plan", f"its seeds are not the run's first {manifest.first_seeds}.")


def _members(split: str | None) -> set[str]:
    """Empty for the split of a plug-in that is not installed."""
    with suppress(MlebenchError):
        return set(catalog.split(split)) if split else set()
    return set()


def _places(run: ClaimedRun) -> Iterator[Contradiction]:
    """Whether each record is that of the attempt in whose place it stands."""
    for attempt, outcome in zip(run.attempts, run.outcomes, strict=True):
        if attempt and attempt.record and attempt.record.competition_id != outcome.competition.id:
            what = f"the record is of another competition, {attempt.record.competition_id}."
            yield Contradiction(_where(outcome), what)
    # When and for how long an attempt ran sets it apart, even from one that left the same file.
    seen: dict[tuple[object, ...], int] = {}
    for outcome, record in run.results:
        first = seen.setdefault((outcome.competition.id, outcome.graded_at, record.spent.seconds), outcome.seed)
        if first != outcome.seed:
            yield Contradiction("the plan", f"{_where(outcome)} is a copy of seed {first}.")
    if not keeps_own_seeds(run.claim, (record for _, record in run.results)):
        return
    # Where a seed was launched again, attempts take other places.
    launched = Counter((outcome.competition.id, record.own_seed) for outcome, record in run.results)
    repeated = {name for (name, _), times in launched.items() if times > 1}
    filled = {(outcome.competition.id, outcome.seed) for outcome, _ in run.results}
    for outcome, record in run.results:
        name, seed = outcome.competition.id, record.own_seed
        if seed != outcome.seed and (name, seed) in filled and name not in repeated:
            yield Contradiction(_where(outcome), f"the record is that of seed {seed}.")


def _draws(run: ClaimedRun) -> Iterator[Contradiction]:
    if run.predates_caveats:
        return
    recorded = {_where(each): list(each.earlier_draws) for each in run.outcomes}
    for name in recorded | run.claim.earlier_draws:
        claimed, own = run.claim.earlier_draws.get(name, []), recorded.get(name, [])
        if claimed != own:
            what = f"the earlier draws that are claimed ({len(claimed)}) are not those of its record ({len(own)})."
            yield Contradiction(name, what, is_omission=len(claimed) < len(own))


def _snapshots(run: ClaimedRun) -> Iterator[Contradiction]:
    """`--at` takes its scores from them."""
    for outcome, record in run.results:
        whole = outcome.details.whole_record() if outcome.details else None
        if not whole or not record.submission or record.status != "graded":
            continue
        for each in whole.snapshots:
            if each.submission == record.submission and each.valid and each.score != outcome.score:
                what = f"the result has the score {outcome.score}, and a snapshot of the same file {each.score}."
                yield Contradiction(_where(outcome), what)
                break


def _configuration(run: ClaimedRun) -> Iterator[Contradiction]:
    config = run.bundle.run_config(run.number)
    if not config:
        yield Contradiction("the plan", f"{run_folder(run.number)}/{RUN_CONFIG} is missing from the bundle.")
        return
    recorded = [each.record.conditions for each in run.outcomes if each.record and each.record.conditions]
    for what in config_differences(config, run.claim, recorded):
        yield Contradiction("the run configuration", what)
    for what in study_differences(config, run.claim, recorded):
        yield Contradiction("the study's plan", what)


def _where(outcome: Outcome) -> str:
    return attempt_name(outcome.competition.id, outcome.seed)


_COMPARISONS = (_model, _name, _conditions, _caveats, _selection, _places, _draws, _snapshots, _configuration)
