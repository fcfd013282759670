"""The leaderboard's entries, and fetching their grading reports from the reference's repository."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

from platformdirs import user_cache_path

from mlebench_inspect._util.atomic import write_atomically
from mlebench_inspect.benchmark.documents import Documents
from mlebench_inspect.competitions.registry import suggestion
from mlebench_inspect.errors import DownloadError
from mlebench_inspect.reports.analysis.statistics import Estimate
from mlebench_inspect.reports.analysis.tables import ReportTable, Row
from mlebench_inspect.reports.read.grading_reports import INDEX, read_index
from mlebench_inspect.reports.runs.run import ReportError

SPLIT_COLUMNS = {"low": "Low", "medium": "Medium", "high": "High", "all": "All"}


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
    def estimates(self) -> Row:
        return {split: Estimate(mean, error) for split, (mean, error) in self.rates.items()}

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


def leaderboard_table() -> ReportTable:
    rows = [
        {"run": each.name, "models": each.models, "hours": each.hours, "hardware": each.hardware, "date": each.date}
        | each.estimates
        | {"marks": ", ".join(["known leakage"] * each.known_leakage + ["padded"] * each.padded)}
        for each in entries()
    ]
    columns = {"run": "Entry", "models": "Models", **SPLIT_COLUMNS, "hours": "Hours", "hardware": "Hardware"}
    caption = (
        "Any medal, in per cent, from the leaderboard of openai/mle-bench; not measured here. Known leakage is the "
        "leaderboard's own mark. A padded entry lacks some attempts, which count as failures."
    )
    return ReportTable(
        "published", "The public leaderboard", columns | {"date": "Date", "marks": "Marks"}, rows, caption
    )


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
    if not (names := _report_names(each)):
        raise DownloadError(f"The reference's {INDEX} names no grading report of {each.name}.")
    for name in names:
        _fetch(name, source)


def pulled_reports(each: PublishedEntry) -> list[Path]:
    """All of an entry's grading reports, or none if any is missing or has changed."""
    names = _report_names(each) if each.run_groups or _is_at_hand(INDEX) else []
    return [folder() / name for name in names] if all(map(_is_at_hand, names)) else []


def _report_names(each: PublishedEntry) -> list[str]:
    groups = each.run_groups or [group for name, group in read_index(folder() / INDEX) if name == each.name]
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
