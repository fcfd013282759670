import pytest

from mlebench_inspect.attempts.conditions import Budget, Hardware
from mlebench_inspect.benchmark import catalog
from mlebench_inspect.reports import comparison_dfs
from tests.support.logs import conditions, grid, write_log

LITE = catalog.split("lite")


def write_run(folder, model, medals, competitions=12, seeds=1, solver="aide", **fields):
    results = {name: ["gold" if n in medals else "nothing"] * seeds for n, name in enumerate(LITE[:competitions])}
    write_log(folder / f"{model}.eval", grid(results, **fields), model=f"lab/{model}", solver=solver)


def test_a_clear_lead_and_the_competitions_that_make_it(as_json, tmp_path):
    write_run(tmp_path, "a", [0, 11])
    write_run(tmp_path, "b", range(11), seeds=2)
    result = as_json("compare", tmp_path)
    (pair,) = result["tables"]["pairs"]
    assert (pair["run"], pair["difference"], pair["told_apart"]) == ("lab/b + aide", pytest.approx(75), "yes")
    assert 0 < pair["low"] < 75 < pair["high"] < 100
    assert result["findings"][0].startswith(
        "The data can tell these runs apart: lab/b + aide leads lab/a + aide by 75.00"
    )
    points = {row["competition_id"]: row["points"] for row in result["tables"]["competitions"]}
    assert LITE[0] not in points and points[LITE[11]] < 0 and sum(points.values()) == pytest.approx(75)
    assert [(row["rank"], row["run"]) for row in result["tables"]["standings"]] == [
        (1, "lab/b + aide"),
        (2, "lab/a + aide"),
    ]


@pytest.mark.parametrize(
    ("medals", "competitions", "words"),
    [
        ([], 12, "they are level"),
        ([0], 12, "leads by 8.33"),
        (range(4), 4, "too few attempts differ"),
        ([0], 1, "by 100"),
    ],
)
def test_thin_evidence_tells_nothing_apart(as_json, tmp_path, medals, competitions, words):
    write_run(tmp_path, "a", medals, competitions)
    write_run(tmp_path, "b", [], competitions)
    (finding,) = as_json("compare", tmp_path)["findings"]
    assert finding.startswith("The data cannot tell") and words in finding


def test_the_leader_depends_on_the_budget(mlebench, tmp_path):
    write_run(tmp_path, "quick", range(3), history=[(1, "bronze")])
    write_run(tmp_path, "slow", range(12))
    leaders = [comparison_dfs(tmp_path, at=at)["pairs"].run[0] for at in ("2h", "200k-tokens", "2usd", "10h", None)]
    assert leaders == ["lab/quick + aide"] * 3 + ["lab/slow + aide"] * 2
    assert "not the same as a run that was told that budget" in " ".join(
        mlebench("compare", tmp_path, "--at", "2h").split()
    )
    assert "was allowed only 24 h" in mlebench("compare", tmp_path, "--at", "30h")


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"budget": Budget(seconds=3600)}, "time limit"),
        ({"budget": Budget(seconds=86400, tokens=1000)}, "token limit"),
        ({"budget": Budget(seconds=86400, usd=5)}, "cost limit"),
        ({"budget": Budget(seconds=86400, steps=5)}, "scaffold's steps"),
        ({"budget": Budget(seconds=86400, other={"message": 9})}, "message limit"),
        ({"hardware": Hardware(cpus=36, memory_gb=440, gpus=1, gpu_model="H100")}, "hardware"),
        ({"network": True}, "network"),
        ({"data_fingerprint": "beef"}, "data fingerprint"),
        ({"description": "obfuscated"}, "description"),
        ({"edition": "sealed"}, "edition"),
    ],
)
def test_unlike_runs_are_named_and_ranked_only_when_asked(as_json, tmp_path, change, name):
    write_run(tmp_path, "a", [], competitions=2)
    write_run(tmp_path, "b", [0], competitions=2, under=conditions(**change))
    held = as_json("compare", tmp_path, "--at", "30min")
    assert held["findings"][0].startswith(f"Not ranked: these runs differ in {name}.")
    assert {row["setting"] for row in held["tables"]["differences"]} == {name}
    assert "pairs" not in held["tables"] and "rank" not in held["tables"]["standings"][0]
    ranked = as_json("compare", tmp_path, "--allow-differences")
    assert name in ranked["findings"][0] and ranked["tables"]["pairs"][0]["difference"] == 50


def test_each_scaffolds_own_steps_are_named_but_bar_nothing(tmp_path):
    write_run(tmp_path, "a", [], under=conditions(budget=Budget(seconds=86400, steps=500)))
    write_run(tmp_path, "b", [0], solver="react")
    tables = comparison_dfs(tmp_path)
    assert tables["differences"].value.tolist() == ["500", "not set"] and len(tables["pairs"]) == 1


def test_alike_runs_are_paired_beside_an_unlike_one(tmp_path):
    write_run(tmp_path, "a", [])
    write_run(tmp_path, "b", [0])
    write_run(tmp_path, "c", [0, 1], under=conditions(network=True))
    assert comparison_dfs(tmp_path)["pairs"][["run", "against"]].values.tolist() == [["lab/b + aide", "lab/a + aide"]]


def test_only_shared_competitions_are_compared(tmp_path):
    write_run(tmp_path, "a", [0], competitions=2)
    write_run(tmp_path, "b", [2], competitions=3)
    tables = comparison_dfs(tmp_path, measure="gold_medal")
    assert tables["standings"].gold_medal.tolist() == [50, 0]
    assert tables["notes"].note.str.contains(f"not {LITE[2]}").any()


def test_what_cannot_be_compared(mlebench, tmp_path):
    write_run(tmp_path, "a", [0])
    assert "only one run" in mlebench("compare", tmp_path, fails=True)
    write_log(tmp_path / "practice.eval", grid({"practice-wine": ["gold"]}))
    assert "No competition is in all" in mlebench("compare", tmp_path, fails=True)
