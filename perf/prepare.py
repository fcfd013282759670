"""Time, peak disk and peak memory of `mlebench prepare`, whole process, against `unzip -q` of the same archive.

    python perf/prepare.py             20,000 incompressible files of 28 KB, flat and nested
    python perf/prepare.py --scaling   20,000 and 200,000 files of 2 KB
    python perf/prepare.py --hiding    25,000 photos of 23 KB, against the same command with no hiding

Nearly every file is one that must be written out. In Kaggle's real archives a fifth to a third are left unread.
Only the copying uses all cores, so the ratio depends on the machine. Each further file takes about 1.6 kB of memory,
for its entries in the zip's index, the plan of copies and the manifest.
"""

import argparse
import compileall
import os
import random
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path
from typing import NamedTuple

import mlebench_inspect

FLAT, NESTED = "histopathologic-cancer-detection", "dogs-vs-cats-redux-kernels-edition"
TIME_TARGETS = {FLAT: 0.6, NESTED: 2.0}
DISK_TARGET = 2.1
HIDING_TARGET = 1.3
WITHOUT_HIDING = """
from dataclasses import replace
from mlebench_inspect.cli import main
from mlebench_inspect.competitions.builtin import dogs_vs_cats_redux_kernels_edition as dogs
dogs.COMPETITION = replace(dogs.COMPETITION, hiding=None)
main()
"""


def new_zip(target):
    return zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1)


def write_flat(path, files, size):
    noise = random.Random(0)
    ids = [noise.randbytes(20).hex() for _ in range(files)]
    unlabelled, labelled = ids[: files // 100], ids[files // 100 :]
    with new_zip(path) as archive:
        archive.writestr("train_labels.csv", "id,label\n" + "".join(f"{i},{noise.randrange(2)}\n" for i in labelled))
        for folder, part in (("test", unlabelled), ("train", labelled)):
            for name in sorted(part):
                archive.writestr(f"{folder}/{name}.tif", noise.randbytes(size))


def write_nested(path, files, size):
    noise = random.Random(0)
    train = [f"train/{('cat', 'dog')[n % 2]}.{n // 2}.jpg" for n in range(files - files // 100)]
    test = [f"test/{n + 1}.jpg" for n in range(files // 100)]
    with new_zip(path) as archive:
        for name, members in (("test.zip", test), ("train.zip", train)):
            with archive.open(name, "w", force_zip64=True) as packed, new_zip(packed) as inner:
                for member in members:
                    inner.writestr(member, noise.randbytes(size))


def preparing(competition, archive, folder, program=("-m", "mlebench_inspect")):
    options = ["-c", competition, "--archive", archive, "--data-dir", folder, "--skip-verification"]
    return subprocess.Popen(
        [sys.executable, *program, "prepare", *options],
        env={**os.environ, "MLEBENCH_OFFLINE": "1"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    memory: float


def cost_of(start, folder):
    os.sync()  # so that neither side pays for what the other wrote
    began = time.perf_counter()
    child = start()
    _, child.returncode, usage = os.wait4(child.pid, 0)
    elapsed = time.perf_counter() - began
    if child.returncode:
        sys.exit(f"Failed: {child.args}")
    shutil.rmtree(folder)
    return Cost(elapsed, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))


def peak_disk(competition, archive, folder):
    """Over the download's size, the download included. The process is paused for each look, so it is not timed."""
    child, peak = preparing(competition, archive, folder), 0
    while child.poll() is None:
        child.send_signal(signal.SIGSTOP)
        peak = max(peak, disk_use(folder))
        child.send_signal(signal.SIGCONT)
        time.sleep(0.1)
    peak = max(peak, disk_use(folder))
    shutil.rmtree(folder)
    return 1 + peak / archive.stat().st_size


def disk_use(path):
    blocks = subprocess.run(["du", "-sk", path], capture_output=True, text=True).stdout.split()
    return int(blocks[0]) * 1024 if blocks else 0


def measure(competition, files, size, repeats, archive, folder):
    """The median costs of `unzip` and of `prepare`."""
    (write_flat if competition == FLAT else write_nested)(archive, files, size)
    theirs, ours = [], []
    for _ in range(repeats):
        theirs.append(cost_of(lambda: subprocess.Popen(["unzip", "-q", archive, "-d", folder]), folder))
        ours.append(cost_of(lambda: preparing(competition, archive, folder), folder))
    return [Cost(*map(statistics.median, zip(*runs, strict=True))) for runs in (theirs, ours)]


def check_targets(competitions, repeats, archive, folder):
    met = True
    print(f"{'':35} {'unzip':>8} {'prepare':>8} {'ratio':>6} {'target':>7} {'CPU ratio':>10} {'peak disk':>10}")
    for competition in competitions:
        target = TIME_TARGETS[competition]
        theirs, ours = measure(competition, 20_000, 28_000, repeats, archive, folder)
        ratio, disk = ours.seconds / theirs.seconds, peak_disk(competition, archive, folder)
        met &= ratio <= target and (competition != FLAT or disk <= DISK_TARGET)
        print(
            f"{competition:35} {theirs.seconds:7.2f}s {ours.seconds:7.2f}s {ratio:5.2f}× {target:6.1f}× "
            f"{ours.cpu_seconds / theirs.cpu_seconds:9.2f}× {disk:9.2f}×",
            flush=True,
        )
    print(f"The targets, with {DISK_TARGET}× for the flat archive's peak disk, are {'met' if met else 'NOT met'}.")
    print(f"The load average is {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores.")
    return met


def show_scaling(competitions, repeats, archive, folder):
    for competition in competitions:
        few, many = (measure(competition, files, 2_000, repeats, archive, folder)[1] for files in (20_000, 200_000))
        print(
            f"{competition}: {few.seconds:.2f} s to {many.seconds:.2f} s ({many.seconds / few.seconds:.1f}×; CPU "
            f"{many.cpu_seconds / few.cpu_seconds:.1f}×), {few.memory / 1e6:.0f} MB to {many.memory / 1e6:.0f} MB "
            f"({(many.memory - few.memory) / 180_000:.0f} bytes for each further file)",
            flush=True,
        )
    return True


def check_hiding(_competitions, repeats, archive, folder):
    write_nested(archive, 25_252, 23_000)  # 25,000 of them are labelled, as in the real download
    plain, hidden = [], []
    for _ in range(repeats):
        plain.append(cost_of(lambda: preparing(NESTED, archive, folder, ("-c", WITHOUT_HIDING)), folder).seconds)
        hidden.append(cost_of(lambda: preparing(NESTED, archive, folder), folder).seconds)
    without, with_copy = statistics.median(plain), statistics.median(hidden)
    ratio = with_copy / without
    print(f"{without:.2f} s without the copy and {with_copy:.2f} s with it: {ratio:.2f}× (target {HIDING_TARGET}×).")
    print(f"The load average is {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores.")
    return ratio <= HIDING_TARGET


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--scaling", action="store_true")
    parser.add_argument("--hiding", action="store_true")
    parser.add_argument("--flat", action="store_true", help="leave out the nested archive")
    parser.add_argument("--repeats", type=int, default=5, help="the median of this many runs counts")
    parser.add_argument("--folder", help="where to write; needs 3 GB")
    arguments = parser.parse_args()
    compileall.compile_dir(mlebench_inspect.__path__[0], quiet=1)  # as pip does, but not for a checkout
    with tempfile.TemporaryDirectory(dir=arguments.folder) as temporary:
        run = show_scaling if arguments.scaling else check_targets
        run = check_hiding if arguments.hiding else run
        chosen = [FLAT] if arguments.flat else [FLAT, NESTED]
        sys.exit(0 if run(chosen, arguments.repeats, Path(temporary, "download.zip"), Path(temporary, "out")) else 1)
