"""Second draws and resumptions, in the words that reports, `show` and `check` share."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from mlebench_inspect._util.text import counted, one_line
from mlebench_inspect.reports.runs.run import Run

if TYPE_CHECKING:
    from mlebench_inspect.attempts.record import Draw

_LONGEST_REASON = 1000


def draws_and_resumptions(run: Run) -> Iterator[str]:
    """Notes that name every draw that was set aside, with its reason and its result, and count resumed attempts."""
    by_reason = defaultdict(list)
    for outcome in run:
        for number, draw in enumerate(outcome.earlier_draws, 1):
            name = f"{outcome.competition.id}, seed {outcome.seed}, draw {number}"
            by_reason[reason_of(draw)].append(f"{name} ({result_of(draw)})")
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


def reason_of(draw: "Draw") -> str:
    """Words that follow "set aside"."""
    reason = one_line(draw.reason or "", _LONGEST_REASON)
    return f"with the reason “{reason}”" if reason else "with no reason on record"


def result_of(draw: "Draw") -> str:
    if draw.status is None:
        return "no result on record"
    if draw.status != "graded":
        return draw.status.replace("_", " ")
    if draw.score is None:
        return "valid, but with no score"
    return f"score {draw.score:.10g}, {draw.medal or 'no'} medal"
