"""`status`, `show`, the table of failures and Inspect's columns, on one run with every kind of ending."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from inspect_ai.analysis import samples_df
from inspect_ai.util import sandbox

from mlebench_inspect import SearchNode, agent_tools
from mlebench_inspect.attempts.launch_files import LaunchFile
from mlebench_inspect.cli import main
from mlebench_inspect.reports import report_dfs
from mlebench_inspect.studies.status import AttemptStatus, Status
from tests.support.attempts import COMPETITION, evaluate, leave_seconds, perfect, sample, shell, submit, submit_and_wait


async def wins(attempt):
    await shell(attempt, "echo first > train.py")
    await submit_and_wait(attempt, sample())
    first = {"submission": attempt.chosen, "code": await attempt.snapshot(), "validation_score": 0.6}
    attempt.add_node(SearchNode(number=1, parent=None, stage="draft", plan="\x1b[2J[red]Guess", buggy=False, **first))
    attempt.add_node(SearchNode(number=2, parent=1, stage="improve", plan="", buggy=True, validation_score=1))
    leave_seconds(attempt, 600)
    await shell(attempt, "echo second > train.py")
    await submit(attempt, perfect())


async def lacks_a_module(attempt):
    await agent_tools()[1](code="import no_such_library")
    await sandbox().exec(["python3", "-c", "import no_such_library"])


async def is_invalid(attempt):
    await submit(attempt, "wrong,columns\n1,2\n")


async def breaks_with_a_medal_in_hand(attempt):
    await submit(attempt, perfect())
    raise RuntimeError("the machine failed")


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    async def act(attempt, state):
        await (wins, lacks_a_module, is_invalid, breaks_with_a_medal_in_hand)[attempt.seed - 1](attempt)

    return evaluate(act, tmp_path_factory.mktemp("logs"), {"cpus": 0.25}, epochs=4, time_limit=3600)


def mlebench(log, command, *options, code=0):
    words = [command, str(Path(log.location).parent), *map(str, options)]
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def test_status_shows_no_score_for_an_attempt_that_has_not_ended(log):
    rows = json.loads(mlebench(log, "status", "--json"))["attempts"]
    assert [(row["state"], row["status"], row["score"], row["failed_steps"]) for row in rows] == [
        ("done", "graded", 1.0, 1),
        ("done", "no_submission", None, 2),
        ("done", "invalid", None, 0),
        ("interrupted", None, None, 0),
    ]
    assert (rows[0]["best_validation_score"], rows[0]["medal"], rows[3]["medal"]) == (0.6, "gold", None)
    assert "seed 4: RuntimeError('the machine failed')" in mlebench(log, "status", "--watch")


def test_status_changes_nothing_and_needs_neither_inspect_nor_pandas(log):
    folder = Path(log.location).parent
    files = [path for path in folder.rglob("*") if not path.name.startswith("launch-")]
    before = [path.stat().st_mtime_ns for path in files]
    script = "from mlebench_inspect.cli import main; import sys; main(standalone_mode=False); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, "status", folder], text=True).split()
    assert not {"inspect_ai", "pandas", "numpy"} & set(modules)
    assert before == [path.stat().st_mtime_ns for path in files]


def test_status_passes_over_another_programs_study_json_but_not_a_damaged_plan(log, tmp_path):
    logs = shutil.copytree(Path(log.location).parent, tmp_path / "logs")
    (tmp_path / "study.json").write_text('{"name": "a search"}')
    result = CliRunner().invoke(main, ["status", str(tmp_path), "--json"])
    assert len(json.loads(result.output)["attempts"]) == 4
    (tmp_path / "study.json").rename(logs / "study.json")
    assert "logs/study.json is damaged" in CliRunner().invoke(main, ["status", str(tmp_path)]).output


@pytest.mark.parametrize("command", ["status", "regrade", "audit"])
def test_a_command_that_needs_local_logs_does_not_call_a_url_missing(command):
    result = CliRunner().invoke(main, [command, "memory://logs"])
    assert result.exit_code == 2
    assert "memory://logs is a URL" in result.output


def test_a_launch_on_another_machine_is_alive_until_it_falls_silent(log):
    (path,) = Path(log.location).parent.glob("artifacts/attempts/*/launch-*.json")
    other = path.with_name("launch-other.json")
    launch = LaunchFile.model_validate_json(path.read_text())
    changes = {"eval_id": "other", "host": "another", "seeds": 5, "created": "9999"}
    other.write_text(launch.model_copy(update=changes).model_dump_json())
    try:
        assert "1 queued" in (text := mlebench(log, "status")) and "Nothing is running" not in text
        assert "still running" in mlebench(log, "report", code=1)
        for each in (path, other):
            os.utime(each, (1, 1))
        assert json.loads(mlebench(log, "status", "--json"))["totals"]["queued"] == 1
        other.write_text(launch.model_copy(update={"format": 99}).model_dump_json())
        assert "newer" in mlebench(log, "status", code=1)
    finally:
        other.unlink()


def test_the_time_left_keeps_as_many_at_once_as_now():
    rows = [AttemptStatus("a", "b", 1, "running", 100, seconds) for seconds in (10, 70)]
    rows += [AttemptStatus("a", "b", 1, state, 100) for state in ("queued", "interrupted", "queued", "done")]
    assert Status(rows, alive=True).totals().seconds_left == 230


def test_show_tells_the_story_at_the_end_and_at_a_budget(log, tmp_path):
    text = mlebench(log, "show", COMPETITION, "--seed=1", "--out", tmp_path / "end")
    assert "Result: 1, gold medal" in text and "[red]Guess" in text and "\x1b" not in text
    early = mlebench(log, "show", COMPETITION, "--seed=1", "--at=30m", "--out", tmp_path / "early")
    assert "Result: 0.5, no medal" in early and "short of bronze" in early and "gold" not in early
    mlebench(log, "show", COMPETITION, "--seed=1", "--node=1", "--out", tmp_path / "node")
    for name, code, file in [("end", "second", perfect()), ("early", "first", sample()), ("node", "first", sample())]:
        assert (tmp_path / name / "code/train.py").read_text() == f"{code}\n"
        assert (tmp_path / name / "submission.csv").read_text() == file
    assert "not empty" in mlebench(log, "show", COMPETITION, "--seed=1", "--out", tmp_path / "end", code=1)


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ([COMPETITION, "--seed=2"], 0, "Main cause: missing module: no_such_library."),
        ([COMPETITION, "--seed=3"], 0, "Main cause: invalid file: "),
        ([COMPETITION, "--seed=4"], 0, "Result: none. RuntimeError('the machine failed')"),
        ([COMPETITION], 1, "--seed from: 1, 2, 3, 4"),
        (["spooky"], 1, f"They have: {COMPETITION}"),
        ([COMPETITION, "--run=other"], 1, "The runs are: "),
    ],
)
def test_show_says_what_went_wrong(log, options, code, words):
    assert words in mlebench(log, "show", *options, code=code)


def test_failures_are_in_the_report_and_the_explanation(log):
    table = report_dfs(Path(log.location).parent, pad_missing=True)["failures"].set_index("cause")
    assert table.loc["missing module: no_such_library", ["lost", "steps", "attempts"]].tolist() == [1, 2, 1]
    assert table["lost"].sum() == 3
    assert "Main cause: missing module: no_such_library." in log.samples[1].scores["medals"].explanation


def test_inspects_own_tools_have_the_status_and_the_score(log):
    frame = samples_df(log.location, quiet=True).sort_values("epoch")
    assert frame["metadata_status"].tolist() == ["graded", "no_submission", "invalid", "error"]
    assert frame["metadata_score"].fillna(-1).tolist() == [1.0, -1, -1, -1]
    shown = [column.id.split("__") for column in log.eval.viewer.task_samples_view.columns if column.visible]
    values = [log.samples[0].scores[scorer].value[key] for _, scorer, key in (each for each in shown if each[1:])]
    assert values[:4] == ["graded", 1.0, "gold", 100.0]


def test_an_error_with_a_medal_in_hand_counts_the_same_everywhere(log):
    rates = report_dfs(Path(log.location).parent, pad_missing=True)["rates"].iloc[0]
    metrics = log.results.scores[0].metrics
    for name in ("any_medal", "valid_submission", "submission_exists"):
        assert 100 * metrics[name].value == rates[name]
    assert (rates["any_medal"], log.samples[3].scores["medals"].metadata["report"]["gold_medal"]) == (25, True)
