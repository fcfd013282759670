"""An attempt's progress on the host's disk, from which a retry goes on.

Inspect's checkpoints cost seconds each and are taken between turns, so on their own they would give back the hours
and tokens spent since the last one. The ledger is never more than a few seconds old, whatever the solver.
"""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import platformdirs
from pydantic import BaseModel

from mlebench_inspect.attempts.artifacts import Artifacts
from mlebench_inspect.attempts.evidence import Evidence
from mlebench_inspect.attempts.logs import require_known_format
from mlebench_inspect.attempts.record import SearchNode, Snapshot
from mlebench_inspect.data.atomic import write_atomically


class Progress(BaseModel):
    evidence: Evidence
    usage: dict[str, Any]
    """Inspect's own count of what the sample has used."""
    finished: bool = False
    """It ended without an error, so that running the sample again is a new attempt."""


class Ledger:
    """`progress.json` is replaced as the attempt goes on; snapshots and nodes are appended to `history.jsonl`."""

    def __init__(self, artifacts: Artifacts, task_id: str, sample_id: str | int, seed: int) -> None:
        self.folder = _run_folder(artifacts, task_id) / f"{quote(str(sample_id), safe='')}-{seed}"
        self._progress = self.folder / "progress.json"
        self._history = self.folder / "history.jsonl"

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)

    def write(self, progress: Progress) -> None:
        history = {"evidence": {"record": {"snapshots", "search"}}}
        write_atomically(self._progress, progress.model_dump_json(exclude=history))

    def append(self, entry: Snapshot | SearchNode) -> None:
        kind = "snapshot" if isinstance(entry, Snapshot) else "node"
        with self._history.open("a", encoding="utf-8") as history:
            # The newline comes first, so that a line torn by a crash cannot spoil the next one.
            history.write("\n" + json.dumps({kind: entry.model_dump(mode="json")}))

    def read(self) -> Progress | None:
        if not self._progress.exists():
            return None
        saved = json.loads(self._progress.read_bytes())
        require_known_format(saved["evidence"]["record"]["format"])
        progress, nodes = Progress.model_validate(saved), {}
        record = progress.evidence.record
        for line in self._history.read_bytes().splitlines() if self._history.exists() else ():
            with suppress(ValueError):
                entry = json.loads(line)
                if "snapshot" in entry:
                    record.snapshots.append(Snapshot.model_validate(entry["snapshot"]))
                else:
                    nodes[entry["node"]["number"]] = SearchNode.model_validate(entry["node"])
        record.search = list(nodes.values())
        if record.snapshots:
            record.submission = record.snapshots[-1].submission
        return progress


def artifacts_of_run(log: str | Path, task_id: str) -> Artifacts:
    """The store that a run began with, even if its retry logs to another folder, as `inspect eval-retry` may."""
    artifacts, signpost = Artifacts.find(log), _signpost(task_id)
    if not _run_folder(artifacts, task_id).is_dir() and not os.environ.get("MLEBENCH_ARTIFACTS"):
        with suppress(OSError):
            earlier = Artifacts(Path(signpost.read_text(encoding="utf-8")))
            if _run_folder(earlier, task_id).is_dir():
                return earlier
    return artifacts


def signpost_run(artifacts: Artifacts, task_id: str) -> None:
    with suppress(OSError):  # A home folder may be read-only; a retry into the same log folder needs no signpost.
        write_atomically(_signpost(task_id), str(artifacts.root))


def _signpost(task_id: str) -> Path:
    return platformdirs.user_cache_path() / "mle-bench" / "runs" / quote(task_id, safe="")


def _run_folder(artifacts: Artifacts, task_id: str) -> Path:
    return artifacts.root / "attempts" / quote(task_id, safe="")
