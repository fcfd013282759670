import io
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlebench_inspect.data import arrays


@given(
    st.sampled_from(["<f8", "<f4", ">i2", "<U2"]),
    st.sampled_from([(9,), (9, 4)]),
    st.sampled_from("CF"),
    st.lists(st.integers(0, 8)),
    st.integers(1, 100),
)
def test_rows_are_written_as_numpy_saves_them(dtype, shape, order, rows, block_bytes):
    array = np.arange(np.prod(shape)).reshape(shape).astype(dtype, order=order)
    ours, theirs = io.BytesIO(), io.BytesIO()
    with patch.object(arrays, "_BLOCK_BYTES", block_bytes):
        arrays.write_rows(ours, array, np.array(rows, dtype=int))
    np.save(theirs, np.ascontiguousarray(array[rows]))
    assert ours.getvalue() == theirs.getvalue()


@pytest.mark.parametrize("version", [(1, 0), (2, 0)])
def test_the_row_count_needs_only_the_header(version):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.zeros((70, 3)), version)
    assert arrays.row_count(io.BytesIO(file.getvalue()[:128])) == 70
