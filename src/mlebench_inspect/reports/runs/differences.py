"""How the conditions of runs differ, and which differences make a ranking unfair."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mlebench_inspect._util.text import listed
from mlebench_inspect.reports.runs.pooling import DATA_CONDITIONS, WEIGHTS
from mlebench_inspect.reports.runs.run import NOT_SET, Outcome, Run

_UNFAIR = {
    *DATA_CONDITIONS,
    *("tokens counted", "hardware", "unenforced limits", "network", "isolated", "edition", "task version", WEIGHTS),
}
# Each of these only repeats a condition, to tell runs apart.
_REPEATS = {"obfuscated", "data", "bundle"}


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
    one_scaffold = len({run.scaffold for run in runs}) == 1
    conditions = {name for run in known for outcome in run for name in outcome.conditions}
    for name in sorted(conditions.union(*(run.settings for run in runs)) - _REPEATS):
        # A step of one scaffold is not a step of another, so their own defaults are part of the agent.
        unfair = (
            name in _UNFAIR
            or (name in conditions and name.endswith(" limit"))
            or (name == "scaffold's steps" and one_scaffold)
        )
        if name in conditions and name != "edition":
            values = _by_competition(known, name)
        else:
            scaffold = name.partition(".")[0]
            concerned = [run for run in runs if run.scaffold == scaffold] or (runs if name == "edition" else known)
            values = {run.label: run.settings.get(name, NOT_SET) for run in concerned}
        if len(set(values.values())) > 1:
            found.append(Difference(name, values, unfair))
    return sorted(found, key=lambda each: not each.unfair)


def recorded_values(outcomes: Iterable[Outcome], name: str) -> set[str]:
    """The values of a condition among attempts. A gap has no say, nor has a record from before the condition was."""
    values = {each.conditions.get(name, NOT_SET) for each in outcomes if not each.is_gap}
    return values - {NOT_SET} if name in (WEIGHTS, "medal thresholds") else values


def _by_competition(runs: Sequence[Run], name: str) -> dict[str, str]:
    """Each run's value, in the competitions where the runs disagree."""
    differing: dict[str, dict[str, str]] = {}
    for competition in runs[0].grid:
        seen = {run.label: " | ".join(sorted(recorded_values(run.grid[competition], name))) for run in runs}
        if len(set(seen.values()) - {""}) > 1:
            differing[competition] = seen
    if not differing:
        return {}
    values = {}
    for run in runs:
        own = {competition: seen[run.label] for competition, seen in differing.items() if seen[run.label]}
        if name not in DATA_CONDITIONS and len(set(own.values())) == 1:
            values[run.label] = next(iter(own.values()))
        else:
            values[run.label] = listed([f"{value} in {competition}" for competition, value in own.items()], most=82)
    return values
