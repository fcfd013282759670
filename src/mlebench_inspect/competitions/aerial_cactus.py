from mlebench_inspect.competitions.definition import Competition, Fault
from mlebench_inspect.competitions.table_split import TableSplit
from mlebench_inspect.grading.cells import probabilities
from mlebench_inspect.grading.metrics.classification import roc_auc
from mlebench_inspect.grading.rules import Rows

COMPETITION = Competition(
    id="aerial-cactus-identification",
    brief="""
        Each 32 x 32 aerial photo either shows a columnar cactus or does not. `train.csv` labels the images in
        `train.zip`; an `id` is a file name. For each image in `test.zip`, give the probability (0 to 1) of a cactus.
    """,
    prepare=TableSplit(
        "train.csv",
        "id",
        {"has_cactus": 0.5},
        test_size=0.19,
        files={"train.zip::train/{id}": "public/{part}.zip::{id}"},
    ),
    submission=Rows("id", ["has_cactus"], probabilities),
    metric=roc_auc,
    faults=[Fault("saturated leaderboard", "Every medal needs a score of 1.0 at five decimals.")],
)
