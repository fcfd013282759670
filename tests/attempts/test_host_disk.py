"""An attempt spends nothing that the host cannot record, and a retry goes on."""

import errno
import os
import subprocess
from contextlib import suppress
from pathlib import Path

import anyio
import pytest
from inspect_ai.model import get_model

from mlebench_inspect import prepare
from mlebench_inspect.attempts import saving
from mlebench_inspect.attempts.record import AttemptRecord, SearchNode, Spent
from mlebench_inspect.attempts.store import Artifacts, AttemptStore
from mlebench_inspect.errors import SandboxDiskFullError
from mlebench_inspect.sandboxes.workspace import Workspace
from mlebench_inspect.solvers import external
from tests.support.attempts import evaluate, perfect, records, retry, run_attempt, sample, shell, submit
from tests.support.miniatures import zipped
from tests.support.model_server import scripted_model
from tests.support.scripted_agents import solve
from tests.support.stand_ins import DOGS, HONEST_LOSS, LOOK_AT_THE_PHOTOS, dogs

NODE = SearchNode(number=1, parent=None, stage="draft", plan="", buggy=True)


@pytest.fixture
def broken(monkeypatch):
    """A dict from a part of a path to an error number. Writing such a file fails where it is synced."""
    faults, fsync = {}, os.fsync

    def failing(descriptor):
        path = str(Path(f"/proc/self/fd/{descriptor}").readlink())
        for part, number in list(faults.items()):
            if part in path:
                raise OSError(number, os.strerror(number))
        fsync(descriptor)

    if not Path("/proc/self/fd").is_dir():
        pytest.skip("It needs /proc.")
    monkeypatch.setattr(os, "fsync", failing)
    return faults


def counting(calls):
    return scripted_model(lambda request: calls.append(request) or "Hm.")


async def think(attempt):
    await get_model().generate("Think.")


async def wait(attempt):
    await anyio.sleep(120)


async def write_a_submission(attempt):
    await submit(attempt, sample())
    await think(attempt)


async def write_code(attempt):
    await shell(attempt, "echo 'print(1)' > train.py")
    await attempt.snapshot()


async def keep_a_file(attempt):
    await attempt.workspace.env.write_file("other.csv", sample())
    await attempt.validate("other.csv", keep=True)


async def add_a_node(attempt):
    attempt.add_node(NODE)


async def log_an_entry(attempt):
    attempt.log("mine", Spent())


async def count_a_step(attempt):
    attempt.meter.limit_steps(10)
    attempt.meter.count_step()


@pytest.mark.parametrize(
    ("deed", "file", "number"),
    [
        (think, "progress.json", errno.ENOSPC),
        (wait, "progress.json", errno.EROFS),
        (count_a_step, "progress.json", errno.EIO),
        (write_a_submission, "pending-files", errno.EDQUOT),
        (write_a_submission, "attempt-log", errno.EIO),
        (keep_a_file, "pending-files", errno.ENOSPC),
        (write_code, "artifacts/files", errno.EACCES),
        (add_a_node, "attempt-log", errno.EROFS),
        (log_an_entry, "attempt-log", errno.EDQUOT),
    ],
)
def test_a_failed_write_stops_even_a_solver_that_ignores_errors(tmp_path, broken, monkeypatch, deed, file, number):
    monkeypatch.setattr(saving, "PROGRESS_SECONDS", 0.2)
    calls = []

    async def act(attempt, state):
        if attempt.resumed:
            await submit(attempt, perfect())
            while True:
                await think(attempt)
        broken[file] = number
        try:
            with suppress(Exception):
                await deed(attempt)
            for _ in range(20):
                with suppress(Exception):
                    await think(attempt)
        finally:
            broken.clear()

    record = run_attempt(act, tmp_path, model=counting(calls), token_limit=300, retry_on_error=1)
    assert (record.status, record.report["score"], record.resumptions) == ("graded", 1.0, 1)
    assert (record.ended_by, record.spent.tokens, len(calls)) == ("tokens", 360, 3)
    assert record.spent.seconds < 100
    assert os.strerror(number) in record.notes[0]


def test_no_retry_starts_while_the_store_cannot_be_written(tmp_path, broken):
    calls = []

    async def act(attempt, state):
        await submit(attempt, perfect())
        await think(attempt)
        if not attempt.resumed:
            broken["artifacts/attempts"] = errno.EROFS
        while True:
            await think(attempt)

    settings = {"model": counting(calls), "token_limit": 500}
    (stopped,) = records(evaluate(act, tmp_path, retry_on_error=2, **settings))
    assert (stopped.status, stopped.state, stopped.report["score"]) == ("error", "running", 1.0)
    assert "Read-only file system" in stopped.error
    assert len(calls) == 1


@pytest.mark.parametrize("sandbox", ["local", pytest.param("docker", marks=[pytest.mark.docker, pytest.mark.heavy])])
def test_a_disk_that_is_really_full_still_takes_the_last_spending_and_a_small_file(tmp_path, monkeypatch, sandbox):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("It needs to mount a tmpfs.")
    monkeypatch.setenv("MLEBENCH_ARTIFACTS", str(disk))
    # Or a slow host stops the attempt before the agent has written its file.
    monkeypatch.setattr("mlebench_inspect.attempts.saving.PROGRESS_SECONDS", 600)
    calls = []

    async def act(attempt, state):
        if not attempt.resumed:
            await think(attempt)
            attempt.saver.save_spending()
            await anyio.run_process(f"cat /dev/zero > {disk}/filler", check=False)
            await submit(attempt, perfect())
        while True:
            await think(attempt)

    try:
        settings = {"task": {"sandbox": sandbox}, "model": counting(calls), "token_limit": 500}
        (stopped,) = records(retry(act, tmp_path, **settings))
        (disk / "filler").unlink()
        (record,) = records(retry(act, tmp_path, **settings))
    finally:
        subprocess.run(["umount", disk], check=True)
    assert (stopped.status, stopped.spent.tokens) == ("error", 120)
    assert (record.status, record.report["score"], record.spent.tokens, len(calls)) == ("graded", 1.0, 600, 5)
    assert "No space left on device" in record.notes[0]


def test_a_full_temporary_folder_is_a_fault_of_the_host_too(tmp_path, monkeypatch):
    async def full(*arguments):
        raise SandboxDiskFullError("Could not read it: the disk is full.")

    async def act(attempt, state):
        await write_a_submission(attempt)

    monkeypatch.setattr(Workspace, "copy_out", full)
    calls = []
    record = run_attempt(act, tmp_path, model=counting(calls))
    assert (record.status, record.state, record.unchecked, calls) == ("error", "running", True, [])
    assert "The host could not write" in record.error


@pytest.mark.parametrize(("state", "starts"), [("ended", 2), ("graded", 1)])
def test_a_result_that_cannot_be_stored_is_neither_lost_nor_drawn_twice(tmp_path, monkeypatch, state, starts):
    write, seen = AttemptStore.write, []

    def failing(self, record):
        if record.state == state and len(seen) == 1:
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        write(self, record)

    async def act(attempt, _):
        seen.append(attempt.folder)
        if not attempt.resumed:
            await submit(attempt, perfect())

    monkeypatch.setattr(AttemptStore, "write", failing)
    (first,) = records(retry(act, tmp_path))
    (record,) = records(retry(act, tmp_path))
    assert first.status == ("error" if state == "ended" else "graded")
    assert (record.status, record.report["score"], len(seen)) == ("graded", 1.0, starts)
    assert AttemptStore(Artifacts(tmp_path), seen[0]).read().state != "running"


def test_a_retry_grades_what_a_full_disk_kept_from_being_graded(data_dir, tmp_path, broken):
    (archive := tmp_path / "download.zip").write_bytes(zipped(dogs(each=200)))
    prepare(DOGS, archive=archive, verify=False)
    starts = []

    async def act(attempt, state):
        starts.append(await shell(attempt, LOOK_AT_THE_PHOTOS))
        broken["artifacts/files"] = errno.ENOSPC  # Where the copy with the reference's ids goes.

    task = {"name": "lite", "competitions": DOGS}
    (first,) = records(retry(act, tmp_path, task))
    broken.clear()
    (record,) = records(retry(act, tmp_path, task))
    assert (first.status, "No space left on device" in first.error) == ("error", True)
    assert (record.report["score"], record.from_store, len(starts)) == (HONEST_LOSS, True, 1)


@pytest.mark.heavy
@pytest.mark.docker
def test_an_outside_agent_gets_no_further_model_call(tmp_path, broken):
    (agent := tmp_path / "agent").mkdir()
    body = '{"model": "m", "messages": [{"role": "user", "content": "Hi"}]}'
    ask = f"""curl -s "$OPENAI_BASE_URL/chat/completions" -H 'Content-Type: application/json' -d '{body}'"""
    (agent / "start.sh").write_text(f"for _ in $(seq 20); do {ask}; done")
    calls = []

    def answer(request):
        calls.append(request)
        broken["artifacts/attempts"] = errno.ENOSPC
        return "Hm."

    record, logged = solve(external(str(agent)), scripted_model(answer), tmp_path, {"sandbox": "docker", "cpus": 1})
    assert (record.status, record.state, len(calls)) == ("error", "running", 1)
    assert "No space left on device" in record.error
    assert logged.error, "a retry must take it up again"


def test_a_store_whose_lock_could_not_be_made_is_not_written(tmp_path):
    store = Artifacts(tmp_path).attempt("task", "a", 1)
    (store.folder / "attempt.lock").mkdir(parents=True)
    assert store.lock()
    with pytest.raises(IsADirectoryError):
        store.write(AttemptRecord(competition_id="a", seed=1, planned_competitions=1, planned_seeds=1))
