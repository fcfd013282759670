"""Labels that lie in public files, taken out."""

import gzip
import io
import json
import logging
import tarfile
import zipfile
from collections import Counter
from collections.abc import Callable
from pathlib import PurePosixPath

import numpy as np

from mlebench_inspect.competitions.sealed.seal import Seal
from mlebench_inspect.data import tfrecords
from mlebench_inspect.data.revision import Revision

logger = logging.getLogger(__name__)


def _pizza(revision: Revision) -> None:
    # From the train part too, or a model would lean on a field that it cannot have.
    for part in ("train", "test"):
        requests = revision.json(f"public/{part}.json")
        for request in requests:
            request.pop("giver_username_if_known", None)
        for name in (f"public/{part}.json", f"public/{part}.zip::{part}.json"):
            revision.out.write(name, json.dumps(requests, indent=4))


def _hubmap(revision: Revision) -> None:
    revision.drop(f"public/test/{image}.json" for image in revision.table(revision.out.sample_name)["id"])


def _smartphone(revision: Revision) -> None:
    revision.drop(revision.names("public/test/", "/span_log.nmea"))


def _shards(prefix: str) -> Callable[[Revision], None]:
    def revise(revision: Revision) -> None:
        for name in revision.names(prefix, ".tfrec"):
            with (revision.base / name).open("rb") as labelled, revision.out.open(name) as shard:
                for example in tfrecords.records(labelled):
                    shard.write(tfrecords.framed(tfrecords.with_only(example, ("image", "image_name"))))

    return revise


def _gesture(revision: Revision) -> None:
    name, unreadable = "public/test.tar.gz", list[str]()
    with (
        tarfile.open(revision.base / name, "r|*") as labelled,
        revision.out.open(name) as file,
        gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w|") as tar,
    ):
        for member in labelled:
            if member.name.endswith(".zip") and (recording := labelled.extractfile(member)):
                content = _unlabelled_recording(recording.read(), unreadable)
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
    if unreadable:
        logger.warning("%d MATLAB files, such as %s, cannot be read and are left out.", len(unreadable), unreadable[0])


def _unlabelled_recording(content: bytes, unreadable: list[str]) -> bytes:
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as labelled, zipfile.ZipFile(result, "w") as recording:
        for member in labelled.infolist():
            data = labelled.read(member)
            if member.filename.endswith(".mat") and not (data := _unlabelled_matlab(data)):
                unreadable.append(member.filename)
                continue
            recording.writestr(member, data, compresslevel=1)
    return result.getvalue()


def _unlabelled_matlab(content: bytes) -> bytes:
    """The skeleton lies in the same file and must stay. Gives nothing for a file that cannot be read."""
    from scipy.io import loadmat, savemat

    try:
        loaded = loadmat(io.BytesIO(content), mat_dtype=True)
    except Exception:  # SciPy raises many kinds for a file that is not MATLAB's
        return b""
    variables = {name: value for name, value in loaded.items() if not name.startswith("__") and name != "Labels"}
    for value in variables.values():
        if "Labels" in (value.dtype.names or ()):
            for position in np.ndindex(value.shape):
                value["Labels"][position] = np.empty((0, 0))
    result = io.BytesIO()
    savemat(result, variables, long_field_names=True, do_compression=True)
    return result.getvalue()


def _iwildcam_2020(revision: Revision) -> None:
    names = [f"public/iwildcam2020_{name}.json" for name in ("train_annotations", "test_information")]
    documents = [revision.json(name) for name in names]
    counts = Counter(annotation["category_id"] for annotation in documents[0]["annotations"])
    for name, document in zip(names, documents, strict=True):
        for category in document["categories"]:
            if "count" in category:
                category["count"] = counts[category["id"]]
        revision.out.json(name, document)


def _birds(revision: Revision) -> None:
    folds, files = (revision.table(f"public/essential_data/{name}.txt") for name in ("CVfolds_2", "rec_id2filename"))
    tested = set(files.merge(folds[folds["fold"] == "1"])["filename"])
    drawings = revision.names("public/supplemental_data/segmentation_examples/")
    revision.drop(name for name in drawings if PurePosixPath(name).stem in tested)


_SHARDS = "The test TFRecords keep only `image` and `image_name`."

SEALS = {
    "random-acts-of-pizza": Seal("The field `giver_username_if_known` is gone from both parts.", _pizza),
    "hubmap-kidney-segmentation": Seal("The outlines of the test glomeruli are gone.", _hubmap),
    "multi-modal-gesture-recognition": Seal("`Labels` is empty in the test recordings' MATLAB files.", _gesture),
    "smartphone-decimeter-2022": Seal("The test trips have no `span_log.nmea`.", _smartphone),
    "cassava-leaf-disease-classification": Seal(_SHARDS, _shards("public/test_tfrecords/")),
    "siim-isic-melanoma-classification": Seal(_SHARDS, _shards("public/tfrecords/test")),
    "iwildcam-2020-fgvc7": Seal("The categories count only the train photos.", _iwildcam_2020),
    "mlsp-2013-birds": Seal("The drawings on test recordings are gone.", _birds),
}
