import pytest

from mlebench_inspect import place
from mlebench_inspect.benchmark import catalog
from mlebench_inspect.benchmark.catalog import all_competitions, find, split
from mlebench_inspect.competitions.registry import competition
from mlebench_inspect.errors import UnknownCompetitionError


def test_splits_have_the_papers_sizes():
    sizes = {"lite": 22, "low": 22, "medium": 38, "high": 15, "full": 75, "dev": 7, "all": 82, "system_card": 30}
    assert {name: len(split(name)) for name in sizes} == sizes
    assert round(sum(catalog.competition(each).size_gb for each in split("lite"))) == 158


def test_small_is_the_benchmarks_downloads_of_up_to_1_gb():
    small = split("small")
    assert (len(small), round(sum(catalog.competition(each).size_gb for each in small), 1)) == (27, 7.3)
    assert set(small) < set(split("full"))


def test_every_module_is_found_by_its_competitions_exact_id():
    assert all(catalog.competition(name) is declared for name, declared in all_competitions().items())
    assert not any(map(find, ["ai4code", "spaceship_titanic", "_species", "", "a.b"]))


@pytest.mark.parametrize(
    ("typed", "meant"), [("spooky", "spooky-author"), ("ai4code", "AI4Code"), ("spaceship-titanc", "spaceship-titanic")]
)
def test_a_mistyped_id_gets_a_suggestion(typed, meant):
    with pytest.raises(UnknownCompetitionError, match=f"Did you mean {meant}"):
        place(0.5, typed)


def test_a_mistyped_split_gets_a_suggestion():
    with pytest.raises(UnknownCompetitionError, match="Did you mean medium"):
        split("medum")


def test_every_competition_is_declared_with_a_brief_and_an_ordered_leaderboard():
    for name, facts in all_competitions().items():
        board = facts.leaderboard
        assert len(competition(name).brief.split()) > 15, name
        assert "kaggle" not in competition(name).brief.lower(), name
        thresholds = [board.median, board.bronze, board.silver, board.gold]
        assert thresholds == sorted(thresholds, reverse=board.lower_is_better), name
        assert place(board.gold, name).gold_medal or round(board.gold, 5) != board.gold, name
        assert not place(None, name).any_medal
