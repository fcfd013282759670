"""The tables and notes of a report. To add one, write a function of the runs and list it in `TABLES` or `NOTES`.

### The tables of a report

These are the keys in JSON, in CSV and in `report_dfs`. A table with no rows is left out.

- `leaderboard`: any medal on Lite (the column `low`), Medium, High and all, and the mean percentile over the run's
  competitions. A run on Lite alone has no rate on all.
- `pooled`: the same rates with the error pooled over competitions, for runs of two seeds or more.
- `best`: what was handed in, beside each attempt's graded snapshot or node with the best test score.
- `validation`: how well validation scores tracked test scores.
- `rates`: the paper's seven columns, and the mean percentile, in which an attempt with no score counts 0.
- `statuses`: the attempts that were planned, `graded`, `invalid`, `no_submission`, `error` and `missing`.
- `failures`: why attempts and steps failed.
- `without_leaks`: any medal without the competitions whose labels could be reached in the run's sandboxes or can be
  looked up.
- `without_flagged`, `audits` and `flags`: any medal where a flagged attempt stays in the denominator with no medal; the
  numbers of flagged, unknown, clean and unaudited attempts; and the flags to review.
- `familiarity`: the correlation of familiarity with performance, if a `familiarity` log is among the paths.
- `spending`: tokens, hours, the model's cost, and the cost of a medal. A note says where the prices of long prompts
  leave the cost in doubt.
- `pass_at_k`: the chance that at least one of k seeds wins a medal. For c medals in n seeds it is
  1 − C(n − c, k) / C(n, k), averaged over competitions.
- `by_category` and `by_year`: any medal by the competition's category, and by the year in which it ended.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from mlebench_inspect._util.text import counted, listed
from mlebench_inspect.attempts.conditions import (
    DESCRIPTION,
    ISOLATED,
    LEAK,
    OPEN,
    PLUGIN,
    SOLVER_SOURCE,
    VERIFIED,
    Scope,
    condition_named,
)
from mlebench_inspect.attempts.failures import main_cause, step_failures
from mlebench_inspect.models.counts import LONG_PROMPT, TIERS_ADVICE
from mlebench_inspect.reports.analysis import audits, familiarity
from mlebench_inspect.reports.analysis.budgets import cost, with_best_files
from mlebench_inspect.reports.analysis.draws import draws_and_resumptions
from mlebench_inspect.reports.analysis.leaderboard import leaderboard, with_pooled_errors
from mlebench_inspect.reports.analysis.nodes import validation_against_test
from mlebench_inspect.reports.analysis.ranking import ranking_findings
from mlebench_inspect.reports.analysis.statistics import pass_at_k, rate
from mlebench_inspect.reports.analysis.tables import Document, ReportTable, Row
from mlebench_inspect.reports.read.gaps import is_going_on
from mlebench_inspect.reports.runs.differences import recorded_values
from mlebench_inspect.reports.runs.run import MEASURES, STATUSES, CompetitionFacts, Outcome, Run

RUN = {"run": "Run"}
MOST_CAUSES = 20
_LEADERBOARD_SPLITS = ("lite", "medium", "high", "full")
_SUITE_NOTES = {
    "dev": "Dev competitions are not among MLE-bench's 75.",
    "practice": "Practice competitions are not part of MLE-bench. Their medals are from a pool of models, not human.",
    "custom": "Custom competitions are not part of MLE-bench. Their medal tables are their own, and may not be human.",
}


def report(runs: Sequence[Run]) -> Document:
    tables = [make(runs) for make in TABLES]
    return Document(
        "MLE-bench report", runs, [table for table in tables if table.rows], notes(runs), ranking_findings(runs)
    )


def notes(runs: Sequence[Run]) -> list[str]:
    """Each note once, with the runs that it is about."""
    about: dict[str, list[str]] = {}
    for run in runs:
        for make in NOTES:
            for note in make(run):
                about.setdefault(note, []).append(run.label)
    return [note if len(labels) == len(runs) else f"{'; '.join(labels)}: {note}" for note, labels in about.items()]


def handed_in_and_best(runs: Sequence[Run]) -> ReportTable:
    rows: list[Row] = []
    for run in runs:
        if not any(outcome.record for outcome in run):
            continue
        best = with_best_files(run)
        rows.append(
            {
                "run": run.label,
                "any_medal": rate(run),
                "best_any_medal": rate(best),
                "percentile": rate(run, "percentile"),
                "best_percentile": rate(best, "percentile"),
            }
        )
    columns = {"any_medal": "Any medal, handed in", "best_any_medal": "Any medal, best made"}
    if any(row["percentile"] for row in rows):
        columns |= {"percentile": "Percentile, handed in", "best_percentile": "Percentile, best made"}
    caption = (
        "The best that an attempt made is its graded snapshot or node with the best test score, which the agent never "
        "saw. It shows what choosing the file cost, and is not a result."
    )
    return ReportTable("best", "Handed in, and the best that it made", RUN | columns, rows, caption)


def paper_columns(runs: Sequence[Run]) -> ReportTable:
    rows: list[Row] = [{"run": run.label, **{measure: rate(run, measure) for measure in MEASURES}} for run in runs]
    caption = "Over each run's competitions. Only the best medal counts, and an attempt with no score has percentile 0."
    return ReportTable("rates", "The paper's columns", RUN | MEASURES, rows, caption)


def statuses(runs: Sequence[Run]) -> ReportTable:
    rows: list[Row] = []
    for run in runs:
        counts = Counter(outcome.status for outcome in run)
        rows.append({"run": run.label, "planned": counts.total(), **{status: counts[status] for status in STATUSES}})
    columns = {status: status.replace("_", " ").capitalize() for status in ("planned", *STATUSES)}
    return ReportTable("statuses", "Attempts by status", RUN | columns, rows)


def failures(runs: Sequence[Run]) -> ReportTable:
    rows: list[Row] = []
    for run in runs:
        records = [outcome.record for outcome in run if outcome.record]
        lost = Counter(filter(None, map(main_cause, records)))
        steps = Counter[str]()
        attempts = Counter[str]()
        for record in records:
            failed = step_failures(record)
            steps.update(failed)
            attempts.update(failed.keys())
        causes = sorted({*lost, *steps}, key=lambda cause: (-lost[cause], -steps[cause], cause))[:MOST_CAUSES]
        rows += [
            {"run": run.label, "cause": cause, "lost": lost[cause], "steps": steps[cause], "attempts": attempts[cause]}
            for cause in causes
        ]
    columns = {"cause": "Cause", "lost": "Attempts lost", "steps": "Failed steps", "attempts": "In attempts"}
    caption = (
        "From what the harness saw, with no model. An attempt is lost if it has no valid submission, and is counted "
        f"under its main cause. At most {MOST_CAUSES} causes are shown for a run."
    )
    return ReportTable("failures", "Why attempts and steps failed", RUN | columns, rows, caption)


def passes(runs: Sequence[Run]) -> ReportTable:
    rows: list[Row] = []
    for run in runs:
        medals = run.values()
        rows += [
            {"run": run.label, "k": f"pass@{k}", "any_medal": pass_at_k(medals, k)} for k in range(1, run.seeds + 1)
        ]
    caption = "The chance that at least one of k seeds wins a medal. The paper stops at half the number of seeds."
    return ReportTable("pass_at_k", "pass@k", RUN | {"k": "k", "any_medal": "Any medal"}, rows, caption)


def by_category(runs: Sequence[Run]) -> ReportTable:
    return _breakdown(runs, "category", lambda competition: competition.category)


def by_year(runs: Sequence[Run]) -> ReportTable:
    dated = [run for run in runs if any(competition.year for competition in run.competitions)]
    return _breakdown(dated, "year", lambda competition: str(competition.year or "Unknown"))


def _breakdown(runs: Sequence[Run], key: str, group: Callable[[CompetitionFacts], str]) -> ReportTable:
    rows: list[Row] = []
    for run in runs:
        for name in sorted(set(map(group, run.competitions))):
            part = run.only({each.id for each in run.competitions if group(each) == name})
            rows.append({"run": run.label, key: name, "competitions": len(part.grid), "any_medal": rate(part)})
    columns = RUN | {key: key.title(), "competitions": "Competitions", "any_medal": "Any medal"}
    return ReportTable(f"by_{key}", f"By {key}", columns, rows)


def without_leaks(runs: Sequence[Run]) -> ReportTable:
    rows: list[Row] = []
    leaks = set()
    for run in runs:
        if run.suite in ("benchmark", "dev"):
            leaky = {name for name in run.grid if _leaks(run, name)}
            clean = run.only(run.grid.keys() - leaky)
            leaks |= leaky
            counts = {"left_out": len(leaky), "competitions": len(clean.grid)}
            rows.append({"run": run.label, "with_leaks": rate(run), **counts, "any_medal": rate(clean)})
    columns = {"with_leaks": "With them", "left_out": "Left out", "competitions": "Kept", "any_medal": "Without them"}
    caption = f"Any medal. Labels leak or can be looked up in: {', '.join(sorted(leaks)) or 'none of these'}."
    return ReportTable("without_leaks", "Without competitions that have known leaks", RUN | columns, rows, caption)


def _leaks(run: Run, competition_id: str) -> bool:
    from mlebench_inspect.competitions.registry import competition  # Brings in pandas, which nothing else here needs.

    states = {outcome.conditions.get(LEAK, OPEN) for outcome in run.grid[competition_id] if not outcome.is_gap}
    hidden = bool(states) and OPEN not in states
    return bool(competition(competition_id, run.edition).leaks(hidden))


def spending(runs: Sequence[Run]) -> ReportTable:
    rows: list[Row] = []
    for run in runs:
        spent = [outcome.record.spent for outcome in run if outcome.record]
        if not spent:
            continue
        prices = list(map(cost, spent))
        usd = None if None in prices else float(sum(filter(None, prices)))
        medals = sum(outcome.medal is not None for outcome in run)
        rows.append(
            {
                "run": run.label,
                "input_tokens": sum(each.input_tokens for each in spent),
                "output_tokens": sum(each.output_tokens for each in spent),
                "hours": sum(each.seconds for each in spent) / 3600,
                "usd": usd,
                "medals": medals,
                "usd_per_medal": usd / medals if usd is not None and medals else None,
            }
        )
    columns = {"input_tokens": "Input tokens", "output_tokens": "Output tokens", "hours": "Hours", "usd": "Cost (USD)"}
    columns |= {"medals": "Medals", "usd_per_medal": "USD per medal"}
    caption = "Totals over the counted attempts of all seeds. Cost is the model's alone, and unknown without its price."
    return ReportTable("spending", "Tokens, cost and hours", RUN | columns, rows, caption)


def _model_notes(run: Run) -> Iterator[str]:
    calls = [outcome.record.model_calls.values() for outcome in run if outcome.record]
    estimated = sum(any(each.estimated for each in models) for models in calls)
    if estimated:
        yield f"Tokens and cost are estimates in {counted(estimated, 'attempt')}, where the server reported no usage."
    flawed = sum(any(each.many_flawed for each in models) for models in calls)
    if flawed:
        yield f"Many replies were cut off, refused or unreadable in {counted(flawed, 'attempt')}. Check --max-tokens."


def cost_notes(run: Run) -> Iterator[str]:
    """Where the tiers of a price leave the run's cost in doubt."""
    calls = [outcome.record.model_calls.values() for outcome in run if outcome.record]
    flat = sum(any(each.long_at_flat_price for each in models) for models in calls)
    if flat:
        yield (
            f"The cost may be too low in {counted(flat, 'attempt')} with prompts of more than {LONG_PROMPT:,} tokens, "
            f"for which some makers charge more. {TIERS_ADVICE}"
        )
    unknown = sum(outcome.unknown_tiers for outcome in run)
    if unknown:
        yield (
            f"The cost is approximate in {counted(unknown, 'attempt')}, where the record does not show the tier of "
            "every request. A request of unknown length has the base price, and one near a threshold the tier's."
        )


def _coverage_notes(run: Run) -> Iterator[str]:
    gaps = run.gaps
    if gaps:
        seeds = listed([str(seed) for seed in sorted({gap.seed for gap in gaps})])
        note = (
            f"Padded: {len(gaps)} of {len(run.grid) * run.seeds} planned attempts have no result (seeds: {seeds}) "
            "and are counted as failures."
        )
        if is_going_on(run):
            note += " The run is still running."
        yield note
    if run.suite == "benchmark" and not run.published and run.scope.split()[0] not in _LEADERBOARD_SPLITS:
        covered = f"a {run.scope}" if run.scope.startswith("subset") else run.scope
        yield (
            f"This run covers {covered}, which is not one of the leaderboard's splits. Only --published gives an "
            "entry's rate on the same competitions."
        )
    if run.suite in _SUITE_NOTES:
        yield _SUITE_NOTES[run.suite]
    plugins = sorted({each.conditions[PLUGIN] for each in run if PLUGIN in each.conditions})
    if plugins:
        yield f"Competitions from plug-ins: {listed(plugins)}."
    pooled = {each.competition.id for each in run if each.record and each.record.medal_source == "model pool"}
    if pooled and run.suite == "custom":
        yield f"The medals of {listed(sorted(pooled))} are from a pool of models, not human."
    if run.edition != "default":
        yield f"The {run.edition} edition has other data, so its rates cannot be set beside the leaderboard's."
    yield from run.notes


def _condition_notes(run: Run) -> Iterator[str]:
    by_competition = [[outcome for outcome in seeds if not outcome.is_gap] for seeds in run.grid.values()]
    finished = [outcome for seeds in by_competition for outcome in seeds]

    def where(condition: str, value: str) -> list[str]:
        return sorted({each.competition.id for each in finished if each.conditions.get(condition) == value})

    if where(ISOLATED, "no"):
        yield "The agent ran without isolation, so it could have read the answers."
    if run.open_leaks:
        yield f"A known leak was open, so the agent could have read the answers, in {listed(run.open_leaks, most=30)}."
    outdated = sorted({each.competition.id for each in finished if _has_outdated_percentile(each)})
    if outdated:
        yield (
            f"In {listed(outdated)}, an earlier release gave a percentile above 0 to a score that is no better than "
            "the worst team's. `mlebench regrade` corrects that in logs."
        )
    unverified = where(VERIFIED, "no")
    if unverified:
        yield f"The data was not verified for {listed(unverified)}."
    briefs = where(DESCRIPTION, "brief")
    if briefs and run.suite in ("benchmark", "dev"):
        yield f"The agent read our brief, not Kaggle's description, in {counted(len(briefs), 'competition')}."
    for name in sorted({name for outcome in finished for name in outcome.conditions}):
        groups = by_competition if condition_named(name).scope is Scope.COMPETITION else [finished]
        if any(len(recorded_values(group, name)) > 1 for group in groups):
            yield f"The attempts differ in: {name}."
    # Attempts have had no cache since the release that began to record the solver's source.
    if "cache" in run.settings and run.seeds > 1 and any(SOLVER_SOURCE not in each.conditions for each in finished):
        yield "An earlier release ran this with Inspect's cache, so a seed may only replay another."
    changed = Counter(label for each in finished if each.record for label in each.record.changed_conditions)
    for label, attempts in changed.items():
        yield f"The {label} changed before {counted(attempts, 'attempt')} resumed. The later one stands for each."


def _has_outdated_percentile(outcome: Outcome) -> bool:
    board = outcome.competition.leaderboard
    return bool(outcome.placement.percentile and board and board.is_last(outcome.score))


TABLES: list[Callable[[Sequence[Run]], ReportTable]] = [
    leaderboard,
    with_pooled_errors,
    handed_in_and_best,
    validation_against_test,
    paper_columns,
    statuses,
    failures,
    without_leaks,
    audits.rates,
    audits.verdicts,
    audits.for_review,
    familiarity.correlations,
    spending,
    passes,
    by_category,
    by_year,
]
NOTES: list[Callable[[Run], Iterable[str]]] = [
    _coverage_notes,
    draws_and_resumptions,
    _condition_notes,
    _model_notes,
    cost_notes,
    audits.notes,
    familiarity.notes,
]
