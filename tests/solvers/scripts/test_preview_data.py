import gzip
import json
import re
import time
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from mlebench_inspect.solvers.scripts import preview_data
from mlebench_inspect.solvers.scripts.preview_data import preview


def test_a_table_is_described_column_by_column(tmp_path):
    pixels = {f"pixel{n}": range(n, n + 100) for n in range(300)}
    columns = {"id": [f"{n:03}" for n in range(100)], **pixels, "age": [1.5, None] * 50, "label": list("abbb") * 25}
    pd.DataFrame(columns).to_csv(tmp_path / "train.csv", index=False)
    (tmp_path / "sample_submission.csv").write_text("\ufeffid,label\r\n007,a\r\n")
    text = preview(tmp_path, 10_000)
    for line in (
        "train.csv: CSV, 100 rows, 303 columns",
        "id: digits with leading zeros",
        "pixel0, pixel1, … pixel299 (300 columns): the first is integers 0 to 99",
        "age: 1.5 (100%), 50.0% missing",
        "label: b (75%), a (25%)",
        "line 1: id,label\n  line 2: 007,a",
    ):
        assert line in text


@pytest.mark.parametrize(
    ("name", "dump", "kind"),
    [
        ("train.json", json.dumps, "JSON array"),
        ("train.jsonl", json.dumps, "JSON array"),
        ("train.json", lambda rows: "\n".join(map(json.dumps, rows)), "JSON lines (one object a line)"),
    ],
)
def test_json_is_known_by_its_content_and_not_its_name(tmp_path, name, dump, kind):
    (tmp_path / name).write_text(dump([{"id": n, "band": [0.5] * 75} for n in range(3)]))
    text = preview(tmp_path, 10_000)
    assert f"{kind}, 3 rows, 2 columns" in text
    assert "band: list of 75 × 0.5" in text


def test_one_file_of_each_kind_is_looked_into(tmp_path):
    (tmp_path / "images").mkdir()
    for number in range(30):
        Image.new("RGB", (7, 5)).save(tmp_path / "images" / f"{number:02}.png")
    np.save(tmp_path / "signal.npy", np.zeros((6, 2), "float16"))
    pd.DataFrame({"x": range(2000)}).to_parquet(tmp_path / "meta.parquet")
    with zipfile.ZipFile(tmp_path / "test.tsv.zip", "w") as archive:
        archive.writestr("test.tsv", "a\tb\n1\t2\n")
    (tmp_path / "extra.csv.gz").write_bytes(gzip.compress(b"c;d\n1;2\n"))
    (tmp_path / "labels.json").write_text('{"images": [{"id": 1}, {"id": 2}]}')
    (tmp_path / "broken.jpg").write_bytes(b"not a picture")
    (tmp_path / "empty.csv").touch()
    (tmp_path / "dangling.csv").symlink_to("nowhere")
    text = preview(tmp_path, 10_000)
    for line in (
        "30 .png files: 00.png",
        "images/00.png: Image, 7 wide, 5 high, mode RGB",
        "Array of shape (6, 2), float16",
        "Parquet, 2,000 rows (statistics of the first 1,000)",
        "Table separated by '\\t', 1 rows",
        "extra.csv.gz: Table separated by ';'",
        '{"images": list of 2 × {"id": 1}}',
        "broken.jpg: Could not be read",
        "empty.csv: Empty.",
    ):
        assert line in text


def test_of_a_large_table_only_the_start_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(preview_data, "HEAD_BYTES", 10_000)
    (tmp_path / "train.csv").write_text("id,text\n" + '1234,"two\nlines"\n' * 50_000 + "1,the-end\n")
    text = preview(tmp_path, 10_000)
    assert int(re.search(r"about ([\d,]+) rows", text)[1].replace(",", "")) == pytest.approx(50_000, rel=0.01)
    assert "the-end" not in text


def test_a_large_json_object_shows_all_its_keys(tmp_path, monkeypatch):
    monkeypatch.setattr(preview_data, "HEAD_BYTES", 1_000)
    (tmp_path / "train.json").write_text(json.dumps({"images": [{"id": 1}] * 999, "categories": ["oak"]}))
    assert '{"images": list of 999 × {"id": 1}, "categories": list of 1 × "oak"}' in preview(tmp_path, 10_000)


@pytest.mark.parametrize("room", [1_500, 10_000])
def test_a_sprawling_folder_fits_its_room(tmp_path, monkeypatch, room):
    monkeypatch.setattr(preview_data, "MAX_ENTRIES", 50)
    for study in range(60):
        (tmp_path / "train" / str(study) / "scans").mkdir(parents=True)
        (tmp_path / "train" / str(study) / "scans" / "1.bin").write_bytes(b"\0")
    (tmp_path / "loop").symlink_to(tmp_path)
    names = [*(a + b for a in "abcdefghij" for b in "abcdefghijklmnopqrstuvwxyz"), "target"]
    for table in ("train", "test", *(f"extra{n}" for n in range(25))):
        pd.DataFrame(np.random.default_rng(0).random((9, 261)), columns=names).to_csv(tmp_path / f"{table}.csv")
    text = preview(tmp_path, room)
    assert len(text) <= room
    if room > 1_500:
        assert "at least 50 folders" in text
        assert re.search(r"^train.csv: CSV.*\n(  .*\n)*….*\n(  .*\n)*  target: numbers", text, re.MULTILINE)


def test_a_file_that_hangs_its_reader_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(preview_data, "file_summary", lambda path: time.sleep(600))
    assert preview_data.guarded_summary(tmp_path, deadline=0) == ["Could not be read (TimeoutError)."]


def test_past_its_deadline_it_only_lists_the_top(tmp_path):
    (tmp_path / "images").mkdir()
    (tmp_path / "images" / "1.png").touch()
    (tmp_path / "train.csv").write_text("a\n1\n")
    assert preview(tmp_path, 10_000, seconds=0) == "train.csv (4 B)\nimages/"
