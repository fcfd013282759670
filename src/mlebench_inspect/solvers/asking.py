"""Calling a model with user messages alone: some models take no tools, no system message and no temperature."""

import re
from collections.abc import Callable, Sequence

from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageUser,
    ContentText,
    GenerateConfig,
    Model,
    ModelOutput,
)

from mlebench_inspect._inspect.models import model_info
from mlebench_inspect._util.text import clip
from mlebench_inspect.attempts.attempt import current_attempt
from mlebench_inspect.models.caching import turn_off_caching
from mlebench_inspect.models.failures import Failure, ModelServerError
from mlebench_inspect.models.replies import NO_REPLY

Prompt = Callable[[float], str | tuple[str, ...]]
"""A prompt, given the share of their usual length that its long parts may have.

In a tuple, each part but the last is one that later prompts repeat, and ends at a cache breakpoint.
"""

_SHARES = (1.0, 0.4, 0.15, 0.05)
_TAKES_BREAKPOINTS = re.compile(r"claude|anthropic|^openai/")  # Some other servers take only one string as content.
_REASONS = re.compile(r"gemini-([3-9]|2\.5)|gpt-([5-9]|oss)|(^|/)o\d\b|\br1\b|qwq|magistral|think|reason", re.I)


class Asker:
    """Asks one model.

    Args:
        model: The model. A temperature that the user gave it wins over the solver's.
        temperature: The solver's, which is dropped if the server rejects it.
    """

    def __init__(self, model: Model, temperature: float | None = None) -> None:
        self._model = model
        self._temperature = temperature if model.config.temperature is None else None

    async def ask(self, prompt: Prompt, then: Sequence[ChatMessage] = ()) -> ModelOutput:
        """The reply to the prompt, which is cut shorter until it fits the context. Raises if no cut is enough."""
        for parts in map(prompt, _SHARES):
            output = await self._generate((parts,) if isinstance(parts, str) else parts, then)
            if output.stop_reason != "model_length":
                return output
        current_attempt().calls.raise_if_unanswered()
        if isinstance(parts, tuple) and not output.usage:  # The agent has no way around its main prompt.
            raise ModelServerError(f"Even the shortest prompt is too long for {self._model}: {output.completion}")
        return output

    def could_not_read(self) -> None:
        """Count the latest reply as one that was not in the form that was asked for."""
        current_attempt().calls.count_unreadable(self._model)

    async def _generate(self, parts: tuple[str, ...], then: Sequence[ChatMessage]) -> ModelOutput:
        config = GenerateConfig(temperature=self._temperature)
        message = ChatMessageUser(content="\n\n".join(parts))
        messages = [message, *then]
        *fixed, rest = parts
        if not fixed:  # Nothing would read what it wrote.
            messages = turn_off_caching(self._model, messages, config)
        elif _TAKES_BREAKPOINTS.search(str(self._model)):
            marked = (ContentText(text=f"{part}\n\n", cache_breakpoint=True) for part in fixed)
            message.content = [*marked, ContentText(text=rest)]
        try:
            return await self._model.generate(messages, config=config)
        except Exception as error:
            if self._temperature is None or "temperature" not in Failure.of(error).words.lower():
                raise
        self._temperature = None
        return await self._generate(parts, then)


def is_reasoning_model(model: Model) -> bool:
    """By Inspect's list of models or the prices file, by the user's settings, or else by its name."""
    info = model_info(model)
    config = model.config
    if config.reasoning_tokens or config.reasoning_effort not in (None, "none"):
        return True
    if info and info.reasoning is not None:
        return info.reasoning
    return bool(_REASONS.search(model.name))


def text_of(output: ModelOutput) -> str:
    """What the model said. A refusal or an overflow carries the provider's words instead, and counts as nothing."""
    return "" if output.stop_reason in ("content_filter", "model_length") else output.completion


def follow_up(reply: str, correction: str) -> list[ChatMessage]:
    """What to add to a prompt in order to ask again."""
    said = ChatMessageAssistant(content=clip(reply.strip(), 1_500) or NO_REPLY)
    return [said, ChatMessageUser(content=correction)]


def was_cut_off(output: ModelOutput) -> bool:
    return output.stop_reason == "max_tokens"
