"""The `engineer` solver: one conversation that lasts as long as the budget.

### Compacting and resuming engineer

Between compactions messages are only added, so each request begins with the one before it and a provider's cache is
read. At the threshold the model writes a summary. The conversation then goes on from the instructions and one message,
which holds the summary, the register, `NOTES.md` from the code folder, the running processes and the budget left. If
the server rejects a request as too long, `engineer` compacts at once and lowers its threshold.

The register and the notes come back word for word. Each may have half as many characters as the threshold has tokens,
and at least 20,000. Past that, the worst entries and the middle of the notes are left out, and the message says where
to read them.

Each turn is stored on the host. A retry brings back the conversation, the register, the notes and the source files. The
files of the five best entries and of the chosen one are put in `/home/scratch/entries`, so that they can still be
blended. The turn in progress and running processes are lost.

The system prompt and the instructions come back word for word, in `react` too, so that a provider's cache and Claude's
earlier thinking stay valid. If the new sandbox has other paths or hardware, a message at the end gives the lines that
have changed, and compaction keeps it.
"""

from collections.abc import Sequence

from inspect_ai.agent import AgentPrompt
from inspect_ai.event import CompactionEvent
from inspect_ai.model import ChatMessage, ChatMessageUser, ModelOutput, execute_tools, get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import Tool, ToolChoice, ToolDef, ToolSource, mcp_connection
from inspect_ai.util import Checkpointer, checkpointer

from mlebench_inspect._inspect.events import record_event
from mlebench_inspect._inspect.refusals import refusing_clearly
from mlebench_inspect._util.text import clip
from mlebench_inspect.attempts.attempt import current_attempt
from mlebench_inspect.attempts.instructions import with_register
from mlebench_inspect.models.failures import Failure, ModelServerError
from mlebench_inspect.solvers.arguments import require_flag, require_number, require_seconds, require_whole
from mlebench_inspect.solvers.asking import text_of
from mlebench_inspect.solvers.compaction import SHARE_OF_CONTEXT, compaction_threshold
from mlebench_inspect.solvers.engineer import prompts
from mlebench_inspect.solvers.engineer.conversation import Conversation
from mlebench_inspect.solvers.engineer.prompt_argument import read_prompt
from mlebench_inspect.solvers.engineer.recall import recall, restart_news
from mlebench_inspect.solvers.extra_tools import AnyTool, checked_tools, require_distinct_names, resolve_tools
from mlebench_inspect.solvers.instructions import as_text, install_instructions, open_with
from mlebench_inspect.solvers.progress import PATIENCE, go_on, reply_rules, stop_idle, tell, timeout_rule
from mlebench_inspect.solvers.repeats import Repeats, latest_calls
from mlebench_inspect.solvers.submissions import choose, register
from mlebench_inspect.solvers.tools import TIMEOUT, agent_tools, view_image
from mlebench_inspect.solvers.traits import solver_traits
from mlebench_inspect.solvers.watching import status, wait

_LEAST_ROOM = 20_000
_MOST_OVERFLOWS = 3
_REFUSED_REQUEST = (400, 404, 413, 415, 422)
_WRITE_NO_FILES = {"validate_submission", "register", "choose", "status", "view_image"}


def engineer_tools(timeout: float = TIMEOUT, images: bool = True) -> list[Tool]:
    """All of `engineer`'s tools: those of `agent_tools`, and `register`, `choose`, `status`, `wait` and `view_image`.

    Args:
        timeout: Seconds that one command may run in the foreground.
        images: False leaves out `view_image`.
    """
    tools = [*agent_tools(timeout), register(), choose(), status(), wait()]
    if images:
        tools.append(view_image())
    return tools


@solver_traits(model="required", steps="counted", feedback_role=False)
@solver
def engineer(
    timeout: float = TIMEOUT,
    compaction: float | None = None,
    reminders: bool = False,
    patience: int = PATIENCE,
    images: bool = True,
    prompt: str | AgentPrompt | None = None,
    tools: Sequence[Tool | ToolDef | ToolSource] | None = None,
) -> Solver:
    """One long conversation with tools and a register, for the whole budget.

    It has the tools of `engineer_tools` and no `submit`: the budget ends it. There is no limit on turns unless the task
    has `-T steps`, which the system prompt then names.

    The system prompt is the same for all competitions. It asks for one validation split that mirrors the test data, an
    early valid file, trials on a small sample, saved predictions, distrust of a sudden leap, notes, and time for a
    blend. There are no subagents, no retrieval and no hints, which would spoil a comparison of models.

    `prompt` and `tools` outlast a compaction and a resume, and runs that differ in them are not pooled. Put any tool
    but a plain `@tool` in a `@solver` function. From the log alone, `inspect eval-retry` cannot make a `ToolDef` again,
    and neither it nor a report sees a change made by `tool_with` or `as_tool()`.

    Args:
        timeout: Seconds that one command may run in the foreground. One in the background has no limit.
        compaction: When to replace the conversation by a summary: a share of the model's context, or a count of tokens.
            By default three quarters of the context, and 200,000 tokens at most. An unknown context counts as 128,000.
        reminders: Whether to tell the budget left after every turn. Otherwise it is told at the start, by `status`,
            after a compaction or a restart, and after a reply with no tool call.
        patience: How many replies in a row with no tool call end the attempt.
        images: Whether to offer `view_image`. If the model's server rejects an image, the request is sent again without
            it, and the record says so.
        prompt: Instructions that go before the system prompt, or a `.md`, `.txt` or `.prompt` file that holds them.
            `-S` reads its value as YAML, which drops what follows ` #`, so put anything but a plain sentence in a file.
            The `assistant_prompt` of an `AgentPrompt` also replaces the numbered advice, and `None` removes it. What
            the prompt says of the register and the limits stays.
        tools: More tools, `ToolDef`s and tool sources, beside its own. No two may have the same name: rename yours with
            `tool_with`.
    """
    require_seconds("timeout", timeout)
    require_number("compaction", compaction, 0.01, optional=True)
    require_flag("reminders", reminders)
    require_whole("patience", patience, 1)
    require_flag("images", images)
    instructions, advice = read_prompt(prompt)
    # As definitions, or each turn would parse their docstrings.
    offered = [*map(ToolDef, engineer_tools(timeout, images)), *checked_tools(tools)]
    with refusing_clearly():
        require_distinct_names(offered)

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        meter = current_attempt().meter
        meter.limit_steps(None)
        await install_instructions(with_register(as_text(state.messages)))
        jobs = f"{prompts.LONG_JOBS} {timeout_rule('A command in the foreground', timeout, meter)}"
        paragraphs = [instructions, prompts.ROLE, advice, jobs, reply_rules(meter, patience)]
        open_with(state, "\n\n".join(filter(None, paragraphs)))
        all_tools = [*offered, *checked_tools(state.tools)]
        async with checkpointer() as checkpoints, mcp_connection(all_tools):
            await Engineer(state, all_tools, compaction, reminders).work(checkpoints, patience)
        return state

    return solve


class Engineer:
    """The loop of one attempt."""

    def __init__(self, state: TaskState, tools: list[AnyTool], compaction: float | None, reminders: bool) -> None:
        self._attempt = current_attempt()
        self._model = get_model()
        self._state = state
        self._tools = tools
        self._compaction = compaction
        self._reminders = reminders
        self._conversation = Conversation(self._attempt, state)
        self._repeats = Repeats(self._attempt)
        self._known_limit: int | None = None
        """A length that did not fit the model's context, which may be shorter than Inspect believes."""

    async def work(self, checkpoints: Checkpointer, patience: int) -> None:
        attempt = self._attempt
        conversation = self._conversation
        if attempt.record.stopped_early or checkpoints.attempt == "resume_for_scoring":
            return
        if attempt.resumed:
            news = await recall(await restart_news(), "", self._room())
            conversation.add([ChatMessageUser(content=news)])
        overflows = 0
        idle = 0
        while attempt.meter.steps_left() != 0:
            output = await self._generate()
            if output.stop_reason == "model_length":
                overflows += 1
                await self._make_it_fit(output, overflows)
                continue
            overflows = 0
            conversation.measure(output)
            idle = 0 if output.message.tool_calls else idle + 1
            await self._take_turn(output, last=idle >= patience)
            if idle >= patience:
                stop_idle(attempt, idle)
                return
            if self._repeats.is_stuck:
                self._repeats.stop()
                return
            # The second term keeps a threshold below the length of the instructions from compacting at every turn.
            threshold = self._threshold()
            due = conversation.tokens > max(threshold, conversation.compacted_tokens + threshold // 4)
            if due and attempt.meter.steps_left() != 0:
                await self._compact("threshold", self._room())
            await checkpoints.tick()

    async def _generate(self, ask: str = "", drop: float = 0, tool_choice: ToolChoice | None = None) -> ModelOutput:
        """The reply to the conversation, without the share `drop` of its oldest turns, and with `ask` at its end."""
        request = self._conversation.request(drop)
        if ask:
            request.append(ChatMessageUser(content=ask))
        tools = await resolve_tools(self._tools)
        try:
            return await self._model.generate(request, tools, tool_choice)
        except Exception as failure:
            # Inspect does not know which models take images, and servers have many ways of saying no.
            refused = Failure.of(failure).status in _REFUSED_REQUEST
            if not (refused and self._conversation.drop_images(prompts.NO_IMAGES)):
                raise
        self._attempt.note("The model's server refused a request with images, so it was sent again without them.")
        return await self._generate(ask, drop, tool_choice)

    async def _take_turn(self, output: ModelOutput, last: bool = False) -> None:
        attempt = self._attempt
        reply = output.message
        self._state.output = output
        messages: list[ChatMessage] = [reply, *(await execute_tools([reply], self._tools)).messages]
        attempt.meter.count_step()
        if not reply.tool_calls and not last:
            messages.append(ChatMessageUser(content=go_on(attempt)))
        warning = await self._repeats.count(latest_calls(messages))
        if warning:
            tell(messages, warning)
        if reply.tool_calls and self._reminders:
            tell(messages, attempt.meter.left())
        if any(call.function not in _WRITE_NO_FILES for call in reply.tool_calls or ()):
            await attempt.snapshot()  # So that a resumed agent finds the files that it remembers writing.
        self._conversation.add(messages)

    async def _make_it_fit(self, refusal: ModelOutput, overflows: int) -> None:
        """Compact after the server has said that the request is too long, and more harshly each time in a row."""
        tokens = self._conversation.tokens
        if overflows > _MOST_OVERFLOWS:
            raise ModelServerError(
                "The instructions alone leave no room in the model's context. Serve the model with a longer one. "
                f"The server said: {clip(refusal.completion, 500)}"
            )
        if not self._conversation.recent:
            return  # Nothing can be left out, but a router may pass the next request to a host with a longer context.
        self._known_limit = min(tokens, self._known_limit or tokens)
        await self._compact("overflow", self._room() // 5 ** (overflows - 1), ask=overflows == 1)

    async def _compact(self, trigger: str, room: int, ask: bool = True) -> None:
        conversation = self._conversation
        summary = ""
        if ask:
            summary = await self._summarise(too_long=trigger == "overflow")
        if not summary:
            summary = conversation.summary
        before = conversation.tokens
        message = await recall(prompts.COMPACTED, summary, room)
        conversation.add([ChatMessageUser(content=message, metadata={"summary": True})], summary=summary)
        after = conversation.tokens
        cause = {"trigger": trigger}
        record_event(CompactionEvent(source="engineer", tokens_before=before, tokens_after=after, metadata=cause))

    async def _summarise(self, too_long: bool) -> str:
        """Empty if the model gives none. The request keeps its tools if it can, since they are in the cached prefix."""
        output = None if too_long else await self._generate(prompts.ASK_FOR_SUMMARY)
        if output and output.message.tool_calls:
            await self._take_turn(output)  # Such as a last change to its notes.
            output = await self._generate(prompts.ASK_FOR_SUMMARY, tool_choice="none")
        for drop in (0.5, 0.8):
            if output is None or output.stop_reason == "model_length":
                output = await self._generate(prompts.ASK_FOR_SUMMARY, drop, "none")
        return text_of(output).strip() if output else ""

    def _threshold(self) -> int:
        """Asked anew each time, since Inspect learns the context of a self-served model from its first reply."""
        tokens = compaction_threshold(self._model, self._compaction)
        if self._known_limit:
            tokens = min(tokens, int(SHARE_OF_CONTEXT * self._known_limit))
        return tokens

    def _room(self) -> int:
        """Characters for each of the summary, the register and the notes: a sixth of the threshold or so."""
        return max(self._threshold() // 2, _LEAST_ROOM)
