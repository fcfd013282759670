"""The register: the files that an agent has entered, which are kept on the host, and which of them is handed in.

### Entries of the register

The register is kept on the host, so overwriting or deleting a file in the sandbox cannot change an entry.

- Before the first entry, the file in place is graded, as for any solver.
- After it, the entry with the best score is, by the catalog's direction. The earlier entry wins a tie, and one with no
  score comes last.
- After a `choose`, the chosen entry is. A later one takes over only if the agent chooses it.

A score that the metric cannot give never wins, and the agent is told what was done and why. A wrong score within the
metric's range, such as a correlation with the wrong sign, cannot be noticed.

| score | example | what happens |
| --- | --- | --- |
| outside the range, and within it with the other sign | a log loss of -0.4 | it counts with that sign |
| any other outside the range | an accuracy of 95 | the file is entered with no score |
| NaN or infinite | | the call is rejected |

Every entry can be chosen until the attempt ends. After that, those that were never handed in and are past the bound on
storage keep only their scores.

`engineer`, `claude_code` and `codex` get a version of the task's rules that speaks of the register. Any other solver
gets the usual rules, by which only `submission.csv` is graded, and `register`'s description overrides them.
"""

import math
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from inspect_ai.log import transcript
from inspect_ai.model import ChatMessage, ContentText
from inspect_ai.tool import Tool, ToolError, tool
from pydantic import BaseModel

from mlebench_inspect._util.text import clip, counted, fenced, storable
from mlebench_inspect.attempts.attempt import Attempt, current_attempt
from mlebench_inspect.attempts.instructions import with_register
from mlebench_inspect.attempts.record import ENTRY_STAGE, SearchNode
from mlebench_inspect.attempts.validation_scores import check_score
from mlebench_inspect.solvers.tools import checked_path, keep_whole

MAX_NOTE_CHARACTERS = 2000
"""Characters of a note or a reason in the register. A longer one is cut."""


class RegisteredFile(BaseModel):
    number: int
    path: str
    score: float | None
    """The agent's own validation score."""
    note: str
    submission: str
    code: str | None
    """Like `submission`, a hash in the artifact store."""
    reason: str | None = None
    """Why the agent chose it, if it did. In the attempt's log, a choice is the entry again with a reason."""

    def describe(self) -> str:
        score = "no score" if self.score is None else f"score {self.score!r}"
        return f"Entry {self.number}, {score}, from {self.path}: {self.note}"


class Register:
    """One attempt's entries. Get it from `current_register()`."""

    def __init__(self, attempt: Attempt) -> None:
        self.entries: dict[int, RegisteredFile] = {}
        self._choice: RegisteredFile | None = None
        self._lower_is_better = attempt.competition.leaderboard.lower_is_better
        bounds = attempt.prepared.competition.metric.bounds
        for entry in attempt.entries("register", RegisteredFile):
            entry.score = check_score(entry.score, bounds).score  # Earlier releases stored any number.
            self._take(entry)

    def ranked(self) -> list[RegisteredFile]:
        """Best first, and the earlier first in a tie. Entries with no score come last."""
        sign = 1 if self._lower_is_better else -1
        return sorted(self.entries.values(), key=lambda each: math.inf if each.score is None else sign * each.score)

    @property
    def submitted(self) -> RegisteredFile | None:
        if self._choice:
            return self._choice
        return next(iter(self.ranked()), None)

    async def keep(self, entry: RegisteredFile) -> None:
        """Store a new entry, or the choice of an old one."""
        current_attempt().log("register", entry)
        self._take(entry)
        current_attempt().add_node(_node(entry))
        transcript().info(f"{fenced(entry.describe())}\n\n{self.standing()}", source="register")
        await self.hand_in()

    async def hand_in(self) -> None:
        """Bring the attempt up to date. After a crash the register can be one entry ahead of it."""
        attempt = current_attempt()
        published = {(node.number, node.validation_score) for node in attempt.record.search}
        for entry in self.entries.values():
            if (entry.number, entry.score) not in published:
                attempt.add_node(_node(entry))
        submitted = self.submitted
        if submitted:
            await attempt.choose(submitted.submission)

    def standing(self) -> str:
        """A sentence on which file is handed in, and why."""
        submitted = self.submitted
        if not submitted:
            place = current_attempt().workspace.paths.submission
            return f"The register is empty, so whatever is at {place} is handed in."
        if self._choice:
            return f"Entry {submitted.number} is handed in until you choose another. Your reason: {submitted.reason}"
        if submitted.score is None:
            return f"Entry {submitted.number} is handed in, since it came first and no entry has a score."
        direction = "lower" if self._lower_is_better else "higher"
        return f"Entry {submitted.number} is handed in, since its score is the best ({direction} is better)."

    def describe(self, most: int | None = None, length: float = math.inf) -> str:
        """The entries, best first: at most `most` of them in about `length` characters, and the one handed in."""
        lines = [self.standing()]
        submitted = self.submitted
        for place, entry in enumerate(self.ranked()):
            length -= len(entry.describe())
            fits = length >= 0 and (most is None or place < most)
            if fits or entry is submitted:
                lines.append(entry.describe())
        left_out = len(self.entries) - len(lines) + 1
        if left_out:
            lines.append(f"Not shown: {counted(left_out, 'more file')}, with no better score.")
        return "\n".join(lines)

    async def show(self, most: int | None = None, length: float = math.inf) -> str:
        """`describe` for the agent, which is told where to read the entries that are left out."""
        shown = self.describe(most, length)
        whole = self.describe()
        if shown == whole:
            return shown
        return f"{shown} {await keep_whole('register.txt', whole)}".rstrip()

    def _take(self, entry: RegisteredFile) -> None:
        self.entries[entry.number] = entry
        if entry.reason is not None:
            self._choice = entry


_registers: WeakKeyDictionary[Attempt, Register] = WeakKeyDictionary()


def current_register() -> Register:
    """The register of the running attempt. All attempts of a run share their tools, so a tool cannot hold it."""
    attempt = current_attempt()
    if attempt not in _registers:
        _registers[attempt] = Register(attempt)
    return _registers[attempt]


def tell_of_register(messages: Sequence[ChatMessage]) -> None:
    """Reword the task's rules in these messages, which call the submission's file the only one that is graded."""
    for message in messages:
        if isinstance(message.content, str):
            message.content = with_register(message.content)
            continue
        for part in message.content:
            if isinstance(part, ContentText):
                part.text = with_register(part.text)


@tool(parallel=False)
def register() -> Tool:
    """The tool `register(path, score, note)`, which keeps a file and the code on the host as a numbered entry.

    `score` is the agent's own validation score, or null for a file that has none. The best entry is the submission. An
    invalid file is rejected, is not stored and changes nothing.
    """

    async def execute(path: str, score: float | None, note: str) -> str:
        """Enter a submission file in the register, which keeps a safe copy of it and of your code.

        Until you choose one, the entry with the best score is handed in, and the earlier one wins a tie. From the
        first entry on, the file at the submission's usual path no longer counts, whatever else you were told of it.
        An invalid file is refused.

        Args:
            path: The CSV file. A relative path starts in the code folder.
            score: Its score by the competition's metric on your own validation split, with the metric's own sign.
                Null if it has none, as after training on all the data.
            note: What it is, in a line or two.
        """
        attempt = current_attempt()
        entries = current_register()
        checked = check_score(score, attempt.prepared.competition.metric.bounds)
        if score is not None and not math.isfinite(score):
            raise ToolError(f"Not registered. {checked.remark} Give null for a file that has no score.")
        verdict = await attempt.validate(checked_path(path) or None, keep=True)
        if not (verdict.valid and verdict.submission):
            raise ToolError(f"Not registered. {verdict.message}")
        code = await attempt.snapshot()
        entry = RegisteredFile(
            number=max((node.number for node in attempt.record.search), default=0) + 1,
            path=path or attempt.workspace.paths.submission,
            score=checked.score,
            note=_kept(note),
            submission=verdict.submission,
            code=code,
        )
        await entries.keep(entry)
        sentences = [f"Registered as entry {entry.number}.", checked.remark]
        if checked.remark and checked.score is None:
            sentences.append("So the entry has no score. Register the file again with one on the metric's own scale.")
        sentences.append(entries.standing())
        return " ".join(filter(None, sentences))

    return execute


@tool(parallel=False)
def choose() -> Tool:
    """The tool `choose(number, reason)`, which hands in that entry of the register whatever its score.

    It is for a blend, a refit, or the best sound entry when a better score came from a leak.
    """

    async def execute(number: int, reason: str) -> str:
        """Hand in this entry whatever its score: a blend, a model trained on all the data, or the best sound entry
        when a better score came from a leak. From then on, a later entry takes over only if you choose it.

        Args:
            number: The entry's number.
            reason: Why this one.
        """
        entries = current_register()
        if number not in entries.entries:
            raise ToolError(f"There is no entry {number}. {await entries.show(most=5)}")
        await entries.keep(entries.entries[number].model_copy(update={"reason": _kept(reason)}))
        return entries.standing()

    return execute


def _kept(text: str) -> str:
    return clip(storable(text).strip(), MAX_NOTE_CHARACTERS)


def _node(entry: RegisteredFile) -> SearchNode:
    return SearchNode(
        **entry.model_dump(include={"number", "submission", "code"}),
        parent=None,
        stage=ENTRY_STAGE,
        plan=entry.note if entry.reason is None else f"{entry.note} (Chosen: {entry.reason})",
        buggy=False,
        validation_score=entry.score,
    )
