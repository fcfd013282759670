"""From what an attempt left to its graded record."""

import tempfile
from dataclasses import replace
from pathlib import Path

from anyio.to_thread import run_sync

from mlebench_inspect.attempts.grading_pool import grade_file, map_file_back, temporary_file
from mlebench_inspect.attempts.record import AttemptRecord, SearchNode, Snapshot
from mlebench_inspect.attempts.saving import HostDiskError, is_disk_fault
from mlebench_inspect.attempts.store import Artifacts
from mlebench_inspect.benchmark.checks import adopted
from mlebench_inspect.benchmark.grade import Report
from mlebench_inspect.errors import MlebenchError

UNGRADED = "Time ran out while earlier files were graded. `mlebench regrade` grades the rest."


class Grader:
    """Grades one attempt's saved files, each of them once, and fills in `record`. They may lie beside `log`."""

    def __init__(self, record: AttemptRecord, log: Path | None = None) -> None:
        assert record.source
        self.record = record
        self._source = record.source
        self._artifacts = Artifacts.find(log, record.artifacts)
        self._prepared = record.locate()
        self._version = self._prepared.competition.version
        self._reports: dict[str, Report] = {}

    @property
    def failure(self) -> str | None:
        """Why a saved file could not be graded, if any could not."""
        return next((report.error for report in self._reports.values() if report.status == "error"), None)

    async def grade_result(self) -> Report:
        """Grade the file that the attempt handed in, and settle its status."""
        record = self.record
        report = await self._result_report()
        record.report = report.to_json()
        record.error = _error(record, report)
        if record.error:
            record.status = "error"
        else:
            record.status = report.status
        if record.state == "ended" and report.status != "error":
            record.state = "graded"
        return report

    async def grade_history(self) -> None:
        """Snapshots first, since comparisons need them. What is graded before a cancellation stays graded."""
        if await self._check_data():
            return
        dropped = self.record.dropped
        for snapshot in self.record.snapshots:
            if snapshot.submission is None:
                snapshot.valid = False
                continue
            if snapshot.submission in dropped:
                snapshot.valid = dropped[snapshot.submission].valid
                snapshot.score = dropped[snapshot.submission].score
                continue
            report = await self._grade(snapshot)
            if report.status != "error":
                snapshot.valid = report.valid_submission
                snapshot.score = report.score
        for node in self.record.search:
            if node.submission in dropped:
                node.test_score = dropped[node.submission].score
            elif node.submission:
                report = await self._grade(node)
                node.test_score = report.score
        self.record.notes = [note for note in self.record.notes if note != UNGRADED]

    async def _result_report(self) -> Report:
        competition = self._prepared.competition
        problem = await self._check_data()
        if problem:
            return Report.of(competition, None, "error", error=problem)
        if self.record.refusal:
            report = Report.of(competition, None, "invalid", error=self.record.refusal)
            return replace(report, submission_exists=True)
        if self.record.submission:
            return await self._grade(self.record)
        return Report.of(competition, None, "no_submission", error="There is no submission.")

    async def _check_data(self) -> str | None:
        """Why the data here cannot grade the attempt, if it cannot."""
        try:
            if self._prepared.root.is_dir():  # Data that is missing matters only once there is a file to grade.
                await run_sync(adopted, self._prepared)
        except MlebenchError as fault:
            return str(fault)
        return self.record.other_data(mapping_back=False)

    async def _with_reference_ids(self, digest: str, path: Path) -> str:
        """Write a saved file to `path` with the reference's ids, and give its hash in the store."""
        record = self.record
        known = record.reference_file(digest)
        await run_sync(self._artifacts.extract, known or digest, path)
        if known:
            return known
        problem = record.other_data(mapping_back=True)
        if problem:
            raise MlebenchError(problem)
        await map_file_back(path, self._source, self._version)
        if not self._artifacts.keeps(digest):  # It may yet be dropped, and then no copy must stay.
            return digest
        assert record.reference_files is not None
        record.reference_files[digest] = await run_sync(self._artifacts.add_beside, digest, path)
        return record.reference_files[digest]

    async def _grade(self, holder: AttemptRecord | Snapshot | SearchNode) -> Report:
        """Grade the holder's file, and have it name the one that was graded, which has the reference's ids."""
        assert holder.submission
        report = await self._report(holder.submission)
        holder.submission = self.record.reference_file(holder.submission) or holder.submission
        return report

    async def _report(self, digest: str) -> Report:
        if digest not in self._reports:
            try:
                with temporary_file() as path:
                    graded = await self._with_reference_ids(digest, path)
                    report = await grade_file(path, self._source, self._version)
                report = replace(report, submission_path=str(self._artifacts.path(graded)))
            except (MlebenchError, OSError) as fault:
                # A retry takes up a sample whose scorer has raised, and grades it from the store.
                if isinstance(fault, OSError) and is_disk_fault(fault) and self.record.state != "running":
                    raise HostDiskError.of(fault, f"{self._artifacts.root} or {tempfile.gettempdir()}") from fault
                report = Report.of(self._prepared.competition, None, "error", error=str(fault))
                report = replace(report, submission_exists=True)
            self._reports[digest] = report
        return self._reports[digest]


def _error(record: AttemptRecord, report: Report) -> str | None:
    """What makes the attempt an error and not the agent's own result, if anything does."""
    if record.run_error:
        return record.run_error
    if report.status == "error" and report.error:
        return report.error
    if record.disk_full and report.status != "graded":
        return "The sandbox's disk was full, and the attempt left no valid submission."
    if record.lost_submission and report.status != "graded":
        return "It was interrupted before a possible submission could be saved, and it left no valid one afterwards."
    return None
