from functools import cache
from statistics import mean

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from mlebench_inspect.grading.metrics import text

cells = st.text("aAbé😀 \xa0", max_size=9)
pairs = st.lists(st.tuples(cells, cells), min_size=1, max_size=6)


def columns(rows):
    return [pa.chunked_array([side], pa.large_string()) for side in zip(*rows, strict=True)]


@cache
def edits(a, b):
    if not a or not b:
        return len(a) + len(b)
    return min(edits(a[1:], b) + 1, edits(a, b[1:]) + 1, edits(a[1:], b[1:]) + (a[0] != b[0]))


@given(pairs)
def test_exact_match_counts_equal_cells(rows):
    assert text.exact_match(*columns([*rows, ("a", "a")])) == approx(mean([*(a == b for a, b in rows), 1]))


@given(st.lists(st.tuples(st.sets(st.integers(0, 3)), st.integers(0, 3)), min_size=1))
def test_any_accepted_answer_counts(rows):
    right = sum(any(guess == answer for answer in answers) for answers, guess in rows)
    assert text.accepted_share(*zip(*rows, strict=True)) == approx(right / len(rows))


@given(pairs)
def test_edit_distances_agree_with_the_recursion(rows):
    assert text.mean_edit_distance(*columns(rows)) == approx(mean(edits(*row) for row in rows))
    lists = [(("12", *answer.split()), tuple(guess.split())) for answer, guess in rows]
    rate = sum(edits(*row) for row in lists) / sum(len(answer) for answer, _ in lists)
    assert text.edit_rate(*zip(*lists, strict=True)) == approx(rate)


@given(pairs)
def test_jaccard_agrees_with_counting_words(rows):
    def similarity(answer, guess):
        words = set(f"{answer} {guess}".lower().split())
        return mean([word in answer.lower().split() and word in guess.lower().split() for word in words] or [0])

    assert text.word_jaccard(*columns(rows)) == approx(mean(similarity(*row) for row in rows))


items = st.lists(st.sampled_from(["1", "2", "3", "01", ""]), min_size=1, max_size=8)


@given(st.lists(st.tuples(items, items), min_size=1, max_size=6), st.integers(1, 6))
def test_mean_average_precision_agrees_with_its_definition(rows, ranks):
    def precision(answer, guesses):
        hits = [guess in answer and guess not in guesses[:at] for at, guess in enumerate(guesses[:ranks])]
        return sum(mean(hits[: at + 1]) for at, hit in enumerate(hits) if hit) / min(len(set(answer)), ranks)

    joined = columns([map(" ".join, row) for row in rows])
    assert text.mean_average_precision(ranks)(*joined) == approx(mean(precision(*row) for row in rows))
