"""An attempt's transcript as pieces of text, whichever solver made it."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

from inspect_ai.event import Event, InfoEvent, ModelEvent, SandboxEvent, SpanBeginEvent, ToolEvent
from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageTool, Content

from mlebench_inspect._inspect.events import SCORER_SPAN, SCORERS_SPAN

_SCORING = (SCORERS_SPAN, SCORER_SPAN)
REPEATED = "[… as earlier …]"
_SHORTEST_REPEAT = 200
_ATTACHMENT = re.compile(r"attachment://([0-9a-f]{32})")

Kind = Literal["file", "action", "reply", "input"]


@dataclass(frozen=True)
class Piece:
    source: str
    kind: Kind
    """A saved `file`, an `action` or a `reply` of the agent's, or an `input` that it was given."""
    text: str


def read_transcript(
    events: Iterable[Event], messages: Sequence[ChatMessage], attachments: Mapping[str, str]
) -> list[Piece]:
    """Each text once, in order: every model call repeats the whole conversation before it."""
    pieces: dict[tuple[bool, str], Piece] = {}
    for piece in _pieces(events, messages):
        text = _ATTACHMENT.sub(lambda found: attachments.get(found[1], found[0]), piece.text).strip()
        if text:
            pieces.setdefault((piece.kind == "input", text), Piece(piece.source, piece.kind, text))
    return list(pieces.values())


def without_repeats(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """Mark long runs of lines that came before: a tree search puts its task and its scripts into every prompt.

    What the agent wrote stays whole, so that a script can be understood without the parts before it.
    """
    seen: set[str] = set()
    for piece in pieces:
        lines = piece.text.split("\n")
        if piece.kind == "input":
            runs = [(old, "\n".join(run)) for old, run in groupby(lines, seen.__contains__)]
            kept = [REPEATED if old and len(run) >= _SHORTEST_REPEAT else run for old, run in runs]
            piece = Piece(piece.source, piece.kind, "\n".join(kept))
        seen.update(lines)
        if piece.text != REPEATED:
            yield piece


def _pieces(events: Iterable[Event], messages: Sequence[ChatMessage]) -> Iterator[Piece]:
    scoring: set[str | None] = set()
    calls = 0
    for event in events:
        if isinstance(event, SpanBeginEvent) and (event.type in _SCORING or event.parent_id in scoring):
            scoring.add(event.id)
        elif event.span_id in scoring:  # An earlier judge's prompt would be judged again.
            continue
        elif isinstance(event, ModelEvent):
            calls += 1
            for message in (*event.input, *(choice.message for choice in event.output.choices)):
                yield from _message(message, f"model call {calls}")
        elif isinstance(event, ToolEvent):
            yield Piece(f"call of {event.function}", "action", _plain(event.arguments))
            yield Piece(f"result of {event.function}", "input", _content(event.result))
        elif isinstance(event, SandboxEvent):
            command = "\n".join(filter(None, [event.cmd, event.file, event.input]))
            yield Piece(f"sandbox {event.action}", "action", command)
            yield Piece(f"result of sandbox {event.action}", "input", event.output or "")
        elif isinstance(event, InfoEvent):
            yield Piece(f"note of {event.source or 'the solver'}", "input", _plain(event.data))
    for message in messages:
        yield from _message(message, "conversation")


def _message(message: ChatMessage, place: str) -> Iterator[Piece]:
    text = _content(message.content)
    if isinstance(message, ChatMessageAssistant):
        yield Piece(f"{place}, reply", "reply", text)
        for call in message.tool_calls or ():
            yield Piece(f"{place}, call of {call.function}", "action", _plain(call.arguments))
    else:
        error = f"\n{message.error.message}" if isinstance(message, ChatMessageTool) and message.error else ""
        yield Piece(f"{place}, {message.role} message", "input", text + error)


def _content(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(map(_part, content))
    return str(content) if isinstance(content, str | int | float) else _part(content)


def _part(part: Content) -> str:
    if part.type == "text":
        return part.text
    if part.type == "reasoning":
        return (part.summary or "") if part.redacted else part.reasoning
    if part.type == "tool_use":  # The provider ran it, as with a web search.
        return f"[{part.name}] {part.arguments}\n{part.result}"
    return f"[{part.type}]"


def _plain(value: Any) -> str:
    """Without JSON's escapes, so that code reads as code and a quote from it can be found again."""
    if isinstance(value, dict):
        return "\n".join(f"{name}:\n{_plain(each)}" for name, each in value.items())
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
