"""Reading why a server did not answer. Each provider raises its own errors, and each server has its own words."""

import re
from dataclasses import dataclass
from typing import Any

from mlebench_inspect._inspect.errors import provider_message
from mlebench_inspect._util.text import clip, storable
from mlebench_inspect.errors import MlebenchError

_TOO_LONG = re.compile(
    r"context[ _](length|window|size|limit)|max_(model|seq)_len|maximum (model|prompt|input|sequence) length"
    r"|(prompt|input|request|messages?)( is| was| are)? too (long|large)|reduce the length|input length"
    r"|input token count|maximum allowed input|`inputs` (tokens|must have)|exceeded model token limit",
    re.IGNORECASE,
)
_MAX_TOKENS = re.compile(r"max(imum)?[ _]?((new|output|completion)[ _]?)?tokens|(output tokens|in the \w+\))", re.I)
_UNPARSED = re.compile(
    r"tool_use_failed|output_parse_failed|HarmonyError|in message header|while expecting start token"
    r"|(failed to parse|error parsing) tool call",
    re.IGNORECASE,
)
_FILTERED = re.compile(r"requires moderation|content management policy|data_inspection_failed", re.IGNORECASE)
_NO_ACCESS = re.compile(r"API key not valid|not a valid model|invalid model|credit balance", re.IGNORECASE)
_WORDS_LENGTH = 1_200


class ModelServerError(MlebenchError):
    """The model's server failed. Never the agent's fault."""


class ModelOutageError(ModelServerError):
    """A failure that may pass, which Inspect retries as it does a 503."""


@dataclass(frozen=True)
class Failure:
    """A server's reason for giving no reply."""

    status: int | None
    words: str
    in_body: bool = False
    """It came with a status of 200, as from a router that answers before it knows the outcome."""

    @classmethod
    def of(cls, error: BaseException, response: Any = None) -> "Failure":
        """From what a provider raised, and the response's body if one was read."""
        if isinstance(response, dict) and isinstance(response.get("error"), dict | str) and not hasattr(error, "body"):
            body = response["error"]
            code = str(body.get("code")) if isinstance(body, dict) else ""
            status = int(code) if re.fullmatch(r"[45]\d\d", code) else None
            return cls(status, _tidy(str(body)), in_body=True)
        codes = (getattr(error, name, None) for name in ("status_code", "code"))
        words = provider_message(error) or str(error)
        name = getattr(error, "code", None)
        if isinstance(name, str) and name not in words:
            words += f" ({name})"
        status = next((code for code in codes if isinstance(code, int)), None)
        if not status:
            words = f"{type(error).__name__}: {words}"
        return cls(status, _tidy(words))

    @property
    def may_pass(self) -> bool:
        return self.status is None or self.status in (408, 429) or self.status >= 500

    @property
    def too_long(self) -> bool:
        """The request does not fit the context. A limit on tokens per minute has similar words."""
        return self.status not in (401, 402, 403, 404, 429) and bool(self.status == 413 or _TOO_LONG.search(self.words))

    @property
    def blames_max_tokens(self) -> bool:
        return self.status in (None, 400, 402, 413, 422) and bool(_MAX_TOKENS.search(self.words))

    @property
    def unparsed(self) -> bool:
        """The model wrote something that the server's own parser could not read."""
        return bool(_UNPARSED.search(self.words))

    @property
    def filtered(self) -> bool:
        return bool(_FILTERED.search(self.words))

    @property
    def no_access(self) -> bool:
        """The key is wrong or has no credit, or the model is not served."""
        return self.status in (401, 402, 403, 404) or (self.status == 400 and bool(_NO_ACCESS.search(self.words)))


def _tidy(words: str) -> str:
    return clip(storable(words), _WORDS_LENGTH, head=0.7)
