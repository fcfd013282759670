from mlebench_inspect.competitions.definition import Competition, Fault
from mlebench_inspect.competitions.table_split import TableSplit
from mlebench_inspect.data.download import Download
from mlebench_inspect.data.output import Output
from mlebench_inspect.data.splits import split_list
from mlebench_inspect.data.tfrecords import copy_renumbered, image_names
from mlebench_inspect.grading.cells import integer_labels
from mlebench_inspect.grading.metrics.classification import accuracy
from mlebench_inspect.grading.rules import Rows

_tables = TableSplit(
    "train.csv",
    "image_id",
    {"label": 4},
    files={"train_images/{image_id}": "public/{part}_images/{image_id}"},
    copies=["label_num_to_disease_map.json"],
)


def prepare(download: Download, out: Output) -> None:
    shards = [f"train_tfrecords/{name}" for name in download.names("train_tfrecords/", ".tfrec", nested=False)]
    train_shards, test_shards = split_list(shards, 0.1)
    rows = download.table("train.csv")
    tested = rows["image_id"].isin(image_names(download, test_shards))
    _tables.write(out, rows[~tested], rows[tested])
    copy_renumbered(out, train_shards, "public/train_tfrecords/ld_train")
    copy_renumbered(out, test_shards, "public/test_tfrecords/ld_test")


COMPETITION = Competition(
    id="cassava-leaf-disease-classification",
    brief="""
        Sort photos of cassava leaves into four diseases and a healthy class, named in `label_num_to_disease_map.json`.
        `train.csv` labels the photos in `train_images/`, and the images also come as TFRecords. For each file in
        `test_images/`, give the class as a whole number from 0 to 4. `image_id` includes `.jpg`.
    """,
    prepare=prepare,
    submission=Rows("image_id", ["label"], integer_labels),
    metric=accuracy,
    faults=[
        Fault(
            "label leak",
            "The test TFRecords are copies of training shards, and each record still has its target.",
            mended=True,
        ),
    ],
)
