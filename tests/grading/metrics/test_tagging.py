from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlebench_inspect.grading.metrics import tagging

cells = st.text("ab7é, \t\n\x1f\xa0\u2003\u200b", max_size=12)


def column(texts):
    return pa.chunked_array([texts[:1], texts[1:]], pa.large_string())


@given(st.lists(st.tuples(cells, cells), min_size=1), st.integers(1, 60))
def test_micro_f1_agrees_with_sets_in_batches_of_any_size(rows, batch_bytes):
    truth, predicted = zip(*rows, strict=True)
    vocabulary = set(" ".join(truth).split())
    pairs = [(set(true.split()), set(guessed.split()) & vocabulary) for true, guessed in rows]
    hits = sum(len(true & guessed) for true, guessed in pairs)
    tags = sum(len(true) + len(guessed) for true, guessed in pairs)
    with patch.object(tagging, "_BATCH_BYTES", batch_bytes):
        assert tagging.micro_f1(column(truth), column(predicted)) == pytest.approx(2 * hits / max(tags, 1))


@given(st.integers(0, 999))
def test_lwlrap_agrees_with_scikit_learn(seed):
    from sklearn.metrics import label_ranking_average_precision_score

    draw = np.random.default_rng(seed)
    truth, predicted = (draw.random((12, 6)) < 0.3).astype(float), draw.integers(-2, 3, (12, 6)).astype(float)
    expected = label_ranking_average_precision_score(truth, predicted, sample_weight=truth.sum(axis=1))
    assert tagging.lwlrap(truth, predicted) == pytest.approx(expected)
