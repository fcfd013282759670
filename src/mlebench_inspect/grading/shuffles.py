"""Undoing a shuffle of millions of short text ids, by sorting their hashes: several times faster than a hash table."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlebench_inspect.grading.threads import side_by_side

_LONGEST_ID_BYTES = 64
_BATCH = 1 << 15
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_LOW_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], np.uint64)


def unshuffle(submitted: pa.ChunkedArray, expected: pa.ChunkedArray) -> np.ndarray | None:
    """The rows that turn `submitted` into `expected`. `None` unless both are the same distinct short texts."""
    if len(submitted) != len(expected) or not all(map(_short_texts, (submitted, expected))):
        return None
    ours, theirs = side_by_side(_hash_order, (submitted, expected))
    if ours is None or theirs is None:
        return None
    rows = np.empty(len(expected), np.int64)
    rows[theirs] = ours
    # The hashes only propose the pairs.
    return rows if _same_once_moved(submitted.combine_chunks(), rows, expected) else None


def _same_once_moved(submitted: pa.Array, rows: np.ndarray, expected: pa.ChunkedArray) -> bool:
    def agrees(start: int) -> bool:
        part = slice(start, start + _BATCH)
        return pa.chunked_array([submitted.take(rows[part])]).equals(expected[part])

    return all(side_by_side(agrees, range(0, len(rows), _BATCH)))


def _short_texts(ids: pa.ChunkedArray) -> bool:
    texts = ids.type == pa.large_string() and not ids.null_count
    return texts and pc.max(pc.binary_length(ids)).as_py() <= _LONGEST_ID_BYTES


def _hash_order(ids: pa.ChunkedArray) -> np.ndarray | None:
    """The positions by rising hash; `None` if two hashes are equal."""
    batches = (chunk.slice(at, _BATCH) for chunk in ids.chunks for at in range(0, len(chunk), _BATCH))
    hashes = np.concatenate([_hashes(batch) for batch in batches])
    # `sort` is much faster than `argsort`, so each position rides in its hash's low bits.
    low = np.uint64(2 ** len(hashes).bit_length() - 1)
    packed = hashes & ~low
    packed |= np.arange(len(hashes), dtype=np.uint64)
    packed.sort()
    close = np.flatnonzero(packed[1:] ^ packed[:-1] <= low)
    packed &= low
    order, tied = packed.view(np.int64), np.union1d(close, close + 1)
    distinct, places = np.unique(hashes[order[tied]], return_index=True)
    if len(distinct) < len(tied):
        return None
    order[tied] = order[tied][places]
    return order


def _hashes(ids: pa.LargeStringArray) -> np.ndarray:
    offsets = np.frombuffer(ids.buffers()[1], np.int64)[ids.offset : ids.offset + len(ids) + 1]
    content = ids.buffers()[2][offsets[0] : offsets[-1]].to_pybytes() + bytes(_LONGEST_ID_BYTES)
    words_from: np.ndarray = np.ndarray(len(content) - 7, np.dtype("<u8"), content, strides=(1,))
    starts, lengths = offsets[:-1] - offsets[0], np.diff(offsets)
    hashes = np.zeros(len(ids), np.uint64)
    # From the back, so that words past an id's end leave its hash at 0, however long its neighbours are.
    for at in reversed(range(0, lengths.max(), 8)):
        hashes ^= words_from[starts + at] & _LOW_BYTES.take(lengths - at, mode="clip")
        hashes *= _MULTIPLIER
        hashes ^= hashes >> np.uint64(32)
        hashes *= _MULTIPLIER
    return hashes
