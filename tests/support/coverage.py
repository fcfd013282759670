"""How often the comparison's interval holds the true difference, in simulated benchmarks."""

import numpy as np
from scipy.special import expit

from mlebench_inspect.reports.analysis.statistics import paired_interval

# On the logit scale: how hard the usual competition is, how much competitions vary, and the first agent's lead.
WORLDS = {"level": (-1, 3, 0), "apart": (-1, 3, 1.2), "rare medals": (-3.5, 2, 1.2)}


def coverage(world, competitions, seeds, trials, draws=1000):
    rng = np.random.default_rng(0)
    centre, spread, lead = WORLDS[world]

    def chances(count):
        """Of a medal. The agents share a competition's difficulty, and each suits some better than others."""
        return expit(rng.normal(centre, spread, count) + rng.normal([[lead], [0]], 1, (2, count)))

    truth = 100 * np.subtract(*chances(1_000_000)).mean() if lead else 0
    covered = 0
    for _ in range(trials):
        runs = zip(chances(competitions), seeds, strict=True)
        first, second = (100.0 * (rng.random((competitions, count)) < chance[:, None]) for chance, count in runs)
        low, high = paired_interval(first, second, draws)
        covered += low <= truth <= high
    return covered / trials
