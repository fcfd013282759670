import numpy as np

from mlebench_inspect.competitions.classes import class_list
from mlebench_inspect.competitions.definition import Competition, Fault
from mlebench_inspect.competitions.table_split import TableSplit
from mlebench_inspect.data.download import Download
from mlebench_inspect.data.output import Output
from mlebench_inspect.data.splits import split_positions
from mlebench_inspect.grading.cells import numbers
from mlebench_inspect.grading.metrics.correlation import mean_spearman
from mlebench_inspect.grading.rules import Rows

RATINGS = class_list("quest_ratings")


def prepare(download: Download, out: Output) -> None:
    table = download.table("train.csv")
    train, test = split_positions(len(table), 0.1)
    spelling = table["question_type_spelling"].to_numpy()
    if np.ptp(spelling[test]) == 0:  # a constant column would have no correlation
        donor = np.flatnonzero(spelling[train])[0]
        train[donor], test[0] = test[0], train[donor]
    TableSplit(
        "train.csv",
        "qa_id",
        dict.fromkeys(RATINGS, np.linspace(0, 1, len(test))),
        hide=RATINGS,
        answers=lambda rows: rows[["qa_id", *RATINGS]],
    ).write(out, table.iloc[train], table.iloc[test])


COMPETITION = Competition(
    id="google-quest-challenge",
    brief="""
        Predict how people rated a question and its answer on 30 subjective scales from 0 to 1, which are the last
        columns of `train.csv`. For each row of `test.csv`, give `qa_id` and 30 finite numbers, and no other column.
        Only the ranking within a column counts. If any column is constant, the whole file has no score.
    """,
    prepare=prepare,
    submission=Rows("qa_id", RATINGS, numbers(), other_columns=False),
    metric=mean_spearman,
    faults=[
        Fault(
            "label leak",
            "If the split has no spelling question to test, one is moved in as the first test row.",
            mended=True,
        ),
        Fault("split", "A question with several answers can be in both parts, with its ratings."),
    ],
)
