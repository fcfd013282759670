"""The task's instructions as they reach a solver: in the messages, which earlier steps of the plan may have changed.

### Messages from an earlier step

- `engineer` and `react` get the messages as they are, and the tools of `use_tools`. System messages at the start join
  the solver's own. Compaction keeps all that was added.
- `aide` and `mlab` get the messages as one text, in each request for a script or an action. `aide`'s reviewer and
  `mlab`'s assistants do not get it.
- `claude_code` and `codex` get the system messages, and all others as one prompt.
- `external` gets the messages as one text, in `INSTRUCTIONS_FILE`.

Each of these rewrites `/home/instructions.txt` to hold the text of the messages. Where the instructions are too long,
only the task's own text is cut. Added or edited lines never are, nor is the text of `-T instructions`: if they do not
fit, the attempt is an `error`.

All but `engineer` and `react` take only text, and leave out the reasoning of an earlier reply. The attempt is an
`error` if a message holds an image or another medium, or if `use_tools` has set a tool that no earlier step used.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageSystem
from inspect_ai.solver import TaskState

from mlebench_inspect._util.text import gap
from mlebench_inspect.attempts.attempt import current_attempt
from mlebench_inspect.attempts.instructions import join_instructions, with_register, write_rules
from mlebench_inspect.errors import MlebenchError

_SHORTEST_OWN_RUN = 200
"""Fewer characters between two additions, such as an empty line, are taken as a part of them."""


@dataclass(frozen=True)
class Instructions:
    """All that a solver is to tell its model of the task."""

    text: str
    own_lines: frozenset[str]
    """The lines that the task has without any treatment. Only these may be cut."""

    @classmethod
    def of(cls, text: str) -> "Instructions":
        """Those of the running attempt, where `text` is what the solver has made of them."""
        attempt = current_attempt()
        rules = write_rules(attempt.workspace.paths, attempt.machine, attempt.meter.budget)
        own = join_instructions(rules + attempt.restart_notice, attempt.description)
        return cls(text, frozenset([*own.splitlines(), *with_register(own).splitlines()]))

    def clipped(self, length: int, head: float = 0.8) -> str:
        """At most about `length` characters of the task's own text, and all that was added to it.

        Args:
            length: The characters to keep.
            head: The share of them that is taken from the start. The rest is from the end.
        """
        runs = list(self._runs())
        excess = sum(len(run) for run, is_own in runs if is_own) - length
        if excess <= 0:
            return self.text
        before_cut = int(length * head)
        kept = []
        for run, is_own in runs:
            if not is_own:
                kept.append(run)
                continue
            start = min(before_cut, len(run))
            cut = min(excess, len(run) - start)
            before_cut -= start
            excess -= cut
            kept += [run[:start], gap(cut), run[start + cut :]]
        return "".join(kept)

    def _runs(self) -> Iterator[tuple[str, bool]]:
        """The text in pieces, each with whether it is the task's own."""
        lines = self.text.splitlines(keepends=True)
        for is_own, group in groupby(lines, lambda line: line.splitlines()[0] in self.own_lines):
            run = "".join(group)
            yield run, is_own and len(run) >= _SHORTEST_OWN_RUN


def as_text(messages: Sequence[ChatMessage]) -> str:
    """The text of the messages, in order. Where a model speaks in them, each begins with its role."""
    if all(message.role in ("system", "user") for message in messages):
        return "\n\n".join(message.text for message in messages)
    parts = []
    for message in messages:
        lines = [f"[{message.role}]", message.text]
        if isinstance(message, ChatMessageAssistant):
            lines += [f"Called {call.function} with {call.arguments}" for call in message.tool_calls or ()]
        elif message.role == "tool" and message.error:
            lines.append(message.error.message)
        parts.append("\n".join(lines))
    return "\n\n".join(parts)


def _require_only_text(state: TaskState, solver: str) -> None:
    """Raise if an earlier step has given the model something that this solver would leave out."""
    instead = "or use engineer or react, which pass it on."
    kinds = {part.type for message in state.messages for part in message.content_list} - {"text", "reasoning"}
    if kinds:
        raise MlebenchError(
            f"An earlier step put {' and '.join(sorted(kinds))} content in the messages, and {solver} can pass on "
            f"only text. Take it out, {instead}"
        )
    if state.tools and not any(message.source == "generate" for message in state.messages):
        raise MlebenchError(f"An earlier step set a tool, which {solver} cannot offer. Take it out, {instead}")
    if not as_text(state.messages).strip():
        raise MlebenchError(f"An earlier step left no text in the messages, so {solver} has no task. Keep the prompt.")


async def install_instructions(text: str) -> None:
    """Make the sandbox's file of instructions say what the model is told."""
    attempt = current_attempt()
    if text != attempt.instructions:
        await attempt.workspace.install(attempt.workspace.paths.instructions, text)


async def take_instructions(state: TaskState, solver: str) -> str:
    """The messages as one text, which the sandbox's file then holds too.

    Args:
        state: As the solver gets it.
        solver: Its name, for the error if the messages hold more than text.
    """
    _require_only_text(state, solver)
    text = as_text(state.messages)
    await install_instructions(text)
    return text


def open_with(state: TaskState, system: str) -> None:
    """Put a solver's system prompt before the messages, and mark them as the start that no summary replaces."""
    messages = list(state.messages)
    # The chat templates of many open models take only one system message.
    while messages and messages[0].role == "system":
        system += f"\n\n{messages.pop(0).text}"
    for message in messages:
        if message.source is None and message.role != "tool":
            message.source = "input"
    state.messages = [ChatMessageSystem(content=system), *messages]
