"""What a job asks for, and which options and file systems are rejected. None of it needs Slurm."""

from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from mlebench_inspect.attempts.locks import NoLocksError
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.sandboxes.hardware import usable_memory_gb
from mlebench_inspect.studies.plan import RunSettings
from mlebench_inspect.studies.slurm import cluster
from mlebench_inspect.studies.slurm.options import SbatchOptions
from mlebench_inspect.studies.slurm.resources import (
    check_partitions,
    chosen_partitions,
    cluster_task_args,
    job_options,
)
from mlebench_inspect.studies.slurm.shared_locks import require_shared_locks
from tests.support.miniatures import mlebench


def planned(words="", **task_args):
    sbatch = SbatchOptions.parse(words.split())
    return RunSettings(agent="dummy", time_limit=86400, task_args=cluster_task_args(task_args, sbatch)), sbatch


def test_the_default_is_the_papers_machine_in_apptainer_for_26_hours():
    settings, sbatch = planned()
    assert settings.task_args == {"sandbox": "apptainer", "cpus": 36, "memory": 440, "gpus": 1}
    assert " ".join(job_options(settings, sbatch)) == (
        "--nodes=1 --ntasks=1 --cpus-per-task=36 --mem=501646M --gpus=1 --time=1560 --requeue --signal=B:SIGUSR1@60"
    )


@pytest.mark.parametrize("memory", [1, 2, 9, 16, 100, 440, 1000])
def test_an_attempt_has_exactly_what_it_may_use_of_its_jobs_memory(memory):
    (option,) = [each for each in job_options(*planned(memory=memory)) if each.startswith("--mem=")]
    assert usable_memory_gb(int(option[6:-1]) * 2**20) == memory


@pytest.mark.parametrize(
    ("words", "hardware", "left_out"),
    [
        ("-c8", {"cpus": 8}, "--cpus-per-task"),
        ("--cpus-per-t 8", {"cpus": 8}, "--cpus-per-task"),
        ("--mem=100G", {"memory": 90}, "--mem"),
        ("--mem=0", {}, "--mem"),
        ("--mem-per-cpu=1024", {"memory": 32}, "--mem"),
        ("--gres=tmp:9,gpu:a100:2", {"gpus": 2}, "--gpus"),
        ("--gres gpu:a100", {}, "--gpus"),
        ("-G 0", {"gpus": 0}, "--gpus"),
        ("-t 4:00:00", {}, "--time"),
        ("--no-requeue", {}, "--requeue"),
    ],
)
def test_a_users_option_replaces_ours_and_sets_hardware_that_was_left_open(words, hardware, left_out):
    settings, sbatch = planned(words)
    assert settings.task_args == planned()[0].task_args | hardware
    ours, usual = ({each.partition("=")[0] for each in job_options(*one)} for one in [(settings, sbatch), planned()])
    assert usual - ours == {left_out}


def test_a_variable_counts_as_an_option_and_is_outranked_by_one(monkeypatch):
    monkeypatch.setenv("SBATCH_MEM_PER_NODE", "10G")
    assert (planned()[0].task_args["memory"], planned()[1].words()) == (9, [])
    assert planned("--mem=20G")[0].task_args["memory"] == 18
    monkeypatch.setenv("SBATCH_WAIT", "0")
    planned()
    monkeypatch.setenv("SBATCH_WAIT", "")
    with pytest.raises(MlebenchError, match="SBATCH_WAIT= cannot be used"):
        planned()


@pytest.mark.parametrize(
    ("words", "task_args"), [("-c 2", {"cpus": 4}), ("--mem=16G", {"memory": "16g"}), ("--gpus=1", {"gpus": 2})]
)
def test_a_job_that_is_smaller_than_its_attempt_is_rejected(words, task_args):
    with pytest.raises(MlebenchError, match="Give only one of the two"):
        planned(words, **task_args)


@pytest.mark.parametrize(
    "words",
    [
        *("--array=1-3", "--arr 1", "-Ha1", "-J x", "--job-name=x", "-o x", "--error=x", "--open-mode=truncate"),
        *("-D /", "--wrap=true", "--export=NONE", "--export A=1", "-M other", "--wait", "-vW", "--test-only"),
    ],
)
def test_options_that_would_break_the_study_are_rejected(words):
    with pytest.raises(MlebenchError, match="cannot be used with --slurm: "):
        SbatchOptions.parse(words.split())


@pytest.mark.parametrize("words", ["job.sh", "qos=high", "-H job.sh", "--qos=high job.sh", ":", "--"])
def test_a_word_that_sbatch_would_take_for_a_script_is_rejected(words):
    with pytest.raises(MlebenchError, match="is not an option of sbatch"):
        SbatchOptions.parse(words.split())


def test_other_options_pass_as_one_word_each():
    given = ["--comment", "a b; c", "--qos high", "-A", "lab", "--nice", "-5", "--wait-all-nodes=1", "--hold", "-k"]
    assert SbatchOptions.parse([*given, "--export=ALL,A=1"]).words() == [
        *("--comment=a b; c", "--qos=high", "-Alab", "--nice=-5", "--wait-all-nodes=1", "--hold", "-k"),
        "--export=ALL,A=1",
    ]


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        ("", "allows a job 24 h, and each job asks for 26 h"),
        ("--time=1-0:01", "each job asks for 24 h 1 min"),
        ("--time=24:00:00", None),
        ("--time=1440:00", None),
        ("-p main,long", None),
        ("--qos=long", None),
        ("-p mixed", r"several kinds of GPU \(a100, v100\)"),
        ("-p mixed --gres=gpu:1", "several kinds of GPU"),
        ("-p mixed --gpus=v100:1", None),
        ("-p mixed -C volta", None),
        ("-p mixed --gpus=0", None),
    ],
)
def test_jobs_that_would_never_start_or_never_pool_are_rejected(program_on_path, words, problem):
    lines = ["main*|1-00:00:00|1/2|gpu:a100:4(S:0-1)", "long|infinite|0/1|gpu:4"]
    lines += ["mixed|2-00:00:00|0/1|gpu:a100:4", "mixed|2-00:00:00|0/1|tmp:9,gpu:v100:2(S:0)"]
    program_on_path("sinfo", "\n".join(f"echo '{line}'" for line in lines))
    settings, sbatch = planned(words)
    partitions = chosen_partitions(sbatch, cluster.partitions())
    assert partitions
    if problem:
        with pytest.raises(MlebenchError, match=problem):
            check_partitions(settings, sbatch, partitions)
    else:
        check_partitions(settings, sbatch, partitions)


@pytest.mark.parametrize("option", ["localflock", "noflock", "nolock", "local_lock=all", "local_lock=flock"])
def test_locks_that_hold_only_within_a_node_are_rejected(monkeypatch, tmp_path, option):
    options = {"/": "rw", f"{tmp_path}/a": f"rw,{option}", f"{tmp_path}/a/b": "rw,flock,local_lock=none"}
    mounts = [SimpleNamespace(mountpoint=place, opts=text) for place, text in options.items()]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    (tmp_path / "link").symlink_to("a")
    for name in ("a/b/logs", "ab/logs"):
        require_shared_locks(tmp_path / name)
    for name in ("a/logs", "link/logs"):
        with pytest.raises(NoLocksError, match=f"mounted with `{option}`"):
            require_shared_locks(tmp_path / name)


def test_a_machine_without_slurm_says_so_and_stores_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    result = mlebench("run", "--slurm", "-c", "practice-wine", "--agent=dummy", "--log-dir", tmp_path / "logs")
    assert (result.exit_code, "sbatch is not on the PATH" in result.output) == (1, True)
    assert not Path(tmp_path, "logs").exists()


@pytest.mark.parametrize("words", ["--partition=gpu", "--account=lab", "--max-jobs=2", "--sbatch=--hold", "-- --hold"])
def test_slurms_options_without_slurm_start_nothing_here(words):
    result = mlebench("run", "-c", "practice-wine", "--agent=dummy", *words.split())
    assert (result.exit_code, "--slurm" in result.output) == (2, True)


def test_plan_shows_the_machine_of_the_jobs():
    text = mlebench("plan", "--split=lite", "--seeds=3", "--slurm", "--max-jobs=22", "--", "-c", "8").output
    assert "apptainer sandbox, image gpu; CPUs 8, memory 440 GB, GPUs 1" in text
    assert "22, by --max-jobs" in text and "at most 3 days" in text
