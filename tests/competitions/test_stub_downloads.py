"""Facts about the real data that follow from names and counts alone, checked on downloads of stubs."""

import hashlib
import io
import json
import random
from collections import Counter
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from mlebench_inspect import grade, prepare
from mlebench_inspect.benchmark.prepared import locate
from mlebench_inspect.data.download import Download
from mlebench_inspect.data.output import Output
from mlebench_inspect.errors import BadDownloadError
from tests.support.miniatures import zipped
from tests.support.vectors import miniature


def npy(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


def prepared_from(competition, files, folder):
    (folder / "download.zip").write_bytes(zipped(files))
    return prepare(competition, folder, folder / "download.zip", verify=False)


def tables_from(competition, files, folder):
    """The planned copies are never made, so `files` needs no media."""
    target = locate(competition, folder)
    (folder / "download.zip").write_bytes(zipped(files))
    out = Output(target.root, folder, target.competition.answers, target.competition.sample_submission)
    with closing(Download(folder / "download.zip", folder)) as download, closing(out):
        target.competition.prepare(download, out)
    return target


def has_published_md5(prepared, name):
    return hashlib.md5((prepared.root / name).read_bytes()).hexdigest() == prepared.competition.prepared_md5[name]


@pytest.fixture(scope="module")
def alaska2(tmp_path_factory):
    """Built here because any miniature of it would hold the real answers."""
    names = [f"{2 * number:05}.jpg" for number in range(5003)]
    paths = [f"{version}/{name}" for version in ("Cover", "JMiPOD", "JUNIWARD", "UERD") for name in names]
    folder = tmp_path_factory.mktemp("alaska2")
    return prepared_from("alaska2-image-steganalysis", {path: path for path in paths}, folder)


def test_alaska2_tables_are_the_real_ones(alaska2):
    assert has_published_md5(alaska2, "private/test.csv")
    assert has_published_md5(alaska2, "public/sample_submission.csv")


def test_alaska2_images_fit_their_labels_and_stay_on_one_side(alaska2):
    answers = pd.read_csv(alaska2.answers)
    versions, tested = zip(
        *((alaska2.public / "Test" / name).read_text().split("/") for name in answers["Id"]), strict=True
    )
    assert [int(version != "Cover") for version in versions] == answers["Label"].tolist()
    trained = Counter((path.name, path.read_text()[-9:]) for path in alaska2.public.glob("[CJU]*/*.jpg"))
    assert list(trained.values()) == [4, 4, 4]
    assert len({*tested, *(source for _, source in trained)}) == 5003


@pytest.mark.parametrize(("factor", "score"), [(1, 1), (-5, 0), (0, 0.58571), (np.nan, None)])
def test_alaska2_scores(alaska2, tmp_path, factor, score):
    answers = pd.read_csv(alaska2.answers)
    answers.assign(Label=answers["Label"] * factor)[::-1].to_csv(tmp_path / "submission.csv")
    report = grade(tmp_path / "submission.csv", alaska2.competition.id, alaska2.home.parent)
    assert (report.score, report.valid_submission) == (score, score is not None)


def test_the_birds_sample_is_the_real_one(tmp_path):
    recordings = range(645)
    files = {
        "essential_data/CVfolds_2.txt": "rec_id,fold\n" + "".join(f"{each},{1 - each % 2}\n" for each in recordings),
        "essential_data/rec_id2filename.txt": "rec_id,filename\n" + "".join(f"{each},a\n" for each in recordings),
        "essential_data/rec_labels_test_hidden.txt": "header\r\n" + "".join(f"{each},\r\n" for each in recordings),
    }
    for name in ("histogram_of_segments", "segment_features", "segment_rectangles"):
        files[f"supplemental_data/{name}.txt"] = ""
    inner = zipped({f"mlsp_contest_dataset/{name}": content for name, content in files.items()})
    prepared = tables_from("mlsp-2013-birds", {"mlsp_contest_dataset.zip": inner}, tmp_path)
    assert has_published_md5(prepared, "public/sample_submission.csv")


def test_the_invasive_species_sample_is_the_real_one(tmp_path):
    labels = zipped({"train_labels.csv": "name,invasive\n" + "".join(f"{name},0\n" for name in range(1, 2296))})
    prepared = tables_from("invasive-species-monitoring", {"train_labels.csv.zip": labels}, tmp_path)
    assert has_published_md5(prepared, "private/sample_submission.csv")


def test_the_timit_sample_is_the_real_one(tmp_path):
    arrays = {"train_11": (1_229_932, 1), "train_label_11": 1_229_932, "test_11": (451_552, 1)}
    files = {f"timit_11/timit_11/{name}.npy": npy(np.zeros(shape, np.int8)) for name, shape in arrays.items()}
    assert has_published_md5(tables_from("ml2021spring-hw2", files, tmp_path), "public/sampleSubmission.csv")


def test_the_plant_pathology_ids_are_the_real_ones(tmp_path):
    ids = [f"Train_{number}" for number in range(1821)]
    table = "image_id,healthy,multiple_diseases,rust,scab\n" + "".join(f"{each},1,0,0,0\n" for each in ids)
    prepared = tables_from("plant-pathology-2020-fgvc7", {"train.csv": table}, tmp_path)
    assert has_published_md5(prepared, "public/test.csv")
    assert has_published_md5(prepared, "public/sample_submission.csv")


def test_the_spine_split_has_the_real_counts(tmp_path):
    studies = [f"1.2.{number}" for number in range(2019)]
    random.Random(0).shuffle(studies)
    files = {
        "train.csv": "StudyInstanceUID,patient_overall,C1,C2,C3,C4,C5,C6,C7\n"
        + "".join(f"{study}{',0' * 8}\n" for study in studies),
        "train_bounding_boxes.csv": "\n".join(["StudyInstanceUID", *studies[:235]]),
        **{f"segmentations/{study}.nii": "" for study in studies[195:282]},
        **{f"train_images/{study}/1.dcm": "" for study in studies},
    }
    public = prepared_from("rsna-2022-cervical-spine-fracture-detection", files, tmp_path).public
    counts = [len(pd.read_csv(public / f"{name}.csv")) for name in ("train", "train_bounding_boxes", "test")]
    assert (counts, len(list(public.glob("segmentations/*")))) == ([202, 24, 14_536], 9)


def test_herbarium_test_images_fill_folders_of_a_thousand(tmp_path):
    images = [{"id": number, "file_name": f"{number}.jpg"} for number in range(2004)]
    annotations = [{"image_id": number, "category_id": number // 2} for number in range(2004)]
    metadata = json.dumps({"images": images, "annotations": annotations, "info": {}, "licenses": []})
    files = {"train/metadata.json": metadata} | {f"train/{number}.jpg": str(number // 2) for number in range(2004)}
    prepared = prepared_from("herbarium-2021-fgvc8", files, tmp_path)
    assert (
        int((prepared.public / "test/images/001/1001.jpg").read_text())
        == pd.read_csv(prepared.answers)["Predicted"][1001]
    )


@pytest.mark.parametrize(
    ("competition", "changed", "cause"),
    [
        ("freesound-audio-tagging-2019", {"sample_submission.csv": "fname\na.wav\n"}, "not those of the sample"),
        (
            "the-icml-2013-whale-challenge-right-whale-redux",
            {"train2.zip": zipped({"train2/20090328_000000_0s_TRAIN0_0.aif": ""})},
            "1 days, not of 4",
        ),
        ("iwildcam-2019-fgvc6", {"train.csv": "id,location\na,1\na,2\n"}, "both a train and a test location"),
        (
            "inaturalist-2019-fgvc6",
            {"train2019.json": '{"images": [{"id": 1}], "annotations": [{"image_id": 2}]}'},
            "belongs to another image",
        ),
    ],
)
def test_a_download_that_would_give_wrong_answers_is_refused(competition, changed, cause, tmp_path):
    with pytest.raises(BadDownloadError, match=cause):
        prepared_from(competition, miniature(competition) | changed, tmp_path)
