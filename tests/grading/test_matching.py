import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlebench_inspect.errors import InvalidSubmissionError
from mlebench_inspect.grading.matching import match_ids
from mlebench_inspect.grading.tables import answers_file, submission_file


def matched(folder, submitted, expected):
    for name, ids in (("submission.csv", submitted), ("answers.csv", expected)):
        (folder / name).write_text("id,y\n" + "".join(f"{each},0\n" for each in ids))
    ours, theirs = submission_file(folder / "submission.csv"), answers_file(folder / "answers.csv")
    rows = match_ids(ours.read(["id"]).first, theirs.read(["id"]).first)
    return list(range(len(expected))) if rows is None else rows.tolist()


@pytest.mark.parametrize("spelling", [["7", "13"], ["007", "+13"], ["7.0", "1.3e1"], [" 7", "13 "]])
def test_numeric_ids_match_as_numbers(tmp_path, spelling):
    assert matched(tmp_path, spelling, ["00013", "00007"]) == [1, 0]


def test_long_ids_keep_all_their_digits(tmp_path):
    ids = [2**62 + 1, 2**62]
    assert matched(tmp_path, ids[::-1], ids) == [1, 0]


@pytest.mark.parametrize(
    ("submitted", "expected", "message"),
    [
        (["7", "a"], ["007", "a"], "Line 2: .*No such id"),
        (["1", "2.5"], ["1", "2"], "Line 3: .*No such id"),
        (["1", "9" * 30], ["1", "2"], "Line 3: .*No such id"),
        (["1", "0x2"], ["1", "2"], "Line 3: .*number"),
        (["a", ""], ["a", "b"], "Line 3: .*needs an id"),
        (["a", "b", "a"], ["a", "b", "c"], "Line 4: .*repeated"),
        (["a", "b"], ["a", "b", "b"], "2 rows and needs 3.*'b'"),
    ],
)
def test_wrong_ids_are_refused(tmp_path, submitted, expected, message):
    with pytest.raises(InvalidSubmissionError, match=message):
        matched(tmp_path, submitted, expected)


@given(st.lists(st.sampled_from("abcdefg"), min_size=1, max_size=60), st.data())
def test_repeated_ids_meet_as_they_do_when_pandas_sorts_both(tmp_path, expected, data):
    submitted = data.draw(st.permutations(expected))
    ours, theirs = (pd.Series(ids, dtype=object).sort_values().index for ids in (submitted, expected))
    rows = matched(tmp_path, submitted, expected)
    assert [rows[row] for row in theirs] == list(ours)
