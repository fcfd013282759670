"""`mlebench report`."""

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
    writing,
)
from mlebench_inspect.reports.analysis import sections
from mlebench_inspect.reports.read.load import load_runs
from mlebench_inspect.reports.read.published import with_published
from mlebench_inspect.reports.write.placing import DEFAULT_TREES, search_trees


@click.command("report")
@selection_options
@published_option
@format_options
@html_option
@click.option("--figures", type=click.Path(path_type=Path, file_okay=False), help="Save the figures in this folder.")
@click.option(
    "--figure-format",
    type=click.Choice(["svg", "png", "pdf"]),
    default="svg",
    show_default=True,
    help="The format for --figures. A PDF embeds its fonts as TrueType.",
)
@click.option(
    "--trees",
    type=click.IntRange(min=0),
    default=DEFAULT_TREES,
    show_default=True,
    help="The most search trees to draw, first seeds first.",
)
def command(
    published: tuple[str, ...],
    json: Path | None,
    csv: Path | None,
    markdown: Path | None,
    latex: Path | None,
    html: Path | None,
    figures: Path | None,
    figure_format: str,
    trees: int,
    **selection: Any,
) -> None:
    """Give each run's leaderboard row and the paper's tables.

    PATHS are Inspect logs, grading reports, bundles, or folders of them. A log or a folder of logs may be a URL.
    """
    protect_results(json, csv, markdown, latex, html)
    runs = with_published(load_runs(**selection), published)
    document = sections.report(runs)
    deliver(document, json=json, csv=csv, markdown=markdown, latex=latex)
    # Matplotlib is imported only for those who ask for a picture.
    if html:
        from mlebench_inspect.reports.write.page import as_html

        write(html, as_html(document, trees))
    if figures:
        from mlebench_inspect.reports.write.figures import save_figures

        with writing(figures):
            save_figures(runs, search_trees(runs, trees)[0], figures, figure_format)
        click.echo(f"Wrote the figures to {figures}", err=True)
