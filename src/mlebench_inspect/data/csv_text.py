"""The bytes of pandas' `to_csv`, made several times faster with Arrow."""

from collections.abc import Iterable
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_TEXT = pa.large_string()
_ROWS_AT_ONCE = 1 << 16


def write_csv(file: IO[bytes], blocks: Iterable[pd.DataFrame]) -> None:
    """Append blocks of rows with two or more columns, with the header if the file is still empty."""
    for block in blocks:
        if not file.tell():
            file.write(_lines(pd.DataFrame([block.columns])))
        for start in range(0, len(block), _ROWS_AT_ONCE):
            file.write(_lines(block.iloc[start : start + _ROWS_AT_ONCE]))


def _lines(rows: pd.DataFrame) -> pa.Buffer:
    *cells, last = (_cells(column).fill_null("") for _, column in rows.items())
    lines = pc.binary_join_element_wise(*cells, _joined(last, "\n"), pa.scalar(",", _TEXT))
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def _joined(*parts: pa.Array | str) -> pa.Array:
    typed = (pa.scalar(part, _TEXT) if isinstance(part, str) else part for part in (*parts, ""))
    return pc.binary_join_element_wise(*typed)


def _cells(column: pd.Series) -> pa.Array:
    if column.dtype == np.float64:
        return _floats(column.to_numpy())
    if column.dtype.kind in "iu":
        return pa.array(column).cast(_TEXT)
    if not isinstance(column.dtype, pd.StringDtype):
        column = pd.Series([str(value) for value in column.to_numpy()], column.index).mask(column.isna())
    text = pa.chunked_array(pa.array(column, _TEXT)).combine_chunks()
    # A lone carriage return is quoted as in current Pythons. Older ones left it bare, where it reads as a line's end.
    special = pc.match_substring_regex(text, '[",\r\n]')
    if not special.true_count:
        return text
    return pc.if_else(special, _joined('"', pc.replace_substring(text, '"', '""'), '"'), text)


def _floats(values: np.ndarray) -> pa.Array:
    """Arrow finds the same shortest digits as Python, but omits `.0` and turns to an exponent at other sizes."""
    text = pa.array(values, from_pandas=True).cast(_TEXT)
    text = pc.if_else(values == np.trunc(values), _joined(text, ".0"), text)
    size = np.abs(values)
    extreme = (size >= 1e10) | ((size < 1e-4) & (size > 0))
    return pc.replace_with_mask(text, extreme, pa.array([repr(value) for value in values[extreme].tolist()], _TEXT))
