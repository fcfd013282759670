"""Inspect is killed at each transition of an attempt and at random moments, and then retried twice, with a move."""

import itertools
import random
import shutil
from signal import SIGHUP, SIGKILL, SIGTERM

import pytest

from mlebench_inspect.attempts.store import Artifacts, AttemptStore
from mlebench_inspect.reports import attempts_df
from tests.support.attempts import records
from tests.support.interrupting import SCRIPTS, TOKENS_PER_CALL, eval_arguments, run_inspect
from tests.support.model_server import ModelServer

SOLVERS, SIGNALS = ("aide", "react", "stranger"), (SIGKILL, SIGTERM, SIGHUP)
ATTEMPT = "mlebench_inspect.attempts.attempt.Attempt"
TRANSITIONS = {
    "scheduled": (f"{ATTEMPT}.start", "before"),
    "started": (f"{ATTEMPT}.start", "after"),
    "first entry": ("mlebench_inspect.attempts.store.AttemptStore.append", "after"),
    "solver stopped": ("mlebench_inspect.attempts.snapshots.Snapshots.save_result", "before"),
    "files saved": ("mlebench_inspect.attempts.snapshots.Snapshots.save_result", "after"),
    "ended": (f"{ATTEMPT}.end", "after"),
    "result graded": ("mlebench_inspect.scorers.grading.Grader.grade_result", "after"),
    "graded": (f"{ATTEMPT}.keep_result", "after"),
    "closed": (f"{ATTEMPT}.close", "after"),
}
QUICK = [("aide", "ended", SIGKILL), ("react", "first entry", SIGTERM), ("stranger", "solver stopped", SIGHUP)]
COMMAND = "mlebench_inspect.sandboxes.local.provider.LocalSandbox.launch"
COMMANDS = {"aide": 26, "react": 36, "stranger": 22}
"""A run has at least so many in its sandbox. Unlike a time, a count is reached however fast the machine is."""


def cases():
    chance = random.Random(0)
    for solver, name, number in itertools.product(SOLVERS, TRANSITIONS, SIGNALS):
        marks = () if (solver, name, number) in QUICK else pytest.mark.heavy
        trap, title = (*TRANSITIONS[name], number, 0), f"{solver}-{name}-{number.name}"
        yield pytest.param(solver, trap, chance.random() < 0.5, id=title, marks=marks)
    for index in range(50):
        solver, number = chance.choice(SOLVERS), chance.choice(SIGNALS)
        trap = (COMMAND, "before", number, chance.uniform(0, 0.05), chance.randint(1, COMMANDS[solver]))
        yield pytest.param(solver, trap, chance.random() < 0.5, id=f"{solver}-random{index}", marks=pytest.mark.heavy)


def stored(folder):
    (attempt,) = folder.glob("artifacts/attempts/*/practice-*")
    return AttemptStore(Artifacts(folder / "artifacts"), attempt).read()


@pytest.mark.parametrize(("solver", "trap", "move_first"), list(cases()))
def test_one_budget_and_one_result(tmp_path, solver, trap, move_first):
    folder, cache = tmp_path / "logs", tmp_path / "cache"
    with ModelServer(SCRIPTS[solver]) as server:
        environment = server.env | {"XDG_CACHE_HOME": str(cache), "XDG_DATA_HOME": str(tmp_path / "buffers")}
        code = run_inspect(eval_arguments(solver, folder), environment, trap)
        assert code == -trap[2], "the signal was never sent"
        (log,), at_kill, calls = folder.glob("*.eval"), stored(folder), [len(server.requests)]
        for moves in (move_first, not move_first):
            if moves:
                folder = folder.rename(tmp_path / "moved")
                shutil.rmtree(cache)
            retry = ["eval-retry", str(folder / log.name), f"--log-dir={folder}", "--display=none"]
            assert run_inspect(retry, environment) == 0
            calls.append(len(server.requests))

    result = stored(folder)
    assert (result.state, calls[2]) == ("graded", calls[1]), "the second retry drew again"
    assert result.status == "graded"
    if at_kill and at_kill.state != "running":
        assert (calls[1], result.submission, result.spent) == (calls[0], at_kill.submission, at_kill.spent)
    # Only the call in flight may be forgotten, and only the step in flight be done again.
    assert calls[2] - result.spent.tokens // TOKENS_PER_CALL in (0, 1)
    if solver == "aide":
        assert calls[2] <= 7
        assert [node.validation_score for node in result.search] == [0.8, 0.9, 0.5]
        assert result.submission == result.search[1].submission
    else:
        assert (result.spent.tokens, result.ended_by) == (6 * TOKENS_PER_CALL, "tokens")
    if solver == "react":
        turns = [sum(role == "tool" for role, _ in request.messages) for request in server.requests]
        assert turns == sorted(turns)
        files = [text for role, text in server.requests[-1].messages if role == "tool"][-1]
        assert all(f"step{done}.sh" in files for done in range(turns[-1]))
    logged = [record for each in folder.glob("*.eval") for record in records(each) if record.status != "error"]
    assert {(record.submission, record.spent.seconds) for record in logged} == {
        (result.submission, result.spent.seconds)
    }
    assert list(attempts_df(folder)["score"]) == [result.report["score"]]
