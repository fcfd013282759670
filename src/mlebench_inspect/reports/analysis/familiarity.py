"""A model's familiarity with each competition, beside how a run did on it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mlebench_inspect.reports.analysis.tables import ReportTable, Row
from mlebench_inspect.reports.runs.run import MEASURES, Run

_FEWEST_FOR_CORRELATION = 3


class Correlation(NamedTuple):
    """Pearson's r and its two-sided p."""

    r: float
    p: float


@dataclass(frozen=True)
class Pairing:
    """One run and one measurement, on the competitions that both have."""

    run: Run
    model: str
    measure: str
    competitions: list[str]
    familiarity: list[float]
    performance: list[float]

    def correlation(self) -> Correlation | None:
        if len(self.competitions) < _FEWEST_FOR_CORRELATION:
            return None
        if not np.ptp(self.familiarity) or not np.ptp(self.performance):
            return None
        from scipy.stats import pearsonr  # Slow to import.

        r, p = pearsonr(self.familiarity, self.performance)
        return Correlation(float(r), float(p))


def pairings(runs: Sequence[Run]) -> Iterator[Pairing]:
    """Every run with every measurement: that is of a base model, whose name is not the agent's."""
    for run in runs:
        measure = "percentile" if run.has("percentile") else "any_medal"
        for model, values in run.familiarity.items():
            names = [name for name in run.grid if name in values]
            if names:
                performance = [float(np.mean([each.value(measure) for each in run.grid[name]])) for name in names]
                yield Pairing(run, model, measure, names, [values[name] for name in names], performance)


def correlations(runs: Sequence[Run]) -> ReportTable:
    rows: list[Row] = []
    for each in pairings(runs):
        found = each.correlation()
        rows.append(
            {
                "run": each.run.label,
                "model": each.model,
                "measure": MEASURES[each.measure],
                "competitions": len(each.competitions),
                "r": found.r if found else None,
                "p": found.p if found else None,
            }
        )
    columns = {"run": "Run", "model": "Familiarity of", "measure": "Against", "competitions": "Competitions"}
    caption = "Across competitions. A positive r would suggest that the run does better where the model knows the text."
    return ReportTable(
        "familiarity", "Familiarity and performance", columns | {"r": "Pearson r", "p": "p"}, rows, caption
    )


def notes(run: Run) -> Iterator[str]:
    for model, values in run.familiarity.items():
        lacking = len(run.grid.keys() - values.keys())
        if lacking:
            yield f"The familiarity of {model} is not measured on {lacking} of {len(run.grid)} competitions."
