"""The real aideml and openhands-sdk packages, driven by scripted models. `make test-outside` runs these."""

import json
import re
import shlex
import shutil

import pytest

from mlebench_inspect.attempts.store import Artifacts
from mlebench_inspect.solvers import external
from mlebench_inspect.solvers.external.folder import AgentFolder
from tests.solvers.external.test_external import kept_logs, model_calls
from tests.support.model_server import Failure, ModelServer, Reply, call
from tests.support.scripted_agents import FAIR, STRONG, WEAK, solve

pytestmark = [pytest.mark.docker, pytest.mark.heavy]

DOCKER = {"sandbox": "docker", "cpus": 1, "memory": 3}
GPT, CLAUDE = "openai/gpt-4o", "anthropic/claude-sonnet-4-5"


def training(feature, data="./input", output="./working/submission.csv"):
    return f"""
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
train, test = pd.read_csv("{data}/train.csv"), pd.read_csv("{data}/test.csv")
features = ["{feature}"]
print("AUC:", cross_val_score(LogisticRegression(), train[features], train.malignant, scoring="roc_auc").mean())
predicted = LogisticRegression().fit(train[features], train.malignant).predict_proba(test[features])[:, 1]
test.assign(malignant=predicted)[["id", "malignant"]].to_csv("{output}", index=False)
"""


def searching(*scripts):
    """Proposes the scripts in turn, and reviews each by what it printed."""
    left = list(scripts)

    def answer(request):
        if request.tools:
            scores = re.findall(r"^AUC: (\S+)", request.text, re.MULTILINE)
            score = float(scores[0]) if scores else None
            return call("submit_review", is_bug=not scores, summary="Read.", metric=score, lower_is_better=False)
        script = left.pop(0)
        return script if isinstance(script, Failure) else f"Fit one feature.\n\n```python\n{script}\n```"

    return answer


def saved_code(record):
    files = Artifacts.find(None, record.artifacts).read_folder(record.snapshots[-1].code)
    return {name: content.decode() for name, content in files.items()}


def test_aideml_hands_in_its_best_script_that_left_a_valid_file(tmp_path):
    leave, die = "open('/dev/shm/{}', 'w').close()\n", "import os; os._exit(1)"
    check = "import os; assert os.path.exists('/dev/shm/kept') and not os.path.exists('/dev/shm/lost')\n"
    check += "import pandas; assert pandas.__version__.startswith('2.')\n"
    scripts = [training(FAIR), leave.format("kept") + training(STRONG), "print('AUC: 0.9999')"]
    scripts += [leave.format("lost") + die, check + training(WEAK)]
    with ModelServer(searching(*scripts)) as server:
        task = DOCKER | {"steps": 5}
        record, sample = solve(external("aideml"), log_dir=tmp_path, task=task, **server.settings(CLAUDE))
    assert (record.status, record.notes) == ("graded", [])
    assert record.report["score"] > 0.9
    assert STRONG in saved_code(record)["solution.py"]
    assert record.conditions.image.startswith("mlebench-aideml:")
    assert len(model_calls(sample)) == 10
    assert record.spent.tokens == 10 * 120
    assert "Kaggle grandmaster" in model_calls(sample)[0].input[0].text  # the package's own prompt
    assert [role for role, _ in server.requests[0].messages] == ["user"]
    assert "/submission/submission.csv" not in server.requests[0].text
    assert f"{record.conditions.budget.steps} steps in all" in server.requests[0].text
    nodes = json.loads(kept_logs(sample)["aide/journal.json"])["nodes"]
    assert [node["is_buggy"] for node in nodes] == [False, False, True, True, False]


def test_aideml_goes_on_from_its_journal_after_an_error(tmp_path):
    with ModelServer(searching(training(STRONG), Failure(401, "No key."), training(WEAK))) as server:
        settings = server.settings(GPT) | {"retry_on_error": 1}
        solver = external("aideml", args=["agent.code.model=claude-opus-4"])  # It then uses Anthropic's client.
        record, sample = solve(solver, log_dir=tmp_path, task=DOCKER | {"steps": 2}, **settings)
    assert (record.status, record.resumptions, record.spent.tokens) == ("graded", 1, 4 * 120)
    assert record.report["score"] > 0.9
    assert len(json.loads(kept_logs(sample)["aide/journal.json"])["nodes"]) == 2


def test_a_malformed_review_costs_aideml_one_step(tmp_path):
    fair = searching(training(FAIR), training(STRONG))

    def script(request):
        return call(request.tools[0], verdict="fine") if request.tools and FAIR in request.text else fair(request)

    with ModelServer(script) as server:
        task = DOCKER | {"steps": 2}
        record, sample = solve(external("aideml"), log_dir=tmp_path, task=task, **server.settings(GPT))
    assert (record.status, record.notes) == ("graded", [])
    assert record.report["score"] > 0.9
    assert len(json.loads(kept_logs(sample)["aide/journal.json"])["nodes"]) == 1


def openhands_replies():
    script = training(STRONG, "/home/data", "/submission/submission.csv")
    validate = "curl -s -F file=@/submission/submission.csv localhost:5000/validate"
    return [
        call("file_editor", command="create", path="/home/code/train.py", file_text=script),
        Reply("Shall I run it?"),
        call("terminal", command=f"python train.py && {validate}", timeout=300),
        call("finish", message="Done."),
    ]


def test_openhands_writes_runs_and_validates_a_script(tmp_path):
    with ModelServer(openhands_replies()) as server:
        record, sample = solve(external("openhands-sdk"), log_dir=tmp_path, task=DOCKER, **server.settings(GPT))
    assert (record.status, record.notes) == ("graded", [])
    assert record.report["score"] > 0.9
    assert STRONG in saved_code(record)["train.py"]
    assert record.conditions.image.startswith("mlebench-openhands-sdk:")
    assert (len(model_calls(sample)), record.spent.tokens) == (4, 4 * 120)
    assert "OpenHands" in model_calls(sample)[0].input[0].text  # the package's own prompt
    assert f"{record.conditions.budget.steps} steps in all" in server.requests[0].text
    assert '{"result": "Submission is valid."}' in server.requests[-1].messages[-1][1]


def test_openhands_goes_on_with_its_conversation_and_its_steps_after_an_error(tmp_path):
    create, _, run, _ = openhands_replies()
    with ModelServer([create, Failure(401, "No key."), run]) as server:
        settings = server.settings(CLAUDE) | {"retry_on_error": 1}
        record, _ = solve(external("openhands-sdk"), log_dir=tmp_path, task=DOCKER | {"steps": 2}, **settings)
    assert (record.status, record.resumptions, len(server.requests)) == ("graded", 1, 3)
    assert "/home/code/train.py" in server.requests[-1].text
    assert "The machine was restarted" in server.requests[-1].messages[-1][1]


# Python reads this at its start. It notes each host that the agent looks up or connects to.
_LISTENER = """
import sys
def note(event, arguments):
    if event in ("socket.getaddrinfo", "socket.connect"):
        address = arguments[0] if event == "socket.getaddrinfo" else arguments[1]
        with open("/home/logs/hosts.txt", "a") as file:
            print(address[0] if isinstance(address, tuple) else address, file=file)
sys.addaudithook(note)
import runpy
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


@pytest.mark.parametrize(
    ("name", "replies"), [("aideml", searching(training(STRONG))), ("openhands-sdk", openhands_replies()[-1:])]
)
def test_neither_package_reaches_for_any_other_host(tmp_path, name, replies):
    folder = shutil.copytree(AgentFolder.find(name).path, tmp_path / name)
    start = folder / "start.sh"
    start.write_text(start.read_text().replace('"$AGENT_DIR', f'-c {shlex.quote(_LISTENER)} "$AGENT_DIR'))
    with ModelServer(replies) as server:
        task = DOCKER | {"steps": 1}
        _, sample = solve(external(str(folder)), log_dir=tmp_path, task=task, **server.settings(GPT))
    assert len(model_calls(sample)) > 0
    assert {"localhost"} <= set(kept_logs(sample)["hosts.txt"].split()) <= {"localhost", "127.0.0.1", "::1"}
