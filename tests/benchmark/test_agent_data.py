"""The copy without leaks: where it lies, when it is made again, and what a sandbox must not reach."""

import errno
import os
import shutil
from dataclasses import replace

import pytest

from mlebench_inspect import prepare
from mlebench_inspect._util import disk
from mlebench_inspect.benchmark.agent_data import AgentData
from mlebench_inspect.benchmark.obfuscation import neutral_twin
from mlebench_inspect.benchmark.prepared import locate
from mlebench_inspect.data import revision
from mlebench_inspect.errors import DamagedDataError, DiskError
from mlebench_inspect.sandboxes.inside import find_files
from tests.support.miniatures import DOCUMENTS, NESTED, declare, download_of, mlebench
from tests.support.vectors import COMPETITIONS, adopt_prepared, files_below, unpack_prepared


@pytest.fixture
def data(data_dir):
    return AgentData(prepare(NESTED, archive=download_of(NESTED)))


def test_the_copy_links_what_is_unchanged_and_holds_no_answers(data):
    assert sorted(path.name for path in data.root.iterdir()) == ["hiding.json", "manifest-files.jsonl", "public"]
    assert files_below(data.public).keys() == files_below(data.prepared.public).keys()
    for name in ("train.zip", "train/cat.0.jpg", "sample_submission.csv"):
        assert (data.public / name).samefile(data.prepared.public / name)
    renamed = [path.stat() for path in sorted(data.public.glob("test/*"))]
    assert {each.st_nlink for each in renamed} == {1}
    assert [each.st_mtime_ns for each in renamed] == sorted(each.st_mtime_ns for each in renamed)


def test_the_order_is_that_of_version_1_whoever_prepared_the_data(data, tmp_path):
    """A change of this order needs a new version of every hiding that shuffles."""
    unpack_prepared(NESTED, tmp_path / "theirs")
    theirs = AgentData(locate(NESTED, tmp_path / "theirs")).made_ready()
    assert files_below(theirs.public / "test") == files_below(data.public / "test")
    old_ids = {path.read_bytes(): int(path.stem) for path in data.prepared.public.glob("test/*")}
    assert [old_ids[path.read_bytes()] for path in sorted(data.public.glob("test/*"))] == [7, 1, 5, 4, 3, 6, 2]


def test_a_sound_copy_is_kept_and_an_outdated_one_is_replaced(data, monkeypatch):
    before = data.public.stat().st_ino
    prepare(NESTED)
    assert AgentData(locate(NESTED)).made_ready().public.stat().st_ino == before
    declare(monkeypatch, NESTED, hiding=replace(data.hiding, steps=[], version=2))
    newer = AgentData(locate(NESTED)).made_ready()
    assert files_below(newer.public / "test") == files_below(data.prepared.public / "test")


def test_no_copy_is_made_of_damaged_data(data):
    shutil.rmtree(data.root)
    next(data.prepared.public.glob("test/*")).write_text("")
    with pytest.raises(DamagedDataError, match="Changed since it was prepared: public/test/"):
        data.made_ready()
    assert not data.root.exists()


@pytest.mark.parametrize("name", ["test/1.jpg", "train/cat.0.jpg"])
def test_verify_finds_a_changed_file_and_prepare_repairs_the_copy(data, name):
    content = (data.public / name).read_bytes()
    (data.public / name).write_bytes(content[::-1])
    assert f"public/{name}" in mlebench("verify").output
    prepare(NESTED, archive=download_of(NESTED))
    assert ((data.public / name).read_bytes(), mlebench("verify").exit_code) == (content, 0)


def test_the_copy_follows_the_description_and_has_a_neutral_twin(data, kaggle):
    assert (data.public / "description.md").read_text().startswith("# Dogs vs. Cats")
    fetched = AgentData(prepare(NESTED))
    assert (data.public / "description.md").read_bytes() == DOCUMENTS["description.md"]
    assert files_below(neutral_twin(fetched) / "test") == files_below(data.public / "test")


def test_without_hard_links_the_files_are_copied_if_there_is_room(data, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    expected = files_below(data.public)
    shutil.rmtree(data.root)
    monkeypatch.setattr(os, "link", refuse)
    monkeypatch.setattr(revision, "can_link", lambda *_: False)
    with monkeypatch.context() as full:
        full.setattr(disk, "free_bytes", lambda _: 5000)
        with pytest.raises(DiskError, match="cannot be hard-linked"):
            data.made_ready()
    assert files_below(data.made_ready().public) == expected


def test_beside_read_only_data_the_copy_goes_where_the_user_says(data, tmp_path, monkeypatch):
    data.prepared.home.chmod(0o555)
    monkeypatch.setenv("MLEBENCH_HIDDEN_DIR", str(tmp_path / "scratch"))
    assert AgentData(data.prepared).made_ready().root == data.root
    (data.root / "hiding.json").unlink()
    assert AgentData(data.prepared).made_ready().public.is_relative_to(tmp_path / "scratch")


def test_plan_counts_the_copy_until_it_is_made(data):
    def planned(*options):
        return mlebench("plan", "-c", NESTED, "--sandbox=local", *options).output

    assert "Disk needed" not in planned()
    shutil.rmtree(data.root)
    assert "of which 119.0 MB is for copies without leaks" in planned()
    assert "Disk needed" not in planned("-T", "keep_leaks=true")


@pytest.mark.parametrize("name", COMPETITIONS)
def test_a_mount_of_the_answers_or_of_a_leak_is_found_and_the_agents_own_folder_is_not(tmp_path, name):
    def found(mounted):
        sizes = {str(file): file.stat().st_size for file in data.off_limits()}
        candidates = find_files.main(sizes, [str(mounted)])
        return any(checksum == find_files.checksum(path) for path, _, checksum in candidates)

    adopt_prepared(name, tmp_path)
    data = AgentData(locate(name, tmp_path)).made_ready()
    given, prepared = files_below(data.public), files_below(data.prepared.public)
    leaks = any(given.get(file) != prepared[file] for file in prepared if not file.startswith("description"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(find_files, "mount_points", list)
        folders = tmp_path, data.prepared.private, data.prepared.public, data.public
        assert list(map(found, folders)) == [True, True, leaks, False]
