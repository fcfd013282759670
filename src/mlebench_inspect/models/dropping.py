"""Noticing from a reply's usage that the server did not give the model all of the request.

### Dropped prompts and tools

Some servers, such as Ollama, cut a long prompt and say nothing, and llama.cpp drops the tools if the model's template
has none. Either would pass for a weak model, so the attempt is an `error`, and after dropped tools no further attempt
starts. A false alarm would stop a sound run, so each suspicion is settled by one more request, whose tokens count.

- **The prompt** is suspected if the server counts, with cached tokens, under half of the fewest that the text can have.
  It is sent again with a new start, which no cache holds. If that is counted in full, the server only omits cached
  tokens from its count, and they are estimated.
- **The tools** are suspected if the first two whole replies call none, and the text alone could be what was counted.
  The request is sent again without tools, and must then be counted as shorter.

A cut of less than about two thirds is not noticed. Neither is any where the server reports no usage, or under 256
tokens.
"""

import re
import secrets
from dataclasses import replace

from inspect_ai.model import ChatMessage, ContentText

from mlebench_inspect._inspect.interception import Request
from mlebench_inspect.models.tokens import estimate_tokens

_LEAST_CONTEXT = 256
"""A server that reports fewer tokens for a long prompt has not counted it."""
_PIECE = re.compile(r"[^\W\d]+|\d{1,3}")
_MOST_BYTES_PER_TOKEN = 5
_PROBE_MAX_TOKENS = 16
_PLAIN_PARTS = ("text", "reasoning", "image")


def may_have_dropped_prompt(request: Request, reported: int) -> bool:
    """Whether the server counted less than half of the fewest tokens that the request can have.

    The model's own turns, images and tools are left out, since a server may rightly drop or shrink each. Tokenizers
    make little of padding and rules, but give each word and each few digits a token.
    """
    if reported < _LEAST_CONTEXT or not all(map(_is_plain, request.input)):
        return False
    text = "\n".join(_shown(message) for message in request.input if message.role != "assistant")
    if 2 * reported >= len(text.encode(errors="replace")) // _MOST_BYTES_PER_TOKEN:
        return False
    return 2 * reported < len(_PIECE.findall(text))


def may_have_dropped_tools(request: Request, reported: int) -> bool:
    """Whether the model has called no tool in this conversation, and its text alone could be what was counted."""
    has_called = any(message.role == "assistant" and message.tool_calls for message in request.input)
    if has_called or not request.tools or request.tool_choice == "none" or reported < _LEAST_CONTEXT:
        return False
    return reported < estimate_tokens(request.input) + estimate_tokens([], request.tools) // 3


def uncached(request: Request) -> Request:
    """The request with a start that no cache holds. Some servers count only the tokens that they had to read anew."""
    first, *rest = request.input
    marked = first.model_copy(update={"content": [ContentText(text=f"{secrets.token_hex(8)}\n"), *first.content_list]})
    if isinstance(first.content, str):
        marked.content = marked.text
    return replace(_short(request), input=[marked, *rest])


def without_tools(request: Request) -> Request:
    return replace(_short(request), tools=[], tool_choice="none")


def _short(request: Request) -> Request:
    """Only its usage is read. A budget for thinking must be below the limit on the reply, so then that stays."""
    config = request.config.model_copy()
    if not (config.reasoning_tokens or config.reasoning_effort):
        config.max_tokens = _PROBE_MAX_TOKENS
    return replace(request, config=config, our_max_tokens=False)


def _is_plain(message: ChatMessage) -> bool:
    """Other parts can stand for a compaction on the server, which then skips all that came before."""
    return all(part.type in _PLAIN_PARTS for part in message.content_list)


def _shown(message: ChatMessage) -> str:
    return message.error.message if message.role == "tool" and message.error else message.text
