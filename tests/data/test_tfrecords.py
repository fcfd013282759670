import io
import struct
import zipfile
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlebench_inspect.data.download import Download
from mlebench_inspect.data.tfrecords import byte_feature, image_names, records
from mlebench_inspect.errors import BadDownloadError


def varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def feature(value):
    if isinstance(value, int):
        return field(3, field(1, varint(value)))
    return field(1, b"".join(field(1, each) for each in value))


def example(features):
    return field(1, b"".join(field(1, field(1, name.encode()) + field(2, feature(value))) for name, value in features))


def shard(payloads):
    return b"".join(struct.pack("<QI", len(payload), 0) + payload + bytes(4) for payload in payloads)


byte_lists = st.lists(st.binary(max_size=20) | st.just(b"image_name" * 2000), min_size=1, max_size=3)


@given(st.lists(st.binary(max_size=300)))
def test_records_come_back_in_order(payloads):
    assert list(records(io.BytesIO(shard(payloads)))) == payloads


@given(st.dictionaries(st.text(max_size=5), byte_lists | st.integers(0, 2**63)), byte_lists, st.randoms())
def test_a_feature_is_found_among_others_in_any_order(others, wanted, draw):
    features = [*others.items(), ("image_name", wanted)]
    draw.shuffle(features)
    assert byte_feature(example(features), "image_name") == wanted[0]


def test_unknown_fields_of_every_wire_type_are_skipped():
    unknown = b"\x10\xff\x01" + b"\x19" + b"\x0a" * 8 + b"\x25" + b"\x0a" * 4 + field(5, b"\x0a")
    assert byte_feature(unknown + example([("a", [b"b"])]), "a") == b"b"


NAMED = example([("image_name", [b"a.jpg"])])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (shard([NAMED])[:-1], "last record is cut short"),
        (shard([NAMED]) + b"\x01", "no valid length"),
        (b"\xff" * 40, "no valid length"),
        (shard([NAMED[:-1]]), "field is cut short"),
        (shard([b"\x0a\x80"]), "number is cut short"),
        (shard([example([("target", 1)])]), "lacks the feature image_name"),
        (shard([example([("image_name", 1)])]), "not the expected kind"),
    ],
)
def test_a_damaged_shard_is_blamed_on_the_download(tmp_path, content, cause):
    with zipfile.ZipFile(tmp_path / "download.zip", "w") as archive:
        archive.writestr("good.tfrec", shard([NAMED]))
        archive.writestr("bad.tfrec", content)
    with closing(Download(tmp_path / "download.zip", tmp_path)) as download:
        assert image_names(download, ["good.tfrec"]) == {"a.jpg"}
        with pytest.raises(BadDownloadError, match=f"bad.tfrec.*{cause}"):
            image_names(download, ["good.tfrec", "bad.tfrec"])
