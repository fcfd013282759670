"""`mlebench regrade`.

### Grading a log again

`mlebench regrade LOGS` needs neither a sandbox nor a model. It finds `artifacts/` beside a log that has moved, and
keeps other scorers' scores. To rewrite a log it loads all of it into memory. An attempt keeps its score if a file or
the data is missing, or if the data's fingerprint is not the run's.

`inspect score LOG --action overwrite` (or `append`) needs no sandbox either, and asks where to write unless
`--overwrite` is given. It runs every scorer that the log names, so `overwrite` replaces the audits' verdicts too. It
needs the key of the run's model unless you pass `--model none`, and `MLEBENCH_ARTIFACTS` after a move. If a file or the
data is missing, it stops and leaves the log as it is.
"""

from pathlib import Path

import click

from mlebench_inspect.cli.attempt_table import print_attempts
from mlebench_inspect.cli.local_path import LocalPath
from mlebench_inspect.cli.log_paths import work_on_logs
from mlebench_inspect.scorers.regrade import regrade


@click.command()
@click.argument("paths", nargs=-1, required=True, type=LocalPath())
@click.option(
    "--data-dir",
    type=click.Path(exists=True, file_okay=False),
    help="Where the data lies now. Default: where the run had it, then this machine's data folder.",
)
@click.option("--dry-run", is_flag=True, help="Show the results and leave the logs as they are.")
def command(paths: tuple[Path, ...], data_dir: str | None, dry_run: bool) -> None:
    """Grade finished logs again from their saved files, with no sandbox and no model.

    PATHS are logs or folders of them. A log is rewritten only if a result changes, and keeps the earlier score in
    that score's history. An attempt that cannot be graded keeps its score, and the exit status is 1.
    """
    failed = False
    for log, results in work_on_logs(paths, lambda log: regrade(log, data_dir, write=not dry_run), "regraded"):
        if results is None:
            failed = True
            continue
        print_attempts(log.name, [result.after for result in results])
        for result in results:
            if result.problem:
                click.echo(
                    f"Error: {result.after.competition_id}, seed {result.after.own_seed}: {result.problem}", err=True
                )
                failed = True
        changed = sum(result.score is not None for result in results)
        click.echo(f"{changed} of {len(results)} attempts {'would change' if dry_run else 'changed'}.\n")
    if failed:
        raise SystemExit(1)
