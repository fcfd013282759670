"""An attempt's saved submissions as everything outside the sandbox takes them: with the reference's ids."""

from pathlib import Path

from mlebench_inspect.attempts.record import AttemptRecord
from mlebench_inspect.attempts.store import Artifacts
from mlebench_inspect.errors import MlebenchError


def was_dropped(record: AttemptRecord, digest: str) -> bool:
    """Whether the file of a snapshot or a node is no longer stored. That is never so for the attempt's result."""
    return digest in record.dropped and digest != record.submission


def extract_submission(record: AttemptRecord, artifacts: Artifacts, digest: str, destination: Path) -> Path:
    """Write out a saved submission, and give its path. One that has not been graded yet may need the prepared data.

    Args:
        record: Of the attempt that saved it.
        artifacts: Its store.
        digest: The hash that the record, a snapshot or a node has for it.
        destination: Where to write it.
    """
    known = record.reference_file(digest)
    if known:
        return artifacts.extract(known, destination)
    # A report has no time to import the graders.
    from mlebench_inspect.benchmark.checks import adopted
    from mlebench_inspect.benchmark.grade import map_back

    prepared = adopted(record.locate())
    problem = record.other_data(mapping_back=True)
    if problem:
        raise MlebenchError(problem)
    map_back(artifacts.extract(digest, destination), prepared)
    return destination
