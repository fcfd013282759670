"""Submitting what is unfinished of a study, as one array for each kind of job.

### The job arrays of a study

- A command's jobs are one array for each size of job, or several where they exceed the cluster's `MaxArraySize`. The
  largest competitions come first.
- If `squeue` fails, nothing is submitted.
- An edit of a treatment changes no job that is in the queue, since jobs read its copy in the store.
- Slurm limits the jobs of each array on their own. So under `--max-jobs` a new array starts only when the study's
  earlier ones have ended, unless all of their jobs together are within the limit. A lower limit does not slow the
  arrays that are in the queue.
"""

import re
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import IO

from mlebench_inspect._util.text import counted
from mlebench_inspect.attempts import locks
from mlebench_inspect.attempts.log_files import Location
from mlebench_inspect.attempts.record import DataSource
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.studies.plan import Plan, read_plan, store_of_study
from mlebench_inspect.studies.request import Request
from mlebench_inspect.studies.slurm import cluster
from mlebench_inspect.studies.slurm.checks import checked, ignoring_own_gpus, shared_folder
from mlebench_inspect.studies.slurm.cluster import SlurmError
from mlebench_inspect.studies.slurm.job import job_script
from mlebench_inspect.studies.slurm.options import SbatchOptions
from mlebench_inspect.studies.slurm.queue import Job, JobArray, StudyAttempt, ask_queue, write_array
from mlebench_inspect.studies.slurm.resources import check_partitions, chosen_partitions, job_options
from mlebench_inspect.studies.study import enrol, unfinished

Kind = tuple[str, ...]
"""Our options for a job, which say what it asks of Slurm."""


@dataclass(frozen=True)
class Submitter:
    """One `mlebench run --slurm`.

    Attributes:
        sbatch: The user's options.
        max_jobs: The most jobs of the study that may run at once.
        retries: How often a job takes up its attempt again after an error.
        say: It is given a line on each thing that was found or done.
    """

    sbatch: SbatchOptions
    max_jobs: int | None
    retries: int
    say: Callable[[str], None]

    def submit(self, logs: Location, requests: list[Request]) -> None:
        """Add requests to the study's plan, and submit each of their attempts that is neither done nor in the queue."""
        folder = shared_folder(logs)
        with ignoring_own_gpus():
            requests = [checked(request) for request in requests]
        try:
            self._check_jobs(requests)
            largest = cluster.largest_array()
        except SlurmError as error:
            raise SlurmError(f"Nothing was submitted. {error}") from None
        requests = enrol(folder, requests)
        try:
            with (store_of_study(folder).root / "submitting.lock").open("ab") as lock:
                if not locks.take(lock):
                    self.say("Waiting for another command that is submitting to this study.")
                    locks.take(lock, wait=True)
                self._submit_missing(folder, requests, largest, lock)
        except OSError as error:
            raise MlebenchError(
                f"{error.filename or folder} cannot be written: {error.strerror}. Put that right, and give the same "
                "command again."
            ) from None

    def _check_jobs(self, requests: list[Request]) -> None:
        dependency = self.sbatch.last("dependency")
        if self.max_jobs and dependency and "?" in dependency.value:
            raise MlebenchError(f"--max-jobs adds a dependency, which Slurm cannot join to {dependency.given_as}.")
        partitions = chosen_partitions(self.sbatch, cluster.partitions())
        # Slurm's trial fails while every node is out of service, though it would take the jobs.
        can_be_tried = not partitions or any(partition.nodes_up for partition in partitions.values())
        for kind, request in {job_options(each.settings, self.sbatch): each for each in requests}.items():
            check_partitions(request.settings, self.sbatch, partitions)
            if can_be_tried:
                self._try(kind)

    def _try(self, kind: Kind) -> None:
        options = [*kind, *self.sbatch.words()]
        try:
            cluster.call("sbatch", "--test-only", *options, stdin="#!/bin/sh\n")
        except SlurmError as error:
            raise SlurmError(
                f"Slurm rejects a job with {' '.join(options)}. {error} If no node is that large, choose another "
                "--partition, or give an attempt less with -T cpus=N -T memory=GB -T gpus=N."
            ) from None

    def _submit_missing(self, logs: Path, requests: list[Request], largest: int, lock: IO[bytes]) -> None:
        # The queue is asked before the logs are read, or a job that ended in between would be in neither.
        try:
            jobs = ask_queue(store_of_study(logs))
        except SlurmError as error:
            raise SlurmError(
                f"Nothing was submitted, since it is not known which attempts have a job. {error} Give the same "
                "command again once `squeue` works."
            ) from None
        queued = {attempt: job for attempt, job in jobs.items() if job.in_queue}
        left = [StudyAttempt(request.run, *key) for request in requests for key in unfinished(logs, request)]
        missing = [attempt for attempt in left if attempt not in queued]
        asked = sum(len(request.attempts()) for request in requests)
        self.say(
            f"{counted(asked, 'attempt')} in {logs}: {asked - len(left):,} done, "
            f"{len(left) - len(missing):,} in the queue, {len(missing):,} to submit."
        )
        runs = {run.id for run in (read_plan(logs) or Plan()).runs}  # Several studies may share a store.
        ahead = [job for attempt, job in queued.items() if attempt.run in runs]
        for kind, array in self._arrays(logs, requests, missing, largest):
            ahead += self._submit_array(kind, array, ahead, lock)

    def _arrays(
        self, logs: Path, requests: list[Request], attempts: list[StudyAttempt], largest: int
    ) -> Iterator[tuple[Kind, JobArray]]:
        """The largest competition comes first, since Slurm starts an array's jobs in order."""
        by_run = {request.run: request for request in requests}
        kinds = {request.run: job_options(request.settings, self.sbatch) for request in requests}
        sources = {source.competition: source for request in requests for source in request.sources}
        size_of = cache(lambda competition: _bytes(sources[competition]))
        by_kind = defaultdict(list)
        for attempt in sorted(attempts, key=lambda each: (-size_of(each.competition), each.competition, each.seed)):
            by_kind[kinds[attempt.run]].append(attempt)
        for kind, alike in by_kind.items():
            for start in range(0, len(alike), largest):
                part = alike[start : start + largest]
                stored = {run: by_run[run].model_dump(mode="json") for run in {attempt.run for attempt in part}}
                name = f"mlebench-{secrets.token_hex(6)}"
                now = datetime.now(UTC)
                yield kind, JobArray(name=name, at=now, logs=logs, requests=stored, retries=self.retries, attempts=part)

    def _submit_array(self, kind: Kind, array: JobArray, ahead: list[Job], lock: IO[bytes]) -> list[Job]:
        """`ahead` are the study's jobs in the queue. Returns those that it has added."""
        count = len(array.attempts)
        array.outputs.mkdir(parents=True)
        script = job_script(write_array(store_of_study(array.logs), array))
        output = f"{str(array.outputs).replace('%', '%%')}/%a.out"
        options = [*kind, *self.sbatch.words(), "--parsable", f"--job-name={array.name}"]
        options += [f"--output={output}", f"--error={output}", "--open-mode=append"]
        if not self.sbatch.last("export"):
            options.append("--export=ALL")
        indices = f"0-{count - 1}"
        waits_for = []
        if self.max_jobs:
            indices += f"%{self.max_jobs}"
            if len(ahead) + count > self.max_jobs:  # Slurm counts the jobs of each array on their own.
                waits_for = sorted({job.array_id for job in ahead if job.array_id})
        options.append(f"--array={indices}")
        if waits_for:
            theirs = self.sbatch.last("dependency")
            conditions = [theirs.value] if theirs else []
            conditions.append(f"afterany:{':'.join(waits_for)}")
            options.append(f"--dependency={','.join(conditions)}")
        try:
            # If this process is killed, sbatch holds the lock until its jobs are in the queue.
            said = cluster.call("sbatch", *options, stdin=script, keep_open=[lock.fileno()])
        except SlurmError as error:  # The array stays stored, since Slurm may have taken it all the same.
            raise SlurmError(
                f"{error} The same command again submits whatever is then neither done nor in the queue."
            ) from None
        array_id = _job_id(said)
        text = f"Submitted {counted(count, 'job')} as array {array_id}, with {' '.join([*kind, *self.sbatch.words()])}."
        if waits_for:
            text += f" To keep to --max-jobs, they start after array {', '.join(waits_for)}."
        self.say(text)
        return [Job(output, f"{array_id}_{index}") for index in range(count)]


def _job_id(said: str) -> str:
    """A site's own `sbatch` may print more than the id."""
    found = re.findall(r"^(?:Submitted batch job )?(\d+)\b", said, re.MULTILINE)
    if not found:
        raise SlurmError(f"sbatch named no job, and said {said[:200]!r}. `mlebench status` shows what is in the queue.")
    return found[-1]


def _bytes(source: DataSource) -> float:
    """The published size of a competition's download, or else that of its files."""
    prepared = source.locate()
    if prepared.competition.size_gb:
        return prepared.competition.size_gb * 1e9
    files = prepared.manifest.recorded_files(prepared.records) if prepared.manifest else {}
    return sum(file.size for file in files.values())
