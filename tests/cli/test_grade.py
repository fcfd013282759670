import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from mlebench_inspect.cli import COMMANDS, main
from tests.support.vectors import unpack_prepared, unpack_submissions

SPOOKY = "spooky-author-identification"


@pytest.fixture
def mlebench(tmp_path):
    unpack_prepared(SPOOKY, tmp_path / "data")
    unpack_submissions(SPOOKY, tmp_path / "cases")
    return lambda *words: CliRunner().invoke(main, [*map(str, words), "--data-dir", str(tmp_path / "data")])


def grade_list(mlebench, folder, lines, encoding="utf-8"):
    (folder / "list.jsonl").write_text("\r\n".join(lines), encoding=encoding)
    result = mlebench("grade", "--submission", folder / "list.jsonl", "--output-dir", folder / "out")
    return result, [json.loads(path.read_text()) for path in sorted(folder.glob("out/*_grading_report.json"))]


def line(path, competition=SPOOKY):
    return json.dumps({"competition_id": competition, "submission_path": path})


def test_one_file_by_either_command(mlebench, tmp_path):
    good = tmp_path / "cases/good.csv"
    for words in (["grade-sample", good, SPOOKY], ["grade", "--competition", SPOOKY, "--submission", good]):
        result = mlebench(*words)
        assert (result.exit_code, json.loads(result.stdout)["score"]) == (0, 0.31239)
    result = mlebench("grade-sample", tmp_path / "cases/row-missing.csv", SPOOKY)
    assert (result.exit_code, json.loads(result.stdout)["valid_submission"]) == (1, False)
    assert "Rows are missing" in result.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_list_gives_a_report_with_the_references_totals(mlebench, tmp_path, encoding):
    lines = [line("cases/perfect.csv"), "", line("cases/poor.csv"), line("cases/row-extra.csv"), line(None)]
    result, [report] = grade_list(mlebench, tmp_path, lines, encoding)
    assert result.exit_code == 0
    assert [each["status"] for each in report.pop("competition_reports")] == [
        *["graded"] * 2,
        "invalid",
        "no_submission",
    ]
    assert len(report.pop("graded_files")) == 3
    assert report == {
        "total_runs": 4,
        "total_runs_with_submissions": 3,
        "total_valid_submissions": 2,
        "total_medals": 1,
        "total_gold_medals": 1,
        "total_silver_medals": 0,
        "total_bronze_medals": 0,
        "total_above_median": 1,
    }


def test_bad_lines_do_not_stop_a_batch_but_fail_the_command(mlebench, tmp_path):
    good = "cases/good.csv"
    result, [report] = grade_list(
        mlebench, tmp_path, ["{oops", "[1]", line(good, "spooky"), line(good, "leaf-classification"), line(good)]
    )
    assert [each["status"] for each in report["competition_reports"]] == ["error", "graded"]
    assert result.exit_code == 1
    for expected in (
        "Line 1: It is not JSON",
        "Line 2: It lacks",
        "Did you mean spooky-",
        "mlebench prepare",
        "4 of 5",
    ):
        assert expected in result.stderr


def test_a_report_never_replaces_another(mlebench, tmp_path):
    for _ in range(3):
        _, reports = grade_list(mlebench, tmp_path, [line("cases/good.csv")])
    assert len(reports) == 3


def test_a_csv_or_an_empty_list_gets_advice_and_no_report(mlebench, tmp_path):
    assert "--competition" in mlebench("grade", "--submission", tmp_path / "cases/good.csv").stderr
    result, reports = grade_list(mlebench, tmp_path, [""])
    assert ("lists no submission" in result.stderr, reports) == (True, [])


def test_help_imports_neither_pandas_nor_inspect():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "mlebench_inspect", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "grade-sample" in run.stdout
    assert not {"pandas", "numpy", "inspect_ai"} & {row.split("|")[-1].strip() for row in run.stderr.splitlines()}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_listed_command_has_help(command):
    assert CliRunner().invoke(main, [command, "--help"]).exit_code == 0
