"""A changed submission is saved before the next model call returns, and one that a crash takes is an error."""

import shutil

import anyio
import pytest
from inspect_ai.model import get_model
from inspect_ai.util import sandbox

from mlebench_inspect.attempts.snapshots import Snapshots
from mlebench_inspect.attempts.store import AttemptStore
from mlebench_inspect.errors import SandboxError
from mlebench_inspect.sandboxes.workspace import Workspace
from tests.support.attempts import perfect, records, retry, run_attempt, sample, submit, until
from tests.support.model_server import scripted_model


@pytest.fixture
def no_watcher(monkeypatch):
    monkeypatch.setattr(Snapshots, "watch_submission", lambda self: anyio.sleep_forever())


def stored(attempt):
    return AttemptStore(attempt.artifacts, attempt.folder).read()


def stored_text(attempt):
    digest = stored(attempt).submission
    return digest and attempt.artifacts.read(digest).decode()


def test_the_first_is_saved_before_the_call_is_sent_and_a_later_one_before_it_returns(tmp_path, no_watcher):
    attempts, at_request, at_return = [], [], []
    unended = perfect().rstrip()

    async def act(attempt, state):
        attempts.append(attempt)
        for text in (sample(), unended):
            await submit(attempt, text)
            await get_model().generate("Think.")
            at_return.append(stored_text(attempt))

    model = scripted_model(lambda request: at_request.append(stored_text(attempts[0])) or "Hm.")
    record = run_attempt(act, tmp_path, model=model)
    assert (at_request[0], at_return) == (sample(), [sample(), unended])
    assert [(each.spent.tokens, each.score) for each in record.snapshots] == [(0, 0.5), (120, 1.0)]


def test_calls_at_once_share_their_checks_and_a_failed_check_fails_no_call(tmp_path, no_watcher, monkeypatch):
    stat, checks = Workspace.stat, []

    async def failing_at_first(self, path):
        checks.append(path)
        if len(checks) == 1:
            raise SandboxError("No process is free.")
        return await stat(self, path)

    async def act(attempt, state):
        await get_model().generate("Think.")
        async with anyio.create_task_group() as group:
            for _ in range(20):
                group.start_soon(get_model().generate, "Think.")
        assert len(checks) <= 3

    monkeypatch.setattr(Workspace, "stat", failing_at_first)
    record = run_attempt(act, tmp_path, model=scripted_model(["Hm."]))
    assert (record.status, record.spent.tokens) == ("no_submission", 21 * 120)


async def by_a_command(attempt):
    await sandbox().exec(["cp", str(attempt.prepared.answers), attempt.workspace.paths.submission])


async def in_the_background(attempt):
    await submit(attempt, perfect())
    await until(lambda: stored(attempt).unchecked)


async def not_at_all(attempt):
    await sandbox().exec(["true"])
    await get_model().generate("Think.")


@pytest.mark.parametrize(
    ("written", "again", "status"),
    [
        (by_a_command, None, "error"),
        (by_a_command, "wrong,columns\n", "error"),
        (by_a_command, "valid", "graded"),
        (in_the_background, None, "error"),
        (not_at_all, None, "no_submission"),
    ],
)
def test_what_a_crash_takes_is_not_the_agents_failure(tmp_path, monkeypatch, written, again, status):
    save, folders = Snapshots._save, []

    async def not_before_the_crash(self, *arguments):
        await until(lambda: folders)
        return await save(self, *arguments)

    async def act(attempt, state):
        if not attempt.resumed:
            await written(attempt)
            shutil.copytree(attempt.folder, tmp_path / "at-the-crash")
            folders.append(attempt.folder)
            raise RuntimeError("the crash")
        if again:
            await submit(attempt, perfect() if again == "valid" else again)

    monkeypatch.setattr(Snapshots, "_save", not_before_the_crash)
    model = scripted_model(["Hm."])
    retry(act, tmp_path, model=model)
    shutil.rmtree(folders[0])
    (tmp_path / "at-the-crash").rename(folders[0])
    (record,) = records(retry(act, tmp_path, model=model))
    assert (record.status, record.resumptions) == (status, 1)
    assert status != "error" or "before a possible submission could be saved" in record.error
