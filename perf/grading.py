"""Time and peak memory of grading, whole process, against a process that reads the same files with pandas.

python perf/grading.py                     one file of each competition: with an empty cache, and then again
python perf/grading.py --batch             ten files in one `mlebench grade`, starting with an empty cache
python perf/grading.py hubmap AI4Code      those whose ids contain one of these words
python perf/grading.py --data-dir FOLDER   with spooky's real answers, prepared in FOLDER
python perf/grading.py --against COMMIT    spooky's small file, in turns with that commit's code

The data has the real size: 1 million rows for text-normalization, 5.8 million for denoising, 20,000 notebooks for
AI4Code, 3 masks of 30,000 × 30,000 for hubmap, 20,736 of 266 × 266 for uw-madison, and 1,500 images of 30 boxes for
vinbigdata. The list of ten names one file ten times. pandas reads on every core, as grading does.
"""

import argparse
import compileall
import csv
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import mlebench_inspect

SPOOKY = "spooky-author-identification"
TEXT_NORMALIZATION, DENOISING = "text-normalization-challenge-english-language", "denoising-dirty-documents"
MLEBENCH = (sys.executable, "-m", "mlebench_inspect")
READ = """
import sys, pandas
for pair in zip(sys.argv[1::2], sys.argv[2::2]):
    tables = [pandas.read_csv(path) for path in pair]
    del tables
"""
SMALL_FILE_TARGET = 2 / 3
BATCH = 10
BATCH_TARGETS = {TEXT_NORMALIZATION: {"in order": 0.8, "shuffled": 0.8}, DENOISING: {"in order": 0.6, "shuffled": 1.0}}


class Case(NamedTuple):
    generator: str
    """A function in grading_data.py."""
    ratio: float
    megabytes: float = float("inf")
    any_order: bool = True
    shuffled_ratio: float | None = None


CASES = {
    SPOOKY: Case("spooky", 1.5),
    TEXT_NORMALIZATION: Case("text_normalization", 1.3),
    DENOISING: Case("denoising", 1.1, shuffled_ratio=2.4),
    "AI4Code": Case("ai4code", 2.5),
    "hubmap-kidney-segmentation": Case("hubmap", 2, megabytes=400),
    "uw-madison-gi-tract-image-segmentation": Case("uw_madison", 15, megabytes=1000, any_order=False),
    "vinbigdata-chest-xray-abnormalities-detection": Case("vinbigdata", 3),
}


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def write_files(competition, folder, real_data):
    """Lay out the answers and the submissions, unless they are there. Gives the data folder and their paths."""
    import grading_data
    import numpy as np
    import pandas as pd

    from mlebench_inspect.benchmark.prepared import locate

    case, noise, real = CASES[competition], np.random.default_rng(0), bool(real_data) and competition == SPOOKY
    prepared = locate(competition, real_data).require() if real else locate(competition, folder)
    orders = ["in order", "shuffled"] if case.any_order else ["in order"]
    paths = {order: folder / f"{case.generator} {order}{' real' * real}.csv" for order in orders}
    if not all(path.exists() for path in paths.values()):
        if real:
            submission = grading_data.spooky_guesses(noise, pd.read_csv(prepared.answers))
        else:
            answers, submission = getattr(grading_data, case.generator)(noise)
            for side in (prepared.public, prepared.private):
                side.mkdir(parents=True, exist_ok=True)
            answers.to_csv(prepared.answers, index=False, quoting=answers.attrs.get("quoting", csv.QUOTE_MINIMAL))
            submission.head(1).to_csv(prepared.sample_submission, index=False)  # a valid file never needs it
        for order, path in paths.items():
            (submission.sample(frac=1, random_state=0) if order == "shuffled" else submission).to_csv(path, index=False)
    return prepared.home.parent, prepared.answers, paths


def run(*command):
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"This failed: {command}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Usage(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6)


def medians(commands, repeats, cache):
    """The median usage of each command. They take turns, and each round starts with no parsed answers in the cache."""
    rounds = []
    for _ in range(repeats):
        shutil.rmtree(cache, ignore_errors=True)
        rounds.append([run(*command) for command in commands])
    return [Usage(*map(statistics.median, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)]


def measure(competition, data_dir, answers, submission, cache, options):
    """The usage of the baseline, and that of each way of grading by its name."""
    baseline = (options.baseline_python, "-c", READ, *[submission, answers] * (BATCH if options.batch else 1))
    if options.batch:
        listed = cache.with_name("submissions.jsonl")
        line = json.dumps({"competition_id": competition, "submission_path": str(submission)})
        listed.write_text(f"{line}\n" * BATCH)
        ways = {f"{BATCH} files": (*MLEBENCH, "grade", "--submission", listed, "--output-dir", cache.parent)}
    else:
        ways = dict.fromkeys(("first", "again"), (*MLEBENCH, "grade-sample", submission, competition))
    commands = [baseline, *((*way, "--data-dir", data_dir) for way in ways.values())]
    theirs, *ours = medians(commands, options.repeats, cache)
    if options.batch:  # `grade` exits with 0 for invalid files too
        for report in cache.parent.glob("*_grading_report.json"):
            if json.loads(report.read_text())["total_valid_submissions"] != BATCH:
                sys.exit(f"Not every file was graded: {submission}")
    return theirs, dict(zip(ways, ours, strict=True))


def check_targets(competitions, folder, cache, options):
    missed = []
    print(f"{'':39} {'pandas':>7} {'grading':>8} {'ratio':>6} {'target':>7} {'CPU ratio':>10} {'memory':>8}")
    for competition in competitions:
        case = CASES[competition]
        # A child's peak memory starts from its parent's, so this process never holds the data.
        with ProcessPoolExecutor(1) as writer:
            data_dir, answers, paths = writer.submit(write_files, competition, folder, options.data_dir).result()
        for order, submission in paths.items():
            theirs, ways = measure(competition, data_dir, answers, submission, cache, options)
            single = (order == "shuffled" and case.shuffled_ratio) or case.ratio
            target = BATCH_TARGETS[competition][order] if options.batch else single
            for way, ours in ways.items():
                name, ratio = f"{case.generator}, {order}, {way}", ours.seconds / theirs.seconds
                if ratio > target or ours.megabytes >= case.megabytes:
                    missed.append(name)
                print(
                    f"{name:39} {theirs.seconds:6.2f}s {ours.seconds:7.2f}s {ratio:5.2f}× {target:6.1f}× "
                    f"{ours.cpu_seconds / theirs.cpu_seconds:9.2f}× {ours.megabytes:5.0f} MB",
                    flush=True,
                )
    print(f"Targets are NOT met by: {'; '.join(missed)}." if missed else "Targets are met.")
    print(f"The load average is {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores.")
    return not missed


def check_against(commit, folder, cache, options):
    """Both versions run on the libraries of this environment."""
    earlier = cache.with_name("earlier")
    earlier.mkdir()
    archive = subprocess.check_output(["git", "archive", commit, "src"], cwd=Path(__file__).parents[1])
    subprocess.run(["tar", "-x", "-C", earlier], input=archive, check=True)
    compileall.compile_dir(earlier, quiet=1)
    data_dir, _, paths = write_files(SPOOKY, folder, options.data_dir)
    sources = (earlier / "src", Path(mlebench_inspect.__path__[0]).parent)
    ratios = []
    for order, submission in paths.items():
        arguments = (*MLEBENCH, "grade-sample", submission, SPOOKY, "--data-dir", data_dir)
        theirs, ours = medians([("env", f"PYTHONPATH={each}", *arguments) for each in sources], options.repeats, cache)
        ratios.append(ours.seconds / theirs.seconds)
        print(f"spooky, {order}: {ours.seconds:.3f} s against {theirs.seconds:.3f} s, or {ratios[-1]:.2f}×")
    return max(ratios) <= SMALL_FILE_TARGET


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--batch", action="store_true")
    parser.add_argument("--against", metavar="COMMIT")
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument("--repeats", type=int, default=3, help="the median of this many runs counts")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the files (600 MB) there, for the next run")
    parser.add_argument("--baseline-python", default=sys.executable, help="one with another version of pandas")
    arguments = parser.parse_args()
    offered = BATCH_TARGETS if arguments.batch else CASES
    chosen = [name for name in offered if any(word in name for word in arguments.words or [""])]
    if not chosen:
        parser.error(f"no id contains such a word. The ids are {', '.join(offered)}")
    compileall.compile_dir(mlebench_inspect.__path__[0], quiet=1)  # as pip does for pandas, but not for a checkout
    with tempfile.TemporaryDirectory() as temporary:
        scratch = arguments.keep or Path(temporary)
        scratch.mkdir(parents=True, exist_ok=True)
        os.environ["MLEBENCH_ANSWERS_CACHE"] = str(cache := Path(temporary, "cache"))
        if arguments.against:
            sys.exit(0 if check_against(arguments.against, scratch, cache, arguments) else 1)
        sys.exit(0 if check_targets(chosen, scratch, cache, arguments) else 1)
