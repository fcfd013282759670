"""Reading the logs of the task `familiarity`."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mlebench_inspect.attempts.familiarity import FAMILIARITY_FORMAT, FAMILIARITY_KEY, FAMILIARITY_SCORER
from mlebench_inspect.reports.runs.run import ReportError

if TYPE_CHECKING:
    from inspect_ai.log import EvalSpec


def read_familiarity(paths: Sequence[Path | str]) -> dict[str, dict[str, float]]:
    """For each model and choice of texts among these logs, each competition's newest value."""
    from inspect_ai.log import read_eval_log, read_eval_log_sample_summaries

    found: dict[str, dict[str, float]] = {}
    specs = [(read_eval_log(str(path), header_only=True).eval, path) for path in paths]
    for spec, path in sorted(specs, key=lambda each: each[0].created):
        facts = (spec.metadata or {}).get(FAMILIARITY_KEY)
        if not facts:
            continue
        if facts["format"] > FAMILIARITY_FORMAT:
            raise ReportError(f"{path} is in format {facts['format']}. Upgrade mlebench_inspect to read it.")
        values = found.setdefault(_name(spec, facts["description"]), {})
        for summary in read_eval_log_sample_summaries(str(path)):
            score = (summary.scores or {}).get(FAMILIARITY_SCORER)
            if score and math.isfinite(score.as_float()):
                values[str(summary.id)] = score.as_float()
    return found


def _name(spec: "EvalSpec", description: str) -> str:
    marks = []
    if description == "obfuscated":
        marks.append("obfuscated")
    if spec.task_args.get("posts"):
        marks.append("posts")
    if spec.task_args.get("window"):
        marks.append(f"window {spec.task_args['window']}")
    return f"{spec.model} ({', '.join(marks)})" if marks else spec.model
