import pandas as pd

from mlebench_inspect.competitions.definition import Competition, Fault
from mlebench_inspect.competitions.table_split import TableSplit
from mlebench_inspect.data.download import Download
from mlebench_inspect.data.output import Output
from mlebench_inspect.data.splits import split_rows
from mlebench_inspect.grading.cells import numbers
from mlebench_inspect.grading.labels import tag_lists
from mlebench_inspect.grading.metrics.classification import mean_roc_auc
from mlebench_inspect.grading.metrics.tagging import micro_f1
from mlebench_inspect.grading.rules import Rows

CONDITIONS = ["healthy", "multiple_diseases", "rust", "scab"]

_tables_2020 = TableSplit("train.csv", "image_id", dict.fromkeys(CONDITIONS, 0.25), hide=CONDITIONS)


def prepare_2020(download: Download, out: Output) -> None:
    def renamed(rows: pd.DataFrame, prefix: str) -> pd.DataFrame:
        new_ids = [f"{prefix}_{position}" for position in range(len(rows))]
        for old, new in zip(rows["image_id"], new_ids, strict=True):
            out.copy(f"images/{old}.jpg", f"public/images/{new}.jpg")
        return rows.assign(image_id=new_ids)

    train, test = split_rows(download.table("train.csv"), 0.1)
    _tables_2020.write(out, renamed(train, "Train"), renamed(test, "Test"))


PLANT_PATHOLOGY_2020 = Competition(
    id="plant-pathology-2020-fgvc7",
    brief="""
        Tell whether a photographed apple leaf is healthy, has rust, has scab or has several diseases. `train.csv` has a
        0/1 column for each, and the photos are `images/<image_id>.jpg`. For each row of `test.csv`, give four finite
        scores, higher for more likely. No other column is allowed.
    """,
    prepare=prepare_2020,
    submission=Rows("image_id", CONDITIONS, numbers(), other_columns=False),
    metric=mean_roc_auc,
    faults=[
        Fault("split", "Only 183 photos are tested, so scores are noisy."),
        Fault("broken task", "The description calls the column multiple_diseases by another name."),
    ],
)

PLANT_PATHOLOGY_2021 = Competition(
    id="plant-pathology-2021-fgvc8",
    brief="""
        List the diseases on a photographed apple leaf. `train.csv` has the `labels` of the photos in `train_images/`.
        For each file in `test_images/`, give its labels in the same spelling, with spaces (not commas) between them.
        Hits and mistakes are counted over all photos together.
    """,
    prepare=TableSplit(
        "train.csv",
        "image",
        {"labels": "healthy"},
        test_size=0.2,
        files={"train_images/{image}": "public/{part}_images/{image}"},
    ),
    submission=Rows("image", ["labels"], tag_lists),
    metric=micro_f1,
    faults=[
        Fault("metric differs", "Counts are pooled instead of averaged by photo, and unknown labels cost nothing."),
    ],
)
