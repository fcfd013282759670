"""Pairing a submission's rows with the answers' by id."""

from decimal import Decimal

import numpy as np
import pyarrow as pa

from mlebench_inspect.errors import InvalidSubmissionError
from mlebench_inspect.grading import compute as pc
from mlebench_inspect.grading.columns import Column, quoted
from mlebench_inspect.grading.shuffles import unshuffle

_SEE_SAMPLE = "Use the ids of the sample submission."


def comparable_ids(submitted: Column, expected: Column) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
    """Both sets of ids as numbers where the answers' are numbers (`007`, `7` and `7.0` are one id), else as text."""
    submitted.require_filled("Every row needs an id.")
    if expected.kind != "integer":
        return submitted.cells, expected.cells
    if submitted.kind != "integer":
        values = submitted.floats(truth_words=False)
        submitted.refuse_where((values != np.trunc(values)) | ~(np.abs(values) < 2.0**63), f"No such id. {_SEE_SAMPLE}")
        return pa.chunked_array([values.astype(np.int64)]), _integers(expected)
    return _integers(submitted), _integers(expected)


def _integers(column: Column) -> pa.ChunkedArray:
    try:
        return column.cells.cast(pa.int64())
    except pa.ArrowInvalid:
        values = [Decimal(cell) for cell in column.texts()]
        column.refuse_where(np.array([abs(value) >= 2**63 for value in values]), f"No such id. {_SEE_SAMPLE}")
        return pa.chunked_array([[int(value) for value in values]], pa.int64())


def match_ids(submitted: Column, expected: Column) -> np.ndarray | None:
    """For each row of the answers, the submission's row; `None` where the two are in the same order already.

    Every id must occur as often as in the answers. Messages name ids, which the sample submission has made public.
    """
    if submitted.cells.equals(expected.cells):
        return None
    ours, theirs = comparable_ids(submitted, expected)
    if ours.equals(theirs):
        return None
    if (unshuffled := unshuffle(ours, theirs, expected.cached)) is not None:
        return unshuffled
    # One pass numbers the answers' distinct ids from 0; a later number is an id that they do not have.
    encoded = pa.chunked_array(theirs.chunks + ours.chunks, theirs.type).dictionary_encode(null_encoding="encode")
    codes = np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks])
    their_codes, our_codes = codes[: len(theirs)], codes[len(theirs) :]
    wanted = np.bincount(their_codes)
    submitted.refuse_where(our_codes >= len(wanted), f"No such id is in the test set. {_SEE_SAMPLE}")
    given = np.bincount(our_codes, minlength=len(wanted))
    if len(surplus := np.flatnonzero(given > wanted)):
        code = surplus[0]
        submitted.refuse(
            np.flatnonzero(our_codes == code)[wanted[code]],
            f"This id is repeated: it has {given[code]} rows and needs {wanted[code]}.",
        )
    if len(lacking := np.flatnonzero(given < wanted)):
        example = expected.cells[int(np.argmax(their_codes == lacking[0]))].as_py()
        raise InvalidSubmissionError(
            f"The file has {len(ours):,} rows and needs {len(theirs):,}. "
            f"Rows are missing, for example for {expected.name} {quoted(example or '')}. {_SEE_SAMPLE}"
        )
    rows = np.empty(len(theirs), np.int64)
    if len(wanted) == len(theirs):
        rows[our_codes] = np.arange(len(ours))
    else:
        rows[_reference_order(theirs)] = _reference_order(ours)
    return rows


def pair_in_order(submitted: pa.ChunkedArray, expected: pa.ChunkedArray) -> np.ndarray:
    """For each row of the answers, the submission's row, once both are sorted by id with repeats left in order."""
    rows = np.empty(len(expected), np.int64)
    rows[pc.sort_indices(expected).to_numpy()] = pc.sort_indices(submitted).to_numpy()
    return rows


def _reference_order(ids: pa.ChunkedArray) -> np.ndarray:
    """Where ids repeat, the reference's sort decides which rows meet. On text that sort is unstable but repeatable."""
    if pa.types.is_integer(ids.type):
        return pc.sort_indices(ids).to_numpy()
    return np.argsort(np.array(ids.to_pylist(), dtype=object), kind="quicksort")
