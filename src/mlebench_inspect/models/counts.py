"""What an attempt's record says about the calls to one model.

### Counts of model calls

The record's `model_calls` has these for each model, and for each role under `model (role)`. The attempt gets a note,
and its report a warning, when the flawed replies are at least three and a tenth of all, or half of all.

- `replies`: all of them, with those that were asked for again.
- `cut_off`, `refused`, `unreadable`: the flawed ones. They were stopped by `max_tokens` or the context; declined or
  filtered; or empty, malformed or not in the form that the solver asked for.
- `cut_by_context`, `refusal_categories`: how many of those the context stopped, and how many the provider put in each
  of its categories, such as `frontier_llm`.
- `too_long`: requests that did not fit the context.
- `estimated`: replies with no usage.
- `temperature`, `max_tokens`: as last sent, or null if none was.
- `hour_cache_tokens`: tokens written to a cache that lasts an hour.
- `prompt_sizes`: the billed requests, in bands of 4,000 tokens of prompt. A row has the shortest and the longest
  prompt, the number of requests, and their tokens: plain input, output, read from the cache, written to it, and written
  for an hour.
- `long_at_flat_price`: requests of more than 100,000 tokens whose price had no `tiers`.
- `web_withheld`, `web_replies`, `searches_by_itself`: requests from which web tools were removed, replies that used the
  web anyway, and whether the model has a search that no request can turn off.
"""

from collections.abc import Iterable
from typing import NamedTuple

from pydantic import BaseModel, Field

NOTE_PREFIX = "Calls to "
_MANY = 3
_MANY_SHARE = 0.1
BAND_TOKENS = 4_000
"""The width of a band of prompts. The makers' thresholds are multiples of it, so each lies between two bands."""
LONG_PROMPT = 100_000
"""Above this many tokens, a price without tiers is doubtful. No tier of OpenAI, Google or Anthropic begins lower."""
TIERS_ADVICE = "Give the model's `tiers` in the prices file, or `tiers: []` if it has none."


class Band(NamedTuple):
    """The requests whose prompts had about the same length, and their tokens. It is stored as a row of numbers."""

    shortest: int
    """Like `longest`, the tokens of one prompt, with those that were cached."""
    longest: int
    requests: int
    input_tokens: int
    output_tokens: int
    cache_read: int
    cache_write: int
    hour_cache_write: int
    """The part of `cache_write` that went to a cache that lasts an hour."""

    def joined(self, other: "Band") -> "Band":
        sums = [ours + theirs for ours, theirs in zip(self[2:], other[2:], strict=True)]
        return Band(min(self.shortest, other.shortest), max(self.longest, other.longest), *sums)

    def spans(self, thresholds: Iterable[int]) -> bool:
        """Whether some of its prompts are above one of these lengths and some are not."""
        return any(self.shortest <= threshold < self.longest for threshold in thresholds)


class CallCounts(BaseModel):
    """One model's replies in one attempt, over every resumption. No reply is counted under two kinds of flaw."""

    replies: int = 0
    cut_off: int = 0
    """Stopped by the limit on a reply's tokens, or by the end of the context."""
    cut_by_context: int = 0
    """Those of them that the end of the context stopped."""
    refused: int = 0
    """Declined by the model, or blocked by its provider's filter."""
    refusal_categories: dict[str, int] = Field(default_factory=dict)
    """How many of those the provider put in each of its categories."""
    unreadable: int = 0
    """Empty, malformed, or not in the form that the solver asked for."""
    too_long: int = 0
    """Requests that did not fit the context. They are not among `replies`."""
    estimated: int = 0
    """Replies that came without usage, whose tokens were estimated from their length."""
    hour_cache_tokens: int = 0
    """Tokens written to a cache that lasts an hour, which costs more than the price list's `input_cache_write`."""
    prompt_sizes: list[Band] = Field(default_factory=list)
    """The billed requests, shortest first, for a report to price by tiers. Records before format 6 lack it."""
    long_at_flat_price: int = 0
    """Requests above `LONG_PROMPT` that were billed at a price that says nothing of tiers."""
    web_withheld: int = 0
    """Requests from which web search or fetch was removed, because the run had no `-T network=true`."""
    web_replies: int = 0
    """Replies that used the web all the same."""
    searches_by_itself: bool = False
    """The model has web search that no request can turn off, although the run had no `-T network=true`."""
    temperature: float | None = None
    """Like `max_tokens`, as it was sent in the latest request that got a reply. `None` if none was sent."""
    max_tokens: int | None = None

    @property
    def many_flawed(self) -> bool:
        flawed = self.cut_off + self.refused + self.unreadable
        return flawed > 0 and flawed >= min(max(_MANY, _MANY_SHARE * self.replies), self.replies / 2)

    def add_request(self, request: Band, thresholds: Iterable[int]) -> None:
        """Put one request in its band.

        Args:
            request: A band of that request alone.
            thresholds: Those of the run's own price, which divide bands too.
        """
        lower_edge = (request.longest - 1) // BAND_TOKENS * BAND_TOKENS
        edges = [lower_edge, lower_edge + BAND_TOKENS, *thresholds]
        for index, band in enumerate(self.prompt_sizes):
            joined = band.joined(request)
            if not joined.spans(edges):
                self.prompt_sizes[index] = joined
                return
        self.prompt_sizes = sorted([*self.prompt_sizes, request])

    def notes(self, model: str) -> list[str]:
        """What a reader should know before taking the result for the model's."""
        notes = []
        if self.many_flawed:
            notes.append(
                f"of {self.replies:,} replies, {self.cut_off:,} were cut off, {self.refused:,} refused and "
                f"{self.unreadable:,} unreadable.{self._advice()}"
            )
        if self.refusal_categories:
            kinds = ", ".join(f"{name}: {number:,}" for name, number in self.refusal_categories.items())
            notes.append(f"the provider declined requests ({kinds}). A conversation goes on without such a turn.")
        if self.estimated:
            notes.append(
                f"the server reported no usage for {self.estimated:,} of {self.replies:,} replies, so the tokens and "
                "the cost are estimates from the length of the text."
            )
        if self.long_at_flat_price:
            notes.append(
                f"{self.long_at_flat_price:,} of the prompts had more than {LONG_PROMPT:,} tokens, for which some "
                f"makers charge more, so the cost may be too low. {TIERS_ADVICE}"
            )
        if self.web_withheld:
            notes.append(f"without -T network=true, web tools were removed from {self.web_withheld:,} of the requests.")
        if self.searches_by_itself or self.web_replies:
            notes.append(
                f"the model can search the web without -T network=true, and {self.web_replies:,} of its replies "
                "show that it did. It may have seen published solutions."
            )
        return [f"{NOTE_PREFIX}{model}: {note}" for note in notes]

    def _advice(self) -> str:
        advice = ""
        if self.cut_by_context:
            advice += f" The end of the context cut off {self.cut_by_context:,}: serve the model with a longer one."
        if self.cut_off > self.cut_by_context:
            now = f"{self.max_tokens:,}" if self.max_tokens else "the server's default"
            advice += f" For longer replies, raise --max-tokens (it was {now}) and any limit of the server's own."
        if self.unreadable:
            advice += " If replies are unreadable, check the server's parsers for reasoning and tool calls."
        return advice
