"""What a job runs: `python -m mlebench_inspect.studies.slurm.job ARRAY.json`, for the attempt at its index.

Slurm ends a job with SIGTERM to all of its processes, the agent's among them. This process then dies at once, as in a
crash, from which an attempt resumes. If it lived on, the solver would see its script fail, and might give up.

### When a Slurm job ends early

- `SIGTERM` ends a job at once, as a crash would, so it never counts against the agent.
- A minute or two before its time limit a job requeues itself, provided that the attempt has moved on in this job.
- Inspect's buffer of the transcript lies in the store, under `slurm/inspect/`. The attempt's next job recovers it as a
  log.
"""

import os
import shlex
import shutil
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from mlebench_inspect._util.text import printable
from mlebench_inspect.attempts.store import AttemptStore
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.sandboxes.leases import LEASES_VARIABLE
from mlebench_inspect.studies.plan import store_of_study
from mlebench_inspect.studies.request import Request
from mlebench_inspect.studies.running import run_here
from mlebench_inspect.studies.slurm import cluster
from mlebench_inspect.studies.slurm.queue import JobArray, StudyAttempt, read_array, slurm_folder
from mlebench_inspect.studies.slurm.shared_locks import require_shared_locks
from mlebench_inspect.studies.study import results_of, unfinished

WARNING_SIGNAL = signal.SIGUSR1
"""What a job gets a minute or two before its time limit."""


def job_script(array_file: Path) -> str:
    """The script of an array's jobs. Python takes the shell's place, and so gets the warning itself."""
    command = [sys.executable, "-P", "-u", "-m", "mlebench_inspect.studies.slurm.job", str(array_file)]
    return f"#!/bin/sh\ntrap '' {WARNING_SIGNAL.name.removeprefix('SIG')}\nexec {shlex.join(command)}\n"


def run_job(array: JobArray, index: int) -> list[str]:
    """Run or resume one attempt, unless it is done. Returns why it has no result."""
    logs = array.logs
    store = store_of_study(logs)
    attempt = array.attempts[index]
    run, competition, seed = attempt
    _say(f"{competition}, seed {seed}, of run {run}, on {socket.gethostname()}.")
    require_shared_locks(store.root)
    with _own_state(logs, attempt):
        request = Request.model_validate(array.requests[run]).only(competition, seed)
        if not unfinished(logs, request):
            _say("The attempt is done already.")
            return []
        _requeue_when_warned(store.attempt(request.task_id, competition, 1))
        failures = run_here(logs, [request], array.retries, "plain")
        results = results_of(logs, request)
    latest = results.latest((competition, seed))
    if latest and results.is_finished((competition, seed)):
        _say(f"The attempt is done: {latest.record.status}.")
        return []
    if latest and latest.record.error:
        return [latest.record.error]
    return failures or ["The attempt has no result."]


@contextmanager
def _own_state(logs: Path, attempt: StudyAttempt) -> Iterator[None]:
    """Keep apart what Inspect and the leases keep by process id, which jobs on other nodes have too.

    Inspect's folder is in the store. A killed job leaves its transcript there, and the attempt's next job recovers it.
    """
    folder = slurm_folder(store_of_study(logs)) / "inspect" / "-".join(map(str, attempt))
    os.environ["XDG_DATA_HOME"] = str(folder)
    os.environ["INSPECT_EVAL_CTL_SERVER"] = "false"  # Its web server would put off SIGTERM.
    leases = os.environ.get(LEASES_VARIABLE)
    if leases:
        os.environ[LEASES_VARIABLE] = f"{leases}/job-{os.environ['SLURM_JOB_ID']}"
    yield
    buffered = [file.name.rpartition(".eval.")[0] for file in folder.glob("*/samplebuffer/*/*.db")]
    if all((logs / f"{log}-recovered.eval").exists() for log in buffered):
        shutil.rmtree(folder, ignore_errors=True)


def _requeue_when_warned(store: AttemptStore) -> None:
    """Slurm itself does not requeue a job that runs out of time."""

    def progress() -> tuple[str, float] | None:
        record = store.read(history=False)
        return (record.state, record.spent.seconds) if record else None

    at_start = progress()
    job = f"{os.environ['SLURM_ARRAY_JOB_ID']}_{os.environ['SLURM_ARRAY_TASK_ID']}"

    def requeue(*_: object) -> None:
        try:
            if progress() == at_start:  # The next job would get no further.
                _say("The job's time is nearly over, and the attempt has not moved. Give it a longer --time.")
                return
            _say("The job's time is nearly over, so it is requeued.")
            cluster.call("scontrol", "requeue", job)
        except (MlebenchError, OSError) as error:  # It would be raised in whatever code was running.
            _say(f"{error} Once this job has ended, give the same `mlebench run --slurm` again.")

    signal.signal(WARNING_SIGNAL, requeue)


def _say(text: str) -> None:
    """Past `sys.stderr`, which a signal may find in use."""
    os.write(2, f"{datetime.now():%F %T} {printable(text)}\n".encode(errors="replace"))


def main(array_file: Path) -> int:
    try:
        problems = run_job(read_array(array_file), int(os.environ["SLURM_ARRAY_TASK_ID"]))
    except MlebenchError as error:
        problems = [str(error)]
    for problem in problems:
        _say(f"Error: {problem}")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
