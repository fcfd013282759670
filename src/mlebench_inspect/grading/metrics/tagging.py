"""Metrics for items that have several labels each."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from mlebench_inspect.grading import compute as pc
from mlebench_inspect.grading.metrics import SHARE, metric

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


def _vocabulary(*columns: pa.ChunkedArray) -> pa.Array:
    lists = pa.chunked_array([chunk for column in columns for chunk in column.cast(pa.large_string()).chunks])
    words = pc.unique(pc.list_flatten(pc.utf8_split_whitespace(lists)))
    return words.filter(pc.not_equal(words, ""))


def _tag_counts(
    truth: pa.ChunkedArray, predicted: pa.ChunkedArray, only: pa.Array | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the number of tags that both sides have, and the sum of the two sides' numbers of tags.

    Each cell is a set of tags separated by white space. If `only` is given, other tags are dropped.
    """
    hits, tags = np.zeros((2, len(truth)), np.int64)
    for rows in _batches(predicted):
        vocabulary = _vocabulary(truth[rows], predicted[rows]) if only is None else only
        true, guessed = _tag_codes(truth[rows], vocabulary), _tag_codes(predicted[rows], vocabulary)
        shared = np.intersect1d(true, guessed, assume_unique=True)
        for counts, codes in ((hits, shared), (tags, np.append(true, guessed))):
            counts[rows] = np.bincount(codes // max(len(vocabulary), 1), minlength=rows.stop - rows.start)
    return hits, tags


def _pooled_f1(hits: np.ndarray, tags: np.ndarray) -> float:
    return 2 * hits.sum() / tags.sum() if hits.any() else 0


@metric("micro F1", SHARE)
def micro_f1(truth: pa.ChunkedArray, predicted: pa.ChunkedArray) -> float:
    """The reference's F1 of all rows' tags together, in which a tag that no answer has is dropped at no cost."""
    return _pooled_f1(*_tag_counts(truth, predicted, only=_vocabulary(truth)))


@metric("micro F1", SHARE)
def strict_micro_f1(truth: pa.ChunkedArray, predicted: pa.ChunkedArray) -> float:
    """F1 of all rows' tags together, in which every wrong tag costs."""
    return _pooled_f1(*_tag_counts(truth, predicted))


@metric("the mean of each row's F1", SHARE)
def mean_f1(truth: pa.ChunkedArray, predicted: pa.ChunkedArray) -> float:
    """Kaggle's Mean F-Score, in which every wrong tag costs. A row without a tag on either side scores 1."""
    hits, tags = _tag_counts(truth, predicted)
    return float(np.mean(np.where(tags == 0, 1, 2 * hits / np.maximum(tags, 1))))


@metric("label-weighted label-ranking average precision", SHARE)
def lwlrap(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The mean, over all true labels, of the precision among the classes scored at least as high in that row."""
    rows, classes = np.nonzero(truth)
    at_least = predicted[rows] >= predicted[rows, classes, np.newaxis]
    return np.mean((at_least * truth[rows]).sum(axis=1) / at_least.sum(axis=1)) if len(rows) else np.nan
