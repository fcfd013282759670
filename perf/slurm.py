"""`mlebench run --slurm` on 675 attempts, against one `sbatch` for each. All the jobs are held, and then cancelled.

Run from the checkout, as root: eval "$(.ci/slurm-up)" && python -m perf.slurm
"""

import logging
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mlebench_inspect import prepare
from mlebench_inspect.benchmark.agent_data import AgentData
from mlebench_inspect.benchmark.prepared import locate
from tests.support.miniatures import zipped
from tests.support.vectors import COMPETITIONS, adopt_prepared

ATTEMPTS, REPEATS = 675, 3
STUDY = ["--split=full", "--seeds=3", "--model=mockllm/a,mockllm/b,mockllm/c", "--agent=aide", "--sandbox=local"]
SMALL_AND_HELD = ["-Tcpus=1", "-Tmemory=1", "-Tgpus=0", "--sbatch=--hold"]
ONE_BY_ONE = f"for _ in $(seq {ATTEMPTS}); do sbatch --hold --wrap true; done"


def make_data(folder: Path) -> None:
    """Every competition's miniature, as `mlebench prepare` leaves it. alaska2 has none, and gets made-up images."""
    for name in COMPETITIONS:
        adopt_prepared(name, folder)
        AgentData(locate(name, folder)).made_ready()
    names = [f"{kind}/{number:05}.jpg" for kind in ("Cover", "JMiPOD", "JUNIWARD", "UERD") for number in range(5002)]
    archive = folder / "alaska2.zip"
    archive.write_bytes(zipped({name: name for name in names}))
    prepare("alaska2-image-steganalysis", folder, archive=archive, verify=False, allow_brief=True)


def seconds(command: list[str], folder: str) -> float:
    began = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - began


def cancel(folder: str) -> int:
    """Cancel the jobs that were submitted from this folder, and return how many arrays they were in."""
    listing = subprocess.check_output(["squeue", "--array", "--noheader", "--format=%F|%Z"], text=True)
    arrays = [line.partition("|")[0] for line in listing.splitlines() if line.endswith(f"|{folder}")]
    subprocess.run(["scancel", *set(arrays)], check=True)
    assert len(arrays) == ATTEMPTS, f"{len(arrays)} jobs were in the queue."
    return len(set(arrays))


if __name__ == "__main__":
    if "SLURM_UP_HOME" not in os.environ:
        sys.exit('This is for the private cluster of .ci/slurm-up. Run eval "$(.ci/slurm-up)" first.')
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"MLEBENCH_OFFLINE": "1", "MLEBENCH_DATA_DIR": f"{folder}/data"}
        logging.disable(logging.WARNING)  # Each copy without leaks is announced.
        make_data(Path(folder, "data"))
        baseline, first, again, arrays = [], [], [], set()
        for repeat in range(REPEATS):
            baseline.append(seconds(["sh", "-ec", ONE_BY_ONE], folder))
            cancel(folder)
            run = [sys.executable, "-m", "mlebench_inspect", "run", "--slurm", f"--log-dir=logs-{repeat}"]
            first.append(seconds([*run, *STUDY, *SMALL_AND_HELD], folder))
            again.append(seconds([*run, *STUDY, *SMALL_AND_HELD], folder))
            arrays.add(cancel(folder))
    one_by_one = statistics.median(baseline)
    print(f"One sbatch for each of {ATTEMPTS} attempts: {one_by_one:.1f} s")
    for name, times in (("mlebench run --slurm", first), ("The same command again", again)):
        print(f"{name}: {statistics.median(times):.1f} s, {statistics.median(times) / one_by_one:.2f}x")
    print(f"Arrays in the queue after both: {max(arrays)}")
