"""The record of a finished preparation, kept beside `public/` and `private/`.

### The data's fingerprint

Every log records the fingerprint, which covers the names and the contents of the prepared files. It leaves out the
description, and the contents of files whose bytes depend on the library that wrote them: `.zip`, `.7z`, `.tar.gz` and
`_meta.parquet`. For the same reason, the two Parquet tables of icecube-neutrinos-in-deep-ice are not compared with
their published MD5s.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from threading import Event
from typing import IO, Any, NamedTuple

import xxhash

from mlebench_inspect._util.atomic import replacing, write_atomically
from mlebench_inspect.errors import DamagedDataError, MlebenchError

MANIFEST_FORMAT = 1
MANIFEST_FILES = _SUMMARY, FILE_LIST = "manifest.json", "manifest-files.jsonl"

# The same content gives other bytes under another version of the library that writes these.
IRREPRODUCIBLE = (".zip", ".7z", ".tar.gz", "_meta.parquet")

new_checksum = xxhash.xxh3_128


class FileRecord(NamedTuple):
    """A file's size in bytes, and its XXH3-128 checksum in hexadecimal."""

    size: int
    checksum: str


Listed = tuple[str, FileRecord]


def record_file(path: str | Path) -> FileRecord:
    """Read a file, and give its size and checksum."""
    checksum = new_checksum()
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        while chunk := file.read(1 << 18):
            checksum.update(chunk)
        return FileRecord(file.tell(), checksum.hexdigest())


def md5(path: Path, abandoned: Event | None = None) -> str:
    """The checksum that the reference publishes. Once `abandoned` is set, it returns early with a wrong one."""
    digest = hashlib.md5(usedforsecurity=False)
    with path.open("rb", buffering=0) as file:
        while not (abandoned and abandoned.is_set()) and (chunk := file.read(4 << 20)):
            digest.update(chunk)
    return digest.hexdigest()


def fingerprint(files: Mapping[str, FileRecord], salt: bytes = b"") -> str:
    """Equal on two machines that hold the same data. With a `salt` it does not follow from the plain one."""
    digest = hashlib.sha256(salt)
    for name in sorted(files):
        digest.update(_fingerprinted(name, files[name].checksum))
    return digest.hexdigest()[:32]


def _fingerprinted(name: str, checksum: str) -> bytes:
    return f"{name}\0{'' if name.endswith(IRREPRODUCIBLE) else checksum}\0".encode()


def write_file_list(folder: Path, files: Mapping[str, FileRecord]) -> None:
    """Write the name, size and checksum of each file into `folder`, in the order of the names."""
    with replacing(folder / FILE_LIST) as temporary, temporary.open("w", encoding="utf-8") as lines:
        for name in sorted(files):
            lines.write(f'[{json.dumps(name)}, {files[name].size}, "{files[name].checksum}"]\n')


def read_file_list(folder: Path, expected: str) -> dict[str, FileRecord]:
    """The size and checksum of every file, by name. Raises unless the list in `folder` has that fingerprint."""
    try:
        with (folder / FILE_LIST).open(encoding="utf-8") as lines:
            return dict(listed_files(lines, expected))
    except FileNotFoundError as error:
        raise _damaged(folder / FILE_LIST) from error


def listed_files(lines: IO[str], expected: str) -> Iterator[Listed]:
    """The entries of an open list of files. Raises after the last unless they have the fingerprint `expected`."""
    digest = hashlib.sha256()
    try:
        while batch := lines.readlines(1 << 20):  # One call of the parser for many lines, as there may be millions.
            for name, size, checksum in json.loads(f"[{','.join(batch)}]"):
                digest.update(_fingerprinted(name, checksum))
                yield name, FileRecord(size, checksum)
    except (ValueError, TypeError, AttributeError) as error:
        raise _damaged(lines.name) from error
    if digest.hexdigest()[:32] != expected:
        raise _damaged(lines.name)


@dataclass(frozen=True)
class Manifest:
    """The summary. The list of files, which can have millions of lines, is read only by `recorded_files`."""

    competition_id: str
    competition_version: int
    edition: str
    fingerprint: str
    verified: bool
    """Whether the tables were found to have the reference's MD5s, or need none."""
    answers_checksum: str
    folders: Sequence[str] = ()
    """Those at the top of `public/` that hold files."""
    format: int = MANIFEST_FORMAT

    def write(self, folder: Path, files: Mapping[str, FileRecord]) -> None:
        """Write the list of files into `folder`, and then the summary."""
        write_file_list(folder, files)
        self.write_summary(folder)

    def write_summary(self, folder: Path) -> None:
        """Write the summary into `folder`, and leave the list of files as it is."""
        write_atomically(folder / _SUMMARY, json.dumps(asdict(self), indent=2) + "\n")

    @classmethod
    def read(cls, folder: Path) -> "Manifest | None":
        """The manifest in `folder`, or `None` if there is none. Raises if it is damaged or in a newer format."""
        path = folder / _SUMMARY
        try:
            fields = json.loads(path.read_bytes())
            if fields["format"] > MANIFEST_FORMAT:
                raise MlebenchError(f"{path} is in format {fields['format']}. Upgrade mlebench_inspect to read it.")
            return cls(**fields)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (ValueError, TypeError, KeyError) as error:
            raise _damaged(path) from error

    def recorded_files(self, folder: Path) -> dict[str, FileRecord]:
        """The size and checksum of every file, by name. Raises if the list does not match the fingerprint."""
        return read_file_list(folder, self.fingerprint)


def changed_files(old: Iterable[Listed], new: Iterable[Listed]) -> Iterator[Listed]:
    """The entries of one list of files that another lacks, or has with another content. Both are sorted by name."""
    others = iter(new)
    other = next(others, None)
    for file in old:
        while other and other[0] < file[0]:
            other = next(others, None)
        if other != file:
            yield file


def read_origin(folder: Path, name: str, known_format: int) -> dict[str, Any]:
    """The record of what a derived folder was made from. It is empty if the folder has to be made again.

    Args:
        folder: A sealed folder, or a copy without leaks.
        name: The record's JSON file there.
        known_format: The format that this release writes. Any other raises an error.
    """
    try:
        record = dict(json.loads((folder / name).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
    if record.get("format") != known_format:
        raise MlebenchError(f"{folder} is in format {record.get('format')}. Upgrade mlebench_inspect to use it.")
    return record


def _damaged(path: Path | str) -> DamagedDataError:
    return DamagedDataError(f"{path} is damaged. Run `mlebench prepare` for this competition to write it again.")
