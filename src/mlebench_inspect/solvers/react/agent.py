"""The `react` solver."""

from inspect_ai import agent
from inspect_ai.agent import AgentState, AgentSubmit, as_solver
from inspect_ai.model import ChatMessage, ChatMessageTool, ChatMessageUser, CompactionSummary, get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import Tool, ToolDef, ToolError
from inspect_ai.util import Checkpointer, checkpointer
from pydantic import BaseModel

from mlebench_inspect.attempts.attempt import Attempt, current_attempt
from mlebench_inspect.models.failures import ModelServerError
from mlebench_inspect.solvers.arguments import require_number, require_seconds, require_whole
from mlebench_inspect.solvers.compaction import compaction_threshold
from mlebench_inspect.solvers.extra_tools import require_distinct_names, resolve_tools
from mlebench_inspect.solvers.instructions import as_text, install_instructions, open_with
from mlebench_inspect.solvers.opening import outlasting_compaction, restore_opening
from mlebench_inspect.solvers.progress import tell, timeout_rule
from mlebench_inspect.solvers.react.model import ReactModel
from mlebench_inspect.solvers.repeats import Repeats, latest_calls
from mlebench_inspect.solvers.tools import TIMEOUT, agent_tools
from mlebench_inspect.solvers.traits import solver_traits

_SYSTEM = """\
You are an expert in machine-learning competitions, and you work on your own: nobody will answer a question. Look at \
the data first. Get a valid submission in place early, then improve it for as long as your budget allows, judging \
each change on held-out training data. Whatever file is in place when the budget runs out is graded, so replace it \
only with a better one. Keep your scripts in the code folder. {timeout} Call `submit` \
only when you no longer expect to gain anything, since that ends the attempt. As you begin: {budget}"""

_GO_ON = "Go on by calling a tool, or call `submit` if you have finished."
_SUMMARY = "Keep the paths of files, each approach with its validation score, and which one is in the submission now."


@solver_traits(model="required", steps="counted", feedback_role=False)
@solver
def react(steps: int = 500, timeout: float = TIMEOUT, compaction: float | None = None) -> Solver:
    """Inspect's ReAct agent, with bash, python, an editor and the validator.

    It has the tools of `agent_tools` and `submit`, and is told the budget left after every turn. If it calls `submit`
    with an invalid file, it is told why and goes on, and its next `submit` is final. After an interruption it goes on
    with its conversation, from the same first messages.

    It also compacts when the server rejects the conversation as too long. If that does not help, the attempt is an
    `error`. The tokens of new messages are estimated from their length, so no tokenizer is downloaded.

    Args:
        steps: Turns of the model. The task's `steps` argument overrides it.
        timeout: Seconds that one command may run.
        compaction: When to replace the conversation by a summary: a share of the model's context, or a count of tokens.
            By default three quarters of the context, and 200,000 tokens at most. An unknown context counts as 128,000.
    """
    require_whole("steps", steps, 1)
    require_seconds("timeout", timeout)
    require_number("compaction", compaction, 0.01, optional=True)

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        attempt = current_attempt()
        attempt.meter.limit_steps(steps)
        await install_instructions(as_text(state.messages))
        # Entered here and not by the agent, whose conversation would go back to the last checkpoint.
        async with checkpointer() as checkpoints:
            turns = Turns(checkpoints)
            earlier = turns.resume()
            system = _SYSTEM.format(
                timeout=timeout_rule("A command", timeout, attempt.meter), budget=attempt.meter.left()
            )
            open_with(state, system)
            changes = restore_opening(attempt, "turns", state, goes_on=bool(earlier))
            state.messages.extend(earlier)
            has_ended = turns.submitted or attempt.record.stopped_early or not attempt.meter.steps_left()
            if has_ended or checkpoints.attempt == "resume_for_scoring":
                return state
            turns.start_after(state.messages)
            if earlier:  # These are kept with the next turn, so that they are still there after another interruption.
                state.messages.extend([*changes, _restart_news(attempt)])
            tools = await resolve_tools([*agent_tools(timeout), *state.tools])
            require_distinct_names([*tools, ToolDef(turns.submit_tool())])
            loop = agent.react(
                prompt=None,
                tools=tools,
                model=ReactModel(get_model()),
                submit=AgentSubmit(tool=turns.submit_tool(), keep_in_messages=True),
                on_continue=turns.go_on,
                compaction=CompactionSummary(
                    threshold=compaction_threshold(get_model(), compaction),
                    memory=False,
                    instructions=_SUMMARY,
                ),
                truncation="auto",
            )
            state = await as_solver(loop)(state, generate)
            if turns.submitted:
                await turns.record(state.messages)
            elif not state.output.empty and state.output.stop_reason == "model_length":
                reason = state.output.completion
                raise ModelServerError(f"The conversation cannot be made short enough for {state.model}: {reason}")
        return state

    return solve


def _restart_news(attempt: Attempt) -> ChatMessageUser:
    news = ["The machine was restarted, and files may be gone.", *attempt.restored, attempt.meter.left()]
    return ChatMessageUser(content=" ".join(news))


class LoggedTurn(BaseModel):
    """What the attempt's log keeps of a turn, for a resume."""

    step: int
    messages: list[ChatMessage]
    pushed_back: bool
    submitted: bool


class Turns:
    """What happens between turns: each is counted and kept on the host, and the model is told what it has left."""

    def __init__(self, checkpoints: Checkpointer) -> None:
        self._attempt = current_attempt()
        self._checkpoints = checkpoints
        self._kept: set[str | None] = set()
        self._repeats = Repeats(self._attempt)
        self._pushed_back = False
        self.submitted = False

    def resume(self) -> list[ChatMessage]:
        """The conversation before an interruption, from its last summary on."""
        messages: list[ChatMessage] = []
        for turn in self._attempt.entries("turns", LoggedTurn):
            for message in turn.messages:
                if "summary" in (message.metadata or {}):
                    messages = outlasting_compaction(messages)
                messages.append(message)
            self._pushed_back = turn.pushed_back
            self.submitted = turn.submitted
            self._attempt.meter.count_steps_to(turn.step)
        return messages

    def start_after(self, messages: list[ChatMessage]) -> None:
        self._kept = {message.id for message in messages}

    async def record(self, messages: list[ChatMessage]) -> None:
        new: list[ChatMessage] = [each for each in messages if each.id not in self._kept and each.role != "system"]
        self._kept.update(each.id for each in new)
        await self._attempt.snapshot()  # So that a resumed agent finds the files that it remembers writing.
        step = self._attempt.meter.steps
        self._attempt.log(
            "turns", LoggedTurn(step=step, messages=new, pushed_back=self._pushed_back, submitted=self.submitted)
        )

    async def go_on(self, state: AgentState) -> bool | AgentState:
        meter = self._attempt.meter
        meter.count_step()
        if isinstance(state.messages[-1], ChatMessageTool):
            words = await self._repeats.count(latest_calls(state.messages))
        else:
            words = _GO_ON
        tell(state.messages, f"{words} {meter.left()}".lstrip())
        await self.record(state.messages)
        if self._repeats.is_stuck:
            self._repeats.stop()
            return False
        await self._checkpoints.tick()
        if not meter.steps_left():
            return False
        return state

    def submit_tool(self) -> Tool:
        async def submit(answer: str = "") -> str:
            """End the attempt, and hand in the submission file as it is now.

            Args:
                answer: A few words on what you did.
            """
            verdict = await self._attempt.validate()
            if not verdict.valid and not self._pushed_back:
                self._pushed_back = True
                raise ToolError(f"Not handed in. {verdict.message} Fix that: your next call of `submit` is final.")
            if not self.submitted:
                self.submitted = True
                self._attempt.meter.count_step()
            return answer or "Handed in."

        return ToolDef(submit, parallel=False).as_tool()
