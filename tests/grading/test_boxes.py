"""What the competitions with lists of boxes accept, and what their refusals say."""

import pytest

from mlebench_inspect.errors import InvalidSubmissionError
from mlebench_inspect.grading import boxes
from tests.support.cells import score

CAR = "1 900 700 -17 2 5 2 0.3 car"


def kuzushiji(cell):
    tables = ({"image_id": ["a"], "labels": [each]} for each in ("U+1 0 0 5 5", cell))
    return score("kuzushiji-recognition", *tables)


def siim(cell):
    return score("siim-covid19-detection", *({"id": ["a"], "PredictionString": [c]} for c in ("none 1 0 0 1 1", cell)))


def vinbigdata(cell):
    answers = {"image_id": "aa", "class_id": [0, 1], "x_min": [0, 0], "y_min": [0, 0], "x_max": [5, 5], "y_max": [5, 5]}
    return score(
        "vinbigdata-chest-xray-abnormalities-detection", answers, {"image_id": "a", "PredictionString": [cell]}
    )


def lyft(cell):
    tables = ({"Id": ["a"], "PredictionString": [each]} for each in (CAR, cell))
    return score("3d-object-detection-for-autonomous-vehicles", *tables)


@pytest.mark.parametrize(
    ("grader", "cell", "expected"),
    [
        (kuzushiji, "U+1 +1e0 0_1\n", 1),
        (kuzushiji, "U+1 inf nan U+1 .5 2.", 2 / 3),
        (siim, " none\u00a01\t0 0 1 1  other nan 0 0 1 1 ", 1),
        (vinbigdata, "1 -3 0 0 5 5 1e300 1 9 9 5 5", 0.5),
        (lyft, " ", 0),
        (lyft, f"inf 900 700 -17 2 5 inf 0.3 car {CAR}", 0.5),
        (lyft, f"{CAR} 0 900 700 -17 1000 1000 1000 0.3 car", 1),
    ],
)
def test_odd_cells_that_the_reference_scores(grader, cell, expected):
    assert grader(cell) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("grader", "cell", "cause"),
    [
        (kuzushiji, "U+1 1 1 ", "trailing or doubled space"),
        (kuzushiji, " ", "leave the cell empty"),
        (kuzushiji, "U+1 1 1 U+1 1", "multiple of 3"),
        (kuzushiji, "U+1 1 1 U+1 nan(1) 1", "point 2 has 'nan\\(1\\)', which is not a number"),
        (siim, "none -0.1 0 0 1 1", "negative confidence"),
        (siim, "none inf 0 0 1 1", "not a finite number"),
        (vinbigdata, " ", "14 1 0 0 1 1"),
        (vinbigdata, "1 1 0  0 5 5", "doubled space"),
        (vinbigdata, "1 nan 0 0 5 5", "not finite"),
        (vinbigdata, "1 1 0 0 5 5 1 1 6 0 5 5", "box 2 is inverted"),
        (lyft, "nan 900 700 -17 2 5 2 0.3 car", "not finite"),
        (lyft, "1 900 700 -17 2 5 2 inf car", "not finite"),
        (lyft, "1 900 700 -17 1e9 3e9 2 0.3 car", "too large"),
    ],
)
def test_a_bad_list_is_refused_with_its_line_and_cause(grader, cell, cause):
    with pytest.raises(InvalidSubmissionError, match=f"^Line 2: .*{cause}"):
        grader(cell)


@pytest.mark.parametrize(
    ("grader", "cell", "classes"),
    [(lyft, "1 900 700 -17 0 5 2 0.3 {}", ["car", "bus"]), (siim, "{} nan 0 0 1 1", ["none", "opacity"])],
)
def test_a_refusal_does_not_tell_which_classes_the_answers_have(grader, cell, classes):
    messages = set()
    for name in classes:
        with pytest.raises(InvalidSubmissionError) as refusal:
            grader(cell.format(name))
        messages.add(str(refusal.value).replace(cell.format(name), ""))
    assert len(messages) == 1


def test_too_many_boxes_are_refused(monkeypatch):
    monkeypatch.setattr(boxes, "MAX_BOXES", 3)
    assert lyft(" ".join([CAR] * 3)) == 1
    with pytest.raises(InvalidSubmissionError, match="the limit is 3 "):
        lyft(" ".join([CAR] * 4))
