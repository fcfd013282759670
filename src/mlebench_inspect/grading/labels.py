"""Predictions that are words or lists of them, for `Rows`."""

import re
from typing import Literal

import numpy as np

from mlebench_inspect.grading.cells import Arrays, integer_labels
from mlebench_inspect.grading.rules import Cells
from mlebench_inspect.grading.tables import Table
from mlebench_inspect.grading.text_cells import Texts, require_short, require_words

_INTEGER_FIRST = re.compile(r"\s*([+-]?\d{1,18})(?:\s|$)")


def class_names(empty_cells: Literal["none", "some", "all"]) -> Cells:
    """One class name in each cell. An unknown name is simply wrong, and so is an empty cell where those are allowed."""

    def read(predicted: Table, truth: Table) -> Arrays:
        names = predicted.first
        if empty_cells == "none" or (empty_cells == "some" and names.kind == "empty"):
            names.require_filled("Give the name of a class.")
        require_words(names, "Give the name of each class, not its number.")
        return np.array(truth.first.texts(), dtype=object), np.array(names.texts(missing=""), dtype=object)

    return read


def tag_lists(predicted: Table, truth: Table) -> Texts:
    """Tags separated by white space. A missing cell has none."""
    require_words(predicted.first, "At least one row needs a word, or two tags with a space between them.")
    require_short(predicted.first)
    return truth.first.cells.fill_null(""), predicted.first.cells.fill_null("")


def first_of_ranking(predicted: Table, truth: Table) -> Arrays:
    """Integer labels separated by white space, of which only the first is read."""
    if predicted.first.kind == "boolean":
        return integer_labels(predicted, truth)
    firsts = [_INTEGER_FIRST.match(cell) for cell in predicted.first.texts()]
    predicted.first.refuse_where(
        np.array([first is None for first in firsts]),
        "It must begin with an integer label of up to 18 digits, without a decimal point.",
    )
    return truth.first.whole_numbers(), np.array([int(first[1]) for first in firsts if first])
