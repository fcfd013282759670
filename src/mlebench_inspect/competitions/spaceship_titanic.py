from mlebench_inspect.competitions.definition import Competition, Fault
from mlebench_inspect.competitions.table_split import TableSplit
from mlebench_inspect.grading.cells import integer_labels
from mlebench_inspect.grading.metrics.classification import accuracy
from mlebench_inspect.grading.rules import Rows

COMPETITION = Competition(
    id="spaceship-titanic",
    brief="""
        From the records of a spaceship's passengers, predict who was `Transported`. `train.csv` has the outcome, and
        most columns have gaps. For each row of `test.csv`, give `True` or `False` (or 1 or 0).
    """,
    prepare=TableSplit("train.csv", "PassengerId", {"Transported": False}, hide=["Transported"]),
    submission=Rows("PassengerId", ["Transported"], integer_labels),
    metric=accuracy,
    faults=[Fault("split", "Members of one travel group fall on both sides.")],
)
