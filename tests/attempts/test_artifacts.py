import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlebench_inspect.attempts.artifacts import Artifacts, LostArtifactError


def stored(artifacts):
    return [path for path in artifacts.root.rglob("*") if path.is_file()]


@given(files=st.dictionaries(st.text(min_size=1), st.binary(), max_size=4))
def test_a_folder_comes_back_as_it_went_in(tmp_path_factory, files):
    artifacts = Artifacts(tmp_path_factory.getbasetemp() / "folders")
    assert artifacts.read_folder(artifacts.add_folder(files)) == files


def test_files_are_compressed_and_stored_once(tmp_path):
    artifacts, table = Artifacts(tmp_path), b"1,0.5\n" * 100_000
    artifacts.add_folder({"a.py": table})
    artifacts.add_folder({"a.py": table, "copy.py": table})
    assert len(stored(artifacts)) == 3  # One file and two listings.
    assert sum(path.stat().st_size for path in stored(artifacts)) < len(table) / 100


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda path: path.unlink(), "is missing.*MLEBENCH_ARTIFACTS"),
        (lambda path: path.write_bytes(path.read_bytes()[:-3]), "is damaged"),
        (lambda path: path.write_bytes(b"not zstd"), "is damaged"),
    ],
)
def test_a_lost_file_is_named_and_never_half_extracted(tmp_path, harm, cause):
    artifacts = Artifacts(tmp_path / "store")
    digest = artifacts.add_bytes(b"id,y\n1,0\n")
    harm(artifacts.path(digest))
    with pytest.raises(LostArtifactError, match=cause):
        artifacts.extract(digest, tmp_path / "out.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["store"]


def test_a_hash_from_a_log_cannot_name_another_file(tmp_path):
    with pytest.raises(LostArtifactError, match="not the hash"):
        Artifacts(tmp_path).read("../../secret")


def test_a_logs_files_are_found_beside_it_where_recorded_or_where_the_user_says(tmp_path, monkeypatch):
    beside, recorded, named = (Artifacts(tmp_path / name).add_bytes(name.encode()) for name in ("artifacts", "b", "c"))
    found = Artifacts.find(tmp_path / "run.eval", str(tmp_path / "b"))
    assert (found.read(beside), found.read(recorded)) == (b"artifacts", b"b")
    monkeypatch.setenv("MLEBENCH_ARTIFACTS", str(tmp_path / "c"))
    assert Artifacts.find(tmp_path / "run.eval", str(tmp_path / "b")).read(named) == b"c"
