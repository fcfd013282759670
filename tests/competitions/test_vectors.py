"""One suite of checks over every competition."""

import io
import math
import re

import pandas as pd
import pytest

from mlebench_inspect import grade, prepare, validate
from tests.support.vectors import COMPETITIONS, VECTORS, files_below, members, unpack_prepared, unpack_submissions

pytestmark = pytest.mark.parametrize("competition", COMPETITIONS)

# What the message must say for the kinds of damage that every competition's cases share.
CAUSES = {
    "header-only": "no rows",
    "index-column": "index",
    "columns-reversed": "order",
    "rows-shuffled": "order",
    "last-column-missing": "lacks column",
    "row-missing": "missing|no rows",
    "row-repeated": "repeated",
    "row-extra": "No such id|repeated",
    "first-cell-unknown": "No such id|must be a number|missing",
    "last-cell-empty": "empty|finite",
    "all-negative": "negative",
    "class-numbers": "only numbers",
    "float-first-in-list": "integer",
    "fractional-category": "whole number",
    "header-says-predicted": "lacks column",
    "just-above-hundred": "from 1 to 100",
    "one-label-in-every-row": "two tags",
    "one-row-per-image": "missing|repeated",
    "two-classes-swapped": r"order: column \d+ must be",
    "last-cell-text": "number|integer|YES|No such id",
}


def assert_same_files(ours, theirs):
    assert sorted(ours) == sorted(theirs)
    for name in (name for name in theirs if ours[name] != theirs[name]):
        if name.endswith("_meta.parquet"):
            pd.testing.assert_frame_equal(*(pd.read_parquet(io.BytesIO(side[name])) for side in (ours, theirs)))
        else:
            packed = members(name, theirs[name])
            assert packed is not None, f"{name} differs"
            assert_same_files(members(name, ours[name]), packed)


def test_preparation_gives_the_references_files(competition, tmp_path):
    prepared = prepare(competition, tmp_path, VECTORS / competition / "download.zip", verify=False)
    ours = {name: content for name, content in files_below(prepared.root).items() if "/" in name}
    assert prepared.competition.metric.name in ours.pop("public/description.md").decode()
    assert_same_files(ours, members("prepared.zip", (VECTORS / competition / "prepared.zip").read_bytes()))


def test_submissions_get_their_verdicts(competition, tmp_path):
    unpack_prepared(competition, tmp_path)
    for name, (path, case) in unpack_submissions(competition, tmp_path / "cases").items():
        report, verdict = grade(path, competition, tmp_path), case["verdict"]
        assert validate(path, competition, tmp_path) == report.error, name
        if verdict == "refuse" or (verdict == "either" and not report.valid_submission):
            assert (report.status, report.score, report.any_medal) == ("invalid", None, False), name
            assert re.search(CAUSES.get(name, r"\w"), report.error), (name, report.error)
            continue
        assert report.status == "graded", (name, report.error)
        if verdict == "undefined":
            assert (report.score, report.any_medal) == (None, False), name
        elif verdict == "finite":
            assert math.isfinite(report.score), name
        else:
            assert report.score == pytest.approx(case["reference_score"], abs=5.1e-6, rel=1e-12), name
