"""Noticing an agent that keeps making calls that have already failed, which would go on for the whole budget.

### A repeated failing call

In `engineer`, `react` and `mlab`, an agent that makes the same failing call three times in a row is told so, then and
after each further turn. The eighth such turn ends the attempt as stopped early, and its submission is graded. Failing
calls that take turns count too, and the count outlasts an interruption. `claude_code` and `codex` have no such check.

A call fails if its tool reports an error, its command fails or its file is invalid. The count starts again after a call
that succeeds, a call that is new or whose result has changed, and a failure while one of the agent's processes is still
running, such as that of `ls model.pt` during training.
"""

import hashlib
import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageTool
from pydantic import BaseModel

from mlebench_inspect._util.text import counted
from mlebench_inspect.attempts.attempt import Attempt
from mlebench_inspect.solvers.progress import stop_early
from mlebench_inspect.solvers.tools import OUTPUTS_FOLDER, SCRIPTS_FOLDER, tells_of_failure
from mlebench_inspect.solvers.watching import has_running_processes

TOLD_AFTER = 3
ENDED_AFTER = 8
"""Both count failures in a row, with the first."""

_INCIDENTAL = re.compile(rf"{SCRIPTS_FOLDER}/[\d-]+\.py|{OUTPUTS_FOLDER}/[0-9a-f]+\.log| at 0x[0-9a-f]+")
"""What differs between two runs of the same code: the names of its script and its output's copy, and addresses."""


class Call(NamedTuple):
    name: str
    arguments: dict[str, Any]
    result: str
    failed: bool


class _Turn(BaseModel):
    failure: str | None
    """A hash of the turn's calls and their results. `None` starts the count again."""


class Repeats:
    """Counts the turns in a row whose calls have all failed before, in the same way, with no success since.

    Args:
        attempt: Whose log keeps the count over an interruption.
    """

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._seen: set[str] = set()
        self._times = 0
        for turn in attempt.entries("repeats", _Turn):
            self._take(turn)

    @property
    def is_stuck(self) -> bool:
        """Whether the agent has been told, and has gone on."""
        return self._times >= ENDED_AFTER

    async def count(self, calls: Sequence[Call]) -> str:
        """Take in one turn's calls. Returns what the agent must be told, which is usually nothing."""
        if not calls:
            return ""
        self._add(_hash(calls) if all(call.failed for call in calls) else None)
        if self._times < TOLD_AFTER:
            return ""
        if await has_running_processes():  # A look for a job's output fails in the same way until the job is done.
            self._add(None)
            return ""
        if self.is_stuck:
            return ""
        return (
            f"You are repeating a call that fails in the same way, {self._times} times in a row now. Do something "
            f"else: the attempt ends after {counted(ENDED_AFTER - self._times, 'more such turn')}."
        )

    def stop(self) -> None:
        """Record that the agent stopped early."""
        stop_early(self._attempt, f"it repeated a failing call for {self._times} turns in a row")

    def _add(self, failure: str | None) -> None:
        if failure or self._seen:
            turn = _Turn(failure=failure)
            self._attempt.log("repeats", turn)
            self._take(turn)

    def _take(self, turn: _Turn) -> None:
        if turn.failure is None:
            self._seen.clear()
            self._times = 0
        elif turn.failure in self._seen:
            self._times += 1
        else:
            self._seen.add(turn.failure)
            self._times = 1


def latest_calls(messages: Sequence[ChatMessage]) -> list[Call]:
    """The calls of a conversation's latest reply, with their results."""
    results: list[ChatMessageTool] = []
    for message in reversed(messages):
        if isinstance(message, ChatMessageTool):
            results.insert(0, message)
        elif isinstance(message, ChatMessageAssistant):
            arguments = {call.id: call.arguments for call in message.tool_calls or ()}
            return [_call(result, arguments.get(result.tool_call_id or "", {})) for result in results]
    return []


def _call(result: ChatMessageTool, arguments: dict[str, Any]) -> Call:
    name = result.function or ""
    if result.error:
        return Call(name, arguments, result.error.message, failed=True)
    return Call(name, arguments, result.text, tells_of_failure(result.text))


def _hash(calls: Sequence[Call]) -> str:
    steady = [(call.name, call.arguments, _INCIDENTAL.sub("", call.result)) for call in calls]
    return hashlib.sha256(json.dumps(steady, sort_keys=True, default=str).encode()).hexdigest()[:16]
