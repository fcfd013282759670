import csv
import io
import json

import pytest

from mlebench_inspect.benchmark import catalog
from mlebench_inspect.reports import IncompleteRunError, attempts_df, report_dfs
from tests.support.logs import attempt

LOW, MEDIUM, HIGH = (catalog.split(name) for name in ("lite", "medium", "high"))
SPOOKY, PIZZA = "spooky-author-identification", "random-acts-of-pizza"


def write_report(path, results, **extra):
    """As the reference writes it, without our fields."""
    entries = [attempt(name, 1, result).report for name, result in results]
    entries = [{k: v for k, v in entry.items() if k not in ("status", "error", "percentile")} for entry in entries]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"total_runs": len(entries), "competition_reports": entries, **extra}))
    return path


def full_seed(*medals):
    splits = zip((LOW, MEDIUM, HIGH), medals, strict=True)
    return [(name, "gold" if n < won else "nothing") for names, won in splits for n, name in enumerate(names)]


@pytest.fixture
def seeds(tmp_path):
    medals = [(11, 19, 3), (9, 19, 6), (4, 19, 0)]
    return [write_report(tmp_path / f"seed{n}.json", full_seed(*won)) for n, won in enumerate(medals, 1)]


def test_the_leaderboard_row(mlebench, seeds):
    assert "full (75) 3 36.36 ± 9.46 50.00 ± 0.00 20.00 ± 11.55 40.00 ± 4.68" in " ".join(
        mlebench("report", *seeds).split()
    )


def test_one_seed_has_no_error(mlebench, seeds):
    assert "full (75) 1 50.00 50.00 20.00 44.00 " in " ".join(mlebench("report", seeds[0]).split())


def test_seeds_follow_the_file_names_and_a_file_counts_once(as_json, seeds, tmp_path):
    (row,) = as_json("report", *reversed(seeds), tmp_path)["tables"]["leaderboard"]
    assert row["high"]["by_seed"] == [20, 40, 0]


def test_the_nth_entry_is_the_nth_seed_however_the_files_are_cut(tmp_path):
    write_report(tmp_path / "a.json", [(SPOOKY, "gold"), (SPOOKY, "invalid"), (PIZZA, "no_submission")])
    write_report(tmp_path / "b.json", [(PIZZA, "bronze")])
    assert attempts_df(tmp_path)[["competition_id", "seed", "status", "any_medal"]].values.tolist() == [
        [PIZZA, 1, "no_submission", False],
        [PIZZA, 2, "graded", True],
        [SPOOKY, 1, "graded", True],
        [SPOOKY, 2, "invalid", False],
    ]


def test_the_papers_columns_and_the_statuses(tmp_path):
    results = ["gold", "silver", "silver", "bronze", "nothing", "invalid", "invalid", "no_submission"]
    tables = report_dfs(write_report(tmp_path / "a.json", [(SPOOKY, result) for result in results]))
    rates = tables["rates"].iloc[0]
    columns = ["submission_exists", "valid_submission", "above_median", "bronze_medal", "silver_medal", "gold_medal"]
    assert rates[[*columns, "any_medal"]].tolist() == [87.5, 62.5, 50, 12.5, 25, 12.5, 50]
    assert rates.percentile == sum(attempt(SPOOKY, 1, result).report["percentile"] or 0 for result in results) / 8
    assert tables["statuses"].iloc[0].tolist()[1:] == [8, 5, 2, 1, 0, 0]
    assert tables["pass_at_k"].any_medal[1] == pytest.approx(100 * (1 - 6 / 28))


def test_breakdowns_and_the_rate_without_leaks(tmp_path):
    entries = [("tweet-sentiment-extraction", "nothing"), (PIZZA, "gold")]
    tables = report_dfs(write_report(tmp_path / "a.json", entries))
    assert tables["without_leaks"].iloc[0][["with_leaks", "left_out", "any_medal"]].tolist() == [50, 1, 0]
    assert tables["by_year"][["year", "any_medal"]].values.tolist() == [["2015", 100], ["2020", 0]]
    assert tables["by_category"][["category", "any_medal"]].values.tolist() == [["Text Classification", 50]]


def test_an_incomplete_seed_is_refused_by_name_unless_padded(mlebench, seeds):
    write_report(seeds[2], full_seed(4, 19, 0)[1:])
    assert f"seed 3 lacks 1 of 75: {LOW[0]} (missing)" in mlebench("report", *seeds, fails=True)
    with pytest.raises(IncompleteRunError):
        attempts_df(seeds)
    padded = mlebench("report", *seeds, "--pad-missing")
    assert "Padded: 1 of 225" in padded and "34.85 ± " in padded
    assert "Padded" not in mlebench("report", *seeds, "--split", "high")
    assert "first 2 of 3 seeds" in mlebench("report", *seeds, "--seeds", 2)


def test_a_split_has_no_rate_on_all(as_json, seeds):
    (row,) = as_json("report", *seeds, "--split", "low")["tables"]["leaderboard"]
    assert row.keys() == {"run", "competitions", "seeds", "low", "percentile"} and row["competitions"] == "lite (22)"


def test_a_subset_is_labelled_and_padded_only_to_a_named_split(mlebench, tmp_path):
    path = write_report(tmp_path / "a.json", [(SPOOKY, "gold"), (HIGH[0], "nothing")])
    printed = mlebench("report", path, "--pad-missing")
    assert all(
        part in printed
        for part in ("subset of full (2 of 75)", "100.00 (on 1 of 22 competitions)", "50.00 (on 2 of 75 competitions)")
    )
    assert "lite (22) 1 4.55" in " ".join(mlebench("report", path, "--pad-missing", "--split", "lite").split())


def test_editions_are_separate_runs(mlebench, tmp_path):
    write_report(tmp_path / "a.json", [(SPOOKY, "gold")])
    write_report(tmp_path / "b.json", [(SPOOKY, "nothing")], edition="sealed")
    assert attempts_df(tmp_path).run.tolist() == ["grading reports", "grading reports [sealed edition]"]
    assert "never merged" in mlebench("report", tmp_path, "--merge", "edition", fails=True)


def test_competitions_outside_the_benchmark_get_rows_of_their_own(tmp_path):
    path = write_report(tmp_path / "a.json", [(SPOOKY, "gold"), ("practice-wine", "nothing"), (PIZZA, "gold")])
    path.write_text(path.read_text().replace(PIZZA, "our-churn"))
    tables = report_dfs(path)
    assert tables["leaderboard"].competitions.tolist() == [
        "subset of lite (1 of 22)",
        "custom (1)",
        "subset of practice (1 of 4)",
    ]
    assert tables["rates"].percentile.isna().tolist() == [False, True, False]
    assert tables["notes"].note.str.contains("human").sum() == 2


@pytest.mark.parametrize(
    "index", ["experiment_id,run_group\nx,a\nx,b\ny,c\n", "\ufeffRun Group;experiment_id\r\n\r\na;x\r\nb; x\r\nc;y"]
)
def test_the_index_of_run_groups_parts_experiments(tmp_path, index):
    for group in "abc":
        write_report(tmp_path / group / "grading_report.json", [(SPOOKY, "gold")])
    (tmp_path / "run_group_experiments.csv").write_text(index)
    assert report_dfs(tmp_path)["leaderboard"][["run", "seeds"]].values.tolist() == [["x", 2], ["y", 1]]


def test_a_copied_file_counts_once(mlebench, seeds):
    seeds[1].write_bytes(seeds[0].read_bytes())
    assert "grades 75 submissions again" in " ".join(mlebench("report", *seeds).split())
    assert len(attempts_df(seeds)) == 2 * 75


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_reports_saved_on_windows(seeds, encoding):
    seeds[0].write_bytes(seeds[0].read_text().encode(encoding))
    assert attempts_df(seeds[0].parent).any_medal.sum() == 90


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[:-40], "not valid JSON"),
        (lambda text: "", "not valid JSON"),
        (lambda text: "[" * 100_000, "not valid JSON"),
        (lambda text: "[1]", "no `competition_reports`"),
        (lambda text: '{"competition_reports": []}', "at least 1 item"),
        (lambda text: text.replace('"above_median": true, ', ""), "entry 1, above_median is not valid: Field required"),
        (lambda text: text.replace('"any_medal": true', '"any_medal": false'), "contradicts"),
        (lambda text: text.replace('"valid_submission": true', '"valid_submission": false'), "without a valid"),
        (lambda text: text[:-1] + ', "mlebench_inspect": {"format": 4}}', "Upgrade"),
    ],
)
def test_a_bad_report_in_a_folder_is_refused_with_its_name_and_cause(mlebench, tmp_path, spoil, cause):
    path = write_report(tmp_path / "x_grading_report.json", [(SPOOKY, "gold")])
    path.write_text(spoil(path.read_text()))
    error = mlebench("report", tmp_path, fails=True)
    assert path.name in error and cause in error


def test_paths_with_nothing_to_report(mlebench, tmp_path):
    (tmp_path / "settings.json").write_text("{}")
    write_report(tmp_path / "artifacts" / "grading_report.json", [(SPOOKY, "gold")])
    assert "no MLE-bench log, grading report or bundle" in mlebench("report", tmp_path, fails=True)
    assert "No such file" in mlebench("report", tmp_path / "absent", fails=True)


def test_every_format_carries_the_numbers_and_is_not_read_back_as_a_result(mlebench, seeds, tmp_path):
    files = {name: tmp_path / f"out.{name}" for name in ("json", "csv", "markdown")}
    for _ in range(2):
        mlebench("report", tmp_path, *(part for name, path in files.items() for part in (f"--{name}", path)))
    assert "| 40.00 ± 4.68 |" in files["markdown"].read_text()
    rows = csv.DictReader(io.StringIO(files["csv"].read_text()))
    row = next(row for row in rows if (row["table"], row["measure"]) == ("leaderboard", "all"))
    assert (float(row["value"]), float(row["standard_error"])) == pytest.approx((40, 4.68), abs=0.005)
    assert sum(each["any_medal"] for each in json.loads(files["json"].read_text())["attempts"]) == 90


def test_a_result_is_never_overwritten_and_a_bad_output_is_named(mlebench, seeds):
    before = seeds[0].read_bytes()
    assert "not overwritten" in mlebench("report", "--json", *seeds, fails=True)
    assert "cannot be written" in mlebench("report", seeds[1], "--csv", seeds[0] / "out.csv", fails=True)
    assert seeds[0].read_bytes() == before
