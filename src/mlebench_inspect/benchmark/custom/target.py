"""Turning the user's target column into labels, answers and a sample submission."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mlebench_inspect.benchmark.custom import values
from mlebench_inspect.benchmark.custom.goals import GOALS, Form
from mlebench_inspect.benchmark.custom.settings import TableSettings
from mlebench_inspect.benchmark.custom.text_table import Notify, same_name
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.grading.columns import quoted
from mlebench_inspect.grading.diagnosis import all_quoted
from mlebench_inspect.grading.tables import MISSING_WORDS

MAX_CLASSES = 5_000
"""The classes of a target in `mlebench new`."""
_PLAINLY_POSITIVE = ("1", "true", "yes")


@dataclass(frozen=True)
class Target:
    """The column to predict, and the form that predictions take."""

    labels: pd.Series
    """For the rows that have one."""
    metric: str
    form: Form
    request: str
    """What the agent is asked to give for each test row."""

    @property
    def classes(self) -> list[Any]:
        """The distinct labels, sorted."""
        return sorted(self.labels.unique().tolist())

    @property
    def columns(self) -> list[str]:
        """The names of a submission's target columns."""
        name = str(self.labels.name)
        if self.form != "class probabilities":
            return [name]
        return [each if isinstance(each, str) else f"{name}_{each}" for each in self.classes]

    def answers(self, rows: pd.Index) -> pd.DataFrame:
        """The true values of these rows, in a submission's columns."""
        if self.form != "class probabilities":
            return self.labels.loc[rows].to_frame()
        marks = self.labels.loc[rows].to_numpy()[:, None] == np.array(self.classes, dtype=object)
        return pd.DataFrame(marks.astype(int), index=rows, columns=self.columns)

    def constants(self, train: pd.Index) -> dict[str, Any]:
        """The cells of the sample submission."""
        if self.form == "class probabilities":
            return dict.fromkeys(self.columns, 1 / len(self.columns))
        known = self.labels.loc[train]
        return {self.columns[0]: known.mode()[0] if self.form in ("label", "whole number") else known.mean()}


def read_target(column: pd.Series, settings: TableSettings, notify: Notify) -> Target:
    """Read the target column as the chosen metric needs it, or say why it does not suit that metric."""
    metric, name = settings.metric, f"`{column.name}`"
    form = GOALS[metric].form
    if not GOALS[metric].regression and (column == "None").any():
        values.refuse(column, column == "None", "pandas reads that as missing. Rename the class, or empty the cell.")
    if (unlabelled := column.isin(MISSING_WORDS)).any():
        first = f"{str(column.index.name).lower()} {column.index[unlabelled][0]}"
        notify(f"{unlabelled.sum():,} row(s) without a target are left out, the first on {first}.")
        column = column[~unlabelled]
    if column.nunique() < 2:
        raise MlebenchError(f"Column {column.name!r} has fewer than two values, so there is nothing to predict.")
    if GOALS[metric].regression:
        labels = values.numbers(column)
        if form == "positive number" and (labels < 0).any():
            values.refuse(column, labels < 0, "The metric rmsle needs values of 0 or more.")
        return Target(labels, metric, form, f"predict {name}, a {form.replace('positive', 'non-negative')}")
    labels = _classes(column, whole=form == "whole number", notify=notify)
    if form == "probability" and metric == "log-loss" and labels.nunique() > 2:
        metric, form = "multiclass-log-loss", "class probabilities"
    if form == "probability":
        positive = _positive(labels, settings.positive)
        request = f"give the probability (0 to 1) that {name} is 1"
        meaning = "" if positive == 1 else f", which stands for {quoted(str(positive))}"
        return Target((labels == positive).astype(int), metric, form, request + meaning)
    if form == "class probabilities":
        return Target(labels, metric, form, f"give the probability of each class of {name}; each row must sum to 1")
    if labels.dtype.kind == "i":
        return Target(labels, metric, "whole number", f"predict {name}, a whole number")
    return Target(labels, metric, form, f"predict {name}, spelled exactly as in `train.csv`")


def _classes(column: pd.Series, *, whole: bool, notify: Notify) -> pd.Series:
    if column.nunique() > MAX_CLASSES:
        raise MlebenchError(f"Column {column.name!r} has over {MAX_CLASSES:,} classes. For amounts, use --metric rmse.")
    numeric = values.as_floats(column).notna()
    if whole or numeric.mean() > 0.9:
        numbers = values.numbers(column)
        if (bad := (numbers % 1 != 0) | (numbers.abs() >= 2**53)).any():
            values.refuse(column, bad, "A class must be a name or a whole number. For amounts, use --metric rmse.")
        return numbers.astype("int64")
    folded = column.str.lower()
    if set(folded) == {"true", "false"}:
        return (folded == "true").astype("int64")  # agents' pandas would respell these
    if folded.nunique() < column.nunique():
        notify(f"Some classes of {column.name!r} differ only in case. They count as different classes.")
    return column


def _positive(labels: pd.Series, typed: str | None) -> Any:
    classes = sorted(labels.unique().tolist())
    names = all_quoted([str(each) for each in classes])
    if len(classes) != 2:
        raise MlebenchError(f"This metric needs two classes, and the target has {names}. Try log-loss or accuracy.")
    spellings = [typed] if typed else _PLAINLY_POSITIVE
    if classes == [0, 1] and typed and typed.lower() in ("true", "false"):
        return int(typed.lower() == "true")
    for each in classes:
        if any(same_name(str(each), spelling) for spelling in spellings):
            return each
    raise MlebenchError(f"Say with --positive which class the probability is for: {names}.")
