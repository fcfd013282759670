"""`mlebench new`."""

import shlex
from pathlib import Path
from typing import Any, get_args

import click

from mlebench_inspect.benchmark.custom.create import create
from mlebench_inspect.benchmark.custom.goals import GOALS
from mlebench_inspect.benchmark.custom.settings import SplitKind, TableSettings

_FILE = click.Path(exists=True, dir_okay=False)
_ORIGINS = {
    "model pool": "from a pool of ordinary models, not from people",
    "leaderboard": "from your leaderboard",
    "given": "as given",
}


def _four_numbers(_context: click.Context, _option: click.Parameter, text: str | None) -> list[float] | None:
    if text is None:
        return None
    try:
        gold, silver, bronze, median = map(float, text.split(","))
    except ValueError:
        raise click.BadParameter("give four numbers, as in 0.95,0.93,0.9,0.85") from None
    return [gold, silver, bronze, median]


@click.command("new")
@click.argument("source")
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The new folder. Its name is the id.")
@click.option("--target", required=True, help="The column to predict.")
@click.option(
    "--metric",
    required=True,
    type=click.Choice(list(GOALS), case_sensitive=False),
    help="What is scored. f1 is the macro F1, and kappa is quadratic.",
)
@click.option(
    "--positive",
    help="For auc and log-loss with two classes: the class whose probability is asked for. Default: 1, true or yes.",
)
@click.option(
    "--id-column",
    help="The column that identifies the rows. Default: a unique `id` that tells nothing, else new numbers.",
)
@click.option("--drop", multiple=True, help="A column to leave out. May be repeated.")
@click.option("--keep", multiple=True, help="A column to keep although it gives the target away. May be repeated.")
@click.option("--file-column", "file_columns", multiple=True, help="A column of image paths, relative to the table.")
@click.option(
    "--split",
    type=click.Choice(get_args(SplitKind)),
    default="random",
    show_default=True,
    help="How the test rows are drawn: see above.",
)
@click.option("--by", help="The column of groups or of times, for --split grouped and --split time.")
@click.option(
    "--test-size",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.2,
    show_default=True,
    help="The share of the rows to test on.",
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True, help="The seed of the split.")
@click.option(
    "--thresholds",
    callback=_four_numbers,
    metavar="GOLD,SILVER,BRONZE,MEDIAN",
    help="The medal table, which then has no percentiles.",
)
@click.option("--leaderboard", type=_FILE, help="A CSV file with a score column, to make the medal table from.")
@click.option("--title", help="The heading of the agent's description. Default: the folder's name.")
@click.option("--description", type=_FILE, help="A text file that tells the agent about the task.")
@click.option("--encoding", help="The encoding of a table that is neither UTF-8 nor UTF-16, such as cp1252.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, where the table leaves it in doubt.")
@click.option("--time-format", help="The format of dates that leave it in doubt, such as '%d/%m/%Y'.")
@click.option("--hf-config", help="The configuration of a Hugging Face data set.")
@click.option("--hf-split", default="train", show_default=True, help="The labelled part of it to use.")
def command(out: Path, **choices: Any) -> None:
    """Make a private competition from SOURCE: a CSV, TSV or Parquet file, a data set's folder, or hf:NAME on the Hub.

    Without --thresholds or --leaderboard, the medal table comes from a pool of ordinary models.

    \b
    The test part, by --split:
      random      random rows
      stratified  the same share of each class, or of each decile of an amount
      grouped     whole groups of --by, such as patients
      time        the latest rows by --by; rows with the same time stay together
    """
    competition = create(TableSettings(**choices), out, lambda note: click.echo(note, err=True))
    board = competition.leaderboard
    click.echo(
        f"Made {competition.id}, scored by {competition.metric.name}.\n"
        f"Medals, {_ORIGINS[board.source]}: gold {board.gold:g}, silver {board.silver:g}, bronze {board.bronze:g}, "
        f"median {board.median:g}.\n"
        f"Run it: inspect eval mlebench_inspect/custom -T {shlex.quote(f'path={out}')} --model MODEL"
    )
