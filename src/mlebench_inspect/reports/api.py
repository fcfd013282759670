"""The reports' data as DataFrames."""

from collections.abc import Collection
from typing import TYPE_CHECKING, TypedDict, Unpack

from mlebench_inspect.reports.analysis import comparison, comparison_document, sections
from mlebench_inspect.reports.analysis.budgets import Limit, cut
from mlebench_inspect.reports.analysis.rows import (
    AttemptRow,
    NodeRow,
    SnapshotRow,
    attempt_rows,
    node_rows,
    snapshot_rows,
)
from mlebench_inspect.reports.read.gaps import require_complete
from mlebench_inspect.reports.read.load import PathLike, Paths, load_runs
from mlebench_inspect.reports.read.published import with_published
from mlebench_inspect.reports.runs.labels import Labels
from mlebench_inspect.reports.write.frames import document_frames, rows_frame

if TYPE_CHECKING:
    import pandas as pd


class Selection(TypedDict, total=False):
    """Which attempts count, and how they are grouped and named. Each function below explains the keys."""

    split: str | None
    pad_missing: bool
    seeds: int | None
    merge: Collection[str]
    labels: Labels
    prices: PathLike | None


def attempts_df(paths: Paths, *, at: str | None = None, **selection: Unpack[Selection]) -> "pd.DataFrame":
    """One row for each planned attempt: its run, competition and seed, its result, and what it spent.

    `scaffold` is the solver's name. `draw`, `earlier_draws` and `resumptions` show second draws and interruptions.

    Args:
        paths: An Inspect log, a grading report, a bundle or a folder of them, or several of these. A log or a folder
            of logs may be a URL.
        at: A budget, such as `"6h"`, `"2M-tokens"` or `"5usd"`. Each result is then that of the attempt's last
            snapshot within it. The spending is still the whole attempt's.
        **selection: Any of the following.
            split: Keep only the competitions of this split, such as `"lite"`.
            pad_missing: Count a planned attempt that has no result as a failure, and do not raise.
            seeds: Keep only this many seeds, those with the lowest numbers.
            merge: Settings that are not to separate runs, such as `["hardware"]`.
            labels: New names for runs, each by the run's folder or a part of its label: `{"logs/a": "Baseline"}`.
            prices: A file of prices, by which the tokens are priced again.

    Raises:
        IncompleteRunError: If a planned attempt has no result, unless `pad_missing` is set.
        ReportError: If a file cannot be read, or the arguments do not fit the runs.
    """
    runs = load_runs(paths, **selection)
    if at:
        limit = Limit.parse(at)
        runs = [cut(run, limit) for run in runs]
        if not selection.get("pad_missing"):
            require_complete(runs)
    return rows_frame(AttemptRow, attempt_rows(runs))


def snapshots_df(paths: Paths, **selection: Unpack[Selection]) -> "pd.DataFrame":
    """One row for each snapshot: what had been spent, and how the submission then scored.

    The frame has its columns even if there is no row.

    Args:
        paths: An Inspect log, a grading report, a bundle or a folder of them, or several of these. A log or a folder
            of logs may be a URL.
        **selection: Any of the following.
            split: Keep only the competitions of this split, such as `"lite"`.
            pad_missing: Count a planned attempt that has no result as a failure, and do not raise.
            seeds: Keep only this many seeds, those with the lowest numbers.
            merge: Settings that are not to separate runs, such as `["hardware"]`.
            labels: New names for runs, each by the run's folder or a part of its label: `{"logs/a": "Baseline"}`.
            prices: A file of prices, by which the tokens are priced again.

    Raises:
        IncompleteRunError: If a planned attempt has no result, unless `pad_missing` is set.
        ReportError: If a file cannot be read, or the arguments do not fit the runs.
    """
    return rows_frame(SnapshotRow, snapshot_rows(load_runs(paths, **selection)))


def nodes_df(paths: Paths, **selection: Unpack[Selection]) -> "pd.DataFrame":
    """One row for each node of a search and each entry of a register: its scores, and what had been spent by then.

    The frame has these columns even if there is no row:

    - `run`, `competition_id` and `seed` name the attempt, as in the other frames.
    - `number`, `parent`, `stage`, `buggy` and `plan` describe the node. An entry's stage is `entry`, and a log keeps
      300 characters of a plan.
    - `validation_score` is the agent's own measure, `test_score` is ours, and `lower_is_better` is their direction.
    - `medal`, `any_medal` and `percentile` place the test score. A custom competition's nodes have no percentile.
    - `handed_in` marks the node whose file is the attempt's result. Of several with that file, it marks only the best
      validated one that works.
    - `seconds`, `tokens`, `input_tokens`, `output_tokens`, `steps` and `usd` are what the attempt had spent when the
      node was added. They are missing in the logs of release 0.2.0 and earlier.

    Args:
        paths: An Inspect log, a grading report, a bundle or a folder of them, or several of these. A log or a folder
            of logs may be a URL.
        **selection: Any of the following.
            split: Keep only the competitions of this split, such as `"lite"`.
            pad_missing: Count a planned attempt that has no result as a failure, and do not raise.
            seeds: Keep only this many seeds, those with the lowest numbers.
            merge: Settings that are not to separate runs, such as `["hardware"]`.
            labels: New names for runs, each by the run's folder or a part of its label: `{"logs/a": "Baseline"}`.
            prices: A file of prices, by which the tokens are priced again.

    Raises:
        IncompleteRunError: If a planned attempt has no result, unless `pad_missing` is set.
        ReportError: If a file cannot be read, or the arguments do not fit the runs.
    """
    return rows_frame(NodeRow, node_rows(load_runs(paths, **selection)))


def report_dfs(
    paths: Paths, *, published: Collection[str] = (), **selection: Unpack[Selection]
) -> "dict[str, pd.DataFrame]":
    """The tables of `mlebench report`.

    Args:
        paths: An Inspect log, a grading report, a bundle or a folder of them, or several of these. A log or a folder
            of logs may be a URL.
        published: Names of entries of the public leaderboard, to show on the competitions of each run.
            `mlebench published pull` must have fetched their reports.
        **selection: Any of the following.
            split: Keep only the competitions of this split, such as `"lite"`.
            pad_missing: Count a planned attempt that has no result as a failure, and do not raise.
            seeds: Keep only this many seeds, those with the lowest numbers.
            merge: Settings that are not to separate runs, such as `["hardware"]`.
            labels: New names for runs, each by the run's folder or a part of its label: `{"logs/a": "Baseline"}`.
            prices: A file of prices, by which the tokens are priced again.

    Returns:
        Each table that has rows, by its key, such as `leaderboard`, and `notes`. A rate has a column of means, and
        `<name>_se` for their standard errors.

    Raises:
        IncompleteRunError: If a planned attempt has no result, unless `pad_missing` is set.
        ReportError: If a file cannot be read, or the arguments do not fit the runs.
    """
    runs = with_published(load_runs(paths, **selection), published)
    return document_frames(sections.report(runs))


def comparison_dfs(
    paths: Paths,
    *,
    at: str | None = None,
    measure: str = "any_medal",
    allow_differences: bool = False,
    published: Collection[str] = (),
    **selection: Unpack[Selection],
) -> "dict[str, pd.DataFrame]":
    """The tables of `mlebench compare`: two or more runs on the competitions that they share.

    Args:
        paths: An Inspect log, a grading report, a bundle or a folder of them, or several of these. A log or a folder
            of logs may be a URL.
        at: A budget, such as `"6h"`, `"2M-tokens"` or `"5usd"`. Each attempt then counts with its last snapshot
            within it.
        measure: What is compared: `any_medal`, `gold_medal`, `silver_medal`, `bronze_medal`, `above_median`,
            `valid_submission`, `submission_exists` or `percentile`.
        allow_differences: Rank and pair runs even if they differ in budget, hardware, network or data.
        published: Names of entries of the public leaderboard, to compare as further runs. `mlebench published pull`
            must have fetched their reports.
        **selection: Any of the following.
            split: Keep only the competitions of this split, such as `"lite"`.
            pad_missing: Count a planned attempt that has no result as a failure, and do not raise.
            seeds: Keep only this many seeds, those with the lowest numbers.
            merge: Settings that are not to separate runs, such as `["hardware"]`.
            labels: New names for runs, each by the run's folder or a part of its label: `{"logs/a": "Baseline"}`.
            prices: A file of prices, by which the tokens are priced again.

    Returns:
        Each table that has rows, by its key, and `notes`, which begins with the findings. `pairs` and a grid's
        `effects` are in `measure`. `percentile_pairs` and `percentile_effects` have the same rows in the percentile,
        or `any_medal_pairs` and `any_medal_effects` if that is the measure. The others are `standings`, `pooled`,
        `differences` and `competitions`.

    Raises:
        IncompleteRunError: If a planned attempt has no result, unless `pad_missing` is set.
        ReportError: If a file cannot be read, or the arguments do not fit the runs.
    """
    compared = comparison.compare(
        with_published(load_runs(paths, **selection), published, shared=True),
        at=Limit.parse(at) if at else None,
        measure=measure,
        allow_differences=allow_differences,
        pad_missing=selection.get("pad_missing", False),
    )
    return document_frames(comparison_document.document(compared))
