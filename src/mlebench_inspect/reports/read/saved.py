"""All that is saved of one attempt: its whole record, its submissions and its code."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from mlebench_inspect.attempts.launch_files import read_launches
from mlebench_inspect.attempts.record import AttemptRecord, SearchNode
from mlebench_inspect.attempts.store import Artifacts, AttemptStore
from mlebench_inspect.reports.runs.run import Outcome


class _Script(BaseModel):
    """What `aide` logs of a node, as far as it is needed here."""

    number: int
    code: str = ""


@dataclass(frozen=True)
class SavedAttempt:
    log: Path | str | None
    record: AttemptRecord
    store: AttemptStore | None

    @classmethod
    def of(cls, outcome: Outcome) -> "SavedAttempt | None":
        """`None` if its last draw has not begun."""
        # The store is ahead of the log while an attempt runs, and after a crash.
        record = outcome.store.read() if outcome.store and outcome.is_gap else None
        if record and len(record.earlier_draws) < len(outcome.earlier_draws):
            record = None  # An invalidated draw stays in its place until the next launch.
        if record is None and outcome.details:
            record = outcome.details.whole_record()
        return cls(outcome.source, record, outcome.store) if record else None

    @property
    def artifacts(self) -> Artifacts:
        if self.store and not self.log:
            return self.store.artifacts
        found = str(self.store.artifacts.root) if self.store else None
        return Artifacts.find(self.log, self.record.artifacts or found)

    def is_running(self) -> bool:
        if not self.store or self.record.state != "running" or self.record.run_error:
            return False
        launches = read_launches(self.store.folder.parent)
        return any(launch.alive for launch in launches if self.record.launch in (None, launch.eval_id))

    def code(self, digest: str | None) -> dict[str, bytes]:
        return self.artifacts.read_folder(digest) if digest else {}

    def code_of_node(self, node: SearchNode) -> dict[str, bytes]:
        if node.code:
            return self.code(node.code)
        journal = self.store.entries("journal", _Script) if self.store else []
        scripts = {each.number: each.code for each in journal}
        script = scripts.get(node.number)
        return {"solution.py": script.encode(errors="replace")} if script else {}
