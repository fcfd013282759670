"""Predictions that are free text, for `Rows`. They stay in Arrow, so that validation makes no Python strings."""

import pyarrow as pa

from mlebench_inspect.grading import compute as pc
from mlebench_inspect.grading.columns import Column
from mlebench_inspect.grading.tables import Table

Texts = tuple[pa.ChunkedArray, pa.ChunkedArray]

MAX_WORDS_BYTES = 1 << 20
"""A cell of a submission that is cut into words or tags, which take many times its size in memory."""


def require_short(column: Column) -> None:
    """Refuse a cell of more than `MAX_WORDS_BYTES`."""
    too_long = pc.greater(pc.binary_length(column.cells), MAX_WORDS_BYTES).fill_null(False)
    column.refuse_where(too_long, f"A cell may have at most {MAX_WORDS_BYTES:,} bytes.")


def require_words(column: Column, advice: str = "Write the predicted text itself.") -> None:
    """Refuse a column that pandas would take for numbers or truth values, on which the reference fails."""
    for block in column.blocks():
        if block.kind not in ("text", "empty"):
            raise column.origin.error(
                f"Column {column.name!r} must hold text, but has only numbers or True and False. {advice}"
            )


def any_text(predicted: Table, truth: Table) -> Texts:
    """Whatever the cells hold, as the reference prints it: a missing value is `nan`."""
    return truth.first.rendered(), predicted.first.rendered()


def phrases(predicted: Table, truth: Table) -> Texts:
    """Words, or none: a missing value is the empty text."""
    require_short(predicted.first)
    return truth.first.rendered(missing=""), predicted.first.rendered(missing="")


def worded_phrases(predicted: Table, truth: Table) -> Texts:
    """The same, but not numbers throughout."""
    require_words(predicted.first)
    return phrases(predicted, truth)
