"""Making a reply safe to act on, to store, and to send back in the next request.

### Repairs to a reply

- Thinking that is left in the text, even with only its closing tag, is taken out and kept in the output's
  `metadata["thinking"]`.
- `<tool_call>` JSON that is left in the text becomes a tool call.
- Half of a character, and a tool call's broken name or id, are repaired so that later requests are not rejected.
  Gemini's thought signature stays with its call.
- A tool call in which the reply was cut off is not made, and the model is told why.
"""

import json
import re
import secrets
from dataclasses import replace
from typing import Any, Literal

from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ContentReasoning,
    ContentText,
    ModelCall,
    ModelOutput,
    ModelUsage,
)
from inspect_ai.tool import ToolCall, ToolInfo
from pydantic_core import PydanticSerializationError

from mlebench_inspect._util.text import storable

Flaw = Literal["cut_off", "refused", "unreadable"]
NO_REPLY = "(no reply)"

_THINKING_STARTS = re.compile(r"\s*(<(seed:)?think>|\[THINK\]|◁think▷|<\|channel\|>analysis)")
_THINKING_ENDS = re.compile(r"</(seed:)?think>|\[/THINK\]|◁/think▷|<\|channel\|>final<\|message\|>")
_FENCE = re.compile(r"^[ \t]*```", re.MULTILINE)
_CALL_IN_TEXT = re.compile(r"<tool_call>\s*(\{.*?\})\s*</tool_call>", re.DOTALL)
_UNPARSED_CALL = re.compile(r"<(\w+:)?tool_call>|<function=|\[TOOL_CALLS\]|<\|python_tag\|>|tool.calls?.begin")
_FAILED = ("error", "abort", "network_error", "insufficient_system_resource")
_UNFINISHED = ("in_progress", "failed", "cancelled")
_CUT_OFF_CALL = "Your reply was too long, and was cut off in this call, so the call was not made. Write less at once."


def clean(output: ModelOutput, input: list[ChatMessage], tools: list[ToolInfo], thinks: bool = False) -> ModelOutput:
    """The reply without thinking in its text, halves of characters, or tool calls that no server would take back.

    Thinking that is taken out of the text is kept as `metadata["thinking"]`.

    Args:
        output: The reply as Inspect's provider made it.
        input: The conversation that it answers.
        tools: Those that the request offered.
        thinks: Whether this model's text has begun with thinking before. If so, a reply that is cut off before any
            closing tag is all thinking.
    """
    used = {call.id for each in input if each.role == "assistant" for call in each.tool_calls or ()}
    choices = []
    metadata = output.metadata
    for choice in output.choices:
        message = choice.message
        cut_off = choice.stop_reason in ("max_tokens", "model_length")
        thinking, text = split_thinking(message.text, thinks and cut_off)
        calls = message.tool_calls or []
        if tools and not calls:
            calls = _calls_in(text, tools)
            if calls:
                text = _CALL_IN_TEXT.sub("", text).strip()
        if cut_off and calls:  # A provider may close the arguments' JSON, and half a command would then run.
            calls = [*calls[:-1], replace(calls[-1], parse_error=_CUT_OFF_CALL)]
        repaired = [_sound(call, used) for call in calls]
        message = message.model_copy(update={"tool_calls": repaired or None})
        if not isinstance(message.content, str) and repaired != calls:
            message.content = _following(message.content, list(zip(calls, repaired, strict=True)))
        if text != message.text:
            others = [] if isinstance(message.content, str) else [p for p in message.content if p.type != "text"]
            message.content = [*others, ContentText(text=text)] if others else text
        if thinking:
            metadata = (metadata or {}) | {"thinking": storable(thinking)}
        choices.append(choice.model_copy(update={"message": storable_message(message)}))
    return output.model_copy(update={"choices": choices, "completion": choices[0].message.text, "metadata": metadata})


def split_thinking(text: str, thinks: bool = False) -> tuple[str, str]:
    """The thinking and the answer. Many chat templates open the thinking in the prompt, so only its end is seen."""
    for tag in _THINKING_ENDS.finditer(text):
        before = text[: tag.start()]
        after = text[tag.end() :]
        quoted = before[-1:] == after[:1] and after[:1] in ("'", '"', "`")
        if not quoted and not (len(_FENCE.findall(before)) % 2 and len(_FENCE.findall(after)) % 2):
            return before + tag[0], after.lstrip()
    if thinks or _THINKING_STARTS.match(text):
        return text, ""
    return "", text


def thinking_of(output: ModelOutput) -> str:
    """What `clean` took out of a reply's text, without its tags."""
    thinking = str((output.metadata or {}).get("thinking", ""))
    start = _THINKING_STARTS.match(thinking)
    if start:
        thinking = thinking[start.end() :]
    return re.sub(rf"(?:{_THINKING_ENDS.pattern})\Z", "", thinking).strip()


def is_blank(message: ChatMessageAssistant) -> bool:
    parts = [] if isinstance(message.content, str) else message.content
    return not (message.text.strip() or message.tool_calls or any(p.type not in ("text", "reasoning") for p in parts))


def flaw_of(output: ModelOutput, tools: list[ToolInfo]) -> Flaw | None:
    """What is wrong with a clean reply, if anything is."""
    message = output.message
    if output.stop_reason in ("max_tokens", "model_length"):
        return "cut_off"
    if output.stop_reason == "content_filter" or any(getattr(part, "refusal", None) for part in message.content_list):
        return "refused"
    unparsed = tools and not message.tool_calls and _UNPARSED_CALL.search(message.text)
    malformed = any(call.parse_error for call in message.tool_calls or ())
    return "unreadable" if is_blank(message) or unparsed or malformed else None


def sendable(message: ChatMessage) -> ChatMessage:
    """Some servers refuse a conversation in which the model once said nothing, and so every later request too."""
    if message.role != "assistant" or not is_blank(message):
        return storable_message(message)
    thoughts = [part for part in message.content_list if part.type == "reasoning"]
    content = [*thoughts, ContentText(text=NO_REPLY)] if thoughts else NO_REPLY
    return storable_message(message.model_copy(update={"content": content}))


def storable_message(message: ChatMessage) -> ChatMessage:
    try:
        message.model_dump_json()
    except PydanticSerializationError:  # It holds half of a character.
        return message.model_validate(_plain(message.model_dump()))
    return message


def failed_midway(call: ModelCall | None) -> str | None:
    """What shows that a reply broke off for a reason of the server's, if anything does."""
    response = call.response if call else None
    if not (call and isinstance(response, dict)):
        return None
    choice = _first_choice(response)
    if choice.get("finish_reason") in _FAILED or choice.get("error"):
        return str(choice.get("error") or f"Its finish_reason is {choice['finish_reason']}.")
    if response.get("object") == "response" and response.get("status") in _UNFINISHED:
        return f"Its status is {response['status']}."
    chat_has_no_end = choice and call.request.get("stream") and not choice.get("finish_reason")
    message_has_no_end = response.get("type") == "message" and not response.get("stop_reason")
    return "The stream ended before the reply did." if chat_has_no_end or message_has_no_end else None


def reread(response: Any, output: ModelOutput | None, model: str) -> ModelOutput | None:
    """The reply in a chat completion that strays from OpenAI's form, so that Inspect lost some or all of it."""
    choice = _first_choice(response)
    message = choice.get("message")
    if not isinstance(message, dict):
        return output
    content = message.get("content") or ""
    calls = message.get("tool_calls") or []
    # Inspect takes a pair of tags for thinking wherever it stands, even in a script.
    quotes_tags = isinstance(content, str) and "<think" in content and not _THINKING_STARTS.match(content)
    if output and isinstance(content, str) and not quotes_tags and (output.message.tool_calls or not calls):
        return output
    try:
        if not isinstance(content, str):
            content = "".join(part.get("text") or "" for part in content if part.get("type") == "text")
        read = ModelOutput.from_content(model, content, _stop_reason(choice.get("finish_reason"), bool(calls)))
        read.message.tool_calls = [_call(call.get("id"), call["function"]) for call in calls] or None
    except (AttributeError, KeyError, TypeError, ValueError):
        return None
    signed = [part for part in output.message.content_list if _is_signed(part)] if output else []
    if signed:
        read.message.content = [*signed, ContentText(text=content)]
    read.usage = output.usage if output else _usage(response.get("usage"))
    return read


def _first_choice(response: Any) -> dict[str, Any]:
    choices = response.get("choices") if isinstance(response, dict) else None
    return choices[0] if isinstance(choices, list) and choices and isinstance(choices[0], dict) else {}


def _stop_reason(finish: Any, calls: bool) -> Literal["max_tokens", "content_filter", "tool_calls", "stop"]:
    if finish in ("length", "content_filter"):
        return "max_tokens" if finish == "length" else "content_filter"
    return "tool_calls" if calls else "stop"


def _usage(reported: Any) -> ModelUsage:
    counts = {name: n for name, n in reported.items() if isinstance(n, int)} if isinstance(reported, dict) else {}
    return ModelUsage(input_tokens=counts.get("prompt_tokens", 0), output_tokens=counts.get("completion_tokens", 0))


def _call(id: str | None, function: dict[str, Any]) -> ToolCall:
    call = ToolCall(id or "", function.get("name") or "", {})
    try:
        arguments = function.get("arguments") or {}
        call.arguments = dict(json.loads(arguments, strict=False) if isinstance(arguments, str) else arguments)
    except (TypeError, ValueError, RecursionError) as error:
        call.parse_error = f"The arguments are not a JSON object ({error})."
    return call


def _calls_in(text: str, tools: list[ToolInfo]) -> list[ToolCall]:
    """Calls in the form that most open models write, from a server whose parser missed them."""
    try:
        calls = [_call(None, json.loads(each, strict=False)) for each in _CALL_IN_TEXT.findall(text)]
    except (ValueError, RecursionError):
        return []
    return calls if all(call.function in [tool.name for tool in tools] for call in calls) else []


def _sound(call: ToolCall, used: set[str]) -> ToolCall:
    """Servers refuse a conversation with a call whose name has odd characters, or whose id is missing or repeated."""
    name = re.sub(r"[^\w-]", "_", str(call.function).partition("<|")[0].strip().removeprefix("functions."), flags=re.A)
    sound = replace(call, function=name[:64] or "unnamed", arguments=_plain(call.arguments))
    # For a known id, Inspect sends back what the server wrote, and not the call as it is here.
    if sound != call or call.parse_error or not call.id or call.id in used:
        sound.id = secrets.token_hex(5)[:9]  # Mistral takes only nine letters and digits.
    used.add(sound.id)
    return sound


def _is_signed(part: Any) -> bool:
    """Whether it is thinking that the provider wants back, such as Gemini's signature of a tool call."""
    return isinstance(part, ContentReasoning) and bool(part.signature or part.redacted)


def _following(content: list[Any], repairs: list[tuple[ToolCall, ToolCall]]) -> list[Any]:
    """The content, with each signature naming its call as it is after the repair. Gemini rejects a call without it."""
    parts = []
    waiting = [(old, new) for old, new in repairs if old.id]
    for part in content:
        if isinstance(part, ContentReasoning) and isinstance(part.internal, dict):
            named = next((pair for pair in waiting if pair[0].id in part.internal.values()), None)
            if named:
                waiting.remove(named)  # Calls that shared an id have their signatures in order.
                old, new = named
                renamed = {old.function: new.function, old.id: new.id}
                internal = {key: renamed.get(str(value), value) for key, value in part.internal.items()}
                part = part.model_copy(update={"internal": internal})
        if isinstance(part, ContentReasoning) and part.signature:  # A router's is JSON text.
            signature = part.signature
            kept = {new.id for _, new in repairs}
            for old, new in repairs:
                if old.id and old.id not in kept:
                    signature = signature.replace(json.dumps(old.id), json.dumps(new.id))
            part = part.model_copy(update={"signature": signature})
        parts.append(part)
    return parts


def _plain(value: Any) -> Any:
    """As JSON can hold it, in UTF-8."""
    return json.loads(storable(json.dumps(value, ensure_ascii=False, default=str)), parse_constant=str)
