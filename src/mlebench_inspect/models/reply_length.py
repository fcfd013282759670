"""Bounding each reply, and telling what cut one off.

### The length of a reply

Every request has a limit on its reply, so that an endless one cannot escape the token limit. `--max-tokens` is always
sent as you give it. Without it, the limit depends on Inspect's default for the provider:

| Inspect's default | ours |
| --- | --- |
| none, as for OpenAI, Google, routers and your own server | the model's known maximum, or else 32,000 |
| 4,096 or less, as on Together, Groq and Azure AI | 32,000, or the model's known maximum if that is less |
| more, as for Claude | Inspect's |

Ours is at most half of a known context. If the server rejects it, it is halved until it is taken, down to 2,048.

A reply counts as cut by the context if it stops short of that limit where prompt and reply together reach the known
context, or a round size such as 8,192. If the prompt took most of the room, the solver is told to shorten it.
llama.cpp's Responses API calls every reply complete, so there the usage decides, and a context that is no multiple of
1,024 needs `context_length` in the prices file.
"""

import re

from inspect_ai.model import Model, ModelCall, ModelOutput

from mlebench_inspect._inspect.interception import Request
from mlebench_inspect._inspect.models import model_info
from mlebench_inspect.models.failures import Failure
from mlebench_inspect.models.tokens import prompt_tokens

MAX_TOKENS = 32_000
"""Tokens of a reply, unless `--max-tokens`, the model's known maximum or a large default of Inspect's decides."""
LEAST_MAX_TOKENS = 2_048
_TOO_FEW_TOKENS = 4_096  # For a script and the reasoning before it.
_NEWER_NAME = "max_completion_tokens"


def default_max_tokens(model: Model, providers: int | None) -> int | None:
    """The limit on a reply for which none was given, or `None` to keep the provider's, which is `providers`."""
    if providers is not None and providers > _TOO_FEW_TOKENS:
        return None
    limit = MAX_TOKENS
    info = model_info(model)
    if info and info.output_tokens:
        # A model that reasons may need all that its maker allows, which is what it gets when no limit is sent.
        limit = info.output_tokens if providers is None else min(limit, info.output_tokens)
    if info and info.context_length and info.context_length > 1:  # Inspect lists a model of speech with 1.
        limit = min(limit, info.context_length // 2)
    return max(providers or 0, limit)


class ReplyLength:
    """What one model's server has shown of the replies that it allows."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._max_tokens: int | None = None
        self._needs_newer_name = False
        self._longest_total = 0
        self._context: int | None = None
        """The length of prompt and reply together at which a reply was cut off."""

    def adapt(self, request: Request) -> None:
        """Make our default of `max_tokens` what the server has taken before."""
        if request.our_max_tokens:
            self._set(request, self._max_tokens or max_tokens_of(request))

    def adapt_after(self, failure: Failure, request: Request, size: int) -> bool:
        """Change our default in a request of about `size` tokens that failed for it. False if that cannot help."""
        asked = max_tokens_of(request)
        if not (request.our_max_tokens and asked):
            return False
        if not self._needs_newer_name and f"Use '{_NEWER_NAME}' instead" in failure.words:
            self._needs_newer_name = True
            self._set(request, asked)
            return True
        if asked <= LEAST_MAX_TOKENS or not (failure.blames_max_tokens or _counts_the_reply(failure, asked, size)):
            return False
        lower = max(asked // 2, LEAST_MAX_TOKENS)
        self._set(request, lower)
        if not failure.too_long:  # Then it is the model's limit, and a shorter prompt would not raise it.
            self._max_tokens = lower
        return True

    def name_the_cut(self, output: ModelOutput, call: ModelCall | None, request: Request) -> bool:
        """Correct the `stop_reason` of a reply that was cut off. Returns whether the end of the context cut it."""
        usage = output.usage
        if output.stop_reason == "model_length":
            return True
        if not (usage and usage.output_tokens) or len(output.choices) != 1:
            return False
        choice = output.choices[0]
        asked = max_tokens_of(request)
        total = prompt_tokens(usage) + usage.output_tokens
        is_longest = total >= self._longest_total
        self._longest_total = max(self._longest_total, total)
        says_so = choice.stop_reason == "max_tokens"
        response = call.response if call and isinstance(call.response, dict) else {}
        # llama.cpp's Responses API calls every reply complete.
        if not says_so and response.get("object") != "response":
            return False
        if asked and usage.output_tokens >= asked:
            if usage.output_tokens == asked:  # A server that gives more has ignored the limit.
                choice.stop_reason = "max_tokens"
            return False
        info = model_info(self._model)
        is_known = total in (self._context, info.context_length if info else None)
        # Contexts have round sizes, but any reply may end at one by chance.
        if says_so:
            is_round = total % 256 == 0 or total % 1000 == 0
        else:
            has_only_part_of_the_api = response.get("tool_choice") is None
            is_round = total % 1024 == 0 and has_only_part_of_the_api
        if not (is_known or (is_longest and is_round)):
            return False
        self._context = total
        # A shorter prompt helps only where the prompt is what filled the context.
        crowded_out = is_known and usage.output_tokens < total // 2
        choice.stop_reason = "model_length" if crowded_out else "max_tokens"
        return True

    def _set(self, request: Request, tokens: int | None) -> None:
        config = request.config
        if self._needs_newer_name:
            config.max_tokens = None
            config.extra_body = (config.extra_body or {}) | {_NEWER_NAME: tokens}
        else:
            config.max_tokens = tokens


def max_tokens_of(request: Request) -> int | None:
    return request.config.max_tokens or (request.config.extra_body or {}).get(_NEWER_NAME)


def _counts_the_reply(failure: Failure, asked: int, size: int) -> bool:
    """Whether an overflow names the `asked` tokens, or their sum with a prompt of about `size`."""
    if not failure.too_long or size >= asked or "available context size" in failure.words:  # llama.cpp never does.
        return False
    numbers = map(int, re.findall(r"\d{4,9}", failure.words.replace(",", "")))
    return any(asked <= number <= asked + 2 * size for number in numbers)
