"""`mlebench redo`."""

import click

from mlebench_inspect._util.text import printable
from mlebench_inspect.attempts.log_files import location
from mlebench_inspect.studies.redo import Choice, redo


@click.command("redo")
@click.argument("logs")
@click.argument("competition")
@click.option(
    "--seed", type=click.IntRange(min=1), required=True, help="The attempt's seed, as `mlebench status` shows it."
)
@click.option("--reason", required=True, help="Why it is drawn again. Reports and bundles show this.")
@click.option("--model", help="Where several runs have the attempt: the model of the one that is meant.")
@click.option("--solver", "--agent", "agent", help="Where several runs have the attempt: the solver of that one.")
@click.option("--run", metavar="ID", help="The run, by the id that `mlebench status` shows after its name.")
def command(
    logs: str, competition: str, seed: int, reason: str, model: str | None, agent: str | None, run: str | None
) -> None:
    """Set an attempt of the study in LOGS aside, so that the next `mlebench run` draws it again with a full budget.

    Its logs and files stay. Every report and bundle shows the reason and the first result, and until the new draw
    has a result the attempt is a gap. A running attempt must be stopped first.
    """
    name, draw = redo(location(logs), (competition, seed), reason, Choice(model, agent, run))
    came_to = "It had no result yet."
    if draw.status:
        result = [str(each) for each in (draw.status, draw.score, draw.medal) if each is not None]
        came_to = f"Its result was: {', '.join(result)}."
    click.echo(printable(f"Set aside {competition}, seed {seed}, of {name}. {came_to}"))
    click.echo("Give the study's `mlebench run` command again to draw it anew.")
