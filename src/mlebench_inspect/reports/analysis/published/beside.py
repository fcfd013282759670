"""Published entries as runs on the competitions of the user's, and how well those competitions rank the entries."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from mlebench_inspect._util.text import counted
from mlebench_inspect.benchmark import catalog
from mlebench_inspect.reports.analysis.published.entries import PublishedEntry, entries, entry, pulled_reports
from mlebench_inspect.reports.analysis.tables import ReportTable, Row
from mlebench_inspect.reports.read.grading_reports import read_grading_reports
from mlebench_inspect.reports.runs.run import CompetitionFacts, Outcome, ReportError, Run
from mlebench_inspect.reports.runs.seeds import in_order_given, seed_grid

FEWEST_TO_RANK = 3
_ROUNDING = 0.02


def with_published(runs: Sequence[Run], names: Iterable[str], shared: bool = False) -> list[Run]:
    """The runs, and then each named entry on exactly the competitions of each run.

    Args:
        runs: The user's.
        names: Of entries whose reports have been pulled.
        shared: Take only the competitions that all the runs have, as a comparison does.
    """
    chosen = {each.name: each for each in map(entry, [names] if isinstance(names, str) else names)}
    if not chosen:
        return list(runs)
    subsets = list(dict.fromkeys(frozenset(run.grid) for run in runs if run.suite == "benchmark"))
    if not subsets:
        raise ReportError("The leaderboard covers only MLE-bench's 75 competitions, and these runs have none of them.")
    if shared:
        subsets = [frozenset.intersection(*subsets) or subsets[0]]
    added = []
    for each in chosen.values():
        if not (whole := as_run(each)):
            raise ReportError(f"The reports of {each.name} are not here. Run `mlebench published pull '{each.name}'`.")
        for ids in subsets:
            beside = next(run.label for run in runs if run.grid.keys() >= ids and (shared or run.grid.keys() == ids))
            label = whole.label if len(subsets) == 1 else f"{whole.label} beside {beside}"
            added.append(replace(whole.only(ids), label=label))
    return [*runs, *added]


def as_run(each: PublishedEntry) -> Run | None:
    """An entry on all 75 competitions, if its reports are pulled. What they lack fails, as on the leaderboard."""
    if not (paths := pulled_reports(each)):
        return None
    reports = [launch.outcomes for path in paths for launch in read_grading_reports([path])[:1]]
    found, _ = seed_grid(in_order_given(reports))
    seeds = range(1, len(next(iter(found.values()))) + 1)
    grid = {
        name: found.get(name) or tuple(Outcome(CompetitionFacts.named(name), None, seed=seed) for seed in seeds)
        for name in sorted(catalog.split("full"), key=str.lower)
    }
    lacking = sum(outcome.is_gap for outcomes in grid.values() for outcome in outcomes)
    grid = {
        name: tuple(replace(o, status="no_submission") if o.is_gap else o for o in outcomes)
        for name, outcomes in grid.items()
    }
    settings = {"models": each.models, "hours": str(each.hours), "machine": each.hardware, "edition": "default"}
    label = f"{each.name} (published{', known leakage' * each.known_leakage})"
    run = Run(label, each.models, None, settings, grid, published=True)

    notes = [f"Not measured here: {each.agent} with {each.models} had {each.hours} hours and {each.hardware}."]
    if lacking:
        notes.append(f"Its reports lack {counted(lacking, 'attempt')} over all 75, each counted as a failure.")
    if abs((rate := run.values().mean()) - each.rates["all"][0]) > _ROUNDING:
        notes.append(f"Its reports give {rate:.2f} on all 75, where the leaderboard has {each.rates['all'][0]:.2f}.")
    return replace(run, notes=tuple(notes))


def pulled_runs() -> list[Run]:
    return [run for each in entries() if (run := as_run(each))]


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
        parts = ids, runs[0].grid, runs[0].grid.keys() - set(ids)
        subset, whole, rest = (np.round([run.only(part).values().mean() for run in runs], 9) for part in parts)
        return cls(runs[0].only(ids).scope, [run.label for run in runs], subset, whole, rest)

    @property
    def sentence(self) -> str:
        pairs = [
            (self.subset[a] - self.subset[b]) * np.sign(lead)
            for a, b in combinations(range(len(self.labels)), 2)
            if (lead := self.whole[a] - self.whole[b])
        ]
        same, tied = sum(pair > 0 for pair in pairs), sum(pair == 0 for pair in pairs)
        return (
            f"Among {len(self.labels)} published entries, {self.scope} orders {same} of {len(pairs)} pairs as all 75 "
            f"do, and ties {tied}. Its rank correlation (Spearman) is {_spearman(self.subset, self.whole)} with all "
            f"75, and {_spearman(self.subset, self.rest)} with the other competitions alone."
        )

    @property
    def table(self) -> ReportTable:
        rows: list[Row] = [
            {"run": label, "subset": float(subset), "subset_rank": 1 + int((self.subset > subset).sum())}
            | {"all": float(whole), "rank": 1 + int((self.whole > whole).sum())}
            for label, subset, whole in zip(self.labels, self.subset, self.whole, strict=True)
        ]
        columns = {"run": "Entry", "subset": "On the subset", "subset_rank": "Rank", "all": "On all", "rank": "Rank"}
        return ReportTable("ranking", f"Any medal on {self.scope}", columns, sorted(rows, key=lambda row: row["rank"]))


def ranking_findings(runs: Sequence[Run]) -> list[str]:
    """How well each subset on which an entry is shown ranks all the entries that are pulled."""
    partial = (run for run in runs if run.published and len(run.grid) < len(catalog.split("full")))
    subsets = dict.fromkeys(frozenset(run.grid) for run in partial)
    pulled = pulled_runs() if subsets else []
    return [Ranking.of(pulled, ids).sentence for ids in subsets if len(pulled) >= FEWEST_TO_RANK]


def _spearman(first: np.ndarray, second: np.ndarray) -> str:
    from scipy.stats import spearmanr  # Slow to import.

    return f"{spearmanr(first, second).statistic:.2f}" if np.ptp(first) and np.ptp(second) else "undefined"
