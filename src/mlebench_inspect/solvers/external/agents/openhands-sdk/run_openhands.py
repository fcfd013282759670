"""Gives the instructions to the default agent of the OpenHands SDK, without its browser."""

import os
import uuid
from pathlib import Path
from typing import Any

from openhands.sdk import LLM, Conversation
from openhands.sdk.conversation.state import ConversationExecutionStatus
from openhands.sdk.event import ActionEvent, MessageEvent
from openhands.tools.preset.default import get_default_agent

GO_ON = "Nobody can answer. Go on with the competition, and call `finish` once your best submission is in place."
RESTARTED = "The machine was restarted, and your processes are gone. Your submission and scripts are in place."


def replies(conversation: Any) -> list[Any]:
    events = conversation.state.events
    return [each for each in events if isinstance(each, ActionEvent | MessageEvent) and each.source == "agent"]


def steps_left(conversation: Any) -> int:
    return int(os.environ["STEP_LIMIT"]) - len({reply.llm_response_id for reply in replies(conversation)})


def task() -> str:
    steps = f"Your budget also has {os.environ['STEP_LIMIT']} steps in all, and each of your replies takes one."
    return f"{Path(os.environ['INSTRUCTIONS_FILE']).read_text(encoding='utf-8')}\n# Steps\n\n{steps}\n"


def main() -> None:
    model = LLM(
        model="openai/inspect",
        base_url=os.environ["OPENAI_BASE_URL"],
        api_key=os.environ["OPENAI_API_KEY"],
        api_mode="chat",
        timeout=24 * 3600,  # Inspect retries a call itself, and a second request would be paid for twice.
    )
    conversation = Conversation(
        get_default_agent(model, cli_mode=True),
        workspace=os.environ["CODE_DIR"],
        persistence_dir=Path(os.environ["LOGS_DIR"], "openhands"),
        conversation_id=uuid.UUID(int=1),  # the same after a restart, which then finds the conversation
    )
    message = RESTARTED if replies(conversation) else task()
    while (steps := steps_left(conversation)) > 0:
        conversation.max_iteration_per_run = steps
        conversation.send_message(message)
        conversation.run()
        # OpenHands also stops at a reply without a tool call, to wait for a person.
        finished = conversation.state.execution_status == ConversationExecutionStatus.FINISHED
        if not (finished and isinstance(replies(conversation)[-1], MessageEvent)):
            break
        message = GO_ON
    print(f"Status: {conversation.state.execution_status.value}. Steps left: {steps_left(conversation)}.")
    conversation.close()


if __name__ == "__main__":
    main()
