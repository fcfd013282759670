"""Calling a model with user messages alone: some models take no tools, no system message and no temperature."""

from collections.abc import Callable, Sequence

from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageUser, GenerateConfig, Model, ModelOutput

from mlebench_inspect.text import clip, storable

Prompt = Callable[[float], str]
"""A prompt's text, given the share of their usual length that its long parts may have."""

_SHARES = (1.0, 0.4, 0.15, 0.05)


class Asker:
    def __init__(self, model: Model, temperature: float | None = None) -> None:
        """A temperature that the user gave the model wins over the scaffold's."""
        self._model = model
        self._temperature = temperature if model.config.temperature is None else None

    async def ask(self, prompt: Prompt, then: Sequence[ChatMessage] = ()) -> ModelOutput:
        """The reply to the prompt, which is cut shorter until it fits the model's context."""
        for share in _SHARES:
            output = await self._generate([ChatMessageUser(content=prompt(share)), *then])
            if output.empty or output.stop_reason != "model_length":
                break
        return output

    async def _generate(self, messages: list[ChatMessage]) -> ModelOutput:
        try:
            return await self._model.generate(messages, config=GenerateConfig(temperature=self._temperature))
        except Exception as error:
            # Inspect's own message quotes the request, which always has the word.
            complaint = getattr(error, "provider_message", None) or str(error)
            if self._temperature is None or "temperature" not in complaint.lower():
                raise
        self._temperature = None
        return await self._generate(messages)


def text_of(output: ModelOutput) -> str:
    """What the model said. A refusal or an overflow carries the provider's words instead, and counts as nothing."""
    nothing = output.empty or output.stop_reason in ("content_filter", "model_length")
    return "" if nothing else storable(output.completion)


def follow_up(reply: str, correction: str) -> list[ChatMessage]:
    """What to add to a prompt in order to ask again."""
    said = ChatMessageAssistant(content=clip(reply.strip(), 1_500) or "(no reply)")
    return [said, ChatMessageUser(content=correction)]


def was_cut_off(output: ModelOutput) -> bool:
    return not output.empty and output.stop_reason == "max_tokens"
