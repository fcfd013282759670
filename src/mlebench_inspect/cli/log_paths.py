"""The logs that `regrade` and `audit` are given."""

import glob
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar
from zipfile import BadZipFile

import click

from mlebench_inspect._util.text import printable
from mlebench_inspect.attempts.launch_files import is_running
from mlebench_inspect.attempts.log_files import local_logs
from mlebench_inspect.attempts.logs import DamagedLogError, NotOurLogError, UnfinishedLogError
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.studies.plan import plan_path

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
            reason = None if log in paths else _why_passed_over(log, error)
            if reason:
                click.echo(printable(f"Note: {log} is passed over. {reason}"), err=True)
                continue
            cause = error if isinstance(error, MlebenchError) else f"{log} cannot be {participle}: {error}"
            click.echo(printable(f"Error: {cause}"), err=True)
            result = None
        any_ours = True
        yield log, result
    if not any_ours:
        raise MlebenchError(f"There is no MLE-bench log in {', '.join(map(str, paths))}.")


def _why_passed_over(log: Path, error: Exception) -> str | None:
    """No log is ever deleted, so what a crash has left in a folder must not fail every later command."""
    if isinstance(error, DamagedLogError) and plan_path(log.parent).is_file():
        return "It cannot be read. `mlebench run` grades its attempts from the store, but their transcripts are lost."
    if not isinstance(error, UnfinishedLogError):
        return None
    recovered = log.with_stem(f"{log.stem}-recovered")
    if recovered.exists():
        return f"Its eval was killed, and {recovered.name} has what it held."
    task_id = log.stem.rpartition("_")[2]
    newest = max(log.parent.glob(f"*_{glob.escape(task_id)}{log.suffix}"), default=log)
    if newest != log and not is_running(log):
        return f"Its eval was killed, and {newest.name} went on from it."
    return None
