"""Which seed of its run each attempt is."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from mlebench_inspect._util.text import counted, listed
from mlebench_inspect.reports.runs.run import Outcome

Grid = dict[str, tuple[Outcome, ...]]
RENUMBERED = "Seeds are renumbered: a competition's n-th attempt counts as its n-th seed."
"""The note of a run with `--merge first_seed`. Bundles hold it, and `check` knows it."""


def seed_grid(launches: Sequence[Sequence[Outcome]], keep: int | None = None) -> tuple[Grid, list[str]]:
    """Competitions × seeds from the outcomes of each launch, oldest launch first, and notes on how they were placed.

    An attempt is the seed that it was launched as, so the order of shards does not matter. Only a repeat, which is a
    seed launched again, is placed by the order of launch: it fills a gap, or becomes a further seed.
    """
    placed, repeats, made_up = _first_attempts(launches)
    numbers = sorted({seed for by_seed in placed.values() for seed in by_seed})
    notes = [f"The seeds are {listed(list(map(str, numbers)), most=12)}."] if numbers[-1] > len(numbers) else []
    attempts = [[*placed[name].values(), *repeats[name]] for name in placed]
    # Repeats of only some competitions add no seed as long as these have gaps to fill.
    count = max(min(map(len, attempts)), *(sum(not each.is_gap for each in found) for found in attempts))
    numbers += range(numbers[-1] + 1, numbers[-1] + 1 + count - len(numbers))

    set_aside = defaultdict(list)
    for outcome in (each for outcomes in launches for each in outcomes if each.is_gap and each.earlier_draws):
        set_aside[outcome.competition.id].append(outcome)

    grid = {}
    for name in sorted(placed, key=str.lower):
        by_seed = placed[name]
        vacant = [seed for seed in numbers if seed not in by_seed]
        by_seed.update(zip(vacant, repeats[name], strict=False))
        made_up += _fill_gaps(by_seed, repeats[name][len(vacant) :])
        _keep_draws(by_seed, set_aside[name])
        # Only a graded attempt knows the thresholds of a competition outside the catalog.
        competition = max((each.competition for each in by_seed.values()), key=lambda each: bool(each.leaderboard))
        grid[name] = tuple(
            replace(by_seed.get(seed) or Outcome(competition, None), seed=seed, competition=competition)
            for seed in numbers[:keep]
        )
    if made_up:
        notes.append(f"A later launch made up for {counted(made_up, 'attempt')} that had no result.")
    if keep is not None and keep < len(numbers):
        notes.append(f"Only the first {keep} of {len(numbers)} seeds are counted.")
    return grid, notes


def in_order_given(launches: Sequence[Sequence[Outcome]]) -> list[list[Outcome]]:
    """For attempts without seeds of their own: a competition's n-th attempt becomes its n-th seed."""
    seen: Counter[str] = Counter()

    def numbered(outcome: Outcome) -> Outcome:
        seen[outcome.competition.id] += 1
        return replace(outcome, seed=seen[outcome.competition.id])

    return [list(map(numbered, outcomes)) for outcomes in launches]


def _first_attempts(
    launches: Sequence[Sequence[Outcome]],
) -> tuple[dict[str, dict[int, Outcome]], dict[str, list[Outcome]], int]:
    """For each competition its first attempt at each seed and its repeats, and how many gaps were launched again."""
    placed: dict[str, dict[int, Outcome]] = defaultdict(dict)
    repeats: dict[str, list[tuple[int, Outcome]]] = defaultdict(list)
    times: Counter[tuple[str, int]] = Counter()
    made_up = 0
    for outcomes in launches:
        earlier = [placed[each.competition.id].get(each.seed) for each in outcomes]
        only_gaps = all(first is None or first.is_gap for first in earlier)
        for outcome, first in zip(outcomes, earlier, strict=True):
            name = outcome.competition.id
            if first is None:
                placed[name][outcome.seed] = outcome
            elif not only_gaps:
                times[name, outcome.seed] += 1
                repeats[name].append((times[name, outcome.seed], outcome))
            elif not outcome.is_gap:
                placed[name][outcome.seed] = outcome
                made_up += 1
    ordered = {name: sorted(repeats[name], key=lambda each: (each[0], each[1].seed)) for name in placed}
    return placed, {name: [outcome for _, outcome in found] for name, found in ordered.items()}, made_up


def _keep_draws(by_seed: dict[int, Outcome], gaps: Sequence[Outcome]) -> None:
    """Where another launch has made up for a gap, the draws that were set aside go with the result of that seed."""
    dropped = [gap for gap in gaps if not any(gap is each for each in by_seed.values())]
    for gap in reversed(dropped):
        result = by_seed[gap.seed]
        by_seed[gap.seed] = replace(result, earlier_draws=gap.earlier_draws + result.earlier_draws)


def _fill_gaps(by_seed: dict[int, Outcome], spares: Sequence[Outcome]) -> int:
    """Each spare with a result takes the gap of its own seed, or else the first one. Returns how many did."""
    gaps = {seed for seed, outcome in by_seed.items() if outcome.is_gap}
    results = sorted((spare for spare in spares if not spare.is_gap), key=lambda spare: spare.seed not in gaps)
    for spare in results:
        seed = spare.seed if spare.seed in gaps else min(gaps)
        by_seed[seed] = spare
        gaps.remove(seed)
    return len(results)
