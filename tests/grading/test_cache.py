"""The cache of parsed answers saves parsing, and never changes a score."""

import os
import shutil
import subprocess
import sys

import pyarrow as pa
import pytest

from mlebench_inspect import grade, prepare
from mlebench_inspect.benchmark.prepared import locate
from mlebench_inspect.data.manifest import record_file
from mlebench_inspect.grading import cache, tables
from tests.support.vectors import COMPETITIONS, unpack_prepared, unpack_submissions

DENOISING = "denoising-dirty-documents"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The cache's folder. Even the smallest files are treated as large ones."""
    monkeypatch.setenv("MLEBENCH_ANSWERS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "MIN_ANSWERS_BYTES", 0)
    monkeypatch.setattr(tables, "_LARGE_FILE_BYTES", 0)
    return tmp_path / "cache" / f"parsed-answers-{os.getuid()}"


@pytest.fixture
def pixels(tmp_path):
    """Grades a shuffled file in which every pixel is 0.25. `answer` sets the true value of all of them."""
    unpack_prepared(DENOISING, tmp_path)

    def write(path, order, value):
        path.write_text("id,value\n" + "".join(f"1_1_{pixel},{value}\n" for pixel in order))

    def score():
        report = grade(tmp_path / "submission.csv", DENOISING, tmp_path)
        return report.score if report.status == "graded" else report.error

    score.answers = locate(DENOISING, tmp_path).answers
    score.answer = lambda value, count=50: write(score.answers, range(count), value)
    score.answer(0.75)
    write(tmp_path / "submission.csv", reversed(range(50)), 0.25)
    return score


@pytest.fixture
def parsed(monkeypatch):
    """The names of the files that are parsed."""
    names, read = [], tables.CsvFile._read
    monkeypatch.setattr(
        tables.CsvFile, "_read", lambda file, *args, **more: names.append(file.path.name) or read(file, *args, **more)
    )
    return names


def test_answers_are_parsed_once(pixels, parsed):
    assert [pixels(), pixels(), pixels()] == [0.5] * 3
    assert (parsed.count("submission.csv"), parsed.count(pixels.answers.name)) == (3, 1)


def test_another_process_finds_them_and_the_data_folder_is_not_written_to(pixels, parsed, tmp_path):
    pixels.answer(0.75, count=100_000)
    data = sorted((tmp_path / DENOISING).rglob("*"))
    command = [sys.executable, "-m", "mlebench_inspect", "grade-sample", pixels.answers, DENOISING]
    subprocess.run([*command, "--data-dir", tmp_path], check=True, capture_output=True)
    shutil.copy(pixels.answers, tmp_path / "submission.csv")
    assert (pixels(), parsed) == (0, ["submission.csv"])
    assert sorted((tmp_path / DENOISING).rglob("*")) == data


def test_new_answers_of_the_same_size_and_time_get_a_new_score(pixels):
    before = pixels.answers.stat()
    assert pixels() == 0.5
    pixels.answer(0.35)
    os.utime(pixels.answers, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert pixels() == 0.1


def test_the_cache_does_not_hide_damaged_answers(tmp_path):
    prepared = prepare("practice-diabetes", tmp_path)
    assert grade(prepared.sample_submission, "practice-diabetes", tmp_path).status == "graded"
    prepared.answers.write_bytes(prepared.answers.read_bytes().replace(b"1", b"2"))
    assert grade(prepared.sample_submission, "practice-diabetes", tmp_path).status == "error"


DAMAGE = {
    "emptied": lambda content, other: b"",
    "cut short": lambda content, other: content[:-40],
    "zeroed": lambda content, other: bytes(len(content)),
    "a value changed": lambda content, other: content.replace(b"\xe8\x3f", b"\xe0\x3f").replace(b"1_1_7", b"1_1_8"),
    "another entry": lambda content, other: other,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_made_again(pixels, folder, damage):
    pixels()
    sound = {path: path.read_bytes() for path in folder.iterdir()}
    for (path, content), other in zip(sound.items(), reversed(sound.values()), strict=True):
        path.write_bytes(DAMAGE[damage](content, other))
        assert path.read_bytes() != content
    assert pixels() == 0.5
    assert {path: path.read_bytes() for path in folder.iterdir()} == sound


def test_entries_of_another_parser_are_not_used(pixels, parsed, monkeypatch):
    pixels()
    monkeypatch.setattr(cache, "_code_checksum", lambda: "a later release")
    pixels()
    assert parsed.count(pixels.answers.name) == 2


def test_answers_that_change_while_they_are_parsed_are_not_stored(pixels, folder):
    cached = cache.cache_for(pixels.answers, lambda path: record_file(path).checksum)
    cached("table", lambda: pixels.answer(0.35) or pa.table({"value": [0.35]}))
    assert not list(folder.iterdir())


def test_only_the_user_can_read_the_cache(pixels, folder):
    umask = os.umask(0)
    try:
        pixels()
    finally:
        os.umask(umask)
    assert [path.stat().st_mode & 0o777 for path in (folder, *folder.iterdir())] == [0o700, 0o600, 0o600]


def test_a_folder_that_others_can_open_is_not_used(pixels, folder, caplog):
    folder.mkdir(parents=True)
    folder.chmod(0o755)
    assert (pixels(), list(folder.iterdir())) == (0.5, [])
    assert "other users can open" in caplog.text


@pytest.mark.parametrize("word", ["0", "false", "OFF"])
def test_a_word_for_off_is_not_taken_for_a_folder(pixels, tmp_path, monkeypatch, word):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLEBENCH_ANSWERS_CACHE", word)
    assert (pixels(), (tmp_path / word).exists()) == (0.5, False)


@pytest.mark.parametrize("obstacle", ["off", "no folder", "full disk", "too large"])
def test_grading_goes_on_without_the_cache(pixels, folder, monkeypatch, obstacle):
    def full(*_):
        raise OSError(28, "No space left on device")

    match obstacle:
        case "off":
            monkeypatch.setenv("MLEBENCH_ANSWERS_CACHE", "off")
        case "no folder":
            folder.parent.touch()
        case "full disk":
            monkeypatch.setattr(pa.ipc, "new_stream", full)
        case "too large":
            monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 100)
    assert (pixels(), list(folder.glob("*"))) == (0.5, [])


def test_the_least_recently_used_entry_makes_room(pixels, folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 20_000)
    cached, computed = cache.cache_for(pixels.answers, str), []
    for name in "abacab":
        cached(name, lambda name=name: computed.append(name) or pa.table({name: range(1000)}))
        assert sum(path.stat().st_size for path in folder.iterdir()) <= 20_000
        for path in folder.iterdir():  # a second passes, since file times may be coarse
            os.utime(path, (0, path.stat().st_mtime - 1))
    assert computed == list("abcb")


QUICK = [DENOISING, "text-normalization-challenge-english-language", "vinbigdata-chest-xray-abnormalities-detection"]


@pytest.mark.parametrize(
    "competition", [each if each in QUICK else pytest.param(each, marks=pytest.mark.heavy) for each in COMPETITIONS]
)
def test_every_verdict_is_the_same_with_and_without_the_cache(competition, tmp_path, monkeypatch):
    unpack_prepared(competition, tmp_path)
    cases = unpack_submissions(competition, tmp_path / "cases")

    def verdicts():
        reports = (grade(path, competition, tmp_path) for path, _ in cases.values())
        return [(report.status, report.score, report.error) for report in reports]

    first, second = verdicts(), verdicts()
    monkeypatch.undo()
    assert first == second == verdicts()
