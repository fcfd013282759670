"""The content-addressed store of submissions and code."""

import hashlib
import io
import os
import re
from pathlib import Path
from typing import BinaryIO

import zstandard
from pydantic import TypeAdapter

from mlebench_inspect.data.atomic import replacing
from mlebench_inspect.errors import MlebenchError

_HASH = re.compile(r"[0-9a-f]{64}")
_LISTING = TypeAdapter(dict[str, str])
_CHUNK = 1 << 20


class LostArtifactError(MlebenchError):
    """A file that a log refers to is missing from the store, or damaged."""


class Artifacts:
    """Files by the SHA-256 of their content, each one compressed with Zstandard. Every method blocks."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @classmethod
    def find(cls, log: str | Path | None, recorded: str | None = None) -> "Artifacts":
        """The store of a log: `MLEBENCH_ARTIFACTS`, else beside the log or where its record says that it was."""
        if named := os.environ.get("MLEBENCH_ARTIFACTS"):
            return cls(Path(named).expanduser().absolute())
        local = str(log or "").removeprefix("file://")
        # A log on S3 has no folder here.
        beside = (Path(local).parent if local and "://" not in local else Path()).absolute() / "artifacts"
        return _Either(beside, Path(recorded)) if recorded else cls(beside)

    def path(self, digest: str) -> Path:
        if not _HASH.fullmatch(digest):
            raise LostArtifactError(f"{digest!r} is not the hash of a saved file.")
        return self.root / "files" / digest[:2] / f"{digest}.zst"

    def add(self, file: Path) -> str:
        with file.open("rb") as source:
            return self._add(source)

    def add_bytes(self, content: bytes) -> str:
        return self._add(io.BytesIO(content))

    def add_folder(self, files: dict[str, bytes]) -> str:
        """Store each file on its own, so that versions of a folder share them, and return the hash of the listing."""
        return self.add_bytes(_LISTING.dump_json({name: self.add_bytes(files[name]) for name in sorted(files)}))

    def extract(self, digest: str, destination: Path) -> Path:
        with replacing(destination) as temporary, temporary.open("wb") as target:
            self._copy(digest, target)
        return destination

    def read(self, digest: str) -> bytes:
        content = io.BytesIO()
        self._copy(digest, content)
        return content.getvalue()

    def read_folder(self, digest: str) -> dict[str, bytes]:
        """The files of a snapshot's `code`, by their paths in the code folder."""
        return {name: self.read(each) for name, each in _LISTING.validate_json(self.read(digest)).items()}

    def _add(self, source: io.BufferedReader | io.BytesIO) -> str:
        digest = hashlib.file_digest(source, "sha256").hexdigest()
        if not self.path(digest).exists():
            source.seek(0)
            with replacing(self.path(digest)) as temporary, temporary.open("wb") as target:
                zstandard.ZstdCompressor(level=3).copy_stream(source, target)
        return digest

    def _copy(self, digest: str, target: BinaryIO) -> None:
        path, found = self.path(digest), hashlib.sha256()
        try:
            with zstandard.open(path, "rb") as source:
                while chunk := source.read(_CHUNK):
                    found.update(chunk)
                    target.write(chunk)
        except FileNotFoundError:
            raise LostArtifactError(
                f"The saved file {path} is missing. If the artifacts folder has moved, set MLEBENCH_ARTIFACTS to it."
            ) from None
        except zstandard.ZstdError:
            pass  # Reported below, as any other damage is.
        if found.hexdigest() != digest:
            raise LostArtifactError(f"The saved file {path} is damaged. Restore it from a copy of the folder.")


class _Either(Artifacts):
    """Two places to look, because a log folder may have moved, and a retry may log to another folder."""

    def __init__(self, root: Path, other: Path) -> None:
        super().__init__(root if root.is_dir() else other)
        self._other = Artifacts(other)

    def path(self, digest: str) -> Path:
        path = super().path(digest)
        return path if path.exists() else self._other.path(digest)
