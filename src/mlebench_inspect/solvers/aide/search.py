"""The `aide` solver: choose a node, have a script written, run it, have it reviewed, keep the best.

### How aide judges a node

A node is buggy if its script fails or times out, leaves no valid submission, gives no score, or is found faulty by the
reviewer. Of the others, the one with the best validation score is handed in, and the earlier one wins a tie. Whether
lower or higher is better comes from the catalog, never from a model. While every node is buggy, the first valid file is
handed in. The choice is held on the host, so a limit or a crash in the middle of a worse script does not change it.

- If a reply has no script or is cut off, the model is asked twice more, and then the node is buggy.
- A tag such as `<code>` or `</code>` in the place of a fence is taken off the script, in `mlab` too. One in a string or
  a comment stays.
- If a review cannot be read, it is asked for once more, and then the script's line `Validation score: <number>` counts.
- If a review rounds the printed score, changes its sign or gives one that was not printed, the printed score counts. If
  there is none, the node is buggy.
- A score outside the metric's range has its sign reversed if that brings it within, as for a negated loss. Otherwise
  the node is buggy. The model is told either way.
- If a prompt does not fit the model's context, its long parts are shortened. If even the shortest is rejected, the
  attempt is an `error`.
"""

from dataclasses import dataclass, field
from functools import partial
from random import Random
from typing import Literal

from inspect_ai.log import transcript
from inspect_ai.model import ChatMessage, Model, get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import Checkpointer, checkpointer, span

from mlebench_inspect._util.text import clip, fenced
from mlebench_inspect.attempts.attempt import current_attempt
from mlebench_inspect.attempts.record import SearchNode
from mlebench_inspect.solvers import declined
from mlebench_inspect.solvers.aide.interpreter import Interpreter
from mlebench_inspect.solvers.aide.policy import Policy
from mlebench_inspect.solvers.aide.preview import preview
from mlebench_inspect.solvers.aide.prompts import CUT_OFF, NO_REVIEW, NO_SCRIPT, Outlook, Prompts
from mlebench_inspect.solvers.aide.review import judged, parse_review
from mlebench_inspect.solvers.aide.tree import Node, SearchTree
from mlebench_inspect.solvers.arguments import require_number, require_seconds, require_whole
from mlebench_inspect.solvers.asking import Asker, follow_up, is_reasoning_model, text_of, was_cut_off
from mlebench_inspect.solvers.instructions import Instructions, take_instructions
from mlebench_inspect.solvers.opening import as_first_told
from mlebench_inspect.solvers.progress import conclude, steps_that_fit
from mlebench_inspect.solvers.proposals import parse_proposal
from mlebench_inspect.solvers.traits import solver_traits

_PLAN_LENGTH = 4_000
_SCRIPT_TRIES = 3
_PAPER_TEMPERATURE = 0.5


@solver_traits(model="required", conversation=False, steps="counted")
@solver
def aide(
    steps: int = 500,
    drafts: int = 5,
    debug_probability: float = 1.0,
    debug_depth: int = 20,
    timeout: float = 32_400,
    folds: int = 5,
    temperature: float | Literal["auto"] | None = "auto",
    data_preview: bool = True,
) -> Solver:
    """Tree search over whole scripts, as in the paper. The default.

    Each step adds a node to the tree:

    1. **Choose.** Write a draft until there are `drafts` of them. Then repair a failed script that nothing has been
       built on yet, if there is one. Otherwise improve the best script, or draft again if none works.
    2. **Write.** The model gives a plan and a whole script. When the steps so far suggest that the budget allows no
       further one, it is told to make this script count.
    3. **Run.** The script starts in an empty folder, and whatever it starts ends with it. Its file is validated on the
       host.
    4. **Review.** The model role `feedback`, by default the model under test, reads the script and its output. It gives
       findings, a verdict and the validation score.

    The arguments' defaults are the paper's.

    Args:
        steps: Nodes in the tree. The task's `steps` argument overrides it.
        drafts: Independent solutions to write before any is fixed or improved.
        debug_probability: How often to fix a failed script, where there is one, before improving the best.
        debug_depth: Repairs in a row, after which a branch is given up.
        timeout: Seconds that one script may run.
        folds: Folds of cross-validation to ask for; 1 asks for a hold-out set.
        temperature: For both models, unless they have one of their own, as from `--temperature`, or take none. `auto`
            is the paper's 0.5, but none for reasoning models, whose makers advise their own.
        data_preview: Whether prompts describe the data's files and columns.
    """
    for name, value, least in (("steps", steps, 1), ("drafts", drafts, 1), ("folds", folds, 1)):
        require_whole(name, value, least)
    require_whole("debug_depth", debug_depth, 0)
    require_number("debug_probability", debug_probability, 0, 1)
    if temperature != "auto":
        require_number("temperature", temperature, 0, 2, optional=True)
    require_seconds("timeout", timeout)

    def asker(model: Model) -> Asker:
        if temperature != "auto":
            return Asker(model, temperature)
        return Asker(model, None if is_reasoning_model(model) else _PAPER_TEMPERATURE)

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        attempt = current_attempt()
        attempt.meter.limit_steps(steps)
        told = await take_instructions(state, "aide")
        paths = attempt.workspace.paths
        lower_is_better = attempt.competition.leaderboard.lower_is_better
        async with checkpointer() as checkpoints:
            tree = SearchTree(attempt.entries("journal", Node), lower_is_better)
            prompts = Prompts(
                instructions=Instructions.of(as_first_told(attempt, told, goes_on=len(tree) > 0)),
                description=attempt.description,
                preview=await preview(attempt.workspace) if data_preview else "",
                metric=attempt.prepared.competition.metric.name,
                lower_is_better=lower_is_better,
                data=paths.data,
                submission=paths.submission,
                folds=folds,
                timeout=min(timeout, attempt.meter.budget.seconds or timeout),
            )
            search = Search(
                tree=tree,
                policy=Policy(drafts, debug_probability, debug_depth),
                prompts=prompts,
                interpreter=Interpreter(timeout),
                coder=asker(get_model()),
                reviewer=asker(get_model(role="feedback")),
            )
            try:
                await search.run(checkpoints)
            finally:
                conclude(state, _summary(search.tree))
        return state

    return solve


@dataclass
class Search:
    tree: SearchTree
    policy: Policy
    prompts: Prompts
    interpreter: Interpreter
    coder: Asker
    reviewer: Asker
    _handed_in: int | None = field(default=0, init=False)

    async def run(self, checkpoints: Checkpointer) -> None:
        attempt = current_attempt()
        # The tree is always up to date; a checkpoint brings back the transcript as far as it got.
        in_transcript = min(checkpoints.track("aide_nodes", lambda: len(self.tree), 0), len(self.tree))
        attempt.meter.count_steps_to(in_transcript)
        await self._hand_in_best()
        for node in list(self.tree)[in_transcript:]:
            async with span(f"{node.title} (from before the interruption)", type="search"):
                await self._finish(node)
        while attempt.meter.steps_left() and checkpoints.attempt != "resume_for_scoring":
            await checkpoints.tick()
            number = len(self.tree) + 1
            stage, parent = self.policy.choose(self.tree, Random(f"{attempt.competition.id} {attempt.seed} {number}"))
            node = Node(number=number, stage=stage, parent=parent.number if parent else None)
            async with span(node.title, type="search"):
                node = await self._write(node, parent)
                if node.code:
                    node = await self.interpreter.run(node)
                    # Hours of training may be in it by now, so it is kept before the reviewer can fail.
                    await self._keep(node)
                await self._finish(node)

    async def _write(self, node: Node, parent: Node | None) -> Node:
        meter = current_attempt().meter
        steps = steps_that_fit(meter)
        outlook = Outlook(
            meter.left(), last=steps < 2, only_drafts=steps < 1 + max(self.policy.drafts_due(self.tree), 1)
        )
        prompt = partial(self.prompts.proposal, node.stage, parent, self.tree, outlook)
        reminder: list[ChatMessage] = []
        refusals = 0
        plan = code = ""
        for _ in range(_SCRIPT_TRIES):
            output = await self.coder.ask(prompt, reminder)
            if declined.was_declined(output):
                refusals += 1
                if refusals == declined.TRIES:
                    return node.model_copy(update={"declined": True, "reviewed": True, "failure": declined.FAILURE})
                continue
            plan, code = parse_proposal(text_of(output), was_cut_off(output))
            if code:
                break
            self.coder.could_not_read()
            reminder = follow_up(text_of(output), CUT_OFF if was_cut_off(output) else NO_SCRIPT)
        failure = {} if code else {"reviewed": True, "failure": "The model's replies held no script."}
        return node.model_copy(update={"plan": clip(plan, _PLAN_LENGTH), "code": code, **failure})

    async def _review(self, node: Node) -> Node:
        prompt = partial(self.prompts.review, node)
        reminder: list[ChatMessage] = []
        for _ in range(1 if node.failure else 2):
            output = await self.reviewer.ask(prompt, reminder)
            reply = text_of(output)
            review = parse_review(reply)
            if review or declined.was_declined(output):
                break
            self.reviewer.could_not_read()
            reminder = follow_up(reply, NO_REVIEW)
        return judged(node, review, current_attempt().prepared.competition.metric.bounds)

    async def _finish(self, node: Node) -> None:
        if not node.reviewed:
            node = await self._review(node)
        await self._keep(node)
        # A reviewed node that is not the best now never will be, but one that awaits its review may have the same file.
        if node.submission and all(each.reviewed for each in self.tree):
            current_attempt().release_file(node.submission)
        current_attempt().meter.count_steps_to(node.number)
        transcript().info(_report(node, node.number == self._handed_in), source=f"{node.title}, {_verdict(node)}")

    async def _keep(self, node: Node) -> None:
        current_attempt().log("journal", node)
        self.tree.record(node)
        current_attempt().add_node(
            SearchNode(
                **node.model_dump(include={"number", "parent", "stage", "plan", "submission"}),
                buggy=node.buggy,
                validation_score=node.score,
            )
        )
        await self._hand_in_best()

    async def _hand_in_best(self) -> None:
        best = self.tree.pick()
        number = best.number if best else None
        if number != self._handed_in:
            await self.interpreter.hand_in(best)
            self._handed_in = number


def _verdict(node: Node) -> str:
    return "buggy" if node.buggy else f"score {node.score:.6g}"


def _report(node: Node, handed_in: bool) -> str:
    """Markdown for `inspect view`."""
    result = f"**Buggy.** {node.failure}" if node.buggy else f"**Validation score {node.score:.6g}.**"
    if handed_in:
        result += " Its file is now the submission."
    parts = [result, f"**Plan.** {node.plan}"]
    if node.code:
        output = fenced(node.output or "(nothing)")
        parts += [fenced(node.code, "python"), f"**Output** ({node.seconds:.1f} s)", output]
        parts.append(f"**Review.** {node.findings}")
    return "\n\n".join(parts)


def _summary(tree: SearchTree) -> str:
    counts = f"Nodes: {len(tree):,}, of which {len(tree.ranked()):,} worked."
    best = tree.pick()
    if best is None:
        return f"{counts} None wrote a valid submission."
    return f"{counts} Handed in node {best.number} ({_verdict(best)}).\n\n{best.plan}\n\n{fenced(best.code, 'python')}"
