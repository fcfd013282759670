"""`mlebench medal-table`."""

from functools import partial
from pathlib import Path

import click

from mlebench_inspect._util.disk import explaining_disk_faults
from mlebench_inspect.benchmark.custom.leaderboards import leaderboard_from_csv, leaderboard_from_kaggle
from mlebench_inspect.cli.progress import say
from mlebench_inspect.competitions.medal_tables import write_medal_table


@click.command("medal-table")
@click.argument("csv_file", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--kaggle",
    "kaggle_id",
    metavar="ID",
    help="Fetch this competition's leaderboard instead: the private one, or the public one while it is running.",
)
@click.option(
    "--lower-is-better/--higher-is-better",
    default=None,
    help="Which scores are better. Needed only for a file with no column Rank.",
)
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="The JSON file to write, for `read_medal_table`."
)
def command(csv_file: Path | None, kaggle_id: str | None, lower_is_better: bool | None, out: Path | None) -> None:
    """Work out medal thresholds by Kaggle's rules, from a leaderboard's CSV_FILE with a column Score.

    `kaggle competitions leaderboard --download` gives the public leaderboard. Medals are awarded on the private one,
    so use --kaggle, or take the file from the competition's page.
    """
    notify = partial(say, error=True)
    if csv_file and not kaggle_id:
        if out and out.exists() and out.samefile(csv_file):
            raise click.UsageError("--out names the leaderboard itself. Name another file.")
        board = leaderboard_from_csv(csv_file, lower_is_better, notify)
    elif kaggle_id and not csv_file:
        board = leaderboard_from_kaggle(kaggle_id, lower_is_better, notify)
    else:
        raise click.UsageError("Name either a leaderboard's CSV file or --kaggle ID.")
    say(
        f"{board.teams:,} teams, {'lower' if board.lower_is_better else 'higher'} is better: "
        f"gold {board.gold}, silver {board.silver}, bronze {board.bronze}, median {board.median}."
    )
    if out:
        with explaining_disk_faults(out.parent):
            write_medal_table(out, board)
