"""Seeds of one run are independent draws of one agent, shown on whole runs."""

import sys
from pathlib import Path

import inspect_ai
import pytest
from inspect_ai.solver import SolverSpec

from mlebench_inspect.reports import attempts_df, comparison_dfs, report_dfs
from tests.support.attempts import make_task, records
from tests.support.miniatures import mlebench
from tests.support.model_server import scripted_model

SOLVER = """
import os
from inspect_ai.solver import chain, solver
from mlebench_inspect import dummy

PROMPT = {prompt!r}

@solver
def crashing():
    async def solve(state, generate):
        assert os.environ.get("CRASH_IN_EPOCH") != str(state.epoch)
        return await dummy()(state, generate)

    return solve

@solver
def chained():
    return chain(dummy(), dummy())
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def write_solver(prompt):
    Path("mine.py").write_text(SOLVER.format(prompt=prompt))


def run(task=None, model="none/none", **settings):
    (log,) = inspect_ai.eval(task or make_task(), model, log_dir="logs", display="none", **settings)
    return log


def seeds_of_runs(**options):
    return sorted(attempts_df("logs", **options)["run"].value_counts())


@pytest.mark.parametrize("name", ["crashing", "chained"])
@pytest.mark.parametrize("given_as", ["--solver", "-T agent"])
def test_an_edited_solver_is_another_run(name, given_as):
    for prompt in ("Be careful.", "Be careful.", "Be quick."):
        write_solver(prompt)
        if given_as == "--solver":
            run(solver=SolverSpec(f"mine.py@{name}"))
        else:
            run(make_task(agent=f"mine.py@{name}"))
    assert seeds_of_runs() == [1, 2]
    assert seeds_of_runs(merge=["solver source"]) == [3]
    assert len(comparison_dfs("logs")["pairs"]) == 1  # The agent is what is compared, so nothing bars a ranking.


def test_a_task_that_starts_after_an_edit_is_still_the_solver_that_was_loaded():
    write_solver("Be careful.")
    first, second = (make_task(agent="mine.py@crashing") for _ in range(2))
    run(first)
    write_solver("Be quick.")
    run(second)
    assert seeds_of_runs() == [2]


def test_a_retry_after_an_edit_is_noted_and_divides_the_launch(monkeypatch):
    def launch():
        task = make_task(agent="mine.py@crashing")
        _, (log,) = inspect_ai.eval_set(task, "logs", model="none/none", epochs=2, retry_attempts=0, display="none")
        return log

    write_solver("Be careful.")
    monkeypatch.setenv("CRASH_IN_EPOCH", "2")
    launch()
    write_solver("Be quick.")
    monkeypatch.delenv("CRASH_IN_EPOCH")
    first, resumed = sorted(records(launch()), key=lambda record: record.seed)
    assert (first.changed_conditions, resumed.changed_conditions) == ([], ["solver source"])
    assert "These changed before it resumed: solver source." in resumed.notes
    assert seeds_of_runs() == [1, 1]
    notes = " ".join(report_dfs("logs")["notes"].note)
    assert "The solver source changed before 1 attempt resumed" in notes
    assert "pass --merge 'solver source'" in notes
    assert seeds_of_runs(merge=["solver source"]) == [2]
    assert mlebench("export", "logs", "--merge", "solver source", "--bundle", "merged.zip").exit_code == 0
    assert mlebench("check", "merged.zip").exit_code == 0


def test_an_outside_agents_files_are_its_source(folder):
    (folder / "agent").mkdir()
    (folder / "agent/start.sh").write_text('cp "$DATA_DIR/sample_submission.csv" "$SUBMISSION_DIR/submission.csv"\n')
    for prompt in ("Be careful.", "Be careful.", "Be quick."):
        (folder / "agent/prompt").write_text(prompt)
        run(make_task(agent="external", agent_args={"agent": Path("agent")}), scripted_model(["Done."]))
    assert seeds_of_runs() == [1, 2]


def test_a_tool_that_is_passed_from_python_is_part_of_the_solver(folder, monkeypatch):
    monkeypatch.syspath_prepend(folder)
    for answer in ("yes", "no!"):
        (folder / "my_tools.py").write_text(
            "from inspect_ai.tool import tool\n@tool\ndef oracle():\n"
            f"    async def execute():\n        'Answer.'\n        return {answer!r}\n    return execute\n"
        )
        sys.modules.pop("my_tools", None)
        run(solver=inspect_ai.solver.use_tools([__import__("my_tools").oracle()]))
    assert seeds_of_runs() == [1, 1]


@pytest.mark.parametrize(
    ("second", "cost_limit", "runs"),
    [("input: 2", None, [2]), ("input: 2", 5.0, [1, 1]), ("input: 1, reasoning: true", None, [1, 1])],
)
def test_prices_separate_runs_only_where_they_change_requests_or_the_budget(folder, second, cost_limit, runs):
    model = f"mockllm/{folder.name}"
    for facts in ("input: 1", second):
        (folder / "prices.yaml").write_text(f"{model}: {{output: 1, {facts}}}\n")
        run(make_task(agent="dummy", prices="prices.yaml"), model, cost_limit=cost_limit)
    assert seeds_of_runs() == runs


def test_the_record_has_the_facts_that_held_even_if_another_tasks_file_gave_them(folder):
    (folder / "prices.yaml").write_text("mockllm/shared: {input: 1, output: 1, reasoning: true}\n")
    make_task(prices="prices.yaml")
    (record,) = records(run(make_task(agent="dummy"), "mockllm/shared"))
    assert record.conditions.model_facts == "mockllm/shared: reasoning true"
