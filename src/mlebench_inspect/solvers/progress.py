"""What a solver says about how far it has come and how far it can go, and what it does when its agent stops early.

### Limits that an agent is told, and stopping early

The instructions name the limits on time, tokens, cost, messages, turns and working time, and each solver adds its limit
on steps if it has one. "You have … left" covers all of these but messages.

In `engineer`, `claude_code` and `codex`, a reply with no tool call is answered with one sentence, such as "You have
3 h 10 min left, so go on with your work by calling a tool." After `patience` such replies in a row the attempt ends,
which the agent is told at the start. The record's `stopped_early` then holds the budget that was left, and a note says
the same in words.
"""

import math
from contextlib import suppress

from inspect_ai.model import ChatMessage, ChatMessageTool, ChatMessageUser, ModelOutput
from inspect_ai.solver import TaskState
from inspect_ai.util import LimitExceededError

from mlebench_inspect._util.durations import describe_seconds
from mlebench_inspect._util.text import counted
from mlebench_inspect.attempts.attempt import Attempt
from mlebench_inspect.attempts.budget import Meter, describe_budget

PATIENCE = 3
"""Replies in a row with no tool call that end an attempt."""


def steps_that_fit(meter: Meter) -> float:
    """How many more steps the tightest limit allows, if they take as much as those so far did."""
    left = meter.remaining()
    spent = meter.spent()
    fits: float = math.inf if left.steps is None else left.steps
    limits = [(left.seconds, spent.seconds), (left.tokens, spent.tokens), (left.usd, spent.usd)]
    limits += [(rest, meter.budget.other[kind] - rest) for kind, rest in left.other.items()]
    for rest, used in limits:
        if rest is not None and used and meter.steps:
            fits = min(fits, rest * meter.steps / used)
    return fits


def timeout_rule(what: str, timeout: float, meter: Meter) -> str:
    """A sentence on how long a command or a script may run. It names `timeout` only if that can strike."""
    seconds = meter.budget.seconds
    if seconds is not None and seconds <= timeout:
        return f"{what} may run for as long as you have time left."
    return f"{what} is stopped after {describe_seconds(timeout)}."


def reply_rules(meter: Meter, patience: int) -> str:
    """Sentences on the limits of a conversation that the task's rules cannot know: its steps and its `patience`."""
    rules = f"Call a tool in every reply: the attempt ends after {counted(patience, 'turn')} in a row without one."
    steps = meter.budget.steps
    if steps is not None:
        rules += f" Your budget also has {counted(steps, 'step')} in all, and each of your replies takes one."
    return rules


def conclude(state: TaskState, words: str) -> TaskState:
    """End with a message that says what was done. No model wrote it, and it costs no tokens."""
    state.output = ModelOutput.from_content(str(state.model), words)
    with suppress(LimitExceededError):  # a limit on messages
        state.messages.append(state.output.message)
    return state


def go_on(attempt: Attempt) -> str:
    """The answer to a reply with no tool call. It gives no advice, so that every model gets the same."""
    return f"{attempt.meter.left().removesuffix('.')}, so go on with your work by calling a tool."


def tell(messages: list[ChatMessage], words: str) -> None:
    """Add words for the agent to the end of a turn."""
    last = messages[-1]
    if isinstance(last, ChatMessageTool) and last.error is None and isinstance(last.content, str):
        last.content += f"\n\n{words}"  # A user message here would make providers drop the model's reasoning so far.
    else:
        messages.append(ChatMessageUser(content=words))


def stop_idle(attempt: Attempt, replies: int) -> None:
    """Record that the agent gave up, with so many replies in a row that had no tool call."""
    stop_early(attempt, f"it called no tool for {counted(replies, 'turn')} in a row")


def stop_early(attempt: Attempt, reason: str) -> None:
    """Record that the agent's work ends before its budget does, and what it had left."""
    attempt.calls.raise_if_unanswered()  # Replies that are empty by the server's fault are an error, which is retried.
    attempt.record.stopped_early = attempt.meter.remaining()
    left = describe_budget(attempt.record.stopped_early)
    budget = f"{left} left" if left else "no limit on its budget"
    attempt.note(f"The agent stopped early, with {budget}: {reason}.")
