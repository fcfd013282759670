"""Running one of inspect-swe's agents with the register, until the budget ends."""

import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import anyio
from inspect_ai.agent import Agent, AgentState, BridgedToolsSpec
from inspect_ai.model import ChatMessage, ChatMessageUser, GenerateConfig, Model, ModelOutput
from inspect_ai.solver import Generate, Solver, TaskState
from inspect_ai.tool import ToolChoice, ToolError, ToolInfo
from inspect_ai.util import Checkpointer, LimitExceededError, checkpointer

from mlebench_inspect._util.text import clip
from mlebench_inspect.attempts.attempt import current_attempt
from mlebench_inspect.errors import SandboxError
from mlebench_inspect.solvers.arguments import require_whole
from mlebench_inspect.solvers.coding_agents.first_messages import first_messages
from mlebench_inspect.solvers.external.model_calls import BridgedCalls, first_error
from mlebench_inspect.solvers.progress import PATIENCE, go_on, stop_idle
from mlebench_inspect.solvers.submissions import choose, register
from mlebench_inspect.solvers.tools import write_text
from mlebench_inspect.solvers.watching import status

TOOL_SERVER = "task"
_MOST_FAILED_STARTS = 3

MakeAgent = Callable[..., Awaitable[Agent]]


def coding_agent(make_agent: MakeAgent, program: str, patience: int = PATIENCE) -> Solver:
    """A solver that gives an inspect-swe agent `register`, `choose` and `status`, and tells it to go on if it stops.

    It is the wrapper of `claude_code` and `codex`. For Gemini CLI, have `make_agent` return
    `gemini_cli(**shared, web_search=False)`, and give `program="gemini"`. For OpenCode, return `opencode(**shared)` and
    give `program="opencode"`. Three things are yours to do:

    - Write a Dockerfile on top of our image with a pinned version of the program, and with Node.js and ripgrep, which
      inspect-swe otherwise downloads. Pass its folder as `-T image`.
    - Raise the program's own limit on a command's time.
    - If the program has hooks, have it print `~/.on-stop.json` when it stops, as our images do. Otherwise it is started
      again after an early stop, which may end its jobs.

    Args:
        make_agent: An async function that is called once in each attempt, with keyword arguments to pass on to
            inspect-swe's agent: `version`, `cwd`, `bridged_tools` and `filter`.
        program: The agent's command, such as `gemini`. The sandbox must have it, and its version is recorded.
        patience: How many replies in a row with no tool call end the attempt.
    """
    require_whole("patience", patience, 1)

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        attempt = current_attempt()
        attempt.meter.limit_steps(None)
        await _record_version(program)
        conversation = AgentState(messages=await first_messages(state, program, patience))
        # Entered here, since the agent is started more than once and would register its state each time.
        async with checkpointer() as checkpoints:
            if attempt.record.stopped_early or checkpoints.attempt == "resume_for_scoring":
                return state
            session = _Session(program, patience, checkpoints)
            # Codex calls tools from code that it writes, so the bridge cannot match a call to a reply.
            tools = BridgedToolsSpec(TOOL_SERVER, [register(), choose(), status()], require_proposal=False)
            shared: dict[str, Any] = {"version": "sandbox", "cwd": attempt.workspace.paths.code}
            agent = await make_agent(**shared, bridged_tools=[tools], filter=session.generate)
            try:
                await session.run(agent, conversation)
            finally:
                state.output = conversation.output
                with suppress(LimitExceededError):  # a limit on messages
                    state.messages = conversation.messages
        return state

    return solve


class _Session:
    """Follows the agent's model calls, and starts it again whenever it exits with budget left."""

    def __init__(self, program: str, patience: int, checkpoints: Checkpointer) -> None:
        self._attempt = current_attempt()
        self._calls = BridgedCalls(current_attempt().workspace.settings)
        self._program = program
        self._patience = patience
        self._checkpoints = checkpoints
        self._running = anyio.CancelScope()
        self._limit: LimitExceededError | None = None
        self._idle = 0
        self._replies = 0
        self._last_with_calls = 0

    async def run(self, agent: Agent, conversation: AgentState) -> None:
        with self._running:
            await self._keep_going(agent, conversation)
        if self._limit:
            raise self._limit
        if self._calls.api_failed():
            self._calls.raise_failure()

    async def _keep_going(self, agent: Agent, conversation: AgentState) -> None:
        attempt = self._attempt
        fruitless = 0
        while attempt.meter.steps_left() != 0:
            before = self._last_with_calls
            crash = None
            try:
                await agent(conversation)
            except (RuntimeError, ExceptionGroup) as raised:
                # The agent's own commands can end it, as with `pkill`, or by using up the memory.
                crash = first_error(raised)
                if type(crash) is not RuntimeError:
                    raise crash from None
            if not self._replies:
                self._calls.raise_failure()
                raise crash or SandboxError(f"{self._program} ended without calling the model.")
            fruitless = 0 if self._last_with_calls > before else fruitless + 1
            if crash and fruitless >= _MOST_FAILED_STARTS:
                self._calls.raise_failure()
                raise crash
            if crash:
                attempt.record.warn(f"{self._program} failed, and was started again.", clip(str(crash), 600, head=0.2))
            elif max(self._idle, fruitless) >= self._patience:
                self._calls.raise_failure()
                stop_idle(attempt, max(self._idle, fruitless))
                return
            conversation.messages.append(ChatMessageUser(content=go_on(attempt)))

    async def generate(
        self,
        model: Model,
        messages: list[ChatMessage],
        tools: list[ToolInfo],
        tool_choice: ToolChoice | None,
        config: GenerateConfig,
    ) -> ModelOutput:
        """The bridge's filter. It stops the agent at a limit or when the API has failed, or it would retry all day."""
        if self._attempt.meter.steps_left() == 0:
            self._running.cancel()
            await anyio.sleep_forever()
        await self._checkpoints.tick()
        try:
            output = await self._calls.generate(model, messages, tools, tool_choice, config)
        except Exception as failure:
            if isinstance(failure, LimitExceededError):
                self._limit = failure
            if self._limit or self._calls.api_failed():
                self._running.cancel()
            raise
        self._attempt.meter.count_step()
        self._replies += 1
        if output.message.tool_calls:
            self._idle = 0
            self._last_with_calls = self._replies
        elif tools:
            # A subagent's last words are not in this request, and a program may put replies of its own there.
            self._idle = min(self._replies - self._last_with_calls, 1 + _plain_replies_at_end(messages))
            await self._answer_stop_hook()
        return output

    async def _answer_stop_hook(self) -> None:
        """The hook in our images prints this file. Without the hook, the agent exits and is started again."""
        answer = {"decision": "block", "reason": go_on(self._attempt)} if self._idle < self._patience else {}
        with suppress(ToolError, TimeoutError):
            await write_text(f"{self._attempt.workspace.paths.agent}/.on-stop.json", json.dumps(answer))


def _plain_replies_at_end(messages: list[ChatMessage]) -> int:
    replies = [bool(message.tool_calls) for message in reversed(messages) if message.role == "assistant"]
    return replies.index(True) if True in replies else len(replies)


async def _record_version(program: str) -> None:
    attempt = current_attempt()
    run = await attempt.workspace.run([program, "--version"], timeout=300)
    if not (run.success and run.output.strip()):
        raise SandboxError(
            f"`{program} --version` failed in the sandbox: {clip(run.output.strip(), 300)}. Give an image that has "
            f"{program} with -T image. Our presets build one if they are the task's solver and not a part of another."
        )
    attempt.record.agent_version = run.output.strip().splitlines()[-1][:200]
