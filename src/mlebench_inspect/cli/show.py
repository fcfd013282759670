"""`mlebench show`."""

from pathlib import Path

import click

from mlebench_inspect.cli.report_options import writing
from mlebench_inspect.reports.analysis.budgets import Limit
from mlebench_inspect.reports.analysis.story import Story
from mlebench_inspect.reports.read.load import load_runs
from mlebench_inspect.reports.runs.run import ReportError, Run
from mlebench_inspect.reports.write.story import story_as_text, write_files


@click.command("show")
@click.argument("logs")
@click.argument("competition")
@click.option("--seed", type=click.IntRange(min=1), help="The attempt's seed, where the run has several.")
@click.option(
    "--run", "label", help="Part of a run's name, such as its model, where several runs have the competition."
)
@click.option("--at", help="Show it as it stood at a budget, such as 6h, 2M-tokens or 5usd.")
@click.option(
    "--out",
    type=click.Path(path_type=Path, file_okay=False),
    help="A new or empty folder for the submission.csv and code/ of the result, or of --at or --node.",
)
@click.option("--node", type=int, help="With --out: write this node's files, and not the result's.")
def command(
    logs: str, competition: str, seed: int | None, label: str | None, at: str | None, out: Path | None, node: int | None
) -> None:
    """Tell one attempt's story: its result, what went wrong, its timeline and its nodes.

    LOGS is a log or a folder of logs.

    It also gives the distance to the next medal, each node's validation and test score, earlier draws, the audits'
    flags, and the logs that hold a resumed attempt's transcript. An attempt that is running or was interrupted is read
    from the store, with no test scores.
    """
    if node is not None and not out:
        raise click.UsageError("--node chooses what --out writes. Add --out FOLDER.")
    runs = load_runs(logs, pad_missing=True)
    if label:
        runs = _named(runs, label)
    story = Story.find(runs, competition, seed, Limit.parse(at) if at else None)
    click.echo(story_as_text(story))
    if out:
        with writing(out):
            written = write_files(story, out, node)
        click.echo(f"Wrote {' and '.join(written)} to {out}", err=True)


def _named(runs: list[Run], label: str) -> list[Run]:
    """By the whole name, else by a part of it."""
    found = [run for run in runs if run.label == label]
    if not found:
        found = [run for run in runs if label in run.label]
    if not found:
        raise ReportError(f"No run's name has {label!r}. The runs are: {'; '.join(run.label for run in runs)}.")
    return found
