"""Reading one step of the research agent from the model's reply."""

import json
import re
from typing import Any

from pydantic import BaseModel

from mlebench_inspect._util.text import clip, storable

THOUGHTS = ("Reflection", "Plan", "Fact check")
_HEADING = re.compile(r"^[#*\s]{0,8}?(reflection|plan|fact check|action input|action)[* ]*:[* ]*", re.I | re.M)
_THOUGHT_LENGTH = 3_000


class MalformedReplyError(ValueError):
    """The model reads the message."""


class Move(BaseModel):
    reflection: str
    plan: str
    fact_check: str
    action: str
    arguments: dict[str, Any]


def parse_move(reply: str) -> Move:
    """Only the first action counts: what follows it is an observation that the model made up."""
    starts: dict[str, tuple[int, int]] = {}
    for heading in _HEADING.finditer(reply):
        starts.setdefault(heading[1].lower(), heading.span())
        if "action input" in starts:
            break
    ends = [*(start for start, _ in starts.values()), len(reply)][1:]
    parts = {name: reply[start:end].strip() for (name, (_, start)), end in zip(starts.items(), ends, strict=False)}
    missing = [name for name in (*THOUGHTS, "Action", "Action input") if not parts.get(name.lower())]
    if missing:
        raise MalformedReplyError(f"These parts are missing, empty or after the action's input: {', '.join(missing)}.")
    reflection, plan, fact_check = (clip(parts[name.lower()], _THOUGHT_LENGTH) for name in THOUGHTS)
    action = re.sub(r"[\s-]+", "_", parts["action"].partition("\n")[0].strip("`*\"'.() ").lower())
    arguments = _arguments(parts["action input"])
    return Move(reflection=reflection, plan=plan, fact_check=fact_check, action=action, arguments=arguments)


def _arguments(text: str) -> dict[str, Any]:
    try:
        arguments, end = json.JSONDecoder(strict=False).raw_decode(text, text.index("{"))
    except (ValueError, RecursionError) as error:
        raise MalformedReplyError(f"The action's input is not a JSON object ({error}).") from None
    rest = text[end:]
    if "```" in text[: text.index("{")]:  # The object stood in a block of its own.
        rest = rest.partition("```")[2]
    opening = re.match(r"\s*(`{3,})[\w+-]*[ \t]*\r?\n", rest)
    if opening:
        closing = re.compile(rf"^{opening[1]}\s*?$", re.M).search(rest, opening.end())
        if not closing:
            raise MalformedReplyError("The code block is not closed. If it was cut off, write the file in parts.")
        arguments.setdefault("content", rest[opening.end() : closing.start()])
    return json.loads(storable(json.dumps(arguments, ensure_ascii=False)))
