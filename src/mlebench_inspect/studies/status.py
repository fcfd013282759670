"""How far each attempt of a run has come, from the small files of the store alone."""

import heapq
import json
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from mlebench_inspect.attempts.conditions import Budget
from mlebench_inspect.attempts.draws import SET_ASIDE
from mlebench_inspect.attempts.launch_files import LaunchFile, is_recent, read_launches, store_of_log
from mlebench_inspect.attempts.log_files import find_files, local_logs
from mlebench_inspect.attempts.record import AttemptRecord, UnreadableRecordError
from mlebench_inspect.attempts.store import Artifacts, AttemptStore
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.grading.medals import medal_won

STATUS_FORMAT = 1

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
    """Whether any launch is going on."""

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


def read_status(logs: Path) -> Status:
    """The status of every run that logs to a folder or below it, or of the run of one log."""
    runs = {folder: (artifacts, read_launches(folder)) for artifacts, folder in _run_folders(logs)}
    if not runs:
        raise MlebenchError(
            f"There is no store of attempts for {logs}. Give the folder that the run logs to, which holds artifacts/, "
            "or set MLEBENCH_ARTIFACTS as the run did."
        )
    rows = [row for folder, (artifacts, launches) in runs.items() for row in _rows(artifacts, folder, launches)]
    plans = [launches[-1] for _, launches in runs.values() if launches]
    rows += _runs_not_begun(logs, {folder.name for folder in runs}, plans)
    alive = any(launch.alive for _, launches in runs.values() for launch in launches)
    return Status(sorted(rows, key=lambda row: (row.run, row.competition, row.seed)), alive)


def _run_folders(logs: Path) -> Iterator[tuple[Artifacts, Path]]:
    stores = map(store_of_log, local_logs([logs]))
    return ((artifacts, folder) for artifacts, folder in stores if folder.is_dir())


def _rows(artifacts: Artifacts, folder: Path, launches: list[LaunchFile]) -> Iterator[AttemptStatus]:
    plan = launches[-1] if launches else None  # Runs of format 1 have none, and show only what has begun.
    label = f"{plan.label} ({folder.name[:6]})" if plan else folder.name
    alive = {launch.eval_id for launch in launches if launch.alive}
    rows = {(row.competition, row.seed): row for row in _planned(plan, label)} if plan else {}
    for progress in folder.glob("*/progress.json"):
        if SET_ASIDE in progress.parent.name:
            continue
        try:
            record = AttemptStore(artifacts, progress.parent).read(history=False)
        except UnreadableRecordError as error:
            name, _, epoch = progress.parent.name.rpartition("-")
            first_seed = plan.first_seed if plan else 1
            seed = first_seed + int(epoch) - 1
            rows[name, seed] = AttemptStatus(label, name, seed, "interrupted", error=str(error))
            continue
        if not record:
            continue
        is_alive = record.launch in alive if record.launch else is_recent(progress)
        row = _row(label, record, is_alive)
        if not row.time_limit:
            row = replace(row, time_limit=plan.budget.seconds if plan else None)
        rows[row.competition, row.seed] = row
    yield from rows.values()


def _planned(plan: LaunchFile, label: str) -> Iterator[AttemptStatus]:
    for competition in plan.competitions:
        for seed in range(plan.first_seed, plan.first_seed + plan.seeds):
            yield AttemptStatus(label, competition, seed, time_limit=plan.budget.seconds)


def _runs_not_begun(logs: Path, begun: set[str], plans: list[LaunchFile]) -> Iterator[AttemptStatus]:
    """An eval set lists its tasks. One that waits for its turn has the plan of another run of the same task."""
    if not logs.is_dir():
        return
    for listing in find_files([logs], ("eval-set.json",)):
        for task in json.loads(listing.read_bytes()).get("tasks", []):
            plan = next((plan for plan in plans if plan.task == task.get("name")), None)
            if plan and task["task_id"] not in begun:
                yield from _planned(plan, f"{task['model']} + {task['task_args'].get('agent', 'aide')} (not begun)")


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
        seed=record.first_seed + record.seed - 1,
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
    )
    if record.state != "graded":
        return row
    return replace(
        row,
        status=record.status,
        score=record.report["score"],
        valid_file=record.report["valid_submission"],
        medal=medal_won(record.report) if record.status == "graded" else None,
        error=record.error,
    )
