import random

import pandas as pd

from mlebench_inspect.competitions.definition import Competition, Fault
from mlebench_inspect.data.download import Download
from mlebench_inspect.data.output import Output
from mlebench_inspect.grading.columns import Column
from mlebench_inspect.grading.metrics.text import edit_rate
from mlebench_inspect.grading.rules import Rows
from mlebench_inspect.grading.text_cells import require_short

TEST_ARCHIVE = "training4.tar.gz"
UNCHANGED = [
    *(f"{part}{number}.tar.gz" for part in ("training", "validation") for number in (1, 2, 3)),
    *("devel01-40.7z", "valid_all_files_combined.7z", "sample_code_mmrgc.zip"),
]


def prepare(download: Download, out: Output) -> None:
    labels = download.table("training.csv", dtype=str)
    ids = sorted(name.removesuffix(".zip")[-4:] for name in download.names(f"{TEST_ARCHIVE}::", ".zip", nested=False))
    generator = random.Random(0)
    guesses = [" ".join(map(str, generator.sample(range(1, 21), 20))) for _ in ids]
    tested = labels["Id"].isin(ids)
    out.table("public/training.csv", labels[~tested])
    out.table("public/test.csv", pd.DataFrame({"Id": ids}))
    out.sample(pd.DataFrame({"Id": ids, "Sequence": guesses}))
    out.answers(labels[tested])
    out.copy(TEST_ARCHIVE, "public/test.tar.gz")
    for name in UNCHANGED:
        out.copy(name)


def _gestures(column: Column) -> list[list[str]]:
    require_short(column)
    column.require_filled("For a recording with no gesture, write one space.")
    found = []
    for row, cell in enumerate(column.texts()):
        try:
            found.append([str(int(word)) for word in cell.split()])
        except ValueError:
            column.refuse(row, "It must be integers separated by spaces.")
    return found


COMPETITION = Competition(
    id="multi-modal-gesture-recognition",
    brief="""
        Recognise the series of gestures, from a vocabulary of 20 Italian signs, that a person makes before a Kinect.
        The archives hold a zip for each recording, with sound, colour, depth and skeleton. `training.csv` labels those
        of `training1` to `training3`. For each id of `test.csv`, whose recordings are in `test.tar.gz`, give the
        gestures' numbers (1 to 20) in order, separated by spaces. For none, write a space: an empty cell is refused.
    """,
    prepare=prepare,
    submission=Rows("Id", ["Sequence"], lambda predicted, truth: (_gestures(truth.first), _gestures(predicted.first))),
    metric=edit_rate,
    faults=[
        Fault(
            "label leak",
            "The test recordings are training ones, and each still has its labels in `_data.mat`.",
            mended=True,
        ),
        Fault("split", "The thresholds leave out the 35 teams at the bottom of the leaderboard, and so are stricter."),
    ],
)
