"""The running attempt, as a solver or a tool sees it."""

from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from mlebench_inspect.attempts.code import save_code
from mlebench_inspect.attempts.host import temporary_file, validate_file
from mlebench_inspect.attempts.instructions import join_instructions
from mlebench_inspect.attempts.record import SearchNode
from mlebench_inspect.attempts.recorder import Recorder
from mlebench_inspect.benchmark.prepared import Prepared
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.sandboxes import Workspace

VALID = "Submission is valid."

running: ContextVar["LiveAttempt"] = ContextVar("mlebench_attempt")


def current_attempt() -> "LiveAttempt":
    """The attempt that this solver, agent or tool is working on."""
    try:
        return running.get()
    except LookupError:
        raise MlebenchError("This works only in an MLE-bench task, such as mlebench_inspect/practice.") from None


@dataclass(frozen=True)
class Verdict:
    valid: bool
    message: str
    """For the agent. Nothing in it depends on the answers' values."""
    submission: str | None = None
    """The file's hash in the artifact store, if it was kept."""


class LiveAttempt:
    def __init__(
        self, recorder: Recorder, workspace: Workspace, prepared: Prepared, machine: str, rules: str, description: str
    ) -> None:
        self.recorder = recorder
        self.workspace = workspace
        self.prepared = prepared
        self.entry = prepared.entry
        self.seed = recorder.record.seed
        self.meter = recorder.meter
        self.machine = machine
        """A paragraph on the hardware, the network, the packages and the pretrained weights."""
        self.rules = rules
        self.description = description
        self.instructions = join_instructions(rules, description)
        self.folder: Path = recorder.ledger.folder
        """On the host, for a solver's own state. It is the same folder after a resume."""
        self.resumed = recorder.record.resumptions > 0
        self.restoring = False
        """A checkpoint is still to be restored, so the sandbox's files are not yet the agent's latest."""
        self._verdicts: dict[str, Verdict] = {}
        self._one_snapshot = anyio.Lock()

    @property
    def chosen(self) -> str | None:
        """The hash of the latest snapshot's submission."""
        return self.recorder.record.submission

    def add_node(self, node: SearchNode) -> None:
        """Publish a node of a search, replacing any with its number. Its file is graded after the attempt."""
        self.recorder.add_node(node)

    async def validate(self, path: str | None = None, keep: bool = False) -> Verdict:
        """Check a file of the sandbox, by default the submission, on the host. With `keep`, store it too."""
        with temporary_file() as file:
            copied = await self.workspace.copy_out(path or self.workspace.paths.submission, file)
            if copied.status != "copied":
                return _verdict(copied.reason)
            if not keep:
                return _verdict(await validate_file(file, self.recorder.evidence.source))
            return await self._judge(await run_sync(self.recorder.artifacts.add, file), file)

    async def validate_saved(self, digest: str) -> Verdict:
        with temporary_file() as file:
            if digest not in self._verdicts:
                await run_sync(self.recorder.artifacts.extract, digest, file)
            return await self._judge(digest, file)

    async def choose(self, digest: str | None) -> None:
        """Name the submission. From now on the sandbox's file does not count, so that scripts may overwrite it."""
        recorder = self.recorder
        if recorder.evidence.by_choice and digest == self.chosen:
            return
        spent, recorder.record.submission, recorder.evidence.by_choice = recorder.spent(), digest, True
        recorder.add_snapshot(digest, await save_code(self.workspace, recorder.artifacts), spent)
        await recorder.save()

    async def put_back(self, digest: str, path: str | None = None) -> None:
        """Write a stored file into the sandbox, by default as the submission."""
        with temporary_file() as file:
            await run_sync(self.recorder.artifacts.extract, digest, file)
            await self.workspace.copy_in(file, path or self.workspace.paths.submission)

    async def snapshot(self, settled: bool = True) -> bool:
        """Save the submission and the code now. False if the file may be half written, and so was not saved."""
        recorder = self.recorder
        async with self._one_snapshot:
            spent = recorder.spent()
            with temporary_file() as file:
                copied = await self.workspace.copy_out(self.workspace.paths.submission, file)
                if copied.state is None or copied.status != "copied":
                    return copied.status != "changing"
                if (copied.state.being_written or not settled) and not await self.is_whole(file):
                    return False
                digest = await run_sync(recorder.artifacts.add, file)
            code = await save_code(self.workspace, recorder.artifacts)
            if not recorder.evidence.by_choice:
                recorder.add_snapshot(digest, code, spent)
        return True

    async def is_whole(self, file: Path) -> bool:
        """For a file whose writer may not be done. One cut inside its last number is valid, but has no last newline."""
        with file.open("rb") as content:
            content.seek(max(file.stat().st_size - 1, 0))
            ends_a_line = content.read() == b"\n"
        return ends_a_line and await validate_file(file, self.recorder.evidence.source) is None

    async def _judge(self, digest: str, file: Path) -> Verdict:
        if digest not in self._verdicts:
            self._verdicts[digest] = _verdict(await validate_file(file, self.recorder.evidence.source), digest)
        return self._verdicts[digest]


def _verdict(problem: str | None, digest: str | None = None) -> Verdict:
    return Verdict(problem is None, VALID if problem is None else f"Submission is invalid. {problem}", digest)
