"""The model as Inspect's ReAct agent must see it, so that neither a refusal nor an overflow ends the attempt."""

from typing import Any

from inspect_ai.model import ChatMessage, ModelOutput

from mlebench_inspect.models.tokens import EstimatingModel

_KEPT_FOR_A_SUMMARY = (0.5, 0.2, 0)


class ReactModel(EstimatingModel):
    """Inspect's agent offers tools in each turn, and none when it asks for a summary."""

    async def generate(self, input: Any, tools: Any = (), *args: Any, **kwargs: Any) -> ModelOutput:
        output = await super().generate(input, tools, *args, **kwargs)
        if tools and output.stop_reason == "content_filter":  # The agent would give up at the third in a row.
            return ModelOutput.from_content(output.model, output.completion).model_copy(update={"usage": output.usage})
        # Inspect fits this request to the context that it knows, and a server's may be smaller.
        for share in _KEPT_FOR_A_SUMMARY:
            if not tools and output.stop_reason == "model_length":
                output = await super().generate(_newest(input, share), tools, *args, **kwargs)
        return output


def _newest(request: list[ChatMessage], share: float) -> list[ChatMessage]:
    """The instructions and any earlier summary, this share of the latest turns, and the closing question."""
    turns = [at for at, message in enumerate(request) if message.role == "assistant"]
    if not turns:
        return request
    kept = int(share * len(turns))
    first_kept = turns[-kept] if kept else len(request) - 1
    return [*request[: turns[0]], *request[first_kept:]]
