"""How far each attempt of a run has come, from the small files of the store, and from Slurm's queue."""

import heapq
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from mlebench_inspect._util.text import one_line
from mlebench_inspect.attempts.conditions import Budget
from mlebench_inspect.attempts.draws import SET_ASIDE, earlier_draws
from mlebench_inspect.attempts.launch_files import LaunchFile, is_recent, read_launches, store_of_log
from mlebench_inspect.attempts.log_files import find_files, local_logs
from mlebench_inspect.attempts.record import AttemptRecord, UnreadableRecordError
from mlebench_inspect.attempts.store import Artifacts, AttemptStore
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.grading.medals import medal_won
from mlebench_inspect.studies.levels import bracketed, marks_in
from mlebench_inspect.studies.listing import LISTING, read_listing
from mlebench_inspect.studies.plan import PLAN_FILE, PlannedRun, planned_runs
from mlebench_inspect.studies.slurm.cluster import GLANCE_SECONDS
from mlebench_inspect.studies.slurm.queue import Job, StudyAttempt, ask_queue

STATUS_FORMAT = 3

State = Literal["queued", "running", "interrupted", "done"]


@dataclass(frozen=True)
class AttemptStatus:
    run: str
    competition: str
    seed: int
    state: State = "queued"
    time_limit: float | None = None
    seconds: float = 0.0
    tokens: int = 0
    usd: float | None = None
    budget_used: float | None = None
    """The share of the limit that is nearest to ending it."""
    steps: int | None = None
    failed_steps: int = 0
    best_validation_score: float | None = None
    valid_file: bool | None = False
    """`None` while a new file is being checked."""
    idle_seconds: float | None = None
    status: str | None = None
    """This, the score and the medal are known only once it has ended and been graded."""
    score: float | None = None
    medal: str | None = None
    error: str | None = None
    outage: str | None = None
    """The words of the model's server, while a running attempt gets no reply from it."""
    outage_seconds: float = 0.0
    resumptions: int = 0
    set_aside_for: list[str | None] = field(default_factory=list)
    """The reason of each earlier draw, oldest first."""
    job: Job | None = None
    """Its job on Slurm: one that is in the queue, or else the last of its present draw."""


@dataclass(frozen=True)
class StatusTotals:
    """The attempts in each state, and what all of them have won and spent."""

    queued: int
    running: int
    interrupted: int
    done: int
    medals: int
    hours: float
    tokens: int
    usd: float | None
    seconds_left: float | None
    """At most, with as many at once as now. `None` if an attempt has no limit on time."""


@dataclass(frozen=True)
class Status:
    attempts: list[AttemptStatus]
    alive: bool
    """Whether any launch is going on, or any job is in Slurm's queue."""
    notes: list[str] = field(default_factory=list)
    knows_queue: bool = True
    """False if there may be jobs that Slurm could not be asked about."""

    def totals(self) -> StatusTotals:
        rows = self.attempts
        states = Counter(row.state for row in rows)
        costs = [row.usd for row in rows if row.tokens]
        return StatusTotals(
            queued=states["queued"],
            running=states["running"],
            interrupted=states["interrupted"],
            done=states["done"],
            medals=sum(row.medal is not None for row in rows),
            hours=sum(row.seconds for row in rows) / 3600,
            tokens=sum(row.tokens for row in rows),
            usd=None if None in costs else sum(filter(None, costs)),
            seconds_left=self._seconds_left(),
        )

    def _seconds_left(self) -> float | None:
        ends = []
        waiting = []
        for row in self.attempts:
            if row.state == "done":
                continue
            if row.time_limit is None:
                return None
            left = max(row.time_limit - row.seconds, 0.0)
            if row.state == "running":
                ends.append(left)
            else:
                waiting.append(left)
        if not ends:
            ends = [0.0]
        heapq.heapify(ends)
        for left in waiting:
            heapq.heapreplace(ends, ends[0] + left)
        return max(ends)


@dataclass(frozen=True)
class _StoredRun:
    """A run's folder in a store, which need not exist yet."""

    artifacts: Artifacts
    folder: Path
    planned: PlannedRun | None = None
    marks: str = ""
    """The levels that set it apart in its study."""

    def last_change(self) -> float:
        return max((file.stat().st_mtime for file in self.folder.glob("*/progress.json")), default=0.0)


def read_status(logs: Path) -> Status:
    """The status of every run that logs to a folder or below it, or of the run of one log."""
    runs = _find_runs(logs)
    if not runs:
        raise MlebenchError(
            f"There is no store of attempts for {logs}. Give the folder that the run logs to, which holds artifacts/, "
            "or set MLEBENCH_ARTIFACTS as the run did."
        )
    rows = []
    every_launch = []
    notes: list[str] = []
    # The queue comes first, or a job that ended meanwhile would seem to have ended before its attempt.
    jobs, unknown = _jobs(runs.values())
    notes += unknown
    for run in runs.values():
        launches = read_launches(run.folder, on_damage=notes.append)
        every_launch += launches
        label = _label(run, launches)
        begun = list(_begun(run, label, launches))
        has_jobs = any(attempt.run == run.folder.name for attempt in jobs)
        if launches and not begun and not has_jobs and all(launch.refusal for launch in launches):
            notes.append(f"{label} was refused, and started nothing: {one_line(launches[-1].refusal or '', 300)}")
            continue
        for row in _with_planned(begun, list(_planned(run, label, launches))):
            job = jobs.get(StudyAttempt(run.folder.name, row.competition, row.seed))
            rows.append(_with_job(run, row, job) if job else row)
    rows += _runs_not_begun(logs, set(runs), every_launch, notes)
    alive = any(launch.alive for launch in every_launch) or any(row.job and row.job.in_queue for row in rows)
    rows.sort(key=lambda row: (row.run, row.competition, row.seed))
    return Status(rows, alive, notes, knows_queue=not unknown)


def _jobs(runs: Iterable[_StoredRun]) -> tuple[dict[StudyAttempt, Job], list[str]]:
    """The jobs of these runs' stores, and why any are not known."""
    jobs: dict[StudyAttempt, Job] = {}
    problems = []
    for store in {run.artifacts.root: run.artifacts for run in runs}.values():
        try:
            jobs |= ask_queue(store, GLANCE_SECONDS)
        except MlebenchError as error:
            problems.append(f"It is not known which attempts have a job in Slurm's queue. {error}")
    return jobs, list(dict.fromkeys(problems))


def _with_job(run: _StoredRun, row: AttemptStatus, job: Job) -> AttemptStatus:
    if job.in_queue or row.state != "queued" or not run.planned:
        return replace(row, job=job)
    try:
        written_at = Path(job.output).stat().st_mtime
    except OSError:  # It never started, or its node could not write there.
        if job.state == "FAILED":
            return replace(row, job=job, error="Its job failed without output. Every node must have this folder.")
        return replace(row, job=job) if job.state else row
    if row.set_aside_for:
        store = run.artifacts.attempt(run.planned.id, row.competition, run.planned.epoch(row.seed))
        set_aside_at = earlier_draws(store)[-1].set_aside_at
        if set_aside_at and set_aside_at.timestamp() > written_at:
            return row
    return replace(row, job=job, error="Its job ended before the attempt began.")


def _find_runs(logs: Path) -> dict[str, _StoredRun]:
    """By their ids. Of a run whose folder was copied, the copy that was last worked on stands."""
    found = []
    log_files = list(local_logs([logs]))
    with_logs = {log.parent for log in log_files}
    for file in find_files([logs], (PLAN_FILE,)) if logs.is_dir() else [logs.with_name(PLAN_FILE)]:
        study = planned_runs(file.parent, file.parent in with_logs)
        marks = marks_in(study)
        for planned in study:
            artifacts = Artifacts.of_run(file, planned.id)
            found.append(_StoredRun(artifacts, artifacts.run_folder(planned.id), planned, marks[planned.id]))
    logged = {folder: artifacts for artifacts, folder in map(store_of_log, log_files) if folder.is_dir()}
    if not logs.is_dir():
        found = [run for run in found if run.folder in logged]
    planned_folders = {run.folder for run in found}
    found += [_StoredRun(artifacts, folder) for folder, artifacts in logged.items() if folder not in planned_folders]
    runs: dict[str, _StoredRun] = {}
    for run in found:
        other = runs.setdefault(run.folder.name, run)
        if other is not run and run.last_change() > other.last_change():
            runs[run.folder.name] = run
    return runs


def _label(run: _StoredRun, launches: list[LaunchFile]) -> str:
    if launches:
        treatments = bracketed(f"{kind}={value}" for kind, value in launches[-1].treatments.items())
        return f"{launches[-1].label}{run.marks or treatments} ({run.folder.name[:6]})"
    if run.planned:
        return f"{run.planned.settings.label}{run.marks} ({run.folder.name[:6]})"
    return run.folder.name


def _planned(run: _StoredRun, label: str, launches: list[LaunchFile]) -> Iterator[AttemptStatus]:
    """Runs of format 1 have neither a plan nor launch files, and show only what has begun."""
    if run.planned:
        for competition, seed in run.planned.attempts():
            yield AttemptStatus(label, competition, seed, time_limit=run.planned.settings.time_limit)
    else:
        for launch in launches:
            yield from _of_launch(launch, label)


def _of_launch(launch: LaunchFile, label: str) -> Iterator[AttemptStatus]:
    for competition in launch.competitions:
        for seed in range(launch.first_seed, launch.first_seed + launch.seeds):
            yield AttemptStatus(label, competition, seed, time_limit=launch.budget.seconds)


def _with_planned(begun: list[AttemptStatus], planned: list[AttemptStatus]) -> list[AttemptStatus]:
    rows = {(row.competition, row.seed): row for row in planned}
    for row in begun:
        key = row.competition, row.seed
        if key in rows and not row.time_limit:
            row = replace(row, time_limit=rows[key].time_limit)
        rows[key] = row
    return list(rows.values())


def _begun(run: _StoredRun, label: str, launches: list[LaunchFile]) -> Iterator[AttemptStatus]:
    """The attempts that the store has anything of, if only a draw that was set aside."""
    alive = {launch.eval_id for launch in launches if launch.alive}
    first_seed = min((launch.first_seed for launch in launches), default=1)
    if run.planned:
        first_seed = run.planned.settings.first_seed
    folders = [folder.name for folder in run.folder.glob("*-*") if folder.is_dir()]
    drawn_again = {name.partition(SET_ASIDE)[0] for name in folders if SET_ASIDE in name}
    for name in {name.partition(SET_ASIDE)[0] for name in folders}:
        competition, _, epoch = name.rpartition("-")
        if not epoch.isdecimal():  # A user's copy, such as `wine-1.bak`.
            continue
        store = AttemptStore(run.artifacts, run.folder / name)
        row = AttemptStatus(label, unquote(competition), first_seed + int(epoch) - 1)
        try:
            record = store.read(history=False)
            if record:
                is_alive = record.launch in alive if record.launch else is_recent(store.folder / "progress.json")
                row = _row(label, record, is_alive)
            if name in drawn_again:
                row = replace(row, set_aside_for=[draw.reason for draw in earlier_draws(store)])
        except (UnreadableRecordError, OSError) as error:
            yield replace(row, state="interrupted", error=str(error))
            continue
        if record or name in drawn_again:
            yield row


def _runs_not_begun(logs: Path, begun: set[str], launches: list[LaunchFile], notes: list[str]) -> list[AttemptStatus]:
    """An eval set lists its tasks. One that waits for its turn has the plan of another run of the same task."""
    rows: list[AttemptStatus] = []
    if not logs.is_dir():
        return rows
    newest = {launch.task: launch for launch in launches}
    for listing in find_files([logs], (LISTING,)):
        if listing.with_name(PLAN_FILE).exists():  # A study has taken the folder over.
            continue
        tasks = read_listing(listing.parent)
        if tasks is None:
            notes.append(f"{listing} cannot be read, so runs that have yet to begin may be missing here.")
            continue
        for task in tasks:
            if task.name in newest and task.task_id not in begun:
                begun.add(task.task_id)
                agent = task.task_args.get("agent", "its solver")
                rows += _of_launch(newest[task.name], f"{task.model} + {agent} (not begun)")
    return rows


def _state(record: AttemptRecord, alive: bool) -> State:
    if record.state != "running":
        return "done"
    if alive and not record.run_error:
        return "running"
    return "interrupted"


def _row(label: str, record: AttemptRecord, alive: bool) -> AttemptStatus:
    spent = record.spent
    budget = record.conditions.budget if record.conditions else Budget()
    limits = {name: getattr(budget, name) for name in ("seconds", "tokens", "usd", "steps")}
    shares = [(getattr(spent, name) or 0) / limit for name, limit in limits.items() if limit]
    row = AttemptStatus(
        run=label,
        competition=record.competition_id,
        seed=record.own_seed,
        state=_state(record, alive),
        time_limit=budget.seconds,
        seconds=spent.seconds,
        tokens=spent.tokens,
        usd=spent.usd,
        budget_used=min(max(shares), 1.0) if shares else None,
        steps=spent.steps,
        failed_steps=sum(record.failures.values()) if record.failed_nodes is None else record.failed_nodes,
        best_validation_score=record.best_validation_score,
        valid_file=record.valid_file if record.submission else False,
        idle_seconds=max(time.time() - record.active_at, 0.0) if record.active_at else None,
        error=record.run_error,
        resumptions=record.resumptions,
    )
    if row.state == "running" and record.server_fault and record.server_fault.seconds:
        return replace(row, outage=record.server_fault.text, outage_seconds=record.server_fault.seconds)
    if record.state != "graded":
        return row
    return replace(
        row,
        status=record.status,
        score=record.report.get("score"),
        valid_file=record.report.get("valid_submission"),
        medal=medal_won(record.report) if record.status == "graded" else None,
        error=record.error,
    )
