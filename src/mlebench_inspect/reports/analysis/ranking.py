"""How well a subset of the competitions ranks the entries of the public leaderboard."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from mlebench_inspect.benchmark import catalog
from mlebench_inspect.reports.analysis.tables import ReportTable, Row
from mlebench_inspect.reports.read.published import pulled_runs
from mlebench_inspect.reports.runs.run import ReportError, Run

FEWEST_TO_RANK = 3


@dataclass(frozen=True)
class Ranking:
    """The entries' any-medal rates on a subset of the competitions, on all 75, and on the rest."""

    scope: str
    labels: list[str]
    subset: np.ndarray
    whole: np.ndarray
    rest: np.ndarray

    @classmethod
    def of(cls, runs: Sequence[Run], ids: Collection[str]) -> "Ranking":
        if len(runs) < FEWEST_TO_RANK:
            raise ReportError(
                f"Ranking takes the reports of at least {FEWEST_TO_RANK} entries, and those of {len(runs)} are here. "
                "Run `mlebench published pull`."
            )
        if not set() < set(ids) < runs[0].grid.keys():
            raise ReportError("Ranking takes some, but not all, of MLE-bench's 75 competitions. Name another subset.")
        everything = runs[0].grid.keys()
        subset = _rates(runs, ids)
        whole = _rates(runs, everything)
        rest = _rates(runs, everything - set(ids))
        return cls(runs[0].only(ids).scope, [run.label for run in runs], subset, whole, rest)

    @property
    def sentence(self) -> str:
        pairs = []
        for first, second in combinations(range(len(self.labels)), 2):
            lead = self.whole[first] - self.whole[second]
            if lead:
                pairs.append((self.subset[first] - self.subset[second]) * np.sign(lead))
        same = sum(pair > 0 for pair in pairs)
        tied = sum(pair == 0 for pair in pairs)
        return (
            f"Among {len(self.labels)} published entries, {self.scope} orders {same} of {len(pairs)} pairs as all 75 "
            f"do, and ties {tied}. Its rank correlation (Spearman) is {_spearman(self.subset, self.whole)} with all "
            f"75, and {_spearman(self.subset, self.rest)} with the other competitions alone."
        )

    @property
    def table(self) -> ReportTable:
        entries = sorted(zip(self.labels, self.subset, self.whole, strict=True), key=lambda entry: -entry[2])
        rows: list[Row] = [
            {
                "run": label,
                "subset": float(subset),
                "subset_rank": 1 + int((self.subset > subset).sum()),
                "all": float(whole),
                "rank": 1 + int((self.whole > whole).sum()),
            }
            for label, subset, whole in entries
        ]
        columns = {"run": "Entry", "subset": "On the subset", "subset_rank": "Rank", "all": "On all", "rank": "Rank"}
        return ReportTable("ranking", f"Any medal on {self.scope}", columns, rows)


def ranking_findings(runs: Sequence[Run]) -> list[str]:
    """How well each subset on which an entry is shown ranks all the entries that are pulled."""
    partial = (run for run in runs if run.published and len(run.grid) < len(catalog.split("full")))
    subsets = dict.fromkeys(frozenset(run.grid) for run in partial)
    if not subsets:
        return []
    pulled = pulled_runs()
    if len(pulled) < FEWEST_TO_RANK:
        return []
    return [Ranking.of(pulled, ids).sentence for ids in subsets]


def _rates(runs: Sequence[Run], ids: Collection[str]) -> np.ndarray:
    return np.round([run.only(ids).values().mean() for run in runs], 9)


def _spearman(first: np.ndarray, second: np.ndarray) -> str:
    from scipy.stats import spearmanr  # Slow to import.

    if not np.ptp(first) or not np.ptp(second):
        return "undefined"
    return f"{spearmanr(first, second).statistic:.2f}"
