"""What an attempt saved, for scorers of your own."""

from dataclasses import dataclass
from pathlib import Path

from inspect_ai.solver import TaskState

from mlebench_inspect.attempts.artifacts import Artifacts
from mlebench_inspect.attempts.record import SearchNode, Snapshot
from mlebench_inspect.attempts.recorder import saved_evidence
from mlebench_inspect.benchmark.prepared import Prepared
from mlebench_inspect.scorers.medals import with_data_dir


@dataclass(frozen=True)
class SavedAttempt:
    prepared: Prepared
    snapshots: list[Snapshot]
    """In order and without their scores. The last one is the result."""
    search: list[SearchNode]
    artifacts: Artifacts

    def code(self, snapshot: Snapshot | None = None) -> dict[str, str]:
        """The text of each file in the code folder, by default at the end."""
        digest = self._or_last(snapshot).code if snapshot or self.snapshots else None
        files = self.artifacts.read_folder(digest) if digest else {}
        return {name: content.decode(errors="replace") for name, content in files.items()}

    def submission(self, destination: Path, snapshot: Snapshot | None = None) -> Path | None:
        """Write out a submission, by default the graded one. `None` if there was none."""
        digest = self._or_last(snapshot).submission if snapshot or self.snapshots else None
        return self.artifacts.extract(digest, destination) if digest else None

    def _or_last(self, snapshot: Snapshot | None) -> Snapshot:
        return snapshot or self.snapshots[-1]


def saved_attempt(state: TaskState) -> SavedAttempt:
    """Works in a scorer during an eval and under `inspect score`, and needs no sandbox."""
    evidence = with_data_dir(saved_evidence(state), None)
    record = evidence.record
    return SavedAttempt(evidence.source.locate(), record.snapshots, record.search, evidence.artifacts())
