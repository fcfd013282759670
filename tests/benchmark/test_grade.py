import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest
import zstandard

from mlebench_inspect import grade, prepare, validate
from mlebench_inspect.benchmark.catalog import split
from mlebench_inspect.benchmark.grade import grade_prepared
from mlebench_inspect.competitions.registry import competition
from mlebench_inspect.errors import DamagedDataError, NotPreparedError
from mlebench_inspect.grading.metrics import Metric
from tests.support.vectors import VECTORS, unpack_prepared, unpack_submissions

SPOOKY = "spooky-author-identification"


@pytest.fixture
def cases(tmp_path):
    return {name: path for name, (path, _) in unpack_submissions(SPOOKY, tmp_path / "cases").items()}


@pytest.mark.parametrize("practice", split("practice"))
def test_practice_spans_the_leaderboard_with_no_download(practice, tmp_path):
    prepared = prepare(practice, tmp_path)
    sample, perfect = (grade(path, practice, tmp_path) for path in (prepared.sample_submission, prepared.answers))
    assert (sample.status, sample.above_median) == ("graded", False)
    assert (perfect.gold_medal, perfect.percentile) == (True, 100)
    assert prepared.competition.leaderboard.source == "model pool"
    assert "not of people" in prepared.description()
    train, test = (pd.read_csv(prepared.public / name) for name in ("train.csv", "test.csv"))
    assert set(train["id"]).isdisjoint(test["id"])
    assert list(test.columns) == list(train.columns[:-1])


def test_a_missing_file_is_no_submission(tmp_path):
    unpack_prepared(SPOOKY, tmp_path)
    for path in (None, tmp_path / "absent.csv", "a\0b", "x" * 5000):
        report = grade(path, SPOOKY, tmp_path)
        assert (report.status, report.submission_exists, report.valid_submission) == ("no_submission", False, False)


def test_a_kept_file_is_graded_as_it_is(tmp_path, cases):
    unpack_prepared(SPOOKY, tmp_path)
    kept = tmp_path / "kept.zst"
    kept.write_bytes(zstandard.compress(cases["good"].read_bytes()))
    assert grade(kept, SPOOKY, tmp_path).score == grade(cases["good"], SPOOKY, tmp_path).score == 0.31239
    kept.write_bytes(b"not packed at all")
    assert "Zstandard" in grade(kept, SPOOKY, tmp_path).error


def test_unprepared_data_is_an_error_that_names_the_command(tmp_path, cases, caplog):
    report = grade(cases["good"], SPOOKY, tmp_path)
    assert report.status == "error"
    assert f"mlebench prepare -c {SPOOKY} --data-dir {tmp_path}" in report.error
    assert report.error in caplog.text
    with pytest.raises(NotPreparedError):
        validate(cases["good"], SPOOKY, tmp_path)


@pytest.mark.parametrize("prepared_by", ["us", "the reference"])
@pytest.mark.parametrize("cut", ["a row", "mid-row", "everything"])
def test_truncated_answers_are_an_error_not_an_invalid_submission(tmp_path, cases, prepared_by, cut):
    if prepared_by == "us":
        prepare(SPOOKY, tmp_path, VECTORS / SPOOKY / "download.zip", verify=False)
    else:
        unpack_prepared(SPOOKY, tmp_path)
    answers = tmp_path / SPOOKY / "prepared/private/test.csv"
    text = answers.read_text()
    answers.write_text({"a row": text.rsplit("\n", 2)[0] + "\n", "mid-row": text[:-4], "everything": ""}[cut])
    report = grade(cases["good"], SPOOKY, tmp_path)
    assert (report.status, "damaged" in report.error) == ("error", True)
    with pytest.raises(DamagedDataError):
        validate(cases["good"], SPOOKY, tmp_path)


def test_a_failing_metric_is_our_error_and_validation_never_runs_it(tmp_path, cases, monkeypatch):
    prepared = prepare(SPOOKY, tmp_path, VECTORS / SPOOKY / "download.zip", verify=False)
    broken = replace(competition(SPOOKY), metric=Metric("broken", lambda *_: 1 / 0))
    assert grade_prepared(cases["good"], replace(prepared, competition=broken)).status == "error"
    monkeypatch.setattr("mlebench_inspect.competitions.builtin.spooky_author_identification.COMPETITION", broken)
    assert validate(cases["good"], SPOOKY, tmp_path) is None


def test_grading_numbers_imports_no_heavy_library(tmp_path, cases):
    unpack_prepared(SPOOKY, tmp_path)
    program = (
        "import sys, mlebench_inspect as m; assert m.grade(*sys.argv[1:]).valid_submission;"
        "print({'inspect_ai', 'sklearn', 'kaggle', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, cases["good"], SPOOKY, tmp_path]).strip() == b"set()"
