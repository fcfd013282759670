"""Deciding whether a prompt is worth caching, where a provider charges extra for writing to its cache.

### Prompt caching

`aide` and `mlab` end the fixed part of each prompt at a cache breakpoint, and a conversation only grows at its end. An
agent whose scripts train for longer than a cache entry lasts would pay for entries that it never reads. So caching is
turned off while too few steps come in time or while it loses money, and on again when they are close. It is also off
for those of our solvers' prompts that have no fixed part, and always on for a model whose replies report no writes.

| model | an entry lasts | a write costs |
| --- | --- | --- |
| Claude from Anthropic | 5 minutes, and an hour after the first longer gap | 1.25×, and 2× for an hour |
| Claude through Bedrock, Vertex, OpenRouter or LiteLLM | 5 minutes | 1.25× |
| GPT-5.6 and later | 30 minutes | 1.25× |

- For Claude, caching is turned off with `cache_prompt=False`.
- For GPT-5.6 and later from OpenAI, it is turned off with one breakpoint within the first 900 characters, which is too
  early for OpenAI to cache. The text stays the same, in two parts.
- Through Azure, Bedrock, a router or another address, Inspect sends those models no breakpoints. `aide` and `mlab` then
  write every prompt and read almost none. If a proxy passes breakpoints on, add `-M explicit_prompt_cache=true`.
- `--cache-prompt true` or `false` takes the place of the choice by time. With GPT-5.6 and later, `false` costs more: it
  drops the breakpoints, and OpenAI then writes each whole prompt to its cache.
"""

import os
import re
from collections import deque
from dataclasses import dataclass, field
from time import monotonic

from inspect_ai.model import ChatMessage, ContentText, GenerateConfig, Model, ModelUsage

_FIVE_MINUTES = 300
_HALF_AN_HOUR = 1800
_HOUR = 3600
_WRITE_PREMIUM = 0.25
_HOUR_WRITE_PREMIUM = 1.0
_READ_SAVING = 0.9
_RISKED_SHARE = 0.01
_MARGIN = 1.1
"""Requests must come in time this much more often than it takes to break even."""
_FIRST_GPT_WITH_BREAKPOINTS = (5, 6)
_TOO_SHORT_TO_CACHE = 900
"""In characters. OpenAI caches no prefix of fewer than 1,024 tokens."""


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

    Args:
        lifetime: The most seconds that the model's cache keeps an entry.
    """

    def __init__(self, lifetime: int) -> None:
        self._lifetime = lifetime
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
            series.in_time.append(now - series.last_sent < self._lifetime)
            warm = series.cached and series.in_time[-1]
            promising = warm or sum(series.in_time) >= self._share_that_pays() * len(series.in_time)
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
        premium = _WRITE_PREMIUM
        if lifetime == "1h":
            premium = _HOUR_WRITE_PREMIUM
            self._lifetime = _HOUR
        self._charges_for_writes |= written > 0
        self._input += usage.input_tokens + written + read
        self._lost += written * premium - read * _READ_SAVING

    def _share_that_pays(self) -> float:
        """Of the requests, how many must read the cache to make up for those that write to it in vain."""
        premium = _HOUR_WRITE_PREMIUM if self._lifetime == _HOUR else _WRITE_PREMIUM
        return _MARGIN * premium / (premium + _READ_SAVING)


def longest_lifetime(model: Model) -> int:
    """The most seconds that the model's cache keeps an entry. Inspect asks for an hour only of Anthropic's own API."""
    if str(model).startswith("openai/"):
        return _HALF_AN_HOUR
    if re.fullmatch(r"anthropic/[^/]+", str(model)) and model.model_args.get("cache_ttl") != "5m":
        return _HOUR
    return _FIVE_MINUTES


def turn_off_caching(model: Model, input: list[ChatMessage], config: GenerateConfig) -> list[ChatMessage]:
    """Keep a request from paying to write to the cache, where the provider has a way. Gives the messages to send.

    With OpenAI, `cache_prompt=False` only drops the breakpoints, and from GPT-5.6 on a request that has none writes its
    whole prompt. Inspect turns that off only in a request with a breakpoint, so it gets one that is too early to write.

    Args:
        model: The model.
        input: The request's messages, which are left as they are.
        config: The request's own, which is changed.
    """
    if not str(model).startswith("openai/"):
        config.cache_prompt = False
        return input
    first = input[0]
    parts = first.content_list
    opening = parts[0] if parts and first.role in ("system", "user") else None
    if not (isinstance(opening, ContentText) and opening.text and _gets_openai_breakpoints(model)):
        return input
    config.cache_prompt = True
    messages = list(map(_without_breakpoints, input))
    content = [*_with_early_breakpoint(opening), *messages[0].content_list[1:]]
    messages[0] = first.model_copy(update={"content": content})
    return messages


def _gets_openai_breakpoints(model: Model) -> bool:
    """Inspect sends none to Azure or Bedrock, and to another address only with `-M explicit_prompt_cache=true`."""
    version = re.match(r"openai/gpt-(\d+)(?:\.(\d+))?", str(model))
    if not version or (int(version[1]), int(version[2] or 0)) < _FIRST_GPT_WITH_BREAKPOINTS:
        return False
    address = model.api.base_url or os.environ.get("OPENAI_BASE_URL") or os.environ.get("INSPECT_EVAL_MODEL_BASE_URL")
    return not address or bool(model.model_args.get("explicit_prompt_cache"))


def _without_breakpoints(message: ChatMessage) -> ChatMessage:
    if isinstance(message.content, str):
        return message
    content = [
        part.model_copy(update={"cache_breakpoint": None}) if isinstance(part, ContentText) else part
        for part in message.content
    ]
    return message.model_copy(update={"content": content})


def _with_early_breakpoint(part: ContentText) -> list[ContentText]:
    """The same text. A long one is divided at the end of a line, or else of a word."""
    if len(part.text) <= _TOO_SHORT_TO_CACHE:
        return [part.model_copy(update={"cache_breakpoint": True})]
    start = part.text[:_TOO_SHORT_TO_CACHE]
    end = start.rfind("\n") + 1 or start.rfind(" ") + 1 or len(start)
    return [ContentText(text=start[:end], cache_breakpoint=True), ContentText(text=part.text[end:])]
