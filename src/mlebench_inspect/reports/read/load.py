"""From paths to runs."""

import os
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from mlebench_inspect._util.text import listed
from mlebench_inspect.attempts.log_files import Location, UnreadablePathError, find_files, find_logs, is_log, location
from mlebench_inspect.benchmark import catalog
from mlebench_inspect.reports.read.archives import is_bundle
from mlebench_inspect.reports.read.familiarity import read_familiarity
from mlebench_inspect.reports.read.gaps import require_complete
from mlebench_inspect.reports.read.grading_reports import looks_like_grading_report, read_grading_reports
from mlebench_inspect.reports.runs.labels import Labels, renamed
from mlebench_inspect.reports.runs.pooling import LaunchResults, assemble
from mlebench_inspect.reports.runs.run import CompetitionFacts, Outcome, ReportError, Run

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
    given = list(map(location, [paths] if isinstance(paths, str | os.PathLike) else paths))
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
    return is_log(path) or looks_like_grading_report(path) or is_bundle(path)


def _results(given: list[Location], bundles: bool) -> tuple[dict[Location, float], list[Path], list[Path]]:
    """The logs, the grading reports and the bundles. A file that is named is never passed over."""
    local = [path for path in given if isinstance(path, Path)]
    reports, zips = [], []
    try:
        logs = find_logs(given)
        for file in find_files(local, (".json", ".zip")):
            if file in logs:
                continue
            if file.suffix == ".zip":
                if file in local or (bundles and is_bundle(file)):
                    zips.append(file)
            elif file in local or looks_like_grading_report(file):
                reports.append(file)
    except UnreadablePathError as error:
        raise ReportError(str(error)) from error
    except OSError as error:
        raise ReportError(f"{error.filename} cannot be read: {error.strerror}.") from None
    return logs, reports, zips


def _launches(given: list[Location], bundles: bool) -> tuple[list[LaunchResults], dict[str, dict[str, float]]]:
    logs, reports, zips = _results(given, bundles)
    launches = read_grading_reports(reports) if reports else []
    if zips:
        from mlebench_inspect.reports.read.bundles import read_bundle

        launches += [launch for path in zips for launch in read_bundle(path)]
    foreign: list[Location] = []
    if logs:
        from mlebench_inspect.reports.read.inspect_logs import read_logs  # Importing Inspect takes two seconds.

        logged, foreign = read_logs(logs)
        launches += logged
    familiarity = read_familiarity(foreign) if foreign else {}
    if familiarity and not launches:
        raise ReportError("Familiarity is plotted against a run. Name the run's log too.")
    named = [str(path) for path in foreign if path in given]
    if named and not launches:
        raise ReportError(f"Not a log of an MLE-bench task: {listed(named)}.")
    if not any(launch.outcomes for launch in launches):
        raise ReportError(
            f"There is no MLE-bench log, grading report or bundle in {listed([str(path) for path in given])}. "
            "Give the folder that `inspect eval` logged to, by default logs/."
        )
    return launches, familiarity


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
    planned = [each for each in map(CompetitionFacts.named, catalog.split(split)) if each.suite == run.suite]
    gaps = {each.id: tuple(Outcome(each, None, seed=seed) for seed in run.seed_numbers) for each in planned}
    return replace(run, grid=gaps | dict(run.grid))
