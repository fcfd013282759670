"""The logs that `regrade` and `audit` are given."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar
from zipfile import BadZipFile

import click

from mlebench_inspect._util.text import printable
from mlebench_inspect.attempts.log_files import local_logs
from mlebench_inspect.attempts.logs import NotOurLogError
from mlebench_inspect.errors import MlebenchError

Result = TypeVar("Result")


def work_on_logs(
    paths: tuple[Path, ...], work: Callable[[Path], Result], participle: str
) -> Iterator[tuple[Path, Result | None]]:
    """Each log with its result, or with `None` once its error is printed. A folder's other logs are passed over."""
    any_ours = False
    logs: list[Path] = []
    for path in paths:
        logs += local_logs([path]) if path.is_dir() else [path]
    for log in dict.fromkeys(logs):
        try:
            result = work(log)
        except (MlebenchError, OSError, ValueError, KeyError, BadZipFile) as error:
            if isinstance(error, NotOurLogError) and log not in paths:
                continue
            cause = error if isinstance(error, MlebenchError) else f"{log} cannot be {participle}: {error}"
            click.echo(printable(f"Error: {cause}"), err=True)
            result = None
        any_ours = True
        yield log, result
    if not any_ours:
        raise MlebenchError(f"There is no MLE-bench log in {', '.join(map(str, paths))}.")
