"""The scorer: a submission's place among the people who entered the competition."""

import anyio
from inspect_ai.scorer import Score, Scorer, Target, scorer
from inspect_ai.solver import TaskState

from mlebench_inspect._inspect.refusals import stop_before_start
from mlebench_inspect._inspect.rescoring import log_being_scored
from mlebench_inspect.attempts.attempt import open_attempts, solving
from mlebench_inspect.attempts.logs import RECORD_KEY, score_metadata
from mlebench_inspect.attempts.record import AttemptRecord
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.grading.medals import earned
from mlebench_inspect.scorers.explanation import explain
from mlebench_inspect.scorers.grading import UNGRADED, Grader
from mlebench_inspect.scorers.metrics import medal_rates
from mlebench_inspect.scorers.saved import saved_record

# Inspect gives all scorers together half the time limit.
HISTORY_SHARE = 0.5
HISTORY_SECONDS = 60


@scorer(metrics=[medal_rates()])
def medals(data_dir: str | None = None) -> Scorer:
    """Grade the attempt's saved submission on the host, then its snapshots and search nodes. Needs no sandbox.

    Args:
        data_dir: Where the prepared data is now, for `inspect score` after it has moved.
    """

    async def score(state: TaskState, target: Target) -> Score | None:
        if solving.get(None):
            raise MlebenchError(
                "A solver asked for its score, which would tell it about the answers. "
                "Give it one attempt, and let it call the validator instead."
            )
        attempt = open_attempts.get(state.uuid)
        if not attempt and log_being_scored() and _was_never_saved(state):
            return None  # It stays a gap, and does not keep the log's other attempts from being graded.
        with anyio.CancelScope(shield=True):  # The result must outlast Inspect's limit on scoring.
            if attempt and state.completed:  # Otherwise an operator is looking at one that runs.
                attempt.end()
                await attempt.release()
            grader = Grader(saved_record(state, data_dir))
            report = await grader.grade_result()
        if attempt:
            await _grade_history_in_time(grader)
            attempt.keep_result(grader.record)
        else:
            if report.status == "error" and log_being_scored():  # It would take the place of the result.
                raise stop_before_start(f"{state.sample_id}, epoch {state.epoch} cannot be graded. {report.error}")
            await grader.grade_history()
        return as_score(grader.record)

    return score


def _was_never_saved(state: TaskState) -> bool:
    """Whether the sample is one of ours whose sandbox did not start, or whose eval was killed."""
    return "first_seed" in state.metadata and not state.store.get(RECORD_KEY)


async def _grade_history_in_time(grader: Grader) -> None:
    left = anyio.current_effective_deadline() - anyio.current_time()
    seconds = HISTORY_SHARE * left
    is_too_short = seconds < HISTORY_SECONDS  # It then gets that long, even past Inspect's limit.
    with anyio.move_on_after(max(seconds, HISTORY_SECONDS), shield=is_too_short) as scope:
        await grader.grade_history()
    if scope.cancelled_caught:
        grader.record.note(UNGRADED)


def as_score(record: AttemptRecord) -> Score:
    score = record.report["score"]
    return Score(
        value=earned(record.status, record.report),
        answer=None if score is None else str(score),
        explanation=explain(record, record.locate().competition.metric.name),
        metadata=score_metadata(record),
    )
