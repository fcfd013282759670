from itertools import permutations

import pytest

from mlebench_inspect.reports import attempts_df, report_dfs
from mlebench_inspect.reports.runs.run import CompetitionFacts, Outcome
from mlebench_inspect.reports.runs.seeds import seed_grid
from tests.support.logs import grid, write_log

A, B = "leaf-classification", "spooky-author-identification"


def placed(*launches, keep=None):
    """A launch is words such as `a2=7`: competition a, seed 2, score 7. Without a score it is an error."""

    def outcome(word):
        score = word[3:]
        return Outcome(
            CompetitionFacts(word[0]), None, "graded" if score else "error", score or None, seed=int(word[1])
        )

    found, _ = seed_grid([list(map(outcome, launch.split())) for launch in launches], keep)
    return " ".join(f"{name}{each.seed}={each.score or each.status}" for name, seeds in found.items() for each in seeds)


@pytest.mark.parametrize(
    ("shards", "expected"),
    [
        (["a1=1", "a2=2", "b1=3", "b2=4"], "a1=1 a2=2 b1=3 b2=4"),
        (["a1=1 b1=3", "a2=2 b2=4"], "a1=1 a2=2 b1=3 b2=4"),
        (["a1=1 a2=2", "b2=4", "b1=3"], "a1=1 a2=2 b1=3 b2=4"),
        (["a5=1 b5=3", "a7=2", "b7=4"], "a5=1 a7=2 b5=3 b7=4"),
        (["a1=1", "a2=2", "b2=4"], "a1=1 a2=2 b1=missing b2=4"),
        (["a1=1", "b2=4"], "a1=1 a2=missing b1=missing b2=4"),
        (["a1", "a2=2", "b1=3"], "a1=error a2=2 b1=3 b2=missing"),
    ],
)
def test_shards_give_the_same_grid_in_any_order(shards, expected):
    assert {placed(*order) for order in permutations(shards)} == {expected}


def test_shards_launched_again_are_further_seeds_in_any_order():
    found = {placed("a1=1 a2=2 b1=3 b2=4", *order) for order in permutations(["a1=5", "a2=6", "b1=7", "b2=8"])}
    assert found == {"a1=1 a2=2 a3=5 a4=6 b1=3 b2=4 b3=7 b4=8"}


@pytest.mark.parametrize(
    ("launches", "expected"),
    [
        (["a1=1 a2=2 b1 b2", "b2=4", "b1=3"], "a1=1 a2=2 b1=3 b2=4"),
        (["a1=1 a2=2 b1=3 b2", "b1=4"], "a1=1 a2=2 b1=3 b2=4"),
        (["a1=1 b1", "b1", "b1=3"], "a1=1 b1=3"),
        (["a1=1", "a2", "a2=2"], "a1=1 a2=2"),
        (["a1=1 b1=3", "a2 b2", "a2=2 b2=4"], "a1=1 a2=2 b1=3 b2=4"),
        (["a1=1 b1", "a1=2 b1=4"], "a1=1 a2=2 b1=error b2=4"),
        (["a1=1 b1=3", "b1=4"], "a1=1 a2=missing b1=3 b2=4"),
    ],
)
def test_a_repeat_fills_a_gap_but_never_replaces_a_result(launches, expected):
    assert placed(*launches) == expected


def test_the_first_seeds_are_those_with_the_lowest_numbers():
    assert placed("a7=2 b7", "a5=1 b5=3", keep=1) == "a5=1 b5=3"


@pytest.mark.parametrize("told_by", ["task_args", "metadata_of_samples"])
def test_seeds_come_from_first_seed_and_epoch(mlebench, tmp_path, told_by):
    def shard(name, first_seed, *results):
        write_log(tmp_path / f"{name}{first_seed}.eval", grid({name: results}), **{told_by: {"first_seed": first_seed}})

    shard(A, 3, "gold")
    shard(B, 4, "nothing")
    shard(A, 4, "nothing")
    assert f"seed 3 lacks 1 of 2: {B} (missing)" in mlebench("report", tmp_path, fails=True)
    shard(B, 3, "gold")
    tables = report_dfs(tmp_path)
    assert tables["rates"].iloc[0][["any_medal", "any_medal_se"]].tolist() == [50, 50]
    assert "The seeds are 3, 4." in tables["notes"].note.tolist()
    assert attempts_df(tmp_path, seeds=1)[["seed", "epoch", "any_medal"]].values.tolist() == [[3, 1, True]] * 2


def test_competitions_with_seeds_of_their_own_can_be_merged(mlebench, tmp_path):
    for name, first_seed, result in [(B, 12, "nothing"), (B, 11, "gold"), (A, 1, "gold"), (A, 2, "nothing")]:
        write_log(tmp_path / f"{first_seed}.eval", grid({name: [result]}), task_args={"first_seed": first_seed})
    assert "--merge first_seed" in mlebench("report", tmp_path, fails=True)
    assert attempts_df(tmp_path, merge=["first_seed"]).any_medal.tolist() == [True, False] * 2
