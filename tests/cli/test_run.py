import re
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from inspect_ai.log import list_eval_logs, read_eval_log

from mlebench_inspect.cli import main
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.sandboxes.hardware import Capacity
from mlebench_inspect.sandboxes.settings import PROVIDERS
from mlebench_inspect.tasks.launch import Launch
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
    assert "sample submission" not in result.stdout
    assert not re.search("token|cost-limit|unbounded", result.stderr)
    assert re.search(r"Attempts: 4\. Medals: \d\. Errors: 0\.", result.stdout)


@pytest.mark.parametrize("display", ["plain", "rich", "none"])
def test_a_run_that_cannot_start_gets_a_message_and_no_traceback(tmp_path, display):
    command = [sys.executable, "-m", "mlebench_inspect", "run", "-c", COMPETITION, *SMALL, "--display", display]
    result = subprocess.run([*command, "--log-dir", tmp_path], capture_output=True, text=True)
    assert result.returncode == 1
    assert "Error: This solver needs a model" in result.stderr
    assert not re.search(r"Traceback|\.py:\d+|Errors: ", result.stdout + result.stderr)


@pytest.mark.parametrize(("argument", "flag"), [("agent=react", "--solver"), ("agent_args={steps: 1}", "-S")])
def test_the_solver_is_not_chosen_by_a_task_argument_that_would_be_ignored(tmp_path, argument, flag):
    result = run("-c", COMPETITION, "-T", argument, "--log-dir", tmp_path / "logs", *SMALL)
    assert (result.exit_code, f"Use {flag}." in result.stderr, list(tmp_path.iterdir())) == (2, True, [])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--solver baseline --model mockllm/priced --token-limit 2M", {"Budget": "10 min and 2,000,000 tokens"}),
        ("--solver dummy --seeds 5 -T cpus=1", {}),
        ("--solver aide --model mockllm/priced", {"Budget": "10 min and 500 steps", "Tokens": "unbounded"}),
        ("--solver react --model mockllm/priced --token-limit 2M", {"Cost": "at most $20.00"}),
        ("--solver react --model mockllm/priced --cost-limit 3 --seeds 2", {"Cost": "at most $6.00"}),
    ],
)
def test_the_banner_agrees_with_the_plan(tmp_path, monkeypatch, options, expected):
    async def stop(*_):
        raise MlebenchError("Stopped after the banner.")

    monkeypatch.setattr(Launch, "admit", stop)
    monkeypatch.setattr(PROVIDERS["local"], "capacity", classmethod(lambda cls: Capacity(2, 8)))
    (tmp_path / "prices.yaml").write_text("mockllm/priced: {input: 1, output: 10}")
    given = ["-c", COMPETITION, "--sandbox", "local", "-T", "memory=1", "--time-limit", "10m", "--retries", "0"]
    given += ["--prices", str(tmp_path / "prices.yaml"), *options.split()]
    banner = dict(re.findall(r"^  (\w+): (.*)", run(*given, "--log-dir", tmp_path, "--display", "none").stderr, re.M))
    plan = dict(re.findall(r"^(\w+)(?: of each)?  +(.*)", CliRunner().invoke(main, ["plan", *given]).stdout, re.M))

    assert banner["Budget"] == plan["Budget"] + " for each attempt"
    assert banner["Time"].partition(" for ")[0] == plan["Time"].partition(",")[0]
    assert ("wait for hardware" in banner["Time"]) == ("--seeds" in options)
    for title in ("Tokens", "Cost"):
        assert banner.get(title) == plan.get(title)
        assert (title in banner) == ("aide" in options or "react" in options)
    for title, words in expected.items():
        assert plan[title].startswith(words)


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
