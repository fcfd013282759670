"""`mlebench export`."""

from pathlib import Path
from typing import Any

import click

from mlebench_inspect.cli.report_options import selection_options, writing
from mlebench_inspect.reports.export import export
from mlebench_inspect.reports.load import load_runs
from mlebench_inspect.reports.sections import notes
from mlebench_inspect.text import counted, printable


@click.command("export")
@selection_options
@click.option(
    "--out", required=True, type=click.Path(path_type=Path, file_okay=False), help="The folder of run groups."
)
@click.option("--submissions/--no-submissions", default=True, show_default=True, help="Copy the graded files too.")
@click.option("--overwrite", is_flag=True, help="Replace the groups of a run that was exported here before.")
def command(out: Path, submissions: bool, overwrite: bool, **selection: Any) -> None:
    """Write Inspect logs as run groups, one for each seed, as the reference's tools expect them."""
    runs = load_runs(**selection)
    with writing(out):
        groups = export(runs, out, submissions=submissions, overwrite=overwrite)
    for run, (experiment, folders) in zip(runs, groups.items(), strict=True):
        click.echo(printable(f"{run.label}: {counted(len(folders), 'run group')} in {out}, as experiment {experiment}"))
    for note in notes(runs):
        click.echo(f"- {printable(note)}")
