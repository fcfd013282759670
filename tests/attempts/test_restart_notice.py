"""A solver that starts over after a resume is told what it has, and one that goes on keeps its first messages."""

import re

import pytest

from mlebench_inspect import aide, engineer, mlab, react
from tests.support.attempts import perfect, run_attempt, shell, submit
from tests.support.model_server import Failure, call, scripted_model
from tests.support.scripted_agents import FAIR, move, scoring, searching, solve

HEADING = "# After a restart"


def test_the_instructions_say_what_is_in_place_and_no_more(tmp_path):
    told = []

    async def act(attempt, state):
        in_the_file = (await shell(attempt, f"cat {attempt.workspace.paths.instructions}")).stdout
        assert state.messages[0].text == state.input_text == attempt.instructions == in_the_file
        told.append(in_the_file.partition(HEADING)[2].partition("# The competition")[0])
        match len(told):
            case 1:
                attempt.meter.limit_steps(10)
                attempt.meter.count_step()
            case 2:
                await submit(attempt, "wrong\n")
            case 3:
                await shell(attempt, "echo 'print(1)' > train.py")
                await submit(attempt, perfect())
            case 4:
                await attempt.choose(attempt.chosen)
            case 5:
                return
        raise RuntimeError("the machine failed")

    assert run_attempt(act, tmp_path, retry_on_error=4).status == "graded"
    first, nothing, invalid, valid, chosen = told
    assert first == ""
    assert "9 steps left" in nothing and "earlier" not in nothing
    assert "submission.csv, but it is not valid" in invalid and "source files" not in invalid
    assert "It is valid, and is graded unless you replace it" in valid and "source files are in" in valid
    assert "handed in unless you choose another" in chosen


@pytest.mark.parametrize("fails_at", [(2,), (1, 3)], ids=["began at the start", "began after a restart"])
@pytest.mark.parametrize("solver", [react, engineer])
def test_a_conversation_that_goes_on_keeps_its_first_message(tmp_path, solver, fails_at):
    firsts = []

    def answer(request):
        first = next(text for role, text in request.messages if role == "user")
        firsts.append(re.sub(r"/\S+", "", first))  # Each local sandbox has paths of its own.
        return Failure() if len(firsts) in fails_at else call("bash", command="true")

    record, _ = solve(solver(), scripted_model(answer), tmp_path, {"steps": 2}, retry_on_error=2, token_limit=10_000)
    assert record.resumptions == len(fails_at)
    assert len(set(firsts[-3:])) == 1
    assert (HEADING in firsts[-1]) == (1 in fails_at)


@pytest.mark.parametrize(
    ("solver", "script", "fails_at"),
    [(mlab, lambda request: move("list_files", path="."), 2), (aide, searching(scoring(FAIR, 0.8)), 3)],
    ids=["mlab", "aide"],
)
def test_a_search_that_goes_on_is_not_told_to_expect_earlier_files(tmp_path, solver, script, fails_at):
    texts = []

    def answer(request):
        texts.append(request.text)
        return Failure() if len(texts) == fails_at else script(request)

    record, _ = solve(solver(), scripted_model(answer), tmp_path, {"steps": 2}, retry_on_error=1)
    assert (record.resumptions, record.spent.steps) == (1, 2)
    assert not [text for text in texts if HEADING in text]
