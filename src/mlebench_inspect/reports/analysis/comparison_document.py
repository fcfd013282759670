"""The findings, notes and tables of a comparison. To add one, list a function of it in `TABLES` or `NOTES`.

### The tables of a comparison

- `standings` and `pooled`: each run's rates, with the error across seeds and with the pooled error.
- `pairs`: the `difference` in points; its interval on these competitions, `low` to `high`, and `told_apart` if that
  excludes zero; its interval on similar ones, `similar_low` to `similar_high`; the difference that the study could see,
  `detectable`; and the `more_seeds` that it would take to see the observed one.
- `effects`: the same for each factor of a grid.
- `percentile_pairs` and `percentile_effects`: the same rows in the mean percentile. With `--measure percentile` they
  are `any_medal_pairs` and `any_medal_effects`.
- `differences`: every setting in which the runs differ, and whether it bars a ranking.
- `competitions`: where each pair's difference comes from.

`more_seeds` is worked out as in `plan --detect`, from the runs' own spread, as if the observed difference were the true
one. That difference is itself uncertain, so take the figure as a rough size for a new study.
"""

from collections.abc import Callable, Iterable, Iterator

from mlebench_inspect._util.text import counted, listed
from mlebench_inspect.reports.analysis import sections
from mlebench_inspect.reports.analysis.budgets import CUT_IS_NOT_TOLD, Limit
from mlebench_inspect.reports.analysis.comparison import Comparison, Effect, Pair
from mlebench_inspect.reports.analysis.intervals import MOST_SEEDS, POWER, Interval
from mlebench_inspect.reports.analysis.leaderboard import LeaderboardRow, pooled_table
from mlebench_inspect.reports.analysis.leads import Lead
from mlebench_inspect.reports.analysis.ranking import ranking_findings
from mlebench_inspect.reports.analysis.statistics import pooled_rate, rate
from mlebench_inspect.reports.analysis.tables import Document, ReportTable, Row
from mlebench_inspect.reports.runs.run import MEASURES

FEW_COMPETITIONS = 10
_LEAD_COLUMNS = {
    "difference": "Difference",
    "low": "95% from",
    "high": "to",
    "told_apart": "Told apart",
    "similar_low": "On similar ones, from",
    "similar_high": "to",
    "detectable": "Could see",
    "more_seeds": "More seeds",
}
_LEAD_CAPTION = (
    "In points. The first interval is on these competitions, and the second on competitions like them. The last two "
    f"columns are the difference that this study could see with {POWER:.0%} power, and the seeds to add to each run to "
    "see the observed one."
)


def document(comparison: Comparison) -> Document:
    runs = comparison.runs
    tables = [table for make in TABLES for table in make(comparison)]
    notes = [note for make in NOTES for note in make(comparison)]
    return Document(
        "MLE-bench comparison",
        runs,
        tables=[table for table in tables if table.rows],
        notes=notes + sections.notes(runs),
        findings=[*_findings(comparison), *ranking_findings(runs)],
        terms=comparison.terms,
    )


def _findings(comparison: Comparison) -> Iterator[str]:
    if comparison.has_unfair_pair:
        names = listed([each.name for each in comparison.differences if each.unfair], most=20)
        if comparison.terms.ranked:
            yield f"These runs differ in {names}, and are ranked all the same, as asked."
        else:
            yield f"Not ranked: these runs differ in {names}. Pass --allow-differences to rank them all the same."
    for effect in comparison.effects:
        yield _effect_finding(effect)
    for pair in comparison.pairs:
        yield _pair_finding(pair, in_full=not comparison.effects)


def _pair_finding(pair: Pair, in_full: bool) -> str:
    lead = pair.leads[0]
    ahead = pair.ahead.label
    behind = pair.behind.label
    if lead.told_apart:
        sentences = [f"The data can tell these runs apart: {ahead} leads {behind} by {_amount(lead)}."]
    else:
        sentences = [f"The data cannot tell {ahead} and {behind} apart: {_standing(lead)}.", _what_it_takes(lead)]
    if in_full:
        sentences += _other_answers(pair.leads)
    return " ".join(sentences)


def _effect_finding(effect: Effect) -> str:
    lead = effect.leads[0]
    # Scripts select the solver's rows of `effects` by the name `scaffold`, so only this sentence has the other word.
    factor = " and ".join("solver" if name == "scaffold" else name for name in effect.factor.split(" and "))
    opening = f"The effect of {factor}, over {effect.pairs} pairs of runs:"
    ahead = f"“{effect.ahead}”"
    behind = f"“{effect.behind}”"
    if lead.told_apart:
        sentences = [opening, f"{ahead} leads {behind} by {_amount(lead)}."]
    else:
        verdict = f"the data cannot tell {ahead} and {behind} apart; {_standing(lead)}."
        sentences = [opening, verdict, _what_it_takes(lead)]
    return " ".join([*sentences, *_other_answers(effect.leads)])


def _amount(lead: Lead) -> str:
    return f"{abs(lead.points):.2f} points {_scope(lead)}"


def _scope(lead: Lead) -> str:
    return f"in {MEASURES[lead.measure].lower()} on these competitions (95% interval {_span(lead.on_these)})"


def _standing(lead: Lead) -> str:
    if lead.points == 0:
        return f"they are level {_scope(lead)}"
    return f"the first leads by {_amount(lead)}"


def _span(interval: Interval) -> str:
    return f"{interval.low:+.2f} to {interval.high:+.2f}"


def _what_it_takes(lead: Lead) -> str:
    could = "This study is too small to have seen any difference"
    if lead.detectable is not None:
        could = f"This study could have seen a difference of {lead.detectable:.1f} points"
    if lead.points == 0:
        return f"{could}. `mlebench plan --detect` gives the seeds for a smaller one."
    return f"{could}, and seeing one of {abs(lead.points):.2f} would take {_more_seeds(lead)}."


def _more_seeds(lead: Lead) -> str:
    if lead.more_seeds is None:
        return f"more than {MOST_SEEDS:,} seeds"
    return f"{counted(lead.more_seeds, 'more seed')} ({lead.seeds + lead.more_seeds} for each run)"


def _other_answers(leads: list[Lead]) -> Iterator[str]:
    """On other competitions, and in the measure that stands beside the first."""
    first, *others = leads
    if first.seeds > 1:
        yield f"On competitions like these, the interval is {_span(first.on_similar)}."
    for lead in others:
        text = f"In {MEASURES[lead.measure].lower()} the difference is {lead.points:+.2f} ({_span(lead.on_these)})"
        if lead.told_apart:
            text += ", which tells them apart"
        elif lead.points:
            text += f", which would take {_more_seeds(lead)} to see"
        yield f"{text}."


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
    effects = len(comparison.effects)
    competitions = len(comparison.runs[0].grid)
    if pairs and competitions < FEW_COMPETITIONS:
        yield f"With only {counted(competitions, 'competition')}, the result says little about others."
    if any(pair.leads[0].seeds == 1 for pair in comparison.pairs):
        yield (
            "The interval on these competitions needs two seeds of each run. Where a run has one, the wider interval "
            "on competitions like these stands in, and the seeds to add are from the public leaderboard's spread."
        )
    if pairs > 1:
        yield f"The intervals of the {pairs} pairs are widened so that all of them hold together with 95% confidence."
    if effects > 1:
        yield f"The intervals of the {effects} effects are widened in the same way, among themselves."


def _standings(comparison: Comparison) -> Iterator[ReportTable]:
    runs = comparison.runs
    measure = comparison.terms.measure
    means = {run.label: round(float(run.values(measure).mean()), 9) for run in runs}
    columns = {"run": "Run", "competitions": "Competitions", "seeds": "Seeds"}
    columns |= {each: MEASURES[each] for each in comparison.measures}
    if comparison.terms.ranked:
        runs = sorted(runs, key=lambda run: -means[run.label])
        columns = {"rank": "Rank", **columns}
    rows: list[Row] = [
        {
            "rank": 1 + sum(other > means[run.label] for other in means.values()),
            "run": run.label,
            "competitions": run.scope,
            "seeds": run.seeds,
            **{each: rate(run, each) for each in comparison.measures},
        }
        for run in runs
    ]
    title = MEASURES[measure]
    if comparison.terms.at:
        title += f" at {comparison.terms.at}"
    yield ReportTable("standings", title, columns, rows, "The mean ± one standard error across seeds.")


def _effects(comparison: Comparison) -> Iterator[ReportTable]:
    columns = {"factor": "Factor", "level": "Level", "against": "Against", "pairs": "Pairs"}
    named: list[tuple[Row, list[Lead]]] = [
        ({"factor": each.factor, "level": each.ahead, "against": each.behind, "pairs": each.pairs}, each.leads)
        for each in comparison.effects
    ]
    return _lead_tables(comparison, "effects", "The effect of each factor, pooled over the others", columns, named)


def _pairs(comparison: Comparison) -> Iterator[ReportTable]:
    named: list[tuple[Row, list[Lead]]] = [
        ({"run": pair.ahead.label, "against": pair.behind.label}, pair.leads) for pair in comparison.pairs
    ]
    return _lead_tables(comparison, "pairs", "Paired differences", {"run": "Run", "against": "Against"}, named)


def _lead_tables(
    comparison: Comparison, key: str, title: str, columns: dict[str, str], named: list[tuple[Row, list[Lead]]]
) -> Iterator[ReportTable]:
    """One for each measure, with the same rows. `named` has the cells that name a row, and its leads."""
    for number, measure in enumerate(comparison.measures):
        rows = [names | _lead_cells(leads[number]) for names, leads in named]
        heading = f"{title}: {MEASURES[measure].lower()}"
        if number == 0:
            yield ReportTable(key, heading, columns | _LEAD_COLUMNS, rows, _LEAD_CAPTION)
        else:
            yield ReportTable(f"{measure}_{key}", heading, columns | _LEAD_COLUMNS, rows)


def _lead_cells(lead: Lead) -> Row:
    return {
        "difference": lead.points,
        "low": lead.on_these.low,
        "high": lead.on_these.high,
        "told_apart": "yes" if lead.told_apart else "no",
        "similar_low": lead.on_similar.low,
        "similar_high": lead.on_similar.high,
        "detectable": lead.detectable,
        "more_seeds": lead.more_seeds,
    }


def _pooled_errors(comparison: Comparison) -> Iterator[ReportTable]:
    columns = {each: MEASURES[each] for each in comparison.measures}
    rows = []
    for run in comparison.runs:
        if run.seeds > 1:
            rates = {each: pooled_rate(run, each) for each in columns}
            rows.append(LeaderboardRow(run, {each: found for each, found in rates.items() if found}))
    yield pooled_table(rows, columns)


def _differences(comparison: Comparison) -> Iterator[ReportTable]:
    rows: list[Row] = [
        {"setting": each.name, "bars_ranking": "yes" if each.unfair else "no", "run": label, "value": value}
        for each in comparison.differences
        for label, value in each.values.items()
    ]
    columns = {"setting": "Setting", "bars_ranking": "Bars ranking", "run": "Run", "value": "Value"}
    yield ReportTable("differences", "What differs between the runs", columns, rows)


def _competitions(comparison: Comparison) -> Iterator[ReportTable]:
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
    yield ReportTable("competitions", "The competitions that make the difference", columns, rows, caption)


TABLES: list[Callable[[Comparison], Iterable[ReportTable]]] = [
    _standings,
    _effects,
    _pairs,
    _pooled_errors,
    _differences,
    _competitions,
]
NOTES: list[Callable[[Comparison], Iterable[str]]] = [_coverage_notes, _budget_notes, _interval_notes]
