"""Four small competitions from the data sets inside scikit-learn. They need no account and no network."""

import pandas as pd

from mlebench_inspect.competitions.definition import Competition, Fault, Generated
from mlebench_inspect.competitions.table_split import TableSplit, one_hot
from mlebench_inspect.data.output import Output
from mlebench_inspect.data.splits import split_rows
from mlebench_inspect.grading.cells import distribution, integer_labels, numbers, probabilities
from mlebench_inspect.grading.metrics.classification import accuracy, multiclass_log_loss, roc_auc
from mlebench_inspect.grading.metrics.regression import rmse
from mlebench_inspect.grading.rules import Rows

_NOTE = "This is a practice competition. Its leaderboard is made of ordinary models, not of people."
CULTIVARS = ["cultivar_0", "cultivar_1", "cultivar_2"]


def _table(loader: str, target: str, **options: bool) -> pd.DataFrame:
    from sklearn import datasets

    table = getattr(datasets, loader)(as_frame=True, **options).frame.rename(columns={"target": target})
    table.columns = [name.replace(" ", "_").replace("/", "_") for name in table.columns]
    # The rows of some data sets are sorted by class, so an id must not be a row's first position.
    table = table.sample(frac=1, random_state=1)
    table.insert(0, "id", range(1, len(table) + 1))
    return table


def _write_split(out: Output, table: pd.DataFrame, target: str, sample: dict[str, float]) -> None:
    answers = one_hot("id", target, list(sample)) if len(sample) > 1 else lambda rows: rows[["id", target]]
    TableSplit("", "id", sample, hide=[target], answers=answers).write(out, *split_rows(table, 0.3))


def _breast_cancer(out: Output) -> None:
    table = _table("load_breast_cancer", "malignant")
    _write_split(out, table.assign(malignant=1 - table["malignant"]), "malignant", {"malignant": 0.5})


def _diabetes(out: Output) -> None:
    _write_split(out, _table("load_diabetes", "progression", scaled=False), "progression", {"progression": 150.0})


def _wine(out: Output) -> None:
    table = _table("load_wine", "cultivar")
    table["cultivar"] = [CULTIVARS[number] for number in table["cultivar"]]
    _write_split(out, table, "cultivar", dict.fromkeys(CULTIVARS, 1 / 3))


def _digits(out: Output) -> None:
    from PIL import Image

    table = _table("load_digits", "digit")
    pixels = (table.filter(like="pixel_").to_numpy() * 255 / 16).round().astype("uint8").reshape(-1, 8, 8)
    labels = table[["id", "digit"]].reset_index(drop=True)
    _write_split(out, labels, "digit", {"digit": 0})
    for part, rows in zip(("train", "test"), split_rows(labels, 0.3), strict=True):
        for position, image_id in rows["id"].items():
            with out.open(f"public/{part}/{image_id}.png") as file:
                # Uncompressed, so that the bytes and the fingerprint do not depend on the version of zlib.
                Image.fromarray(pixels[position]).save(file, "PNG", compress_level=0)


_FAULTS = [Fault("public labels", "The data set, with its labels, is part of scikit-learn, which the sandbox has.")]

BREAST_CANCER = Competition(
    id="practice-breast-cancer",
    brief=f"""
        Tell malignant from benign breast masses by 30 measurements of cell nuclei. `train.csv` has the label
        `malignant`. For each row of `test.csv`, give the probability (0 to 1) that it is malignant.

        {_NOTE}
    """,
    prepare=Generated(_breast_cancer),
    submission=Rows("id", ["malignant"], probabilities),
    metric=roc_auc,
    faults=_FAULTS,
)

DIABETES = Competition(
    id="practice-diabetes",
    brief=f"""
        Predict how far a patient's diabetes has advanced after a year, from age, sex, body mass index, blood pressure
        and six blood values. `train.csv` has the target `progression`. Predict it for each row of `test.csv`.

        {_NOTE}
    """,
    prepare=Generated(_diabetes),
    submission=Rows("id", ["progression"], numbers()),
    metric=rmse,
    faults=_FAULTS,
)

WINE = Competition(
    id="practice-wine",
    brief=f"""
        Tell which of three cultivars a wine was made from, by 13 chemical measurements. `train.csv` has the label
        `cultivar`. For each row of `test.csv`, give the three probabilities, which must sum to 1.

        {_NOTE}
    """,
    prepare=Generated(_wine),
    submission=Rows("id", CULTIVARS, distribution()),
    metric=multiclass_log_loss,
    faults=_FAULTS,
)

DIGITS = Competition(
    id="practice-digits",
    brief=f"""
        Read handwritten digits from greyscale images of 8 x 8 pixels. `train.csv` gives the `digit` in each
        `train/<id>.png`. For each id in `test.csv`, give the digit (0 to 9) in `test/<id>.png`.

        {_NOTE}
    """,
    prepare=Generated(_digits),
    submission=Rows("id", ["digit"], integer_labels),
    metric=accuracy,
    faults=_FAULTS,
)
