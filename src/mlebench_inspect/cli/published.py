"""`mlebench published list`, `pull` and `rank`."""

import click

from mlebench_inspect._util.network import RateLimitedError
from mlebench_inspect._util.text import counted, listed
from mlebench_inspect.benchmark import catalog
from mlebench_inspect.benchmark.documents import Documents
from mlebench_inspect.cli.report_options import writing
from mlebench_inspect.errors import DownloadError
from mlebench_inspect.reports.analysis.published import public_leaderboard
from mlebench_inspect.reports.analysis.ranking import FEWEST_TO_RANK, Ranking
from mlebench_inspect.reports.read import published
from mlebench_inspect.reports.write.text import paragraph_as_text, table_as_text


@click.group(name="published")
def command() -> None:
    """MLE-bench's public leaderboard, and its entries' own grading reports."""


@command.command(name="list")
def list_entries() -> None:
    """Show the leaderboard's rows, with hours, hardware and known leakage."""
    click.echo(table_as_text(public_leaderboard()))


@command.command()
@click.argument("names", nargs=-1)
def pull(names: tuple[str, ...]) -> None:
    """Fetch the grading reports of the entries NAMES, or of all, for `--published` and `rank`.

    They come from the reference's repository at the pinned commit, or from the mirror or checkout that
    MLEBENCH_DOCUMENTS names. Each is compared with its SHA-256, and kept in mle-bench/published of your cache folder.
    """
    source = Documents()
    failed = []
    chosen = [published.entry(name) for name in names] if names else published.entries()
    for each in chosen:
        try:
            with writing(published.folder()):
                published.pull(each, source)
            click.echo(f"{each.name}: {counted(len(published.pulled_reports(each)), 'report')}")
        except RateLimitedError:
            raise  # Every other entry would meet it too.
        except DownloadError as error:
            failed.append(each.name)
            click.echo(f"{each.name}: {error}", err=True)
    pulled = published.pulled_runs()
    if len(pulled) >= FEWEST_TO_RANK:
        for split in ("small", "lite"):
            click.echo(paragraph_as_text(Ranking.of(pulled, catalog.split(split)).sentence))
    if failed:
        raise DownloadError(
            f"Not fetched: {listed(failed)}. Allow access to github.com, or set MLEBENCH_DOCUMENTS to a mirror or "
            "checkout of openai/mle-bench. The same command again fetches only what is missing."
        )


@command.command()
@click.option("--split", metavar="NAME", help="The split to rank them by. Default: small.")
@click.option(
    "-c",
    "--competition",
    "competitions",
    multiple=True,
    help="In place of a split. May be several, or have commas between.",
)
def rank(split: str | None, competitions: tuple[str, ...]) -> None:
    """Show how well a subset of the competitions ranks the entries that are pulled.

    It needs three entries or more. It counts the pairs that the subset orders as all 75 do, and gives Spearman's
    correlation with all 75 and with the other competitions alone. The first is the higher as a rule, since the subset
    is part of the 75. `--published` adds the same sentence to a report or a comparison on a subset.
    """
    if split and competitions:
        raise click.UsageError("Give --split or --competition, not both.")
    ids = {catalog.competition(name.strip()).id for names in competitions for name in names.split(",")}
    if not ids:
        ids = set(catalog.split(split or "small"))
    ranking = Ranking.of(published.pulled_runs(), ids)
    click.echo(f"{table_as_text(ranking.table)}\n\n{paragraph_as_text(ranking.sentence)}")
