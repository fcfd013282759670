from mlebench_inspect.competitions.definition import Competition, Fault
from mlebench_inspect.competitions.table_split import TableSplit
from mlebench_inspect.data.csv_text import write_csv
from mlebench_inspect.data.download import Download
from mlebench_inspect.data.output import Output
from mlebench_inspect.data.splits import split_rows
from mlebench_inspect.grading.cells import integer_labels, probabilities
from mlebench_inspect.grading.metrics.classification import accuracy, roc_auc
from mlebench_inspect.grading.rules import Rows

_CROWDED = Fault("saturated leaderboard", "The best and the median score are nearly the same.")

DECEMBER_2021 = Competition(
    id="tabular-playground-series-dec-2021",
    brief="""
        Tell which of seven kinds of forest covers a plot, from synthetic data on its terrain, wilderness area and soil.
        `train.csv` has the kinds. For each row of `test.csv`, give `Cover_Type` as a whole number from 1 to 7.
    """,
    prepare=TableSplit("train.csv", "Id", {"Cover_Type": 2}, hide=["Cover_Type"]),
    submission=Rows("Id", ["Cover_Type"], integer_labels),
    metric=accuracy,
    faults=[_CROWDED],
)


def prepare_may(download: Download, out: Output) -> None:
    train, test = split_rows(download.table("train.csv"), 100_000)
    train, test = train.assign(id=range(len(train))), test.assign(id=range(len(train), len(train) + len(test)))
    for name, rows in {
        "public/train.csv": train,
        "public/test.csv": test.drop(columns="target"),
        "private/gold_submission.csv": test[["id", "target"]],
        out.sample_name: test[["id"]].assign(target=0.5),
        out.answers_name: test,
    }.items():
        with out.open(name) as file:
            write_csv(file, [rows])


MAY_2022 = Competition(
    id="tabular-playground-series-may-2022",
    brief="""
        Tell which of two states a simulated machine is in, from 30 numeric features and the ten letters of `f_27`.
        `train.csv` has the state as `target`. For each row of `test.csv`, give the probability (0 to 1) that it is 1.
    """,
    prepare=prepare_may,
    submission=Rows("id", ["target"], probabilities),
    metric=roc_auc,
    faults=[_CROWDED],
)
