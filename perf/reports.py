"""`mlebench report` on 1,200 made-up attempts with long transcripts, against reading those logs with Inspect.

They are 75 competitions × 16 seeds in four logs. The time follows the nodes and snapshots, not the transcripts.
Run from the checkout: python -m perf.reports [--keep FOLDER] [--nodes 500 --snapshots 100 --messages 2]
"""

import argparse
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mlebench_inspect.benchmark import catalog

SEEDS, LOGS = 16, 4
READ_WHOLE = """
import sys
from inspect_ai.log import read_eval_log_samples
for log in sys.argv[1:]:
    for sample in read_eval_log_samples(log): pass
"""


def fabricate(folder: Path, nodes: int, snapshots: int, messages: int) -> None:
    from inspect_ai.model import ChatMessageAssistant

    from mlebench_inspect.attempts.record import SearchNode
    from tests.support.logs import attempt, score_for, spent, write_log

    rng = random.Random(0)
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 9))) for _ in range(3000)]

    def text(length: int) -> str:
        return " ".join(rng.choices(words, k=length // 6))

    def made_up(name: str, seed: int):
        low, high = score_for(name, "nothing"), score_for(name, "gold")
        history = [(24 * n / snapshots, rng.uniform(low, high)) for n in range(1, snapshots)]
        search = [
            SearchNode(
                number=n,
                parent=rng.randrange(n) if n >= 5 else None,
                stage="improve" if n >= 5 else "draft",
                plan=text(300),
                buggy=False,
                validation_score=rng.uniform(low, high),
                test_score=round(rng.uniform(low, high), 5),
                submission=rng.randbytes(32).hex(),
                spent=spent(24 * (n + rng.random()) / nodes),
            )
            for n in range(nodes)
        ]
        record = attempt(name, seed, rng.choice(["gold", "nothing", "nothing", "invalid"]), history, 24, search=search)
        for snapshot in record.snapshots:
            snapshot.submission, snapshot.code = rng.randbytes(32).hex(), rng.randbytes(32).hex()
        return record

    transcript = [ChatMessageAssistant(content=text(2000)) for _ in range(messages)]
    for number in range(LOGS):
        attempts = [made_up(name, seed + 1) for name in catalog.split("full") for seed in range(SEEDS // LOGS)]
        write_log(folder / f"{number}.eval", attempts, messages=transcript)


def measure(*command: str | Path) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of CPU, and peak megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="make the logs here, or use those of an earlier run")
    parser.add_argument("--nodes", type=int, default=100, help="search nodes in each attempt")
    parser.add_argument("--snapshots", type=int, default=50, help="in each attempt")
    parser.add_argument("--messages", type=int, default=500, help="of 2 KB, in each transcript")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch, "logs")
        if not folder.exists():
            # In a process of its own, because a child's peak memory starts from its parent's.
            sizes = options.nodes, options.snapshots, options.messages
            maker = multiprocessing.Process(target=fabricate, args=(folder, *sizes))
            maker.start()
            maker.join()
        logs = sorted(folder.glob("*.eval"))
        print(f"{len(logs)} logs, {sum(log.stat().st_size for log in logs) / 2**20:.0f} MB compressed")
        report = "-m", "mlebench_inspect", "report", folder
        results = {
            "read every sample with Inspect": measure("-c", READ_WHOLE, *logs),
            "mlebench report": measure(*report),
            "mlebench report --html": measure(*report, "--html", Path(scratch, "report.html")),
        }
    baseline = next(iter(results.values()))[0]
    for name, (seconds, cpu, megabytes) in results.items():
        print(f"{name:32} {seconds:6.1f} s ({seconds / baseline:.2f}×) {cpu:6.1f} s of CPU {megabytes:6.0f} MB")


if __name__ == "__main__":
    main()
