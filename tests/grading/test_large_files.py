"""The faster ways to parse a file must give what the general way gives."""

import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mlebench_inspect.errors import InvalidSubmissionError
from mlebench_inspect.grading import tables
from mlebench_inspect.grading.tables import submission_file

NUMBERS = "x,y\na,0.5\nb,1.50\nc,2\n"
CELLS = ["0.1", "1e-400", "1e400", "-0.0", "+4", " 5", "6\t", ".5", "5.", "1E3", "0.30000000000000004", "9" * 30]
ODD_CELLS = ["", "NA", " nan", "NAN", "inf", "True", "x", "0x1F", "1_0", "1,2", "1\n", "1\n \n", "1\r", "\x0c1", "1d2"]


def outcome(path, use, *, large, as_text=False):
    with pytest.MonkeyPatch.context() as patch:
        if as_text:
            patch.setattr(tables.CsvFile, "_parse_with_numbers", lambda *_: None)
        patch.setattr(tables, "_LARGE_FILE_BYTES", 0 if large else 2**40)
        patch.setattr(tables, "_BLOCK_BYTES", 48)
        try:
            return repr(use(submission_file(path).read(["x", "y"])))
        except InvalidSubmissionError as refusal:
            return str(refusal)


USES = [
    lambda table: table["y"].numbers().tolist(),
    lambda table: table["y"].numbers(0, 2).tolist(),
    lambda table: table["y"].floats().tolist(),
    lambda table: table["y"].take(slice(None, None, -2)).whole_numbers().tolist(),
    lambda table: [(column.kind, column.cells.to_pylist(), column.rendered().to_pylist()) for column in table],
]


def test_decimals_are_parsed_straight_to_numbers_and_keep_their_text(tmp_path):
    (path := tmp_path / "table.csv").write_text(NUMBERS)
    seen = outcome(path, lambda table: (table["y"].parsed.type, table["y"].texts()), large=True)
    assert seen == repr((pa.float64(), ["0.5", "1.50", "2"]))


@settings(max_examples=60)
@given(
    st.sampled_from(["", "\ufeff", "\n", " \n"]),
    st.sampled_from([NUMBERS, "x,y\n007,1\n8,-0\n"]),
    st.lists(st.sampled_from(CELLS), max_size=4),
    st.lists(st.sampled_from(ODD_CELLS), max_size=1),
)
def test_numbers_and_complaints_are_the_same(tmp_path, start, first, cells, odd):
    opening = first + "9,1\n" * 20
    (path := tmp_path / "table.csv").write_text(start + opening + "".join(f"5,{cell}\n" for cell in cells + odd))
    for use in USES:
        expected = outcome(path, use, large=False, as_text=True)
        assert outcome(path, use, large=True) == expected
        assert outcome(path, use, large=False) == expected


@settings(max_examples=150)
@example(['"a\n1,b"'] * 12, "\n")
@given(st.lists(st.sampled_from(["a", '"a"', '"a,b"', '"a\n1,b"', '"\n"', 'a"b', '""""', '"a', "a\r1,b"])), st.just(""))
def test_quoted_cells_are_the_same_wherever_a_block_ends(tmp_path, cells, end):
    (path := tmp_path / "table.csv").write_text("\n".join(['"x",y', *(f"1,{cell}" for cell in cells)]) + end)
    assert outcome(path, USES[-1], large=True) == outcome(path, USES[-1], large=False, as_text=True)
