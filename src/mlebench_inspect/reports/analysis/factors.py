"""The factors of a grid of runs, and the runs that show the effect of each.

### The factors of a grid

A factor is the model, the solver, a treatment, or any other setting that varies. The table `effects` names the solver's
factor `scaffold`. An effect is the mean over the pairs of runs that differ only in that factor, and is given where at
least two such pairs may be ranked.

A setting that goes with a model or a solver, such as its effort of reasoning, counts as part of it. A treatment or a
budget never does. If one changes together with the model, the factor is named after both.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from mlebench_inspect.attempts.conditions import NOT_SET, OWN_STEPS, SOLVER_SOURCE, condition_named
from mlebench_inspect.reports.runs.differences import differences
from mlebench_inspect.reports.runs.labels import short_value
from mlebench_inspect.reports.runs.run import Run

Levels = list[str]
"""A factor's value in each run."""


class Matching(NamedTuple):
    """Two levels of a factor, and the pairs of runs that have these and differ in nothing else."""

    factor: str
    levels: tuple[str, str]
    pairs: list[tuple[Run, Run]]


def matchings(runs: Sequence[Run]) -> Iterator[Matching]:
    """For each two levels of each factor. The runs must have the same competitions."""
    runs = [run for run in runs if run.scaffold]
    if not runs:
        return
    factors = _factors(runs)
    for name, levels in factors.items():
        others = [values for other, values in factors.items() if other != name]
        cells: dict[tuple[str, ...], dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
        for number, run in enumerate(runs):
            cells[tuple(values[number] for values in others)][levels[number]].append(run)
        for first, second in combinations(dict.fromkeys(levels), 2):
            # Two runs in one cell, such as a log and its export, are not one result.
            whole = [cell for cell in cells.values() if len(cell[first]) == len(cell[second]) == 1]
            yield Matching(name, (first, second), [(cell[first][0], cell[second][0]) for cell in whole])


def _factors(runs: Sequence[Run]) -> dict[str, Levels]:
    """The model, the solver, and each setting that is not simply part of one of them."""
    models = [run.model or "none" for run in runs]
    scaffolds = [run.scaffold or "" for run in runs]
    arguments: dict[str, Levels] = {}
    settings: dict[str, Levels] = {}
    of_scaffold: dict[str, Levels] = {}
    for difference in differences(runs):
        name = difference.name
        levels = [difference.values.get(run.label, NOT_SET) for run in runs]
        solver, _, argument = name.partition(".")
        if solver in scaffolds:
            # `-S` gives one argument to every solver.
            known = arguments.get(argument, levels)
            arguments[argument] = [
                new if each == solver else old for each, new, old in zip(scaffolds, levels, known, strict=True)
            ]
        elif name in (SOLVER_SOURCE, OWN_STEPS):
            of_scaffold[name] = levels
        else:
            # Such as a model's own effort of reasoning, or a solver's own image.
            is_part = _follows(levels, models) or _follows(levels, scaffolds)
            if difference.unfair or condition_named(name).is_treatment or not is_part:
                settings[name] = levels
    for name, levels in of_scaffold.items():
        if not _follows(levels, scaffolds, *arguments.values()):
            settings[name] = levels
    return _joined([("model", models), ("scaffold", scaffolds), *arguments.items(), *settings.items()])


def _follows(levels: Levels, *causes: Levels) -> bool:
    """Whether runs that agree in `causes` agree in `levels` too."""
    return len(set(zip(levels, *causes, strict=True))) == len(set(zip(*causes, strict=True)))


def _joined(factors: Sequence[tuple[str, Levels]]) -> dict[str, Levels]:
    """Those that vary. Factors that only ever change together are one, since no data can tell their effects apart."""
    together: dict[tuple[int, ...], list[tuple[str, Levels]]] = defaultdict(list)
    for name, levels in factors:
        if len(set(levels)) > 1:
            together[tuple(map(levels.index, levels))].append((name, levels))
    joined = {}
    for group in together.values():
        names, levels_of_each = zip(*group, strict=True)
        joined[" and ".join(names)] = [
            " with ".join(map(short_value, values)) for values in zip(*levels_of_each, strict=True)
        ]
    return joined
