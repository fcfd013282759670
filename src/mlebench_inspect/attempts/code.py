"""The agent's code folder, to and from the artifact store."""

import io
import tarfile
from pathlib import Path

from anyio.to_thread import run_sync

from mlebench_inspect.attempts.artifacts import Artifacts
from mlebench_inspect.attempts.host import temporary_file
from mlebench_inspect.sandboxes import Workspace
from mlebench_inspect.text import storable

MAX_FILE_BYTES = 2_000_000
MAX_TOTAL_BYTES = 20_000_000
MAX_FILES = 1000
_TABLES = (".csv", ".tsv", ".jsonl")


async def save_code(workspace: Workspace, artifacts: Artifacts) -> str | None:
    """Store the folder's text files other than tables, scripts first. `None` if there are none."""
    with temporary_file("code.tar") as archive:
        await workspace.pack(workspace.paths.code, archive, MAX_TOTAL_BYTES, MAX_FILE_BYTES)
        return await run_sync(_store, archive, artifacts)


async def restore_code(workspace: Workspace, artifacts: Artifacts, digest: str) -> None:
    with temporary_file("code.tar") as archive:
        await run_sync(_archive, artifacts, digest, archive)
        await workspace.unpack(archive, workspace.paths.code)


def _store(archive: Path, artifacts: Artifacts) -> str | None:
    files: dict[str, bytes] = {}
    with tarfile.open(archive) as members:
        for member in members:
            file = members.extractfile(member) if member.isfile() and len(files) < MAX_FILES else None
            if file and not member.name.lower().endswith(_TABLES) and b"\0" not in (content := file.read()):
                files[storable(member.name)] = content
    return artifacts.add_folder(files) if files else None


def _archive(artifacts: Artifacts, digest: str, archive: Path) -> None:
    with tarfile.open(archive, "w") as members:
        for name, content in artifacts.read_folder(digest).items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o755 if content.startswith(b"#!") else 0o644
            members.addfile(member, io.BytesIO(content))
