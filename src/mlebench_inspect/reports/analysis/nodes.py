"""Which node an attempt handed in, and how well its validation scores tracked its test scores.

### Validation against test

The table `validation` rests on the nodes of searches and the entries of registers that are not buggy and have both
scores. An attempt counts if it has at least three and is no gap. Scores are compared only within an attempt, and each
attempt has the same weight.

- `attempts` and `nodes` say how many count.
- `picked_best` is the per cent of attempts in which the node with the best validation score also has the best test
  score. Of nodes that tie on validation, the first is picked.
- `percentiles_lost` is the mean distance from that node to the best on test. Custom competitions have none.
- `rank_correlation` is the mean of Spearman's correlation between the two scores, over the `correlated_attempts` in
  which both vary.

A longer search has more nodes to beat its pick, so compare these figures between runs with like numbers of nodes. The
pick need not be what the agent handed in, which the table `best` shows.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from mlebench_inspect.reports.analysis.tables import ReportTable, Row
from mlebench_inspect.reports.runs.run import CompetitionFacts, Outcome, Run

if TYPE_CHECKING:
    from mlebench_inspect.attempts.record import SearchNode

# Two nodes can only have a rank correlation of 1 or −1.
FEWEST_NODES = 3


def node_with_file(
    nodes: Iterable["SearchNode"], submission: str | None, competition: CompetitionFacts
) -> "SearchNode | None":
    """The node that made a file. Of several, the one that a solver prefers: working, best validated, and earliest."""
    board = competition.leaderboard
    sign = 1 if board and board.lower_is_better else -1

    def rank(node: "SearchNode") -> tuple[bool, float, int]:
        loss = math.inf if node.validation_score is None else sign * node.validation_score
        return node.buggy, loss, node.number

    return min((node for node in nodes if submission and node.submission == submission), key=rank, default=None)


def handed_in(nodes: Iterable["SearchNode"], outcome: Outcome) -> "SearchNode | None":
    """The node whose file is the attempt's result. A gap has no result."""
    if outcome.is_gap or not outcome.record:
        return None
    return node_with_file(nodes, outcome.record.submission, outcome.competition)


@dataclass(frozen=True)
class Tracking:
    """How validation tracked test among the nodes of one attempt."""

    nodes: int
    correlation: float | None
    """Spearman's. `None` where either score is the same for every node."""
    picked_best: bool
    """Whether no node has a better test score than the first with the best validation score."""
    percentiles_lost: float | None
    """How far that node lies below the best on test. `None` where the medal table has no percentiles."""

    @classmethod
    def of(cls, outcome: Outcome) -> "Tracking | None":
        board = outcome.competition.leaderboard
        if outcome.is_gap or not outcome.details or not board:
            return None
        pairs = outcome.details.score_pairs()
        if len(pairs) < FEWEST_NODES:
            return None
        validation, test = np.array(pairs).T
        place_of_best = np.argmin if board.lower_is_better else np.argmax
        picked = float(test[place_of_best(validation)])
        best = float(test[place_of_best(test)])
        reached = board.place(picked).percentile
        possible = board.place(best).percentile
        lost = None
        if reached is not None and possible is not None:
            lost = possible - reached
        return cls(len(pairs), _rank_correlation(validation, test), picked == best, lost)


def validation_against_test(runs: Sequence[Run]) -> ReportTable:
    rows: list[Row] = []
    for run in runs:
        attempts = list(filter(None, map(Tracking.of, run)))
        if attempts:
            rows.append({"run": run.label, **_summary(attempts)})
    columns = {
        "run": "Run",
        "attempts": "Attempts",
        "nodes": "Nodes",
        "picked_best": "Picked the best (%)",
        "percentiles_lost": "Percentiles lost",
        "rank_correlation": "Rank correlation",
        "correlated_attempts": "In attempts",
    }
    caption = (
        f"Means over the attempts in which at least {FEWEST_NODES} nodes or entries worked and have both scores. "
        "Validation picks the node with the best validation score. The table says how often that node was also the "
        "best on test, and how many percentiles it lay below the best. The rank correlation (Spearman) of the two "
        "scores is taken within each attempt in which both vary."
    )
    return ReportTable("validation", "How well validation tracked test", columns, rows, caption)


def _summary(attempts: Sequence[Tracking]) -> Row:
    correlations = [each.correlation for each in attempts if each.correlation is not None]
    losses = [each.percentiles_lost for each in attempts if each.percentiles_lost is not None]
    return {
        "attempts": len(attempts),
        "nodes": sum(each.nodes for each in attempts),
        "picked_best": 100 * fmean(each.picked_best for each in attempts),
        "percentiles_lost": fmean(losses) if len(losses) == len(attempts) else None,
        "rank_correlation": fmean(correlations) if correlations else None,
        "correlated_attempts": len(correlations),
    }


def _rank_correlation(first: np.ndarray, second: np.ndarray) -> float | None:
    """Without SciPy, whose import would add a second to every report."""
    if first.min() == first.max() or second.min() == second.max():
        return None
    return float(np.corrcoef(_ranks(first), _ranks(second))[0, 1])


def _ranks(values: np.ndarray) -> np.ndarray:
    """Equal values share the mean of their ranks."""
    _, groups, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[groups]
