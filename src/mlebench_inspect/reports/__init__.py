"""Reports from Inspect logs and grading reports, as DataFrames.

`paths` is a log, a grading report, a folder of either, or several of these. The other arguments are the options of
`mlebench report` and `mlebench compare`.
"""

from mlebench_inspect.reports.api import attempts_df, comparison_dfs, report_dfs, snapshots_df
from mlebench_inspect.reports.runs.run import IncompleteRunError, ReportError

__all__ = ["IncompleteRunError", "ReportError", "attempts_df", "comparison_dfs", "report_dfs", "snapshots_df"]
