import io
import random
import stat
import tarfile
import zipfile
from contextlib import closing

import py7zr
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlebench_inspect.data.archives import CHUNK_BYTES, ZipArchive, blaming_the_download
from mlebench_inspect.data.download import Download
from mlebench_inspect.data.manifest import record_file
from mlebench_inspect.data.output import Output
from mlebench_inspect.errors import BadDownloadError
from tests.support.miniatures import zipped
from tests.support.vectors import files_below, members

NOISE = random.Random(0).randbytes(CHUNK_BYTES + 17)
CONTENTS = {
    "empty": b"",
    "small": b"abc",
    "noise": NOISE,
    "zeros": bytes(3 * CHUNK_BYTES),
    "é/ü.txt": NOISE[:CHUNK_BYTES],
}


def tarred(files, link=None):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            if link:
                member.type, member.linkname = link, "../outside"
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def seven_zipped(files):
    with py7zr.SevenZipFile(buffer := io.BytesIO(), "w", filters=[{"id": py7zr.FILTER_LZMA2, "preset": 1}]) as archive:
        for name, content in files.items():
            archive.writestr(content, name)
    return buffer.getvalue()


INNER = {"inner.zip": zipped, "inner.tar.gz": tarred, "inner.7z": seven_zipped}


def copy_out(tmp_path, download, copies):
    (path := tmp_path / "download.zip").write_bytes(download)
    (scratch := tmp_path / "scratch").mkdir()
    with (
        closing(Download(path, scratch)) as source,
        closing(Output(tmp_path / "out", scratch, "", "")) as out,
        blaming_the_download("download.zip"),
    ):
        for member, name in copies:
            out.copy(member, name)
        return out.finish(source)


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_copies_have_the_members_bytes_and_true_checksums(tmp_path, method):
    records = copy_out(tmp_path, zipped(CONTENTS, method), [(name, None) for name in CONTENTS])
    assert files_below(tmp_path / "out" / "public") == CONTENTS
    assert records == {f"public/{name}": record_file(tmp_path / "out" / "public" / name) for name in CONTENTS}


def test_a_highly_compressed_member_is_read_in_bounded_pieces(tmp_path):
    (tmp_path / "a.zip").write_bytes(zipped(CONTENTS))
    with closing(ZipArchive(tmp_path / "a.zip", "a.zip")) as archive:
        assert max(map(len, archive.chunks("zeros"))) <= CHUNK_BYTES


@pytest.mark.parametrize("inner", INNER)
def test_a_member_of_an_inner_archive_goes_to_files_and_archives_at_once(tmp_path, inner):
    names = ["public/a", "private/a", "public/b.zip::a", "public/b.tar.gz::a"]
    download = zipped({inner: INNER[inner]({"x/1": NOISE[:5000], "x/2": b"unused"})})
    copy_out(tmp_path, download, [(f"{inner}::x/1", name) for name in names])
    written = files_below(tmp_path / "out")
    assert written.pop("public/a") == written.pop("private/a") == NOISE[:5000]
    assert [members(*each) for each in written.items()] == [{"a": NOISE[:5000]}] * 2


@pytest.mark.parametrize("name", ["../outside", "a/../../outside", "/outside", "..\\outside", "C:/outside"])
@pytest.mark.parametrize("inner", [None, "inner.zip", "inner.tar.gz"])
def test_a_member_that_points_outside_is_refused(tmp_path, name, inner):
    files = {"a": b"1", name: b"2"}
    download = zipped({inner: INNER[inner](files)} if inner else files)
    with pytest.raises(BadDownloadError, match="points outside its folder"):
        copy_out(tmp_path, download, [(f"{inner}::a" if inner else "a", "public/a")])
    assert not list(tmp_path.rglob("*outside"))


def test_a_destination_that_points_outside_is_refused(tmp_path):
    with pytest.raises(BadDownloadError, match="points outside its folder"):
        copy_out(tmp_path, zipped({"a": b"1"}), [("a", "public/../../outside")])


def test_a_link_in_a_zip_is_refused(tmp_path):
    link = zipfile.ZipInfo("a")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    with pytest.raises(BadDownloadError, match="holds the link 'a'"):
        copy_out(tmp_path, zipped({link: b"../outside"}), [("a", None)])


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE])
def test_a_link_in_a_tar_is_refused(tmp_path, kind):
    with pytest.raises(BadDownloadError, match="holds the link 'a'"):
        copy_out(tmp_path, zipped({"inner.tar.gz": tarred({"a": b""}, kind)}), [("inner.tar.gz::a", None)])


@pytest.mark.parametrize("inner", INNER)
@pytest.mark.parametrize("harm", [lambda sound: sound[:2000], lambda sound: sound[:2000] + bytes(50) + sound[2050:]])
def test_a_damaged_inner_archive_is_a_bad_download(tmp_path, inner, harm):
    with pytest.raises(BadDownloadError, match="is damaged"):
        copy_out(tmp_path, zipped({inner: harm(INNER[inner]({"a": NOISE[:5000]}))}), [(f"{inner}::a", None)])


def test_absent_members_are_named(tmp_path):
    with pytest.raises(BadDownloadError, match="lacks b, c"):
        copy_out(tmp_path, zipped({"a": b""}), [(name, None) for name in "abc"])


FILES = {"a.txt": b"to be or not " * 20, "b.bin": NOISE[:60]}
SOUND = zipped(FILES)


@pytest.mark.parametrize("flip", [0x01, 0xFF])
def test_no_changed_byte_of_a_zip_gives_wrong_files_or_a_crash(tmp_path, flip):
    refused = 0
    for position, byte in enumerate(SOUND):
        (folder := tmp_path / str(position)).mkdir()
        try:
            copy_out(
                folder, SOUND[:position] + bytes([byte ^ flip]) + SOUND[position + 1 :], [(n, None) for n in FILES]
            )
        except BadDownloadError:
            refused += 1
        else:
            assert files_below(folder / "out" / "public") == FILES
    assert refused > len(SOUND) / 3


@given(st.binary(max_size=300), st.integers(0, 20_000))
def test_any_content_survives(tmp_path_factory, piece, repeats):
    folder = tmp_path_factory.mktemp("any")
    copy_out(folder, zipped({"a": piece * repeats}), [("a", None)])
    assert (folder / "out" / "public" / "a").read_bytes() == piece * repeats
