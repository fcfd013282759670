"""A study's folder with a plan and a store, made up for what reads one."""

import os
from datetime import UTC, datetime
from functools import partial

from inspect_ai.log import EvalError, ProvenanceData, invalidate_samples, read_eval_log, write_eval_log

from mlebench_inspect.attempts.conditions import Budget
from mlebench_inspect.attempts.draws import set_aside
from mlebench_inspect.attempts.launch_files import LaunchFile
from mlebench_inspect.attempts.store import job_id
from mlebench_inspect.studies.plan import Addition, PlannedRun, RunSettings, amending, store_of_study
from tests.support.logs import write_log


class MadeUpRun:
    """A planned run of `aide` in the study at `folder`."""

    def __init__(self, folder, competitions, seeds=1, id="first", model="lab/small", first_seed=1):
        self.folder, self.id, self.model, self.first_seed = folder, id, model, first_seed
        self.artifacts = store_of_study(folder)
        self.logs = []
        self.add(competitions, seeds)

    def add(self, competitions, seeds):
        addition = Addition(at=datetime.now(UTC), competitions=competitions, seeds=seeds)
        settings = RunSettings(agent="aide", model=self.model, time_limit=60, task_args={"first_seed": self.first_seed})
        with amending(self.folder) as plan:
            for run in plan.runs:
                if run.id == self.id:
                    run.additions.append(addition)
                    return
            plan.runs.append(PlannedRun(id=self.id, suite="benchmark", settings=settings, additions=[addition]))

    def launch(self, records, task_id=None, first_seed=None, **fields):
        """Write the log of a launch, under a name as Inspect gives it."""
        task_id = task_id or self.id
        path = self.folder / f"2025-01-01T{len(self.logs):04}_lite_{task_id}.eval"
        write = partial(write_log, model=self.model, task_args={"first_seed": first_seed or self.first_seed})
        self.logs.append(write(path, records, task_id=task_id, **fields))
        return path

    def job(self, record, **fields):
        """Write the log of a job on Slurm. The record's `seed` is the run's epoch."""
        task_id = job_id(self.id, record.competition_id, record.seed)
        seed = self.first_seed + record.seed - 1
        return self.launch([record.model_copy(update={"seed": 1, "first_seed": seed})], task_id, seed, **fields)

    def keep(self, record):
        self.artifacts.attempt(self.id, record.competition_id, record.seed).write(record)
        return record

    def redo(self, competition, epoch, reason):
        return set_aside(self.artifacts.attempt(self.id, competition, epoch), os.urandom(4).hex(), reason)


def write_launch_file(run_folder, alive=False):
    """As a launch on another host leaves it."""
    plan = {"competitions": [], "seeds": 1, "first_seed": 1, "budget": Budget()}
    run_folder.mkdir(parents=True, exist_ok=True)
    path = run_folder / "launch-1.json"
    path.write_text(LaunchFile(eval_id="1", created="2025", task="lite", label="aide", **plan).model_dump_json())
    if not alive:
        os.utime(path, (0, 0))


def invalidate(path, reason, competition=None, at=None):
    log = read_eval_log(str(path))
    uuids = [sample.uuid for sample in log.samples if competition in (None, sample.id)]
    provenance = ProvenanceData(author="user", reason=reason, timestamp=at or datetime.now(UTC))
    write_eval_log(invalidate_samples(log, uuids, provenance), str(path))
    return path


def add_scores(path, **scores):
    """Give every sample of a log these audits."""
    log = read_eval_log(str(path))
    for sample in log.samples:
        sample.scores |= {name: audit.as_score() for name, audit in scores.items()}
    write_eval_log(log, str(path))
    return path


def without_scores(path, error="The eval was killed."):
    """As `inspect log recover` leaves the samples that were running."""
    log = read_eval_log(str(path))
    for sample in log.samples:
        sample.scores = {}
        sample.error = EvalError(message=error, traceback="", traceback_ansi="")
    write_eval_log(log, str(path))
    return path
