import pytest
from inspect_ai.agent import as_solver, react

from mlebench_inspect import agent_tools
from tests.support.model_server import call, scripted_model
from tests.support.scripted_agents import STRONG, predicting, solve


@pytest.mark.parametrize("sandbox", ["local", pytest.param("docker", marks=pytest.mark.docker)])
def test_another_agent_can_work_with_our_tools(sandbox, tmp_path):
    def answer(request):
        code = request.text.partition(" is your working folder")[0].rpartition("- ")[2]
        turns = [
            call("text_editor", command="create", path=f"{code}/model.py", file_text=predicting("typo", request)),
            call("python", code="import model"),
            call("text_editor", command="str_replace", path=f"{code}/model.py", old_str="typo", new_str=STRONG),
            call("bash", command="python3 model.py; touch done; exec sleep 600", background=True),
            call("bash", command="until [ -e done ]; do sleep 0.1; done; printf '10%%\\r100%%\\n'; exit 3"),
            call("validate_submission", path=""),
            call("bash", command="seq 5000000"),
            call("bash", command="x" * 200_000),
            call("submit", answer="Done."),
        ]
        return turns[sum(role == "tool" for role, _ in request.messages)]

    agent = as_solver(react(tools=agent_tools(timeout=120)))
    record, sample = solve(agent, scripted_model(answer), tmp_path, {"sandbox": sandbox})
    results = [each.error.message if each.error else each.text for each in sample.messages if each.role == "tool"]
    _, failure, _, started, waited, verdict, flood, too_long = results
    assert "KeyError: 'typo'" in failure
    assert "runs as process" in started
    assert waited == "100%\n\nThe command failed. Exit code 3."
    assert verdict == "Submission is valid."
    assert flood.endswith("5000000")
    assert len(flood) < 13_000
    assert "too long" in too_long
    assert record.report["score"] > 0.9
