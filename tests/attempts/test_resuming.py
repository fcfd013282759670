"""A retry goes on with the budget that was left, and no more."""

import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import inspect_ai
import pytest
from inspect_ai.log import (
    list_eval_logs,
    recover_eval_log,
)
from inspect_ai.model import get_model
from inspect_ai.util import checkpointer

from mlebench_inspect._inspect.restic import restic_path
from mlebench_inspect.benchmark.checks import write_manifest
from mlebench_inspect.data.manifest import record_file
from mlebench_inspect.scorers.regrade import regrade
from tests.support.attempts import (
    COMPETITION,
    perfect,
    records,
    run_attempt,
    sample,
    shell,
    submit,
    submit_and_wait,
)
from tests.support.model_server import scripted_model

needs_restic = pytest.mark.skipif(
    not restic_path().exists() and not os.environ.get("CI"), reason=f"checkpoints need restic at {restic_path()}"
)


@needs_restic
@pytest.mark.parametrize("sandbox", ["local", pytest.param("docker", marks=[pytest.mark.docker, pytest.mark.heavy])])
def test_the_newest_copy_of_everything_wins_over_a_checkpoint_each_time(tmp_path, sandbox):
    seen = []

    async def act(attempt, state):
        async with checkpointer() as session:
            starts = session.track("starts", lambda: len(seen), 0)
            files = await shell(attempt, 'cat train.py; wc -c < weights.bin; cat "$S"')
            seen.append((starts, files.stdout, attempt.meter.spent(), session.restored and session.restored.message))
            if len(seen) == 3:
                return
            await shell(attempt, "head -c 100 /dev/zero > weights.bin; echo old > train.py")
            await submit_and_wait(attempt, sample())
            await session.checkpoint()
            await get_model().generate("Think.")
            await submit_and_wait(attempt, perfect())
            await shell(attempt, f"echo new {len(seen)} > train.py")
            if len(seen) == 2:
                await shell(attempt, 'rm "$S"')
            raise RuntimeError("the machine failed")

    task = {"sandbox": sandbox, "checkpoints": None, "cpus": 1}
    record = run_attempt(act, tmp_path, task, model=scripted_model(["Hm."]), token_limit=1000, retry_on_error=2)
    weights = "100\n" * (sandbox == "docker")
    assert [each[:2] for each in seen[1:]] == [(1, f"new 1\n{weights}{perfect()}"), (2, f"new 2\n{weights}")]
    assert [spent.tokens for _, _, spent, _ in seen] == [0, 120, 240]
    assert seen[0][2].seconds < seen[1][2].seconds < seen[2][2].seconds
    assert "880 tokens left" in seen[1][3]
    assert (record.status, record.resumptions) == ("no_submission", 2)


def test_a_retry_with_nothing_left_does_not_call_the_solver(tmp_path):
    calls = []

    async def act(attempt, state):
        calls.append(attempt.resumed)
        await submit(attempt, perfect())
        try:
            await get_model().generate("Think.")
        finally:
            raise RuntimeError("the machine failed")

    record = run_attempt(act, tmp_path, model=scripted_model(["Hm."]), token_limit=100, retry_on_error=1)
    assert calls == [False]
    assert (record.status, record.report["score"], record.ended_by) == ("graded", 1.0, "tokens")


@pytest.mark.parametrize(("files_saved", "status"), [(True, "no_submission"), (False, "error")])
def test_files_that_were_lost_with_the_last_of_the_budget_are_not_the_agents_failure(
    tmp_path, monkeypatch, files_saved, status
):
    async def lost(self, ended_at):
        return "The machine failed."

    async def act(attempt, state):
        try:
            await get_model().generate("Think.")
        finally:
            raise RuntimeError("the solver failed")

    if not files_saved:
        monkeypatch.setattr("mlebench_inspect.attempts.snapshots.Snapshots.save_result", lost)
    record = run_attempt(act, tmp_path, model=scripted_model(["Hm."]), token_limit=100, retry_on_error=1)
    assert (record.status, record.state) == (status, "graded")


def test_an_attempt_does_not_go_on_with_other_data(tmp_path):
    calls = []

    async def act(attempt, state):
        calls.append(attempt.resumed)
        data = attempt.prepared
        (data.public / "more.csv").write_text("id\n")
        files = data.manifest.recorded_files(data.records) | {"public/more.csv": record_file(data.public / "more.csv")}
        write_manifest(data, data.records, files, verified=True)
        raise RuntimeError("the machine failed")

    record = run_attempt(act, tmp_path / "logs", {"data_dir": str(tmp_path / "data")}, retry_on_error=1)
    assert (calls, record.status) == ([False], "error")
    assert "began on other data" in record.error


WAITING_SOLVER = """
import os, pathlib, anyio
from inspect_ai.solver import solver
from mlebench_inspect import current_attempt

@solver
def waiting():
    async def solve(state, generate):
        attempt = current_attempt()
        if attempt.resumed:
            state.metadata["seconds_left"] = attempt.meter.seconds_left()
            return state
        await attempt.workspace.copy_in(attempt.prepared.answers, attempt.workspace.paths.submission)
        while not attempt.chosen or attempt.meter.spent().seconds < 8:
            await anyio.sleep(0.1)
        pathlib.Path(os.environ["READY"]).touch()
        await anyio.sleep_forever()
    return solve
"""


def stop_half_way(folder, how, sandbox):
    (folder / "waiting.py").write_text(WAITING_SOLVER)
    command = [sys.executable, "-m", "inspect_ai._cli.main", "eval", "mlebench_inspect/practice", "--display=none"]
    command += [f"--solver={folder}/waiting.py", f"--log-dir={folder}/first", "--time-limit=600", "--model=none/none"]
    for argument in (f"competitions={COMPETITION}", f"sandbox={sandbox}", "cpus=1", "memory=1", "checkpoints=false"):
        command += ["-T", argument]
    environment = os.environ | {"READY": str(folder / "ready")}
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A background job ignores it.
    with subprocess.Popen(command, env=environment, start_new_session=True, preexec_fn=heed_ctrl_c) as process:
        try:
            deadline = time.monotonic() + 300
            while not (folder / "ready").exists():
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
            os.killpg(process.pid, how)  # As a terminal does.
            process.wait(120)
        finally:
            process.kill()
    (log,) = list_eval_logs(str(folder / "first"))
    return log.name.removeprefix("file://")


@pytest.mark.parametrize(
    ("how", "sandbox"),
    [(signal.SIGKILL, "local"), pytest.param(signal.SIGINT, "docker", marks=pytest.mark.docker)],
    ids=["kill -9", "Ctrl-C"],
)
def test_a_stopped_eval_can_be_graded_as_it_is_or_retried_into_another_log_folder(tmp_path, how, sandbox):
    log = stop_half_way(tmp_path, how, sandbox)
    if sandbox == "docker":
        labels = subprocess.check_output(["docker", "ps", "--all", "--format", "{{.Labels}}"], text=True)
        assert os.environ["MLEBENCH_LEASES"] not in labels

    copy = tmp_path / "first" / "copy.eval"
    recover_eval_log(log, str(copy), cleanup=False) if how == signal.SIGKILL else shutil.copy(log, copy)
    regrade(copy)
    (stopped,) = records(copy)
    assert (stopped.status, stopped.report["score"]) == ("error", 1.0)
    assert how == signal.SIGKILL or stopped.error == "The eval was stopped."

    (retried,) = inspect_ai.eval_retry(log, log_dir=str(tmp_path / "second"), display="none")
    (record,) = records(retried)
    assert (record.status, record.report["score"], record.resumptions) == ("graded", 1.0, 1)
    assert retried.samples[0].metadata["seconds_left"] <= 597
    assert Path(record.artifacts) == tmp_path / "first" / "artifacts"
