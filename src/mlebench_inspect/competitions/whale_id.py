import numpy as np

from mlebench_inspect.competitions.definition import Competition, Fault
from mlebench_inspect.competitions.table_split import TableSplit
from mlebench_inspect.data.download import Download
from mlebench_inspect.data.output import Output
from mlebench_inspect.data.splits import split_positions
from mlebench_inspect.grading.metrics.text import mean_average_precision
from mlebench_inspect.grading.rules import Rows
from mlebench_inspect.grading.text_cells import any_text

_split = TableSplit(
    "train.csv",
    "Image",
    {"Id": "new_whale w_1287fbc w_98baff9 w_7554f44 w_1eafe46"},
    files={"train/{Image}": "public/{part}/{Image}"},
)


def prepare(download: Download, out: Output) -> None:
    table = download.table("train.csv")
    tested, placed = np.zeros(len(table), bool), np.zeros(len(table), bool)
    for rows in table.groupby("Id").indices.values():
        if len(rows) > 1:
            pair = rows[np.random.RandomState(0).permutation(len(rows))[:2]]
            placed[pair], tested[pair[1]] = True, True
    lone = ~table["Id"].duplicated(keep=False).to_numpy()
    tested[lone] = np.random.default_rng(0).random(lone.sum()) >= 0.9
    others = np.flatnonzero(~placed & ~lone)
    tested[others[split_positions(len(others), 0.1)[1]]] = True
    table.loc[lone & tested, "Id"] = "new_whale"
    _split.write(out, table[~tested], table[tested])


COMPETITION = Competition(
    id="whale-categorization-playground",
    brief="""
        Tell individual humpback whales apart by their flukes. `train.csv` names the whale in each photo of `train/`,
        and `new_whale` stands for any that is not in the catalogue. For each photo in `test/`, give up to five names,
        likeliest first, separated by single spaces. No other column is allowed.
    """,
    prepare=prepare,
    submission=Rows("Image", ["Id"], any_text, other_columns=False),
    metric=mean_average_precision(5),
    faults=[
        Fault("split", "Every whale with two or more photos is tested, most of them once, which narrows the guesses."),
        Fault("split", "The share of `new_whale` in the answers comes from this split and is not Kaggle's."),
    ],
)
