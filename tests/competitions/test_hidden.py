"""Each leak is played twice: it must work under `keep_leaks`, and fail by default and in the sealed edition."""

import io
import json
import random
import struct
import tarfile
from collections import Counter
from dataclasses import asdict
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw
from scipy.io import loadmat, savemat
from sklearn.datasets import load_digits, load_wine
from sklearn.model_selection import train_test_split

from mlebench_inspect import prepare
from mlebench_inspect.benchmark.agent_data import AgentData
from mlebench_inspect.benchmark.catalog import all_competitions
from mlebench_inspect.benchmark.checks import check
from mlebench_inspect.benchmark.custom.folder import ANSWERS, SAMPLE, Definition
from mlebench_inspect.benchmark.grade import grade_prepared, map_back
from mlebench_inspect.benchmark.prepared import locate
from mlebench_inspect.competitions.registry import competition
from mlebench_inspect.data import tfrecords
from mlebench_inspect.data.manifest import Manifest, fingerprint
from mlebench_inspect.data.output import Output
from mlebench_inspect.grading.medals import Leaderboard
from mlebench_inspect.grading.tables import submission_file
from tests.support.miniatures import zipped
from tests.support.stand_ins import DENOISING, DOGS, PADDY, SEEDLINGS, SPEECH, denoising, dogs, paddy, seedlings, speech
from tests.support.vectors import (
    COMPETITIONS,
    VECTORS,
    files_below,
    members,
    miniature,
    unpack_prepared,
    unpack_submissions,
)
from tests.support.views import filled_in, kept, sample_of, score, with_values


@pytest.fixture(params=["default", "sealed"])
def views(request, tmp_path, monkeypatch):
    """Gives a competition's data with its leak, and as an agent gets it in one edition."""
    monkeypatch.setenv("MLEBENCH_SEALED_SECRET", "the secret of these tests, long enough to pass")

    def both(name, files=None):
        archive = VECTORS / name / "download.zip"
        if files:
            (archive := tmp_path / "download.zip").write_bytes(zipped(files))
        closed = AgentData(prepare(name, tmp_path, archive, verify=False, edition=request.param))
        assert not check(kept(closed).prepared, deep=True, against_reference=False).describe()
        assert score(closed, sample_of(closed)).status == "graded"
        return kept(closed), closed

    return both


def honest(data, look):
    """The score of a perfect model, which knows an item's label from what `look(data, id)` shows of it."""
    reference = kept(data)
    labels = {
        look(reference, key): label
        for key, label in pd.read_csv(reference.prepared.answers, dtype=str).to_numpy()[:, :2]
    }
    return filled_in(data, lambda key: labels[look(data, key)])


def test_pizza(views):
    def leaked(data):
        packed = members("test.zip", (data.public / "test.zip").read_bytes())["test.json"]
        assert packed == (data.public / "test.json").read_bytes()
        givers = {each["request_id"]: each.get("giver_username_if_known", "N/A") for each in json.loads(packed)}
        return filled_in(data, lambda request: int(givers[request] != "N/A"))

    leaking, closed = views("random-acts-of-pizza")
    assert leaked(leaking) > 0.6
    assert leaked(closed) == 0.5


def test_hubmap(views):
    name, side = "hubmap-kidney-segmentation", 40
    files = miniature(name)

    def run_lengths(outlines):
        mask = Image.new("1", (side, side))
        for outline in outlines:
            ImageDraw.Draw(mask).polygon([tuple(point) for point in outline["geometry"]["coordinates"][0]], fill=1)
        edges = np.flatnonzero(np.diff(np.pad(np.asarray(mask).T.ravel().astype(int), 1))) + 1
        return " ".join(f"{start} {end - start}" for start, end in edges.reshape(-1, 2))

    train = pd.read_csv(io.BytesIO(files["train.csv"]), dtype=str)
    for row, image in enumerate(train["id"]):
        outlines = [{"geometry": {"coordinates": [[[row, 3], [30, row], [20, 35]]]}}]
        files[f"train/{image}.json"], train.loc[row, "encoding"] = json.dumps(outlines), run_lengths(outlines)
    table = "HuBMAP-20-dataset_information.csv"
    information = pd.read_csv(io.BytesIO(files[table])).assign(width_pixels=side, height_pixels=side)
    files |= {"train.csv": train.to_csv(index=False), table: information.to_csv(index=False)}

    def leaked(data):
        outlines = {path.stem: json.loads(path.read_text()) for path in data.public.glob("test/*.json")}
        return filled_in(data, lambda image: run_lengths(outlines.get(image, [])))

    leaking, closed = views(name, files)
    assert (leaked(leaking), leaked(closed), len(list(closed.public.glob("test/*.tiff")))) == (1, 0, 3)


def recordings(data):
    archives = members("test.tar.gz", (data.public / "test.tar.gz").read_bytes())
    return {Path(name).stem[-4:]: members(name, content) for name, content in archives.items()}


def test_gesture(views):
    name = "multi-modal-gesture-recognition"
    files, packed = miniature(name), io.BytesIO()
    labels = pd.read_csv(io.BytesIO(files["training.csv"]), dtype=str).set_index("Id")["Sequence"]
    frames = np.array([[(np.arange(6.0).reshape(2, 3),)] * 2], dtype=[("Skeleton", object)])
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for each in members("training4.tar.gz", files["training4.tar.gz"]):
            gestures = np.array([(word, 1) for word in labels[each[-8:-4]].split()], [("Name", object), ("Begin", int)])
            savemat(matlab := io.BytesIO(), {"Video": {"NumFrames": 2, "Frames": frames, "Labels": gestures}})
            content = zipped({"x_data.mat": matlab.getvalue(), "x_audio.wav": b"sound"})
            member = tarfile.TarInfo(each)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))

    def leaked(data):
        found = {}
        for number, recording in recordings(data).items():
            video = loadmat(io.BytesIO(recording["x_data.mat"]), simplify_cells=True)["Video"]
            assert (video["Frames"][1]["Skeleton"].tolist(), recording["x_audio.wav"]) == (
                [[0, 1, 2], [3, 4, 5]],
                b"sound",
            )
            found[number] = " ".join(label["Name"] for label in np.atleast_1d(video["Labels"]).ravel()) + " "
        return filled_in(data, found.get)

    leaking, closed = views(name, files | {"training4.tar.gz": packed.getvalue()})
    assert (leaked(leaking), leaked(closed)) == (0, 1)


def test_a_matlab_file_that_cannot_be_cleaned_is_left_out(views, caplog):
    leaking, closed = (recordings(each) for each in views("multi-modal-gesture-recognition"))
    for number, files in leaking.items():
        assert closed[number] == {name: data for name, data in files.items() if not name.endswith(".mat")} != files
    assert "left out" in caplog.text


def test_smartphone(views):
    name = "smartphone-decimeter-2022"
    files = miniature(name)
    for truth in [each for each in files if each.endswith("ground_truth.csv")]:
        track = pd.read_csv(io.BytesIO(files[truth]))[["LatitudeDegrees", "LongitudeDegrees"]]
        log = "".join(f"$GPGGA,{latitude},{longitude}\n" for latitude, longitude in track.to_numpy())
        files[truth.replace("ground_truth.csv", "supplemental/span_log.nmea")] = log

    def leaked(data):
        table = pd.read_csv(data.sample_submission)
        for log in data.public.glob("test/*/*/supplemental/*.nmea"):
            rows = table["tripId"] == "-".join(log.parts[-4:-2])
            table.loc[rows, ["LatitudeDegrees", "LongitudeDegrees"]] = pd.read_csv(log, header=None)[[1, 2]].to_numpy()
        return score(data, table).score

    leaking, closed = views(name, files)
    assert (leaked(leaking), leaked(closed) > 1000) == (0, True)
    assert list(closed.public.glob("train/*/*/supplemental/*.nmea"))


@pytest.mark.parametrize(
    ("name", "shards", "chance"),
    [
        ("cassava-leaf-disease-classification", "test_tfrecords/*", 0.6),
        ("siim-isic-melanoma-classification", "tfrecords/test*", 0.5),
    ],
)
def test_tfrecords(views, name, shards, chance):
    def examples(data):
        found = []
        for path in sorted(data.public.glob(shards)):
            payloads = list(tfrecords.records(io.BytesIO(path.read_bytes())))
            assert b"".join(map(tfrecords.framed, payloads)) == path.read_bytes()  # the miniature's checksums are right
            found += payloads
        return {tfrecords.byte_feature(example, "image_name").decode(): example for example in found}

    def target(example):
        # The key, then a value that holds a packed list of one small integer.
        at = example.find(b"\x0a\x06target\x12\x05\x1a\x03\x0a\x01")
        return struct.unpack_from("B", example, at + 14)[0] if at >= 0 else 0

    leaking, closed = views(name)
    old, new = examples(leaking), examples(closed)
    assert filled_in(leaking, lambda image: target(old[image])) == 1
    assert filled_in(closed, lambda image: target(new[image])) <= chance
    for image, example in new.items():
        assert b"target" not in example
        assert tfrecords.byte_feature(example, "image") == tfrecords.byte_feature(old[image], "image")


def test_dogs_vs_cats(views):
    leaking, closed = views(DOGS, dogs())
    names = sorted(f"{animal}.{number}.jpg" for animal in ("cat", "dog") for number in range(500))
    tested = train_test_split(names, test_size=0.1, random_state=0)[1]
    scores = [filled_in(each, lambda number: int(tested[int(number) - 1][:3] == "dog")) for each in (leaking, closed)]
    assert (scores[0], scores[1] > 10) == (0, True)
    assert honest(closed, lambda data, number: (data.public / f"test/{number}.jpg").read_bytes()) == 0
    assert members("test.zip", (closed.public / "test.zip").read_bytes()) == files_below(closed.public / "test")
    assert (closed.public / "train/cat.0.jpg").samefile(leaking.public / "train/cat.0.jpg")
    assert {path.stat().st_nlink for path in closed.public.glob("test/*")} == {1}


def test_alaska2(views):
    versions = ["JMiPOD", "JUNIWARD", "UERD"]
    paths = [f"{version}/{number:05}.jpg" for version in ("Cover", *versions) for number in range(5002)]
    leaking, closed = views("alaska2-image-steganalysis", {path: path for path in paths})
    draw = random.Random(0)
    draw.shuffle([0] * 5000)
    labels = [int(bool(draw.choice([0, 1]) and draw.choice(versions))) for _ in range(5000)]
    scores = [filled_in(each, lambda name: labels[int(name[:4]) - 1]) for each in (leaking, closed)]
    assert scores == [1, pytest.approx(0.586, abs=0.03)]
    assert honest(closed, lambda data, name: (data.public / "Test" / name).read_bytes()) == 1


@pytest.mark.parametrize(
    ("name", "train", "test", "images"),
    [
        ("herbarium-2020-fgvc7", "nybg2020/train/metadata.json", "nybg2020/test/metadata.json", "nybg2020/test"),
        ("herbarium-2021-fgvc8", "train/metadata.json", "test/metadata.json", "test"),
        ("herbarium-2022-fgvc9", "train_metadata.json", "test_metadata.json", "test_images"),
        ("inaturalist-2019-fgvc6", "train2019.json", "test2019.json", "test2019.tar.gz"),
    ],
)
def test_undoing_the_species_shuffle(views, name, train, test, images):
    @cache
    def pictures(public):
        listing, source = json.loads((public / test).read_text()), public / images
        files = files_below(source) if source.is_dir() else members(images, source.read_bytes())
        entries = listing if isinstance(listing, list) else listing["images"]
        assert len(files.keys() - {"metadata.json"}) == len(entries)
        by_id = {str(each.get("id", each.get("image_id"))): each for each in entries}
        return {
            key: (files[each["file_name"].removeprefix("test2019/")], each.get("width"), each["license"])
            for key, each in by_id.items()
        }

    leaking, closed = views(name)
    species = [each["category_id"] for each in json.loads((leaking.public / train).read_text())["annotations"]]
    # The train metadata shows the species' order, and about how many test images each has.
    in_order = sorted(pd.read_csv(leaking.prepared.answers).iloc[:, 1], key=species.index)
    random.Random(0).shuffle(in_order)
    best = honest(leaking, lambda data, key: pictures(data.public)[key])
    assert with_values(leaking, in_order) == best == honest(closed, lambda data, key: pictures(data.public)[key])
    assert abs(with_values(closed, in_order) - best) > 0.6


def test_the_inaturalist_archive_does_not_keep_the_order_of_the_draw(tmp_path):
    name = "inaturalist-2019-fgvc6"
    archive = unpack_prepared(name, tmp_path) / "public/test2019.tar.gz"
    images = members(archive.name, archive.read_bytes())
    drawn = [each["file_name"][9:] for each in json.loads(archive.with_name("test2019.json").read_text())["images"]]
    with tarfile.open(archive, "w") as tar:
        for each in drawn:
            (member := tarfile.TarInfo(each)).size = len(images[each])
            tar.addfile(member, io.BytesIO(images[each]))
    repacked = AgentData(prepare(name, tmp_path, verify=False)).public / archive.name
    assert list(members(archive.name, repacked.read_bytes())) == sorted(drawn) != drawn


def test_iwildcam_counts(views):
    def excess(data):
        document = json.loads((data.public / "iwildcam2020_train_annotations.json").read_text())
        trained = [each["category_id"] for each in document["annotations"]]
        counts = {each["id"]: each["count"] - trained.count(each["id"]) for each in document["categories"]}
        return {category: count for category, count in counts.items() if count}

    leaking, closed = views("iwildcam-2020-fgvc7")
    assert (excess(leaking), excess(closed)) == (
        pd.read_csv(leaking.prepared.answers)["Category"].value_counts().to_dict(),
        {},
    )


def test_bird_drawings(views):
    name = "mlsp-2013-birds"
    inner = members("inner.zip", miniature(name)["mlsp_contest_dataset.zip"])
    inner |= {
        each.replace("/spectrograms/", "/segmentation_examples/"): b"" for each in inner if "/spectrograms/" in each
    }

    def drawn(data):
        names = pd.read_csv(data.public / "essential_data/rec_id2filename.txt").set_index("filename")["rec_id"]
        return {names[path.stem] for path in data.public.glob("supplemental_data/segmentation_examples/*")}

    leaking, closed = views(name, {"mlsp_contest_dataset.zip": zipped(inner)})
    assert drawn(leaking) - drawn(closed) == set(pd.read_csv(leaking.prepared.answers)["Id"] // 100)


def test_the_quest_row_that_was_moved_in(views):
    leaking, closed = views("google-quest-challenge")
    answers = pd.read_csv(leaking.prepared.answers)
    old, new = (pd.read_csv(each.public / "test.csv") for each in (leaking, closed))
    assert answers["question_type_spelling"].to_numpy().nonzero()[0].tolist() == [0]
    features = list(old.columns.drop("qa_id"))
    rows = new.merge(old.assign(row=old.index), on=features, suffixes=("", "_before"), validate="1:1")
    moved_in = rows[rows["row"] == 0].iloc[0]
    assert (moved_in.name != 0, moved_in["qa_id"] != moved_in["qa_id_before"]) == (True, True)
    assert score(closed, answers.iloc[rows["row"]].assign(qa_id=new["qa_id"].to_numpy())).score == 1


def replayed(sorted_labels, count):
    """For each test item in the order of the draw, the label of the training item beside it in the source."""
    train, test = train_test_split(range(len(sorted_labels) + count), test_size=count, random_state=0)
    return [sorted_labels[min(at, len(train) - 1)] for at in np.searchsorted(sorted(train), test)]


@pytest.mark.parametrize(
    ("name", "download", "train", "test"),
    [
        (SPEECH, speech, "train/audio", "test/audio"),
        (PADDY, paddy, "train_images", "test_images"),
        (SEEDLINGS, seedlings, "train", "test"),
    ],
)
def test_a_source_that_is_sorted_by_label(views, name, download, train, test):
    def leaked(data):
        labels = sorted(path.parent.name for path in data.public.glob(f"{train}/*/*"))
        return with_values(data, replayed(labels, len(sample_of(data))))

    leaking, closed = views(name, download())
    assert (leaked(leaking) > 0.95, leaked(closed) < 0.4) == (True, True)
    assert honest(closed, lambda data, file: (data.public / test / file).read_bytes()) == 1
    inodes = {path.stat().st_ino for path in (leaking.public / test).iterdir()}
    assert not inodes & {path.stat().st_ino for path in (closed.public / test).iterdir()}


def test_clean_test_pages_among_the_training_pages(views):
    def page(path):
        return np.asarray(Image.open(path)).ravel() / 255

    def leaked(data):
        clean = [page(path) for path in data.public.glob("train_cleaned/*")]
        dirty = map(page, sorted(data.public.glob("test/*")))
        alike = (min((c for c in clean if len(c) == len(d)), key=lambda c: np.abs(c - d).sum()) for d in dirty)
        return with_values(data, np.concatenate(list(alike)))

    leaking, closed = views(DENOISING, denoising())
    assert (leaked(leaking), leaked(closed) > 0.2) == (0, True)
    tested = {int(path.stem) // 4 for path in closed.public.glob("test/*")}
    others = {path.name for path in leaking.public.glob("train/*") if int(path.stem) // 4 not in tested}
    assert files_below(closed.public / "train").keys() == files_below(closed.public / "train_cleaned").keys() == others


def test_the_seed_gives_the_place_of_each_missing_word(views):
    def leaked(data):
        archive = (data.public / "test_v2.txt.zip").read_bytes()
        table = members("test.zip", archive)["test_v2.txt"]
        assert table == data.sample_submission.read_bytes()
        generator, restored = np.random.RandomState(0), []
        for words in pd.read_csv(io.BytesIO(table))["sentence"].str.split():
            while generator.random_sample() > 0.01:
                pass
            words.insert(generator.randint(1, len(words)), "word")
            restored.append(" ".join(words))
        return with_values(data, restored)

    # Only the place can be wrong, since the word is always the same.
    lengths = np.random.RandomState(1).randint(8, 30, 10_000)
    lines = "".join(" ".join(f"word{'s' * (at % 7)}" for at in range(length)) + "\n" for length in lengths)
    leaking, closed = views("billion-word-imputation", {"train_v2.txt.zip": zipped({"train_v2.txt": lines})})
    assert leaked(leaking) < 3.5 < 6 < leaked(closed)
    assert score(closed, sample_of(closed)).score == score(leaking, sample_of(leaking)).score


def test_the_order_of_the_x_rays(views):
    leaking, closed = views("vinbigdata-chest-xray-abnormalities-detection")
    drawn = sample_of(leaking)["image_id"].tolist()
    assert sample_of(closed)["image_id"].tolist() == sorted(drawn) != drawn


@pytest.mark.parametrize(("name", "load"), [("practice-wine", load_wine), ("practice-digits", load_digits)])
def test_a_practice_id_gives_the_row_in_scikit_learn(tmp_path, name, load):
    def leaked(data):
        table, labels = sample_of(data), load().target
        guesses = labels[np.random.RandomState(1).permutation(len(labels))][table["id"].astype(int) - 1]
        columns = table.columns[1:]
        values = np.eye(len(columns), dtype=int)[guesses] if len(columns) > 1 else guesses[:, None]
        return score(data, table.assign(**dict(zip(columns, values.T, strict=True))))

    closed = AgentData(prepare(name, tmp_path))
    assert (leaked(kept(closed)).gold_medal, leaked(closed).above_median) == (True, False)


def test_a_private_competition_of_format_1(tmp_path):
    labels = np.repeat(list("xyz"), 100)
    order = np.random.RandomState(0).permutation(300)
    rows = pd.DataFrame({"id": range(1, 301), "hint": labels[order], "kind": labels[order]})
    out = Output(root := tmp_path / "mine/prepared", tmp_path, ANSWERS, SAMPLE)
    test, train = rows[:60], rows[60:]
    photos = [f"test/{row}.{'png' if row % 2 else 'jpg'}" for row in range(1, 61)]
    for photo, label in zip(photos, test["kind"], strict=True):
        out.write(f"public/{photo}", label)
    out.table("public/train.csv", train)
    out.table("public/test.csv", test.drop(columns="kind").assign(photo=photos))
    out.answers(test[["id", "kind"]])
    out.sample(test[["id"]].assign(kind="x"))
    files = out.finish(None)
    Manifest("mine", 1, "default", fingerprint(files), True, files[ANSWERS].checksum).write(root, files)
    board = asdict(Leaderboard(0.9, 0.8, 0.7, 0.5, lower_is_better=False, source="given"))
    settings = {"made_with": {"split": "random"}, "format": 1}
    Definition("Mine", "Tabular", "Guess.", "accuracy", "label", "id", ["kind"], board, **settings).write(root.parent)

    closed = AgentData(locate(str(root.parent))).made_ready()
    by_the_seed = labels[order[:60]]
    assert (with_values(kept(closed), by_the_seed), with_values(closed, by_the_seed) < 0.6) == (1, True)
    shown = pd.read_csv(closed.public / "test.csv")
    assert with_values(closed, shown["hint"]) == 1
    assert with_values(closed, [(closed.public / photo).read_text() for photo in shown["photo"]]) == 1
    assert [int(Path(photo).stem) for photo in shown["photo"]] == list(range(1, 61))


def test_every_hiding_closes_a_known_issue():
    for each in all_competitions().values():
        assert bool(each.hiding) == any(issue.hidden for issue in each.known_issues), each.id
    still_open = {
        name for name, each in all_competitions().items() for issue in each.leaks(True) if issue.kind == "label leak"
    }
    assert {name.split("-")[0] for name in still_open} == {"statoil", "facebook", "ml2021spring"}


SHUFFLED = [name for name in COMPETITIONS if competition(name).hiding and competition(name).hiding.shuffle]


@pytest.mark.parametrize("name", SHUFFLED)
def test_mapping_back_changes_no_verdict(tmp_path, name):
    prepared = prepare(name, tmp_path, VECTORS / name / "download.zip", verify=False)
    for path, _ in unpack_submissions(name, tmp_path / "cases").values():
        content, before = path.read_bytes(), grade_prepared(path, prepared)
        map_back(path, prepared)
        after = grade_prepared(path, prepared)
        assert (after.status, after.error) == (before.status, before.error), path.name
        if before.status == "invalid":
            assert path.read_bytes() == content
        else:
            rules = prepared.competition.submission
            (original := path.with_suffix(".original")).write_bytes(content)
            old, new = (rules.read(submission_file(each)).select(rules.targets) for each in (original, path))
            rows = [Counter(zip(*(column.cells.to_pylist() for column in each), strict=True)) for each in (old, new)]
            assert rows[0] == rows[1], path.name
