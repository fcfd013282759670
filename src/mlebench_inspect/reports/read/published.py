"""The public leaderboard's entries: fetching their grading reports, and reading those as runs."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from pathlib import Path

from platformdirs import user_cache_path

from mlebench_inspect._util.atomic import write_atomically
from mlebench_inspect._util.text import counted
from mlebench_inspect.benchmark import catalog
from mlebench_inspect.benchmark.documents import Documents
from mlebench_inspect.competitions.registry import suggestion
from mlebench_inspect.errors import DownloadError
from mlebench_inspect.reports.read.grading_reports import INDEX, read_grading_reports, read_index
from mlebench_inspect.reports.runs.run import CompetitionFacts, Outcome, ReportError, Run
from mlebench_inspect.reports.runs.seeds import in_order_given, seed_grid

_ROUNDING = 0.02


@dataclass(frozen=True)
class PublishedEntry:
    """One row of the leaderboard."""

    name: str
    """Its experiment in the reference's index of run groups."""
    agent: str
    models: str
    rates: Mapping[str, Sequence[float]]
    """Any medal on each split: the mean and its standard error."""
    hours: int
    cpus: int
    memory_gb: int
    gpus: str
    date: str
    known_leakage: bool
    padded: bool
    """Whether the leaderboard counted attempts that it lacks as failures."""
    run_groups: Sequence[str]
    """Where the folders' names settle whose they are. The index names the others."""

    @property
    def hardware(self) -> str:
        return f"{self.cpus} CPUs, {self.memory_gb} GB, {self.gpus}"


@cache
def _facts() -> dict:
    return json.loads((files(__package__) / "leaderboard.json").read_bytes())


def entries() -> list[PublishedEntry]:
    """From the highest rate down."""
    return [PublishedEntry(**fields) for fields in _facts()["entries"]]


def entry(name: str) -> PublishedEntry:
    """By its name, or by its agent's if that has one entry. Case does not matter."""
    for field in ("name", "agent"):
        found = [each for each in entries() if getattr(each, field).casefold() == name.strip().casefold()]
        if len(found) == 1:
            return found[0]
    if found:
        raise ReportError(f"{name} has several entries. Name one: {', '.join(each.name for each in found)}.")
    hint = suggestion(name, [each.name for each in entries()])
    raise ReportError(f"The leaderboard has no entry {name!r}.{hint} `mlebench published list` shows the names.")


def folder() -> Path:
    """Where pulled reports are kept, laid out as the reference's `runs/`."""
    return user_cache_path() / "mle-bench" / "published"


def pull(each: PublishedEntry, source: Documents) -> None:
    """Fetch those of an entry's grading reports that are not at hand.

    Raises:
        DownloadError: If one cannot be had with its pinned SHA-256.
    """
    if not each.run_groups:
        _fetch(INDEX, source)
    names = _report_names(each)
    if not names:
        raise DownloadError(f"The reference's {INDEX} names no grading report of {each.name}.")
    for name in names:
        _fetch(name, source)


def pulled_reports(each: PublishedEntry) -> list[Path]:
    """All of an entry's grading reports, or none if any is missing or has changed."""
    if not each.run_groups and not _is_at_hand(INDEX):
        return []
    names = _report_names(each)
    if not all(map(_is_at_hand, names)):
        return []
    return [folder() / name for name in names]


def with_published(runs: Sequence[Run], names: Iterable[str], shared: bool = False) -> list[Run]:
    """The runs, and then each named entry on exactly the competitions of each run.

    Args:
        runs: The user's.
        names: Of entries whose reports have been pulled.
        shared: Take only the competitions that all the runs have, as a comparison does.
    """
    if isinstance(names, str):
        names = [names]
    chosen = {each.name: each for each in map(entry, names)}
    if not chosen:
        return list(runs)
    subsets = list(dict.fromkeys(frozenset(run.grid) for run in runs if run.suite == "benchmark"))
    if not subsets:
        raise ReportError("The leaderboard covers only MLE-bench's 75 competitions, and these runs have none of them.")
    if shared:
        common = frozenset.intersection(*subsets)
        subsets = [common] if common else subsets[:1]
    added = []
    for each in chosen.values():
        whole = as_run(each)
        if not whole:
            raise ReportError(f"The reports of {each.name} are not here. Run `mlebench published pull '{each.name}'`.")
        for ids in subsets:
            label = whole.label
            if len(subsets) > 1:
                beside = next(run for run in runs if run.grid.keys() == ids)
                label += f" beside {beside.label}"
            added.append(replace(whole.only(ids), label=label))
    return [*runs, *added]


def pulled_runs() -> list[Run]:
    runs = [as_run(each) for each in entries()]
    return [run for run in runs if run]


def as_run(each: PublishedEntry) -> Run | None:
    """An entry on all 75 competitions, if its reports are pulled. What they lack fails, as on the leaderboard."""
    paths = pulled_reports(each)
    if not paths:
        return None
    planned = _on_all_competitions(paths)
    lacking = sum(outcome.is_gap for outcomes in planned.values() for outcome in outcomes)
    grid = {name: tuple(map(_failed_if_gap, outcomes)) for name, outcomes in planned.items()}
    settings = {"models": each.models, "hours": str(each.hours), "machine": each.hardware, "edition": "default"}
    marks = "published, known leakage" if each.known_leakage else "published"
    run = Run(f"{each.name} ({marks})", each.models, None, settings, grid, published=True)

    notes = [f"Not measured here: {each.agent} with {each.models} had {each.hours} hours and {each.hardware}."]
    if lacking:
        notes.append(f"Its reports lack {counted(lacking, 'attempt')} over all 75, each counted as a failure.")
    recomputed = run.values().mean()
    listed_rate, _ = each.rates["all"]
    if abs(recomputed - listed_rate) > _ROUNDING:
        notes.append(f"Its reports give {recomputed:.2f} on all 75, where the leaderboard has {listed_rate:.2f}.")
    return replace(run, notes=tuple(notes))


def _on_all_competitions(paths: Sequence[Path]) -> dict[str, tuple[Outcome, ...]]:
    reports = [read_grading_reports([path])[0].outcomes for path in paths]
    found, _ = seed_grid(in_order_given(reports))
    seeds = range(1, len(next(iter(found.values()))) + 1)
    grid = {}
    for name in sorted(catalog.split("full"), key=str.lower):
        if name in found:
            grid[name] = found[name]
        else:
            grid[name] = tuple(Outcome(CompetitionFacts.named(name), None, seed=seed) for seed in seeds)
    return grid


def _failed_if_gap(outcome: Outcome) -> Outcome:
    return replace(outcome, status="no_submission") if outcome.is_gap else outcome


def _report_names(each: PublishedEntry) -> list[str]:
    groups = each.run_groups
    if not groups:
        groups = [group for name, group in read_index(folder() / INDEX) if name == each.name]
    return [name for group in dict.fromkeys(groups) for name in _facts()["sha256"] if name.startswith(f"{group}/")]


def _is_at_hand(name: str) -> bool:
    return (folder() / name).is_file() and _is_pinned(name, (folder() / name).read_bytes())


def _is_pinned(name: str, content: bytes) -> bool:
    return hashlib.sha256(content).hexdigest() == _facts()["sha256"][name]


def _fetch(name: str, source: Documents) -> None:
    if _is_at_hand(name):
        return
    content = source.read(f"runs/{name}")
    if content.startswith(b"version https://git-lfs"):
        raise DownloadError(f"runs/{name} is only a pointer. Run `git lfs pull` in the checkout that it comes from.")
    if not _is_pinned(name, content):
        raise DownloadError(f"runs/{name} does not have its pinned SHA-256. Check what MLEBENCH_DOCUMENTS names.")
    write_atomically(folder() / name, content)
