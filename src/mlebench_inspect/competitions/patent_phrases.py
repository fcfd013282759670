from mlebench_inspect.competitions.definition import Competition, Fault
from mlebench_inspect.competitions.table_split import TableSplit
from mlebench_inspect.grading.cells import numbers
from mlebench_inspect.grading.metrics.correlation import pearson
from mlebench_inspect.grading.rules import Rows

COMPETITION = Competition(
    id="us-patent-phrase-to-phrase-matching",
    brief="""
        Score how alike the phrases `anchor` and `target` are in meaning, in the field that the patent classification
        code `context` names. `train.csv` has scores from 0 (unrelated) to 1 (the same). Give a finite `score` for each
        row of `test.csv`. A constant column, such as the sample's, has no correlation and so gets no score.
    """,
    prepare=TableSplit("train.csv", "id", {"score": 0}, hide=["score"]),
    submission=Rows("id", ["score"], numbers()),
    metric=pearson,
    faults=[Fault("split", "The test anchors are also in the train part, paired with other phrases.")],
)
