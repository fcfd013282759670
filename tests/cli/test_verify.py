import shutil

import pytest

from mlebench_inspect import grade, prepare
from mlebench_inspect.benchmark import catalog
from mlebench_inspect.benchmark.catalog import split
from mlebench_inspect.benchmark.prepared import locate
from mlebench_inspect.errors import DownloadError, NotPreparedError
from tests.support.miniatures import FLAT, TABLE, download_of, expected_files, mlebench, prepared_files
from tests.support.vectors import COMPETITIONS, files_below, unpack_prepared


@pytest.fixture
def ours(data_dir):
    return prepare(FLAT, archive=download_of(FLAT))


@pytest.fixture
def theirs(data_dir):
    """As the reference leaves it."""
    (unpack_prepared(FLAT, data_dir) / "public" / "description.md").write_text("# The task\n")
    return locate(FLAT)


@pytest.fixture(params=["ours", "theirs"])
def either(request):
    return request.getfixturevalue(request.param)


def an_image(prepared):
    return min((prepared.public / "test").iterdir())


def cut_in_half(path):
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines[: len(lines) // 2]))


def test_sound_data_passes(ours):
    prepare("practice-wine")
    result = mlebench("verify")
    assert result.exit_code == 0
    assert f"{FLAT}: ok, fingerprint {ours.fingerprint}" in result.stdout
    assert "practice-wine: ok" in result.stdout


def test_a_deleted_image_and_truncated_answers_are_named_and_then_repaired(either, data_dir):
    (image := an_image(either)).unlink()
    cut_in_half(either.answers)
    result = mlebench("verify", "-c", FLAT)
    assert result.exit_code == 1
    assert f"Missing: public/test/{image.name}." in result.stdout
    assert "private/answers.csv" in result.stdout
    with pytest.raises(NotPreparedError, match=image.name):
        locate(FLAT).require()
    prepare(FLAT, archive=download_of(FLAT))
    assert prepared_files(data_dir, FLAT) == expected_files(FLAT)
    assert mlebench("verify").exit_code == 0


def test_grading_against_damaged_answers_is_an_error(either):
    assert grade(either.sample_submission, FLAT).status == "graded"
    cut_in_half(either.answers)
    report = grade(either.sample_submission, FLAT)
    assert (report.status, report.any_medal) == ("error", False)
    assert "damaged" in report.error


def test_a_change_that_keeps_the_size_is_found_and_prepare_then_repairs_it(ours, data_dir):
    (image := an_image(ours)).write_bytes(image.read_bytes()[::-1])
    assert f"Changed since it was prepared: public/test/{image.name}" in mlebench("verify").stdout
    prepare(FLAT, archive=download_of(FLAT))
    assert prepared_files(data_dir, FLAT) == expected_files(FLAT)


def test_data_that_was_put_back_by_hand_counts_again(ours, tmp_path):
    image = an_image(ours)
    image.rename(tmp_path / "image")
    mlebench("verify")
    assert locate(FLAT).state == "damaged"
    (tmp_path / "image").rename(image)
    assert (mlebench("verify").exit_code, locate(FLAT).state) == (0, "verified")


@pytest.mark.parametrize("folder_stays", [True, False])
def test_the_loss_of_every_test_image_shows_at_a_glance(either, folder_stays):
    shutil.rmtree(either.public / "test")
    if folder_stays:
        (either.public / "test").mkdir()
    with pytest.raises(NotPreparedError, match="Missing or empty: public/test/"):
        locate(FLAT).require()
    assert mlebench("verify").exit_code == 1
    assert grade(either.sample_submission, FLAT).status == "graded"


def test_a_file_that_agents_should_not_see_is_named(ours):
    shutil.copy(ours.answers, ours.public / "answers.csv")
    (ours.public / ".DS_Store").touch()
    result = mlebench("verify")
    assert (result.exit_code, "Not part of the preparation: public/answers.csv." in result.stdout) == (1, True)


@pytest.mark.parametrize("command", ["verify", "prepare"])
def test_the_references_folder_is_adopted_with_our_fingerprint(theirs, tmp_path, command):
    before = files_below(theirs.public)
    assert theirs.state == "unverified"
    assert f"{FLAT}: adopted" in mlebench(command, "-c", FLAT).stdout
    assert locate(FLAT).state == "verified"
    assert locate(FLAT).fingerprint == prepare(FLAT, tmp_path / "ours", download_of(FLAT)).fingerprint
    assert files_below(theirs.public) == before


def test_a_folder_with_other_tables_is_not_adopted(theirs):
    theirs.answers.write_bytes(theirs.answers.read_bytes().replace(b",1", b",0"))
    result = mlebench("verify")
    assert (result.exit_code, "Not the reference's MD5: private/answers.csv" in result.stdout) == (1, True)
    with pytest.raises(DownloadError, match=r"private/answers\.csv.*MLEBENCH_OFFLINE"):
        prepare(FLAT)
    assert locate(FLAT).manifest is None


@pytest.mark.parametrize("command", ["verify", "prepare"])
def test_a_read_only_folder_is_adopted_without_being_touched(theirs, data_dir, command):
    folders = [data_dir, *(path for path in data_dir.rglob("*") if path.is_dir())]
    before = files_below(data_dir)
    for folder in folders:
        folder.chmod(0o555)
    try:
        assert f"{FLAT}: adopted" in mlebench(command, "-c", FLAT).stdout
        assert (locate(FLAT).state, files_below(data_dir)) == ("verified", before)
        an_image(theirs).write_bytes(b"")
        assert an_image(theirs).name in mlebench("verify").stdout
        assert "is read-only" in mlebench("prepare", "-c", FLAT, "--archive", download_of(FLAT)).stderr
    finally:
        for folder in folders:
            folder.chmod(0o755)


@pytest.mark.parametrize("command", ["verify", "prepare"])
@pytest.mark.parametrize("name", ["manifest.json", "manifest-files.jsonl"])
def test_a_damaged_manifest_is_written_again_if_the_data_is_right(ours, name, command):
    fingerprint = ours.fingerprint
    cut_in_half(ours.root / name)
    assert f"{FLAT}: adopted" in mlebench(command, "-c", FLAT).stdout
    assert locate(FLAT).fingerprint == fingerprint


def test_unverified_data_that_is_unchanged_passes_and_says_so(data_dir):
    name = "spaceship-titanic"
    prepare(name, archive=download_of(name), verify=False)
    result = mlebench("verify")
    assert (result.exit_code, "but unverified" in result.stdout, locate(name).state) == (0, True, "unverified")


def test_nothing_to_verify_is_a_failure(data_dir):
    assert "Nothing is prepared" in mlebench("verify").stderr
    result = mlebench("verify", "-c", TABLE)
    assert (result.exit_code, f"mlebench prepare -c {TABLE}" in result.stdout) == (1, True)


@pytest.mark.parametrize("name", COMPETITIONS)
def test_each_miniature_fits_its_layout_and_lacks_something_without_its_files(tmp_path, name):
    root = unpack_prepared(name, tmp_path)
    present = set(files_below(root))
    assert list(catalog.competition(name).layout.missing(root, present)) == []
    tables = {each for each in present if each.count("/") == 1}
    assert bool(list(catalog.competition(name).layout.missing(root, tables))) == (tables != present)


def test_every_competition_has_a_layout():
    assert all(catalog.competition(name).layout.files for name in split("all"))
