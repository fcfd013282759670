"""A model's familiarity with each competition, beside how a run did on it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mlebench_inspect.reports.analysis.tables import ReportTable
from mlebench_inspect.reports.runs.run import MEASURES, Run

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
