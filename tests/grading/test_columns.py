import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from mlebench_inspect.errors import InvalidSubmissionError
from mlebench_inspect.grading.columns import Column, Origin


@given(st.lists(st.lists(st.none() | st.floats(allow_nan=False), max_size=5), max_size=5), st.randoms())
def test_every_number_lands_in_its_row_however_the_column_is_chunked(chunks, random):
    texts = [
        pa.array([None, *(None if each is None else repr(each) for each in chunk)], "large_string") for chunk in chunks
    ]
    cells = pa.chunked_array([chunk[1:] for chunk in texts], pa.large_string())
    column = Column("value", cells, Origin(lambda row: row + 2, InvalidSubmissionError))
    expected = np.array([each for chunk in chunks for each in chunk], dtype=float)
    np.testing.assert_array_equal(column.floats(), expected)
    rows = np.array(random.sample(range(len(expected)), len(expected)), dtype=int)
    np.testing.assert_array_equal(column.take(rows).floats(), expected[rows])
