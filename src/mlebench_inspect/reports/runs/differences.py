"""How the conditions of runs differ, and which differences make a ranking unfair.

### Differences that bar a ranking

Without `--allow-differences`, two runs are neither ranked nor paired if they differ in budget, hardware, unenforced
limits, network, web tools, isolation, pretrained weights, the task's version or the edition, or in a competition's
data, hidden leak, description, version, plug-in or medal thresholds. `--at` does not change that. The reference's
grading reports record none of these, so they need the option too.

Differences in the model, the solver, a treatment, the sandbox or the image are named, and bar nothing. Nor do the step
limits that two different solvers set for themselves.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mlebench_inspect._util.text import listed
from mlebench_inspect.attempts.conditions import (
    EDITION,
    NOT_SET,
    OWN_STEPS,
    SOLVER_SOURCE,
    Scope,
    condition_named,
    is_in_table,
)
from mlebench_inspect.reports.runs.run import Outcome, Run

_MARKS = {"data", "bundle", "export"}
"""Settings that a report adds only to tell runs apart."""


@dataclass(frozen=True)
class Difference:
    name: str
    values: dict[str, str]
    """By the run's label."""
    unfair: bool
    """A difference in budget, hardware, network or data, as against one in the agent, which is what is compared."""


def differences(runs: Sequence[Run]) -> list[Difference]:
    """The runs must have the same competitions."""
    known = [run for run in runs if any(outcome.conditions for outcome in run)]
    found = []
    if len(known) < len(runs):
        values = {run.label: "recorded" if any(run is each for each in known) else "not recorded" for run in runs}
        found.append(Difference("what is known of their budget, hardware, network and data", values, unfair=True))
    scaffolds = {run.scaffold for run in runs}
    conditions = {name for run in known for outcome in run for name in outcome.conditions}
    for name in sorted(conditions.union(*(run.settings for run in runs)) - _MARKS):
        condition = condition_named(name)
        if condition.repeats_another or (name == SOLVER_SOURCE and len(scaffolds) == len(runs)):
            continue
        # Any other setting is from the log's header, and is part of the agent.
        is_condition = name in conditions or is_in_table(name)
        unfair = is_condition and condition.bars_ranking
        if name == OWN_STEPS:
            unfair = len(scaffolds) == 1
        if name in conditions and name != EDITION:
            values = _by_competition(known, name)
        else:
            scaffold = name.partition(".")[0]
            concerned = [run for run in runs if run.scaffold == scaffold] or (runs if name == EDITION else known)
            values = {run.label: run.settings.get(name, NOT_SET) for run in concerned}
        if len(set(values.values())) > 1:
            found.append(Difference(name, values, unfair))
    return sorted(found, key=lambda each: not each.unfair)


def recorded_values(outcomes: Iterable[Outcome], name: str) -> set[str]:
    """The values of a condition among attempts. A gap has no say, nor has a record from before the condition was."""
    values = {each.conditions.get(name, NOT_SET) for each in outcomes if not each.is_gap}
    return values - {NOT_SET} if condition_named(name).unknown_if_absent else values


def _by_competition(runs: Sequence[Run], name: str) -> dict[str, str]:
    """Each run's value, in the competitions where the runs disagree."""
    differing: dict[str, dict[str, str]] = {}
    for competition in runs[0].grid:
        seen = {run.label: " | ".join(sorted(recorded_values(run.grid[competition], name))) for run in runs}
        if len(set(seen.values()) - {""}) > 1:
            differing[competition] = seen
    if not differing:
        return {}
    condition = condition_named(name)
    is_data = condition.scope is Scope.COMPETITION and condition.separates
    values = {}
    for run in runs:
        own = {competition: seen[run.label] for competition, seen in differing.items() if seen[run.label]}
        if not is_data and len(set(own.values())) == 1:
            values[run.label] = next(iter(own.values()))
        else:
            values[run.label] = listed([f"{value} in {competition}" for competition, value in own.items()], most=82)
    return values
