"""The `mlab` solver: reflect, plan, check the facts, take one action, and write it in the log."""

import json
from functools import partial

from inspect_ai.log import transcript
from inspect_ai.model import ChatMessage, get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import checkpointer, span

from mlebench_inspect._util.text import clip, one_line
from mlebench_inspect.attempts.attempt import current_attempt
from mlebench_inspect.solvers import declined
from mlebench_inspect.solvers.arguments import require_number, require_seconds, require_whole
from mlebench_inspect.solvers.asking import Asker, Prompt, follow_up, text_of
from mlebench_inspect.solvers.cuts import clip_output
from mlebench_inspect.solvers.instructions import Instructions, take_instructions
from mlebench_inspect.solvers.mlab import prompts
from mlebench_inspect.solvers.mlab.actions import Actions
from mlebench_inspect.solvers.mlab.log import ResearchLog, Step
from mlebench_inspect.solvers.mlab.replies import MalformedReplyError, Move, parse_move
from mlebench_inspect.solvers.opening import as_first_told
from mlebench_inspect.solvers.progress import conclude, timeout_rule
from mlebench_inspect.solvers.repeats import Repeats
from mlebench_inspect.solvers.tools import TIMEOUT
from mlebench_inspect.solvers.traits import solver_traits

_ENTRY_LENGTH = 700
_DIGEST_LENGTH = 5_000


@solver_traits(model="required", conversation=False, steps="counted")
@solver
def mlab(
    steps: int = 2000,
    retries: int = 10,
    recent_steps: int = 3,
    timeout: float = TIMEOUT,
    temperature: float | None = None,
) -> Solver:
    """One action a step, with a running plan and fact check, after MLAgentBench.

    Before each action the model must write a reflection, its plan and a fact check of that plan. It remembers only its
    research log and its last few steps. The model role `feedback`, by default the model under test, sums up long
    observations for the log, and condenses the log when it passes 16,000 characters.

    Its actions are `list_files`, `read_file`, `write_file`, `append_file`, `copy_file`, `run_script`,
    `validate_submission` and `finish`; `understand_file` and `edit_script`, which ask a model; and `undo_edit`. The
    first time that it finishes with an invalid file, it is told why and goes on.

    The paper also allowed MLAB 16,384 output tokens, which is `--max-tokens 16384`.

    Args:
        steps: Actions. The task's `steps` argument overrides it.
        retries: How often to ask again for a reply of the right form, before that step is lost.
        recent_steps: Steps that the model sees in full, beside the log.
        timeout: Seconds that one script may run.
        temperature: For both models, unless they have one of their own, as from `--temperature`, or take none.
    """
    for name, value, least in (("steps", steps, 1), ("retries", retries, 0), ("recent_steps", recent_steps, 1)):
        require_whole(name, value, least)
    require_seconds("timeout", timeout)
    require_number("temperature", temperature, 0, 2, optional=True)

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        attempt = current_attempt()
        meter = attempt.meter
        meter.limit_steps(steps)
        researcher = Asker(get_model(), temperature)
        assistant = Asker(get_model(role="feedback"), temperature)
        actions = Actions(researcher, assistant, timeout)
        log = ResearchLog(attempt, recent_steps)
        repeats = Repeats(attempt)
        rule = timeout_rule("A script", timeout, meter)
        told = await take_instructions(state, "mlab")
        instructions = Instructions.of(as_first_told(attempt, told, goes_on=bool(log.recent)))
        opening = partial(prompts.next_step, instructions, actions.describe(), rule, log)
        try:
            async with checkpointer() as checkpoints:
                if log.recent:
                    last = log.recent[-1]
                    actions.pushed_back = last.pushed_back
                    actions.finished = last.finished
                    meter.count_steps_to(last.number)
                if checkpoints.attempt == "resume_for_scoring":
                    return state
                while meter.steps_left() and not actions.finished and not attempt.record.stopped_early:
                    await checkpoints.tick()
                    async with span(f"Step {meter.steps + 1}", type="research"):
                        move, is_declined = await _decide(researcher, partial(opening, meter.left()), retries)
                        step = await _act(meter.steps + 1, move, is_declined, actions, repeats)
                        await attempt.snapshot()
                        log.add(await _written_up(step, log, assistant))
                        meter.count_step()
                    if repeats.is_stuck:
                        repeats.stop()
        finally:
            conclude(state, f"Research log:\n\n{log.text}")
        return state

    return solve


async def _decide(researcher: Asker, prompt: Prompt, retries: int) -> tuple[Move | None, bool]:
    """The model's move, if it gave one, and whether the provider declined the prompt."""
    correction: list[ChatMessage] = []
    refusals = 0
    for _ in range(retries + 1):
        output = await researcher.ask(prompt, correction)
        if declined.was_declined(output):
            refusals += 1
            if refusals == declined.TRIES:
                break
            continue
        reply = text_of(output)
        try:
            return parse_move(reply), False
        except MalformedReplyError as error:
            researcher.could_not_read()
            correction = follow_up(reply, f"{error} {prompts.FORMAT}")
    return None, declined.was_declined(output)


async def _act(number: int, move: Move | None, is_declined: bool, actions: Actions, repeats: Repeats) -> Step:
    observation = declined.FAILURE if is_declined else "No reply had the right form."
    if move:
        call = await actions.take(move.action, move.arguments)
        warning = await repeats.count([call])
        observation = f"{call.result}\n\n{warning}" if warning else call.result
    step = Step(
        number=number,
        move=move,
        declined=is_declined,
        observation=clip_output(observation, prompts.OBSERVATION_LENGTH),
        entry="",
        pushed_back=actions.pushed_back,
        finished=actions.finished,
    )
    action = clip(move.action, 40) if move else "no action"
    transcript().info(prompts.recount(step), source=f"Step {number}: {action}")
    return step


async def _written_up(step: Step, log: ResearchLog, assistant: Asker) -> Step:
    """The step with its line for the log, and with a digest of the whole log if that has grown too long."""
    outcome = step.observation
    deed = ""
    digest = None
    if len(outcome) > _ENTRY_LENGTH:
        outcome = text_of(await assistant.ask(partial(prompts.summarise, step))) or outcome
    if step.move:
        arguments = {key: value for key, value in step.move.arguments.items() if key != "content"}
        deed = one_line(f"{step.move.action} {json.dumps(arguments, ensure_ascii=False)}", 250) + " → "
    entry = f"Step {step.number}: {deed}{one_line(outcome, _ENTRY_LENGTH, head=0.3)}"
    whole = f"{log.text}\n{entry}"
    if len(whole) > prompts.LOG_LENGTH:
        condensed = text_of(await assistant.ask(partial(prompts.condense, whole)))
        digest = clip(condensed or whole, _DIGEST_LENGTH, head=0.3)
    return step.model_copy(update={"entry": entry, "digest": digest})
