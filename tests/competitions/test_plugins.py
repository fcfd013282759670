import json
import re
import shutil

import pandas as pd
import pytest

from mlebench_inspect import grade, place, prepare
from mlebench_inspect import toolkit as tools
from mlebench_inspect.benchmark import catalog
from mlebench_inspect.benchmark.agent_data import AgentData
from mlebench_inspect.benchmark.catalog import split
from mlebench_inspect.benchmark.prepared import locate
from mlebench_inspect.errors import NotPreparedError, PluginError, UnknownCompetitionError
from tests.support.miniatures import TABLE, declare, download_of, mlebench
from tests.support.plugins import DELIVERIES, EXAMPLE


def listing():
    result = mlebench("list", "--json")
    assert result.exit_code == 0
    listed = json.loads(result.stdout)
    assert all(error in result.stderr for error in listed["plugin_errors"])
    return {row["id"]: row for row in listed["competitions"]}, listed["plugin_errors"]


def test_the_example_is_checked_prepared_listed_verified_and_graded(site, data_dir, tmp_path):
    site.example()
    assert "passes" in mlebench("check-competition", "-c", DELIVERIES).stdout
    assert mlebench("prepare", "--split", "example", "--edition", "sealed").exit_code == 0
    rows, errors = listing()
    row = rows[DELIVERIES]
    assert (row["splits"], row["state"], errors) == (["example"], "verified", [])
    assert row["package"] == {"name": "mlebench-example", "version": "0.1.0"}
    assert "1 from the plug-in mlebench-example 0.1.0" in mlebench("list").stdout
    assert mlebench("verify").stdout.count(f"{DELIVERIES}") == 2

    default, sealed = locate(DELIVERIES), locate(DELIVERIES, edition="sealed")
    assert [
        "refunded" in pd.read_csv(each.public / "test.csv")
        for each in (default, AgentData(default).made_ready(), AgentData(sealed))
    ] == [True, False, False]
    answers = pd.read_csv(default.answers)
    answers.assign(minutes=answers["minutes"] - 3).to_csv(early := tmp_path / "early.csv", index=False)
    report = grade(early, DELIVERIES)
    assert (report.score, report.gold_threshold, report.any_medal) == (6, 4.38, False)
    assert "6" in mlebench("grade-sample", early, DELIVERIES).stdout
    assert place(4.4, DELIVERIES).silver_medal


def test_a_download_is_fetched_by_its_kaggle_id_and_prepared_in_a_child_process(site, kaggle):
    site.module("lab", f"PLUGIN = [like('one', of={TABLE!r}), like('two', of={TABLE!r})]")
    result = mlebench("prepare", "-c", "one,two")
    assert result.exit_code == 0, result.output
    assert [locate(name).state for name in ("one", "two")] == ["verified"] * 2


def test_a_plug_in_cannot_join_the_benchmark(site):
    site.module("lab", f"PLUGIN = Split('next', [like('new', of={TABLE!r}), 'AI4Code', competition({TABLE!r})])")
    assert (catalog.competition("new").complexity, catalog.competition("new").system_card) == ("plugin", False)
    assert [len(split(name)) for name in ("lite", "full", "all", "small", "system_card")] == [22, 75, 82, 27, 30]
    assert split("next") == ["new", "AI4Code", TABLE]
    assert listing()[1] == []


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import no_such_library", "No module named 'no_such_library'"),
        ("def (", "SyntaxError"),
        ("print('hello'); raise SystemExit(3)", "SystemExit"),
        ("PLUGIN = {'id': 'x'}", "not dict"),
        ("PLUGIN = Split('mine', 'abc')", "needs a list"),
        ("PLUGIN = Split('mine', [3])", "AttributeError"),
        ("", "no attribute 'PLUGIN'"),
    ],
)
def test_a_plug_in_that_cannot_load_is_named_and_breaks_nothing_else(site, code, cause):
    site.module("bad", code)
    site.module("good", "PLUGIN = like('fine')")
    rows, (error,) = listing()
    assert "bad 1.0" in error and cause in error
    assert {"fine", TABLE} <= rows.keys()
    with pytest.raises(UnknownCompetitionError, match=re.escape(cause)):
        catalog.competition("what-it-would-declare")


@pytest.mark.parametrize(
    ("declared", "name", "cause"),
    [
        ("like('../up')", "../up", "An id must be"),
        ("like('x', metric=lambda a, b: 0)", "x", "@metric"),
        ("like('x', answers='public/answers.csv')", "x", "private/"),
        ("like('x', leaderboard=Leaderboard(1, 2, 3, 4, False))", "x", "must fall"),
        ("like('x', leaderboard='medals.json')", "x", "medal table"),
        ("like('x', known_issues=['a leak'])", "x", "KnownIssue"),
        ("like('Spaceship-Titanic')", "Spaceship-Titanic", "built-in"),
        ("like('lite')", "lite", "built-in"),
        ("like('x'), like('X')", "x", "more than once"),
    ],
)
def test_a_competition_that_is_not_valid_is_refused_alone(site, declared, name, cause):
    site.module("lab", f"PLUGIN = [{declared}, like('fine')]")
    rows, (error,) = listing()
    assert cause in error and "lab 1.0" in error
    assert "fine" in rows and name not in rows
    with pytest.raises(PluginError, match=cause):
        catalog.competition(name)


def test_clashes_leave_the_built_in_ones_and_favour_no_package(site):
    ours = catalog.competition(TABLE)
    site.module("first", f"PLUGIN = [like({TABLE!r}), Split('lite', ['AI4Code']), Split('mine', [like('both')])]")
    site.module("second", "PLUGIN = like('both')")
    assert catalog.competition(TABLE) is ours and len(split("lite")) == 22
    assert len(listing()[1]) == 4
    refused = mlebench("prepare", "-c", "both")
    assert refused.exit_code == 1 and "first 1.0 and second 1.0" in refused.stderr
    with pytest.raises(PluginError, match="member 'both'"):
        split("mine")


def test_a_private_competition_is_never_overwritten_by_a_plug_ins(site, data_dir, tmp_path):
    pd.DataFrame({"x": range(50), "y": [n * 7 % 11 for n in range(50)]}).to_csv(tmp_path / "t.csv", index=False)
    options = ["--target", "y", "--metric", "rmse", "--thresholds", "1,2,3,4"]
    assert mlebench("new", tmp_path / "t.csv", "--out", data_dir / "churn", *options).exit_code == 0
    site.module("lab", "PLUGIN = like('churn')")
    with pytest.raises(PluginError, match="names both"):
        prepare("churn")
    assert "names both" in listing()[1][0]
    prepare("practice-wine")
    assert mlebench("verify").stdout.startswith("practice-wine: ok")
    assert locate(str(data_dir / "churn")).state == "verified"


def test_data_of_another_version_is_not_run_or_graded(data_dir, monkeypatch):
    sample = shutil.copy(prepare(TABLE, archive=download_of(TABLE)).sample_submission, data_dir)
    declare(monkeypatch, TABLE, version=2)
    with pytest.raises(NotPreparedError, match=r"version 1 .* version 2 is installed"):
        locate(TABLE).require()
    assert grade(sample, TABLE).status == "error"
    prepare(TABLE, archive=download_of(TABLE))
    assert grade(sample, TABLE).status == "graded"


def test_the_docs_name_the_whole_toolkit_and_each_name_explains_itself():
    page = (EXAMPLE.parents[1] / "docs" / "own-competitions.md").read_text()
    assert [name for name in tools.__all__ if not re.search(rf"`@?{name}\b", page)] == []
    classes = [each for name in tools.__all__ if isinstance(each := getattr(tools, name), type)]
    assert [each for each in classes if not each.__doc__ or each.__doc__.startswith(f"{each.__name__}(")] == []
