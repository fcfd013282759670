"""Deciding whether a prompt is worth caching, where a provider charges extra for writing to its cache."""

from collections import deque
from dataclasses import dataclass, field
from time import monotonic

from inspect_ai.model import ChatMessage, ModelUsage

_LONGEST_LIFETIME = 3600
_WRITE_PREMIUM = {"1h": 1.0, "5m": 0.25}
_READ_SAVING = 0.9
_RISKED_SHARE = 0.01


@dataclass
class _Series:
    """The requests that begin with the same text."""

    last_sent: float
    in_time: deque[bool] = field(default_factory=lambda: deque(maxlen=8))
    """Whether each of the latest came soon enough after the one before to read its cache."""
    cached: bool = False


class CachePolicy:
    """For one model in one attempt.

    A cache entry lasts an hour at most, and writing it costs up to twice the plain price, so an agent whose scripts
    train for longer pays more with the cache than without. It is used while requests come in time, and while it has
    lost no more than about one prompt and 1% of all input. Amounts are in tokens at the plain price.
    """

    def __init__(self) -> None:
        self._series: dict[int, _Series] = {}
        self._input = 0
        self._lost = 0.0
        self._charges_for_writes = False

    def worthwhile(self, input: list[ChatMessage], tokens: int) -> bool:
        """Whether to cache this request of about `tokens` tokens, which is being sent now."""
        now = monotonic()
        key = hash(tuple(getattr(part, "text", "") for part in input[0].content_list[:1]))
        series = self._series.get(key)
        if series:
            series.in_time.append(now - series.last_sent < _LONGEST_LIFETIME)
            warm = series.cached and series.in_time[-1]
            promising = warm or sum(series.in_time) >= 0.6 * len(series.in_time)
        else:
            series = self._series[key] = _Series(now)
            promising = True
        affordable = self._lost <= tokens + _RISKED_SHARE * self._input
        series.last_sent = now
        series.cached = not self._charges_for_writes or (promising and affordable)
        return series.cached

    def record(self, usage: ModelUsage, lifetime: str | None) -> None:
        """Take in what a request was billed, whose writes had this `lifetime`."""
        written = usage.input_tokens_cache_write or 0
        read = usage.input_tokens_cache_read or 0
        self._charges_for_writes |= written > 0
        self._input += usage.input_tokens + written + read
        self._lost += written * _WRITE_PREMIUM.get(lifetime or "", _WRITE_PREMIUM["5m"]) - read * _READ_SAVING
