"""The submission is saved first and as it really was, and the code on its own clock."""

import anyio
import pytest
from inspect_ai.scorer import Score, mean, scorer
from inspect_ai.util import sandbox

from mlebench_inspect import agent_tools, medals
from mlebench_inspect.attempts import snapshots
from mlebench_inspect.attempts.store import AttemptStore
from mlebench_inspect.errors import SandboxError
from mlebench_inspect.reports import attempts_df
from mlebench_inspect.sandboxes.workspace import Workspace
from mlebench_inspect.scorers.grading import Grader
from mlebench_inspect.scorers.saved import SavedAttempt
from tests.support.attempts import (
    evaluate,
    leave_seconds,
    perfect,
    records,
    run_attempt,
    sample,
    shell,
    submit,
    submit_and_wait,
    until,
)

DOCKER = {"sandbox": "docker", "cpus": 1}


@pytest.mark.parametrize("removal", ['rm "$S"', 'rm -r "${S%/*}"/*', 'ln -sf "$D/sample_submission.csv" "$S"'])
def test_a_deleted_submission_earns_nothing_at_that_budget(tmp_path, removal):
    async def act(attempt, state):
        await submit_and_wait(attempt, perfect())
        await shell(attempt, removal)
        await until(lambda: attempt.chosen is None)
        leave_seconds(attempt, 600)
        await shell(attempt, 'rm -f "$S"')
        await submit(attempt, sample())

    record = run_attempt(act, tmp_path, time_limit=3600)
    assert [snapshot.score for snapshot in record.snapshots] == [1.0, None, 0.5]
    assert list(attempts_df(tmp_path, at="30m")["status"]) == ["no_submission"]


def test_a_file_that_is_replaced_all_the_time_is_graded(tmp_path):
    async def act(attempt, state):
        await attempt.workspace.env.write_file("whole.csv", perfect())
        loop = 'while cp whole.csv "$S.new"; do mv "$S.new" "$S"; sleep 0.02; done'
        await shell(attempt, f"setsid sh -c '{loop}' > /dev/null 2>&1 &")
        await until(lambda: attempt.chosen)
        leave_seconds(attempt, 0.5)
        await anyio.sleep_forever()

    record = run_attempt(act, tmp_path, time_limit=3600)
    assert (record.status, record.report["score"], record.ended_by) == ("graded", 1.0, "time")


@pytest.mark.parametrize("chooses", [False, True])
def test_a_failure_to_save_the_code_is_only_a_note(tmp_path, monkeypatch, chooses):
    async def fail(*args, **kwargs):
        raise SandboxError("tar broke")

    async def act(attempt, state):
        await submit(attempt, perfect())
        if chooses:
            await attempt.choose((await attempt.validate(keep=True)).submission)

    monkeypatch.setattr(Workspace, "pack_code", fail)
    record = run_attempt(act, tmp_path)
    assert (record.status, record.report["score"]) == ("graded", 1.0)
    assert record.notes == ["The code could not be saved. tar broke"]


def test_code_reaches_the_store_with_no_change_of_the_submission(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "CODE_SECONDS", 0.2)
    stored = {}

    async def act(attempt, state):
        await submit_and_wait(attempt, perfect())
        await agent_tools()[1](code="print('from the python tool')")
        await shell(attempt, "mkdir src; echo newest > src/train.py; yes | head -c 3000000 > huge.py")
        await until(lambda: attempt.record.notes)
        stored.update(SavedAttempt.of(AttemptStore(attempt.artifacts, attempt.folder).read()).code())

    record = run_attempt(act, tmp_path)
    assert stored["src/train.py"] == "newest\n"
    assert "print('from the python tool')" in stored.values()
    assert "huge.py" in record.notes[0]


@pytest.mark.docker
def test_locked_folders_stop_neither_the_tools_nor_a_resume(tmp_path):
    seen = []

    async def act(attempt, state):
        bash, python = agent_tools()[:2]
        if not attempt.resumed:
            await bash(command="mkdir lib; echo kept > lib/a.py; chmod 555 lib; chmod 644 /home/code")
            seen.append(await python(code="print(6 * 7)"))
            raise RuntimeError("the machine failed")
        seen.append(await bash(command="cat lib/a.py"))

    record = run_attempt(act, tmp_path, DOCKER, retry_on_error=1)
    assert (seen, record.status, record.resumptions) == (["42", "kept"], "no_submission", 1)


def test_the_hardware_is_free_for_the_next_attempt_while_snapshots_are_graded(tmp_path, monkeypatch):
    started, grade_history = [], Grader.grade_history

    async def only_once_both_have_started(self):
        await until(lambda: len(started) == 2, 50)
        await grade_history(self)

    async def act(attempt, state):
        started.append(attempt.seed)

    monkeypatch.setattr(Grader, "grade_history", only_once_both_have_started)
    log = evaluate(act, tmp_path, {"cpus": None}, epochs=2)  # Each asks for every CPU.
    assert [record.status for record in records(log)] == ["no_submission"] * 2


def test_a_scorer_of_the_users_own_still_has_the_sandbox(tmp_path):
    @scorer(metrics=[mean()])
    def reads_a_file():
        async def score(state, target):
            return Score(value=int(await sandbox().read_file("count.txt")))

        return score

    async def act(attempt, state):
        await shell(attempt, "echo 7 > count.txt")

    log = evaluate(act, tmp_path, scorers=[medals(), reads_a_file()])
    assert log.samples[0].scores["reads_a_file"].value == 7
