"""Checking a bundle's claim against the checker's own data.

### What `mlebench check` compares

- Each status, score, medal, percentile and threshold, and the rates: with the submissions as graded on your data, which
  must have the recorded fingerprint and version.
- Each submission and source file: with its recorded SHA-256. No file may be missing, belong to no attempt, or be that
  of a copied attempt.
- Limits, hardware, network, sandbox, isolation, image, weights, edition and the solver's source: with every record that
  has a result. Each claimed value must also be that of some record.
- A treatment: with the fingerprint in every record, and with the run configuration. A file that was left out or had a
  secret removed cannot be compared, and is named.
- The model and its roles: with the calls and the tokens in every record that has a result.
- The solver, its arguments, and the models' arguments and generation settings: with the run configuration and the
  study's plan, which must in turn agree with the records.
- Competitions and seeds: with the seed and the size of the launch in every record, and with the study's plan. A part
  passes only if the row's `part` says which it is.
- `other_models`, `over_limit`, `redrawn`, `resumed` and the earlier draws: with the records.
- A name in the form `provider/model + solver`: with the model and the solver. Any other name is the author's choice.

`export` compares the claim with the records too, and says if `check` will fail. So do `report` and `compare`. Where the
claim only leaves something out, they show what the records say and mark the run `not as claimed`. A claim that is
untrue stops them.

Padded gaps and a leak that was open are printed, and are not a problem. Nor is the percentile that release 0.2.0 gave
to a tie with the worst team. That release's rows have no cells beside their rates. Its bundles pass with second draws
and resumptions, which are printed, and if they were cut to their first seeds or to a whole split. If one is any other
part, or its attempts differ in a setting or called another model, its author must export it again.

No member of a bundle is written to disk under its own name. A bundle is rejected if a member is a link, would leave its
folder, occurs twice, is compressed with anything but Deflate, or is past a limit on size.
"""

import hashlib
import math
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path

from mlebench_inspect._util.text import counted, listed, one_line
from mlebench_inspect.attempts.conditions import EDITION
from mlebench_inspect.attempts.migrations import has_percentile_of_format_2
from mlebench_inspect.attempts.record import AttemptRecord
from mlebench_inspect.attempts.treatments import (
    bundled_copy,
    copy_name,
    fingerprint,
    fingerprint_in,
    recorded_treatments,
)
from mlebench_inspect.benchmark.checks import adopted
from mlebench_inspect.benchmark.grade import Report, grade_prepared
from mlebench_inspect.benchmark.prepare import prepare
from mlebench_inspect.benchmark.prepared import Prepared, data_folder, locate
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.reports.analysis.leaderboard import claimed_row
from mlebench_inspect.reports.analysis.sections import notes
from mlebench_inspect.reports.read.archives import MANIFEST
from mlebench_inspect.reports.read.bundles.archive import (
    ATTEMPT,
    CODE,
    RUN_CONFIG,
    SUBMISSION,
    Bundle,
    BundledAttempt,
    BundledRun,
    attempt_folder,
    attempt_name,
    run_folder,
)
from mlebench_inspect.reports.read.bundles.caveats import CAVEATS, caveats, in_a_label
from mlebench_inspect.reports.read.bundles.claims import ClaimedRun
from mlebench_inspect.reports.read.grading_reports import placement
from mlebench_inspect.reports.runs.run import CompetitionFacts, Outcome, Run
from mlebench_inspect.reports.runs.secrets import scrubbed
from mlebench_inspect.studies.plan import PlannedRun

CANNOT_PROVE = (
    "A check shows that these files earn these scores on your data, and that the claim agrees with each of the "
    "bundle's records. It cannot prove that the records are true: that the agent made the files, or made them with "
    "this code, model, budget and hardware; that nobody saw the answers; or that no other run, seed, competition or "
    "draw was tried and left out. The audits' verdicts, the spending, and the scores of snapshots, nodes and earlier "
    "draws are as the author gives them. The code is not run."
)
_GRADED_FIELDS = (
    *("score", "gold_medal", "silver_medal", "bronze_medal", "any_medal", "above_median", "percentile"),
    *("gold_threshold", "silver_threshold", "bronze_threshold", "median_threshold", "is_lower_better"),
)


@dataclass
class BundleCheck:
    runs: list[Run] = field(default_factory=list)
    """As graded here. An attempt that could not be graded is a gap."""
    graded: int = 0
    """The number of submissions that were graded again."""
    problems: list[str] = field(default_factory=list)
    """Each way in which the claim does not hold or could not be checked."""
    remarks: list[str] = field(default_factory=list)
    """What a reader should know even if it holds."""


def check_bundle(
    path: Path, data_dir: Path | None = None, progress: Callable[[str], None] = lambda _: None
) -> BundleCheck:
    """Grade every submission of a bundle again, and compare the claim with these results and with each record.

    Args:
        path: The bundle.
        data_dir: The checker's data folder. What needs no download is prepared there if need be.
        progress: Called with each competition's id before it is graded.

    Raises:
        BundleError: If the file is not a valid bundle.
    """
    with Bundle.open(path) as bundle:
        return _Checker(bundle, data_folder(data_dir), progress).check()


class _Checker:
    def __init__(self, bundle: Bundle, data_dir: Path, progress: Callable[[str], None]) -> None:
        self._bundle = bundle
        self._data_dir = data_dir
        self._progress = progress
        self._unclaimed = set(bundle.members) - {MANIFEST}
        self._verdict = BundleCheck()
        self._prefix = ""

    def check(self) -> BundleCheck:
        manifest = self._bundle.manifest
        verdict = self._verdict
        for claimed in ClaimedRun.all_in(self._bundle):
            self._prefix = f"Run {claimed.number}, " if len(manifest.runs) > 1 else ""
            verdict.runs.append(self._run(claimed))
        if self._unclaimed:
            verdict.problems.append(f"These files belong to no planned attempt: {listed(sorted(self._unclaimed))}.")
        if manifest.split:
            verdict.remarks.append(f"The author kept only the competitions of the split {manifest.split}.")
        verdict.problems = list(dict.fromkeys(verdict.problems))
        verdict.remarks = list(dict.fromkeys(verdict.remarks))
        return verdict

    def _problem(self, where: str, what: str) -> None:
        self._verdict.problems.append(f"{self._prefix}{where}: {what}")

    def _run(self, claimed: ClaimedRun) -> Run:
        claim = claimed.claim
        self._unclaimed.discard(f"{run_folder(claimed.number)}/{RUN_CONFIG}")
        label = claim.name
        caveat = in_a_label(caveats(claim, claimed.outcomes))
        if caveat:
            label += f" ({caveat})"
        grid = {}
        as_claimed = {}
        pairs = zip(claimed.attempts, claimed.outcomes, strict=True)
        for name, group in groupby(pairs, key=lambda pair: pair[1].competition.id):
            self._progress(name)
            prepared = self._data(name, claim.settings.get(EDITION, "default"))
            seeds = list(group)
            grid[name] = tuple(self._attempt(claimed.number, attempt, each, prepared) for attempt, each in seeds)
            as_claimed[name] = tuple(each for _, each in seeds)
        run = Run(label, claim.model, claim.scaffold, claim.settings, grid)

        recorded = [each.record.conditions for each in claimed.outcomes if each.record]
        for kind, value in sorted({pair for each in recorded for pair in recorded_treatments(each).items()}):
            self._treatment(kind, value)
        for contradiction in claimed.contradictions():
            self._problem(contradiction.where, contradiction.what)
        differing = _row_differences(claim, run)
        if differing:
            self._problem("the row", f"{'; '.join(differing)}.")
        (shown,) = scrubbed([replace(run, grid=as_claimed)])
        for remark in (*notes([shown]), *_remarks(shown), *_plan_remarks(claim)):
            self._remark(remark)
        for note in claim.notes:
            self._remark(f"The author's note: {shown.scrubber.text(note)}")
        return run

    def _treatment(self, kind: str, value: str) -> None:
        """Compare the bundle's copy with what records say that their agents had."""
        where = f"the added {kind}"
        folder = bundled_copy(kind, value)
        treatment = self._bundle.manifest.treatments.get(copy_name(kind, value))
        if treatment is None:
            self._problem(where, f"{folder} is missing from the bundle.")
            return
        if fingerprint(treatment.files) != fingerprint_in(value):
            self._problem(where, f"the files that are listed for {folder} are not those of {value}.")
        left_out = set(treatment.left_out)
        for name, digest in treatment.files.items():
            member = f"{folder}/{name}"
            if name in left_out or not self._claim_member(member, where):
                continue
            if self._copy(member) != treatment.scrubbed.get(name, digest):
                self._problem(where, f"{member} is not the file that the agent had: its SHA-256 differs.")
        self._remark(f"The agent had added {kind}, which are in the bundle's {folder}.")
        if treatment.what_it_lacks():
            self._remark(f"Some of {folder} cannot be compared with the records. {treatment.what_it_lacks()}")

    def _remark(self, text: str) -> None:
        self._verdict.remarks.append(f"{self._prefix.replace(',', ':')}{text}")

    def _data(self, name: str, edition: str) -> Prepared | None:
        try:
            prepared = locate(name, self._data_dir, edition)
            needs_no_source = not prepared.competition.from_kaggle and prepared.competition.complexity != "custom"
            if needs_no_source and not prepared.exists:
                prepare(name, self._data_dir, edition=edition)
                prepared = locate(name, self._data_dir, edition)
            return adopted(prepared.require())
        except (MlebenchError, OSError) as error:
            self._problem(name, f"not checked. {error}")
            return None

    def _attempt(self, number: int, attempt: BundledAttempt | None, claimed: Outcome, data: Prepared | None) -> Outcome:
        """The attempt as graded here."""
        folder = attempt_folder(number, claimed.competition.id, claimed.seed)
        where = attempt_name(claimed.competition.id, claimed.seed)
        competition = claimed.competition
        if data:
            competition = CompetitionFacts.named(competition.id, leaderboard=data.competition.leaderboard)
        ungraded = Outcome(competition, claimed.source, seed=claimed.seed)
        if attempt is None:
            self._problem(where, "the attempt is planned, but is missing from the bundle.")
            return ungraded
        self._unclaimed.discard(f"{folder}/{ATTEMPT}")
        for name, digest in attempt.code.items():
            member = f"{folder}/{CODE}/{name}"
            if self._claim_member(member, where) and self._copy(member) != digest:
                self._problem(where, f"{CODE}/{name} is not the file that was exported: its SHA-256 differs.")
        record = attempt.record
        if not record or claimed.is_gap:
            return ungraded
        if data:
            data = self._at_version_of(record, data, competition.id)
            for what in _data_differences(record, data):
                self._problem(competition.id, what)
        report = self._graded(f"{folder}/{SUBMISSION}", record, data, where)
        if not report:
            return ungraded
        own = report.to_json()
        if data and has_percentile_of_format_2(record, data.competition.leaderboard, report.score):
            own["percentile"] = record.report["percentile"]
            self._remark(
                f"{where} has percentile {own['percentile']:g} as the run's release gave it. Its score is no better "
                "than the worst team's, which now has 0."
            )
        differing = _result_differences(record, own)
        if differing:
            self._problem(where, f"{'; '.join(differing)}.")
        found = placement(own, competition)
        return replace(claimed, competition=competition, status=report.status, score=report.score, placement=found)

    def _at_version_of(self, record: AttemptRecord, data: Prepared, name: str) -> Prepared:
        """The data as the run had it, if that is an earlier version that is still kept."""
        if not record.conditions or record.conditions.competition_version >= data.competition.version:
            return data
        version = record.conditions.competition_version
        with suppress(MlebenchError):  # `_data_differences` names a version that is not kept.
            data = data.at_version(version)
        if data.competition.version == version:
            self._remark(f"{name} is graded by its earlier version {version}, as the run was.")
        return data

    def _graded(self, member: str, record: AttemptRecord, data: Prepared | None, where: str) -> Report | None:
        if record.submission is None:
            if not data:
                return None
            # Something that was not a file, such as a link, is invalid and leaves nothing to grade.
            return Report.of(data.competition, None, "invalid" if record.refusal else "no_submission")
        if not self._claim_member(member, where):
            return None
        with tempfile.NamedTemporaryFile(prefix="mlebench-", suffix=".csv") as file:
            if self._copy(member, file.write) != record.submission:
                self._problem(where, f"{SUBMISSION} is not the file that the record names: its SHA-256 differs.")
            file.flush()
            if not data:
                return None
            report = Report.of(data.competition, None, "invalid") if record.refusal else grade_prepared(file.name, data)
        if report.status == "error":
            self._problem(where, f"not checked. {report.error}")
            return None
        self._verdict.graded += 1
        return report

    def _claim_member(self, name: str, where: str) -> bool:
        self._unclaimed.discard(name)
        if name not in self._bundle.members:
            self._problem(where, f"{name} is missing from the bundle.")
        return name in self._bundle.members

    def _copy(self, member: str, write: Callable[[bytes], object] = len) -> str:
        """Pass a member's content to `write`, and return its SHA-256."""
        digest = hashlib.sha256()
        for chunk in self._bundle.chunks(member):
            digest.update(chunk)
            write(chunk)
        return digest.hexdigest()


def _remarks(run: Run) -> Iterator[str]:
    """Those that a report has in its tables."""
    settings = "; ".join(f"{name}: {one_line(value, 80)}" for name, value in run.settings.items())
    yield f"The claim is of {run.model or 'no model'} with {run.scaffold}, under these settings: {settings}."
    gaps = [attempt_name(each.competition.id, each.seed) for each in run.gaps]
    if gaps:
        yield f"{counted(len(gaps), 'attempt')} without a result, counted as failed: {listed(gaps)}."
    flagged = sum("flagged" in each.verdicts.values() for each in run)
    if flagged:
        yield f"The author's audits flagged {counted(flagged, 'attempt')}."


def _plan_remarks(claim: BundledRun) -> Iterator[str]:
    """An addition that came after the first results may have been chosen by them."""
    for planned in claim.study:
        additions = [
            f"{counted(each.seeds, 'seed')} of {listed(each.competitions)} on {each.at:%Y-%m-%d at %H:%M %Z}"
            for each in planned.additions
        ]
        yield f"The study's plan asked for {'; then '.join(additions)}."
    keys = [(name, seed) for name in claim.plan.competitions for seed in claim.plan.seeds]
    unplanned = [attempt_name(*key) for key in keys if not any(_has(each, *key) for each in claim.study)]
    if claim.study and unplanned:
        yield f"The study's plan lacks {counted(len(unplanned), 'attempt')} of the bundle: {listed(unplanned)}."


def _has(planned: PlannedRun, competition: str, seed: int) -> bool:
    return any(competition in each.competitions and 0 < planned.epoch(seed) <= each.seeds for each in planned.additions)


def _row_differences(claim: BundledRun, run: Run) -> list[str]:
    own = claimed_row(run)
    return [
        f"{name} is claimed as {_said(claim.row.get(name))}, and is {_said(own.get(name))}"
        for name in own | claim.row
        if name not in CAVEATS and not _same(claim.row.get(name), own.get(name))
    ]


def _result_differences(record: AttemptRecord, own: Mapping[str, object]) -> list[str]:
    claimed = record.report | {"status": record.status}
    return [
        f"{name} is claimed as {claimed.get(name)}, and is {own[name]}"
        for name in ("status", *_GRADED_FIELDS)
        if not _same(claimed.get(name), own[name])
    ]


def _data_differences(record: AttemptRecord, data: Prepared) -> Iterator[str]:
    conditions = record.conditions
    if not conditions:
        yield "a record does not say which data it had."
        return
    if conditions.data_fingerprint != data.fingerprint:
        theirs = conditions.data_fingerprint or "unknown"
        ours = data.fingerprint or "unknown"
        yield f"the run's data has the fingerprint {theirs}, and yours has {ours}. `mlebench verify` checks yours."
    if conditions.competition_version != data.competition.version:
        yield f"the run had version {conditions.competition_version}, and yours is {data.competition.version}."


def _same(claimed: object, own: object) -> bool:
    if isinstance(claimed, dict) and isinstance(own, dict):
        return all(_same(claimed.get(name), own.get(name)) for name in claimed | own)
    if isinstance(claimed, int | float) and isinstance(own, int | float):
        return math.isclose(claimed, own, rel_tol=1e-12, abs_tol=1e-9)
    return claimed == own


def _said(cell: object) -> str:
    if isinstance(cell, dict):
        return " ± ".join(_said(each) for each in cell.values() if each is not None)
    if isinstance(cell, float):
        return f"{cell:.6g}"
    if cell is None:
        return "absent"
    return str(cell)[:200]
