"""The harness's own cost for each attempt, against Inspect starting and stopping the same sandbox.

The solver only copies the sample submission, so what is left is ours: checks, instructions, the watcher, a
validation, the final snapshot and grading. Run: python perf/attempt.py [--sandbox local] [--attempts N]
"""

import argparse
import os
import statistics
import tempfile
import time
from itertools import pairwise

import inspect_ai
from inspect_ai import Task
from inspect_ai.solver import solver
from inspect_ai.util import checkpointer, registry_create

from mlebench_inspect import current_attempt
from mlebench_inspect._inspect.restic import restic_path

TARGET_SECONDS = 15


@solver
def timed(starts: list[float], works: bool):
    async def solve(state, generate):
        starts.append(time.monotonic())
        if works:
            async with checkpointer():
                attempt = current_attempt()
                paths = attempt.workspace.paths
                script = f"cp {paths.data}/sample_submission.csv {paths.submission} && {paths.validator}"
                result = await attempt.workspace.env.exec(["sh", "-c", script])
                assert result.success, result
        return state

    return solve


def seconds_per_attempt(task: Task, works: bool, attempts: int, folder: str) -> float:
    """From one solver's start to the next one's, which covers everything in between."""
    starts: list[float] = []
    settings = {"model": "none/none", "epochs": attempts + 1, "max_samples": 1, "display": "none"}
    (log,) = inspect_ai.eval(task, solver=timed(starts, works), log_dir=folder, **settings)
    assert log.status == "success", log.error
    return statistics.median(later - earlier for earlier, later in pairwise(starts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sandbox", default="docker")
    parser.add_argument("--attempts", type=int, default=5)
    arguments = parser.parse_args()

    def practice(checkpoints: bool) -> Task:
        chosen = {"competitions": "practice-breast-cancer", "sandbox": arguments.sandbox, "gpus": 0}
        return registry_create("task", "mlebench_inspect/practice", **chosen, checkpoints=checkpoints)

    with tempfile.TemporaryDirectory() as folder:
        os.environ["MLEBENCH_DATA_DIR"] = f"{folder}/data"
        bare = seconds_per_attempt(Task(dataset=practice(False).dataset), False, arguments.attempts, folder)
        rows = {"the sandbox alone": bare}
        rows["an attempt"] = seconds_per_attempt(practice(False), True, arguments.attempts, folder)
        if restic_path().exists():
            rows["an attempt with checkpoints"] = seconds_per_attempt(practice(True), True, arguments.attempts, folder)
    print(f"Median of {arguments.attempts} in the {arguments.sandbox} sandbox; the target is {TARGET_SECONDS} s.")
    for name, seconds in rows.items():
        print(f"{name:<30}{seconds:6.2f} s{seconds / bare:7.1f}×")


if __name__ == "__main__":
    main()
