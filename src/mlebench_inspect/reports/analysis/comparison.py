"""Runs side by side on the same competitions, at the same budget."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from mlebench_inspect._util.text import counted, listed
from mlebench_inspect.reports.analysis import sections
from mlebench_inspect.reports.analysis.budgets import CUT_IS_NOT_TOLD, Limit, cut
from mlebench_inspect.reports.analysis.published.beside import ranking_findings
from mlebench_inspect.reports.analysis.statistics import paired_interval, rate
from mlebench_inspect.reports.analysis.tables import Document, ReportTable, Row
from mlebench_inspect.reports.read.gaps import require_complete
from mlebench_inspect.reports.runs.differences import Difference, differences
from mlebench_inspect.reports.runs.run import MEASURES, ReportError, Run

# Five paired attempts that all favour one side happen by chance one time in 16.
FEWEST_DIFFERING_ATTEMPTS = 6
FEW_COMPETITIONS = 10


@dataclass(frozen=True)
class Pair:
    ahead: Run
    behind: Run
    by_competition: dict[str, tuple[float, float]]
    """The mean over seeds of each run, for the competitions in which they differ, from the largest lead down."""
    difference: float
    interval: tuple[float, float]

    @classmethod
    def of(cls, first: Run, second: Run, measure: str) -> "Pair":
        ahead, behind = sorted((first, second), key=lambda run: -round(run.values(measure).mean(), 9))
        ours, theirs = ahead.values(measure), behind.values(measure)
        means = zip(ahead.grid, ours.mean(axis=1).tolist(), theirs.mean(axis=1).tolist(), strict=True)
        differing = sorted((row for row in means if not np.isclose(row[1], row[2])), key=lambda row: row[2] - row[1])
        difference = abs(float(ours.mean() - theirs.mean()))
        return cls(ahead, behind, {name: (a, b) for name, a, b in differing}, difference, paired_interval(ours, theirs))

    @property
    def told_apart(self) -> bool:
        attempts = len(self.by_competition) * min(self.ahead.seeds, self.behind.seeds)
        return self.interval[0] > 0 and attempts >= FEWEST_DIFFERING_ATTEMPTS

    @property
    def sentence(self) -> str:
        ahead, behind = self.ahead.label, self.behind.label
        interval = f"95% interval {self.interval[0]:+.2f} to {self.interval[1]:+.2f}"
        if self.told_apart:
            lead = f"{ahead} leads {behind} by {self.difference:.2f} points"
            return f"The data can tell these runs apart: {lead} ({interval})."
        lead = (
            "they are level" if round(self.difference, 9) == 0 else f"the first leads by {self.difference:.2f} points"
        )
        doubt = ", but too few attempts differ to rule out chance" if self.interval[0] > 0 else ""
        return f"The data cannot tell {ahead} and {behind} apart: {lead} ({interval}){doubt}."


def comparison(
    runs: Sequence[Run],
    *,
    at: Limit | None = None,
    measure: str = "any_medal",
    allow_differences: bool = False,
    pad_missing: bool = False,
) -> Document:
    runs, notes = _on_common_ground(runs, measure)
    if at:
        notes += _budget_notes(runs, at)
        runs = [cut(run, at) for run in runs]
    if not pad_missing:
        require_complete(runs)

    unlike = differences(runs)
    unfair = [(a, b) for a, b in combinations(runs, 2) if any(each.unfair for each in differences([a, b]))]
    held_back = [] if allow_differences else unfair
    pairs = [
        Pair.of(a, b, measure) for a, b in combinations(runs, 2) if not any(a is x and b is y for x, y in held_back)
    ]
    pairs.sort(key=lambda pair: -pair.difference)
    findings = [pair.sentence for pair in pairs]
    if unfair:
        names = listed([each.name for each in unlike if each.unfair], most=20)
        findings.insert(
            0,
            f"These runs differ in {names}, and are ranked all the same, as asked."
            if allow_differences
            else f"Not ranked: these runs differ in {names}. Pass --allow-differences to rank them all the same.",
        )
    if pairs and len(runs[0].grid) < FEW_COMPETITIONS:
        notes.append(f"With only {counted(len(runs[0].grid), 'competition')}, the result says little about others.")
    if len(pairs) > 1:
        notes.append(f"Each interval is 95% on its own. Among {len(pairs)} pairs, one may exclude zero by chance.")

    findings += ranking_findings(runs)

    title = MEASURES[measure] + (f" at {at}" if at else "")
    tables = [_standings(runs, measure, title, ranked=not held_back), _conditions(unlike), *_pair_tables(pairs)]
    data = {"measure": measure, "at": at, "ranked": not held_back, **sections.recomputable(runs)}
    return Document(
        "MLE-bench comparison", runs, [t for t in tables if t.rows], notes + sections.notes(runs), findings, data
    )


def _on_common_ground(runs: Sequence[Run], measure: str) -> tuple[list[Run], list[str]]:
    if measure not in MEASURES:
        raise ReportError(f"There is no measure {measure!r}. The measures are {', '.join(MEASURES)}.")
    if len(runs) < 2:
        raise ReportError(
            f"There is only one run here, {runs[0].label}: logs with the same model, scaffold and settings are seeds "
            "of one run, as are grading reports given together. Add another run or --published NAME, or use "
            "`mlebench report`."
        )
    common = set.intersection(*(set(run.grid) for run in runs))
    if not common:
        covered = "; ".join(f"{run.label}: {run.scope}" for run in runs)
        raise ReportError(f"No competition is in all of these runs ({covered}). Give fewer logs, or pick a --split.")
    left_out = sorted({name for run in runs for name in run.grid} - common)
    notes = (
        [f"Only the {len(common)} competitions in every run are compared, not {listed(left_out)}."] if left_out else []
    )
    ordered = sorted(common, key=str.lower)
    runs = [replace(run, grid={name: run.grid[name] for name in ordered}) for run in runs]
    if not all(run.has(measure) for run in runs):
        raise ReportError("These competitions have thresholds but no percentiles. Compare another --measure.")
    return runs, notes


def _budget_notes(runs: Sequence[Run], at: Limit) -> Iterator[str]:
    yield f"Each attempt counts with its last snapshot within {at}. {CUT_IS_NOT_TOLD}"
    for run in runs:
        told = [getattr(o.record.conditions.budget, at.axis) for o in run if o.record and o.record.conditions]
        if smaller := [amount for amount in told if amount is not None and amount < at.amount]:
            yield f"{run.label} was allowed only {Limit(at.axis, min(smaller))}, and counts with its final result."


def _standings(runs: Sequence[Run], measure: str, title: str, ranked: bool) -> ReportTable:
    means = {run.label: round(float(run.values(measure).mean()), 9) for run in runs}
    rows: list[Row] = [
        {
            "rank": 1 + sum(other > means[run.label] for other in means.values()),
            "run": run.label,
            "competitions": run.scope,
            "seeds": run.seeds,
            measure: rate(run, measure),
        }
        for run in (sorted(runs, key=lambda run: -means[run.label]) if ranked else runs)
    ]
    columns = {"run": "Run", "competitions": "Competitions", "seeds": "Seeds", measure: MEASURES[measure]}
    caption = "The mean ± one standard error across seeds."
    return ReportTable("standings", title, ({"rank": "Rank"} if ranked else {}) | columns, rows, caption)


def _conditions(unlike: Sequence[Difference]) -> ReportTable:
    rows = [
        {"setting": each.name, "bars_ranking": "yes" if each.unfair else "no", "run": label, "value": value}
        for each in unlike
        for label, value in each.values.items()
    ]
    columns = {"setting": "Setting", "bars_ranking": "Bars ranking", "run": "Run", "value": "Value"}
    return ReportTable("differences", "What differs between the runs", columns, rows)


def _pair_tables(pairs: Sequence[Pair]) -> list[ReportTable]:
    intervals: list[Row] = []
    drivers: list[Row] = []
    for pair in pairs:
        names = {"run": pair.ahead.label, "against": pair.behind.label}
        low, high = pair.interval
        apart = "yes" if pair.told_apart else "no"
        intervals.append({**names, "difference": pair.difference, "low": low, "high": high, "told_apart": apart})
        for name, (ours, theirs) in pair.by_competition.items():
            share = (ours - theirs) / len(pair.ahead.grid)
            drivers.append({**names, "competition_id": name, "ours": ours, "theirs": theirs, "points": share})
    both = {"run": "Run", "against": "Against"}
    return [
        ReportTable(
            "pairs",
            "Paired differences",
            both | {"difference": "Difference", "low": "95% from", "high": "to", "told_apart": "Told apart"},
            intervals,
            "In points, paired by competition. The interval is a bootstrap over competitions.",
        ),
        ReportTable(
            "competitions",
            "The competitions that make the difference",
            both | {"competition_id": "Competition", "ours": "Run's", "theirs": "Other's", "points": "Points"},
            drivers,
            "A pair's points add up to its difference.",
        ),
    ]
