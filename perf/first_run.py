"""`make demo` in a fresh clone, up to the medal table, against `pip install .` alone in another.

Both start with empty caches, and download from the index that pip is set to. It clones the last commit.
Run: python perf/first_run.py [--repeats N]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
TARGET = 0.5
PYTHON = Path(sys.base_prefix, "bin", "python3")


def seconds_in_a_fresh_clone(command, *, before=None):
    with tempfile.TemporaryDirectory() as temporary:
        clone = Path(temporary, "clone")
        subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
        environment = {name: value for name, value in os.environ.items() if not name.startswith("MLEBENCH_")}
        environment |= {name: f"{temporary}/{name}" for name in ("XDG_CACHE_HOME", "XDG_DATA_HOME")}
        if before:
            subprocess.run(before, cwd=clone, check=True)
        began = time.perf_counter()
        done = subprocess.run(command, cwd=clone, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"This failed: {command}\n{done.stdout}{done.stderr}")
        return time.perf_counter() - began


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repeats", type=int, default=1, help="the median of this many runs counts")
    rounds = []
    for _ in range(parser.parse_args().repeats):
        pip = seconds_in_a_fresh_clone([".venv/bin/pip", "install", "."], before=[PYTHON, "-m", "venv", ".venv"])
        demo = seconds_in_a_fresh_clone(["make", "demo", f"PYTHON={PYTHON}"])
        rounds.append((pip, demo))
        print(f"pip install .: {pip:.0f} s; make demo: {demo:.0f} s ({demo / pip:.2f}×)", flush=True)
    pip, demo = map(statistics.median, zip(*rounds, strict=True))
    print(f"The ratio is {demo / pip:.2f}×, and the target {TARGET}×.")
    sys.exit(demo / pip > TARGET)
