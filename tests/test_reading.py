"""Reading users' files: their encodings and sizes, and the wording of what is wrong in them."""

import io
import os
import threading
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, ValidationError

from mlebench_inspect._util import reading
from mlebench_inspect._util.network import offline
from mlebench_inspect._util.reading import read_text, text_lines
from mlebench_inspect._util.validation import first_problem
from mlebench_inspect.errors import MlebenchError

MARK = "\ufeff"


def written(folder, content):
    (folder / "file").write_bytes(content)
    return folder / "file"


@pytest.mark.parametrize(("mark", "encoding"), [("", "utf-8"), *((MARK, f"utf-{n}") for n in (8, "16-le", "16-be"))])
@pytest.mark.parametrize(("text", "read"), [("Köln 😀\r\n\ufffd\rx\n", "Köln 😀\n\ufffd\nx\n"), ("a", "a"), ("", "")])
def test_utf_8_and_marked_utf_16_are_read(tmp_path, mark, encoding, text, read):
    assert read_text(written(tmp_path, (mark + text).encode(encoding))) == read


@pytest.mark.parametrize("lenient", [False, True])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [(MARK, "utf-32-le"), (MARK, "utf-32-be"), ("", "utf-32-le"), ("", "utf-16-le"), ("", "utf-16-be")],
)
def test_other_wide_encodings_are_never_misread(tmp_path, mark, encoding, lenient):
    with pytest.raises(MlebenchError, match=r"file, line 1: .*UTF-32, or is UTF-16 without.*Save it as UTF-8"):
        read_text(written(tmp_path, f"{mark}id\n".encode(encoding)), lenient=lenient)


@pytest.mark.parametrize(
    "content",
    [
        "é€\n".encode() * 100_000 + b"caf\xe9\nmore\n",
        "é€\n".encode() * 100_000 + "€".encode()[:2],
        "é€\n".encode() * 100_000 + b"\0",
        ("\u0a0a€\n" * 100_000).encode("utf-16") + b"a",
    ],
    ids=["Latin-1", "cut short", "NUL", "UTF-16 cut short"],
)
def test_the_line_of_a_bad_byte_is_named(tmp_path, content):
    with pytest.raises(MlebenchError, match="line 100001: "):
        read_text(written(tmp_path, content))


def test_a_lenient_reading_replaces_bad_bytes(tmp_path):
    assert read_text(written(tmp_path, b"caf\xe9\n"), lenient=True) == "caf\ufffd\n"


@given(text=st.text("a€😀\r\n\u2028"), encoding=st.sampled_from(["utf-8", "utf-16"]), size=st.integers(1, 9))
def test_lines_do_not_depend_on_where_a_chunk_ends(tmp_path_factory, text, encoding, size):
    path = written(tmp_path_factory.getbasetemp(), text.encode(encoding))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "_CHUNK_BYTES", size)
        assert list(text_lines(path)) == list(io.StringIO(text, newline=""))


def piped(folder, content):
    os.mkfifo(folder / "pipe")
    threading.Thread(target=(folder / "pipe").write_bytes, args=[content], daemon=True).start()
    return folder / "pipe"


@pytest.mark.parametrize("source", [written, piped])
def test_a_size_limit_is_exact_for_a_file_and_a_pipe(tmp_path_factory, source):
    assert read_text(source(tmp_path_factory.mktemp("fits"), b"12345"), 5) == "12345"
    with pytest.raises(MlebenchError, match="Shorten it"):
        read_text(source(tmp_path_factory.mktemp("over"), b"123456"), 5, "Shorten it.")


def test_an_endless_device_is_too_large():
    with pytest.raises(MlebenchError, match="/dev/zero is over 1 MB"):
        read_text(Path("/dev/zero"), 10**6)


class Settings(BaseModel, extra="forbid"):
    sizes: list[int] = []


@pytest.mark.parametrize(
    ("value", "problem"),
    [
        ({"sizes": [1, None]}, "sizes, entry 2 is not valid: Input should be a valid integer"),
        ({"size\x1b": 1}, "size  is not valid: the settings are sizes"),
        (3, "the whole file is not valid: It must be a mapping"),
    ],
)
def test_a_validation_error_names_the_place_and_the_cause(value, problem):
    with pytest.raises(ValidationError) as raised:
        Settings.model_validate(value)
    assert first_problem(raised.value, settings=Settings.model_fields) == problem


@pytest.mark.parametrize(
    ("values", "expected"), [(["1", "true", " Yes ", "ON", "please"], True), (["", " ", "0", "False", "off"], False)]
)
def test_offline_in_any_spelling(monkeypatch, values, expected):
    for value in values:
        monkeypatch.setenv("MLEBENCH_OFFLINE", value)
        assert offline() is expected
