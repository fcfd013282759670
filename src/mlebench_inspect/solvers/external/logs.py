"""Keeping the agent's logs folder on the host."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
from inspect_ai.util import SandboxUnavailableError

from mlebench_inspect.attempts.attempt import Attempt
from mlebench_inspect.attempts.saving import HostDiskError
from mlebench_inspect.errors import SandboxError

SAVE_SECONDS = 60
MAX_BYTES = 500_000_000
"""What is kept of an outside agent's `LOGS_DIR`."""
MAX_FILE_BYTES = 200_000_000
"""A file in an outside agent's `LOGS_DIR`. A larger one is not kept."""
_LAST_SAVE_SECONDS = 300


class Logs:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self.archive: Path = attempt.folder / "logs.tar"

    @asynccontextmanager
    async def kept(self) -> AsyncIterator[None]:
        """Puts back those of an earlier start, and saves them now and then, and at the end however that comes."""
        if self.archive.exists():
            await self._attempt.workspace.unpack(self.archive, self._attempt.workspace.paths.logs)
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(self._save_regularly)
                yield
                group.cancel_scope.cancel()
        finally:
            await self._save_at_end()

    async def _save_regularly(self) -> None:
        took = 0.0
        while True:
            await anyio.sleep(max(SAVE_SECONDS, 20 * took))
            began = time.monotonic()
            await self._save()
            took = time.monotonic() - began

    async def _save_at_end(self) -> None:
        skipped = None
        with anyio.move_on_after(_LAST_SAVE_SECONDS, shield=True):
            for _ in range(3):  # The task is ending the sandbox's processes, and may hit the one that packs.
                skipped = await self._save()
                if skipped is not None:
                    break
        if skipped is None:
            self._attempt.note("The agent's latest logs could not be saved.")
        elif skipped:
            names = ", ".join(skipped[:5])
            if len(skipped) > 5:
                names += ", …"
            self._attempt.note(f"Some of the agent's logs were too large to keep, or not files: {names}")

    async def _save(self) -> list[str] | None:
        """The files that were left out, or `None` if it failed."""
        box = self._attempt.workspace
        try:
            with self._attempt.saver.copying(box, self.archive.parent):
                return await box.pack(box.paths.logs, self.archive, MAX_BYTES, MAX_FILE_BYTES)
        except (SandboxError, SandboxUnavailableError, OSError, HostDiskError):  # The saver has noted the last.
            return None
