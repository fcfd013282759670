"""A model's familiarity with each competition, beside how a run did on it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mlebench_inspect.attempts.familiarity import FAMILIARITY_FORMAT, FAMILIARITY_KEY, FAMILIARITY_SCORER
from mlebench_inspect.reports.analysis.tables import ReportTable
from mlebench_inspect.reports.runs.run import MEASURES, ReportError, Run

_FEWEST_FOR_CORRELATION = 3


@dataclass(frozen=True)
class Pairing:
    """One run and one measurement, on the competitions that both have."""

    run: Run
    model: str
    measure: str
    competitions: list[str]
    familiarity: list[float]
    performance: list[float]

    def correlation(self) -> tuple[float, float] | None:
        """Pearson's r and its two-sided p."""
        if len(self.competitions) < _FEWEST_FOR_CORRELATION or not (
            np.ptp(self.familiarity) * np.ptp(self.performance)
        ):
            return None
        from scipy.stats import pearsonr  # Slow to import.

        r, p = pearsonr(self.familiarity, self.performance)
        return float(r), float(p)


def read_familiarity(paths: Sequence[Path | str]) -> dict[str, dict[str, float]]:
    """For each model and choice of texts among these logs, each competition's newest value."""
    from inspect_ai.log import read_eval_log, read_eval_log_sample_summaries

    found: dict[str, dict[str, float]] = {}
    specs = [(read_eval_log(str(path), header_only=True).eval, path) for path in paths]
    for spec, path in sorted(specs, key=lambda each: each[0].created):
        if not (facts := (spec.metadata or {}).get(FAMILIARITY_KEY)):
            continue
        if facts["format"] > FAMILIARITY_FORMAT:
            raise ReportError(f"{path} is in format {facts['format']}. Upgrade mlebench_inspect to read it.")
        marks = ["obfuscated"] * (facts["description"] == "obfuscated") + ["posts"] * bool(spec.task_args.get("posts"))
        marks += [f"window {window}"] if (window := spec.task_args.get("window")) else []
        values = found.setdefault(spec.model + (f" ({', '.join(marks)})" if marks else ""), {})
        for summary in read_eval_log_sample_summaries(str(path)):
            score = (summary.scores or {}).get(FAMILIARITY_SCORER)
            if score and math.isfinite(score.as_float()):
                values[str(summary.id)] = score.as_float()
    return found


def pairings(runs: Sequence[Run]) -> Iterator[Pairing]:
    """Every run with every measurement: that is of a base model, whose name is not the agent's."""
    for run in runs:
        measure = "percentile" if run.has("percentile") else "any_medal"
        for model, values in run.familiarity.items():
            if names := [name for name in run.grid if name in values]:
                performance = [float(np.mean([each.value(measure) for each in run.grid[name]])) for name in names]
                yield Pairing(run, model, measure, names, [values[name] for name in names], performance)


def correlations(runs: Sequence[Run]) -> ReportTable:
    rows = []
    for each in pairings(runs):
        r, p = each.correlation() or (None, None)
        names = {"run": each.run.label, "model": each.model, "measure": MEASURES[each.measure]}
        rows.append(names | {"competitions": len(each.competitions), "r": r, "p": p})
    columns = {"run": "Run", "model": "Familiarity of", "measure": "Against", "competitions": "Competitions"}
    caption = "Across competitions. A positive r would suggest that the run does better where the model knows the text."
    return ReportTable(
        "familiarity", "Familiarity and performance", columns | {"r": "Pearson r", "p": "p"}, rows, caption
    )


def notes(run: Run) -> Iterator[str]:
    for model, values in run.familiarity.items():
        if lacking := len(run.grid.keys() - values.keys()):
            yield f"The familiarity of {model} is not measured on {lacking} of {len(run.grid)} competitions."
