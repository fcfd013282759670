"""NumPy files of several gigabytes, held in memory once at most."""

from typing import IO

import numpy as np
from numpy.lib import format as npy

_BLOCK_BYTES = 16 << 20


def row_count(file: IO[bytes]) -> int:
    """From the header alone."""
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    return read_header(file)[0][0]


def write_rows(file: IO[bytes], array: np.ndarray, rows: np.ndarray) -> None:
    """The bytes of `np.save(file, array[rows])` in C order, without building that array."""
    shape = (len(rows), *array.shape[1:])
    npy.write_array_header_1_0(file, {"descr": npy.dtype_to_descr(array.dtype), "fortran_order": False, "shape": shape})
    step = _BLOCK_BYTES // max(array[:1].nbytes, 1) + 1
    for start in range(0, len(rows), step):
        file.write(array[rows[start : start + step]].tobytes())
