"""What was submitted for a study, and which of it is still in Slurm's queue. It needs no Inspect.

An array is stored before it is submitted, under the name that its jobs then have. So whatever becomes of the command
that submits it, the queue and the store together say which attempts have a job. Job ids are not stored, because Slurm
uses them again.
"""

import json
import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from mlebench_inspect._util.atomic import write_atomically
from mlebench_inspect._util.reading import read_text
from mlebench_inspect.attempts.store import Artifacts
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.studies.slurm import cluster

ARRAY_FORMAT = 1
_ENDED = frozenset(
    {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"}
)
"""A job in any other state may still run. One that was requeued is `COMPLETING`, and then `PENDING`."""


class UnreadableArrayError(MlebenchError):
    """An array's file is damaged, or newer than this package."""


class StudyAttempt(NamedTuple):
    """One attempt of a study."""

    run: str
    competition: str
    seed: int


class JobArray(BaseModel):
    """What one call of `sbatch` submits. It never changes, whatever is added to the plan."""

    format: int = ARRAY_FORMAT
    name: str = Field(pattern=r"^[\w-]+$")
    """Of its jobs in Slurm, its file in the store and its folder of outputs."""
    at: datetime
    logs: Path
    """The study's folder, as the nodes know it."""
    requests: dict[str, dict[str, Any]]
    """What the command asked of each run, by the run's id."""
    retries: int
    attempts: list[StudyAttempt]
    """By their index in the array."""

    @property
    def outputs(self) -> Path:
        return self.logs / "slurm" / self.name


@dataclass(frozen=True)
class Job:
    """An attempt's job. Some minutes after it has ended, Slurm forgets it, and only its output is known."""

    output: str
    id: str | None = None
    state: str | None = None
    """Such as `PENDING`."""
    reason: str | None = None
    """Why it waits or has failed, such as `Resources`."""

    @property
    def in_queue(self) -> bool:
        return self.state is not None and self.state not in _ENDED

    @property
    def array_id(self) -> str | None:
        return self.id and self.id.partition("_")[0]


def slurm_folder(store: Artifacts) -> Path:
    """Where a store keeps its arrays."""
    return store.root / "slurm"


def write_array(store: Artifacts, array: JobArray) -> Path:
    path = slurm_folder(store) / f"{array.name}.json"
    write_atomically(path, array.model_dump_json())
    return path


def read_array(path: Path) -> JobArray:
    try:
        stored = json.loads(read_text(path, error=UnreadableArrayError))
        if stored["format"] > ARRAY_FORMAT:
            raise UnreadableArrayError(f"{path} was written by a newer mlebench_inspect. Upgrade to read it.")
        return JobArray.model_validate(stored)
    except OSError as error:
        raise UnreadableArrayError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError):
        raise UnreadableArrayError(
            f"{path} is damaged, so it is not known which attempts its jobs are for. Cancel them with "
            f"`scancel --name {path.stem}`, delete the file, and give the same `mlebench run --slurm` again."
        ) from None


def read_arrays(store: Artifacts) -> list[JobArray]:
    """Oldest first. One whose `sbatch` failed is among them."""
    return sorted(map(read_array, slurm_folder(store).glob("[!.]*.json")), key=lambda array: array.at)


def ask_queue(store: Artifacts, seconds: float = cluster.PATIENCE_SECONDS) -> dict[StudyAttempt, Job]:
    """The job of each attempt that was ever submitted: one that is in the queue, or else its last.

    Args:
        store: The study's. If it has no array, Slurm is not asked.
        seconds: How long to wait for Slurm.

    Raises:
        SlurmError: If the queue cannot be asked.
        UnreadableArrayError: If it is not known what some job is for.
    """
    arrays = read_arrays(store)
    if not arrays:
        return {}
    names = ",".join(array.name for array in arrays)
    options = ["--all", "--array", "--noheader", "--states=all", f"--name={names}", "--format=%j|%K|%F|%T|%r"]
    listing = cluster.call("squeue", *options, seconds=seconds)
    known = {}
    for name, index, array_id, state, reason in re.findall(r"^([\w-]+)\|(\d+)\|(\d+)\|(\w+)\|(.*)$", listing, re.M):
        known[name, int(index)] = f"{array_id}_{index}", state, None if reason == "None" else reason
    jobs: dict[StudyAttempt, Job] = {}
    for array in arrays:
        for index, attempt in enumerate(array.attempts):
            if attempt not in jobs or not jobs[attempt].in_queue:
                jobs[attempt] = Job(f"{array.outputs}/{index}.out", *known.get((array.name, index), ()))
    return jobs


def has_queued_jobs(store: Artifacts, run: str) -> bool:
    """Whether Slurm is known to have a job of this run."""
    try:
        jobs = ask_queue(store, cluster.GLANCE_SECONDS)
    except MlebenchError:
        return False
    return any(job.in_queue for attempt, job in jobs.items() if attempt.run == run)
