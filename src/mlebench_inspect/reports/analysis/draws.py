"""Second draws and resumptions, in the words that reports, `show` and `check` share.

### Second draws in reports

An attempt that was set aside, by `mlebench redo` or by Inspect's `invalidate_samples`, is a gap until its new draw has
a result. The earlier result never comes back. `redo` changes only the store, so keep `artifacts/` with the logs until
the new draw is logged.

The notes of `report` and `compare`, in every format, give each earlier draw with its reason, its result and any audit
that flagged it. They also count the attempts that resumed. For a draw that release 0.2.0 set aside, the reason is known
only while the invalidated log is among those given.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from mlebench_inspect._util.text import counted, one_line
from mlebench_inspect.reports.runs.run import Outcome, Run

if TYPE_CHECKING:
    from mlebench_inspect.attempts.record import Draw

_LONGEST_REASON = 1000


def draws_and_resumptions(run: Run) -> Iterator[str]:
    """Notes that name every draw that was set aside, with its reason and its result, and count resumed attempts."""
    by_reason = defaultdict(list)
    for outcome in run:
        for number, draw in enumerate(outcome.earlier_draws, 1):
            name = f"{outcome.competition.id}, seed {outcome.seed}, draw {number}"
            by_reason[_reason(draw)].append(f"{name} ({_result(draw)})")
    if by_reason:
        again = sum(bool(outcome.earlier_draws) for outcome in run)
        yield f"The user set aside {counted(again, 'attempt')} for a new draw. Only the last draw of each counts."
    for reason, draws in by_reason.items():
        yield f"Set aside {reason}: {'; '.join(draws)}."
    resumptions = [outcome.resumptions for outcome in run if outcome.resumptions]
    if resumptions:
        yield (
            f"{counted(len(resumptions), 'attempt')} resumed after an interruption "
            f"({counted(sum(resumptions), 'resumption')} in all), with the budget that was left."
        )


def earlier_draws_of(outcome: Outcome) -> Iterator[str]:
    """A sentence on each."""
    for number, draw in enumerate(outcome.earlier_draws, 1):
        yield f"Draw {number} ({_result(draw)}) was set aside {_reason(draw)}."


def _reason(draw: "Draw") -> str:
    """Words that follow "set aside"."""
    reason = one_line(draw.reason or "", _LONGEST_REASON)
    return f"with the reason “{reason}”" if reason else "with no reason on record"


def _result(draw: "Draw") -> str:
    parts = []
    if draw.status is None:
        parts.append("no result on record")
    elif draw.status != "graded":
        parts.append(draw.status.replace("_", " "))
    elif draw.score is None:
        parts.append("valid, but with no score")
    if draw.score is not None:  # After an error it is that of the last saved file, which the user may have seen.
        parts.append(f"score {draw.score:.10g}, {draw.medal or 'no'} medal")
    if draw.flagged_by:
        parts.append(f"flagged by {' and '.join(draw.flagged_by)}")
    return ", ".join(parts)
