"""`check_competition` finds answers in an order or in the training part, and a hiding that does not work."""

import io
import random
from dataclasses import replace

import numpy as np
import pandas as pd
import py7zr
import pytest
from PIL import Image
from sklearn.model_selection import train_test_split

from mlebench_inspect import toolkit
from mlebench_inspect.benchmark import catalog
from mlebench_inspect.toolkit import Hiding, KnownIssue, Rows, Shuffle, split_groups, split_rows
from tests.support.miniatures import zipped

ORDER, TWINS, PRIVATE = "order reveals nothing", "answers are not in training", "answers are private"
WORKS, SHUFFLE = "hiding works", "shuffle is complete"
COUNT = 1000
SHUFFLED = Hiding("Shuffled.", [Shuffle(tables=["public/test.csv"])])


def failures(competition, archive=None):
    try:
        toolkit.check_competition(competition, archive, new_process=False)
    except toolkit.CompetitionCheckError as error:
        return error.failures
    return {}


def draw(seed=77):
    return np.random.RandomState(seed)


def source(label, **features):
    """Its ids and its default feature are noise."""
    ids = [f"{number:08x}" for number in draw(78).randint(1 << 31, size=len(label))]
    return pd.DataFrame({"id": ids, **(features or {"x": draw(79).rand(len(label))}), "label": label})


def plug_in(train, test, more=lambda out: None, **fields):
    def write(out):
        out.table("public/train.csv", train)
        out.table("public/test.csv", test.drop(columns="label"))
        out.answers(test[["id", "label"]])
        out.sample(test[["id"]].assign(label=-1))
        more(out)

    competition = toolkit.Competition(
        id="made-up",
        brief="Predict the label.",
        prepare=toolkit.Generated(write),
        submission=Rows("id", ["label"], toolkit.numbers()),
        metric=toolkit.rmse,
        leaderboard=toolkit.Leaderboard(0.1, 0.2, 0.3, 0.4, lower_is_better=True),
    )
    return replace(competition, **fields)


def by_id(parts):
    return [part.sort_values("id") for part in parts]


def numbered(parts):
    return [part.assign(id=range(1, len(part) + 1)) for part in parts]


def by_python(table):
    rows = list(range(len(table)))
    random.Random(1).shuffle(rows)
    return table.iloc[rows[:-100]], table.iloc[rows[-100:]]


CLASSES, GROUPS = draw().randint(3, size=COUNT), np.arange(COUNT) // 5
MIXED, SORTED = source(CLASSES), source(np.sort(CLASSES))
CLUSTERED = source(draw().randint(4, size=COUNT // 25).repeat(25))
WAVE = np.sin(np.arange(COUNT) / 40)
DAYS = pd.date_range("2020-01-01", periods=COUNT).strftime("%Y-%m-%d")
LEAKING_ORDERS = {
    "sorted classes": split_rows(SORTED, 0.1),
    "numbered by the draw, with sorted rows": [part.sort_values("x") for part in numbered(split_rows(SORTED, 0.1))],
    "numbered by an earlier shuffle": split_rows(SORTED.sample(frac=1, random_state=1).assign(id=range(COUNT)), 0.1),
    "clustered classes": split_rows(CLUSTERED, 0.2, seed=3),
    "a rare class": split_rows(source((np.arange(COUNT) > 950).astype(int)), 0.2),
    "a sorted number": split_rows(source(np.sort(draw().lognormal(size=COUNT))), 0.1),
    "scikit-learn": train_test_split(SORTED, test_size=0.1, random_state=42),
    "stratified, from any order": train_test_split(MIXED, test_size=0.1, random_state=0, stratify=CLASSES),
    "Python's shuffle": by_python(SORTED),
    "rows in label order": split_rows(source(np.array([2, 0, 1])[np.sort(CLASSES)]), 0.1, keep_order=True),
    "numbers in falling order": split_rows(source(-np.sort(draw().rand(COUNT))), 0.1, keep_order=True),
    "sorted groups": split_groups(source(GROUPS // 50, group=GROUPS, x=draw().rand(COUNT)), "group", 0.3),
    "ids in label order": split_rows(SORTED.assign(id=range(COUNT)), 0.1, seed=987654),
    "ids of a clustered source": split_rows(CLUSTERED.assign(id=range(COUNT)), 0.2, seed=987654),
}
SOUND_ORDERS = {
    "a mixed source": split_rows(MIXED.assign(id=range(COUNT)), 0.1),
    "sorted by a random id after the draw": by_id(split_rows(SORTED, 0.1)),
    "a slight drift": split_rows(source(np.arange(COUNT) / COUNT + draw().randn(COUNT)), 0.5),
    "groups that share a label": split_groups(source(CLASSES[GROUPS], group=GROUPS, x=WAVE.round()), "group", 0.3),
    "rows of such groups": split_rows(source(CLASSES[GROUPS // 8], group=GROUPS // 8), 0.3),
    "two groups with a label each": split_rows(source(GROUPS // 100, group=GROUPS // 100 + 7, x=WAVE.round()), 0.02),
    "random days of a series": split_rows(source(WAVE, day=DAYS), 0.2),
    "a forecast of growth": numbered([part for _, part in source(np.arange(COUNT), day=DAYS).groupby(GROUPS > 170)]),
    "sorted by a measurement": split_rows(source(np.sort(WAVE) * 2, size=np.sort(WAVE)), 0.1),
}


@pytest.mark.parametrize("case", LEAKING_ORDERS)
def test_an_order_that_gives_the_answers_fails_until_it_is_shuffled(case):
    competition = plug_in(*LEAKING_ORDERS[case])
    found = failures(competition)
    assert list(found) == [ORDER] and "`Shuffle`" in found[ORDER]
    assert failures(replace(competition, hiding=SHUFFLED)) == {}


@pytest.mark.parametrize("case", SOUND_ORDERS)
def test_an_order_that_tells_no_more_than_the_features_passes(case):
    assert failures(plug_in(*SOUND_ORDERS[case])) == {}


def repeated(table, rows=300):
    return split_rows(pd.concat([table, table[:rows].assign(id=table["id"] + "b")]), 0.2)


CATEGORIES = {name: draw(seed).randint(5, size=COUNT) for seed, name in enumerate("abcd")}
TEXTS = [f"Question number {number} asks this." for number in draw().permutation(COUNT)]
TWIN_ROWS = {
    "measurements": repeated(MIXED),
    "texts": repeated(source(CLASSES, text=TEXTS)),
    "a number to predict": repeated(source(draw().rand(COUNT), text=TEXTS), 100),
    "many categories": repeated(source(CLASSES, **{f"c{n}": draw(n).randint(4, size=COUNT) for n in range(20)})),
}
CHANCE_ROWS = {
    "few categories that decide the label": split_rows(source(sum(CATEGORIES.values()) % 3, **CATEGORIES), 0.2),
    "a few repeats": repeated(source(draw().rand(COUNT), text=TEXTS), 3),
    "repeats with other answers": split_rows(source(CLASSES, text=TEXTS[:500] * 2), 0.2),
}


@pytest.mark.parametrize("case", TWIN_ROWS)
def test_repeated_rows_fail_until_a_step_drops_them(case):
    train, test = TWIN_ROWS[case]
    assert list(failures(plug_in(train, test))) == [TWINS]
    others = train[~train["id"].str[:8].isin(test["id"].str[:8])]
    hiding = Hiding("No twins.", [lambda revision: revision.out.table("public/train.csv", others)])
    assert failures(plug_in(train, test, hiding=hiding)) == {}


@pytest.mark.parametrize("case", CHANCE_ROWS)
def test_rows_that_repeat_by_chance_pass(case):
    assert failures(plug_in(*CHANCE_ROWS[case])) == {}


TRAIN, TEST = numbered(split_rows(MIXED[:80], 0.25))


def with_files(train_content, test_content, folders=("public/train/", "public/test/"), **fields):
    def more(out):
        for folder, part, content in zip(folders, (TRAIN, TEST), (train_content, test_content), strict=True):
            for number in part["id"]:
                out.write(f"{folder}{number}.bin", content(number))

    return plug_in(TRAIN, TEST, more, **fields)


def some_twins(number):
    return str(number + 55)


@pytest.mark.parametrize(
    "folders",
    [
        ("public/train/", "public/test/"),
        ("public/train.zip::", "public/test.tar::"),
        ("public/train/", "private/masks/"),
    ],
)
def test_files_with_a_twin_in_training_fail(folders):
    found = failures(with_files(str, some_twins, folders))
    assert list(found) == [TWINS] and "5 of 20" in found[TWINS] and "`DropTwins`" in found[TWINS]


def test_dropping_the_twins_of_files_passes():
    def contents(revision, folder):
        return [((revision.base / name).read_bytes(), [name]) for name in revision.names(folder)]

    step = toolkit.DropTwins(lambda it: dict(contents(it, "public/test/")), lambda it: contents(it, "public/train/"))
    assert failures(with_files(str, some_twins, hiding=Hiding("No twins.", [step]))) == {}


@pytest.mark.parametrize("kinds", [1, 10])
def test_placeholder_files_are_no_twins(kinds):
    assert failures(with_files(lambda number: str(number % kinds), lambda number: str(number % kinds))) == {}


@pytest.mark.parametrize(
    ("issue", "left"),
    [
        (KnownIssue("label leak", "The source is sorted by label.", fails=[ORDER]), [TWINS]),
        (KnownIssue("label leak", "Test rows have twins.", fails=[TWINS]), [ORDER]),
        (KnownIssue("label leak", "The column `x` hints at the label."), [ORDER, TWINS]),
        (KnownIssue("label leak", "The seed and twins give it.", hidden=True, fails=[ORDER, TWINS]), [ORDER, TWINS]),
    ],
)
def test_a_known_issue_excuses_only_the_open_leak_that_it_names(issue, left):
    doubled = SORTED.loc[SORTED.index[::2].repeat(2)].assign(id=SORTED["id"].to_numpy())
    assert list(failures(plug_in(*split_rows(doubled, 0.1), known_issues=[issue]))) == left


def test_a_column_of_answers_passes_once_it_is_dropped_but_not_when_it_is_shuffled():
    competition = plug_in(TRAIN, TEST.assign(hint=TEST["label"]))
    assert list(failures(replace(competition, hiding=SHUFFLED))) == [PRIVATE]
    dropping = Hiding("No hint.", [toolkit.drop_columns("public/test.csv", ["hint"])])
    assert failures(replace(competition, hiding=dropping)) == {}


def test_a_category_whose_numbers_equal_two_test_ids_passes():
    train = TRAIN.assign(id=TRAIN["id"] + 100, kind=[1, 2] * 30, label=[0, 1] * 30)
    assert failures(plug_in(train, TEST.assign(label=[0, 1, *TEST["label"][2:]]))) == {}


def writing_in_place(revision):
    (revision.base / "public/train.csv").write_text("id\n")


@pytest.mark.parametrize(
    ("step", "check", "cause"),
    [
        (toolkit.drop_columns("public/test.csv", ["y"]), WORKS, "KeyError"),
        (toolkit.drop_files("test/*"), WORKS, "changes no public file"),
        (toolkit.drop_files("public/s*"), WORKS, "public/sample_submission.csv"),
        (writing_in_place, WORKS, "changed the prepared folder"),
        (lambda it: it.out.write("public/n", np.random.default_rng().bytes(16)), "repeatable", "hidden copies"),
    ],
)
def test_a_hiding_that_does_not_work_fails(step, check, cause):
    found = failures(plug_in(TRAIN, TEST, hiding=Hiding("Faulty.", [step])))
    assert list(found) == [check] and cause in found[check]


def with_everything(out):
    for number in TRAIN["id"]:
        out.write(f"public/train/{number}.jpg", f"train {number}")
    for number in TEST["id"]:
        out.write(f"public/test/{number}.jpg", f"test {number}")
        out.write(f"public/test.zip::{number}.jpg", f"test {number}")
        out.write(f"public/scans/{number}/a.bin", f"scan {number}")
    out.table("public/marks.csv", pd.DataFrame({"size": draw().rand(len(TEST)), "id": TEST["id"].to_numpy()}))
    out.table("public/test_paths.csv", TEST[["id"]].assign(path=TEST["id"].map("test/{}.jpg".format)))


@pytest.mark.parametrize(
    "forgotten", [None, "public/test.zip::{id}.jpg", "public/scans/{id}/a.bin", "public/test.csv", "public/marks.csv"]
)
def test_a_shuffle_must_move_all_that_belongs_to_an_item(forgotten):
    files = ["public/test/{id}.jpg", "public/test.zip::{id}.jpg", "public/scans/{id}/a.bin"]
    tables = ["public/test.csv", "public/marks.csv"]
    shuffle = Shuffle(*([name for name in names if name != forgotten] for names in (files, tables)))
    found = failures(plug_in(TRAIN, TEST, with_everything, hiding=Hiding("Shuffled.", [shuffle])))
    assert {check: problem.split()[0] for check, problem in found.items()} == (
        {SHUFFLE: forgotten} if forgotten else {}
    )


def test_a_shuffle_needs_rules_that_are_the_same_for_each_item():
    def below_the_limit(predicted, truth):
        predicted.first.refuse_where(predicted.first.numbers() > truth["x"].numbers(), "It is over the limit `x`.")
        return truth["label"].numbers(), predicted.first.numbers()

    test = TEST.assign(x=TEST["label"] + TEST["x"])
    rules = Rows("id", ["label"], below_the_limit, answer_columns=["label", "x"])
    competition = plug_in(TRAIN, test, lambda out: out.answers(test), submission=rules)
    assert failures(competition) == {}
    assert list(failures(replace(competition, hiding=SHUFFLED))) == [SHUFFLE]


def photos(template, labels, each):
    names = [template.format(label, number) for label in labels for number in range(each)]
    return {name: name for name in names}


def dogs_and_cats():
    return {"train.zip": zipped(photos("train/{}.{}.jpg", ["cat", "dog"], 200))}


def paddy():
    ids = [f"{number}.jpg" for number in draw().permutation(150)]
    table = pd.DataFrame({"image_id": ids, "label": np.repeat(["blast", "hispa", "normal"], 50)})
    names = "train_images/" + table["label"] + "/" + table["image_id"]
    return {name: name for name in names} | {"train.csv": table.to_csv(index=False)}


def seedlings():
    names = [f"train/{kind}/{draw(n).randint(1 << 30):x}.png" for n, kind in enumerate(["Maize", "Sugar beet"] * 150)]
    return {name: name for name in names}


def speech():
    with py7zr.SevenZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in photos("train/audio/{}/{}.wav", ["bed", "go", "no", "yes"], 70):
            archive.writestr(name, name)
    return {"train.7z": buffer.getvalue()}


def denoising():
    def page(seed):
        Image.fromarray(draw(seed).randint(256, size=(8, 12), dtype="uint8")).save(buffer := io.BytesIO(), "PNG")
        return buffer.getvalue()

    return {
        "train.zip": zipped({f"train/{number}.png": page(100 + number) for number in range(20)}),
        "train_cleaned.zip": zipped({f"train_cleaned/{number}.png": page(number // 2) for number in range(20)}),
    }


@pytest.mark.parametrize(
    ("name", "download", "check"),
    [
        ("dogs-vs-cats-redux-kernels-edition", dogs_and_cats, ORDER),
        ("paddy-disease-classification", paddy, ORDER),
        ("plant-seedlings-classification", seedlings, ORDER),
        ("tensorflow-speech-recognition-challenge", speech, ORDER),
        ("denoising-dirty-documents", denoising, TWINS),
    ],
)
def test_ours_fail_on_a_stand_in_without_their_hiding(name, download, check, tmp_path):
    (archive := tmp_path / "download.zip").write_bytes(zipped(download()))
    competition = replace(catalog.competition(name), seal=None)
    assert list(failures(replace(competition, hiding=None, known_issues=[]), archive)) == [check]
    assert failures(competition, archive) == {}
