import csv
import json
from pathlib import Path

import pytest

from mlebench_inspect.attempts.record import Draw
from mlebench_inspect.attempts.store import Artifacts
from mlebench_inspect.reports import report_dfs
from tests.support.logs import attempt, conditions, grid, write_log

A, B = "leaf-classification", "spooky-author-identification"


@pytest.fixture
def logs(tmp_path):
    folder = tmp_path / "logs"
    kept = Artifacts(folder / "artifacts").add_bytes(b"id,y\n1,0\n")
    results = [*grid({A: ["gold", "invalid"]}, submission=kept), *grid({B: ["no_submission", "bronze"]})]
    write_log(folder / "a.eval", results, model="../lab/small")
    write_log(folder / "b.eval", grid({A: ["nothing"]}, under=conditions(edition="sealed")), model="../lab/small")
    return folder


def index(out):
    with (out / "run_group_experiments.csv").open() as file:
        return list(csv.reader(file))


def test_the_layout_that_the_reference_expects(mlebench, logs, tmp_path):
    mlebench("export", logs, "--out", out := tmp_path / "runs")
    header, *rows = index(out)
    assert header == ["experiment_id", "run_group"]
    assert sorted(group for _, group in rows) == sorted(path.name for path in out.iterdir() if path.is_dir())
    assert len(rows) == 3 and rows[0][0] == rows[1][0] != rows[2][0]
    (report,) = (json.loads(path.read_text()) for path in (out / rows[0][1]).glob("*_grading_report.json"))
    totals = (
        "total_runs",
        "total_runs_with_submissions",
        "total_valid_submissions",
        "total_medals",
        "total_gold_medals",
    )
    assert [report[name] for name in totals] == [2, 1, 1, 1, 1]
    assert report["competition_reports"][0].keys() == attempt(A, 1, "gold").report.keys()
    lines = map(json.loads, (out / rows[0][1] / "submission.jsonl").read_text().splitlines())
    files = {line["competition_id"]: Path(line["submission_path"]) for line in lines}
    assert files[A].read_bytes() == b"id,y\n1,0\n" and not files[B].exists()


def test_the_export_reports_the_same_rates_and_keeps_editions_apart(mlebench, logs, tmp_path):
    mlebench("export", logs, "--out", out := tmp_path / "runs")
    before, after = report_dfs(logs), report_dfs(sorted(out.glob("*/*_grading_report.json")))
    for table in ("leaderboard", "rates", "statuses"):
        assert before[table].drop(columns="run").equals(after[table].drop(columns="run"))
    assert after["leaderboard"].run[1].endswith("[sealed edition]")
    assert "Not ranked: these runs differ in edition" in mlebench("compare", out)
    assert "hold no snapshots" in mlebench("compare", out, "--at", "1h", fails=True)


def test_the_code_is_exported_and_never_read_as_a_result(mlebench, tmp_path):
    files = {"src/train.py": b"print(1)", "grading_report.json": b"{", "../../out.py": b""}
    record = attempt(A, 1, "no_submission")
    record.snapshots[-1].code = Artifacts(tmp_path / "logs" / "artifacts").add_folder(files)
    mlebench("export", write_log(tmp_path / "logs" / "a.eval", [record]), "--out", out := tmp_path / "runs")
    assert [path.read_text() for path in out.glob(f"*/{A}/code/src/train.py")] == ["print(1)"]
    assert not list(tmp_path.rglob("out.py")) and report_dfs(out)["leaderboard"].seeds.tolist() == [1]


def test_second_draws_and_resumptions_show_in_a_report_of_the_export(mlebench, tmp_path):
    first = Draw(reason="A bad node.", status="graded", score=0.5)
    log = write_log(tmp_path / "run.eval", [attempt(A, 1, "gold", earlier_draws=[first], resumptions=2)])
    mlebench("export", log, "--out", out := tmp_path / "runs")
    notes = " ".join(report_dfs(out)["notes"].note)
    assert f"“A bad node.”: {A}, seed 1, draw 1 (score 0.5, no medal)" in notes
    assert "1 attempt resumed after an interruption (2 resumptions in all)" in notes


def test_a_gap_stays_a_gap(mlebench, tmp_path):
    log = write_log(tmp_path / "run.eval", grid({A: ["gold"], B: ["error"]}))
    assert "incomplete" in mlebench("export", log, "--out", out := tmp_path / "runs", fails=True)
    assert "Padded" in mlebench("export", log, "--out", out, "--pad-missing")
    assert f"{B} (error)" in mlebench("report", out, fails=True)
    assert report_dfs(out, pad_missing=True)["leaderboard"].low[0] == 50


def test_exporting_again_keeps_other_runs_and_replaces_only_when_asked(mlebench, logs, tmp_path):
    mlebench("export", logs, "--out", out := tmp_path / "runs")
    assert "--overwrite" in mlebench("export", logs / "a.eval", "--out", out, fails=True)
    mlebench("export", logs / "a.eval", "--out", out, "--overwrite", "--seeds", 1)
    assert len(index(out)) == 3 and report_dfs(out)["leaderboard"].seeds.tolist() == [1, 1]


def test_a_lost_file_stops_the_export_and_leaves_the_earlier_one(mlebench, logs, tmp_path):
    mlebench("export", logs, "--out", out := tmp_path / "runs")
    before = sorted(out.rglob("*"))
    next((logs / "artifacts").rglob("*.zst")).unlink()
    assert "MLEBENCH_ARTIFACTS" in mlebench("export", logs, "--out", out, "--overwrite", fails=True)
    assert sorted(out.rglob("*")) == before
    mlebench("export", logs, "--out", out, "--overwrite", "--no-submissions")
    assert not list(out.rglob("submission*"))
