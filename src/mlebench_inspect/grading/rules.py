"""The shape of a submission: its columns, its rows, and what its cells may hold.

### Files that the reference scores and we reject

Each entry names the competitions and the file, and then what the reference does with it.

**In any competition**

- A row with fewer cells than the header. It fills the row with missing values.
- Rows with one cell more than the header. It takes the first cell for an index.
- A needed column that occurs twice. It uses the first.
- A NUL byte, or a file past our limits on a submission. It reads the file if it can.

**Ids and order.** Where the reference pairs by position, matching by id would give a file a score that the reference
does not, so our message asks for the right order.

- taxi, google-quest, nomad2018, uw-madison: ids that are unknown, repeated or missing. It never compares them.
- champs, volcanic-eruptions: a repeated id. It counts each row, so repeating the surest one pays.
- osic, uw-madison: missing or surplus rows. It scores the rows that are there.
- jigsaw-toxic, h-and-m: a repeated id, scored or not. It shifts the rows against the answers.
- nomad2018, stanford-covid-vaccine, uw-madison: rows in another order than the sample's. It pairs them by position.
- smartphone-decimeter: a trip's rows in another order, or with other times. It pairs them by position.
- uw-madison: a `class` column that differs from the sample's. It scores each mask against another organ.
- jigsaw-toxic: label columns in another order. It pairs them by position.

hms is the exception. Like the reference, we accept an id that is repeated more or less often than in the sample, if
the file has every id and the right number of rows. Its rows are then shifted against the answers.

**Cells**

- cassava, cdiscount, iwildcam-2020, ml2021spring-hw2, movie-review, spaceship-titanic, tabular-dec-2021: a word among
  the labels. It scores the whole file 0.
- paddy, tensorflow-speech: only numbers, or only `True` and `False`, in place of class names. It scores 0.
- herbarium (all three), iwildcam-2019: a fractional label. It cuts the label to an integer.
- Any with integer labels: a label of 2^63 or more, or in inaturalist one of over 18 digits or like `1_0`. It counts the
  label as wrong, or reads it.
- rsna-breast: an empty prediction. It scores the whole file 0.
- jigsaw-unintended-bias: an empty prediction. It takes that for 0.
- google-quest, osic, smartphone-decimeter, us-patent: an empty or infinite number. It gives NaN, an infinity or a
  default.
- google-quest: a word. It ranks the whole column as text.
- hms: an empty cell. It drops that term, so that a file with no model beats a perfect one.
- hms: an extra column that holds more than zeros or nothing. It lets tiny values pass.
- jigsaw-toxic, osic, stanford-covid-vaccine, ventilator: an empty, infinite or text cell that is not scored. It ignores
  the cell, so validity shows which rows are scored.

**Masks and boxes**

- contrails, hubmap, tgs-salt, uw-madison, vesuvius: a mask of one or of three numbers. It reads no run, or two of one
  length.
- siim-covid19: a negative confidence. With those, its score can be brought to 1.0 with no model.
- siim-covid19: a NaN or infinite confidence on one of the six classes. It checks only the classes in the answers.
- vinbigdata: a NaN or infinite confidence or coordinate. It matches four NaNs with any box.
- vinbigdata: a box that is inverted on one axis. It drops the miss, so guesses are free.
- 3d-object-detection: an impossible box, or a NaN confidence, of any class. It checks only the classes in that sample's
  answer.
- 3d-object-detection, kuzushiji: an empty class name, from a stray space. It counts a wrong guess.
"""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from mlebench_inspect.errors import InvalidSubmissionError
from mlebench_inspect.grading.diagnosis import all_quoted
from mlebench_inspect.grading.matching import match_ids
from mlebench_inspect.grading.tables import CsvFile, Table

Rules = Callable[[CsvFile, CsvFile], tuple[Any, ...]]
"""Checks a submission against the answers, and gives the metric's arguments. All validation happens here."""

Cells = Callable[[Table, Table], tuple[Any, ...]]
"""Takes the predicted and the true columns, row for row, and gives the metric's arguments: truth first."""


@dataclass(frozen=True)
class Rows:
    """One row for each row of the answers, in any order unless `ordered`."""

    id: str
    """The column that names each row, in the submission and in the answers."""
    targets: Sequence[str]
    """The columns that hold the predictions."""
    cells: Cells
    """Checks the targets and gives the metric's arguments, as `numbers()` and `probabilities` do."""
    _: KW_ONLY
    answer_columns: Sequence[str] | None = None
    """What `cells` reads of the answers, if not the targets."""
    other_columns: bool = True
    """Whether further columns, such as an index, are ignored rather than rejected."""
    column_order: Sequence[str] = ()
    """Columns that must come first, in this order."""
    ordered: bool = False
    """For the competitions in which the reference pairs rows by position."""

    def __call__(self, submission: CsvFile, answers: CsvFile) -> tuple[Any, ...]:
        predicted, truth = self.paired(submission, answers)
        return self.cells(predicted, truth)

    def read(self, submission: CsvFile) -> Table:
        """The submission's id and target columns, after checking its header.

        Args:
            submission: The file.
        """
        header, needed = submission.header(), [self.id, *self.targets]
        table = submission.read(needed, header=header)
        if not self.other_columns and (others := [name for name in header if name not in needed]):
            index = header[0] == "" or others[0] == "index" or others[0].startswith("Unnamed: ")
            advice = (
                "It looks like a row index: write the file with index=False." if index else "Remove it, with its comma."
            )
            raise InvalidSubmissionError(f"Line 1: the extra column {all_quoted(others)} is not allowed. {advice}")
        for place, (found, wanted) in enumerate(zip(header, self.column_order, strict=False), 1):
            if found != wanted:
                raise InvalidSubmissionError(
                    f"Line 1: the columns are in the wrong order: column {place} must be {wanted!r}. "
                    f"They must begin {all_quoted(self.column_order)}, as in the sample submission."
                )
        return table

    def paired(self, submission: CsvFile, answers: CsvFile) -> tuple[Table, Table]:
        """The targets in the answers' row order, and the answers' columns.

        Args:
            submission: The submitted file, which must have each id of the answers once.
            answers: The file of answers.
        """
        answer_columns = self.answer_columns or self.targets
        submitted = self.read(submission)
        truth = answers.read(list(dict.fromkeys([self.id, *answer_columns])))
        rows = match_ids(submitted[self.id], truth[self.id])
        predicted = submitted.select(self.targets)
        if rows is not None and self.ordered:
            submitted[self.id].refuse_where(
                rows != np.arange(len(rows)),
                "The rows must be in the order of the sample submission, because they are scored by position.",
            )
        return predicted if rows is None else predicted.take(rows), truth.select(answer_columns)
