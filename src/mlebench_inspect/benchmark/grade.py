"""Validating and grading a submission by competition id."""

import logging
import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import numpy as np

from mlebench_inspect.benchmark.prepared import PathLike, Prepared, locate
from mlebench_inspect.benchmark.reference_ids import rewrite_with_reference_ids
from mlebench_inspect.competitions.definition import Competition
from mlebench_inspect.data.manifest import record_file
from mlebench_inspect.errors import InvalidSubmissionError, MlebenchError
from mlebench_inspect.grading.cache import cache_for
from mlebench_inspect.grading.limits import MAX_SUBMISSION_BYTES
from mlebench_inspect.grading.medals import SCORE_DECIMALS
from mlebench_inspect.grading.tables import answers_file, submission_file

logger = logging.getLogger(__name__)

Status = Literal["graded", "invalid", "no_submission", "error"]


@dataclass(frozen=True)
class Report:
    """The fields of an entry in the reference's grading reports, then three of our own."""

    competition_id: str
    """The competition that the file was graded for."""
    score: float | None
    """Rounded to five decimals. A valid file has none where the metric does not exist, as for the correlation of a
    constant column."""
    gold_threshold: float
    """The worst score that wins gold."""
    silver_threshold: float
    """The worst score that wins silver."""
    bronze_threshold: float
    """The worst score that wins bronze."""
    median_threshold: float
    """The median team's score."""
    any_medal: bool
    """Whether the score wins a medal. A tie with a threshold wins it."""
    gold_medal: bool
    """Whether it wins gold."""
    silver_medal: bool
    """Whether it wins silver, and not gold."""
    bronze_medal: bool
    """Whether it wins bronze, and nothing better."""
    above_median: bool
    """Whether it beats the median. A tie does not."""
    submission_exists: bool
    """Whether there is a file."""
    valid_submission: bool
    """Whether the status is `graded`."""
    is_lower_better: bool
    """Whether the metric is a loss."""
    created_at: str
    """The local time of the grading, in ISO format."""
    submission_path: str | None
    """The file, as it was named."""
    error: str | None
    """The cause of any status but `graded`."""
    percentile: float | None
    """The highest whole percentile of the leaderboard whose score is matched or beaten, from 0 (the worst team) to 100.
    `None` without a score, or where the medal table has no percentiles."""
    status: Status
    """`graded` for a valid file, `invalid`, or `no_submission` where there is no file. `error` is a fault of ours or of
    the machine, such as unprepared data or damaged answers, and says nothing about the submission."""

    @classmethod
    def of(
        cls,
        competition: Competition,
        path: PathLike | None,
        status: Status,
        score: float | None = None,
        error: str | None = None,
    ) -> "Report":
        """The report for a file with this outcome, with `score` placed on the competition's leaderboard."""
        board = competition.leaderboard
        return cls(
            competition_id=competition.id,
            score=score,
            gold_threshold=board.gold,
            silver_threshold=board.silver,
            bronze_threshold=board.bronze,
            median_threshold=board.median,
            submission_exists=status != "no_submission" and _exists(path),
            valid_submission=status == "graded",
            is_lower_better=board.lower_is_better,
            created_at=datetime.now().isoformat(),
            submission_path=None if path is None else str(path),
            error=error,
            status=status,
            **asdict(board.place(score)),
        )

    def to_json(self) -> dict[str, Any]:
        """The fields as a dictionary, for a grading report."""
        return asdict(self)


def grade(
    submission_path: PathLike | None, competition_id: str, data_dir: PathLike | None = None, *, edition: str = "default"
) -> Report:
    """Score a CSV file and place it on the leaderboard. A bad or missing file gives a report, never an exception.

    Unprepared or damaged data gives a report with the status `error`, and a logged warning.
    The answers are first compared with their checksum. A folder that the reference prepared has none until
    `mlebench verify` adopts it. Until then, answers that reject their own sample submission count as damaged.

    Args:
        submission_path: The file, which may be compressed as `.zst`. `None` stands for no submission.
        competition_id: As `mlebench list` shows it, or the folder of a private competition.
        data_dir: Defaults to `MLEBENCH_DATA_DIR`, then to `mle-bench/data` in the user's cache folder.
        edition: `default`, or `sealed` for a file that was made on that edition.
    """
    report = grade_prepared(submission_path, locate(competition_id, data_dir, edition))
    if report.status == "error":
        logger.warning("Not graded: %s", report.error)
    return report


def grade_prepared(path: PathLike | None, prepared: Prepared) -> Report:
    """Like `grade`, for data that has been located already. An `error` status is not logged as a warning."""
    try:
        prepared.check_answers()
        if path is None or not _exists(path):
            return Report.of(prepared.competition, path, "no_submission", error=_no_file(path))
        with np.errstate(all="ignore"), _unpacked(Path(path)) as file:
            score = prepared.competition.metric(*_checked(file, prepared))
    except InvalidSubmissionError as refusal:
        return Report.of(prepared.competition, path, "invalid", error=str(refusal))
    except (MlebenchError, OSError) as fault:
        return Report.of(prepared.competition, path, "error", error=str(fault))
    except Exception as bug:
        logger.exception("The grader of %s failed", prepared.competition.id)
        return Report.of(prepared.competition, path, "error", error=f"The grader failed ({bug!r}). Please report this.")
    return Report.of(
        prepared.competition, path, "graded", round(score, SCORE_DECIMALS) if math.isfinite(score) else None
    )


def validate(
    submission_path: PathLike, competition_id: str, data_dir: PathLike | None = None, *, edition: str = "default"
) -> str | None:
    """`None` if the file is valid, else the reason, which is safe to show to an agent. The metric is not computed.

    Args:
        submission_path: The file, which may be compressed as `.zst`.
        competition_id: As `mlebench list` shows it, or the folder of a private competition.
        data_dir: Defaults to `MLEBENCH_DATA_DIR`, then to `mle-bench/data` in the user's cache folder.
        edition: `default`, or `sealed` for a file that was made on that edition.

    Raises:
        MlebenchError: If the data is unprepared or damaged.
    """
    return _problem(submission_path, locate(competition_id, data_dir, edition))


def map_back(path: Path, prepared: Prepared) -> None:
    """Give the reference's ids to a file that was made on the shuffled copy of `prepared`.

    An invalid file stays as it is. Both sides have the same ids, so it is invalid for the same reason.
    """
    if _problem(path, prepared) is None:
        rewrite_with_reference_ids(path, prepared)


def _problem(submission_path: PathLike, prepared: Prepared) -> str | None:
    prepared.check_answers()
    if not _exists(submission_path):
        return _no_file(submission_path)
    try:
        with np.errstate(all="ignore"), _unpacked(Path(submission_path)) as file:
            _checked(file, prepared)
    except InvalidSubmissionError as refusal:
        return str(refusal)
    return None


@contextmanager
def _unpacked(path: Path) -> Iterator[Path]:
    """A run keeps its submissions as `.zst` files."""
    if path.suffix != ".zst" or not path.is_file():
        yield path
        return
    import zstandard

    with tempfile.NamedTemporaryFile(prefix="mlebench-") as plain:
        try:
            with zstandard.open(path, "rb") as packed:
                while plain.tell() <= MAX_SUBMISSION_BYTES and (chunk := packed.read(1 << 20)):
                    plain.write(chunk)
        except zstandard.ZstdError as error:
            raise InvalidSubmissionError(f"The file is not a readable Zstandard archive ({error}).") from None
        plain.flush()
        yield Path(plain.name)


def _checked(path: Path, prepared: Prepared) -> tuple[Any, ...]:
    """The metric's arguments. The caller has run `check_answers`, so the manifest's checksum is that of the answers."""
    known = prepared.manifest.answers_checksum if prepared.manifest else None
    cached = cache_for(prepared.answers, lambda file: record_file(file).checksum, known)
    rules, answers = prepared.competition.submission, answers_file(prepared.answers, cached)
    try:
        return rules(submission_file(path), answers)
    except InvalidSubmissionError:
        if prepared.manifest is None:
            # No checksum vouches for these answers. If they refuse the sample too, the fault is not the submission's.
            try:
                rules(submission_file(prepared.sample_submission), answers)
            except InvalidSubmissionError:
                cause = f"The answers in {prepared.answers} are damaged: they do not fit the sample submission."
                raise prepared.damaged(cause) from None
        raise


def _exists(path: PathLike | None) -> bool:
    try:
        return path is not None and Path(path).exists()
    except OSError:
        return False


def _no_file(path: PathLike | None) -> str:
    return "There is no submission." if path is None else f"There is no file at {path}."
