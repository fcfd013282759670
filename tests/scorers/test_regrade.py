"""Finished logs, graded again with no sandbox."""

import shutil
import subprocess
import sys
from pathlib import Path

import inspect_ai
import pytest
from click.testing import CliRunner
from inspect_ai.log import read_eval_log

from mlebench_inspect import medals, prepare
from mlebench_inspect.benchmark.prepared import Prepared
from mlebench_inspect.cli import main
from tests.support.attempts import COMPETITION, evaluate, perfect, records, shell, submit

EXAMPLE = Path(__file__).parents[2] / "scorers" / "libraries.py"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Two seeds, of which the second was graded while the answers were damaged."""
    folder = tmp_path_factory.mktemp("original")
    answers = prepare(COMPETITION, folder / "data").answers
    answers.chmod(0o644)

    async def act(attempt, state):
        await shell(attempt, "echo 'from sklearn import svm' > model.py")
        await submit(attempt, perfect())
        if attempt.seed == 2:
            answers.write_text("")

    prepare(COMPETITION)
    log = evaluate(act, folder / "logs", {"data_dir": str(folder / "data")}, epochs=2, max_samples=1)
    assert [record.status for record in records(log)] == ["graded", "error"]
    shutil.rmtree(folder / "data")
    return Path(log.location)


@pytest.fixture
def moved(original, tmp_path):
    home = original.parent
    shutil.copytree(home, tmp_path / "moved")
    home.rename(hidden := home.with_name("hidden"))
    yield tmp_path / "moved" / original.name
    hidden.rename(home)


def regrade(*arguments):
    return CliRunner().invoke(main, ["regrade", *map(str, arguments)])


def test_regrade_mends_a_log_after_both_its_folder_and_the_data_have_moved(moved):
    result = regrade(moved.parent)
    assert (result.exit_code, "1 of 2 attempts changed" in result.output) == (0, True)
    assert [(record.status, record.report["score"]) for record in records(moved)] == [("graded", 1.0)] * 2
    log = read_eval_log(str(moved))
    assert [log.results.scores[0].metrics[name].value for name in ("any_medal", "errors")] == [1, 0]
    assert log.samples[1].scores["medals"].history[0].metadata["status"] == "error"

    before = moved.read_bytes()
    assert "0 of 2 attempts changed" in regrade(moved).output
    assert moved.read_bytes() == before


def test_a_dry_run_writes_nothing(moved):
    before = moved.read_bytes()
    assert "1 of 2 attempts would change" in regrade(moved, "--dry-run").output
    assert moved.read_bytes() == before


@pytest.mark.parametrize("lost", ["files", "data", "fingerprint"])
def test_a_score_is_not_overwritten_by_a_failure_to_regrade(moved, tmp_path, monkeypatch, lost):
    before, options = moved.read_bytes(), []
    if lost == "files":
        shutil.rmtree(moved.parent / "artifacts")
    elif lost == "data":
        options = ["--data-dir", tmp_path]
    else:
        monkeypatch.setattr(Prepared, "fingerprint", "another")
    result = regrade(moved, *options)
    cause = {"files": "MLEBENCH_ARTIFACTS", "data": "mlebench prepare", "fingerprint": "not the data that"}[lost]
    assert (result.exit_code, cause in result.output) == (1, True)
    assert moved.read_bytes() == before


@pytest.mark.parametrize(("name", "content"), [("a.eval", b""), ("a.eval", b"PK\3\4"), ("a.json", b"[]"), ("a", b"x")])
def test_a_file_that_is_no_log_is_named_and_stops_no_other(moved, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    result = regrade(tmp_path / name, moved)
    assert (result.exit_code, type(result.exception)) == (1, SystemExit)
    assert f"{tmp_path / name} cannot be read" in result.output
    assert "1 of 2 attempts changed" in result.output


def test_a_folder_without_logs_is_refused(tmp_path):
    assert "There is no MLE-bench log" in regrade(tmp_path).output


def test_inspect_score_grades_a_finished_log(original):
    log = inspect_ai.score(read_eval_log(str(original)), medals(), action="overwrite", display="none")
    assert [sample.scores["medals"].metadata["report"]["score"] for sample in log.samples] == [1.0, 1.0]
    assert log.results.scores[0].metrics["any_medal"].value == 1


def test_the_example_scorer_runs_as_its_readme_says(original, tmp_path):
    log = shutil.copy(original, tmp_path)
    command = ["score", log, "--scorer", str(EXAMPLE), "--action", "append", "--overwrite", "--display", "none"]
    subprocess.run([sys.executable, "-m", "inspect_ai._cli.main", *command], check=True)
    scores = read_eval_log(log).samples[0].scores
    assert (scores["libraries"].value["sklearn"], scores["libraries"].value["torch"]) == (1, 0)
    assert records(log)[0].report["score"] == 1.0
