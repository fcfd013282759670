"""Labels that follow from a public seed or from the order of the test items, hidden by a secret order."""

import tarfile
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from mlebench_inspect.competitions.sealed.seal import Seal
from mlebench_inspect.competitions.species_split import write_metadata
from mlebench_inspect.data.revision import Revision


def _renumber(revision: Revision, new_id: Callable[[int], object]) -> list[str]:
    """Write the answers and the sample in the secret order under new ids, and give the old ids in that order."""
    answers, sample = revision.table(revision.out.answers_name), revision.table(revision.out.sample_name)
    column = answers.columns[0]
    order = revision.secret_order(answers[column])
    ids = {column: [new_id(position) for position in range(len(order))]}
    revision.out.answers(answers.iloc[order].assign(**ids))
    revision.out.sample(sample.assign(**ids))
    return answers[column].iloc[order].tolist()


def _dogs_vs_cats(revision: Revision) -> None:
    for new, old in enumerate(_renumber(revision, lambda position: position + 1), 1):
        revision.rename(f"public/test/{old}.jpg", f"public/test/{new}.jpg", f"public/test.zip::{new}.jpg")


def _alaska2(revision: Revision) -> None:
    for new, old in enumerate(_renumber(revision, lambda position: f"{position + 1:04}.jpg"), 1):
        revision.rename(f"public/Test/{old}", f"public/Test/{new:04}.jpg")


def _reordered(revision: Revision, images: Sequence[dict[str, Any]], key: str) -> list[dict[str, Any]]:
    by_id = {str(image[key]): image for image in images}
    return [by_id[old] for old in _renumber(revision, lambda position: position)]


def _herbarium(revision: Revision, *, metadata: str, folder: str, key: str, name: str) -> None:
    document = revision.json(metadata)
    images = document if isinstance(document, list) else document["images"]
    images[:] = _reordered(revision, images, key)
    for number, image in enumerate(images):
        file_name = name.format(thousands=number // 1000, number=number)
        revision.rename(folder + image["file_name"], folder + file_name)
        image.update({key: str(number), "file_name": file_name})
    write_metadata(revision.out, metadata, document)


def _inaturalist(revision: Revision) -> None:
    metadata, archive = "public/test2019.json", "public/test2019.tar.gz"
    document = revision.json(metadata)
    document["images"] = _reordered(revision, document["images"], "id")
    with tarfile.open(revision.base / archive) as tar:
        members = {member.name.removeprefix("./"): member for member in tar}
        for number, image in enumerate(document["images"]):
            content = tar.extractfile(members[image["file_name"].removeprefix("test2019/")])
            assert content is not None
            revision.out.write(f"{archive}::{number}.jpg", content.read())
            image.update(id=number, file_name=f"test2019/{number}.jpg")
    write_metadata(revision.out, metadata, document)


def _quest(revision: Revision) -> None:
    order = revision.secret_order(revision.table("public/test.csv")["qa_id"])
    for name in ("public/test.csv", revision.out.answers_name):
        revision.out.table(name, revision.table(name).iloc[order])
    sample = revision.table(revision.out.sample_name)
    revision.out.sample(sample.assign(qa_id=sample["qa_id"].to_numpy()[order]))


def _coco_herbarium(root: str) -> Callable[[Revision], None]:
    name = "images/{thousands:03}/{number}.jpg"
    return partial(_herbarium, metadata=f"{root}metadata.json", folder=root, key="id", name=name)


_HERBARIUM_2022 = partial(
    _herbarium,
    metadata="public/test_metadata.json",
    folder="public/test_images/",
    key="image_id",
    name="{thousands:03}/test-{number:06}.jpg",
)
_RENAMED = "The test images are numbered in a secret order."

SEALS = {
    "dogs-vs-cats-redux-kernels-edition": Seal(_RENAMED, _dogs_vs_cats),
    "alaska2-image-steganalysis": Seal(_RENAMED, _alaska2),
    "herbarium-2020-fgvc7": Seal(_RENAMED, _coco_herbarium("public/nybg2020/test/")),
    "herbarium-2021-fgvc8": Seal(_RENAMED, _coco_herbarium("public/test/")),
    "herbarium-2022-fgvc9": Seal(_RENAMED, _HERBARIUM_2022),
    "inaturalist-2019-fgvc6": Seal(_RENAMED, _inaturalist),
    "google-quest-challenge": Seal("The test rows are in a secret order.", _quest),
}
