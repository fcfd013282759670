import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import train_test_split

from mlebench_inspect.data.splits import split_groups, split_list, split_sorted_groups
from mlebench_inspect.errors import PreparationError


@given(st.integers(5, 5000), st.sampled_from([0.1, 0.14, 0.19, 0.75, 3]), st.integers(0, 50))
def test_the_split_is_scikit_learns(count, test_size, seed):
    items = list(range(count))
    assert list(split_list(items, test_size, seed)) == train_test_split(items, test_size=test_size, random_state=seed)


@given(st.lists(st.integers(0, 9), max_size=40))
def test_groups_stay_together(groups):
    table = pd.DataFrame({"group": [*groups, 11, 10]})
    first_seen = train_test_split(table["group"].unique(), test_size=0.3, random_state=0)
    for part, values in zip(split_groups(table, "group", 0.3), first_seen, strict=True):
        assert part.equals(table[table["group"].isin(values)])
    ascending = train_test_split(sorted(set(table["group"])), test_size=0.3, random_state=0)
    for part, values in zip(split_sorted_groups(table, "group", 0.3), ascending, strict=True):
        assert part.equals(pd.concat(table[table["group"] == value] for value in values))


def test_too_few_items_are_refused():
    with pytest.raises(PreparationError, match="3 items cannot give 5"):
        split_list([1, 2, 3], 5)
