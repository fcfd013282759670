import pytest

from mlebench_inspect.solvers import mlab
from mlebench_inspect.solvers.mlab import prompts
from tests.support.model_server import scripted_model
from tests.support.scripted_agents import STRONG, move, predicting, proposal, solve


def observations(sample):
    reports = [event.data for event in sample.events if event.event == "info" and event.source.startswith("Step")]
    return [report.partition("Observation:\n")[2] for report in reports]


@pytest.mark.parametrize("sandbox", ["local", pytest.param("docker", marks=pytest.mark.docker)])
def test_it_finishes_a_practice_competition(sandbox, tmp_path):
    asked = []

    def answer(request):
        if "Change the script above" in request.text:
            return proposal(predicting(STRONG, asked[0]) if "column" in request.text else "pass")
        if "# Actions" not in request.text:
            return "The assistant's words."
        data = request.text.partition(" holds the data")[0].rpartition("- ")[2]
        asked.append(request)
        return [
            move("list_files", path=data),
            move("read_file", path=f"{data}/train.csv", start=1, end=5),
            move("understand_file", path=f"{data}/description.md", question="Which metric?"),
            move("finish"),
            "I will now train a model.",
            move("write_file", path="src/draft.py", content=predicting("typo", request)),
            move("copy_file", path="src/draft.py", destination="train.py"),
            move("run_script", path="train.py"),
            move("edit_script", path="train.py", instruction="Use a column that exists."),
            move("edit_script", path="train.py", instruction="Spoil it."),
            move("undo_edit", path="train.py"),
            move("append_file", path="train.py", content="print('trained')\n"),
            move("run_script", path="train.py"),
            move("validate_submission"),
            move("finish", summary="One feature."),
        ][len(asked) - 1]

    record, sample = solve(mlab(), scripted_model(answer), tmp_path, {"sandbox": sandbox})
    assert (record.status, record.spent.steps, record.ended_by) == ("graded", 14, None)
    assert record.report["score"] > 0.9
    seen = observations(sample)
    expected = ["train.csv", "mean_radius", "The assistant's words.", "Not finished", "Wrote", "Copied", "KeyError"]
    expected += [f"row['{STRONG}']", "+pass", "as it was", "Appended", "trained", "is valid", "One feature."]
    assert [part for part, observation in zip(expected, seen, strict=True) if part not in observation] == []
    assert "missing, empty or after the action's input: Reflection" in asked[5].text
    last = asked[-1].text
    assert '"end": 5} → The assistant\'s words.' in last  # The log holds a summary of the long observation.
    assert "# Step 11" in last
    assert "# Step 10" not in last


def test_mistakes_are_observations_and_the_log_is_condensed(tmp_path, monkeypatch):
    monkeypatch.setattr(prompts, "LOG_LENGTH", 400)
    mistakes = {
        move("train_model"): "There is no action 'train_model'",
        move("read_file"): "missing a required argument: 'path'",
        move("read_file", path="a", start="one"): "start must be a whole number",
        move("read_file", path="a\0"): "path is not a path",
        move("read_file", path="absent.py"): "There is no readable file",
        move("list_files", path="absent"): "No such file",
        move("write_file", path=".", content="x\n"): "could not be written",
        move("undo_edit", path="a.py"): "no edit of a.py",
        "Nonsense.": "No reply had the right form",
    }
    replies, asked = iter(mistakes), []

    def answer(request):
        asked.append(request.text)
        return "Nothing has worked." if request.text.startswith("Condense") else next(replies)

    record, sample = solve(mlab(steps=len(mistakes), retries=0), scripted_model(answer), tmp_path)
    assert (record.status, record.ended_by) == ("no_submission", "steps")
    for wanted, observation in zip(mistakes.values(), observations(sample), strict=True):
        assert wanted in observation
    last = next(text for text in reversed(asked) if "# Actions" in text)
    assert "Nothing has worked." in last
    assert "Step 1: train_model" not in last
