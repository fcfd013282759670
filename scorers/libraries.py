"""An example scorer: which modelling libraries did the agent use?"""

import re

from inspect_ai.scorer import Score, Scorer, Target, mean, scorer
from inspect_ai.solver import TaskState

from mlebench_inspect import saved_attempt

LIBRARIES = ("sklearn", "lightgbm", "xgboost", "catboost", "torch", "transformers")


@scorer(metrics={library: [mean()] for library in LIBRARIES})
def libraries() -> Scorer:
    """1 for each library that the final code imports, so that each mean is a share of attempts."""

    async def score(state: TaskState, target: Target) -> Score:
        scripts = [text for name, text in saved_attempt(state).code().items() if name.endswith(".py")]
        imported = set(re.findall(r"^\s*(?:import|from)\s+(\w+)", "\n".join(scripts), re.MULTILINE))
        return Score(value={library: int(library in imported) for library in LIBRARIES})

    return score
