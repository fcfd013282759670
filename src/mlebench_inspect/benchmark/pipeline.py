"""Preparing many competitions: the checks come first, then the next downloads while the last is prepared.

### Preparing several competitions

- Rules: the competitions that Kaggle does not list as joined are tried last, until Kaggle rejects one, because that
  list can be incomplete.
- Disk: the request fails at the start unless there is room for each download's size, for the copies without leaks, and
  for the largest `--jobs` + 1 zips (all of them with `--keep-raw`). It goes by the sizes in `mlebench list`, and leaves
  out competitions that have none there. When a download begins, there must be room for twice its true size. Both are
  estimates: text tables grow when they are unpacked, and a zip inside the download is copied to disk while it is read.
- Memory: each competition is prepared in a process of its own, so one that runs out of memory fails alone.
"""

import logging
import multiprocessing
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from mlebench_inspect._util.disk import require_space
from mlebench_inspect._util.network import RateLimitedError, TransientError
from mlebench_inspect.benchmark.prepare import Job, Session
from mlebench_inspect.benchmark.prepared import PathLike, data_folder, locate
from mlebench_inspect.errors import CredentialsError, DownloadError, MlebenchError, RulesNotAcceptedError

logger = logging.getLogger(__name__)

_SECONDS_TO_CLEAN_UP = 10


class Pipeline:
    """Downloads and prepares the competitions `names`, each as a `Job`."""

    def __init__(
        self,
        names: Sequence[str],
        data_dir: PathLike | None = None,
        *,
        archive: Path | None = None,
        verify: bool = True,
        keep_raw: bool = False,
        jobs: int = 1,
        edition: str = "default",
        allow_brief: bool = False,
    ) -> None:
        """`jobs` competitions are prepared at a time, and one more is downloaded."""
        self._folder, self._in_flight = data_folder(data_dir), jobs + 1
        turns = threading.Lock(), threading.Semaphore(jobs)
        self._session = Session(verify, keep_raw, *turns, isolate=len(names) > 1, allow_brief=allow_brief)
        self.jobs = [
            Job(name, locate(name, data_dir, edition), self._session, archive) for name in dict.fromkeys(names)
        ]

    def check_access(self) -> list[Job]:
        """Give the jobs whose rules are still to be accepted, by Kaggle's list of the account's competitions.

        It may be repeated.
        """
        asking = [job for job in self.jobs if job.expects_download]
        if not asking:
            return []
        try:
            entered = self._entered()
        except MlebenchError as error:
            for job in asking:
                job.error = error
            return []
        for job in asking:
            competition = job.target.competition
            if entered is None or competition.kaggle_id.lower() in entered:
                job.error = None
                job.download_size = round((competition.size_gb or 0) * 1e9) or None
            else:
                job.error = RulesNotAcceptedError("The rules are not accepted yet (see the list above).")
        return [job for job in asking if job.error]

    def _entered(self) -> set[str] | None:
        """None if Kaggle withholds the list for a reason that need not stop a download."""
        kaggle = self._session.kaggle
        try:
            return kaggle.entered()
        except (CredentialsError, RateLimitedError, TransientError):
            raise
        except DownloadError as error:
            logger.warning(
                "The rules were not checked, so each download will show whether they are accepted. %s", error
            )
            return None

    def check_space(self) -> None:
        """Raise unless the whole request fits, taking prepared data to be as large as its download."""
        downloads = [job for job in self.jobs if job.download_size and not job.error]
        if len(downloads) < 2:  # A download is checked by its true size when it begins, so no estimate bars it.
            return
        sizes = sorted((job.download_size or 0 for job in downloads), reverse=True)
        zips = sizes if self._session.keep_raw else sizes[: self._in_flight]
        hidings = [(job.target.competition.hiding, job.download_size or 0) for job in downloads]
        copies = int(sum(hiding.share * size for hiding, size in hidings if hiding))
        needed = sum(sizes) + sum(zips) + copies - sum(job.downloaded for job in downloads)
        require_space(self._folder, needed, f"These {len(sizes)} competitions")

    def run(self, on_done: Callable[[Job], None] = lambda job: None) -> None:
        """Run each job that passed the checks. A failure is kept as the job's `error`, and stops no other.

        After a rate limit, each job that needs that host fails at once with a `RateLimitedError`, and makes no request.
        """
        for job in self.jobs:
            if job.target.root.is_dir():
                job.error = None  # a closer look may find that it needs no download
        unlisted = [job for job in self.jobs if isinstance(job.error, RulesNotAcceptedError)]
        self._run_together([job for job in self.jobs if not job.error], on_done)
        # Kaggle's list has had faults with ended competitions, so it is believed only once a download is refused.
        for job in unlisted:
            job.error = None
            self._run_together([job], on_done)
            if isinstance(job.error, RulesNotAcceptedError | RateLimitedError | CredentialsError):
                break

    def _run_together(self, jobs: list[Job], on_done: Callable[[Job], None]) -> None:
        queue = deque(jobs)
        interrupted = threading.Event()

        def work() -> None:
            while True:
                try:
                    job = queue.popleft()
                except IndexError:
                    return
                with _keeping_error(job):
                    job.run()
                job.stage = "done"
                if not interrupted.is_set():
                    on_done(job)

        if len(queue) <= 1:
            work()
            return
        # Daemons, because a thread that waits on the network cannot be interrupted.
        workers = [threading.Thread(target=work, daemon=True) for _ in range(self._in_flight)]
        try:
            for worker in workers:
                worker.start()
            for worker in workers:
                while worker.is_alive():
                    worker.join(0.2)  # A Ctrl-C that reaches another thread does not end a wait without a timeout.
        except KeyboardInterrupt:
            queue.clear()
            interrupted.set()
            self._stop_preparers()
            raise

    def _stop_preparers(self) -> None:
        """Give their threads time to remove the staging folders."""
        deadline = time.monotonic() + _SECONDS_TO_CLEAN_UP
        while time.monotonic() < deadline and any(job.stage == "preparing" for job in self.jobs):
            for child in multiprocessing.active_children():
                child.kill()
            time.sleep(0.05)


@contextmanager
def _keeping_error(job: Job) -> Iterator[None]:
    try:
        yield
    except MlebenchError as error:
        job.error = error
    except MemoryError:
        job.error = MlebenchError("There was not enough memory. Try this competition alone, with --jobs 1.")
    except Exception as bug:
        logger.exception("Preparing %s failed", job.name)
        job.error = MlebenchError(f"An unexpected {type(bug).__name__} (see above). Please report this.")
