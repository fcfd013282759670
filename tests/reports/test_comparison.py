from itertools import product

import numpy as np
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
    assert 0 < pair["low"] < 75 < pair["high"] <= 100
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
        (range(4), 4, "too small to have seen any difference"),
        ([0], 1, "by 100"),
    ],
)
def test_thin_evidence_tells_nothing_apart(as_json, tmp_path, medals, competitions, words):
    write_run(tmp_path, "a", medals, competitions)
    write_run(tmp_path, "b", [], competitions)
    (finding,) = as_json("compare", tmp_path)["findings"]
    assert finding.startswith("The data cannot tell") and words in finding


def write_seeds(folder, name, seeds_with_medals, seeds=4, model="m", solver="aide", params=None, of=22, **changes):
    """On the first `of` competitions of Lite, from how many seeds win in each. In the rest none does."""
    counts = [*seeds_with_medals, *[0] * of]
    results = {each: ["gold"] * n + ["nothing"] * (seeds - n) for each, n in zip(LITE[:of], counts, strict=False)}
    attempts = grid(results, under=conditions(**changes))
    write_log(folder / f"{name}.eval", attempts, model=f"lab/{model}", solver=solver, params=params)


def test_a_treatment_is_ranked_on_these_competitions_in_medals_and_percentile(as_json, tmp_path):
    write_seeds(tmp_path, "control", [4] * 10)
    write_seeds(tmp_path, "treated", [4] * 12, added_instructions="Hint #1")
    result = as_json("compare", tmp_path)
    tables = result["tables"]
    for key in ("pairs", "percentile_pairs"):
        (pair,) = tables[key]
        assert "Hint #1" in pair["run"] and (pair["told_apart"], pair["more_seeds"]) == ("yes", None)
        assert pair["similar_low"] < 0 < pair["low"] < pair["difference"] < pair["high"] < pair["similar_high"]
    assert tables["pairs"][0]["difference"] == pytest.approx(200 / 22)
    assert {"any_medal", "percentile"} <= tables["standings"][0].keys() and "effects" not in tables
    (finding,) = result["findings"]
    assert finding.index("on these competitions") < finding.index("like these") < finding.index("In mean percentile")
    assert {"pairs", "any_medal_pairs"} <= comparison_dfs(tmp_path, measure="percentile").keys()


def test_cannot_tell_says_what_the_study_could_see_and_what_it_would_take(as_json, tmp_path):
    write_seeds(tmp_path, "a", [2] * 8, model="a")
    write_seeds(tmp_path, "b", [2] * 4 + [1] * 4, model="b")
    result = as_json("compare", tmp_path)
    (row,), (finding,) = result["tables"]["pairs"], result["findings"]
    assert row["told_apart"] == "no" and row["difference"] == pytest.approx(100 / 22)
    # By the textbook, from one seed's variances: 2.8 × √((55.1 + 48.2) / 4) = 14.2, and 2.8² × 103.3 / 4.55² = 39.
    assert 14.2 < row["detectable"] < 14.7 and 4 + row["more_seeds"] == 40
    assert f"could have seen a difference of {row['detectable']:.1f} points" in finding
    assert "would take 36 more seeds (40 for each run)" in finding


def test_the_pooled_errors_are_of_the_measure_that_is_compared(tmp_path):
    write_seeds(tmp_path, "a", [2] * 8, model="a")
    write_seeds(tmp_path, "b", [4] * 4, model="b")
    tables = comparison_dfs(tmp_path, measure="gold_medal")
    pooled = tables["pooled"].set_index("run").loc[tables["standings"].run]
    assert pooled.gold_medal.tolist() == tables["standings"].gold_medal.tolist()
    assert sorted(pooled.gold_medal_se) == pytest.approx([0, (8 * 100**2 / 3 / 4) ** 0.5 / 22])


def test_with_one_seed_the_wider_interval_stands_in(tmp_path):
    write_seeds(tmp_path, "a", [1] * 12, seeds=1, model="a")
    write_seeds(tmp_path, "b", [3] * 10, seeds=3, model="b")
    tables = comparison_dfs(tmp_path)
    pair = tables["pairs"].iloc[0]
    assert (pair.low, pair.high, pair.told_apart) == (pair.similar_low, pair.similar_high, "no")
    assert 1 <= pair.more_seeds <= 4 and tables["notes"].note.str.contains("needs two seeds").any()


def effects_of(folder, **options):
    effects = comparison_dfs(folder, **options).get("effects")
    return [] if effects is None else effects[["factor", "level", "against", "pairs"]].values.tolist()


def test_a_grid_gives_each_factors_effect_and_accounts_for_its_pairs(tmp_path):
    for model, solver, hint in product(("a", "b"), ("aide", "react"), (None, "Hint")):
        wins = [1 + 2 * (model == "b")] * 2 + [int(solver == "react"), 2 * bool(hint)]
        facts = {"solver_source": solver, "budget": Budget(seconds=86400, steps=len(solver)), "model_facts": model}
        name = f"{model}-{solver}-{hint}"
        write_seeds(tmp_path, name, wins, 3, model, solver, {f"of_{solver}": 1}, 4, added_instructions=hint, **facts)
    tables = comparison_dfs(tmp_path)
    effects = tables["effects"]
    assert effects_of(tmp_path) == [
        ["model", "lab/b", "lab/a", 4],
        ["scaffold", "react", "aide", 4],
        ["added instructions", "Hint", "not set", 4],
    ]
    assert effects.difference.tolist() == pytest.approx([400 / 12, 100 / 12, 200 / 12])
    assert effects.told_apart.tolist() == ["yes", "no", "no"] and len(tables["percentile_effects"]) == 3
    notes = tables["notes"].note
    assert notes[0].startswith("The effect of model, over 4 pairs") and notes.str.contains("the 28 pairs are").any()
    assert notes[1].startswith("The effect of solver, over 4 pairs")
    unsure = [note for note in notes if "cannot tell" in note]
    assert len(unsure) > 20 and all("have seen" in note and "seed" in note for note in unsure)

    two = [tmp_path / "b-aide-None.eval", tmp_path / "a-aide-None.eval"]
    alone = comparison_dfs(two)["pairs"].iloc[0]
    same_pair = np.isclose(tables["pairs"].difference, alone.difference)
    in_grid = tables["pairs"][same_pair].iloc[0]
    assert effects.high[0] - effects.low[0] < alone.high - alone.low < (in_grid.high - in_grid.low) / 1.4


def test_an_argument_of_every_scaffold_is_one_factor(tmp_path):
    for solver, heat in product(("aide", "mlab"), (1, 2)):
        source = f"{solver} {heat}"
        write_seeds(tmp_path, source, [heat], 2, solver=solver, params={"heat": heat}, of=1, solver_source=source)
    assert effects_of(tmp_path) == [["scaffold", "aide", "mlab", 2], ["heat", "2", "1", 2]]


def test_long_levels_are_shortened_and_stay_apart(tmp_path):
    for model, medals in product(("a", "b"), (1, 2)):
        prompt = "Think it over. " * 100 + str(medals)
        write_seeds(tmp_path, f"{model}{medals}", range(medals), 2, model, params={"prompt": prompt}, of=2)
    ((level, against),) = [each[1:3] for each in effects_of(tmp_path) if each[0] == "prompt"]
    assert level != against and "Think it over." in level and len(level) < 60


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        (lambda model, _: {"added_files": "Notes"} if model == "b" else {}, ["model and added files", "scaffold"]),
        (lambda *run: {"added_files": "Notes"} if run == ("b", "aide") else {}, []),
        (lambda *run: {"solver_source": "edited" if run == ("b", "aide") else run[1]}, []),
        (lambda model, _: {"network": model == "b"}, ["scaffold"]),
    ],
)
def test_no_effect_is_put_down_to_a_factor_that_did_not_change_alone(tmp_path, changed, expected):
    for run in product(("a", "b"), ("aide", "react")):
        write_seeds(tmp_path, "-".join(run), [1], 2, *run, of=1, **changed(*run))
    assert [factor for factor, *_ in effects_of(tmp_path)] == expected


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
