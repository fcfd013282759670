import io
import struct
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlebench_inspect.data import bson
from mlebench_inspect.errors import BadDownloadError


def encoded_value(value):
    match value:
        case None:
            return 0x0A, b""
        case bool():
            return 0x08, bytes([value])
        case int():
            return (0x10, struct.pack("<i", value)) if abs(value) < 2**31 else (0x12, struct.pack("<q", value))
        case float():
            return 0x01, struct.pack("<d", value)
        case str():
            return 0x02, struct.pack("<i", len(value.encode()) + 1) + value.encode() + b"\0"
        case bytes():
            return 0x05, struct.pack("<i", len(value)) + b"\0" + value
        case list():
            return 0x04, encode({str(position): each for position, each in enumerate(value)})
    return 0x03, encode(value)


def encode(document):
    values = {name: encoded_value(value) for name, value in document.items()}
    body = b"".join(bytes([kind]) + name.encode() + b"\0" + content for name, (kind, content) in values.items())
    return struct.pack("<i", len(body) + 5) + body + b"\0"


def read(content):
    return list(bson.documents(SimpleNamespace(open=lambda _: io.BytesIO(content)), "train.bson"))


integers = st.integers(-(2**63), 2**63 - 1)
scalars = st.none() | st.booleans() | integers | st.floats() | st.text(max_size=5) | st.binary(max_size=40)
values = scalars | st.lists(st.fixed_dictionaries({"label": scalars}), max_size=3)
documents = st.dictionaries(st.sampled_from(["_id", "imgs", "labe", "labels", "é"]), values)


@given(st.lists(documents, max_size=5), st.integers(1, 100))
def test_documents_come_back_whatever_the_block_size(originals, block_bytes):
    expected = [encode(each) for each in originals]
    with patch.object(bson, "_BLOCK_BYTES", block_bytes):
        assert read(b"".join(expected)) == expected


@given(documents, integers, st.integers(0, 5))
def test_an_element_is_read_and_cut_out_wherever_it_stands(others, label, position):
    elements = list(others.items())
    elements.insert(position, ("label", label))
    document = encode(dict(elements))
    assert bson.integer(document, "label") == label
    assert bson.without(document, "label") == encode(others)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (encode({"label": 1})[:-1], "cut short"),
        (encode({"label": 1}) + b"\x05", "cut short"),
        (bytes(8), "claims 0 bytes"),
        (b"\xff\xff\xff\x7f", "claims 2,147,483,647 bytes"),
        (encode({"other": 1}), "lacks label"),
        (encode({"label": "1"}), "not an integer"),
        (encode({"label": 1}).replace(b"\x10label", b"\x12label"), "unreadable element"),
        (encode({"label": 1}).replace(b"\x10label", b"\x7elabel"), "unreadable element"),
    ],
)
def test_damage_is_blamed_on_the_download(content, cause):
    with pytest.raises(BadDownloadError, match=cause):
        [bson.integer(document, "label") for document in read(content)]
