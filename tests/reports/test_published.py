import hashlib
import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from mlebench_inspect.benchmark import catalog
from mlebench_inspect.reports import report_dfs
from mlebench_inspect.reports.read import published
from tests.support.logs import attempt, grid, write_log

FULL = catalog.split("full")
WON = {"Famou-Agent": [FULL[:30], FULL[:20]], "Disarray": [FULL[1:60]], "ML-Master-2.0": [FULL[3:9]]}
"""The medals of each seed in made-up reports. The last entry is found through the index."""


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A checkout of the reference with made-up reports, whose hashes take the place of the pinned ones."""
    files, index = {}, "experiment_id,run_group\n"
    for name, seeds in WON.items():
        for number, won in enumerate(seeds):
            group = (published.entry(name).run_groups or ["indexed"])[number]
            # The second seed lacks the first competition.
            reports = [attempt(each, 1, "gold" if each in won else "nothing").report for each in FULL[number:]]
            files[f"{group}/grading_report.json"] = json.dumps({"competition_reports": reports})
            index += f"{name},{group}\n"
    files["run_group_experiments.csv"] = index
    for name, content in files.items():
        (path := tmp_path / "mirror" / "runs" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    hashes = {name: hashlib.sha256(content.encode()).hexdigest() for name, content in files.items()}
    monkeypatch.setitem(published._facts(), "sha256", hashes)
    monkeypatch.setattr(published, "folder", lambda: tmp_path / "cache")
    monkeypatch.setenv("MLEBENCH_DOCUMENTS", str(tmp_path / "mirror"))
    return tmp_path / "mirror"


@pytest.fixture
def log(tmp_path):
    return write_log(tmp_path / "logs" / "a.eval", grid({FULL[0]: ["gold"], FULL[25]: ["gold"], FULL[70]: ["nothing"]}))


def test_the_rows_are_whole_and_their_reports_are_pinned(mlebench):
    groups = {name.partition("/")[0] for name in published._facts()["sha256"]}
    for each in published.entries():
        low, medium, high, whole = (mean for mean, _ in each.rates.values())
        assert (22 * low + 38 * medium + 15 * high) / 75 == pytest.approx(whole, abs=1)
        assert set(each.run_groups) <= groups and published.entry(each.name.upper()) == each
    (row,) = (" ".join(line.split()) for line in mlebench("published", "list").splitlines() if "Disarray" in line)
    assert row.endswith("77.78 ± 0.44 24 24 CPUs, 220 GB, 1 A100 2026-02-03 known leakage")


def test_an_entry_is_pulled_over_http_and_stands_on_the_competitions_of_the_run(mlebench, mirror, log, monkeypatch):
    assert "mlebench published pull 'Famou-Agent'" in mlebench("report", log, "--published", "famou-agent", fails=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=mirror)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("MLEBENCH_DOCUMENTS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.delenv("MLEBENCH_OFFLINE")
        assert mlebench("published", "pull", "Famou-Agent") == "Famou-Agent: 2 reports\n"
        server.shutdown()
    assert mlebench("published", "pull", "Famou-Agent") == "Famou-Agent: 2 reports\n"

    tables = report_dfs(log, published=["Famou-Agent"])
    entry = tables["rates"].iloc[1]
    assert (entry.run, round(entry.any_medal, 2)) == ("Famou-Agent (published)", 33.33)
    notes = " ".join(tables["notes"].note)
    assert all(part in notes for part in ("24 hours and 64 CPUs", "lack 1 attempt", "the leaderboard has 43.56"))
    assert "Not ranked" in mlebench("compare", log, "--published", "Famou-Agent")
    assert "leads by 33.33" in mlebench("compare", log, "--published", "Famou-Agent", "--allow-differences")


def test_runs_on_other_competitions_each_get_the_entry(as_json, mlebench, mirror, log):
    write_log(log.with_name("b.eval"), grid({FULL[25]: ["gold"]}), model="lab/large")
    mlebench("published", "pull", "Disarray")
    rates = {
        row["run"]: row["any_medal"]["mean"]
        for row in as_json("report", log.parent, "--published", "Disarray")["tables"]["rates"]
    }
    assert rates["Disarray (published, known leakage) beside lab/large + aide"] == 100
    assert rates["Disarray (published, known leakage) beside lab/small + aide"] == pytest.approx(100 / 3)
    assert len(as_json("compare", log.parent, "--published", "Disarray")["runs"]) == 3


def test_how_a_subset_ranks_the_entries(mlebench, mirror, log):
    assert "at least 3 entries" in mlebench("published", "rank", fails=True)
    assert "small (27) orders" in mlebench("published", "pull", *WON)
    # On all 75 the order is Disarray, Famou-Agent, ML-Master-2.0. These two competitions swap the first two.
    ranked = " ".join(mlebench("published", "rank", "-c", f"{FULL[0]},{FULL[1]}").split())
    assert "orders 2 of 3 pairs as all 75 do, and ties 0. Its rank correlation (Spearman) is 0.50 with all" in ranked
    assert "Among 3 published entries" in mlebench("report", log, "--published", "Disarray")
    assert "some, but not all" in mlebench("published", "rank", "--split", "dev", fails=True)


@pytest.mark.parametrize(
    ("content", "cause"), [("{}", "pinned SHA-256"), ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull")]
)
def test_a_wrong_file_is_refused_and_the_other_entries_are_fetched(mlebench, mirror, log, content, cause):
    next(mirror.glob("runs/disarray*/*")).write_text(content)
    error = mlebench("published", "pull", "Disarray", "Famou-Agent", fails=True)
    assert cause in error and "Not fetched: Disarray." in error
    assert "Famou-Agent (published)" in mlebench("report", log, "--published", "Famou-Agent")
    next(published.folder().glob("famou*/*")).write_text("{}")
    assert "are not here" in mlebench("report", log, "--published", "Famou-Agent", fails=True)


def test_a_name_that_is_not_one_entry_is_refused(mlebench, log):
    assert "Did you mean MLEvolve?" in mlebench("report", log, "--published", "MLEvolv", fails=True)
    assert "models-o1-preview-aide" in mlebench("report", log, "--published", "AIDE", fails=True)
