"""How often the intervals of `mlebench compare` hold their truths, and whether `plan --detect` reaches its power.

Run from the checkout: python -m perf.coverage [GRADING_REPORTS]

With a folder of grading reports of one run on all 75, its seeds are resampled too. The manual's figures use the three
reports of Famou-Agent. Each cell is 4,000 seeded studies, so its standard error is about 0.3 points for coverage and
0.7 for power. Made-up agents meet competitions of varying difficulty, and each suits some better than others.
Resampled agents draw each result from the entry's seeds, and are set against themselves, as they are or with five
points lost by chance. With a pilot, the number of seeds is the median of 1,000 studies.
"""

import sys
from itertools import product

from mlebench_inspect.benchmark import catalog
from mlebench_inspect.reports.analysis.spreads import Forecast
from mlebench_inspect.reports.read.load import load_runs
from tests.support import coverage

TRIALS = 4000
SEEDS = (2, 3, 4, 8, 16)
POINTS = 5
SPLITS = {split: catalog.split(split) for split in ("lite", "full")}


def resampled(run, ids, measure):
    results = run.only(ids).values(measure)
    return {"level": coverage.World(results, results), "with a loss": coverage.with_loss(results, POINTS)}


def print_coverage(run):
    print("| Agents | Competitions | On these | On similar ones |")
    for ids in SPLITS.values():
        worlds = dict(coverage.made_up_worlds())
        for measure in ("any_medal", "percentile") if run else ():
            worlds |= {f"resampled {measure}, {name}": each for name, each in resampled(run, ids, measure).items()}
        for name, world in worlds.items():
            cells = []
            for share in (coverage.coverage_on_these, coverage.coverage_on_similar):
                shares = [share(world, len(ids), seeds, TRIALS) for seeds in SEEDS]
                cells.append(f"{min(shares):.1%} to {max(shares):.1%}")
            print(f"| {name} | {len(ids)} | {' | '.join(cells)} |", flush=True)


def worlds_that_differ(run, ids, measure):
    yield "like the leaderboard's", coverage.as_published(ids, measure, POINTS, open_share=0.3)
    if measure == "any_medal":
        yield "like the leaderboard's, all luck in a few", coverage.as_published(ids, measure, POINTS, open_share=0)
    if run:
        yield "resampled", resampled(run, ids, measure)["with a loss"]
    made_up = coverage.made_up_worlds()["medals, level" if measure == "any_medal" else "percentile, level"]
    yield "made up", coverage.with_loss(made_up.first[: len(ids)], POINTS)


def print_power(run):
    print("| Agents | Competitions | No pilot | Its larger figure | A pilot of 2 seeds | Of 3 |")
    for measure, ids in product(("any_medal", "percentile"), SPLITS.values()):
        forecast = Forecast.of(ids, measure)
        planned = [forecast.seeds_to_detect(POINTS), forecast.design(POINTS).seeds_to_detect(POINTS)]
        for name, world in worlds_that_differ(run, ids, measure):
            results = [(coverage.power(world, seeds, TRIALS), seeds) for seeds in planned]
            results += [coverage.power_after_pilot(world, ids, measure, pilot, TRIALS // 4) for pilot in (2, 3)]
            cells = [f"{seen:.0%} ({seeds:g})" for seen, seeds in results]
            print(f"| {measure}, {name} | {len(ids)} | {' | '.join(cells)} |", flush=True)
    if run:
        world = resampled(run, SPLITS["full"], "any_medal")["with a loss"]
        print(f"A loss of {POINTS} medal points on all 75, with 4 seeds: {coverage.power(world, 4, TRIALS):.1%}")


if __name__ == "__main__":
    (run,) = load_runs(sys.argv[1]) if sys.argv[1:] else [None]
    print_coverage(run)
    print_power(run)
