"""`mlebench export`."""

from pathlib import Path
from typing import Any

import click

from mlebench_inspect._util.disk import spoken_size
from mlebench_inspect._util.text import counted, printable
from mlebench_inspect.cli.report_options import selection_options, writing
from mlebench_inspect.reports.analysis.sections import notes
from mlebench_inspect.reports.read.archives import is_bundle
from mlebench_inspect.reports.read.load import load_runs
from mlebench_inspect.reports.write.export import export


@click.command("export")
@selection_options
@click.option("--out", type=click.Path(path_type=Path, file_okay=False), help="Write run groups to this folder.")
@click.option(
    "--bundle", type=click.Path(path_type=Path, dir_okay=False), metavar="FILE.zip", help="Write a bundle to this file."
)
@click.option(
    "--submissions/--no-submissions", default=True, show_default=True, help="Copy the graded files and the code too."
)
@click.option("--overwrite", is_flag=True, help="Replace a bundle, or the groups of a run that was exported before.")
def command(out: Path | None, bundle: Path | None, submissions: bool, overwrite: bool, **selection: Any) -> None:
    """Write Inspect logs as the reference's run groups, or as a bundle that `mlebench check` can grade again."""
    if not out and not bundle:
        raise click.UsageError("Say what to write: --bundle FILE.zip, or --out FOLDER for run groups.")
    if bundle:
        _require_room(bundle, submissions, overwrite)
    selection["prices"] = None  # An export has the costs that were recorded, which its limits were held to.
    runs = load_runs(**selection, bundles=False)
    if out:
        with writing(out):
            groups = export(runs, out, submissions=submissions, overwrite=overwrite)
        for run, (experiment, folders) in zip(runs, groups.items(), strict=True):
            written = counted(len(folders), "run group")
            click.echo(printable(f"{run.label}: {written} in {out}, as experiment {experiment}"))
    if bundle:
        from mlebench_inspect.reports.write.bundles import write_bundle

        split, seeds = selection["split"], selection["seeds"]
        whole = []
        if split or seeds:
            whole = load_runs(selection["paths"], merge=selection["merge"], pad_missing=True, bundles=False)
        with writing(bundle):
            faults = write_bundle(runs, bundle, split=split, seeds=seeds, whole=whole)
        attempts = counted(sum(len(run.grid) * run.seeds for run in runs), "attempt")
        size = spoken_size(bundle.stat().st_size)
        click.echo(printable(f"Wrote {bundle}: {counted(len(runs), 'run')}, {attempts}, {size}"))
        for fault in faults:
            click.echo(printable(f"`mlebench check` will not confirm it: {fault}"), err=True)
    for note in notes(runs):
        click.echo(f"- {printable(note)}")


def _require_room(bundle: Path, submissions: bool, overwrite: bool) -> None:
    if not submissions:
        raise click.UsageError("A bundle cannot be checked without its submissions. Leave out --no-submissions.")
    if bundle.suffix != ".zip":
        raise click.UsageError(f"A bundle's name ends in .zip, and {bundle} does not.")
    if bundle.exists() and not (overwrite and is_bundle(bundle)):
        raise click.UsageError(f"{bundle} exists. Name another file, or pass --overwrite if it is a bundle.")
