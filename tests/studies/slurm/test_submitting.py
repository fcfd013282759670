"""What reaches a real Slurm's queue. The jobs are held, so none of them runs."""

import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from mlebench_inspect.studies.plan import read_plan
from mlebench_inspect.studies.slurm import cluster
from tests.support.miniatures import FLAT, TABLE
from tests.support.slurm import SMALL, slurm
from tests.support.vectors import adopt_prepared

pytestmark = pytest.mark.slurm

HELD = [*SMALL, "--agent=dummy", "--sbatch=--hold"]
WINE = ["-c", "practice-wine", *HELD]


def attempts(study):
    return sorted((attempt.competition, attempt.seed) for attempt in study.queued())


def test_one_array_holds_every_attempt_with_the_largest_first(study, monkeypatch):
    for name, value in {"JOB_NAME": "mine", "OUTPUT": "mine", "EXPORT": "NONE", "MEM_PER_CPU": "3G"}.items():
        monkeypatch.setenv(f"SBATCH_{name}", value)
    grid = ["--split=practice", "--seeds=2", "--agent=baseline", *HELD]
    study.run(*grid, "--partition=main", "--account=lab", "--", "--comment", "a b")
    assert len(set(study.listed("%F"))) == 1
    assert study.listed("%P|%a|%k|%c|%m|%l") == ["main|lab|a b|1|3G|1:34:00"] * 16
    (array,) = study.arrays()
    assert [attempt.competition for attempt in array.attempts[::4]] == [
        *("practice-digits", "practice-breast-cancer", "practice-diabetes", "practice-wine")
    ]
    assert len(study.queued()) == 16


def test_the_same_command_submits_only_what_has_no_job(study, monkeypatch):
    study.run(*WINE, "--seeds=3")
    first = study.listed("%i")
    monkeypatch.setenv("SQUEUE_PARTITION", "another")
    assert "0 done, 3 in the queue, 0 to submit" in study.run(*WINE, "--seeds=3")
    monkeypatch.delenv("SQUEUE_PARTITION")
    slurm("scancel", first[1])
    assert "2 in the queue, 2 to submit" in study.run(*WINE, "--seeds=4")
    assert attempts(study) == [("practice-wine", seed) for seed in (1, 2, 3, 4)]
    assert len(study.listed("%i")) == 4
    assert [attempt.seed for attempt in study.arrays()[1].attempts] == [2, 4]


def test_a_command_waits_for_the_sbatch_of_one_that_was_killed(study, program_on_path):
    first_call = "mkdir called 2> /dev/null && { script=$(cat); kill -9 $PPID; sleep 3; }"
    real = shutil.which("sbatch")
    program_on_path(
        "sbatch",
        f'[ "$1" != --test-only ] && {first_call} && {{ echo "$script" | {real} "$@"; exit; }}\nexec {real} "$@"',
    )
    command = [sys.executable, "-m", "mlebench_inspect", "run", "--slurm", "--log-dir", study.logs, *WINE, "--seeds=2"]
    assert (subprocess.run(command).returncode, study.listed("%i")) == (-9, [])
    assert "2 in the queue, 0 to submit" in study.run(*WINE, "--seeds=2")
    assert len(study.listed("%i")) == 2


def test_an_array_that_sbatch_rejected_is_submitted_by_the_next_command(study, program_on_path):
    fail_once = '[ "$1" != --test-only ] && mkdir called 2> /dev/null && echo QOSMaxSubmitJobPerUserLimit >&2 && exit 1'
    program_on_path("sbatch", f'{fail_once}\nexec {shutil.which("sbatch")} "$@"')
    assert "QOSMaxSubmitJobPerUserLimit" in study.run(*WINE, code=1)
    assert not study.status()["alive"] and not study.rows("queued")[0]["error"]
    study.run(*WINE)
    assert attempts(study) == [("practice-wine", 1)]


def test_without_the_queue_nothing_is_submitted_and_status_still_works(study, program_on_path, monkeypatch):
    study.run(*WINE)
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        text = study.mlebench("status", study.logs, "--watch")
        assert "1 queued" in text and "squeue is not on the PATH" in text and "Nothing is running" not in text
    program_on_path("squeue", "echo 'Unable to contact slurm controller' >&2; exit 1")
    text = study.run(*WINE, "--seeds=2", code=1)
    (study.folder / "bin/squeue").unlink()
    assert "Nothing was submitted" in text and "Unable to contact" in text
    assert len(study.listed("%i")) == 1


def test_a_damaged_array_stops_submitting_but_not_status(study):
    study.run(*WINE)
    (file,) = study.logs.glob("artifacts/slurm/*.json")
    file.write_text(file.read_text()[:50])
    assert f"scancel --name {file.stem}" in study.run(*WINE, code=1)
    assert "is damaged" in study.mlebench("status", study.logs)
    assert len(study.listed("%i")) == 1


def test_the_cap_holds_across_arrays_and_commands(study, monkeypatch):
    assert cluster.largest_array() == 1001
    monkeypatch.setattr(cluster, "largest_array", lambda: 3)
    study.run(*WINE, "--max-jobs=2")
    study.run(*WINE, "--max-jobs=2", "--seeds=2")
    study.run(*WINE, "--max-jobs=2", "--seeds=6", "--", "--dependency=singleton")
    jobs = [line.split("|") for line in study.listed("%F|%E")]
    one, two, three, four = dict(jobs)
    assert [array for array, _ in jobs] == [one, two, three, three, three, four]
    waits = {array: [other for other in dict(jobs) if f"afterany:{other}_" in text] for array, text in jobs}
    assert waits == {one: [], two: [], three: [one, two], four: [one, two, three]}
    assert "singleton" in dict(jobs)[four]
    assert "ArrayTaskThrottle=2" in slurm("scontrol", "show", "job", three)


def test_status_and_report_tell_of_the_jobs_that_wait(study, monkeypatch):
    study.run(*WINE, "--agent=baseline")
    status = study.status()
    assert status["alive"]
    assert [(row["job"]["state"], row["job"]["reason"]) for row in status["attempts"]] == [
        ("PENDING", "JobHeldUser")
    ] * 2
    text = study.mlebench("status", study.logs)
    assert text.count("competition") == text.count("PENDING (JobHeldUser)") == 2
    assert "Nothing is running" not in text
    assert "still running" in study.mlebench("report", study.logs, code=1)

    pauses = []
    monkeypatch.setattr("mlebench_inspect.cli.status.sleep", lambda _: pauses.append(study.cancel_all()))
    assert "Nothing is running" in study.mlebench("status", study.logs, "--watch")
    assert len(pauses) == 1


def test_the_machine_that_submits_needs_no_gpu(study, program_on_path, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    program_on_path("nvidia-smi", "echo 'It cannot communicate with the NVIDIA driver.'; exit 9")
    study.run(*WINE)
    assert len(study.queued()) == 1
    assert "CUDA_VISIBLE_DEVICES" not in os.environ


def test_a_study_whose_locks_hold_only_within_a_node_is_not_begun(study, monkeypatch):
    mount = SimpleNamespace(mountpoint=str(study.folder), opts="rw,localflock")
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: [mount])
    assert "mounted with `localflock`" in study.run(*WINE, code=1)
    assert (study.listed("%i"), study.logs.exists()) == ([], False)


def test_jobs_are_submitted_while_every_node_is_out_of_service(study):
    slurm("scontrol", "update", "NodeName=n[1-3]", "State=DRAIN", "Reason=maintenance")
    try:
        study.run(*WINE)
    finally:
        slurm("scontrol", "update", "NodeName=n[1-3]", "State=RESUME")
    assert len(study.queued()) == 1


KAGGLE = ["-c", TABLE, "--agent=aide", "--model=mockllm/model", "--sandbox=apptainer"]
PRICED = ["-c", "practice-wine", "--agent=aide", "--cost-limit=1"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["-c", TABLE, "-c", FLAT, "--agent=dummy"], f"mlebench prepare -c {FLAT}"),
        (["-c", TABLE, "--agent=dummy", "-Tdescription=original"], "description"),
        (KAGGLE, "mlebench weights pull"),
        ([*KAGGLE, "-Tweights=false"], "mlebench image build --apptainer full"),
        ([*WINE, "--sandbox=apptainer", "-Timage=absent.sif"], "absent.sif is missing"),
        ([*WINE, "--agent=absent"], "no solver 'absent'"),
        ([*WINE, "--agent=aide"], "needs a model"),
        ([*WINE, "--model=absent/model"], "absent"),
        ([*WINE, "--model=anthropic/claude-of-this-test"], "ANTHROPIC_API_KEY"),
        ([*WINE, "-Taudits=rule_breaking"], "judge"),
        ([*PRICED, "--model=mockllm/model"], "no known price"),
        ([*WINE, "-Tcpus=2"], "Requested node configuration is not available"),
        ([*WINE, "-Tgpus=1"], "Invalid generic resource"),
        ([*WINE, "--partition=absent"], "Invalid partition"),
        ([*WINE, "--sbatch=--absent"], "unrecognized option"),
        ([*WINE, "--log-dir=memory://logs"], "every node"),
        ([*WINE, "--log-dir=a\\b"], "backslash"),
    ],
)
def test_what_would_fail_in_every_job_is_found_first(study, monkeypatch, words, cause):
    monkeypatch.setenv("MLEBENCH_DATA_DIR", str(study.folder / "data"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(study.folder / "cache"))
    monkeypatch.delenv("MLEBENCH_OFFLINE" if cause == "description" else "ANTHROPIC_API_KEY", raising=False)
    adopt_prepared(TABLE, study.folder / "data")
    assert cause in study.run(*SMALL, "--sbatch=--hold", *words, code=1)
    assert (study.listed("%i"), read_plan(study.logs)) == ([], None)
