from mlebench_inspect.competitions.definition import Competition, Fault
from mlebench_inspect.data.download import Download
from mlebench_inspect.data.output import Output
from mlebench_inspect.data.splits import split_rows
from mlebench_inspect.grading.cells import probabilities
from mlebench_inspect.grading.metrics.classification import roc_auc
from mlebench_inspect.grading.rules import Rows


def prepare(download: Download, out: Output) -> None:
    labels = download.table("train_labels.csv")
    unlabelled = len(download.names("test/", ".tif", nested=False))
    train, test = split_rows(labels, unlabelled / (len(labels) + unlabelled), keep_order=True)
    out.table("public/train_labels.csv", train)
    out.sample(test.assign(label=0))
    out.answers(test)
    for part, rows in (("train", train), ("test", test)):
        out.copy_each(rows, {"train/{id}.tif": "public/{part}/{id}.tif"}, part=part)


COMPETITION = Competition(
    id="histopathologic-cancer-detection",
    brief="""
        Detect tumour tissue in the central 32 x 32 pixels of small patches of lymph-node scans. `train_labels.csv`
        labels each `train/<id>.tif`. For each `test/<id>.tif`, give the probability (0 to 1) of a tumour.
    """,
    prepare=prepare,
    submission=Rows("id", ["label"], probabilities),
    metric=roc_auc,
    faults=[Fault("split", "Patches of one slide fall on both sides, which makes the task easier than Kaggle's.")],
)
