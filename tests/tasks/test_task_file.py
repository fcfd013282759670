"""tasks/mlebench.py, through which Inspect Evals' register runs our tasks."""

import subprocess
from pathlib import Path

from inspect_ai import list_tasks
from inspect_ai.log import list_eval_logs

from mlebench_inspect import tasks
from mlebench_inspect.reports import attempts_df
from tests.support.attempts import COMPETITION

ROOT = Path(__file__).parents[2]
OPTIONS = f"--model none --solver mlebench_inspect/dummy -T competitions={COMPETITION} -T sandbox=local --display none"


def test_it_has_every_task():
    assert sorted(each.name for each in list_tasks("tasks", root_dir=ROOT)) == tasks.__all__


def test_its_attempts_are_seeds_of_the_same_run_as_those_of_the_package(tmp_path):
    for seed, task in enumerate(["tasks/mlebench.py@practice", "mlebench_inspect/practice"], 1):
        command = ["inspect", "eval", task, *OPTIONS.split(), "-T", f"first_seed={seed}", "--log-dir", tmp_path]
        subprocess.run(command, cwd=ROOT, check=True)
    attempts = attempts_df(tmp_path)
    assert len(list_eval_logs(str(tmp_path))) == 2
    assert attempts["run"].nunique() == 1
    assert sorted(zip(attempts["seed"], attempts["status"], strict=True)) == [(1, "graded"), (2, "graded")]
