"""Which launches belong to one run.

### Which logs make one run

A run is one model and solver with one set of settings. The settings are the solver's source and arguments, generation
settings, model roles, what a prices file says of the models, approval policy, treatments, budget, hardware, network,
sandbox, image, pretrained weights, the task's version, the edition, and each competition's data, description and medal
thresholds. Prices themselves count only under a cost limit. Connection settings, random seeds, the data folder and the
choice of competitions do not count. Nor do the image's digest, this package's version and whether the data was
verified, though a difference in these is noted.

An attempt's seed is `first_seed` + epoch − 1, so the order in which shards start changes nothing.

| You have | It counts as |
| --- | --- |
| `--epochs 3` | seeds 1 to 3, or 5 to 7 with `-T first_seed=5` |
| a log and its retries, resumptions, copies or regraded copies | one launch; each last draw's newest result stands |
| all logs of one run of a study, from this host, from Slurm or from a copy of the folder | one launch |
| shards with other competitions or seeds | one run; a seed that any shard has is planned for every competition |
| the same command launched again | further seeds, numbered after the highest in the order of launch |
| a later launch of only the attempts that ended in `error` | their missing results, with a note |
| `lite`, `medium` and `high` with the same settings | one run on all 75 |
| benchmark, dev, practice and custom competitions | a row for each kind |
| the default and the sealed edition, or two versions of one competition | two runs, always |
| attempts at one competition with its leak open and hidden | two runs, unless `--merge data` is given |
| a launch or a retry after an edit of the solver | two runs, unless `--merge 'solver source'` is given |
| an attempt that resumed after such an edit | an attempt of the later solver, with a note |
| a log of an older release that lacks a setting | part of the same command's newer run, if all those agree on it |
| grading reports | one run; a competition's n-th entry, in the order of the file names, is its n-th seed |
| grading reports in run groups, beside `run_group_experiments.csv` | a run for each experiment |
| a submission that was graded twice, or a copy of a grading report | one seed with the later result, and a note |

Our grading reports know a submission by its path and checksum. The reference's, and those of release 0.2.0, have only
the path, so two of them count as one list if they give the same result for every path that they share. Seeds that were
written to the same paths in turn all count, as long as one of their files differs.
"""

import shlex
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from mlebench_inspect._util.text import listed
from mlebench_inspect.attempts.conditions import EDITION, LEAK, NOT_SET, OPEN, TABLE, VERSION, Scope, condition_named
from mlebench_inspect.reports.runs.differences import recorded_values
from mlebench_inspect.reports.runs.labels import distinguished
from mlebench_inspect.reports.runs.run import Outcome, ReportError, Run
from mlebench_inspect.reports.runs.secrets import scrubbed
from mlebench_inspect.reports.runs.seeds import RENUMBERED, in_order_given, seed_grid

if TYPE_CHECKING:
    from mlebench_inspect.studies.plan import PlannedRun

_DATA = "data"
"""The setting that tells apart runs which differ in a condition of some competition."""
_DIVIDED = "A launch was retried with another"
"""How the note begins that a launch is divided among runs."""


@dataclass(frozen=True)
class LaunchResults:
    """What one command set out to do, with its retries folded in: an outcome for each planned attempt."""

    model: str | None
    scaffold: str | None
    settings: Mapping[str, str]
    outcomes: Sequence[Outcome]
    name: str | None = None
    """Given to a run of grading reports, which name no model."""
    notes: Sequence[str] = ()
    numbered: bool = True
    """Whether its outcomes say which seeds they are. The reference's grading reports do not."""
    planned: "Sequence[PlannedRun]" = ()
    """The runs of studies' plans that it belongs to."""
    caveat: str = ""
    """Stands beside the name of a run that has no other launch."""


def assemble(launches: Sequence[LaunchResults], *, merge: Collection[str] = (), seeds: int | None = None) -> list[Run]:
    """Group launches, oldest first, into runs. Settings named in `merge` do not tell runs apart."""
    _check_merge(launches, merge)
    groups: dict[tuple, list[LaunchResults]] = defaultdict(list)
    for launch in launches:
        kept = tuple(sorted(item for item in launch.settings.items() if item[0] not in merge))
        for suite in dict.fromkeys(outcome.competition.suite for outcome in launch.outcomes):
            part = [outcome for outcome in launch.outcomes if outcome.competition.suite == suite]
            groups[launch.name, launch.model, launch.scaffold, suite, kept].append(replace(launch, outcomes=part))
    telling = [each.label for each in TABLE if each.scope is Scope.COMPETITION and each.separates]
    if _DATA in merge:
        telling = []
    parts = [part for group in groups.values() for part in _by_data(group, telling)]
    return distinguished(scrubbed([_run(part, seeds, merge) for part in parts]))


def by_agent(outcomes: Sequence[Outcome]) -> tuple[list[list[Outcome]], list[str]]:
    """Divide the outcomes of a launch and its retries where these ran another agent, and give a note if they did.

    The parts are in the order in which they ran. Gaps go with the last, and records that name no agent with the first.
    """
    results = sorted((each for each in outcomes if not each.is_gap), key=_last_active)
    labels = {label for each in results for label in each.conditions if condition_named(label).scope is Scope.AGENT}
    differing = sorted(label for label in labels if len(recorded_values(results, label)) > 1)
    if not differing:
        return [list(outcomes)], []
    if_absent = dict.fromkeys(differing, NOT_SET)
    for label in differing:
        if condition_named(label).unknown_if_absent:
            if_absent[label] = next(each.conditions[label] for each in results if label in each.conditions)

    def agent(outcome: Outcome) -> tuple[str, ...]:
        conditions = results[-1].conditions if outcome.is_gap else outcome.conditions
        return tuple(conditions.get(label, if_absent[label]) for label in differing)

    parts = [[each for each in outcomes if agent(each) == one] for one in dict.fromkeys(map(agent, results))]
    merging = " ".join(f"--merge {shlex.quote(label)}" for label in differing)
    note = f"{_DIVIDED} {listed(differing)}, so its attempts are divided among runs. To pool them, pass {merging}."
    return parts, [note]


def _last_active(outcome: Outcome) -> float:
    if outcome.record and outcome.record.active_at:
        return outcome.record.active_at
    return 0.0


def _check_merge(launches: Sequence[LaunchResults], merge: Collection[str]) -> None:
    known = {name for launch in launches for name in launch.settings} | {_DATA, "first_seed"}
    offered = ", ".join(sorted(known - {EDITION}))
    for name in merge:
        if name == EDITION:
            raise ReportError("Editions hold different data, and are never merged into one run.")
        if name not in known:
            raise ReportError(f"These runs have no setting {name!r} to merge. They have: {offered}.")


def _version(outcome: Outcome) -> str:
    return outcome.conditions.get(VERSION, "1")


def _release_marks(outcome: Outcome) -> tuple[int, str, bool]:
    """What an upgrade can change of a competition, in a form that sorts the older first."""
    return len(_version(outcome)), _version(outcome), outcome.conditions.get(LEAK, OPEN) != OPEN


def _by_version(launch: LaunchResults) -> list[LaunchResults]:
    """A launch that was retried after an upgrade can hold two versions of a competition. The older is split off."""
    versions = defaultdict(set)
    for outcome in launch.outcomes:
        if not outcome.is_gap:
            versions[outcome.competition.id].add(_release_marks(outcome))
    by_age = defaultdict(list)
    for outcome in launch.outcomes:
        newest_first = sorted(versions[outcome.competition.id], reverse=True)
        age = 0 if outcome.is_gap else newest_first.index(_release_marks(outcome))
        by_age[age].append(outcome)
    return [replace(launch, outcomes=by_age[age]) for age in sorted(by_age)]


def _by_data(launches: Sequence[LaunchResults], telling: Sequence[str]) -> list[list[LaunchResults]]:
    """Launches are not seeds of one run if they differ in a competition's version, or in its conditions `telling`."""
    parts: list[tuple[dict, list[LaunchResults]]] = []
    for launch in (part for whole in launches for part in _by_version(whole)):
        given = {
            outcome.competition.id: [_version(outcome), *(outcome.conditions.get(name) for name in telling)]
            for outcome in launch.outcomes
            if not outcome.is_gap
        }
        for seen, part in parts:
            if all(seen.get(name, data) == data for name, data in given.items()):
                seen.update(given)
                part.append(launch)
                break
        else:
            parts.append((given, [launch]))
    if len(parts) == 1:
        return [list(launches)]
    return [
        [replace(launch, settings={**launch.settings, _DATA: f"variant {number}"}) for launch in part]
        for number, (_, part) in enumerate(parts, 1)
    ]


def _from_seed_one(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """An epoch would not do as the seed, since each job of a study has only epoch 1."""
    before_first = min(each.seed - each.epoch for each in outcomes)
    return [replace(each, seed=each.seed - before_first) for each in outcomes]


def _run(launches: Sequence[LaunchResults], seeds: int | None, merge: Collection[str]) -> Run:
    outcomes = [launch.outcomes for launch in launches]
    if "first_seed" in merge:
        by_first_seed = sorted(outcomes, key=lambda found: min(each.seed for each in found))
        outcomes = list(map(_from_seed_one, by_first_seed))
    numbered = all(launch.numbered for launch in launches)
    grid, placing = seed_grid(outcomes if numbered else in_order_given(outcomes), seeds)
    notes = [*dict.fromkeys(note for launch in launches for note in launch.notes), *placing]
    if "first_seed" in merge:
        notes.append(RENUMBERED)

    first = launches[0]
    settings = {
        name: " | ".join(sorted({launch.settings.get(name, NOT_SET) for launch in launches}))
        for name in dict.fromkeys(name for launch in launches for name in launch.settings)
    }
    merged = [name for name, value in settings.items() if value != first.settings.get(name)]
    if any(name in note for name in merged for note in notes if note.startswith(_DIVIDED)):
        notes = [note for note in notes if not note.startswith(_DIVIDED)]
    if merged:
        notes.append(f"Launches that differ in {listed(merged)} are merged into this run.")
    label = first.name or " + ".join(part for part in (first.model, first.scaffold) if part)
    if first.caveat and len(launches) == 1:
        label += f" ({first.caveat})"
    planned = {each.id: each for launch in launches for each in launch.planned}
    return Run(label, first.model, first.scaffold, settings, grid, tuple(notes), planned=tuple(planned.values()))
