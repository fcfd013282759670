"""`mlebench export`."""

from pathlib import Path
from typing import Any

import click

from mlebench_inspect._util.disk import spoken_size
from mlebench_inspect._util.text import counted, printable
from mlebench_inspect.benchmark.training import ALLOW_BENCHMARK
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
    "--trajectories",
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="FILE.jsonl",
    help="Write each conversation with its reward to this file, for training.",
)
@click.option("--min-reward", type=click.FloatRange(0, 1), help="Keep only the trajectories with at least this reward.")
@click.option(ALLOW_BENCHMARK, is_flag=True, help="Write trajectories of the benchmark's 75 too. Training spoils them.")
@click.option(
    "--submissions/--no-submissions",
    default=True,
    show_default=True,
    help="With --out, copy the graded files and the code beside the grading reports.",
)
@click.option("--overwrite", is_flag=True, help="Replace the file, or the groups of a run that was exported before.")
def command(
    out: Path | None,
    bundle: Path | None,
    trajectories: Path | None,
    min_reward: float | None,
    allow_benchmark: bool,
    submissions: bool,
    overwrite: bool,
    **selection: Any,
) -> None:
    """Write Inspect logs as the reference's run groups, a bundle for `mlebench check`, or trajectories for training.

    PATHS are Inspect logs or folders of them. Submissions and code are taken from their artifacts/ folder.
    """
    if not (out or bundle or trajectories):
        raise click.UsageError(
            "Say what to write: --bundle FILE.zip, --out FOLDER for run groups, or --trajectories FILE.jsonl."
        )
    selection["prices"] = None  # An export has the costs that were recorded, which its limits were held to.
    if trajectories:
        if out or bundle:
            raise click.UsageError(
                "--trajectories leaves gaps out, and --out and --bundle do not. Export it by itself."
            )
        _export_trajectories(trajectories, min_reward, allow_benchmark, overwrite, selection)
        return
    if min_reward is not None or allow_benchmark:
        raise click.UsageError(f"--min-reward and {ALLOW_BENCHMARK} need --trajectories FILE.jsonl.")
    if bundle:
        _require_room(bundle, submissions, overwrite)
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


def _export_trajectories(
    path: Path, min_reward: float | None, allow_benchmark: bool, overwrite: bool, selection: dict[str, Any]
) -> None:
    from mlebench_inspect.reports.write.trajectories import write_trajectories  # It imports Inspect.

    if path.suffix != ".jsonl":
        raise click.UsageError(f"The name of a file of trajectories ends in .jsonl, and {path} does not.")
    if path.exists() and not (overwrite and path.is_file()):
        raise click.UsageError(f"{path} exists. Name another file, or pass --overwrite.")
    selection["pad_missing"] = True  # Gaps are left out, and counted.
    runs = load_runs(**selection, bundles=False, details=False)
    with writing(path):
        tally = write_trajectories(runs, path, min_reward=min_reward, allow_benchmark=allow_benchmark)
    contents = f"{counted(tally.lines, 'line')} from {counted(tally.attempts, 'attempt')}"
    click.echo(printable(f"Wrote {path}: {contents}, {spoken_size(path.stat().st_size)}"))
    for note in tally.notes():
        click.echo(f"- {note}")


def _require_room(bundle: Path, submissions: bool, overwrite: bool) -> None:
    if not submissions:
        raise click.UsageError("A bundle cannot be checked without its submissions. Leave out --no-submissions.")
    if bundle.suffix != ".zip":
        raise click.UsageError(f"A bundle's name ends in .zip, and {bundle} does not.")
    if bundle.exists() and not (overwrite and is_bundle(bundle)):
        raise click.UsageError(f"{bundle} exists. Name another file, or pass --overwrite if it is a bundle.")
