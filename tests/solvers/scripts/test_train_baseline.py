import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from mlebench_inspect.solvers.scripts import train_baseline
from mlebench_inspect.solvers.scripts.train_baseline import UnsuitedError, solve

pytestmark = pytest.mark.filterwarnings("ignore")

ROWS = 120


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    kind = random.integers(3, size=ROWS)
    size = kind * 10 + random.random(ROWS)
    return pd.DataFrame({"id": [f"{n:04}" for n in range(ROWS)], "size": size, "kind": np.array(list("abc"))[kind]})


def predicted(folder, table, hidden, asked, metric, write=lambda rows, path: rows.to_csv(f"{path}.csv", index=False)):
    """The baseline's file and the truth, for the last 30 rows in reverse order."""
    train, test = table[:-30], table[-30:]
    write(train, folder / "train")
    write(test.drop(columns=hidden), folder / "test")
    truth = test[::-1].reset_index(drop=True)
    truth[["id"]].assign(**dict.fromkeys(asked, 0)).to_csv(folder / "sample_submission.csv", index=False)
    solve(folder, folder / "sample_submission.csv", folder / "out", metric)
    submission = pd.read_csv(folder / "out", dtype={"id": table["id"].dtype})
    assert list(submission) == ["id", *asked]
    assert submission["id"].equals(truth["id"])
    return submission, truth


def test_columns_named_after_classes_get_probabilities(tmp_path, table):
    submission, truth = predicted(tmp_path, table, ["kind"], list("cdab"), "multi-class log loss")
    assert submission[list("abcd")].idxmax(axis=1).equals(truth["kind"])
    assert np.allclose(submission[list("abcd")].sum(axis=1), 1)


def test_one_hot_targets_are_one_distribution(tmp_path, table):
    table = table.join(pd.get_dummies(table.pop("kind"), dtype=int))
    submission, truth = predicted(tmp_path, table, list("abc"), list("abc"), "log loss")
    assert np.allclose(submission[list("abc")].sum(axis=1), 1)
    assert np.allclose(submission["a"], truth["a"], atol=0.3)


@pytest.mark.parametrize("labels", [{"a": "x", "b": "y", "c": "z"}, {"a": 1, "b": 5, "c": 2}, {"a": True, "b": False}])
def test_labels_come_back_in_their_own_type(tmp_path, table, labels):
    table["kind"] = [labels.get(kind, labels["b"]) for kind in table["kind"]]
    submission, truth = predicted(tmp_path, table, ["kind"], ["kind"], "accuracy")
    assert submission["kind"].equals(truth["kind"])


def test_several_numbers_are_regressed_from_categories_and_dates(tmp_path, table):
    days = pd.date_range("2020-01-01", periods=ROWS)
    table = table.assign(day=days.astype(str), weekday=days.dayofweek * 2.0)
    submission, truth = predicted(tmp_path, table, ["size", "weekday"], ["size", "weekday"], "mean absolute error")
    assert np.allclose(submission[["size", "weekday"]], truth[["size", "weekday"]], atol=1.5)


@pytest.mark.parametrize(
    "write",
    [
        lambda rows, path: rows.to_json(f"{path}.json", orient="records"),
        lambda rows, path: rows.to_json(f"{path}.json", orient="records", lines=True),
        lambda rows, path: rows.to_csv(f"{path}.tsv.zip", sep="\t", index=False),
        lambda rows, path: rows.to_parquet(f"{path}.parquet"),
    ],
)
def test_text_is_learnt_from_any_kind_of_table(tmp_path, table, write):
    text = [f"post {n} is {'awful' if kind == 'a' else 'lovely'}" for n, kind in enumerate(table["kind"])]
    table = pd.DataFrame({"id": "row-" + table["id"], "text": text, "target": (table["kind"] == "a").astype(int)})
    submission, truth = predicted(tmp_path, table, ["target"], ["prediction"], "area under the roc curve", write)
    assert ((submission["prediction"] > 0.5) == truth["target"]).all()
    assert submission["prediction"].nunique() > 2


def draw(folder, rows, side=8):
    """An image for each row, whose colour is its kind."""
    folder.mkdir(exist_ok=True)
    for name, kind in zip(rows["id"], rows["kind"], strict=True):
        Image.new("RGB", (side, side), {"a": "red", "b": "green", "c": "blue"}[kind]).save(folder / f"{name}.png")


@pytest.mark.parametrize("layout", ["folders", "shared", "zips", "no test table"])
def test_small_images_are_learnt_where_the_tables_only_name_them(tmp_path, table, layout):
    table = table[["id", "kind"]]
    if layout != "shared":  # The two parts then use the same names for other images.
        table = table.assign(id=[f"{n % 90:04}" for n in range(ROWS)])

    def write(rows, path):
        folder = tmp_path / "images" if layout == "shared" else path
        draw(folder, table.loc[rows.index], side=32)
        if layout == "zips":
            shutil.make_archive(folder, "zip", tmp_path, folder.name)
            shutil.rmtree(folder)
        if (layout, path.name) != ("no test table", "test"):
            rows.to_csv(f"{path}.csv", index=False)

    submission, truth = predicted(tmp_path, table, ["kind"], ["kind"], "accuracy", write)
    assert submission["kind"].equals(truth["kind"])


def test_large_images_are_left_alone(tmp_path, table):
    draw(tmp_path / "images", table, side=129)
    with pytest.raises(UnsuitedError, match="larger than 128 pixels"):
        predicted(tmp_path, table[["id", "kind"]], ["kind"], ["kind"], "accuracy")


def test_a_large_table_is_sampled_from_end_to_end(tmp_path, monkeypatch):
    monkeypatch.setattr(train_baseline, "MAX_TRAINING_ROWS", 200)
    pd.DataFrame({"row": range(2000)}).to_csv(tmp_path / "train.csv", index=False)
    rows = train_baseline.read_some(tmp_path / "train.csv")["row"]
    assert (len(rows), rows.is_unique) == (200, True)
    assert 850 < rows.mean() < 1150


def test_it_says_why_a_problem_is_not_for_it(tmp_path, table):
    (tmp_path / "sample_submission.csv").write_text("id,kind\n1,a\n")
    with pytest.raises(UnsuitedError, match="no training table"):
        solve(tmp_path, tmp_path / "sample_submission.csv", tmp_path / "out", "accuracy")
    with pytest.raises(UnsuitedError, match="no features"):
        predicted(tmp_path, table[["id", "kind"]].assign(file=table["id"] + ".png"), ["kind"], ["kind"], "accuracy")
    with pytest.raises(UnsuitedError, match="neither a number nor"):
        predicted(tmp_path, table.assign(answer="text " + table["id"]), ["answer"], ["answer"], "jaccard")
    with pytest.raises(UnsuitedError, match="no column of the training table"):
        predicted(tmp_path, table, ["kind"], ["x", "y"], "accuracy")
