"""An attempt that has ended is never run again, unless the user invalidated it."""

import shutil
from pathlib import Path

import inspect_ai
import pytest
from inspect_ai import task, task_with
from inspect_ai.log import ProvenanceData, invalidate_samples, read_eval_log, write_eval_log
from inspect_ai.scorer import Score, mean, scorer
from inspect_ai.solver import solver
from inspect_ai.util import EarlyStop

from mlebench_inspect import current_attempt, medals
from mlebench_inspect.reports import attempts_df
from mlebench_inspect.sandboxes import leases
from tests.support.attempts import COMPETITION, acting, make_task, notebook, perfect, records, sample, submit

# A retry loads this file anew, so the lists are kept elsewhere.
starts, trouble = notebook["starts"], notebook["trouble"]


@pytest.fixture(autouse=True)
def _fresh(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    starts.clear()
    trouble.clear()


@solver
def luckier_at_first():
    async def solve(state, generate):
        starts.append(current_attempt().resumed)
        await submit(current_attempt(), perfect() if len(starts) == 1 else sample())
        if "solver" in trouble:
            trouble.remove("solver")
            raise RuntimeError("the machine failed")
        return state

    return solve


@scorer(metrics=[mean()])
def fragile():
    async def score(state, target):
        if "scorer" in trouble:
            trouble.remove("scorer")
            raise RuntimeError("the scorer failed")
        return Score(value=1)

    return score


@task
def one_draw():
    return task_with(make_task(agent="luckier_at_first"), scorer=[fragile(), medals()])


def first_launch(folder, *troubles):
    trouble.extend(troubles)
    (log,) = inspect_ai.eval(one_draw(), model="none/none", log_dir=str(folder), display="none")
    return Path(log.location)


def retry(log, folder=None):
    (again,) = inspect_ai.eval_retry(str(log), log_dir=str(folder or log.parent), display="none")
    return again


def invalidate(log):
    write_eval_log(invalidate_samples(read_eval_log(str(log)), "all", ProvenanceData(author="a user")))


def test_a_retry_of_an_ended_attempt_only_grades_it_with_no_hardware_wherever_the_folder_is(tmp_path, monkeypatch):
    log = first_launch(tmp_path / "logs", "scorer")
    shutil.rmtree(tmp_path / "cache")  # As for another user.
    moved = (tmp_path / "logs").rename(tmp_path / "moved") / log.name
    monkeypatch.setattr(leases, "acquire", lambda *args, **kwargs: pytest.fail("it asked for hardware"))
    for _ in range(2):
        (record,) = records(retry(moved))
        assert (record.status, record.report["score"], record.resumptions, record.from_store) == ("graded", 1, 0, True)
    assert starts == [False]
    assert list(attempts_df(moved.parent)["score"]) == [1.0]


def test_the_same_retry_given_twice_resumes_once(tmp_path):
    log = first_launch(tmp_path, "solver")
    once, twice = (records(retry(log))[0] for _ in range(2))
    assert starts == [False, True]
    assert (twice.status, twice.spent, twice.submission, twice.resumptions) == (
        "graded",
        once.spent,
        once.submission,
        1,
    )


@pytest.mark.parametrize("lost", ["artifacts", "artifacts/attempts/*/practice-*"], ids=["the store", "one attempt"])
def test_a_retry_that_has_lost_the_store_is_refused_each_time(tmp_path, lost):
    log = first_launch(tmp_path / "logs", "solver")
    (folder,) = log.parent.glob(lost)
    folder.rename(tmp_path / "aside")
    for log_dir in (log.parent, log.parent, tmp_path / "elsewhere")[: 3 if lost == "artifacts" else 1]:
        message = retry(log, log_dir).error.message
        assert "artifacts" in message and "start anew" in message
    assert starts == [False]
    (tmp_path / "aside").rename(folder)
    assert records(retry(log))[0].resumptions == 1


def test_an_eval_set_that_has_lost_the_store_is_refused(tmp_path):
    trouble.append("solver")
    settings = {"model": "none/none", "display": "none", "retry_attempts": 1, "retry_immediate": False}
    inspect_ai.eval_set(one_draw(), str(tmp_path), **settings)
    assert starts == [False]
    shutil.rmtree(tmp_path / "artifacts")
    done, (log,) = inspect_ai.eval_set(one_draw(), str(tmp_path), **settings)
    assert (done, starts) == (False, [False])
    assert "artifacts" in log.error.message


@pytest.mark.parametrize("troubles", [(), ("solver",)], ids=["finished", "interrupted"])
def test_an_invalidation_gives_one_new_attempt_and_keeps_the_old(tmp_path, troubles):
    log = first_launch(tmp_path, *troubles)
    invalidate(log)
    once, twice = (records(retry(log))[0] for _ in range(2))
    assert starts == [False, False]
    assert (once.report["score"], once.resumptions, twice.submission) == (0.5, 0, once.submission)
    assert "draw 2" in once.notes[0]
    assert len(list(tmp_path.glob("artifacts/attempts/*/*.invalidated-*/progress.json"))) == 1


def test_a_finished_run_can_be_invalidated_after_its_store_was_cleared(tmp_path):
    log = first_launch(tmp_path)
    shutil.rmtree(tmp_path / "artifacts" / "attempts")
    invalidate(log)
    assert records(retry(log))[0].report["score"] == 0.5


class StopsTheSecondSeed:
    def __init__(self):
        self.calls = []

    async def start_task(self, task, samples, epochs):
        self.calls.append("start")
        return "mine"

    async def schedule_sample(self, id, epoch):
        return EarlyStop(id=id, epoch=epoch) if epoch == 2 else None

    async def complete_sample(self, id, epoch, scores):
        self.calls.append(epoch)

    async def complete_task(self):
        return {"stopped": 1}


def test_hooks_of_the_users_own_run_beside_ours(tmp_path, capsys):
    theirs = StopsTheSecondSeed()

    async def note_setup(attempt, state):
        theirs.calls.append(attempt.competition.id)

    async def cleanup(state):
        theirs.calls.append("cleanup")

    changes = {"early_stopping": theirs, "cleanup": cleanup, "setup": acting(note_setup), "metadata": {"lab": "ours"}}
    made = task_with(make_task(agent="aide"), solver=luckier_at_first(), **changes)
    (log,) = inspect_ai.eval(made, model="none/none", log_dir=str(tmp_path), display="none", epochs=2)
    assert "Budget: 24 h" in capsys.readouterr().err
    assert theirs.calls == ["start", COMPETITION, "cleanup", 1]
    assert (log.results.early_stopping.manager, log.eval.metadata["lab"]) == ("mine", "ours")
    assert [record.status for record in records(log)] == ["graded"]
