"""A run's row of the leaderboard: in a report, and as a bundle claims it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypedDict

from mlebench_inspect.benchmark import catalog
from mlebench_inspect.reports.analysis.statistics import Estimate, rate
from mlebench_inspect.reports.analysis.tables import ReportTable, Row
from mlebench_inspect.reports.runs.run import COMPLEXITIES, MEASURES, Run

SPLIT_COLUMNS = {"low": "Low", "medium": "Medium", "high": "High", "all": "All"}


@dataclass(frozen=True)
class LeaderboardRow:
    run: Run
    any_medal: Mapping[str, Estimate]
    """For each key of `SPLIT_COLUMNS` on which the run has a rate."""
    percentile: Estimate | None

    @classmethod
    def of(cls, run: Run) -> "LeaderboardRow":
        return cls(run, _by_split(run), rate(run, "percentile"))

    @property
    def matches_published(self) -> bool:
        """Whether some rate of it is on the same competitions and data as the public leaderboard's."""
        has_whole_split = any(not each.subset for each in self.any_medal.values())
        return self.run.suite == "benchmark" and self.run.edition == "default" and has_whole_split


def splits_in(rows: Sequence[LeaderboardRow]) -> list[str]:
    return [split for split in SPLIT_COLUMNS if any(split in row.any_medal for row in rows)]


def leaderboard(runs: Sequence[Run]) -> ReportTable:
    rows = [LeaderboardRow.of(run) for run in runs]
    columns = {"run": "Run", "competitions": "Competitions", "seeds": "Seeds"}
    columns |= {split: SPLIT_COLUMNS[split] for split in splits_in(rows)}
    caption = "Per cent of attempts with any medal"
    if any(row.percentile for row in rows):
        columns["percentile"] = MEASURES["percentile"]
        caption += ", and the attempts' mean percentile on their competitions' leaderboards, which is less noisy"
    caption += ": the mean ± one standard error across seeds."
    if any(run.gaps for run in runs):
        caption += " Gaps are counted as failures."
    return ReportTable("leaderboard", "Leaderboard", columns, [_cells(row) for row in rows], caption)


class ClaimedRate(TypedDict):
    mean: float
    standard_error: float | None


def claimed_row(run: Run) -> dict[str, ClaimedRate | str | int]:
    """The run's row with the paper's columns, as a bundle stores it."""
    row = LeaderboardRow.of(run)
    rates = {"percentile": row.percentile, **row.any_medal}
    rates |= {measure: rate(run, measure) for measure in MEASURES}
    claim: dict[str, ClaimedRate | str | int] = {"competitions": run.scope, "seeds": run.seeds}
    for name, estimate in rates.items():
        if estimate:
            claim[name] = ClaimedRate(mean=estimate.mean, standard_error=estimate.standard_error)
    return claim


def _cells(row: LeaderboardRow) -> Row:
    run = row.run
    return {
        "run": run.label,
        "competitions": run.scope,
        "seeds": run.seeds,
        **row.any_medal,
        "percentile": row.percentile,
    }


def _by_split(run: Run) -> dict[str, Estimate]:
    if run.suite == "benchmark":
        rates = {complexity: _rate_of_split(run, complexity) for complexity in COMPLEXITIES}
        # A run on Lite alone has a rate on Low, and none on All.
        if sum(each is not None for each in rates.values()) > 1:
            rates["all"] = _rate_of_split(run, "full")
    else:
        rates = {"all": rate(run)}
    return {split: estimate for split, estimate in rates.items() if estimate}


def _rate_of_split(run: Run, split: str) -> Estimate | None:
    ids = catalog.split(split)
    part = run.only(ids)
    estimate = rate(part)
    if estimate and len(part.grid) < len(ids):
        return replace(estimate, subset=f"{len(part.grid)} of {len(ids)}")
    return estimate
