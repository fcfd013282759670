"""What a run takes over from its earlier launches: their store, less the attempts that the user has invalidated.

### What a retry does

- An attempt that is `running` is resumed: it is charged with what it spent, gets back its newest code and submission,
  and its solver is called if any budget is left. The time until the retry is free.
- One that has `ended` or is `graded` is graded from the store, with no model call and no sandbox of ours. Its record
  says `from_store`.
- One that was set aside, by `mlebench redo` or Inspect's `invalidate_samples`, gets one new draw with a full budget.
- If another process is running the attempt, the retry waits for its result.
- The retry does not start if its store is missing, or if it has another treatment than the run began with. It names the
  folder to put back. For new attempts, give the first command again with a new `--log-dir`.

A crash, or a failure of the host's disk, forgets at most the model call in flight and 3 seconds. Each running attempt
reserves 256 KiB, so that a full disk can usually still take its last spending and a small submission. The record counts
`resumptions`, and notes each cause and any change of conditions, such as the hardware, the image or the solver's code.
An attempt does not resume on other data, or with another edition or version of its competition.

The instructions of a resumed attempt have a section "After a restart". It gives the budget that is left, and says
whether earlier code and a submission are in place, and whether that is valid. Our solvers leave it out when they go on
with earlier work, so a conversation keeps its first message.

### What each solver keeps in a retry

| solver | besides its code and submission, it keeps | besides its processes, it loses |
| --- | --- | --- |
| `aide` | every node whose script had ended, with its file | the script that was running |
| `mlab` | its research log and last steps | the action in progress, and what `undo_edit` could take back |
| `react` | its conversation since the last summary | the turn in progress |
| `engineer` | its conversation, register and notes | the turn in progress |
| `claude_code`, `codex` | the register | the conversation |
| others that use Inspect's checkpoints | the conversation of the last checkpoint | the turns after it |
| `external` | its logs folder | what it kept elsewhere |
| any other | what it kept with `Attempt.log` or in `Attempt.folder` | the conversation |

Model calls after the last checkpoint are charged to the budget, but are missing from the new log's transcript. `aide`
shows those nodes again, marked "from before the interruption".
"""

import logging
from collections.abc import Iterator

import anyio
from inspect_ai.log import (
    EvalSampleSummary,
    EvalSpec,
    ProvenanceData,
    read_eval_log_sample_async,
    read_eval_log_sample_summaries_async,
)

from mlebench_inspect.attempts.draws import earlier_draws, set_aside
from mlebench_inspect.attempts.locks import require_locks
from mlebench_inspect.attempts.logs import TRANSCRIPT_FIELDS, planned, record_in
from mlebench_inspect.attempts.record import AttemptRecord
from mlebench_inspect.attempts.store import Artifacts, AttemptStore
from mlebench_inspect.errors import MlebenchError

logger = logging.getLogger(__name__)


class RunStore:
    """The stored attempts of the run that `spec` describes and that logs to `log`."""

    def __init__(self, spec: EvalSpec, log: str) -> None:
        self._spec = spec
        self._log = log
        self.artifacts = Artifacts.of_run(log, spec.task_id)
        self._earlier: dict[tuple[str, int], EvalSampleSummary] = {}
        """The samples that the log began with, by competition and epoch."""

    def attempt(self, competition: str | int, epoch: int) -> AttemptStore:
        return self.artifacts.attempt(self._spec.task_id, competition, epoch)

    def begun(self) -> Iterator[AttemptRecord]:
        """The records of the run's attempts that have begun, whichever launch planned them."""
        return self.artifacts.begun(self._spec.task_id)

    async def open(self, is_retry: bool) -> bool:
        """Make the run's folder, or refuse a retry that has lost it. Returns whether any attempt has yet to run."""
        folder = self.artifacts.run_folder(self._spec.task_id)
        closed = set()
        scored = set()
        # Inspect begins a retry's log with the samples of the one before.
        for sample in await read_eval_log_sample_summaries_async(self._log):
            key = str(sample.id), sample.epoch
            self._earlier[key] = sample
            if _is_set_aside(record_in(sample), self.attempt(*key)):
                continue
            if not sample.error or await self._invalidation(*key):
                closed.add(key)
            elif any((score.metadata or {}).get("conditions") for score in (sample.scores or {}).values()):
                scored.add(key)
        competitions, seeds = planned(self._spec)
        keys = [(name, epoch) for name in competitions for epoch in range(1, seeds + 1)]
        records = {key: self.attempt(*key).read(history=False) for key in keys if key not in closed}
        lost = [self.attempt(*key).folder for key in scored if key in records and records[key] is None]
        if records and is_retry and not folder.is_dir():
            lost = [folder]
        if lost:
            raise MlebenchError(
                f"This is a retry, but {lost[0]} is missing. It holds what was spent and saved, so going on would give "
                "attempts a second budget. Put the artifacts folder back beside the log and pass that log's folder as "
                "--log-dir, or set MLEBENCH_ARTIFACTS to it. To start anew, run the first command with a new --log-dir."
            )
        self.artifacts.add_run(self._spec.task_id)
        has_work = any(record is None or record.state == "running" for record in records.values())
        if has_work:
            require_locks(folder)
        return has_work

    async def claim(self, competition: str | int, epoch: int) -> AttemptStore:
        """Lock an attempt that Inspect has scheduled. One that was invalidated is set aside for a new one."""
        store = self.attempt(competition, epoch)
        if not store.lock():
            logger.warning(f"Another process is running {competition}, epoch {epoch}. This one waits for its result.")
            while not store.lock():
                await anyio.sleep(1)
        sample = self._earlier.pop((str(competition), epoch), None)
        invalidation = await self._invalidation(competition, epoch) if sample else None
        if sample and invalidation and set_aside_invalidated(store, sample, invalidation):
            store.unlock()
            return await self.claim(competition, epoch)
        return store

    async def _invalidation(self, competition: str | int, epoch: int) -> ProvenanceData | None:
        body = await read_eval_log_sample_async(self._log, competition, epoch, exclude_fields=TRANSCRIPT_FIELDS)
        return body.invalidation


def _is_set_aside(logged: AttemptRecord | None, store: AttemptStore) -> bool:
    return logged is not None and len(logged.earlier_draws) < len(earlier_draws(store))


def set_aside_invalidated(store: AttemptStore, sample: EvalSampleSummary, invalidation: ProvenanceData) -> bool:
    """Set aside the draw of a sample that the user has invalidated. False if that has been done already.

    Args:
        store: The sample's attempt, which the caller has locked.
        sample: As a log has it.
        invalidation: The sample's.
    """
    record = record_in(sample)
    if _is_set_aside(record, store):
        return False
    # Named after the sample, so that the same retry given again finds the new attempt and draws no third.
    return set_aside(store, sample.uuid or "sample", invalidation.reason, record) is not None
