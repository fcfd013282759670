"""Reading the reference's grading reports, and the folders of run groups that hold them."""

import csv
import hashlib
import io
import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, model_validator

from mlebench_inspect._util.reading import read_text
from mlebench_inspect._util.validation import first_problem
from mlebench_inspect.attempts.conditions import EDITION, VERSION
from mlebench_inspect.attempts.log_files import require_content
from mlebench_inspect.attempts.migrations import exported_conditions
from mlebench_inspect.attempts.record import Draw
from mlebench_inspect.grading.medals import MEDALS, Leaderboard, Placement
from mlebench_inspect.reports.read.repeats import Graded, GradedFile, GradedList, mark_repeats
from mlebench_inspect.reports.runs.pooling import LaunchResults
from mlebench_inspect.reports.runs.run import CompetitionFacts, Outcome, ReportError

INDEX = "run_group_experiments.csv"
OUR_KEY = "mlebench_inspect"
EXPORT_FORMAT = 3
MAX_BYTES = 256 * 2**20
"""A grading report that `report` or `compare` reads."""

Number = Annotated[float, Field(allow_inf_nan=False)]


class ReportEntry(BaseModel):
    """What a report needs of one graded submission."""

    competition_id: str
    score: float | None
    gold_medal: bool
    silver_medal: bool
    bronze_medal: bool
    any_medal: bool
    above_median: bool
    submission_exists: bool
    valid_submission: bool
    gold_threshold: Number | None = None
    silver_threshold: Number | None = None
    bronze_threshold: Number | None = None
    median_threshold: Number | None = None
    is_lower_better: bool | None = None
    percentile: Annotated[float, Field(ge=0, le=100)] | None = None
    status: Literal["graded", "invalid", "no_submission", "error"] | None = None
    error: str | None = None

    @model_validator(mode="after")
    def _medals_agree(self) -> "ReportEntry":
        if self.any_medal != any(getattr(self, f"{medal}_medal") for medal in MEDALS):
            raise ValueError("any_medal contradicts the three medals")
        if self.any_medal and not self.valid_submission:
            raise ValueError("it has a medal without a valid submission")
        return self


class _ListedEntry(ReportEntry):
    submission_path: Annotated[str, BeforeValidator(str)] = ""
    created_at: Any = None


class _Export(BaseModel):
    format: int = EXPORT_FORMAT
    run: str | None = None
    settings: dict[str, str] = {}
    conditions: dict[str, dict[str, str]] = {}
    earlier_draws: dict[str, tuple[Draw, ...]] = {}
    resumptions: dict[str, int] = {}


class _GradingReport(BaseModel):
    competition_reports: list[_ListedEntry] = Field(min_length=1)
    edition: str = "default"
    competition_versions: dict[str, int] = {}
    graded_files: dict[str, GradedFile] = {}
    ours: _Export = Field(default_factory=_Export, alias="mlebench_inspect")


def read_grading_reports(paths: Sequence[Path]) -> list[LaunchResults]:
    """One launch for each file, in the order of the file names. They make one run unless an index separates them."""
    paths = sorted(paths, key=lambda path: (path.name, str(path)))
    index = cache(_experiments_by_group)
    homes = {path: path.absolute().parent for path in paths}
    experiments = {path: index(home.parent / INDEX).get(home.name, []) for path, home in homes.items()}
    shared = [name for name in experiments[paths[0]] if all(name in names for names in experiments.values())]
    by_run: dict[tuple[str, ...], list[GradedList]] = defaultdict(list)
    found = []
    for path in paths:
        report = _read(path)
        digest = hashlib.sha256(report.model_dump_json().encode()).digest()
        settings = {**report.ours.settings, EDITION: report.edition}
        if report.ours.run:
            names = [report.ours.run]
        elif shared:
            names = shared[:1]
        else:
            names = experiments[path] or ["grading reports"]
        for name in names:
            graded = GradedList(path, digest, [_graded(entry, report, path) for entry in report.competition_reports])
            run = name, json.dumps(settings, sort_keys=True)
            by_run[run].append(graded)
            found.append((run, name, settings, graded))
    notes = {run: mark_repeats(reports) for run, reports in by_run.items()}
    return [
        LaunchResults(None, None, settings, _outcomes(graded), name, notes[run], numbered=False)
        for run, name, settings, graded in found
    ]


def _graded(entry: _ListedEntry, report: _GradingReport, path: Path) -> Graded:
    name = entry.competition_id
    conditions = report.ours.conditions.get(name, {})
    if conditions:
        has_hiding = CompetitionFacts.named(name).has_hiding(report.edition)
        conditions = exported_conditions(conditions, report.ours.format, has_hiding)
    if report.competition_versions.get(name):
        conditions = conditions | {VERSION: str(report.competition_versions[name])}
    given = None if entry.submission_path in ("", "None") else entry.submission_path
    file = report.graded_files.get(given or "")
    if given and report.ours.run:  # An export's paths are the same for each launch, but its times are not.
        file = GradedFile(path=given, checksum=str(entry.created_at))
    outcome = replace(
        _outcome(entry, path, conditions),
        earlier_draws=report.ours.earlier_draws.get(name, ()),
        resumptions=report.ours.resumptions.get(name, 0),
    )
    return Graded(outcome, given, file)


def _outcomes(graded: GradedList) -> list[Outcome]:
    seen: Counter[str] = Counter()
    outcomes = []
    for outcome in (each.outcome for each in graded.entries if not each.is_repeat):
        seen[outcome.competition.id] += 1
        outcomes.append(replace(outcome, epoch=seen[outcome.competition.id]))
    return outcomes


def looks_like_grading_report(path: Path) -> bool:
    """By its name too, so that a damaged report in a folder is refused and not passed over."""
    with path.open("rb") as file:
        return "grading_report" in path.name or b'"competition_reports"' in file.read(4096).replace(b"\0", b"")


def thresholds(report: Mapping[str, Any]) -> Leaderboard | None:
    """The medal table in the fields of a `Report`."""
    gold, silver, bronze, median = values = [report.get(f"{name}_threshold") for name in (*MEDALS, "median")]
    if None in values:
        return None
    return Leaderboard(gold, silver, bronze, median, bool(report.get("is_lower_better")), source="given")  # type: ignore[arg-type]


def placement(report: Mapping[str, Any], competition: CompetitionFacts) -> Placement:
    """The medals as they were graded. The reference's reports have no percentile, so it comes from the score."""
    percentile = report.get("percentile")
    flags = {name: bool(report.get(name)) for name in (*(f"{m}_medal" for m in MEDALS), "any_medal", "above_median")}
    return Placement(
        **flags, percentile=competition.place(report.get("score")).percentile if percentile is None else percentile
    )


def _outcome(entry: ReportEntry, path: Path, conditions: Mapping[str, str]) -> Outcome:
    # The reference writes NaN where a metric does not exist.
    score = entry.score if entry.score is not None and abs(entry.score) < float("inf") else None
    report = entry.model_dump(include=set(ReportEntry.model_fields)) | {"score": score}
    if entry.status == "error":
        status = "error"
    elif entry.valid_submission:
        status = "graded"
    elif entry.submission_exists:
        status = "invalid"
    else:
        status = "no_submission"
    competition = CompetitionFacts.named(entry.competition_id, leaderboard=thresholds(report))
    return Outcome(
        competition,
        path,
        status=status,
        score=score,
        placement=placement(report, competition),
        error=entry.error,
        thresholds=thresholds(report),
        conditions=conditions,
    )


def _read(path: Path) -> _GradingReport:
    try:
        content = json.loads(_text(path))
    except (ValueError, RecursionError) as error:
        raise ReportError(f"{path} is not valid JSON ({error}). Copy or grade it again.") from None
    if not isinstance(content, dict) or "competition_reports" not in content:
        raise ReportError(f"{path} is neither an Inspect log nor a grading report: it has no `competition_reports`.")
    try:
        report = _GradingReport.model_validate(content)
    except ValidationError as error:
        raise ReportError(f"{path} is not a sound grading report: {first_problem(error)}.") from None
    if report.ours.format > EXPORT_FORMAT:
        raise ReportError(f"{path} was exported by a newer version. Upgrade mlebench_inspect.")
    return report


def _experiments_by_group(path: Path) -> dict[str, list[str]]:
    experiments = defaultdict(list)
    for experiment, group in dict.fromkeys(read_index(path) if path.is_file() else ()):
        experiments[group].append(experiment)
    return experiments


def read_index(path: Path) -> list[tuple[str, str]]:
    """Pairs of experiment and run group, also from a file that a spreadsheet saved."""
    text, wanted = _text(path), ("experiment_id", "run_group")
    for delimiter in ",;\t":
        try:
            lines = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
            stripped = ([cell.strip() for cell in line] for line in lines)
            rows = [row for row in stripped if any(row)]
        except csv.Error:
            continue
        for number, row in enumerate(rows):
            header = [cell.lower().replace(" ", "_") for cell in row]
            if set(wanted) <= set(header):
                return [_pair(path, dict(zip(header, each, strict=False))) for each in rows[number + 1 :]]
    raise ReportError(f"{path} must have the columns experiment_id and run_group. Fix it, or move it away.")


def _pair(path: Path, row: Mapping[str, str]) -> tuple[str, str]:
    experiment, group = row.get("experiment_id"), row.get("run_group")
    if not experiment or not group or "\n" in experiment + group:
        raise ReportError(f"{path} has a broken row: {','.join(row.values())[:200]!r}. Fix or remove it.")
    return experiment, group


def _text(path: Path) -> str:
    try:
        require_content(path)
        too_large = f"{path} is larger than {MAX_BYTES // 2**20} MiB, which no grading report is."
        return read_text(path, MAX_BYTES, too_large, error=ReportError)
    except OSError as error:
        raise ReportError(f"{path} cannot be read: {error.strerror}.") from None
