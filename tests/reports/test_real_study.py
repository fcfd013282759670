"""A real study that is refused, amended, killed and drawn again, through `report`, `audit` and `show`."""

import subprocess
import sys
from pathlib import Path

import pytest

from mlebench_inspect.reports import attempts_df

SOLVER = """
import os, signal
from anyio import sleep
from inspect_ai.solver import solver
from inspect_ai.util import sandbox

@solver
def scripted():
    async def solve(state, generate):
        if os.path.exists("crash"):
            os.remove("crash")
            await sandbox().exec(["echo", "from sklearn.datasets import load_wine"])
            await sleep(5)  # Inspect's buffer takes a moment to get the event.
            os.kill(os.getpid(), signal.SIGKILL)
        return state
    return solve
"""


def run(*more):
    command = "run -c practice-wine --model none --agent mine.py@scripted --log-dir logs -T sandbox=local -T cpus=0.5"
    words = [*command.split(), "-T", "memory=2", *more]
    return subprocess.run([sys.executable, "-m", "mlebench_inspect", *words]).returncode


@pytest.mark.heavy
def test_no_transcript_flag_or_draw_is_lost(mlebench, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(SOLVER)
    assert run("--seeds=1") == 0
    mlebench("redo", "logs", "practice-wine", "--seed=1", "--reason=A bad node.")
    assert "It was set aside" in mlebench("report", "logs", fails=True)
    assert run("--seeds=1") == 0
    assert run("--seeds=1", "-T", "gpus=1") == 1
    Path("crash").touch()
    assert run("--seeds=2") != 0
    assert "seed 2 lacks 1 of 1" in mlebench("report", "logs", fails=True)
    assert run("--seeds=2") == 0
    for command in (["audit", "logs", "--only", "leak_use"], ["regrade", "logs"]):
        mlebench(*command)
    rows = attempts_df("logs")[["seed", "draw", "resumptions", "flagged"]]
    assert rows.values.tolist() == [[1, 2, 0, False], [2, 1, 1, True]]
    report = " ".join(mlebench("report", "logs").split())
    assert "A bad node." in report and "is passed over" in report
    assert "-recovered.eval, " in mlebench("show", "logs", "practice-wine", "--seed=2")
