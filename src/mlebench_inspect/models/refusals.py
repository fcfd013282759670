"""Going on after a provider's classifier has declined a request. It declines again while the same turn is in it.

### Declined requests

Machine-learning work can set off a provider's classifier. No tool call of a declined reply is made, and its text is
dropped. Its tokens count as the server reports them.

- If the reply had begun, the request is sent once more as it was.
- A conversation is then sent without its last turn, then without the last four, and then without any. The turns whose
  removal helped stay out, also after a resume, and a notice tells the model so. The transcript keeps them.
- In `aide` and `mlab`, a prompt that is declined twice costs a step. For each such step, later prompts leave out one
  more earlier step, until one is answered. A node that is left out can still be handed in.

If that does not help, the solver gets an empty reply with `stop_reason="content_filter"`. Three or more refusals in a
row make the attempt an `error` if the solver then gives up, or if it reaches a limit and they are a tenth of all
replies. Sixteen in a row stop it.
"""

import hashlib
from collections.abc import Iterator

from inspect_ai.model import ChatMessage, ChatMessageAssistant, ChatMessageUser, ModelOutput

from mlebench_inspect._util.text import storable

TAKEN_OUT = "(taken out)"
NOTICE = (
    "Your provider declined to go on with this part of the conversation, so it was taken out. Any commands in it "
    "have run. Go on in another way."
)
LEFT_OUT = "turns_left_out"
"""In a reply's metadata: the keys of the turns that its request lacked. Inspect logs the request with them."""
_TURNS_TAKEN_OUT = (1, 4, None)
"""At each try, from the latest. `None` is all."""


def without_turns(messages: list[ChatMessage], keys: list[str]) -> list[ChatMessage]:
    """The conversation with a notice in the place of the turns that have these keys."""
    if not keys:
        return messages
    taken_out = set(keys)
    kept: list[ChatMessage] = []
    noticed = False
    for key, turn in _turns(messages):
        if key not in taken_out:
            kept += turn
            noticed = False
        elif not noticed:  # As a pair, since some templates need the roles to alternate.
            kept += [ChatMessageAssistant(content=TAKEN_OUT), ChatMessageUser(content=NOTICE)]
            noticed = True
    return kept


def ways_to_go_on(messages: list[ChatMessage], keys: list[str], declined: ModelOutput | None) -> Iterator[list[str]]:
    """The keys of further turns to take out, for each try in order.

    Args:
        messages: The whole conversation.
        keys: Of the turns that are out already.
        declined: The first reply. If it had begun, its own words may be the cause, and the same request is worth a try.
    """
    if declined and declined.usage and (declined.message.content or declined.message.tool_calls):
        yield []
    left = [key for key, _ in _turns(messages) if key and key not in keys]
    for number in _TURNS_TAKEN_OUT:
        if left:
            yield left[-number:] if number else left
        if number and number >= len(left):
            return


def emptied(declined: ModelOutput) -> ModelOutput:
    """The reply without what was written before it was declined, which may be half a command."""
    choices = []
    for choice in declined.choices:
        message = choice.message.model_copy(update={"content": "", "tool_calls": None})
        choices.append(choice.model_copy(update={"message": message}))
    return declined.model_copy(update={"choices": choices, "completion": ""})


def category_of(declined: ModelOutput) -> str | None:
    details = declined.choices[0].stop_details
    return storable(details.category)[:60] if details and details.category else None


def reason_of(declined: ModelOutput) -> str:
    details = declined.choices[0].stop_details
    explanation = storable(details.explanation)[:500] if details and details.explanation else "It gave no reason."
    category = category_of(declined)
    return f"{explanation} (category: {category})" if category else explanation


def _turns(messages: list[ChatMessage]) -> Iterator[tuple[str | None, list[ChatMessage]]]:
    """Each reply with what answered it, under a key that outlasts a restart. Other messages come alone, with none."""
    at = 0
    while at < len(messages):
        reply = messages[at]
        end = at + 1
        key = None
        if reply.role == "assistant":
            # An agent without tools gets what its command printed from the user.
            answering = "tool" if reply.tool_calls else "user"
            while end < len(messages) and messages[end].role == answering:
                end += 1
            calls = [f"{call.id} {call.arguments}" for call in reply.tool_calls or ()]  # Some servers reuse an id.
            marks = calls or [each.text for each in messages[at:end][:2]]
            key = hashlib.sha256(repr(marks).encode()).hexdigest()[:12]
        yield key, messages[at:end]
        at = end
