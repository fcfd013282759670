"""`mlebench compare`."""

from pathlib import Path
from typing import Any

import click

from mlebench_inspect.cli.report_options import (
    deliver,
    format_options,
    html_option,
    protect_results,
    published_option,
    selection_options,
    write,
)
from mlebench_inspect.reports.analysis import comparison, comparison_document
from mlebench_inspect.reports.analysis.budgets import Limit
from mlebench_inspect.reports.read.load import load_runs
from mlebench_inspect.reports.read.published import with_published
from mlebench_inspect.reports.runs.run import MEASURES


@click.command("compare")
@selection_options
@published_option
@click.option("--at", metavar="BUDGET", help="Compare the snapshots at this budget: 6h, 2M-tokens or 5usd.")
@click.option(
    "--measure",
    type=click.Choice(list(MEASURES)),
    default="any_medal",
    show_default=True,
    help="What to compare. The mean percentile is given beside it, or any medal beside the percentile.",
)
@click.option("--allow-differences", is_flag=True, help="Rank runs that differ in budget, hardware, network or data.")
@format_options
@html_option
def command(
    published: tuple[str, ...],
    at: str | None,
    measure: str,
    allow_differences: bool,
    json: Path | None,
    csv: Path | None,
    markdown: Path | None,
    latex: Path | None,
    html: Path | None,
    **selection: Any,
) -> None:
    """Compare runs on the competitions that they share, and say whether the data can tell them apart.

    PATHS are Inspect logs, grading reports, bundles, or folders of them. A log or a folder of logs may be a URL.
    """
    protect_results(json, csv, markdown, latex, html)
    limit = None if at is None else Limit.parse(at)
    compared = comparison.compare(
        with_published(load_runs(**selection), published, shared=True),
        at=limit,
        measure=measure,
        allow_differences=allow_differences,
        pad_missing=selection["pad_missing"],
    )
    document = comparison_document.document(compared)
    deliver(document, json=json, csv=csv, markdown=markdown, latex=latex)
    if html:
        from mlebench_inspect.reports.write.page import as_html

        write(html, as_html(document, most_trees=0))
