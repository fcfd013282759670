"""How often `mlebench compare`'s 95% interval holds the true difference, in seeded simulations.

Run from the checkout: python -m benchmarks.coverage
"""

from mlebench_inspect.reports.analysis.statistics import DRAWS
from tests.support.coverage import WORLDS, coverage

SIZES = [(4, (3, 3)), (22, (1, 1)), (22, (3, 3)), (22, (16, 16)), (75, (1, 1)), (75, (3, 3))]

if __name__ == "__main__":
    print(f"| Competitions | Seeds | {' | '.join(WORLDS)} |")
    for competitions, seeds in SIZES:
        shares = [f"{coverage(world, competitions, seeds, trials=2000, draws=DRAWS):.1%}" for world in WORLDS]
        print(f"| {competitions} | {seeds[0]} and {seeds[1]} | {' | '.join(shares)} |", flush=True)
