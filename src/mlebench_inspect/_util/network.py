"""What every download follows: the offline switch, backing off, rate limits, and where a partial file lies.

### Failed downloads and rate limits

- After an HTTP 408 or 5xx, a cut connection or two minutes of silence, a request to Kaggle is tried up to 7 times. The
  waits double and obey `Retry-After`, and the count starts again whenever the download advances.
- After an HTTP 429, a command waits as long as `Retry-After` says, or else one minute, and tries once more.
- After a second 429, or a `Retry-After` of over ten minutes, the process sends that host nothing until the stated time,
  or else for half an hour. Kaggle does not publish its limits, but a user reports that the one on downloads outlasts
  half an hour while listings still work (github.com/Kaggle/kaggle-cli/issues/931).

While a host is paused:

- `prepare` goes on with the competitions that need no download from Kaggle. If the host is GitHub or a mirror, it still
  downloads and prepares the data. What it leaves undone, descriptions included, makes the exit code 1.
- `audit` compares the notebooks that are at hand, and its verdict counts those that are not.
- `published pull` and `medal-table --kaggle` exit. A leaderboard is then read again from its first page.
"""

import logging
import random
import threading
from collections.abc import Callable
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from time import sleep, time
from typing import TypeVar

from mlebench_inspect._util.durations import describe_seconds
from mlebench_inspect._util.environment import switch
from mlebench_inspect.errors import DownloadError

logger = logging.getLogger(__name__)
T = TypeVar("T")

OFFLINE_VARIABLE = "MLEBENCH_OFFLINE"
"""Any value but `0`, `false`, `no` and `off` forbids requests to Kaggle, and downloads of descriptions, published
results, data sets, pretrained weights, restic and named images. Building an image still fetches its base and its
packages. Calls to models and the sandbox's network are not affected."""
FIRST_WAIT_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 600.0
RATE_LIMIT_WAIT_SECONDS = 60.0
"""Before the one further try, where a 429 names no time."""
RATE_LIMIT_PAUSE_SECONDS = 1800.0
"""After that try, where a 429 names no time. Kaggle's limit on downloads can last this long and longer."""
_LONGEST_PAUSE_SECONDS = 7 * 86400.0


def offline() -> bool:
    """Whether `MLEBENCH_OFFLINE` forbids downloads."""
    return bool(switch(OFFLINE_VARIABLE, unset=False))


class TransientError(DownloadError):
    """Worth another try: a 408, a 5xx or a broken connection."""

    def __init__(self, message: str, retry_after: str | None = None) -> None:
        super().__init__(message)
        self.asked_wait = _seconds_until(retry_after)


class UnreachableError(TransientError):
    """The connection itself fails, so other requests to that host will too."""


class TooManyRequestsError(DownloadError):
    """One answer with HTTP 429, for a `RateLimit` to act on."""

    def __init__(self, reason: str, retry_after: str | None) -> None:
        super().__init__(reason)
        self.asked_wait = _seconds_until(retry_after)


class RateLimitedError(DownloadError):
    """A host's rate limit lasts too long to wait for, so no request goes to that host for now."""


def is_transient(status: int) -> bool:
    """Whether a request that got this HTTP status is worth several quick tries."""
    return status == 408 or status >= 500


class RateLimit:
    """A host's rate limit, which holds for every request that this process makes to it."""

    def __init__(self, host: str) -> None:
        self._host = host
        self._waiting = threading.Lock()
        self._paused_until = 0.0
        self._message = ""

    def obey(self, request: Callable[[], T], wait: bool = True) -> T:
        """Make a request. After a 429, wait and make it once more, and after another, pause all requests to the host.

        Args:
            request: Raises `TooManyRequestsError` for a 429.
            wait: Whether to wait and try once more.

        Raises:
            RateLimitedError: If requests are paused, by this one or an earlier one.
        """
        self._require_no_pause()
        try:
            return request()
        except TooManyRequestsError as refusal:
            if not wait or refusal.asked_wait > LONGEST_WAIT_SECONDS:
                raise self._pause(refusal) from refusal
            self._wait(refusal)
        self._require_no_pause()
        try:
            return request()
        except TooManyRequestsError as refusal:
            raise self._pause(refusal) from refusal

    def _require_no_pause(self) -> None:
        with self._waiting:  # Another thread's wait holds this one back too.
            if time() < self._paused_until:
                raise RateLimitedError(self._message)

    def _wait(self, refusal: TooManyRequestsError) -> None:
        seconds = refusal.asked_wait or RATE_LIMIT_WAIT_SECONDS
        with self._waiting:
            logger.warning("%s is limiting requests (%s). Trying once more in %.0f s.", self._host, refusal, seconds)
            sleep(seconds)

    def _pause(self, refusal: TooManyRequestsError) -> RateLimitedError:
        if refusal.asked_wait:
            seconds = min(refusal.asked_wait, _LONGEST_PAUSE_SECONDS)
            how_long = f"asks for a wait of {describe_seconds(seconds)}"
        else:
            seconds = RATE_LIMIT_PAUSE_SECONDS
            how_long = "does not say for how long"
        until = time() + seconds
        when = datetime.fromtimestamp(until).astimezone().strftime("%Y-%m-%d %H:%M %Z")
        self._message = (
            f"{self._host} is limiting requests ({refusal}), and {how_long}. Run the same command again after {when}."
        )
        self._paused_until = until
        return RateLimitedError(self._message)


_rate_limits: dict[str, RateLimit] = {}


def rate_limit(host: str) -> RateLimit:
    """The one `RateLimit` of `host`, which is also its name in messages."""
    return _rate_limits.setdefault(host, RateLimit(host))


def with_backoff(action: Callable[[], T], tries: int, progress: Callable[[], int] = lambda: 0) -> T:
    """Repeat `action` while it raises TransientError. The count of tries starts again when `progress` sets a record."""
    failures, furthest = 0, progress()
    while True:
        try:
            return action()
        except TransientError as error:
            reached = progress()
            failures = 1 if reached > furthest else failures + 1
            furthest = max(furthest, reached)
            if failures >= tries:
                raise type(error)(f"{error} Gave up after {tries} tries; run the command again later.") from error
            doubling = FIRST_WAIT_SECONDS * 2 ** (failures - 1) * random.uniform(1, 1.25)
            wait = min(max(doubling, error.asked_wait), LONGEST_WAIT_SECONDS)
            logger.warning("%s Trying again in %.0f s.", error, wait)
            sleep(wait)


def partial_path(target: Path) -> Path:
    """Where a download lies until it is complete."""
    return target.with_name(f"{target.name}.part")


def size_so_far(target: Path) -> int:
    """The bytes of a download that are on disk, whether or not it is complete."""
    for path in (partial_path(target), target):
        try:
            return path.stat().st_size
        except FileNotFoundError:
            continue
    return 0


def _seconds_until(retry_after: str | None) -> float:
    """A Retry-After header holds seconds or a date."""
    if not retry_after:
        return 0
    if retry_after.strip().isdecimal():
        return int(retry_after)
    try:
        return max((parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds(), 0)
    except (TypeError, ValueError):
        return 0
