"""What the audits read, and the frame that makes a scorer of a check.

### Audits during an eval, and of resumed attempts

During an eval, each audit gets at most 30 minutes, or half of what is left of Inspect's time for scoring if that is
less. Its verdict is unknown after that. The judge's tokens count towards no limit and no figure of a report. Inspect
lists them under the role `auditor`.

A resumed attempt lacks the turns between its last checkpoint and the interruption, though its saved code is whole. Its
verdicts and the report say so. `mlebench audit` also audits its earlier logs in the folder, recovered ones included,
and a flag in any of them counts for the attempt. A flag on a draw that was set aside stays with that draw.
"""

import logging
import math
from collections.abc import Awaitable, Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

import anyio
from anyio.to_thread import run_sync
from inspect_ai.log import transcript
from inspect_ai.scorer import Score, Scorer, Target
from inspect_ai.solver import TaskState

from mlebench_inspect.attempts.attempt import open_attempts, solving
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.scorers.audits.transcripts import Piece, read_transcript
from mlebench_inspect.scorers.audits.verdicts import Audit
from mlebench_inspect.scorers.saved import SavedAttempt, saved_record

# Inspect fails a sample whose scorers run out of time.
LIVE_SHARE = 0.5
LIVE_SECONDS = 1800
SCRIPTS = (".py", ".ipynb", ".sh", ".r")

audited_log: ContextVar[Path | None] = ContextVar("mlebench_audited_log", default=None)
"""Inspect does not tell a scorer where its log is, and the saved files may have moved with it."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Material:
    saved: SavedAttempt
    transcript: list[Piece]
    resumed: bool
    live: bool

    def final_code(self) -> list[Piece]:
        return [Piece(f"file {name}", "file", text) for name, text in self.saved.code().items()]

    def all_code(self) -> Iterator[Piece]:
        """The final files, then every other version of a script that a snapshot holds."""
        final = self.final_code()
        yield from final
        seen = {piece.text for piece in final}
        for snapshot in {each.code: each for each in self.saved.snapshots[:-1]}.values():
            for name, text in self.saved.code(snapshot).items():
                if name.lower().endswith(SCRIPTS) and text not in seen:
                    seen.add(text)
                    yield Piece(f"earlier version of {name}", "file", text)


def auditing(check: Callable[[Material], Awaitable[Audit]], data_dir: str | None) -> Scorer:
    """Whatever goes wrong in the check gives `unknown`: an exception would cost a finished attempt its result."""

    async def score(state: TaskState, target: Target) -> Score:
        if solving.get(None):
            raise MlebenchError("A solver asked for its audit. Audits are for finished attempts.")
        live = state.uuid in open_attempts
        left = anyio.current_effective_deadline() - anyio.current_time()
        seconds = min(LIVE_SHARE * left, LIVE_SECONDS) if live else math.inf
        audit = Audit.unknown("Time ran out during the run. `mlebench audit` has no limit.")
        if seconds <= 0:
            return audit.as_score()
        try:
            with anyio.move_on_after(seconds):
                material = await _gather(state, data_dir, live)
                audit = await check(material)
                if material.resumed:
                    audit.summary += " The attempt was resumed, so some of its turns may be only in an earlier log."
        except MlebenchError as error:
            audit = Audit.unknown(str(error))
        except Exception as bug:
            logger.warning("An audit of %s failed", state.sample_id, exc_info=True)
            audit = Audit.unknown(f"The audit failed: {bug!r}")
        return audit.as_score()

    return score


async def _gather(state: TaskState, data_dir: str | None, live: bool) -> Material:
    record = saved_record(state, data_dir)
    current = transcript()
    if not current.history.full_history_available:
        raise MlebenchError("Only the end of the transcript is at hand. Run `mlebench audit` on the finished log.")
    saved = SavedAttempt.of(record, audited_log.get())
    pieces = await run_sync(
        read_transcript, list(current.events), state.messages, dict(current.attachments), abandon_on_cancel=True
    )
    resumed = record.resumptions > 0 or record.from_store
    return Material(saved, pieces, resumed, live)
