"""`mlebench status` on 225 attempts of 500 nodes each, and on ten times as many.

The baseline reads and parses every attempt's log in the store, which is what a status without summaries would do.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mlebench_inspect.attempts.conditions import Budget
from mlebench_inspect.attempts.launch_files import LaunchFile
from mlebench_inspect.attempts.record import AttemptRecord, SearchNode, Spent
from mlebench_inspect.attempts.store import Artifacts

COMPETITIONS, NODES, REPEATS = 75, 500, 5
READ_EVERY_LOG = """
import json, pathlib, sys
for log in pathlib.Path(sys.argv[1]).glob("artifacts/attempts/*/*/attempt-log.jsonl"):
    [json.loads(line) for line in log.open("rb")]
"""


def make_run(folder: Path, seeds: int) -> None:
    artifacts, names = Artifacts(folder / "artifacts"), [f"competition-{n}" for n in range(COMPETITIONS)]
    node = SearchNode(number=1, parent=None, stage="draft", plan="A plan. " * 100, buggy=False, validation_score=0.5)
    lines = folder / "lines"
    lines.write_text(f'{{"node": {node.model_dump_json()}}}\n' * NODES)
    for name in names:
        for seed in range(1, seeds + 1):
            plan = {"competition_id": name, "seed": seed, "planned_competitions": len(names), "planned_seeds": seeds}
            store = artifacts.attempt("task", name, seed)
            store.folder.mkdir(parents=True)
            (store.folder / "attempt-log.jsonl").hardlink_to(lines)
            spent = Spent(seconds=40_000, tokens=9_000_000, steps=NODES)
            store.write(AttemptRecord(**plan, state="running", launch="eval", spent=spent, failed_nodes=100))
    shape = {"competitions": names, "seeds": seeds, "first_seed": 1, "budget": Budget(seconds=86_400)}
    launch = LaunchFile(eval_id="eval", created="", task="full", label="a run", **shape)
    (artifacts.run_folder("task") / "launch-eval.json").write_text(launch.model_dump_json())
    (folder / "now_full_task.eval").touch()


def seconds(*arguments: str) -> float:
    times = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - began)
    return statistics.median(times)


if __name__ == "__main__":
    for seeds in (3, 30):
        with tempfile.TemporaryDirectory() as folder:
            make_run(Path(folder), seeds)
            ours, baseline = seconds("-m", "mlebench_inspect", "status", folder), seconds("-c", READ_EVERY_LOG, folder)
        ratio = f"{ours / baseline:.2f}x of reading every log ({baseline:.2f} s)"
        print(f"{COMPETITIONS * seeds} attempts: {ours:.2f} s, {ratio}")
