"""Counting tokens for compaction without the network."""

import json
from collections.abc import Sequence
from typing import Any

from inspect_ai.model import ChatMessage, GenerateConfig, Model, ModelOutput
from inspect_ai.tool import ToolInfo

_BYTES_PER_TOKEN = 3  # On the low side: compacting early is cheap, and overflowing is not.


class EstimatingModel(Model):
    """The given model, except that it estimates tokens from length.

    Inspect's count downloads a tokenizer, which ends the attempt on a closed cluster, or costs an API call each turn.
    Only the newest messages are estimated: for the rest, compaction uses what the provider reported.
    """

    def __init__(self, model: Model) -> None:
        super().__init__(model.api, model.config, model.model_args)
        self._model = model

    async def generate(self, *args: Any, **kwargs: Any) -> ModelOutput:
        return await self._model.generate(*args, **kwargs)

    async def count_tokens(self, input: str | list[ChatMessage], config: GenerateConfig | None = None) -> int:
        return _estimate(input) if isinstance(input, str) else sum(_estimate(_sent_text(each)) for each in input)

    async def count_tool_tokens(self, tools: Sequence[ToolInfo]) -> int:
        return sum(_estimate(each.model_dump_json(exclude_none=True)) for each in tools)


def _sent_text(message: ChatMessage) -> str:
    calls = (message.tool_calls or []) if message.role == "assistant" else []
    return message.text + "".join(json.dumps(call.arguments) for call in calls)


def _estimate(text: str) -> int:
    return len(text.encode(errors="replace")) // _BYTES_PER_TOKEN + 4
