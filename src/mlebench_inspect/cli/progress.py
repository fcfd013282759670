"""What `mlebench prepare` shows while it works: bars on a terminal, and now and then a line in a log."""

import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, Task, TaskID, TextColumn

from mlebench_inspect._util.disk import spoken_size
from mlebench_inspect.benchmark.prepare import Job

SECONDS_BETWEEN_LOOKS = 0.25
SECONDS_BETWEEN_LINES = 30.0
_WHOLE = ("all competitions", "downloading")


def with_escapes(text: str) -> str:
    """File names come from archives, so control characters are shown and not obeyed."""
    return "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in text)


def say(text: str, error: bool = False) -> None:
    """Print a line, above the bars if there are any."""
    print(with_escapes(text) + "\n", end="", file=sys.stderr if error else sys.stdout, flush=True)


@contextmanager
def showing_progress(jobs: Sequence[Job]) -> Iterator[None]:
    display = _Display(jobs)
    finished = threading.Event()

    def watch() -> None:
        while not finished.wait(SECONDS_BETWEEN_LOOKS):
            display.update()

    watcher = threading.Thread(target=watch, daemon=True)
    with display.bars if display.on_terminal else nullcontext():
        watcher.start()
        try:
            yield
        finally:
            finished.set()
            watcher.join()


class _Display:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self._jobs = jobs
        self._rows: dict[tuple[str, str], TaskID] = {}
        self._last_lines = time.monotonic()
        self.on_terminal = sys.stdout.isatty()
        self.bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=16),
            TextColumn("{task.fields[detail]}", markup=False),
            console=Console(soft_wrap=True),  # a folded command cannot be copied
            transient=True,
            redirect_stderr=sys.stderr.isatty(),
            speed_estimate_period=120,
        )

    def update(self) -> None:
        amounts = dict(self._amounts())
        for key in self._rows.keys() - amounts.keys():
            self.bars.remove_task(self._rows.pop(key))
        for key, (done, total) in amounts.items():
            if key not in self._rows:
                self._rows[key] = self.bars.add_task(": ".join(key), completed=done, total=total, detail="")
            self.bars.update(self._rows[key], completed=done, total=total)
        for task in self.bars.tasks:
            self.bars.update(task.id, detail=_detail(task))
        if not self.on_terminal and time.monotonic() - self._last_lines >= SECONDS_BETWEEN_LINES:
            self._last_lines = time.monotonic()
            for task in self.bars.tasks:
                say(f"{task.description}, {task.fields['detail']}", error=True)

    def _amounts(self) -> Iterator[tuple[tuple[str, str], tuple[int, int | None]]]:
        downloads = [job for job in self._jobs if job.download_size and not job.error]
        total = sum(job.download_size or 0 for job in downloads)
        done = sum((job.download_size or 0) if job.stage == "done" else job.downloaded for job in downloads)
        if len(downloads) > 1 and done < total:
            yield _WHOLE, (done, total)
        for job in self._jobs:
            stage = job.stage  # Read once, since another thread changes it.
            if stage == "downloading":
                yield (job.name, stage), (job.downloaded, job.download_size)
            elif stage in ("checking", "preparing"):
                yield (job.name, stage), (0, None)


def _detail(task: Task) -> str:
    if not task.total:
        amount = f"{spoken_size(task.completed)} in " if task.completed else ""
        return f"{amount}{timedelta(seconds=round(task.elapsed or 0))} so far"
    amount = f"{spoken_size(task.completed)} of {spoken_size(task.total)}"
    if not task.speed or task.time_remaining is None:
        return amount
    return f"{amount} at {spoken_size(task.speed)}/s, {timedelta(seconds=task.time_remaining)} left"
