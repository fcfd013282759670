"""A study on the cluster of `.ci/slurm-up`, whose attempts work until a test lets them finish."""

import json
import subprocess
import time

from click.testing import CliRunner

from mlebench_inspect.cli import main
from mlebench_inspect.studies.plan import store_of_study
from mlebench_inspect.studies.slurm.queue import ask_queue, read_arrays

SMALL = ["--sandbox=local", "-Tcpus=1", "-Tmemory=1", "-Tgpus=0", "-Tcheckpoints=false", "--time-limit=1h"]

# It gives up when its script fails, so a signal that reached it as such a failure would show in the result.
SOLVER = """
import signal
from pathlib import Path
from inspect_ai.solver import solver
from inspect_ai.util import sandbox
from mlebench_inspect import current_attempt, solver_traits

@solver_traits(model="optional")
@solver
def waiting():
    async def solve(state, generate):
        assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
        attempt = current_attempt()
        paths = attempt.workspace.paths
        if str(state.model) != "none/none":
            await generate(state)
        with open("starts.txt", "a") as starts:
            print(state.model, attempt.competition.id, attempt.seed, attempt.resumed, file=starts)
        wait = 'until [ -e "$0" ]; do sleep 0.2; done; cp "$1/sample_submission.csv" "$2"'
        await sandbox().exec(["sh", "-c", wait, str(Path("go").absolute()), paths.data, paths.submission])
        return state

    return solve
"""


def slurm(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def eventually(find, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, slurm("squeue", "--array", "--states=all")
        time.sleep(0.3)
    return found


class Study:
    """`folder` is the current one."""

    def __init__(self, folder):
        self.folder = folder
        self.logs = folder / "it's 100%j of $(logs)"
        (folder / "waiting.py").write_text(SOLVER)

    def mlebench(self, *words, code=0):
        result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.output

    def run(self, *words, code=0):
        return self.mlebench("run", "--slurm", "--log-dir", self.logs, *words, code=code)

    def status(self):
        return json.loads(self.mlebench("status", self.logs, "--json"))

    def rows(self, state):
        return [row for row in self.status()["attempts"] if row["state"] == state]

    def arrays(self):
        return read_arrays(store_of_study(self.logs))

    def queued(self):
        """The jobs in the queue, by their attempts."""
        jobs = ask_queue(store_of_study(self.logs))
        return {attempt: job for attempt, job in jobs.items() if job.in_queue}

    def listed(self, form):
        """What `squeue` itself says of each job, in the order of their ids."""
        options = ["--array", "--noheader", "--sort=i", f"--format=%Z|{form}"]
        lines = (line.split("|", 1) for line in slurm("squeue", *options).splitlines())
        return [text for folder, text in lines if folder == str(self.folder)]

    def starts(self):
        """The model, competition and seed each time that the solver started, and whether it was resuming."""
        file = self.folder / "starts.txt"
        return [tuple(line.split()) for line in file.read_text().splitlines()] if file.exists() else []

    def finish(self, seconds=120):
        (self.folder / "go").touch()
        eventually(lambda: not self.listed("%i"), seconds)

    def cancel_all(self):
        arrays = set(self.listed("%F"))
        if arrays:
            slurm("scancel", *arrays)
        eventually(lambda: not self.listed("%i"))
