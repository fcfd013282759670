"""The reports' data as DataFrames."""

from collections.abc import Collection
from typing import TYPE_CHECKING, TypedDict, Unpack

from mlebench_inspect.reports.analysis import frames, sections
from mlebench_inspect.reports.analysis.budgets import Limit, cut
from mlebench_inspect.reports.analysis.comparison import comparison
from mlebench_inspect.reports.analysis.published.beside import with_published
from mlebench_inspect.reports.read.gaps import require_complete
from mlebench_inspect.reports.read.load import Paths, load_runs
from mlebench_inspect.reports.runs.labels import Labels

if TYPE_CHECKING:
    import pandas as pd


class Selection(TypedDict, total=False):
    split: str | None
    pad_missing: bool
    seeds: int | None
    merge: Collection[str]
    labels: Labels


def attempts_df(paths: Paths, *, at: str | None = None, **selection: Unpack[Selection]) -> "pd.DataFrame":
    """One row for each planned attempt. With `at`, such as `"6h"`, the results are those at that budget."""
    runs = load_runs(paths, **selection)
    if at:
        runs = [cut(run, Limit.parse(at)) for run in runs]
        if not selection.get("pad_missing"):
            require_complete(runs)
    return frames.frame(frames.attempt_rows(runs))


def snapshots_df(paths: Paths, **selection: Unpack[Selection]) -> "pd.DataFrame":
    """One row for each snapshot: what had been spent, and how the submission then scored."""
    return frames.frame(frames.snapshot_rows(load_runs(paths, **selection)))


def report_dfs(
    paths: Paths, *, published: Collection[str] = (), **selection: Unpack[Selection]
) -> "dict[str, pd.DataFrame]":
    """The tables of `mlebench report` by their keys, and its `notes`."""
    return frames.document_frames(sections.report(with_published(load_runs(paths, **selection), published)))


def comparison_dfs(
    paths: Paths,
    *,
    at: str | None = None,
    measure: str = "any_medal",
    allow_differences: bool = False,
    published: Collection[str] = (),
    **selection: Unpack[Selection],
) -> "dict[str, pd.DataFrame]":
    """The tables of `mlebench compare` by their keys, and its findings and `notes`."""
    document = comparison(
        with_published(load_runs(paths, **selection), published, shared=True),
        at=Limit.parse(at) if at else None,
        measure=measure,
        allow_differences=allow_differences,
        pad_missing=selection.get("pad_missing", False),
    )
    return frames.document_frames(document)
