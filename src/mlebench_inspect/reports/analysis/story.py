"""One attempt's story, and its files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from mlebench_inspect._util.atomic import new_folder
from mlebench_inspect._util.durations import describe_seconds
from mlebench_inspect._util.terminal import text_table
from mlebench_inspect._util.text import counted, listed, one_line, printable
from mlebench_inspect.attempts.failures import main_cause, step_failures
from mlebench_inspect.attempts.launch_files import is_running, store_of_log
from mlebench_inspect.attempts.record import AttemptRecord, SearchNode, Snapshot, Spent
from mlebench_inspect.attempts.store import Artifacts, AttemptStore
from mlebench_inspect.attempts.submissions import extract_submission
from mlebench_inspect.grading.medals import MEDALS
from mlebench_inspect.reports.analysis.budgets import Limit, cost, cut
from mlebench_inspect.reports.runs.run import Outcome, ReportError, Run


class _Script(BaseModel):
    """What `aide` logs of a node, as far as it is needed here."""

    number: int
    code: str = ""


@dataclass(frozen=True)
class Story:
    run: Run
    outcome: Outcome
    """As it stood at `at`."""
    record: AttemptRecord
    store: AttemptStore
    at: Limit | None

    @classmethod
    def find(cls, runs: Sequence[Run], competition: str, seed: int | None, at: Limit | None) -> "Story":
        """The story of the one attempt in `runs` at `competition`, with `seed` if that is given."""
        found = [(run, each) for run in runs if run.scaffold for each in run.grid.get(competition, ())]
        if not found:
            names = sorted({name for run in runs if run.scaffold for name in run.grid})
            raise ReportError(f"These logs have no attempt at {competition!r}. They have: {listed(names, most=30)}.")
        if len(labels := list(dict.fromkeys(run.label for run, _ in found))) > 1:
            raise ReportError(f"Several runs have it. Name one log, or choose with --run from: {'; '.join(labels)}.")
        seeds = [each.seed for _, each in found]
        if (seed is None and len(seeds) > 1) or (seed is not None and seed not in seeds):
            raise ReportError(f"Choose with --seed from: {', '.join(map(str, seeds))}.")
        run, outcome = found[seeds.index(seed or seeds[0])]
        if outcome.source is None:
            raise ReportError("No launch has planned this seed.")
        artifacts, folder = store_of_log(outcome.source)
        store = artifacts.attempt(folder.name, competition, outcome.epoch)
        logged = outcome.details.whole_record() if outcome.details else None
        # The store is ahead of the log while an attempt runs, and after a crash.
        if not (record := (outcome.is_gap and store.read()) or logged):
            raise ReportError(f"This attempt has not begun. {outcome.error or ''}")
        if at and not outcome.is_gap:
            (outcome,) = (each for each in cut(run.only([competition]), at) if each.seed == outcome.seed)
        return cls(run, outcome, record, store, at)

    @property
    def artifacts(self) -> Artifacts:
        return Artifacts.find(self.outcome.source, self.record.artifacts or str(self.store.artifacts.root))

    @property
    def snapshots(self) -> list[Snapshot]:
        """Those within `at`."""
        return [each for each in self.record.snapshots if self._within(each.spent)]

    def text(self) -> str:
        """The result, what went wrong, the timeline and the nodes."""
        outcome = self.outcome
        title = f"{outcome.competition.id}, seed {outcome.seed}: {self.run.label}" + (
            f", at {self.at}" if self.at else ""
        )
        blocks = ["\n".join(map(printable, [title, *self._result(), *self._troubles()]))]
        if self.snapshots:
            rows = ([*_spending(each.spent), self._grade(each)] for each in self.snapshots)
            blocks.append("Timeline\n" + text_table(["time", "tokens", "cost", "steps", "submission"], rows, range(4)))
        if nodes := self._nodes():
            headings = ["node", "parent", "stage", "validation", "test", "", "plan"]
            blocks.append("Nodes\n" + text_table(headings, map(self._node_cells, nodes), right=[0, 1, 3, 4]))
        return "\n\n".join(blocks)

    def files(self, number: int | None = None) -> tuple[str | None, dict[str, bytes]]:
        """The submission's hash and the code of the result, or of the node with this number."""
        if number is None:
            last = self.snapshots[-1] if self.snapshots else Snapshot(spent=Spent(), submission=None)
            code = (self.record.code if self._within(self.record.spent) else None) or last.code
            return last.submission, self.artifacts.read_folder(code) if code else {}
        if not (node := next((each for each in self.record.search if each.number == number), None)):
            raise ReportError(f"This attempt has no node {number}. It has {counted(len(self.record.search), 'node')}.")
        if node.code:
            return node.submission, self.artifacts.read_folder(node.code)
        script = {each.number: each.code for each in self.store.entries("journal", _Script)}.get(number)
        return node.submission, {"solution.py": script.encode(errors="replace")} if script else {}

    def _within(self, spent: Spent) -> bool:
        if not self.at:
            return True
        # An attempt stops a little past its limit, and its result is still that limit's.
        told = self.record.conditions and getattr(self.record.conditions.budget, self.at.axis)
        return min(getattr(spent, self.at.axis) or 0.0, told or float("inf")) <= self.at.amount

    def _result(self) -> Iterator[str]:
        outcome, record = self.outcome, self.record
        status, score = outcome.status, outcome.score
        if outcome.is_gap and record.state == "graded" and not self.at:  # Inspect has yet to write it to the log.
            status, score = record.status, record.report["score"]
        if status == "graded" and score is not None:
            yield f"Result: {score:.6g}, {self._standing(score)}"
        elif status in ("graded", "invalid", "no_submission"):
            yield f"Result: {'valid, but with no score' if status == 'graded' else status.replace('_', ' ')}."
        elif record.state == "running" and not record.run_error and outcome.source and is_running(outcome.source):
            yield "Result: none yet. The attempt is running."
        else:
            cause = record.run_error or record.error or outcome.error or "It was interrupted, or is not graded yet."
            yield f"Result: none. {one_line(cause, 500)}"
        time, tokens, usd, steps = _spending(record.spent)
        ending = f" The {record.ended_by} limit ended it." if record.ended_by else ""
        yield f"Spent in all: {time}; tokens {tokens}; cost {usd}; steps {steps}.{ending}"

    def _standing(self, score: float) -> str:
        competition = self.outcome.competition
        board, medal, percentile = (
            competition.leaderboard,
            competition.medal(score),
            competition.place(score).percentile,
        )
        text = f"{medal or 'no'} medal" + ("." if percentile is None else f", at percentile {percentile:.0f}.")
        if board and medal != "gold":
            following = MEDALS[MEDALS.index(medal) - 1] if medal else "bronze"
            threshold = getattr(board, following)
            direction = "lower" if board.lower_is_better else "higher"
            text += (
                f" It is {abs(threshold - score):.6g} short of {following} at {threshold:.6g}; {direction} is better."
            )
        return text

    def _troubles(self) -> Iterator[str]:
        record = self.record
        if record.status in ("invalid", "no_submission"):
            yield f"Main cause: {main_cause(record)}." + (f" {record.report['error']}" * (record.status == "invalid"))
        if self.outcome.leak_open:
            yield "A known leak was open, so the agent could have read the answers."
        if failed := step_failures(record):
            yield "Failed steps: " + "; ".join(f"{cause} ({count:,})" for cause, count in failed.items()) + "."
        yield from (f"Note: {one_line(note, 500)}" for note in record.notes)

    def _nodes(self) -> list[SearchNode]:
        """A node has no time of its own, so a budget cuts the search after the last one that it had handed in."""
        if self._within(self.record.spent):
            return self.record.search
        handed_in = {each.submission for each in self.snapshots if each.submission}
        firsts = {node.submission: node.number for node in reversed(self.record.search) if node.submission in handed_in}
        return [node for node in self.record.search if node.number <= max(firsts.values(), default=0)]

    def _node_cells(self, node: SearchNode) -> list[str]:
        chosen = node.submission and self.snapshots and node.submission == self.snapshots[-1].submission
        return [
            *(str(node.number), str(node.parent or ""), node.stage),
            "failed" if node.buggy else _number(node.validation_score),
            _number(node.test_score),
            "handed in" if chosen else "",
            one_line(node.plan, 4000)[:70],
        ]

    def _grade(self, snapshot: Snapshot) -> str:
        if snapshot.submission is None or not snapshot.valid:
            return "none" if snapshot.submission is None else "not graded" if snapshot.valid is None else "invalid"
        return f"{_number(snapshot.score)} {self.outcome.competition.medal(snapshot.score) or ''}"


def write_files(story: Story, folder: Path, node: int | None) -> list[str]:
    """Write `submission.csv` and `code/` into a folder that is new or empty. Returns what it wrote, in words."""
    submission, code = story.files(node)
    if not submission and not code:
        raise ReportError("There is neither a submission nor code to write.")
    with new_folder(folder) as staged:
        if submission:
            extract_submission(story.record, story.artifacts, submission, staged / "submission.csv")
        for name, content in code.items():
            path = (staged / "code" / name).resolve()
            if not path.is_relative_to(staged.resolve() / "code"):
                raise ReportError(f"The saved code has a file named {name!r}, which would leave its folder.")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    return ["submission.csv"] * bool(submission) + [f"{counted(len(code), 'file')} in code/"] * bool(code)


def _spending(spent: Spent) -> list[str]:
    usd = cost(spent)
    steps = "–" if spent.steps is None else f"{spent.steps:,}"
    return [describe_seconds(spent.seconds), f"{spent.tokens:,}", "unknown" if usd is None else f"${usd:,.2f}", steps]


def _number(score: float | None) -> str:
    return "–" if score is None else f"{score:.6g}"
