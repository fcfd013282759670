"""What a run takes over from its earlier launches: their store, less the attempts that the user has invalidated."""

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
            logger.warning(f"Another process is running {competition}, seed {epoch}. This one waits for its result.")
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
