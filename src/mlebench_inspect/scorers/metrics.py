"""The paper's rates over the planned attempts, with their standard errors across seeds."""

import math
import statistics
from collections import defaultdict
from typing import Any, cast

from inspect_ai.scorer import Metric, SampleScore, Value, metric

from mlebench_inspect.grading.medals import earned

RATES = (
    "any_medal",
    "gold_medal",
    "silver_medal",
    "bronze_medal",
    "above_median",
    "valid_submission",
    "submission_exists",
)
COLUMNS = (*RATES, "percentile")


@metric(scores="unreduced")
def medal_rates() -> Metric:
    """Each column's mean over competitions × seeds as planned, and the number of `errors` among those attempts.

    An attempt with no score at all, such as one whose sandbox did not start, is an error too. An error earns nothing,
    as in `mlebench report --pad-missing`, so while there are any the rates are lower bounds. `<column>_stderr` is the
    standard error of the seeds' means, and is absent for one seed.
    """

    def compute(scores: list[SampleScore]) -> Value:
        if not scores:
            return {}
        facts = [each.score.metadata or {} for each in scores]
        planned = max(fact["planned_competitions"] for fact in facts)
        competitions = max(planned, len({each.sample_id for each in scores}))
        seeds = max(max(fact["planned_seeds"], fact["seed"]) for fact in facts)
        totals: dict[tuple[str, int], float] = defaultdict(float)
        for each, fact in zip(scores, facts, strict=True):
            for column, value in earned(fact["status"], cast(dict[str, Any], each.score.value)).items():
                totals[column, fact["seed"]] += value

        results: dict[str, float] = {}
        for column in COLUMNS:
            by_seed = [totals[column, seed] / competitions for seed in range(1, seeds + 1)]
            results[column] = statistics.fmean(by_seed)
            if seeds > 1:
                results[f"{column}_stderr"] = statistics.stdev(by_seed) / math.sqrt(seeds)
            if column == "any_medal":  # Beside the headline, where nobody can miss them.
                results["errors"] = competitions * seeds - sum(fact["status"] != "error" for fact in facts)
                results["attempts"] = competitions * seeds
        return results

    return compute
