"""The options that say which answers to grade against."""

from pathlib import Path

import click

from mlebench_inspect.benchmark.prepared import EDITIONS

data_dir_option = click.option(
    "--data-dir",
    type=click.Path(path_type=Path, file_okay=False),
    help="Where the data lies. Default: MLEBENCH_DATA_DIR, then mle-bench/data in the user's cache folder.",
)
edition_option = click.option(
    "--edition",
    type=click.Choice(list(EDITIONS)),
    default="default",
    show_default=True,
    help="`default` has the reference's bytes; `sealed` fixes broken tasks and metrics.",
)
