import pyarrow as pa
import pytest

from mlebench_inspect.errors import InvalidSubmissionError
from mlebench_inspect.grading.columns import Column, Origin
from mlebench_inspect.grading.tables import Table
from mlebench_inspect.grading.text_cells import MAX_WORDS_BYTES, any_text, phrases, worded_phrases

FOUR_ROW_BLOCKS = 2**17  # the width at which pandas types four rows at a time


def table(cells, width=2):
    origin = Origin(lambda row: row + 2, InvalidSubmissionError, width)
    return Table({"text": Column("text", pa.chunked_array([cells], pa.large_string()), origin)})


@pytest.mark.parametrize(
    ("cells", "seen"),
    [
        (["07", "1", "2", "3", "07", "a b"], ["7", "1", "2", "3", "07", "a b"]),
        (["07", None, "2", "3", "07", "a b"], ["7.0", "nan", "2.0", "3.0", "07", "a b"]),
        (["07", "1", "2", "3", None, "4"], ["7.0", "1.0", "2.0", "3.0", "nan", "4.0"]),
        (["9" * 5000], ["9" * 5000]),
    ],
)
def test_a_block_of_numbers_is_printed_as_pandas_typed_it(cells, seen):
    predicted = table(cells, FOUR_ROW_BLOCKS).take(slice(None, None, -1))
    assert any_text(predicted, table(["a"]))[1].to_pylist() == seen[::-1]


def test_a_block_of_numbers_is_not_words():
    with pytest.raises(InvalidSubmissionError, match="must hold text"):
        worded_phrases(table(["a", "b", "c", "d", "5"], FOUR_ROW_BLOCKS), table(["a"]))


def test_a_huge_cell_is_refused_before_it_is_cut_into_words():
    with pytest.raises(InvalidSubmissionError, match=r"Line 3: .* at most 1,048,576 bytes"):
        phrases(table([None, "a " * MAX_WORDS_BYTES]), table(["a", "b"]))
