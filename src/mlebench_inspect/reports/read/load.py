"""From paths to runs."""

import os
import zipfile
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from mlebench_inspect._util.text import listed
from mlebench_inspect.benchmark import catalog
from mlebench_inspect.reports.analysis.familiarity import read_familiarity
from mlebench_inspect.reports.read.grading_reports import looks_like_grading_report, read_grading_reports
from mlebench_inspect.reports.runs.labels import Labels, renamed
from mlebench_inspect.reports.runs.pooling import LaunchResults, assemble, require_complete
from mlebench_inspect.reports.runs.run import CompetitionFacts, Outcome, ReportError, Run

MANIFEST = "bundle.json"
"""The member that makes a ZIP file a bundle."""
_SUFFIXES = (".eval", ".json", ".zip")

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]


def load_runs(
    paths: Paths,
    *,
    split: str | None = None,
    pad_missing: bool = False,
    seeds: int | None = None,
    merge: Collection[str] = (),
    labels: Labels = (),
    prices: PathLike | None = None,
    bundles: bool = True,
) -> list[Run]:
    """The runs in Inspect logs, grading reports, bundles and folders of them. A run with gaps is refused unless padded.

    Without `bundles`, those that lie in a folder are passed over. The other arguments are options of `mlebench report`.
    """
    if seeds is not None and seeds < 1:
        raise ReportError(f"seeds must be at least 1, not {seeds}.")
    given = list(map(_location, [paths] if isinstance(paths, str | os.PathLike) else paths))
    launches, familiarity = _launches(given, bundles)
    if prices is not None:
        from mlebench_inspect.reports.read.repricing import repriced  # It imports Inspect.

        launches = repriced(launches, prices)
    if split:
        launches = _within(launches, split)
    runs = assemble(launches, merge=[merge] if isinstance(merge, str) else merge, seeds=seeds)
    if split and pad_missing:
        runs = [_spanning(run, split) for run in runs]
    runs = renamed(runs, labels)
    if not pad_missing:
        require_complete(runs)
    return [replace(run, familiarity=familiarity) for run in runs]


def is_result(path: Path) -> bool:
    return _is_log(path) or looks_like_grading_report(path) or is_bundle(path)


def is_bundle(path: Path) -> bool:
    """By its first member too, so that one that was cut short is refused and not passed over."""
    try:
        with zipfile.ZipFile(path) as archive:
            return MANIFEST in archive.namelist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        with path.open("rb") as file:
            return MANIFEST.encode() in file.read(64)


def _location(path: PathLike) -> Path | str:
    """A URL stays text."""
    text = os.fspath(path).removeprefix("file://")
    return text if "://" in text else Path(text)


def _launches(given: list[Path | str], bundles: bool) -> tuple[list[LaunchResults], dict[str, dict[str, float]]]:
    logs: dict[Path | str, float] = {}
    reports: list[Path] = []
    zips: list[Path] = []
    try:
        local = [path for path in given if isinstance(path, Path)]
        for file in {file.resolve(): file for path in local for file in _files(path)}.values():
            if file.suffix == ".zip":
                zips += [file] if file in local or (bundles and is_bundle(file)) else []
            elif _is_log(file):
                logs[file] = file.stat().st_mtime
            elif file in local or looks_like_grading_report(file):
                reports.append(file)
    except OSError as error:
        raise ReportError(f"{error.filename} cannot be read: {error.strerror}.") from None
    launches = read_grading_reports(reports) if reports else []
    if zips:
        from mlebench_inspect.reports.read.bundles import read_bundle

        launches += [launch for path in zips for launch in read_bundle(path)]
    foreign: list[Path | str] = []
    if logs or len(local) < len(given):
        from mlebench_inspect.reports.read.inspect_logs import (  # Importing Inspect takes two seconds.
            logs_at,
            read_logs,
        )

        for url in (path for path in given if isinstance(path, str)):
            if not (found := logs_at(url)):
                raise ReportError(f"There is no Inspect log at {url}. Grading reports and bundles must be local files.")
            logs.update(found.items())
        logged, foreign = read_logs(logs)
        launches += logged
    familiarity = read_familiarity(foreign) if foreign else {}
    if familiarity and not launches:
        raise ReportError("Familiarity is plotted against a run. Name the run's log too.")
    if named := [str(path) for path in foreign if path in given and not launches]:
        raise ReportError(f"Not a log of an MLE-bench task: {listed(named)}.")
    if not any(launch.outcomes for launch in launches):
        raise ReportError(
            f"There is no MLE-bench log, grading report or bundle in {listed([str(path) for path in given])}. "
            "Give the folder that `inspect eval` logged to, by default logs/."
        )
    return launches, familiarity


def _files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        path.stat()
        yield path
        return

    def refuse(error: OSError) -> None:
        raise error

    visited = set()
    for folder, folders, names in os.walk(path, onerror=refuse, followlinks=True):
        home = Path(folder)
        if home.resolve() in visited:
            folders.clear()
            continue
        visited.add(home.resolve())
        # What agents wrote must never be taken for a result: the artifact store, and the code in a run group.
        passed_over = ("artifacts", "code") if (home.parent / "submission.jsonl").exists() else ("artifacts",)
        folders[:] = sorted(name for name in folders if name not in passed_over and name[0] != ".")
        yield from (home / name for name in sorted(names) if name.endswith(_SUFFIXES) and name[0] != ".")


def _is_log(path: Path) -> bool:
    if path.suffix == ".eval":
        return True
    with path.open("rb") as file:
        start = b"".join(file.read(512).split())
    return start.startswith(b'{"version":') and b'"eval":{' in start


def _within(launches: list[LaunchResults], split: str) -> list[LaunchResults]:
    ids = set(catalog.split(split))
    kept = [replace(each, outcomes=[o for o in each.outcomes if o.competition.id in ids]) for each in launches]
    if not any(launch.outcomes for launch in kept):
        raise ReportError(f"None of these attempts is in the split {split}. Leave out --split, or name another.")
    return kept


def _spanning(run: Run, split: str) -> Run:
    """Grading reports do not say what was planned, so the split that the user names is taken for their plan."""
    if run.scaffold:
        return run
    absent = [each for name in catalog.split(split) if (each := CompetitionFacts.named(name)).suite == run.suite]
    gaps = {each.id: tuple(Outcome(each, None, seed=seed) for seed in run.seed_numbers) for each in absent}
    return replace(run, grid=gaps | dict(run.grid))
