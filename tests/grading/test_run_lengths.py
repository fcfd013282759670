import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlebench_inspect.errors import InvalidSubmissionError
from mlebench_inspect.grading import run_lengths
from mlebench_inspect.grading.run_lengths import run_length_text
from tests.support.cells import checked, ids, score

HUBMAP = "hubmap-kidney-segmentation"


def tables(cells, width=10, height=10, true="1 1"):
    count = len(cells)
    sizes = {"width_pixels": [width] * count, "height_pixels": [height] * count}
    return {"id": ids(count), "encoding": [true] * count, **sizes}, {"id": ids(count), "predicted": cells}


def decoded(cells, **size):
    masks = checked(HUBMAP, *tables(cells, **size))[1]
    return [masks.pixels(image).tolist() for image in range(len(cells))]


@given(st.lists(st.lists(st.booleans(), min_size=12, max_size=12), min_size=1, max_size=4))
def test_masks_survive_a_round_trip(masks):
    cells = [run_length_text(np.array(mask)) for mask in masks]
    assert decoded(cells, width=3, height=4) == [np.flatnonzero(mask).tolist() for mask in masks]


def test_text_has_the_longest_runs_counted_from_one():
    assert run_length_text(np.array([1, 1, 0, 1, 0, 0, 1], bool)) == "1 2 4 1 7 1"


@pytest.mark.parametrize(
    ("cell", "pixels"),
    [
        ("", []),
        (" \t", []),
        ("nan", []),
        (" 1\t2 \n 3\u00a01\x1f", [0, 1, 2]),
        ("+1 02 1_0 1", [0, 1, 9]),
        ("99 5", [98, 99]),
        ("100 9 102 9 102 9", [99]),
    ],
)
def test_loose_cells_are_read_as_the_reference_reads_them(cell, pixels):
    assert decoded([cell, "1 1"]) == [pixels, [0]]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("1 1 5", "multiple of 2"),
        ("1 1 5.0 1", "run 2 has '5.0', which is not an integer"),
        ("1 1 0x10 1", "run 2 has '0x10', which is not an integer"),
        ("0 1", "run 1 starts below 1"),
        ("1 1 5 0", "run 2 has a length below 1"),
        ("5 1 2 1", "run 2 starts before"),
        ("1 5 5 1", "run 2 overlaps"),
        ("1 500 100 1", "run 2 overlaps"),
        ("1 99999999999999", "limit"),
        (f"{2**63 - 1} {2**63 - 1}", "limit"),
        (f"1 {10**30}", "too large"),
    ],
)
def test_a_bad_mask_is_refused_with_its_line_and_cause(cell, cause):
    answers, submission = tables([cell, "7 1", ""])
    backwards = {name: cells[::-1] for name, cells in submission.items()}
    with pytest.raises(InvalidSubmissionError, match=f"^Line 4: .*{cause}"):
        checked(HUBMAP, answers, backwards)


def test_a_bad_item_is_found_far_into_a_long_cell():
    cell = " ".join(f"{start} 1" for start in range(1, 100_000, 2))
    with pytest.raises(InvalidSubmissionError, match="run 50,001 has 'oops'"):
        checked(HUBMAP, *tables([f"{cell} oops 1"], width=1000, height=1000))


@pytest.mark.parametrize("separator", [" ", "\t", "\u2003"])
def test_the_limit_on_runs_is_for_the_whole_file(monkeypatch, separator):
    monkeypatch.setattr(run_lengths, "MAX_RUNS", 10)
    cell = separator.join("1 1 3 1 5 1 7 1 9 1".split())  # noqa: SIM905
    assert decoded([cell] * 2) == [[0, 2, 4, 6, 8]] * 2
    with pytest.raises(InvalidSubmissionError, match="the limit is 10 "):
        decoded([cell] * 3)


def test_images_of_billions_of_pixels_are_never_drawn():
    huge = tables(["1 9000000000"] * 20, width=100_000, height=100_000, true="8000000001 2000000000")
    assert score(HUBMAP, *huge) == pytest.approx(2 / 11)
