import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from inspect_ai.log import list_eval_logs, read_eval_log

from mlebench_inspect.cli import main
from tests.support.attempts import COMPETITION, records

SMALL = ["--sandbox", "local", "-T", "cpus=0.5", "-T", "memory=1", "-T", "checkpoints=false", "--display", "none"]
FLAKY_SOLVER = """
from pathlib import Path
from inspect_ai.solver import solver

@solver
def flaky():
    async def solve(state, generate):
        if state.epoch == 2 and Path(__file__).with_name("broken").exists():
            raise RuntimeError("[bold]no\\x1b[2J luck")
        with Path(__file__).with_name("calls").open("a") as calls:
            calls.write(f"{state.model.name} {state.epoch}\\n")
        return state
    return solve
"""


def run(*arguments):
    return CliRunner().invoke(main, ["run", *map(str, arguments)], env={"COLUMNS": "200"})


def test_the_demo_prints_a_medal_table(tmp_path):
    recipe = re.search(r"\ndemo:.*\n\t.*/mlebench run (.*)", (Path(__file__).parents[2] / "Makefile").read_text())
    result = run(*recipe[1].split(), "--log-dir", tmp_path)
    assert result.exit_code == 0, result.output
    assert len(re.findall(r"^practice-\S+ +1 +graded +\d", result.stdout, re.MULTILINE)) == 4
    assert "no person competed" in result.stdout
    assert "practice-digits, seed 1: Handed in the sample submission" in result.stdout
    assert re.search(r"Attempts: 4\. Medals: \d\. Errors: 0\.", result.stdout)


def test_a_grid_goes_on_from_where_it_stopped(tmp_path, monkeypatch):
    monkeypatch.setenv("INSPECT_LOG_DIR", str(tmp_path / "logs"))
    (tmp_path / "flaky.py").write_text(FLAKY_SOLVER)
    (tmp_path / "broken").touch()
    grid = ["--agent", f"dummy,{tmp_path}/flaky.py", "--model", "mockllm/a", "--model", "mockllm/b", "--seeds", 2]
    grid += ["-c", COMPETITION, "--time-limit", "1.5h", "--token-limit", "2M", "--retries", 0, *SMALL]

    first = run(*grid)
    assert (first.exit_code, first.stdout.count("Errors: 1."), first.stdout.count("Errors: 0.")) == (1, 2, 2)
    assert "[bold]no" in first.stdout
    assert "\x1b" not in first.stdout
    (tmp_path / "broken").unlink()
    second = run(*grid)
    assert (second.exit_code, second.stdout.count("Errors: 0.")) == (0, 4)
    assert sorted((tmp_path / "calls").read_text().splitlines()) == ["a 1", "a 2", "b 1", "b 2"]

    logs = [read_eval_log(info, header_only=True) for info in list_eval_logs(str(tmp_path / "logs"))]
    assert len(logs) == 6
    finished = [log for log in logs if log.status == "success"]
    assert sorted(record.resumptions for log in finished for record in records(log)) == [0] * 6 + [1] * 2
    assert {(log.eval.config.time_limit, log.eval.config.token_limit) for log in logs} == {(5400, 2_000_000)}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "Say what to run"),
        (["-c", "spooky"], "Did you mean spooky-author-identification?"),
        (["-c", "spooky-author-identification"], "mlebench prepare -c spooky-author-identification"),
        (["-c", "spaceship-titanic,practice-wine"], "do not mix"),
        (["-c", COMPETITION, "--time-limit", "soon"], "not a duration"),
        (["-c", COMPETITION, "--token-limit", "lots"], "such as 2M"),
        (["-c", COMPETITION, "-T", "gpus"], "NAME=VALUE"),
        (["-c", COMPETITION, "--agent", "raect"], "no solver 'raect'"),
        (["-c", COMPETITION, "--model", "nowhere/x"], "nowhere"),
        (["-c", COMPETITION, "--model-role", "feedback=nowhere/x"], "nowhere"),
        (["-c", COMPETITION, "--model-role", "feedback={temperature: 1}"], "feedback must name a model"),
        (["-c", COMPETITION, "--model", "mockllm/x", "--cost-limit", 5], "mockllm/x has no known price"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, words, tmp_path):
    result = run(*arguments, *SMALL, "--log-dir", tmp_path)
    assert (type(result.exception), words in result.output) == (SystemExit, True), result.output
    assert not list(tmp_path.iterdir())
