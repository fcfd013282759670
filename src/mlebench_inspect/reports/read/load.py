"""From paths to runs.

### What a report reads

- A folder is searched with its subfolders, except those that hold what agents wrote: hidden folders, checkpoints,
  `artifacts/` and an export's `code/`. Logs of other tasks are passed over.
- A URL is read with Inspect's credentials. Grading reports and bundles must be local files.
- Only a log's header and sample summaries are read, except to find which of its samples are invalidated.
- A damaged grading report, a Git LFS pointer, or a damaged log outside a study stops the command.

### What counts as planned

- Given a study's folder, a folder above it or its `study.json`, the denominator is the plan with every addition. An
  attempt is a gap even if its job never ran or its log was deleted. A log that was cut short is passed over with a
  note, and so is a planned run that has started nothing.
- Given single logs of a study, it is what those logs planned. A note says which part of the plan that is.
- Grading reports hold no plan, so theirs is the competitions that they name. With both `--split` and `--pad-missing`
  it is the whole split.
- A launch that started no solver, as when Docker, a model or the weights were missing, is passed over with a note. Its
  attempts are still gaps if it is running, or if it may have begun and its store is not there to say. So are those of
  a rejected shard, which is a launch of the same command as one that ran, with other competitions or seeds.
"""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from mlebench_inspect._util.scrubbing import Scrubber
from mlebench_inspect._util.text import listed, printable
from mlebench_inspect.attempts.log_files import Location, find_files, find_logs, is_log, location, require_content
from mlebench_inspect.benchmark import catalog
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.reports.read.archives import is_bundle
from mlebench_inspect.reports.read.familiarity import read_familiarity
from mlebench_inspect.reports.read.gaps import require_complete
from mlebench_inspect.reports.read.grading_reports import looks_like_grading_report, read_grading_reports
from mlebench_inspect.reports.read.studies import find_studies
from mlebench_inspect.reports.runs.labels import Labels, renamed
from mlebench_inspect.reports.runs.pooling import LaunchResults, assemble
from mlebench_inspect.reports.runs.run import CompetitionFacts, Outcome, ReportError, Run
from mlebench_inspect.studies.plan import PLAN_FILE

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]


class _Found(NamedTuple):
    launches: list[LaunchResults]
    familiarity: dict[str, dict[str, float]]
    passed_over: list[str]
    """Notes on what belongs to no run."""


def load_runs(
    paths: Paths,
    *,
    split: str | None = None,
    pad_missing: bool = False,
    seeds: int | None = None,
    merge: Collection[str] = (),
    labels: Labels = (),
    prices: PathLike | Mapping[str, Any] | None = None,
    bundles: bool = True,
    details: bool = True,
) -> list[Run]:
    """The runs in Inspect logs, grading reports, bundles and folders of them. A run with gaps is refused unless padded.

    Without `bundles`, those that lie in a folder are passed over. Without `details`, an attempt from a log has no
    snapshots, nodes or audits' findings, which are most of its memory. The other arguments are options of
    `mlebench report`.
    """
    if seeds is not None and seeds < 1:
        raise ReportError(f"seeds must be at least 1, not {seeds}.")
    given = list(map(location, [paths] if isinstance(paths, str | os.PathLike) else paths))
    try:
        launches, familiarity, passed_over = _read(given, bundles, details)
    except ReportError:
        raise
    except MlebenchError as error:
        raise ReportError(str(error)) from error
    except OSError as error:
        raise ReportError(f"{error.filename} cannot be read: {error.strerror}.") from None
    if prices is not None:
        from mlebench_inspect.reports.read.repricing import repriced  # It imports Inspect.

        launches = repriced(launches, prices)
    if split:
        launches = _within(launches, split)
    runs = assemble(launches, merge=[merge] if isinstance(merge, str) else merge, seeds=seeds)
    if split and pad_missing:
        runs = [_spanning(run, split) for run in runs]
    runs = renamed(runs, labels)
    runs = [
        replace(run, familiarity=familiarity, notes=(*map(run.scrubber.text, passed_over), *run.notes)) for run in runs
    ]
    if not pad_missing:
        require_complete(runs)
    return runs


def is_result(path: Path) -> bool:
    return path.name == PLAN_FILE or is_log(path) or looks_like_grading_report(path) or is_bundle(path)


def _results(given: list[Location], bundles: bool) -> tuple[dict[Location, float], list[Path], list[Path]]:
    """The logs, the grading reports and the bundles. A file that is named is never passed over."""
    local = [path for path in given if isinstance(path, Path)]
    reports, zips = [], []
    logs = find_logs(given)
    for file in find_files(local, (".eval", ".json", ".zip") if bundles else (".eval", ".json")):
        require_content(file)  # A pointer does not show whether its file is a result.
        if file in logs or file.suffix == ".eval":  # A running study may have added one since.
            continue
        if file.suffix == ".zip":
            if file in local or is_bundle(file):
                zips.append(file)
        elif (file in local and file.name != PLAN_FILE) or looks_like_grading_report(file):
            reports.append(file)
    return logs, reports, zips


def _read(given: list[Location], bundles: bool, details: bool) -> _Found:
    logs, reports, zips = _results(given, bundles)
    launches = read_grading_reports(reports) if reports else []
    if zips:
        from mlebench_inspect.reports.read.bundles.launches import read_bundle

        launches += [launch for path in zips for launch in read_bundle(path)]
    foreign: list[Location] = []
    passed_over: list[str] = []
    studies = find_studies(given, logs)
    if logs or studies:
        from mlebench_inspect.reports.read.inspect_logs import read_logs  # Importing Inspect takes two seconds.

        found = read_logs(logs, studies, details)
        launches += found.launches
        foreign = found.foreign
        passed_over = found.passed_over
    if passed_over and not launches:
        lines = ["No attempt has started here, so there is nothing to report.", *passed_over[:20]]
        raise ReportError("\n  ".join(printable(Scrubber().text(line)) for line in lines))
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
    return _Found(launches, familiarity, passed_over)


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
