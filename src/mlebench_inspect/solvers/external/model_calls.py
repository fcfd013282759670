"""Answering the agent's model calls, through Inspect's sandbox bridge.

### Model calls of an outside agent

The bridge serves OpenAI's Chat Completions and Responses APIs and Anthropic's Messages API on the sandbox's loopback.

- `--model` answers, whatever name the agent asks for and whichever API it uses. The one exception is the name
  `feedback`, which `--model-role feedback=…` answers if it is given.
- A request made only of system messages is sent as user messages, since most APIs reject it otherwise.
- Many open models take only one system message. So for all but Claude and OpenAI's own models, the first system
  messages of an outside or coding agent are joined, and later ones are sent as the user's.
- The bridge looks for requests every 2 seconds. That delay, and the bridge's start, count as the agent's time.
"""

import re
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import takewhile

import anyio
from inspect_ai.agent import AgentState, SandboxAgentBridge, sandbox_agent_bridge
from inspect_ai.model import ChatMessage, ChatMessageUser, GenerateConfig, Model, ModelOutput, get_model
from inspect_ai.solver import TaskState
from inspect_ai.tool import ToolChoice, ToolInfo
from inspect_ai.util import LimitExceededError

from mlebench_inspect.sandboxes.settings import SandboxSettings

_USUAL_PORT = 13131
_BAD_REQUEST = (400, 413, 422)
_TAKES_ANY_SYSTEM_MESSAGES = re.compile(r"claude-|gpt-\d|(^|/)o\d\b")


class _ContextOverflowError(Exception):
    """Inspect makes a reply of this failure. An agent expects it as the APIs send it, and knows it by its words."""

    status_code = 400


class BridgedCalls:
    """The model calls of one agent in the sandbox, and whether the latest of them failed."""

    def __init__(self, sandbox: SandboxSettings) -> None:
        # A sandbox with a network may have the host's ports, where another attempt's bridge could be listening.
        self.port = free_port() if sandbox.network else _USUAL_PORT
        self._failure: Exception | None = None
        """Of the latest call."""
        self._answered = False

    @property
    def environment(self) -> dict[str, str]:
        """Clients refuse to start without a key. The bridge never looks at it."""
        url = f"http://localhost:{self.port}"
        key = "not-a-key"
        return {
            "OPENAI_BASE_URL": f"{url}/v1",
            "OPENAI_API_BASE": f"{url}/v1",
            "OPENAI_API_KEY": key,
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_BASE": url,
            "ANTHROPIC_API_KEY": key,
        }

    @asynccontextmanager
    async def served(self, state: TaskState) -> AsyncIterator[None]:
        """Cancels its body and raises once a limit is reached or the API has failed.

        The bridge only tells the agent, which could retry for the rest of the day and then be blamed for the result.
        """
        conversation = AgentState(messages=list(state.messages))
        bridge = sandbox_agent_bridge(conversation, model_resolver=_resolve, filter=self.generate, port=self.port)
        try:
            async with bridge as running, anyio.create_task_group() as group:
                group.start_soon(self._cancel_when_over, running, group.cancel_scope)
                yield
                group.cancel_scope.cancel()
        finally:
            state.output = conversation.output
            with suppress(LimitExceededError):
                state.messages = conversation.messages
        if self.api_failed() or not self._answered:  # Only an attempt that raises is resumed by a retry.
            self.raise_failure()

    def raise_failure(self) -> None:
        """If the latest call failed."""
        if self._failure:
            raise self._failure

    def api_failed(self) -> bool:
        """A request that the API refused is the agent's to fix."""
        return self._failure is not None and getattr(self._failure, "status_code", None) not in _BAD_REQUEST

    async def _cancel_when_over(self, bridge: SandboxAgentBridge, scope: anyio.CancelScope) -> None:
        while bridge.generation_limit is None and not self.api_failed():
            await anyio.sleep(0.1)
        scope.cancel()

    async def generate(
        self,
        model: Model,
        messages: list[ChatMessage],
        tools: list[ToolInfo],
        tool_choice: ToolChoice | None,
        config: GenerateConfig,
    ) -> ModelOutput:
        """The bridge's filter, which makes the call."""
        if self.api_failed():  # The agent is being stopped, and what it spends now would be lost.
            self.raise_failure()
        if all(message.role == "system" for message in messages):  # Of the large APIs, only OpenAI's takes that.
            messages = [ChatMessageUser(content=message.content) for message in messages]
        if not _TAKES_ANY_SYSTEM_MESSAGES.search(model.name):
            messages = _with_one_system_message(messages)
        try:
            output = await model.generate(messages, tools, tool_choice, config)
        except LimitExceededError:
            raise
        except Exception as failure:
            self._remember(failure)
            raise
        self._remember(None)
        self._answered = True
        if output.stop_reason == "model_length":
            raise _ContextOverflowError(f"Context length exceeded. The prompt is too long. {output.completion}")
        return output

    def _remember(self, failure: Exception | None) -> None:
        if not self.api_failed():
            self._failure = failure


def _with_one_system_message(messages: list[ChatMessage]) -> list[ChatMessage]:
    """The chat templates of many open models take only one, at the start. A later one becomes the user's."""
    leading = list(takewhile(lambda message: message.role == "system", messages))
    rest = messages[len(leading) :]
    rest = [ChatMessageUser(content=each.content, id=each.id) if each.role == "system" else each for each in rest]
    if len(leading) > 1:
        leading = [leading[0].model_copy(update={"content": "\n\n".join(each.text for each in leading)})]
    return [*leading, *rest]


def _resolve(name: str) -> Model:
    """No other role is within the agent's reach: one may be a judge."""
    return get_model(role="feedback") if name.rpartition("/")[2] == "feedback" else get_model()


def first_error(error: BaseException) -> BaseException:
    """The cause inside the bridge's task groups, for the log to name."""
    return first_error(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def free_port() -> int:
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        return unused.getsockname()[1]
