"""The rows of the MLE-bench paper (arXiv:2410.07095, Table 9), for context."""

from mlebench_inspect.reports.analysis.published.entries import SPLIT_COLUMNS
from mlebench_inspect.reports.analysis.statistics import Estimate
from mlebench_inspect.reports.analysis.tables import ReportTable

# Seeds, then the any-medal rate and its standard error on Low, Medium, High and All.
_ROWS = {
    "o1-preview + AIDE": (16, (34.3, 2.4), (8.8, 1.1), (10.0, 1.9), (16.9, 1.1)),
    "gpt-4o + AIDE": (36, (19.0, 1.3), (3.2, 0.5), (5.6, 1.0), (8.6, 0.5)),
    "Claude 3.5 Sonnet + AIDE": (3, (19.4, 4.9), (2.6, 1.5), (2.3, 2.3), (7.5, 1.8)),
    "gpt-4o + OpenHands": (3, (11.5, 3.4), (2.2, 1.3), (1.9, 1.9), (5.1, 1.3)),
    "Llama 3.1 405B + AIDE": (3, (8.3, 2.6), (1.2, 0.8), (0.0, 0.0), (3.1, 0.9)),
    "gpt-4o + MLAB": (3, (4.2, 1.5), (0.0, 0.0), (0.0, 0.0), (1.3, 0.5)),
}


class _AsPublished(Estimate):
    def __str__(self) -> str:
        return f"{self.mean:.1f} ± {self.standard_error:.1f}"


PAPER = ReportTable(
    "paper",
    "The paper's rows",
    {"run": "Run", "seeds": "Seeds", **SPLIT_COLUMNS},
    [
        {"run": f"{name} (published)", "seeds": seeds}
        | {split: _AsPublished(*rate) for split, rate in zip(SPLIT_COLUMNS, rates, strict=True)}
        for name, (seeds, *rates) in _ROWS.items()
    ],
    "Any medal, in per cent, from Table 9 of the MLE-bench paper (arXiv:2410.07095); not measured here. Those runs had "
    "24 hours, 36 CPUs and one A10 GPU on the default edition, and probably a network. The leaderboard gives "
    "slightly different figures for the same runs.",
)
