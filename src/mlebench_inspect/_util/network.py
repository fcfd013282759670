"""The rules that every download follows: the offline switch, backing off, and where a partial file lies."""

import logging
import random
from collections.abc import Callable
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from time import sleep
from typing import TypeVar

from mlebench_inspect._util.environment import switch
from mlebench_inspect.errors import DownloadError

logger = logging.getLogger(__name__)
T = TypeVar("T")

FIRST_WAIT_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 600.0


def offline() -> bool:
    """Whether `MLEBENCH_OFFLINE` forbids using the network."""
    return bool(switch("MLEBENCH_OFFLINE", unset=False))


class TransientError(DownloadError):
    """Worth another try: a 429, a 5xx or a broken connection."""

    def __init__(self, message: str, retry_after: str | None = None) -> None:
        super().__init__(message)
        self.asked_wait = _seconds_until(retry_after)


class UnreachableError(TransientError):
    """The connection itself fails, so other requests to that host will too."""


def is_transient(status: int) -> bool:
    """Whether a request that got this HTTP status may succeed later."""
    return status in (408, 429) or status >= 500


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
        return (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds()
    except (TypeError, ValueError):
        return 0
