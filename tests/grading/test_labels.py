import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlebench_inspect.errors import InvalidSubmissionError
from mlebench_inspect.grading.labels import class_names, first_of_ranking, tag_lists
from mlebench_inspect.grading.metrics.classification import top_1_error
from mlebench_inspect.grading.rules import Rows
from mlebench_inspect.grading.tables import answers_file, submission_file


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labels")

    def read(reader, cells):
        """The true and the predicted cells, where every answer is 7."""
        for name, column in (("answers", ["7"] * len(cells)), ("submission", cells)):
            (folder / name).write_text("id,label\n" + "".join(f"{at},{cell}\n" for at, cell in enumerate(column)))
        return Rows("id", ["label"], reader)(submission_file(folder / "submission"), answers_file(folder / "answers"))

    return read


@pytest.mark.parametrize(
    ("reader", "cells", "expected"),
    [
        (class_names("none"), ["Up ", "3"], ["Up ", "3"]),
        (class_names("some"), ["up", "NA"], ["up", ""]),
        (class_names("all"), ["", ""], ["", ""]),
        (tag_lists, ["07", "1 2", "null"], ["07", "1 2", ""]),
        (tag_lists, ["", ""], ["", ""]),
        (first_of_ranking, ["True", "False"], [1, 0]),
        (first_of_ranking, [" +3 junk", "-1"], [3, -1]),
    ],
)
def test_accepted_cells(read, reader, cells, expected):
    assert np.asarray(read(reader, cells)[1]).tolist() == expected


@pytest.mark.parametrize(
    ("reader", "cells", "message"),
    [
        (class_names("none"), ["up", "None"], "Line 3.*empty.*name of a class"),
        (class_names("some"), ["", ""], "Line 2.*empty.*name of a class"),
        (class_names("all"), ["", "2"], "only numbers.*name of each class"),
        (class_names("all"), ["True", "False"], "True and False"),
        (tag_lists, ["", "2", "3.5"], "only numbers.*two tags"),
        (tag_lists, ["a", "b" * (2**20 + 1)], "Line 3.*at most 1,048,576 bytes"),
        (first_of_ranking, ["1", "3.0"], "Line 3.*without a decimal point"),
        (first_of_ranking, ["1 2", "  "], "Line 3.*integer"),
        (first_of_ranking, ["1 2", ""], "Line 3.*empty"),
    ],
)
def test_refusals_name_the_cause(read, reader, cells, message):
    with pytest.raises(InvalidSubmissionError, match=message):
        read(reader, cells)


@given(st.lists(st.lists(st.integers(5, 8), min_size=1, max_size=5), min_size=1))
def test_only_the_first_of_a_ranking_counts(read, rankings):
    arrays = read(first_of_ranking, [" ".join(map(str, ranking)) for ranking in rankings])
    assert top_1_error(*arrays) == pytest.approx(sum(ranking[0] != 7 for ranking in rankings) / len(rankings))
