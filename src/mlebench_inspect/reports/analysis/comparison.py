"""Runs side by side on the same competitions, at the same budget. `comparison_document` words the result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mlebench_inspect.reports.analysis.budgets import Limit, cut
from mlebench_inspect.reports.analysis.factors import Matching, matchings
from mlebench_inspect.reports.analysis.leads import Lead, contrast_of
from mlebench_inspect.reports.analysis.tables import ComparisonTerms
from mlebench_inspect.reports.read.gaps import require_complete
from mlebench_inspect.reports.runs.differences import Difference, differences
from mlebench_inspect.reports.runs.run import MEASURES, ReportError, Run


class CompetitionMeans(NamedTuple):
    """The mean over seeds of each run of a pair."""

    competition_id: str
    ahead: float
    behind: float

    @property
    def lead(self) -> float:
        return self.ahead - self.behind


@dataclass(frozen=True)
class Pair:
    ahead: Run
    behind: Run
    leads: list[Lead]
    """One for each of the comparison's measures. The first says which run is ahead."""
    differing: list[CompetitionMeans]
    """The competitions in which they differ, from the largest lead down."""

    @classmethod
    def of(cls, first: Run, second: Run, measures: Sequence[str], comparisons: int) -> "Pair":
        ahead, behind = first, second
        if contrast_of([(first, second)], measures[0]).difference < 0:
            ahead, behind = second, first
        ours = ahead.values(measures[0]).mean(axis=1).tolist()
        theirs = behind.values(measures[0]).mean(axis=1).tolist()
        means = map(CompetitionMeans, ahead.grid, ours, theirs)
        differing = [each for each in means if not np.isclose(each.ahead, each.behind)]
        differing.sort(key=lambda each: -each.lead)
        leads = [Lead.of([(ahead, behind)], measure, comparisons) for measure in measures]
        return cls(ahead, behind, leads, differing)


@dataclass(frozen=True)
class Effect:
    """One level of a factor against another, in the mean over the pairs of runs that differ only in that."""

    factor: str
    ahead: str
    behind: str
    pairs: int
    leads: list[Lead]

    @classmethod
    def of(cls, matching: Matching, measures: Sequence[str], comparisons: int) -> "Effect":
        factor, (ahead, behind), pairs = matching
        if contrast_of(pairs, measures[0]).difference < 0:
            ahead, behind = behind, ahead
            pairs = [(second, first) for first, second in pairs]
        return cls(factor, ahead, behind, len(pairs), [Lead.of(pairs, measure, comparisons) for measure in measures])


@dataclass(frozen=True)
class Comparison:
    runs: list[Run]
    """On the competitions that they share, and cut at the budget."""
    left_out: list[str]
    """The competitions that only some of them have."""
    terms: ComparisonTerms
    measures: list[str]
    """The one that was asked for, and beside it the percentile or any medal."""
    differences: list[Difference]
    has_unfair_pair: bool
    pairs: list[Pair]
    """Those that may be ranked, from the largest difference down."""
    effects: list[Effect]


def compare(
    runs: Sequence[Run],
    *,
    at: Limit | None = None,
    measure: str = "any_medal",
    allow_differences: bool = False,
    pad_missing: bool = False,
) -> Comparison:
    """Set the runs against each other in pairs. The other arguments are options of `mlebench compare`."""
    if measure not in MEASURES:
        raise ReportError(f"There is no measure {measure!r}. The measures are {', '.join(MEASURES)}.")
    runs, left_out = _on_shared_competitions(runs)
    if not all(run.has(measure) for run in runs):
        raise ReportError("These competitions have thresholds but no percentiles. Compare another --measure.")
    if at:
        runs = [cut(run, at) for run in runs]
    if not pad_missing:
        require_complete(runs)

    beside = "any_medal" if measure == "percentile" else "percentile"
    measures = [each for each in (measure, beside) if all(run.has(each) for run in runs)]
    every = list(combinations(runs, 2))
    unfair = {_labels(pair) for pair in every if any(each.unfair for each in differences(pair))}
    barred = set() if allow_differences else unfair

    ranked = [pair for pair in every if _labels(pair) not in barred]
    pairs = [Pair.of(first, second, measures, len(ranked)) for first, second in ranked]
    pairs.sort(key=lambda pair: -pair.leads[0].points)

    pooled = []
    for matching in matchings(runs):
        matched = [pair for pair in matching.pairs if _labels(pair) not in barred]
        if len(matched) > 1:
            pooled.append(matching._replace(pairs=matched))
    effects = [Effect.of(matching, measures, len(pooled)) for matching in pooled]

    terms = ComparisonTerms(measure, at, ranked=not barred)
    return Comparison(runs, left_out, terms, measures, differences(runs), bool(unfair), pairs, effects)


def _labels(pair: tuple[Run, Run]) -> frozenset[str]:
    return frozenset(run.label for run in pair)


def _on_shared_competitions(runs: Sequence[Run]) -> tuple[list[Run], list[str]]:
    """The runs with the same rows in the same order, and the competitions that are left out for that."""
    if len(runs) < 2:
        raise ReportError(
            f"There is only one run here, {runs[0].label}: logs with the same model, solver and settings are seeds "
            "of one run, as are grading reports given together. Add another run or --published NAME, or use "
            "`mlebench report`."
        )
    shared = set.intersection(*(set(run.grid) for run in runs))
    if not shared:
        covered = "; ".join(f"{run.label}: {run.scope}" for run in runs)
        raise ReportError(f"No competition is in all of these runs ({covered}). Give fewer logs, or pick a --split.")
    left_out = sorted({name for run in runs for name in run.grid} - shared)
    ordered = sorted(shared, key=str.lower)
    return [replace(run, grid={name: run.grid[name] for name in ordered}) for run in runs], left_out
