import errno
import json
import os
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner
from PIL import Image

from mlebench_inspect import grade, place
from mlebench_inspect.benchmark.prepared import locate
from mlebench_inspect.cli import main
from mlebench_inspect.errors import DamagedDataError

RISING, FALLING = ["--thresholds", "1,2,3,4"], ["--thresholds", "0.9,0.8,0.7,0.6"]
PRICE = ["--target", "price", "--metric", "rmse", *RISING]
SOLD = ["--target", "sold", "--metric", "auc", *FALLING]


def houses(rows=120):
    rng = np.random.default_rng(0)
    area = rng.uniform(30, 200, rows).round(1)
    return pd.DataFrame(
        {
            "id": [f"{number:04}" for number in range(rows)],
            "town": rng.choice(["Köln", "Lyon", "Århus", "Gent", "Pisa", "Brno"], rows),
            "listed": pd.date_range("2024-01-01", periods=rows // 2).repeat(2).strftime("%Y-%m-%d"),
            "area": area,
            "price": (area * 20 + rng.normal(0, 600, rows) + 2000).round(2),
            "sold": np.where(area + rng.normal(0, 40, rows) > 150, "yes", "no"),
            "stars": (area / 50 + rng.normal(0, 1, rows)).round().clip(1, 4).astype(int),
        }
    )


def parts(prepared):
    return [pd.read_csv(prepared.public / name, dtype={"id": str}) for name in ("train.csv", "test.csv")]


@pytest.mark.parametrize(
    ("target", "metric", "perfect"),
    [
        ("price", "rmse", 0),
        ("price", "mae", 0),
        ("price", "rmsle", 0),
        ("sold", "auc", 1),
        ("sold", "log-loss", 0),
        ("town", "log-loss", 0),
        ("stars", "log-loss", 0),
        ("town", "accuracy", 1),
        ("stars", "f1", 1),
        ("stars", "kappa", 1),
    ],
)
def test_every_metric_grades_and_hides_the_target(new, target, metric, perfect):
    prepared = new(houses(), "--target", target, "--metric", metric, *(FALLING if perfect else RISING))
    folder = str(prepared.home)
    best, sample = grade(prepared.answers, folder), grade(prepared.sample_submission, "mine", prepared.home.parent)
    assert (best.score, best.gold_medal, sample.status) == (perfect, True, "graded")
    assert sample.score != perfect
    assert place(perfect, folder).gold_medal
    train, test = parts(prepared)
    assert set(train.columns) - set(test.columns) == {target}
    assert sorted([*train["id"], *test["id"]]) == houses()["id"].tolist()
    assert "Warning" not in new.output


def test_the_answers_belong_to_their_rows(new):
    answers = pd.read_csv(new(houses(), *SOLD, "--positive", "No").answers, dtype={"id": str})
    assert answers["sold"].tolist() == (houses().set_index("id").loc[answers["id"], "sold"] == "no").tolist()


def test_the_splits_keep_their_promises(new):
    train, test = parts(new(houses(), *SOLD, "--split", "stratified", name="stratified"))
    assert train["sold"].sum() == round((houses()["sold"] == "yes").sum() * 0.8)
    train, test = parts(new(houses(), *PRICE, "--split", "grouped", "--by", "Town", name="grouped"))
    assert set(train["town"]).isdisjoint(test["town"])
    train, test = parts(new(houses(), *PRICE, "--split", "time", "--by", "listed", "--test-size", 0.205, name="time"))
    assert (train["listed"].max() < test["listed"].min(), len(test)) == (True, 26)


def test_the_seed_decides_the_fingerprint(new):
    first, again, other = (new(houses(), *PRICE, "--seed", seed, name=f"c{at}") for at, seed in enumerate([1, 1, 2]))
    assert first.fingerprint == again.fingerprint != other.fingerprint


def test_dates_that_read_two_ways_are_refused(new):
    table = houses().assign(listed=[f"{day % 12 + 1:02}/{day // 12 + 1:02}/2024" for day in range(120)])
    by_time = [*PRICE, "--split", "time", "--by", "listed"]
    new(table, *by_time, fails="Line 3: column 'listed' holds '02/01/2024'. The day or the month")
    _, test = parts(new(table, *by_time, "--time-format", "%d/%m/%Y"))
    assert set(test["listed"].str[3:5]) == {"09", "10"}


@pytest.mark.parametrize("goal", [["price", "rmsle"], ["sold", "auc"], ["stars", "log-loss"]])
def test_the_pool_sets_labelled_thresholds_that_a_constant_misses(new, goal):
    table = houses().assign(note=[f"a flat of {area} square metres" for area in houses()["area"]])
    prepared = new(table, "--target", goal[0], "--metric", goal[1])
    assert prepared.competition.leaderboard.source == "model pool"
    assert "not from people" in new.output
    assert not grade(prepared.sample_submission, str(prepared.home)).any_medal


def test_a_leaderboard_counts_each_team_once(new, tmp_path):
    rows = [f"team {team};{team + extra},5" for team in range(1, 51) for extra in (100, 0)]
    (tmp_path / "board.csv").write_text("\n".join(["TeamName;Score", *rows]))
    board = new(houses(), *PRICE[:4], "--leaderboard", tmp_path / "board.csv").competition.leaderboard
    assert (board.gold, board.silver, board.bronze, board.teams, board.source) == (5.5, 10.5, 20.5, 50, "leaderboard")


def test_a_telling_column_is_refused_until_it_is_dropped_or_kept(new):
    table = houses()
    table = table.assign(deed=np.where(table["sold"] == "yes", "signed", ""), scan=table["id"] + "/" + table["sold"])
    new(table, *SOLD, fails="Run again with --drop deed --drop scan.")
    new(table, *SOLD, "--keep", "deed", fails="'scan' gives the target away: it spells out the class")
    new(table, *SOLD, "--keep", "deed", "--drop", "deed", fails="both --drop and --keep")
    new(houses().assign(tax=table["price"] * 0.19), *PRICE, fails="'tax' gives the target away")
    kept = new(table, *SOLD, "--keep", "deed", "--drop", "scan", name="kept")
    assert [issue.leak for issue in kept.competition.known_issues] == [True]
    assert "deed" in parts(kept)[1]
    dropped = new(table, *SOLD, "--drop", "deed", "--drop", "scan")
    assert not dropped.competition.known_issues
    assert dropped.answers.read_bytes() == kept.answers.read_bytes()


def test_every_host_makes_the_same_folder(new):
    table = pd.DataFrame({"x": [number * 37 % 101 / 4 for number in range(60)], "sold": ["yes", "no", "no"] * 20})
    assert new(table, *SOLD).fingerprint == "3df297ac71c4fdb295b34ff2039ea22f"


SAVED = {
    "German Excel": lambda table: table.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n").encode(
        "utf-8-sig"
    ),
    "Unicode text": lambda table: table.to_csv(index=False, sep="\t").encode("utf-16"),
    "title and blank rows": lambda table: f"Houses, price,\n,,\n{table.to_csv(index=False)},,,,,,\n".encode(),
    "pandas' index": lambda table: table.to_csv().encode(),
    "spaces": lambda table: table.to_csv(index=False).replace(",", ", ").encode(),
    "trailing separator": lambda table: table.to_csv(index=False).replace("\n", ",\n").encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_tables_as_people_save_them_give_the_same_competition(new, form):
    assert new(SAVED[form](houses()), *PRICE).fingerprint == new(houses(), *PRICE, name="plain").fingerprint


def test_the_spelling_of_accents_and_line_ends_in_cells_does_not_change_the_split(new):
    table = houses().assign(town=houses()["town"] + "\nEurope")
    respelled = table.assign(town=table["town"].str.normalize("NFD").str.replace("\n", "\r\n"))
    assert new(table, *PRICE).answers.read_bytes() == new(respelled, *PRICE, name="other").answers.read_bytes()


def test_another_encoding_must_be_named(new):
    content = houses().to_csv(index=False).encode("cp1252")
    new(content, *PRICE, fails="--encoding cp1252")
    assert "Köln" in set(parts(new(content, *PRICE, "--encoding", "cp1252"))[0]["town"])


@pytest.mark.parametrize("encoding", ["utf-32", "utf-32-be", "utf-16-le", "cp850", "mac_roman"])
def test_any_of_pythons_encodings_is_read_once_it_is_named(new, encoding):
    content = houses().to_csv(index=False).encode(encoding)
    new(content, *PRICE, fails="name it, as in --encoding")
    assert "Köln" in set(parts(new(content, *PRICE, "--encoding", encoding))[0]["town"])


def test_the_hub_is_not_asked_when_offline(new, monkeypatch):
    monkeypatch.setenv("MLEBENCH_OFFLINE", "true")
    monkeypatch.setattr("datasets.load_dataset", lambda *_, **__: pytest.fail("It was loaded."))
    new("hf:someone/houses", *PRICE, fails="MLEBENCH_OFFLINE forbids downloading someone/houses")


def test_a_comma_that_reads_two_ways_is_refused(new):
    table = houses().assign(price=[f"{price:,.0f}" for price in houses()["price"]])
    new(table, *PRICE, fails="--decimal")
    assert parts(new(table, *PRICE, "--decimal", "."))[0]["price"].min() > 1000


def with_cell(column, value):
    table = houses().astype(object)
    table.loc[3, column] = value
    return table


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (houses(), ["--target", "prize", *PRICE[2:]], "no column 'prize'. Its header seems to be 'id', 'town'"),
        (with_cell("price", "about 5"), PRICE, "Line 5: column 'price' holds 'about 5'"),
        (with_cell("sold", "None"), SOLD, "Line 5: column 'sold' holds 'None'"),
        (with_cell("id", "1"), [*PRICE, "--id-column", "id"], "Line 5: column 'id' holds '1'"),
        (houses(), ["--target", "town", *SOLD[2:]], "needs two classes"),
        (houses().replace({"yes": "gone"}), SOLD, "--positive"),
        (houses(), ["--target", "price", "--metric", "accuracy"], "--metric rmse"),
        (houses(), [*PRICE[:4], *FALLING], "must rise"),
        (houses(), [*PRICE, "--split", "time"], "--by"),
        (houses(8), PRICE, "at least 10"),
        (
            houses().to_csv(index=False).encode() + b"Total,,,1,2,,\n",
            PRICE,
            "line 122: this looks like a row of totals",
        ),
        (b"price,area\n1,2\n3,4,5\n", PRICE, "line 3: the row has 3"),
        (b'price,area\n1,2\n3,"4\n5,6\n', PRICE, "Line 3: a quote is opened"),
        (b"PK\x03\x04", PRICE, "Excel workbook"),
        (b"", PRICE, "is empty"),
        ("hf:someone/something", PRICE, "MLEBENCH_OFFLINE"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause_and_leaves_nothing(new, table, options, message):
    new(table, *options, fails=message)


def test_rows_without_a_target_are_left_out_aloud(new):
    assert sum(map(len, parts(new(with_cell("price", ""), *PRICE)))) == 119
    assert "1 row(s) without a target are left out, the first on line 5" in new.output


def test_an_existing_folder_is_never_replaced(new, tmp_path):
    fingerprint = new(houses(), *PRICE).fingerprint
    result = CliRunner().invoke(main, ["new", str(tmp_path / "table.csv"), "--out", str(tmp_path / "mine"), *SOLD])
    assert ("exists already" in result.output, locate(str(tmp_path / "mine")).fingerprint) == (True, fingerprint)


def test_parquet_gives_the_same_answers(new, tmp_path):
    houses().to_parquet(tmp_path / "table.parquet")
    one, other = new(tmp_path / "table.parquet", *PRICE), new(houses(), *PRICE, name="plain")
    assert one.answers.read_bytes() == other.answers.read_bytes()


@pytest.fixture
def pictures(tmp_path):
    rng = np.random.default_rng(0)
    for label, level in (("dark", 0), ("light", 128)):
        (tmp_path / "pictures/train" / label).mkdir(parents=True)
        for number in range(20):
            pixels = rng.integers(level, level + 128, (8, 8), dtype="uint8")
            Image.fromarray(pixels).save(tmp_path / f"pictures/train/{label}/{label}_{number}.png")
    return tmp_path / "pictures"


@pytest.mark.parametrize("through", ["datasets", "a column of paths"])
def test_images_get_neutral_names_and_keep_their_labels(new, pictures, through, tmp_path, monkeypatch):
    options = ["--target", "label", "--metric", "accuracy"]
    if through == "datasets":
        monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
        prepared = new(f"hf:{pictures}", *options)
        assert prepared.competition.leaderboard.gold == 1
    else:
        rows = [(path.relative_to(tmp_path), path.parent.name) for path in sorted(pictures.rglob("*.png"))]
        prepared = new(pd.DataFrame(rows, columns=["image", "label"]), *options, *FALLING, "--file-column", "image")
    test = pd.read_csv(prepared.public / "test.csv").merge(pd.read_csv(prepared.answers))
    assert test["image"].str.fullmatch(r"test/\d+\.png").all()
    light = [np.asarray(Image.open(prepared.public / name)).mean() > 127 for name in test["image"]]
    assert light == (test["label"] == "light").tolist()
    assert "Warning" not in new.output


def test_a_data_set_cannot_hand_a_file_of_the_host_to_agents(new, pictures, tmp_path):
    (tmp_path / ".env").write_text("OPENAI_API_KEY=secret")
    paths = sorted(pictures.rglob("*.png"))
    table = pd.DataFrame([{"image": {"bytes": None, "path": str(path)}, "label": path.parent.name} for path in paths])
    options = ["--target", "label", "--metric", "accuracy", *FALLING]
    table.to_parquet(tmp_path / "honest.parquet")
    assert len(list(new(tmp_path / "honest.parquet", *options, name="first").public.rglob("*.png"))) == 40
    table.at[4, "image"] = {"bytes": None, "path": ".env"}
    table.to_parquet(tmp_path / "greedy.parquet")
    new(tmp_path / "greedy.parquet", *options, name="second", fails="Row 5: column 'image' points to '.env'")
    os.mkfifo(tmp_path / "endless.png")
    table.at[4, "image"] = {"bytes": None, "path": "endless.png"}
    table.to_parquet(tmp_path / "stalling.parquet")
    new(tmp_path / "stalling.parquet", *options, name="third", fails="Row 5: column 'image' has no readable file")


def test_the_folder_can_move_and_a_newer_format_is_refused(new, tmp_path):
    moved = shutil.move(new(houses(), *PRICE).home, tmp_path / "elsewhere")
    assert grade(moved / "prepared/private/answers.csv", str(moved)).score == 0
    definition = json.loads((moved / "competition.json").read_text())
    assert definition["format"] == 2
    (moved / "competition.json").write_text(json.dumps(definition | {"format": 3}))
    with pytest.raises(DamagedDataError, match="Upgrade"):
        locate(str(moved))


def test_the_example_in_format_1_verifies_and_grades(tmp_path):
    folder = str(shutil.copytree(Path(__file__).parents[3] / "tasks/house-prices", tmp_path / "house-prices"))
    for command in ("verify", "prepare", "list"):
        result = CliRunner().invoke(main, [command, "-c", folder])
        assert (result.exit_code, "house-prices" in result.output) == (0, True), result.output
    example = locate(folder)
    assert [grade(path, folder).gold_medal for path in (example.answers, example.sample_submission)] == [True, False]


@pytest.mark.parametrize(
    ("where", "error"),
    [
        ("pandas.concat", MemoryError()),
        ("pandas.concat", pa.ArrowException("Unknown error: Wrapping 0.15 failed")),
        ("pandas.DataFrame.to_csv", OSError(errno.ENOMEM, os.strerror(errno.ENOMEM))),
        ("pyarrow.parquet.ParquetFile.read", pa.ArrowMemoryError("malloc of size 64 failed")),
    ],
)
def test_a_lack_of_memory_is_named_and_leaves_nothing_behind(new, tmp_path, monkeypatch, where, error):
    source = tmp_path / ("table.parquet" if "parquet" in where else "table.csv")
    houses().to_parquet(source) if "parquet" in where else houses().to_csv(source, index=False)
    monkeypatch.setattr(where, Mock(side_effect=error))
    new(source, *PRICE, fails="There was not enough memory")
