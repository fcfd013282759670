"""An attempt's code folder, between the sandbox and the store."""

import io
import tarfile
from pathlib import Path

import anyio
from anyio.to_thread import run_sync
from inspect_ai.util import SandboxUnavailableError

from mlebench_inspect._util.text import counted, listed, storable
from mlebench_inspect.attempts.grading_pool import temporary_file
from mlebench_inspect.attempts.record import AttemptRecord
from mlebench_inspect.attempts.saving import HostDiskError, Saver
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.sandboxes.workspace import Workspace

MAX_CODE_FILES = 5000
"""Files of `/home/code` that a snapshot saves. Source files come first, and the record notes what is left out."""
MAX_CODE_FILE_BYTES = 2_000_000
"""One file of `/home/code` that a snapshot saves."""
MAX_CODE_BYTES = 20_000_000
"""All files of `/home/code` that a snapshot saves."""
CODE_LIMITS = {"max_files": MAX_CODE_FILES, "max_file_bytes": MAX_CODE_FILE_BYTES, "max_bytes": MAX_CODE_BYTES}
_PACKING_SECONDS = 300


class CodeFolder:
    def __init__(self, workspace: Workspace, record: AttemptRecord, saver: Saver) -> None:
        self._workspace = workspace
        self._record = record
        self._saver = saver
        self._saving = anyio.Lock()

    async def restore(self) -> None:
        """Put the saved code over whatever the sandbox has."""
        if self._record.code:
            with temporary_file("code.tar") as archive:
                await run_sync(self._write_archive, self._record.code, archive)
                await self._workspace.unpack(archive, self._workspace.paths.code)

    async def save(self) -> None:
        """Save the text files other than tables, scripts first. Any failure but that of the host's disk is a note."""
        record = self._record
        workspace = self._workspace
        try:
            async with self._saving:
                with self._saver.copying(workspace), temporary_file("code.tar") as archive:
                    with anyio.fail_after(_PACKING_SECONDS):
                        skipped = await workspace.pack_code(workspace.paths.code, archive, **CODE_LIMITS)
                    with self._saver.writing():
                        code = await run_sync(self._store_archive, archive)
                if code and code != record.code:
                    record.code = code
                    self._saver.save()
        except HostDiskError:
            raise
        except (MlebenchError, SandboxUnavailableError, OSError, tarfile.TarError) as failure:
            record.warn("The code could not be saved.", str(failure) or "The sandbox did not answer.")
        else:
            if skipped.count:
                names = f"{counted(skipped.count, 'file')}, such as {listed(skipped.names[:3])}."
                record.warn("Some of the code folder was too large to save, or could not be read:", names)

    def _store_archive(self, archive: Path) -> str | None:
        with tarfile.open(archive) as tar:
            files = {}
            for member in tar:
                file = tar.extractfile(member)
                if file:
                    files[storable(member.name)] = file.read()
        return self._saver.artifacts.add_folder(files) if files else None

    def _write_archive(self, digest: str, archive: Path) -> None:
        with tarfile.open(archive, "w") as tar:
            for name, content in self._saver.artifacts.read_folder(digest).items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                member.mode = 0o755 if content.startswith(b"#!") else 0o644
                tar.addfile(member, io.BytesIO(content))
