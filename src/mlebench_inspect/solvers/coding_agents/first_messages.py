"""What a coding agent is told when it starts."""

from inspect_ai.model import ChatMessage, ChatMessageUser
from inspect_ai.solver import TaskState

from mlebench_inspect.attempts.attempt import current_attempt
from mlebench_inspect.attempts.instructions import join_instructions
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.solvers.engineer import prompts
from mlebench_inspect.solvers.engineer.recall import recall, restart_news
from mlebench_inspect.solvers.instructions import Instructions, as_text, take_instructions
from mlebench_inspect.solvers.progress import reply_rules
from mlebench_inspect.solvers.submissions import tell_of_register

_RECALL_LENGTH = 10_000
MAX_PROMPT_BYTES = 100_000 - 3 * _RECALL_LENGTH  # It is one argument of a command, and Linux takes 128 KiB.
"""The instructions in a coding agent's prompt. Longer ones name the file that has the description, in its place."""
_CLIPPED_LENGTH = 12_000


async def first_messages(state: TaskState, program: str, patience: int) -> list[ChatMessage]:
    """The system messages, and all the others as one prompt. inspect-swe would leave out those before a reply.

    After a restart the agent begins a new conversation, since its own was in the sandbox.

    Args:
        state: As the solver gets it.
        program: The agent's command, for an error.
        patience: How many replies in a row with no tool call end the attempt.
    """
    attempt = current_attempt()
    tell_of_register(state.messages)
    await take_instructions(state, program)
    system: list[ChatMessage] = [message for message in state.messages if message.role == "system"]
    others = [message for message in state.messages if message.role != "system"]
    instructions = _fitted(as_text(others), MAX_PROMPT_BYTES - len(as_text(system).encode()), program)
    parts = [instructions, f"# Handing in\n\n{prompts.WHOLE_BUDGET} {reply_rules(attempt.meter, patience)}\n"]
    if attempt.resumed:
        parts.append(await recall(await restart_news(), "", _RECALL_LENGTH))
    return [*system, ChatMessageUser(content="\n".join(parts), source="input")]


def _fitted(text: str, room: int, program: str) -> str:
    """The text in `room` bytes. What is cut is of the description, and the agent is told where that is."""
    attempt = current_attempt()
    pointer = f"\nThe competition is described in {attempt.workspace.paths.instructions}.\n"
    without_description = text.replace(join_instructions("", attempt.description), pointer)
    clipped = Instructions.of(text).clipped(_CLIPPED_LENGTH) + pointer  # An earlier step may have edited it.
    for shorter in (text, without_description, clipped):
        if len(shorter.encode()) <= room:
            return shorter
    raise MlebenchError(
        f"The text that was added to the instructions is too long for {program}, whose prompt can have "
        f"{MAX_PROMPT_BYTES:,} bytes. Shorten it, or give it as a file with -T files."
    )
