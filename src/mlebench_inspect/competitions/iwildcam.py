from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from mlebench_inspect.competitions.definition import Competition, Fault
from mlebench_inspect.data.download import Download
from mlebench_inspect.data.output import Output
from mlebench_inspect.data.splits import split_groups, split_list
from mlebench_inspect.errors import BadDownloadError
from mlebench_inspect.grading.cells import integer_labels
from mlebench_inspect.grading.metrics.classification import accuracy, macro_f1
from mlebench_inspect.grading.rules import Rows

ANNOTATIONS = "iwildcam2020_train_annotations.json"
TEST_INFORMATION = "iwildcam2020_test_information.json"
TEST_SHARE_2020 = 0.22


def prepare_2019(download: Download, out: Output) -> None:
    train, test = split_groups(download.table("train.csv"), "location", 0.1, seed=8)
    if test["id"].isin(train["id"]).any():
        raise BadDownloadError(
            f"{download.label} has an image at both a train and a test location. "
            "Check that it is this competition's download."
        )
    out.table("public/train.csv", train)
    out.table("public/test.csv", test.drop(columns="category_id"))
    out.table("private/test.csv", test)
    answers = pd.DataFrame({"Id": test["id"], "Category": test["category_id"]})
    out.answers(answers)
    out.sample(answers.assign(Category=0), index=True)
    for part, rows in (("train", train), ("test", test)):
        out.copy_each(rows, {"train_images.zip::{id}.jpg": "public/{part}_images.zip::{id}.jpg"}, part=part)


def _test_locations(locations: list[int]) -> list[int]:
    """The reference counts test images twice in its ratio, so they come to more than the share."""
    sizes = Counter(locations)
    train, test = split_list(list(sizes), TEST_SHARE_2020)
    queue = test + train[::-1]
    totals = np.cumsum([sizes[location] for location in queue])
    return queue[: np.count_nonzero(totals / (len(locations) + totals) <= TEST_SHARE_2020)]


def prepare_2020(download: Download, out: Output) -> None:
    def write(name: str, source: dict[str, Any], **tables: pd.DataFrame) -> None:
        tables["categories"] = pd.DataFrame(source["categories"])
        lists = {key: table.to_dict("records") for key, table in tables.items()}
        out.json(f"public/{name}", lists | {"info": source["info"]})

    labelled = download.json(ANNOTATIONS)
    images, annotations = pd.DataFrame(labelled["images"]), pd.DataFrame(labelled["annotations"])
    tested = images["location"].isin(_test_locations(images["location"].tolist()))
    train, test = images[~tested], images[tested]
    write(ANNOTATIONS, labelled, annotations=annotations[annotations["image_id"].isin(train["id"])], images=train)
    write(TEST_INFORMATION, download.json(TEST_INFORMATION), images=test)
    out.copy("iwildcam2020_megadetector_results.json")
    hidden = annotations[annotations["image_id"].isin(test["id"])]
    answers = pd.DataFrame({"Id": hidden["image_id"], "Category": hidden["category_id"]})
    out.answers(answers)
    out.sample(answers.assign(Category=np.random.RandomState(0).randint(0, 676, len(answers))))
    for part, rows in (("train", train), ("test", test)):
        out.copy_each(rows, {"train/{id}.jpg": "public/{part}/{id}.jpg"}, part=part)


_WRONG_HEADER = Fault("broken task", "The description shows the header Id,Predicted, but Id,Category is required.")

IWILDCAM_2019 = Competition(
    id="iwildcam-2019-fgvc6",
    brief="""
        Recognise the animal in camera-trap photos: a category from 0 to 22, where 0 is none. `train.csv` labels each
        `<id>.jpg` in `train_images.zip`. The photos in `test_images.zip` come from other locations. For each row of
        `test.csv`, give the category as a whole number in `Category`. An id that `test.csv` repeats needs as many rows.
        The sample submission's unnamed first column may be left out.
    """,
    prepare=prepare_2019,
    submission=Rows("Id", ["Category"], integer_labels),
    metric=macro_f1,
    faults=[
        Fault("split", "The test photos are from the training region. Kaggle's were from another, and much harder."),
        Fault("broken task", "Some test photos are listed twice, and their answers may differ."),
        _WRONG_HEADER,
    ],
)

IWILDCAM_2020 = Competition(
    id="iwildcam-2020-fgvc7",
    brief="""
        Recognise the animal in camera-trap photos, where category 0 is none. `iwildcam2020_train_annotations.json`
        labels each `train/<id>.jpg`, and `iwildcam2020_test_information.json` lists the photos in `test/`, which come
        from other locations. `iwildcam2020_megadetector_results.json` has a detector's boxes, also for photos that are
        not provided. For each test photo, give a category's `id` as a whole number in `Category`.
    """,
    prepare=prepare_2020,
    submission=Rows("Id", ["Category"], integer_labels),
    metric=accuracy,
    faults=[
        Fault(
            "label leak",
            "The count of each category still includes the test photos, which shows their totals.",
            mended=True,
        ),
        Fault("split", "A slip in the ratio sends 28% of the photos to the test part instead of 22%."),
        _WRONG_HEADER,
    ],
)
