"""The options that choose competitions."""

from collections.abc import Callable, Iterator
from functools import wraps
from pathlib import Path
from typing import Any

import click

from mlebench_inspect._util.reading import read_text
from mlebench_inspect.benchmark.catalog import SPLITS, split, split_names
from mlebench_inspect.benchmark.prepared import locate
from mlebench_inspect.errors import MlebenchError, UnknownCompetitionError

MAX_LIST_BYTES = 1 << 20
"""A list of competitions for `--list`."""


def selection_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command that takes `data_dir` the argument `names`: each competition once, or None if none was chosen."""

    @click.option(
        "-c",
        "--competition-id",
        "--competition",
        "typed",
        multiple=True,
        metavar="ID[,ID…]",
        help="These competitions, or `all` for --all. May be combined with --lite, --split and --list.",
    )
    @click.option("--lite", is_flag=True, help="The 22 competitions of MLE-bench Lite.")
    @click.option(
        "--split", "splits", multiple=True, metavar="NAME", help=f"One of {', '.join(SPLITS)}, or a plug-in's."
    )
    @click.option("-a", "--all", "everything", is_flag=True, help="The benchmark's 75 competitions and the 7 of dev.")
    @click.option(
        "-l",
        "--list",
        "list_file",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="A text file with one id a line, and `#` before a comment.",
    )
    @wraps(command)
    def choosing(
        typed: tuple[str, ...],
        lite: bool,
        splits: tuple[str, ...],
        everything: bool,
        list_file: Path | None,
        **rest: Any,
    ) -> None:
        named = [("", name) for text in typed for name in _names_in(text)]
        if typed and not named:
            raise click.UsageError("-c needs a competition's id. `mlebench list` shows them.")
        if list_file:
            named += _read_list(list_file)
        _require_known([(place, name) for place, name in named if name != "all"], rest["data_dir"])
        names = []
        for _, name in named:
            names += split("all") if name == "all" else [name]
        for name in splits:
            names += split(name)
        if lite:
            names += split("lite")
        if everything:
            names += split("all")
        command(names=list(dict.fromkeys(names)) or None, **rest)

    return choosing


def _names_in(text: str) -> Iterator[str]:
    return filter(None, (part.strip().strip("\"'") for part in text.split(",")))


def _read_list(path: Path) -> list[tuple[str, str]]:
    """Each id with its place in the file. Blank lines and `#` comments are skipped."""
    too_large = f"{path} is over 1 MiB, so it is not a list of competitions. Give one id a line."
    lines = read_text(path, MAX_LIST_BYTES, too_large, lenient=True).splitlines()  # A comment may be in Latin-1.
    named = [
        (f"{path}, line {number}: ", name)
        for number, line in enumerate(lines, 1)
        for name in _names_in(line.partition("#")[0])
    ]
    if not named:
        raise MlebenchError(f"{path} names no competition. Give one id a line.")
    return named


def _require_known(named: list[tuple[str, str]], data_dir: Path | None) -> None:
    complaints = []
    for place, name in named:
        try:
            locate(name[:1000], data_dir)
        except UnknownCompetitionError as error:
            hint = f"{name} is a split, so pass --split {name}." if name in split_names() else error
            complaints.append(f"{place}{hint}")
            if len(complaints) == 10:
                break
    if complaints:
        raise UnknownCompetitionError("\n".join(complaints))
