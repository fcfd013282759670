"""Telling an agent whether a file is a valid submission. The check runs on the host, and never gives a score."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from anyio.to_thread import run_sync

from mlebench_inspect.attempts.failures import cause_of_refusal
from mlebench_inspect.attempts.grading_pool import temporary_file, validate_file
from mlebench_inspect.attempts.record import AttemptRecord
from mlebench_inspect.attempts.store import Artifacts
from mlebench_inspect.sandboxes.workspace import Workspace

VALID = "Submission is valid."


@dataclass(frozen=True)
class Validity:
    valid: bool
    message: str
    """For the agent. Nothing in it depends on the answers' values."""
    submission: str | None = None
    """The file's hash in the artifact store, if it was kept."""


class Validator:
    def __init__(self, workspace: Workspace, artifacts: Artifacts, record: AttemptRecord) -> None:
        assert record.source
        self._workspace = workspace
        self._artifacts = artifacts
        self._record = record
        self._source = record.source
        self._verdicts: dict[str, Validity] = {}
        self.requests = f"{workspace.paths.scratch}/.validator"
        """The folder through which `validate_submission.sh` asks."""

    async def install(self) -> None:
        paths = self._workspace.paths
        script = (Path(__file__).with_name("inside") / "validate_submission.sh").read_text(encoding="utf-8")
        script = script.replace("@REQUESTS@", shlex.quote(self.requests))
        await self._workspace.install(
            paths.validator, script.replace("@SUBMISSION@", shlex.quote(paths.submission)), True
        )

    async def answer(self, file: str, path: str) -> None:
        """Answer the script's request in `file`, which is about `path`."""
        verdict = await self.check(path)
        command = ["sh", "-c", 'cat > "${0%.ask}.answer"; rm -f "$0"', file]
        await self._workspace.env.exec(command, f"{int(not verdict.valid)}\n{verdict.message}\n", cwd="/")

    async def check(self, path: str, keep: bool = False) -> Validity:
        """Check a file of the sandbox. With `keep`, store it too."""
        with temporary_file() as file:
            copied = await self._workspace.copy_out(path, file)
            if copied.status != "copied":
                return _verdict(copied.reason)
            digest = await run_sync(self._artifacts.add, file) if keep else None
            verdict = await self.check_file(file, digest)
        if not verdict.valid:
            self._record.count_failure(cause_of_refusal(verdict.message))
        return verdict

    async def check_saved(self, digest: str) -> Validity:
        with temporary_file() as file:
            if digest not in self._verdicts:
                await run_sync(self._artifacts.extract, digest, file)
            return await self.check_file(file, digest)

    async def check_file(self, file: Path, digest: str | None = None) -> Validity:
        """Check a file of the host. The verdict on one that has a `digest` in the store is remembered."""
        verdict = self._verdicts.get(digest or "") or _verdict(await validate_file(file, self._source), digest)
        if digest:
            self._verdicts[digest] = verdict
        return verdict


def _verdict(problem: str | None, digest: str | None = None) -> Validity:
    if problem is None:
        return Validity(True, VALID, digest)
    return Validity(False, f"Submission is invalid. {problem}", digest)
