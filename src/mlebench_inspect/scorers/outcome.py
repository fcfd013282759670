"""An attempt's result in a few plain columns, for `inspect view` and `samples_df`."""

from typing import Any

from inspect_ai.scorer import Score, Scorer, Target, scorer
from inspect_ai.solver import TaskState
from inspect_ai.viewer import TaskSamplesColumn, TaskSamplesView, ViewerConfig

from mlebench_inspect._util.durations import describe_seconds
from mlebench_inspect.attempts.logs import SCORER, from_metadata, latest_score_name
from mlebench_inspect.attempts.record import AttemptRecord
from mlebench_inspect.grading.medals import medal_won

OUTCOME = "outcome"
_SHOWN = [(OUTCOME, "status"), (OUTCOME, "score"), (OUTCOME, "medal"), (SCORER, "percentile"), (OUTCOME, "spent")]
_RATES = ("any_medal", "gold_medal", "silver_medal", "bronze_medal", "above_median", "valid_submission")

VIEWER = ViewerConfig(
    task_samples_view=TaskSamplesView(
        name="Attempts",
        multiline=False,
        columns=[
            *(TaskSamplesColumn(id=name) for name in ("sampleStatus", "sampleId", "epoch")),
            *(TaskSamplesColumn.score(*column) for column in _SHOWN),
            TaskSamplesColumn(id="limit"),
            *(
                TaskSamplesColumn(id=name, visible=False)
                for name in ("input", "target", "answer", "tokens", "duration")
            ),
            *(TaskSamplesColumn.score(SCORER, rate, visible=False) for rate in (*_RATES, "submission_exists")),
        ],
        score_color_scales={"status": {"graded": "good", "invalid": "warn", "no_submission": "warn", "error": "bad"}},
    )
)


@scorer(metrics=[])
def outcome() -> Scorer:
    """Restate the score of `medals`, whose values are all rates, as the status, the score, the medal and the spending.

    The status and the score also go into the sample's metadata, where `samples_df` makes a column of each.
    """

    async def score(state: TaskState, target: Target) -> Score | None:
        scores = state.scores or {}
        name = latest_score_name(scores)
        if not name:
            return None
        record = from_metadata(scores[name].metadata or {}, search=False)
        state.metadata.update(outcome_metadata(record))
        return Score(value=outcome_value(record))

    return score


def outcome_metadata(record: AttemptRecord) -> dict[str, Any]:
    score = record.report["score"] if record.status == "graded" else None
    return {"status": record.status, "score": score}


def outcome_value(record: AttemptRecord) -> dict[str, Any]:
    spent = record.spent
    used = [describe_seconds(spent.seconds)]
    if spent.tokens:
        used.append(f"{spent.tokens:,} tokens")
    if spent.usd:
        used.append(f"${spent.usd:,.2f}")
    medal = medal_won(record.report) if record.status == "graded" else None
    return outcome_metadata(record) | {"medal": medal or "none", "spent": ", ".join(used)}
