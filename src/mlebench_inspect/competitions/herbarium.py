from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import pandas as pd

from mlebench_inspect.competitions.definition import Competition, Fault
from mlebench_inspect.competitions.species_split import (
    SHUFFLE_LEAK,
    Sample,
    split_categories,
    write_metadata,
    write_test_metadata,
    write_train_metadata,
)
from mlebench_inspect.data.download import Download
from mlebench_inspect.data.output import Output
from mlebench_inspect.grading.cells import integer_labels
from mlebench_inspect.grading.metrics.classification import macro_f1
from mlebench_inspect.grading.rules import Rows


def _write_answers(out: Output, test: Sequence[Sample], constant: int) -> None:
    answers = pd.DataFrame({"Id": range(len(test)), "Predicted": [sample.category for sample in test]})
    out.answers(answers)
    out.sample(answers.assign(Predicted=constant))


def prepare_2020_or_2021(download: Download, out: Output, *, root: str, encoding: str) -> None:
    metadata = download.json(f"{root}train/metadata.json", encoding)
    train, test = split_categories(metadata, 0.2)
    for image, _ in train:
        out.copy(f"{root}train/{image['file_name']}")
    for number, (image, _) in enumerate(test):
        name = f"images/{number // 1000:03}/{number}.jpg"
        out.copy(f"{root}train/{image['file_name']}", f"public/{root}test/{name}")
        image.update(id=str(number), file_name=name)
    write_train_metadata(out, f"public/{root}train/metadata.json", metadata, train)
    write_test_metadata(out, f"public/{root}test/metadata.json", metadata, [sample.image for sample in test])
    _write_answers(out, test, 0)


def prepare_2022(download: Download, out: Output) -> None:
    def rename(sample: Sample, part: str, new_id: str, name: str) -> None:
        out.copy(f"train_images/{sample.image['file_name']}", f"public/{part}_images/{name}")
        sample.image.update(image_id=new_id, file_name=name)
        sample.annotation.update(image_id=new_id)

    metadata = download.json("train_metadata.json")
    train, test = split_categories(metadata, 0.2, image_key="image_id", drawn_from=1)
    counts: Counter[int] = Counter()
    for sample in train:
        counts[sample.category] += 1
        new_id = f"{sample.category:05}__{counts[sample.category]:03}"
        rename(sample, "train", new_id, f"{sample.category // 100:03}/{sample.category % 100:02}/{new_id}.jpg")
    for number, sample in enumerate(test):
        rename(sample, "test", str(number), f"{number // 1000:03}/test-{number:06}.jpg")
    write_train_metadata(out, "public/train_metadata.json", metadata, train)
    write_metadata(out, "public/test_metadata.json", [sample.image for sample in test])
    _write_answers(out, test, 42)


def _herbarium(
    competition_id: str, prepare: Callable[[Download, Output], None], files: str, *faults: Fault
) -> Competition:
    return Competition(
        id=competition_id,
        brief=f"""
            Recognise the plant species on photographed herbarium sheets. Many of the species have only a few sheets.
            {files}
            For each test image, give its id in `Id` and one `category_id`, as a whole number, in `Predicted`.
        """,
        prepare=prepare,
        submission=Rows("Id", ["Predicted"], integer_labels),
        metric=macro_f1,
        faults=[SHUFFLE_LEAK, *faults],
    )


_UNCAPPED = Fault("split", "A fifth of each species is tested, where Kaggle tested at most ten images of one.")

HERBARIUM_2020 = _herbarium(
    "herbarium-2020-fgvc7",
    partial(prepare_2020_or_2021, root="nybg2020/", encoding="latin-1"),
    "`nybg2020/train/` and `nybg2020/test/` each have images and a COCO-style `metadata.json`. Test ids are text.",
    _UNCAPPED,
)
HERBARIUM_2021 = _herbarium(
    "herbarium-2021-fgvc8",
    partial(prepare_2020_or_2021, root="", encoding="utf-8"),
    "`train/` and `test/` each have images and a COCO-style `metadata.json`. Test ids are text.",
    _UNCAPPED,
)
HERBARIUM_2022 = _herbarium(
    "herbarium-2022-fgvc9",
    prepare_2022,
    "`train_metadata.json` labels the files in `train_images/`, and `test_metadata.json` lists `test_images/`.",
)
