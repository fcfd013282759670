"""Runs side by side on the same competitions, at the same budget.

`Comparison` and `Pair` hold what is worked out. To show a new result, give it a field there, and write a function of
the comparison that is listed in `TABLES` or `NOTES`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mlebench_inspect._util.text import counted, listed
from mlebench_inspect.reports.analysis import sections
from mlebench_inspect.reports.analysis.budgets import CUT_IS_NOT_TOLD, Limit, cut
from mlebench_inspect.reports.analysis.ranking import ranking_findings
from mlebench_inspect.reports.analysis.statistics import Interval, paired_interval, rate
from mlebench_inspect.reports.analysis.tables import ComparisonTerms, Document, ReportTable, Row
from mlebench_inspect.reports.read.gaps import require_complete
from mlebench_inspect.reports.runs.differences import Difference, differences
from mlebench_inspect.reports.runs.run import MEASURES, ReportError, Run

# Five paired attempts that all favour one side happen by chance one time in 16.
FEWEST_DIFFERING_ATTEMPTS = 6
FEW_COMPETITIONS = 10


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
    differing: list[CompetitionMeans]
    """The competitions in which they differ, from the largest lead down."""
    difference: float
    interval: Interval

    @classmethod
    def of(cls, first: Run, second: Run, measure: str) -> "Pair":
        ahead, behind = sorted((first, second), key=lambda run: -round(run.values(measure).mean(), 9))
        ours = ahead.values(measure)
        theirs = behind.values(measure)
        means = map(CompetitionMeans, ahead.grid, ours.mean(axis=1).tolist(), theirs.mean(axis=1).tolist())
        differing = [each for each in means if not np.isclose(each.ahead, each.behind)]
        differing.sort(key=lambda each: -each.lead)
        difference = abs(float(ours.mean() - theirs.mean()))
        return cls(ahead, behind, differing, difference, paired_interval(ours, theirs))

    @property
    def told_apart(self) -> bool:
        attempts = len(self.differing) * min(self.ahead.seeds, self.behind.seeds)
        return self.interval.low > 0 and attempts >= FEWEST_DIFFERING_ATTEMPTS


@dataclass(frozen=True)
class Comparison:
    runs: list[Run]
    """On the competitions that they share, and cut at the budget."""
    left_out: list[str]
    """The competitions that only some of them have."""
    terms: ComparisonTerms
    differences: list[Difference]
    has_unfair_pair: bool
    pairs: list[Pair]
    """Those that may be ranked, from the largest difference down."""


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

    pairs = []
    has_unfair_pair = False
    for first, second in combinations(runs, 2):
        unfair = any(each.unfair for each in differences([first, second]))
        if unfair:
            has_unfair_pair = True
        if allow_differences or not unfair:
            pairs.append(Pair.of(first, second, measure))
    pairs.sort(key=lambda pair: -pair.difference)
    terms = ComparisonTerms(measure, at, ranked=allow_differences or not has_unfair_pair)
    return Comparison(runs, left_out, terms, differences(runs), has_unfair_pair, pairs)


def document(comparison: Comparison) -> Document:
    runs = comparison.runs
    tables = [make(comparison) for make in TABLES]
    notes = [note for make in NOTES for note in make(comparison)]
    return Document(
        "MLE-bench comparison",
        runs,
        tables=[table for table in tables if table.rows],
        notes=notes + sections.notes(runs),
        findings=[*_findings(comparison), *ranking_findings(runs)],
        terms=comparison.terms,
    )


def _on_shared_competitions(runs: Sequence[Run]) -> tuple[list[Run], list[str]]:
    """The runs with the same rows in the same order, and the competitions that are left out for that."""
    if len(runs) < 2:
        raise ReportError(
            f"There is only one run here, {runs[0].label}: logs with the same model, scaffold and settings are seeds "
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


def _findings(comparison: Comparison) -> Iterator[str]:
    if comparison.has_unfair_pair:
        names = listed([each.name for each in comparison.differences if each.unfair], most=20)
        if comparison.terms.ranked:
            yield f"These runs differ in {names}, and are ranked all the same, as asked."
        else:
            yield f"Not ranked: these runs differ in {names}. Pass --allow-differences to rank them all the same."
    yield from map(_sentence, comparison.pairs)


def _sentence(pair: Pair) -> str:
    ahead = pair.ahead.label
    behind = pair.behind.label
    points = f"{pair.difference:.2f} points"
    interval = f"95% interval {pair.interval.low:+.2f} to {pair.interval.high:+.2f}"
    if pair.told_apart:
        return f"The data can tell these runs apart: {ahead} leads {behind} by {points} ({interval})."
    lead = "they are level" if round(pair.difference, 9) == 0 else f"the first leads by {points}"
    doubt = ", but too few attempts differ to rule out chance" if pair.interval.low > 0 else ""
    return f"The data cannot tell {ahead} and {behind} apart: {lead} ({interval}){doubt}."


def _coverage_notes(comparison: Comparison) -> Iterator[str]:
    if comparison.left_out:
        shared = len(comparison.runs[0].grid)
        yield f"Only the {shared} competitions in every run are compared, not {listed(comparison.left_out)}."


def _budget_notes(comparison: Comparison) -> Iterator[str]:
    at = comparison.terms.at
    if not at:
        return
    yield f"Each attempt counts with its last snapshot within {at}. {CUT_IS_NOT_TOLD}"
    for run in comparison.runs:
        records = [outcome.record for outcome in run if outcome.record]
        told = [getattr(record.conditions.budget, at.axis) for record in records if record.conditions]
        smaller = [amount for amount in told if amount is not None and amount < at.amount]
        if smaller:
            yield f"{run.label} was allowed only {Limit(at.axis, min(smaller))}, and counts with its final result."


def _interval_notes(comparison: Comparison) -> Iterator[str]:
    pairs = len(comparison.pairs)
    competitions = len(comparison.runs[0].grid)
    if pairs and competitions < FEW_COMPETITIONS:
        yield f"With only {counted(competitions, 'competition')}, the result says little about others."
    if pairs > 1:
        yield f"Each interval is 95% on its own. Among {pairs} pairs, one may exclude zero by chance."


def _standings(comparison: Comparison) -> ReportTable:
    runs = comparison.runs
    measure = comparison.terms.measure
    means = {run.label: round(float(run.values(measure).mean()), 9) for run in runs}
    columns = {"run": "Run", "competitions": "Competitions", "seeds": "Seeds", measure: MEASURES[measure]}
    if comparison.terms.ranked:
        runs = sorted(runs, key=lambda run: -means[run.label])
        columns = {"rank": "Rank", **columns}
    rows: list[Row] = [
        {
            "rank": 1 + sum(other > means[run.label] for other in means.values()),
            "run": run.label,
            "competitions": run.scope,
            "seeds": run.seeds,
            measure: rate(run, measure),
        }
        for run in runs
    ]
    title = MEASURES[measure]
    if comparison.terms.at:
        title += f" at {comparison.terms.at}"
    return ReportTable("standings", title, columns, rows, "The mean ± one standard error across seeds.")


def _differences(comparison: Comparison) -> ReportTable:
    rows: list[Row] = [
        {"setting": each.name, "bars_ranking": "yes" if each.unfair else "no", "run": label, "value": value}
        for each in comparison.differences
        for label, value in each.values.items()
    ]
    columns = {"setting": "Setting", "bars_ranking": "Bars ranking", "run": "Run", "value": "Value"}
    return ReportTable("differences", "What differs between the runs", columns, rows)


def _pairs(comparison: Comparison) -> ReportTable:
    rows: list[Row] = [
        {
            "run": pair.ahead.label,
            "against": pair.behind.label,
            "difference": pair.difference,
            "low": pair.interval.low,
            "high": pair.interval.high,
            "told_apart": "yes" if pair.told_apart else "no",
        }
        for pair in comparison.pairs
    ]
    columns = {"run": "Run", "against": "Against", "difference": "Difference"}
    columns |= {"low": "95% from", "high": "to", "told_apart": "Told apart"}
    caption = "In points, paired by competition. The interval is a bootstrap over competitions."
    return ReportTable("pairs", "Paired differences", columns, rows, caption)


def _competitions(comparison: Comparison) -> ReportTable:
    rows: list[Row] = [
        {
            "run": pair.ahead.label,
            "against": pair.behind.label,
            "competition_id": each.competition_id,
            "ours": each.ahead,
            "theirs": each.behind,
            "points": each.lead / len(pair.ahead.grid),
        }
        for pair in comparison.pairs
        for each in pair.differing
    ]
    columns = {"run": "Run", "against": "Against", "competition_id": "Competition"}
    columns |= {"ours": "Run's", "theirs": "Other's", "points": "Points"}
    caption = "A pair's points add up to its difference."
    return ReportTable("competitions", "The competitions that make the difference", columns, rows, caption)


TABLES: list[Callable[[Comparison], ReportTable]] = [_standings, _differences, _pairs, _competitions]
NOTES: list[Callable[[Comparison], Iterable[str]]] = [_coverage_notes, _budget_notes, _interval_notes]
