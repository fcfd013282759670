"""`mlebench check`."""

from pathlib import Path

import click

from mlebench_inspect._util.text import counted, printable
from mlebench_inspect.cli.grading_options import data_dir_option
from mlebench_inspect.reports.analysis.bundle_check import CANNOT_PROVE, check_bundle
from mlebench_inspect.reports.analysis.leaderboard import leaderboard
from mlebench_inspect.reports.write.text import paragraph_as_text, table_as_text


@click.command("check")
@click.argument("bundle", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@data_dir_option
def command(bundle: Path, data_dir: Path | None) -> None:
    """Grade every submission in a BUNDLE again on your own data, and compare its claim with each result and record.

    It prints the row as graded here, the claimed settings, the plan's additions, every earlier draw and each problem.
    The competitions must be prepared in the bundle's edition, except those that need no download, such as practice. A
    private competition's folder must lie in the data folder under its own name.

    The exit status is 1 if anything differs, is missing or could not be graded. Nothing in the bundle is run.
    """
    verdict = check_bundle(bundle, data_dir, lambda name: click.echo(printable(f"Checking {name}"), err=True))
    click.echo(f"As graded here:\n\n{table_as_text(leaderboard(verdict.runs))}\n")
    for remark in verdict.remarks:
        click.echo(paragraph_as_text(remark, "- "))
    if verdict.remarks:
        click.echo()
    click.echo(f"{paragraph_as_text(CANNOT_PROVE)}\n")
    for problem in verdict.problems:
        click.echo(printable(f"Problem: {problem}"))
    graded = f"{counted(verdict.graded, 'submission')} graded again"
    if verdict.problems:
        raise click.ClickException(
            f"The claim is not confirmed: {counted(len(verdict.problems), 'problem')}, {graded}."
        )
    click.echo(f"The claim holds: {graded}, and the claim agrees with each result and record.")
