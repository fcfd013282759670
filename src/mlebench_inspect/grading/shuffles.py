"""Undoing a shuffle of millions of short text ids, by sorting their hashes: several times faster than a hash table.

Each id is padded with zeros to a key of whole 64-bit words. No CSV file that we accept has a NUL byte, so two ids are
equal if their keys are.
"""

from itertools import accumulate

import numpy as np
import pyarrow as pa

from mlebench_inspect.grading import compute as pc
from mlebench_inspect.grading.cache import Cached, uncached
from mlebench_inspect.grading.threads import pooled_array, side_by_side

_LONGEST_ID_BYTES = 64
_BATCH = 1 << 15
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def unshuffle(submitted: pa.ChunkedArray, expected: pa.ChunkedArray, cached: Cached = uncached) -> np.ndarray | None:
    """The rows that turn `submitted` into `expected`. `None` unless both are the same distinct short texts.

    `cached` keeps the part of the work that depends on `expected` alone.
    """
    if len(submitted) != len(expected) or (words := _words_needed(submitted)) is None:
        return None
    index = cached("index", lambda: _index(expected))
    if not index.num_columns:
        return None
    their_keys = np.frombuffer(index["keys"].chunk(0).buffers()[2], np.uint64).reshape(len(expected), -1)
    ranks = np.frombuffer(index["ranks"].chunk(0).buffers()[2], np.uint32)
    if words != their_keys.shape[1]:
        return None
    our_keys, order = _keys_and_order(submitted, words)
    if order is None:
        return None
    rows = pooled_array(len(expected), np.int64)

    def pair(start: int) -> bool:
        part = slice(start, start + _BATCH)
        rows[part] = order.take(ranks[part])
        # The hashes only propose the pairs.
        return np.array_equal(our_keys.take(rows[part], axis=0), their_keys[part])

    return rows if all(side_by_side(pair, range(0, len(rows), _BATCH))) else None


def _index(ids: pa.ChunkedArray) -> pa.Table:
    """Each id's key and its rank by hash, as the bytes of two arrays. It has no columns where the ids do not suit."""
    if (words := _words_needed(ids)) is None:
        return pa.Table.from_arrays([], [])
    keys, order = _keys_and_order(ids, words)
    if order is None:
        return pa.Table.from_arrays([], [])
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order), dtype=order.dtype)
    return pa.Table.from_arrays([_as_one_cell(keys), _as_one_cell(ranks)], ["keys", "ranks"])


def _as_one_cell(values: np.ndarray) -> pa.Array:
    offsets = np.array([0, values.nbytes], np.int64)
    return pa.Array.from_buffers(pa.large_binary(), 1, [None, pa.py_buffer(offsets), pa.py_buffer(values)])


def _words_needed(ids: pa.ChunkedArray) -> int | None:
    """The length of a key. `None` unless the ids are short texts, none of them missing."""
    if ids.type != pa.large_string() or ids.null_count:
        return None
    longest = max(pc.max(pc.binary_length(chunk)).as_py() or 0 for chunk in ids.chunks)
    return -(-longest // 8) if 0 < longest <= _LONGEST_ID_BYTES else None


def _keys_and_order(ids: pa.ChunkedArray, words: int) -> tuple[np.ndarray, np.ndarray | None]:
    """The ids' keys, and their positions by rising hash. The positions are `None` if two hashes are equal."""
    keys = pooled_array(len(ids) * words, np.uint64).reshape(-1, words)
    packed = pooled_array(len(ids), np.uint64)
    low = np.uint64(2 ** len(ids).bit_length() - 1)

    def fill(batch: tuple[pa.Array, int]) -> None:
        start, end = batch[1] - len(batch[0]), batch[1]
        _write_keys(batch[0], keys[start:end])
        # `sort` is much faster than `argsort`, so each position rides in its hash's low bits.
        packed[start:end] = _hashes(keys[start:end]) & ~low | np.arange(start, end, dtype=np.uint64)

    def ties(start: int) -> np.ndarray:
        part = packed[start : start + _BATCH + 1]
        return start + np.flatnonzero(part[1:] ^ part[:-1] <= low)

    batches = [chunk.slice(at, _BATCH) for chunk in ids.chunks for at in range(0, len(chunk), _BATCH)]
    side_by_side(fill, list(zip(batches, accumulate(map(len, batches)), strict=True)))
    packed.sort()
    close = np.concatenate([ties(start) for start in range(0, len(ids), _BATCH)])
    tied = np.union1d(close, close + 1)
    order = pooled_array(len(ids), np.uint32)
    np.bitwise_and(packed, low, out=order, casting="unsafe")
    distinct, places = np.unique(_hashes(keys[order[tied]]), return_index=True)
    if len(distinct) < len(tied):
        return keys, None
    order[tied] = order[tied][places]
    return keys, order


def _write_keys(ids: pa.LargeStringArray, keys: np.ndarray) -> None:
    size = 8 * keys.shape[1]
    offsets = np.frombuffer(ids.buffers()[1], np.int64)[ids.offset : ids.offset + len(ids) + 1]
    content = ids.buffers()[2][offsets[0] : offsets[-1]].to_pybytes() + bytes(size)
    from_each_byte: np.ndarray = np.ndarray(len(content) - size + 1, f"V{size}", content, strides=(1,))
    with_what_follows = from_each_byte[offsets[:-1] - offsets[0]].view(np.uint64).reshape(keys.shape)
    masks = (255 * np.tri(size + 1, size, -1, np.uint8)).view(np.uint64)  # row n keeps the first n bytes
    np.bitwise_and(with_what_follows, masks.take(np.diff(offsets), axis=0), out=keys)


def _hashes(keys: np.ndarray) -> np.ndarray:
    hashes = np.zeros(len(keys), np.uint64)
    for word in keys.T:
        hashes ^= word
        hashes *= _MULTIPLIER
        hashes ^= hashes >> np.uint64(32)
        hashes *= _MULTIPLIER
    return hashes
