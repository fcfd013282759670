"""The options that `report`, `compare` and `export` share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from mlebench_inspect._util.atomic import write_atomically
from mlebench_inspect.reports.analysis.tables import Document
from mlebench_inspect.reports.read.load import is_result
from mlebench_inspect.reports.runs.run import ReportError
from mlebench_inspect.reports.write.data import as_csv, as_json
from mlebench_inspect.reports.write.latex import as_latex
from mlebench_inspect.reports.write.text import as_markdown, as_text

_FORMATS = {"json": as_json, "csv": as_csv, "markdown": as_markdown, "latex": as_latex}
_CONTENTS = {
    "json": "the unrounded tables, the notes, the runs' settings and every attempt as JSON",
    "csv": "the tables as CSV with one number to a line, and then the notes",
    "markdown": "the tables and notes as Markdown",
    "latex": "the tables and notes as LaTeX, to compile with pdflatex or to \\input into a paper",
}
_STDOUT = Path("-")
_FILE = click.Path(path_type=Path, dir_okay=False, allow_dash=True)

html_option = click.option(
    "--html", type=click.Path(path_type=Path, dir_okay=False), help="Write tables and figures as one offline page."
)
published_option = click.option(
    "--published",
    multiple=True,
    metavar="NAME",
    help="Add this entry of the public leaderboard, on the same competitions. May be several. "
    "`mlebench published pull` must have fetched it.",
)


def selection_options(command: Callable) -> Callable:
    for option in reversed(
        [
            click.argument("paths", nargs=-1, required=True, type=click.Path()),
            click.option("--split", metavar="NAME", help="Keep only this split's competitions, such as lite."),
            click.option("--pad-missing", is_flag=True, help="Count planned attempts with no result as failures."),
            click.option(
                "--seeds",
                type=click.IntRange(min=1),
                metavar="N",
                help="Keep only the N seeds with the lowest numbers.",
            ),
            click.option(
                "--merge",
                multiple=True,
                metavar="SETTING",
                help="Pool runs that differ in this, such as hardware, data or 'solver source'. With first_seed, a "
                "competition's n-th attempt is its n-th seed. May be several.",
            ),
            click.option(
                "--prices",
                type=click.Path(dir_okay=False),
                help="Price the tokens by this file. An export keeps the recorded costs.",
            ),
            click.option(
                "--label",
                "labels",
                multiple=True,
                metavar="[RUN=]NAME",
                help="Name a run. RUN is its folder or a part of its label, and is not needed for the only run.",
            ),
        ]
    ):
        command = option(command)
    return command


def format_options(command: Callable) -> Callable:
    for name in reversed(_FORMATS):
        command = click.option(f"--{name}", type=_FILE, help=f"Write {_CONTENTS[name]}. - prints it.")(command)
    return command


def deliver(document: Document, **files: Path | None) -> None:
    """Write each format that was asked for, and print the text unless one of them takes its place."""
    if list(files.values()).count(_STDOUT) > 1:
        raise click.UsageError("Only one format can be printed. Give the others a file.")
    if _STDOUT not in files.values():
        click.echo(as_text(document), nl=False)
    for name, path in files.items():
        if path:
            write(path, _FORMATS[name](document))


def write(path: Path, content: str) -> None:
    if path == _STDOUT:
        click.echo(content, nl=False)
        return
    with writing(path):
        if path.exists() and not path.is_file():  # Such as /dev/stdout, which must not be replaced.
            path.write_text(content, encoding="utf-8")
        else:
            write_atomically(path, content)
    click.echo(f"Wrote {path}", err=True)


def protect_results(*outputs: Path | None) -> None:
    """`--json runs/*.json` would take the first report for the file to write."""
    for path in outputs:
        if path and path.is_file() and is_result(path):
            raise click.UsageError(
                f"{path} is a log, a grading report or a bundle, and is not overwritten. Name another file."
            )


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ReportError(f"{path} cannot be written: {error.strerror or error}. Name another place.") from None
