"""Metrics for items that have several labels each."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlebench_inspect.grading.metrics import metric

_BATCH_BYTES = 8 << 20


def _tag_codes(lists: pa.ChunkedArray, vocabulary: pa.Array) -> np.ndarray:
    """One number for each distinct pair of a row and a tag of the vocabulary."""
    split = pc.utf8_split_whitespace(lists.combine_chunks())
    tags = pc.index_in(split.flatten(), vocabulary).fill_null(-1).to_numpy()
    codes = pc.list_parent_indices(split).to_numpy() * len(vocabulary) + tags
    return pc.unique(pa.array(codes[tags >= 0])).to_numpy()


def _batches(lists: pa.ChunkedArray) -> Iterator[slice]:
    """Runs of rows with a bounded amount of text, because split text takes many times its own size."""
    batch = np.cumsum(pc.binary_length(lists).to_numpy()) // _BATCH_BYTES
    starts = np.flatnonzero(np.diff(batch, prepend=-1)).tolist()
    return (slice(start, stop) for start, stop in pairwise([*starts, len(lists)]))


@metric("micro F1")
def micro_f1(truth: pa.ChunkedArray, predicted: pa.ChunkedArray) -> float:
    """Each cell is a set of tags separated by white space. A tag that no answer has is dropped at no cost."""
    words = pc.unique(pc.list_flatten(pc.utf8_split_whitespace(truth)))
    vocabulary = words.filter(pc.not_equal(words, ""))
    hits = tags = 0
    for rows in _batches(predicted):
        true, guessed = _tag_codes(truth[rows], vocabulary), _tag_codes(predicted[rows], vocabulary)
        hits += len(np.intersect1d(true, guessed, assume_unique=True))
        tags += len(true) + len(guessed)
    return 2 * hits / tags if hits else 0


@metric("label-weighted label-ranking average precision")
def lwlrap(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The mean, over all true labels, of the precision among the classes scored at least as high in that row."""
    rows, classes = np.nonzero(truth)
    at_least = predicted[rows] >= predicted[rows, classes, np.newaxis]
    return np.mean((at_least * truth[rows]).sum(axis=1) / at_least.sum(axis=1)) if len(rows) else np.nan
