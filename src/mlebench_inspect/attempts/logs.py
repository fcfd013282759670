"""How an attempt's record goes into an Inspect log, and comes out without loading a transcript.

### The record in a log

The metadata of each `medals` score holds the attempt's record twice, because a log's sample summaries drop every value
over 1 KB, but keep any number of smaller ones. Reports therefore never load a transcript.

- The main fields are there to read, such as `status`, `report`, `conditions`, `spent`, `ended_by` and `notes`.
- `record.0`, `record.1`, … hold the whole record but for its search nodes: JSON, compressed with zlib, in base64, and
  cut into pieces.
- `search.0`, … hold the nodes in the same way, each with the first 300 characters of its plan.

The columns of `inspect view` show each attempt's status, score, medal, percentile and spending. All but the percentile
come from the scorer `outcome`, which only restates `medals`. In `samples_df`, the status and the score are the columns
`metadata_status` and `metadata_score`.
"""

import base64
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from inspect_ai.log import (
    EvalLog,
    EvalSample,
    EvalSampleSummary,
    EvalSpec,
    ProvenanceData,
    read_eval_log,
    read_eval_log_sample,
    read_eval_log_sample_summaries,
)
from pydantic import TypeAdapter

from mlebench_inspect.attempts.draws import draw_at
from mlebench_inspect.attempts.log_files import UnreadablePathError, location, require_content
from mlebench_inspect.attempts.migrations import add_earlier_draws
from mlebench_inspect.attempts.nodes import ScorePair, score_pairs
from mlebench_inspect.attempts.record import AttemptRecord, SearchNode, UnreadableRecordError, require_known_format
from mlebench_inspect.attempts.store import Artifacts
from mlebench_inspect.attempts.treatments import TREATMENTS, Values
from mlebench_inspect.errors import MlebenchError

SCORER = "medals"
TASK_KEY = "mlebench"
"""In the metadata of each of our tasks."""
LEAKS_KEPT = "leaks-kept"
"""The tag of a log in whose run the user left a leak open."""

RECORD_KEY = "mlebench:evidence"
"""In a sample's store: its record, which is enough to grade it again with no sandbox."""
NODE_SCORES = "node_score_range"
"""In a score's metadata, so that a report finds the best node without unpacking them all."""
TRANSCRIPT_FIELDS = {"messages", "events", "attachments", "events_data"}

_PIECE = 1000
_PLAN_CHARACTERS = 300
_NODES = TypeAdapter(list[SearchNode])
_PAIRS = TypeAdapter(list[ScorePair])
_READABLE = {
    *("format", "status", "report", "error", "ended_by", "seed", "planned_competitions", "planned_seeds"),
    *("first_seed", "conditions", "spent", "submission", "resumptions", "notes", "failures"),
    *("stopped_early", "agent_version"),
}


class NotOurLogError(MlebenchError):
    """The log is of a task that is not MLE-bench."""


class DamagedLogError(MlebenchError):
    """A log is cut short, or is no log."""


class UnfinishedLogError(MlebenchError):
    """A log's eval is running, or was killed."""


@dataclass(frozen=True)
class LoggedAttempt:
    record: AttemptRecord
    """Without its search tree, which can be most of it."""
    summary: EvalSampleSummary
    invalidation: ProvenanceData | None = None
    """Who set it aside with Inspect's `invalidate_samples`, when and why."""

    def search(self) -> list[SearchNode]:
        metadata = _score_metadata_in(self.summary)
        return from_metadata(metadata).search if metadata else []


@dataclass(frozen=True)
class LoggedRun:
    header: EvalLog
    competitions: list[str]
    """As planned, like `seeds`."""
    seeds: int
    attempts: list[LoggedAttempt]
    """Those that ended, in any way. An attempt that is running or has not begun is absent."""


def read_attempts(path: str | Path) -> LoggedRun:
    """The attempts in a log, from its header and its sample summaries alone."""
    header, summaries = read_summaries(path)
    attempts = [attempt_in(summary, header, path) for summary in summaries]
    return LoggedRun(header, *planned(header.eval), attempts)


def read_summaries(path: str | Path) -> tuple[EvalLog, list[EvalSampleSummary]]:
    """A log's header and its sample summaries, whose records are still packed."""
    with _reading(path):
        header = read_eval_log(str(path), header_only=True)
    if TASK_KEY not in (header.eval.metadata or {}):
        raise NotOurLogError(f"{path} is a log of {header.eval.task}, which is not an MLE-bench task.")
    with _reading(path):
        return header, read_eval_log_sample_summaries(str(path))


def attempt_in(summary: EvalSampleSummary, header: EvalLog, path: str | Path) -> LoggedAttempt:
    """Unpack one summary of the log at `path`. A record takes many times the memory of its summary."""
    record = record_in(summary) or unscored(header.eval, summary.id, summary.epoch, summary.error)
    invalidation = None
    if header.invalidated:  # A summary does not say which samples are.
        invalidation = read_invalidation(path, summary.id, summary.epoch)
    return LoggedAttempt(record, summary, invalidation)


def read_invalidation(path: str | Path, competition: str | int, epoch: int) -> ProvenanceData | None:
    """Who invalidated a sample, when and why. It takes as long as the sample's transcript is."""
    with _reading(path):
        return read_eval_log_sample(str(path), competition, epoch, exclude_fields=TRANSCRIPT_FIELDS).invalidation


def read_sample(path: str | Path, competition: str, epoch: int) -> EvalSample:
    """One sample with its whole transcript."""
    with _reading(path):
        return read_eval_log_sample(str(path), competition, epoch, resolve_attachments="full")


@contextmanager
def _reading(path: str | Path) -> Iterator[None]:
    try:
        yield
    except (PermissionError, ConnectionError, TimeoutError) as error:
        raise UnreadablePathError(f"{path} cannot be read ({error}). Check your access.") from error
    except Exception as error:  # Inspect passes on whatever zipfile, json or pydantic raise.
        local = location(path)
        if isinstance(local, Path) and local.is_file():
            require_content(local)
        cause = f"{type(error).__name__}: {str(error)[:200]}"
        raise DamagedLogError(f"The log {path} cannot be read. {cause}. Restore it, or move it away.") from error


def record_in(summary: EvalSampleSummary) -> AttemptRecord | None:
    """The record in a sample's score, without its search tree. `None` if the sample was never scored."""
    metadata = _score_metadata_in(summary)
    return from_metadata(metadata, search=False) if metadata else None


def read_finished(path: Path) -> LoggedRun:
    """For a log that is about to be rewritten."""
    run = read_attempts(path)
    if run.header.status == "started":
        raise UnfinishedLogError(
            f"{path} is not finished. If its run was killed, retry it or run `inspect log recover` on it first."
        )
    return run


def stored_record(log: Path, spec: EvalSpec, sample: EvalSample | EvalSampleSummary) -> AttemptRecord | None:
    """The store's record of a sample that has none, because its eval was killed."""
    store = Artifacts.of_run(log, spec.task_id).attempt(spec.task_id, sample.id, sample.epoch)
    return draw_at(store, datetime.fromisoformat(sample.started_at or spec.created).astimezone()).read()


def planned(spec: EvalSpec) -> tuple[list[str], int]:
    """The competitions and the number of seeds of a run, after `--limit` and `--sample-id`."""
    return [str(each) for each in spec.dataset.sample_ids or ()], spec.config.epochs or 1


def logged_treatments(spec: EvalSpec) -> Values:
    """Those that a launch was given, which its header has even if no attempt lived to record them."""
    return dict((spec.metadata or {}).get(TASK_KEY, {}).get(TREATMENTS, {}))


def latest_score_name(scores: Mapping[str, Any]) -> str | None:
    """`inspect score --action append` adds `medals1` beside `medals`; the later one stands."""
    ours = [name for name in scores if name.rstrip("0123456789") == SCORER]
    return ours[-1] if ours else None


def _score_metadata_in(summary: EvalSampleSummary) -> dict[str, Any] | None:
    scores = summary.scores or {}
    name = latest_score_name(scores)
    return scores[name].metadata if name else None


def unscored(spec: EvalSpec, competition_id: str | int, seed: int, error: str | None) -> AttemptRecord:
    competitions, seeds = planned(spec)
    return AttemptRecord(
        competition_id=str(competition_id),
        seed=seed,
        planned_competitions=len(competitions),
        planned_seeds=seeds,
        status="error",
        error=error or "The attempt has no score. `mlebench regrade` gives it one.",
        report=dict.fromkeys(_FALSE_WITHOUT_A_FILE, False) | {"competition_id": str(competition_id), "score": None},
    )


_FALSE_WITHOUT_A_FILE = (
    *("any_medal", "gold_medal", "silver_medal", "bronze_medal", "above_median"),
    *("submission_exists", "valid_submission"),
)


def score_metadata(record: AttemptRecord) -> dict[str, Any]:
    nodes = [node.model_copy(update={"plan": node.plan[:_PLAN_CHARACTERS]}) for node in record.search]
    tested = [node.test_score for node in nodes if node.test_score is not None]
    metadata = record.model_dump(mode="json", include=_READABLE)
    metadata |= pack("record", record.model_dump_json(exclude={"search"}).encode())
    if nodes:
        metadata[NODE_SCORES] = [min(tested), max(tested)] if tested else []
        metadata |= pack("search", _NODES.dump_json(nodes))
        # Every report reads these, and they are a twentieth of the nodes.
        metadata |= pack("score_pairs", _PAIRS.dump_json(score_pairs(nodes)))
    return metadata


def from_metadata(metadata: Mapping[str, Any], search: bool = True) -> AttemptRecord:
    require_known_format(metadata.get("format"))
    with _unpacking():
        record = AttemptRecord.model_validate_json(unpack("record", metadata))
    if search:
        record.search = nodes_in(metadata)
    add_earlier_draws(record)
    return record


def nodes_in(metadata: Mapping[str, Any]) -> list[SearchNode]:
    if "search.0" not in metadata:
        return []
    with _unpacking():
        return _NODES.validate_json(unpack("search", metadata))


def score_pairs_in(metadata: Mapping[str, Any]) -> list[ScorePair]:
    if "score_pairs.0" not in metadata:  # Before format 7.
        return score_pairs(nodes_in(metadata))
    with _unpacking():
        return _PAIRS.validate_json(unpack("score_pairs", metadata))


@contextmanager
def _unpacking() -> Iterator[None]:
    try:
        yield
    except (ValueError, zlib.error) as error:
        raise UnreadableRecordError(
            f"An attempt's record is damaged ({error}). `mlebench regrade` writes it again."
        ) from error


def pack(name: str, content: bytes) -> dict[str, list[str]]:
    text = base64.b64encode(zlib.compress(content, 9)).decode()
    # Each piece is in a list because Inspect rewraps a bare string whenever it reads one, which is ten times slower.
    return {f"{name}.{n}": [text[start : start + _PIECE]] for n, start in enumerate(range(0, len(text), _PIECE))}


def unpack(name: str, metadata: Mapping[str, Any]) -> bytes:
    pieces = takewhile(bool, (metadata.get(f"{name}.{n}") for n in count()))
    return zlib.decompress(base64.b64decode("".join(piece[0] for piece in pieces if piece)))
