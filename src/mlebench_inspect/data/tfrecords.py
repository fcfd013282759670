"""TensorFlow's record files, without TensorFlow."""

import struct
from collections.abc import Collection, Iterator
from typing import IO

from mlebench_inspect.data.download import Download
from mlebench_inspect.data.output import Output
from mlebench_inspect.errors import BadDownloadError

_HEADER = struct.Struct("<Q4x")
_CHECKSUM_BYTES = 4
_MAX_RECORD_BYTES = 2**31  # the limit of a protocol buffer
_FIXED_WIDTHS = {1: 8, 5: 4}


def records(shard: IO[bytes]) -> Iterator[bytes]:
    """The payloads of an uncompressed shard. Their checksums are skipped, since the zip around them has its own."""
    while header := shard.read(_HEADER.size):
        if len(header) < _HEADER.size or (size := _HEADER.unpack(header)[0]) >= _MAX_RECORD_BYTES:
            raise ValueError("a record has no valid length")
        payload = shard.read(size)
        if len(payload) + len(shard.read(_CHECKSUM_BYTES)) < size + _CHECKSUM_BYTES:
            raise ValueError("the last record is cut short")
        yield payload


def byte_feature(example: bytes, name: str) -> bytes:
    """The first byte string of a feature of a `tf.train.Example`."""
    for entry in _fields(_first(memoryview(example), 1), 1):
        if _first(entry, 1) == name.encode():
            return bytes(_first(_first(_first(entry, 2), 1), 1))
    raise ValueError(f"a record lacks the feature {name}")


def image_names(download: Download, shards: list[str]) -> set[str]:
    """The `image_name` of every record in those members."""
    names: set[str] = set()
    for member in shards:
        with download.open(member) as shard:
            try:
                names.update(byte_feature(example, "image_name").decode() for example in records(shard))
            except ValueError as error:
                raise BadDownloadError(
                    f"{member} in {download.label} is damaged ({error}). Delete the zip and download it again."
                ) from error
    return names


def copy_renumbered(out: Output, shards: list[str], prefix: str) -> None:
    """Plan copies named `<prefix><position>-<count>.tfrec`, with the count that each old name ends in."""
    for number, shard in enumerate(shards):
        out.copy(shard, f"{prefix}{number:02}-{shard.rpartition('-')[2]}")


def _first(message: memoryview, number: int) -> memoryview:
    for value in _fields(message, number):
        return value
    raise ValueError("a record is not the expected kind of example")


def _fields(message: memoryview, number: int) -> Iterator[memoryview]:
    """The strings or inner messages that a protocol buffer has under a field number."""
    at = 0
    while at < len(message):
        key, at = _varint(message, at)
        if (wire_type := key & 7) in _FIXED_WIDTHS:
            at += _FIXED_WIDTHS[wire_type]
            continue
        value, at = _varint(message, at)
        if wire_type == 2:
            if at + value > len(message):
                raise ValueError("a field is cut short")
            if key >> 3 == number:
                yield message[at : at + value]
            at += value


def _varint(message: memoryview, start: int) -> tuple[int, int]:
    """The number, and the position after it."""
    value = 0
    for place, byte in enumerate(message[start : start + 10]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, start + place + 1
    raise ValueError("a number is cut short")


def with_only(example: bytes, features: Collection[str]) -> bytes:
    """A `tf.train.Example` reduced to the named features."""
    entries = _fields(_first(memoryview(example), 1), 1)
    return _field(b"".join(_field(bytes(entry)) for entry in entries if str(_first(entry, 1), "utf-8") in features))


def framed(payload: bytes) -> bytes:
    """A record as it stands in a shard."""
    length = struct.pack("<Q", len(payload))
    return length + _masked_checksum(length) + payload + _masked_checksum(payload)


def _masked_checksum(content: bytes) -> bytes:
    import google_crc32c

    checksum = google_crc32c.value(content)
    return struct.pack("<I", ((checksum >> 15 | checksum << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def _field(content: bytes) -> bytes:
    """`content` as field 1 of a message."""
    head, size = bytearray(b"\x0a"), len(content)
    while size >= 0x80:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*head, size]) + content
