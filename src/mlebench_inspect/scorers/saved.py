"""What an attempt saved, for scorers of your own."""

from dataclasses import dataclass
from pathlib import Path

from inspect_ai.solver import TaskState

from mlebench_inspect.attempts.attempt import open_attempts
from mlebench_inspect.attempts.logs import RECORD_KEY
from mlebench_inspect.attempts.migrations import parse_record
from mlebench_inspect.attempts.record import AttemptRecord, SearchNode, Snapshot
from mlebench_inspect.attempts.store import Artifacts
from mlebench_inspect.attempts.submissions import extract_submission, was_dropped
from mlebench_inspect.benchmark.prepared import Prepared, data_folder
from mlebench_inspect.errors import MlebenchError


@dataclass(frozen=True)
class SavedAttempt:
    """The files and the history of one attempt, as `saved_attempt` gives them to a scorer."""

    prepared: Prepared
    """The competition on this host: its id in `.competition.id`, and the paths `.public` and `.answers`."""
    snapshots: list[Snapshot]
    """The snapshots in order, without their scores. The last one is the result."""
    search: list[SearchNode]
    """The nodes of a tree search, or the entries of a register. It is empty for a solver that has neither."""
    artifacts: Artifacts
    record: AttemptRecord
    newest_code: str | None = None

    @classmethod
    def of(cls, record: AttemptRecord, log: Path | None = None) -> "SavedAttempt":
        """The files of `record`, which are looked for beside `log` too."""
        artifacts = Artifacts.find(log, record.artifacts)
        code = record.code
        if not code and record.snapshots:
            code = record.snapshots[-1].code
        return cls(record.locate(), record.snapshots, record.search, artifacts, record, code)

    def code(self, snapshot: Snapshot | None = None) -> dict[str, str]:
        """The text of each file in the code folder, by its name.

        Args:
            snapshot: One of `snapshots`. By default, the code at the end.
        """
        digest = snapshot.code if snapshot else self.newest_code
        files = self.artifacts.read_folder(digest) if digest else {}
        return {name: content.decode(errors="replace") for name, content in files.items()}

    def submission(self, destination: Path, snapshot: Snapshot | None = None) -> Path | None:
        """Write out a submission with the reference's ids. Returns `None` if there was none, or it was dropped.

        Args:
            destination: The file to write.
            snapshot: One of `snapshots`. By default the last, whose file was graded.
        """
        if snapshot is None and self.snapshots:
            snapshot = self.snapshots[-1]
        if snapshot is None or not snapshot.submission:
            return None
        if was_dropped(self.record, snapshot.submission):
            return None
        return extract_submission(self.record, self.artifacts, snapshot.submission, destination)


def saved_attempt(state: TaskState) -> SavedAttempt:
    """What the sample's attempt saved. It works in a scorer during an eval and under `inspect score`.

    Args:
        state: The state that the scorer was given.
    """
    return SavedAttempt.of(saved_record(state))


def saved_record(state: TaskState, data_dir: str | None = None) -> AttemptRecord:
    """A copy of the sample's record: the attempt's own during an eval, and the log's afterwards."""
    attempt = open_attempts.get(state.uuid)
    if attempt:
        return with_data_dir(attempt.record.model_copy(deep=True), data_dir)
    stored = state.store.get(RECORD_KEY)
    if stored:
        return with_data_dir(parse_record(stored), data_dir)
    raise MlebenchError(
        "This sample has no record of an MLE-bench attempt. If its run was killed, use `mlebench regrade`."
    )


def with_data_dir(record: AttemptRecord, data_dir: str | None) -> AttemptRecord:
    """Look for the data where asked, else where the run had it, else in this machine's data folder."""
    if record.source and (data_dir or not record.locate().exists):
        moved = record.source.model_copy(update={"data_dir": str(data_folder(data_dir))})
        if data_dir or moved.locate().exists:
            record.source = moved
    return record
