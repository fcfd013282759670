"""Metrics of predicted text."""

from collections.abc import Collection, Hashable, Sequence

import numpy as np
import pyarrow as pa

from mlebench_inspect.grading import compute as pc
from mlebench_inspect.grading.metrics import LOSS, SHARE, Metric, metric


@metric("accuracy", SHARE)
def exact_match(truth: pa.ChunkedArray, predicted: pa.ChunkedArray) -> float:
    return pc.sum(pc.equal(truth, predicted)).as_py() / len(truth)


@metric("accuracy", SHARE)
def accepted_share(accepted: Sequence[Collection[Hashable]], predicted: Sequence[Hashable]) -> float:
    """Each row has several right answers, and any of them will do."""
    return float(np.mean([guess in answers for answers, guess in zip(accepted, predicted, strict=True)]))


@metric("micro F1", SHARE)
def accepted_f1(accepted: Sequence[Collection[Hashable]], predicted: Sequence[Hashable]) -> float:
    """F1 over rows that each have several right answers. The empty text is no answer, and earns nothing.

    As Kaggle defines it, a wrong answer is a false positive only, and a false negative is a row that is left blank
    although it has an answer.
    """
    right = [guess for answers, guess in zip(accepted, predicted, strict=True) if guess in answers]
    hits, mistakes = len(right) - right.count(""), len(predicted) - len(right)
    return 2 * hits / (2 * hits + mistakes) if hits else 0


def _edits(truth: Sequence[Sequence[str]], predicted: Sequence[Sequence[str]]) -> int:
    from rapidfuzz.distance.Levenshtein import distance

    return sum(map(distance, truth, predicted))


@metric("mean Levenshtein distance", LOSS)
def mean_edit_distance(truth: pa.ChunkedArray, predicted: pa.ChunkedArray) -> float:
    return _edits(truth.to_pylist(), predicted.to_pylist()) / len(truth)


@metric("Levenshtein distance per true label", LOSS)
def edit_rate(truth: Sequence[Sequence[str]], predicted: Sequence[Sequence[str]]) -> float:
    return _edits(truth, predicted) / sum(map(len, truth))


@metric("mean word-level Jaccard similarity", SHARE)
def word_jaccard(truth: pa.ChunkedArray, predicted: pa.ChunkedArray) -> float:
    """Case does not count. A row with no word on either side scores 0."""

    def similarity(answer: str, guess: str) -> float:
        true, guessed = set(answer.lower().split()), set(guess.lower().split())
        return len(true & guessed) / max(len(true | guessed), 1)

    return float(np.mean(list(map(similarity, truth.to_pylist(), predicted.to_pylist()))))


def mean_average_precision(ranks: int) -> Metric:
    """Of lists that are cut at every single space. An empty or repeated guess uses up its rank."""

    def average_precision(answer: str, guesses: str) -> float:
        unfound = set(answer.split(" "))
        findable, hits, total = min(len(unfound), ranks), 0, 0.0
        for rank, guess in enumerate(guesses.split(" ", ranks)[:ranks], 1):
            if guess in unfound:
                unfound.remove(guess)
                hits += 1
                total += hits / rank
        return total / findable

    def score(truth: pa.ChunkedArray, predicted: pa.ChunkedArray) -> float:
        return float(np.mean(list(map(average_precision, truth.to_pylist(), predicted.to_pylist()))))

    return Metric(f"mean average precision at {ranks}", score, SHARE)
