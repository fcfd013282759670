"""What a run takes over from its earlier launches: their store, less the attempts that the user has invalidated."""

import logging
from urllib.parse import quote

import anyio
from inspect_ai.log import EvalSampleSummary, EvalSpec, read_eval_log_sample_async, read_eval_log_sample_summaries_async

from mlebench_inspect.attempts.logs import TRANSCRIPT_FIELDS, planned
from mlebench_inspect.attempts.store import Artifacts, AttemptStore
from mlebench_inspect.errors import MlebenchError

logger = logging.getLogger(__name__)


class RunStore:
    """The stored attempts of the run that `spec` describes and that logs to `log`."""

    def __init__(self, spec: EvalSpec, log: str) -> None:
        self._spec = spec
        self._log = log
        self.artifacts = Artifacts.of_run(log, spec.task_id)
        self._closed: dict[tuple[str, int], str] = {}
        """The uuid of each earlier sample that Inspect schedules again only if the user has invalidated it."""

    def attempt(self, competition: str | int, epoch: int) -> AttemptStore:
        return self.artifacts.attempt(self._spec.task_id, competition, epoch)

    async def open(self, is_retry: bool) -> bool:
        """Make the run's folder, or refuse a retry that has lost it. Returns whether any attempt has yet to run."""
        folder = self.artifacts.run_folder(self._spec.task_id)
        scored = set()
        # Inspect begins a retry's log with the samples of the one before.
        for sample in await read_eval_log_sample_summaries_async(self._log):
            key = str(sample.id), sample.epoch
            if not sample.error or await self._is_invalidated(sample):
                self._closed[key] = sample.uuid or "sample"
            elif any((score.metadata or {}).get("conditions") for score in (sample.scores or {}).values()):
                scored.add(key)
        competitions, seeds = planned(self._spec)
        keys = [(name, epoch) for name in competitions for epoch in range(1, seeds + 1)]
        records = {key: self.attempt(*key).read(history=False) for key in keys if key not in self._closed}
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
        return any(record is None or record.state == "running" for record in records.values())

    async def claim(self, competition: str | int, epoch: int) -> AttemptStore:
        """Lock an attempt that Inspect has scheduled. One that was invalidated is set aside for a new one."""
        store = self.attempt(competition, epoch)
        if not store.lock():
            logger.warning(f"Another process is running {competition}, seed {epoch}. This one waits for its result.")
            while not store.lock():
                await anyio.sleep(1)
        uuid = self._closed.get((str(competition), epoch))
        if uuid:
            # Named after the sample, so that the same retry given again finds the new attempt and draws no third.
            aside = store.folder.with_name(f"{store.folder.name}.invalidated-{quote(uuid, safe='')}")
            if not aside.exists():
                store.folder.rename(aside)
                store.unlock()
                return await self.claim(competition, epoch)
        return store

    async def _is_invalidated(self, sample: EvalSampleSummary) -> bool:
        body = await read_eval_log_sample_async(self._log, sample.id, sample.epoch, exclude_fields=TRANSCRIPT_FIELDS)
        return body.invalidation is not None
