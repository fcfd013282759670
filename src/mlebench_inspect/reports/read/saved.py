"""All that is saved of one attempt: its whole record, its submissions and its code."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from mlebench_inspect.attempts.launch_files import is_running, store_of_log
from mlebench_inspect.attempts.record import AttemptRecord, SearchNode
from mlebench_inspect.attempts.store import Artifacts, AttemptStore
from mlebench_inspect.reports.runs.run import Outcome, ReportError


class _Script(BaseModel):
    """What `aide` logs of a node, as far as it is needed here."""

    number: int
    code: str = ""


@dataclass(frozen=True)
class SavedAttempt:
    log: Path | str
    record: AttemptRecord
    store: AttemptStore

    @classmethod
    def of(cls, outcome: Outcome) -> "SavedAttempt":
        if outcome.source is None:
            raise ReportError("No launch has planned this seed.")
        artifacts, folder = store_of_log(outcome.source)
        store = artifacts.attempt(folder.name, outcome.competition.id, outcome.epoch)
        # The store is ahead of the log while an attempt runs, and after a crash.
        record = store.read() if outcome.is_gap else None
        if record is None and outcome.details:
            record = outcome.details.whole_record()
        if record is None:
            raise ReportError(f"This attempt has not begun. {outcome.error or ''}")
        return cls(outcome.source, record, store)

    @property
    def artifacts(self) -> Artifacts:
        return Artifacts.find(self.log, self.record.artifacts or str(self.store.artifacts.root))

    def is_running(self) -> bool:
        return self.record.state == "running" and not self.record.run_error and is_running(self.log)

    def code(self, digest: str | None) -> dict[str, bytes]:
        return self.artifacts.read_folder(digest) if digest else {}

    def code_of_node(self, node: SearchNode) -> dict[str, bytes]:
        if node.code:
            return self.code(node.code)
        scripts = {each.number: each.code for each in self.store.entries("journal", _Script)}
        script = scripts.get(node.number)
        return {"solution.py": script.encode(errors="replace")} if script else {}
