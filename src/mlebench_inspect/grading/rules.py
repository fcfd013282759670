"""The shape of a submission: its columns, its rows, and what its cells may hold."""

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
    """Whether further columns, such as an index, are ignored rather than refused."""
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
