"""The commonest preparation: one labelled table is split, and each row may bring files along."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

from mlebench_inspect.data.download import Download
from mlebench_inspect.data.output import Output
from mlebench_inspect.data.splits import split_rows

if TYPE_CHECKING:  # Grading loads this module, and pandas takes longer to import than most files take to grade.
    import pandas as pd


def with_constants(rows: pd.DataFrame, id_column: str, values: Mapping[str, Any]) -> pd.DataFrame:
    """The ids of `rows`, then a column for each of `values`."""
    import pandas as pd

    return pd.DataFrame({id_column: rows[id_column].to_numpy(), **values})


def one_hot(id_column: str, label: str, classes: Sequence[str]) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """Makes answers with a 0/1 column for each class, for the `answers` of a `TableSplit`.

    Args:
        id_column: The column that names each row.
        label: The column that holds each row's class.
        classes: The classes, in the order of their columns.
    """
    return lambda rows: with_constants(
        rows, id_column, {name: (rows[label] == name).to_numpy(dtype=int) for name in classes}
    )


@dataclass(frozen=True)
class TableSplit:
    """A preparer that splits the rows of one table of the download."""

    source: str
    """The table's name in the download."""
    id: str
    """The column that names each row."""
    sample: Mapping[str, Any]
    """The columns of the sample submission after the id, each with its constant."""
    _: KW_ONLY
    test_size: float = 0.1
    """The test part's share of the rows as a `float`, or their number as an `int`."""
    train: str = "public/train.csv"
    """Where the train part is written."""
    hide: Sequence[str] | None = None
    """The columns that `public/test.csv` lacks. With `None` there is no such file."""
    answers: Callable[[pd.DataFrame], pd.DataFrame] = lambda rows: rows
    """Makes the answers from the test rows. By default they are those rows, with every column."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Each row's members and their new names, as templates over its columns and `{part}` (`train` or `test`)."""
    copies: Sequence[str] = ()
    """Members that go to `public/` unchanged."""
    read: Mapping[str, Any] = field(default_factory=dict)
    """Options for reading the table."""

    def __call__(self, download: Download, out: Output) -> None:
        self.write(out, *split_rows(download.table(self.source, **self.read), self.test_size))

    def write(self, out: Output, train: pd.DataFrame, test: pd.DataFrame) -> None:
        """Write the two parts. A competition with a split of its own calls this.

        Args:
            out: Where the tables and the copies go.
            train: The rows to train on.
            test: The rows to test on, with their labels.
        """
        out.table(self.train, train)
        if self.hide is not None:
            out.table("public/test.csv", test.drop(columns=list(self.hide)))
        out.sample(with_constants(test, self.id, self.sample))
        out.answers(self.answers(test))
        out.copy_each(train, self.files, part="train")
        out.copy_each(test, self.files, part="test")
        for member in self.copies:
            out.copy(member)
