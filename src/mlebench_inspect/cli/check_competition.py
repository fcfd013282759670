"""`mlebench check-competition`."""

from pathlib import Path

import click

from mlebench_inspect.benchmark.competition_checks import check_competition
from mlebench_inspect.cli.progress import say


@click.command("check-competition")
@click.option(
    "-c", "--competition-id", "--competition", "name", required=True, metavar="ID", help="The competition to check."
)
@click.option(
    "--archive",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Kaggle's zip, or a miniature of it. It is never changed.",
)
def command(name: str, archive: Path | None) -> None:
    """Check a competition's preparer, hiding, rules and metric in a temporary folder. A failure gives exit code 1.

    The data is prepared twice there, so set TMPDIR for a large download.
    """
    check_competition(name, archive)
    say(f"{name} passes all checks.")
