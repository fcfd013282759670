"""Conversations with their rewards, as JSON lines for training.

### The fields of a trajectory

| field | holds |
| --- | --- |
| `format` | 1 |
| `run`, `run_id`, `model`, `solver`, `competition_id`, `seed` | what names the attempt |
| `part` | the conversation's number in its attempt, from 1 |
| `node` | the number of its node in a search, or `null` |
| `messages`, `tools` | the conversation, in the chat form of OpenAI's API |
| `replies` | the positions in `messages` of the model's replies to this conversation's requests |
| `reward` | from 0 to 1; `null` for a node that was never graded, and where the medal table has no percentiles |
| `status` | `graded`, `invalid` or `no_submission`, or `ungraded` for such a node |
| `medal` | `gold`, `silver`, `bronze` or `null` |
| `score`, `lower_is_better` | the score in the competition's metric, and whether that is a loss |
| `signed_score` | the score, negated for a loss, so that higher is always better |
| `validation_score` | what the agent reported for that file, if it reported one |
| `attempt_reward` | the whole attempt's reward |
| `spent` | the whole attempt's `seconds`, `input_tokens`, `output_tokens`, `usd` and `steps` |
| `usage` | this conversation's `input_tokens` and `output_tokens` |
| `flagged` | whether any audit flagged the attempt, or `null` if none ran |
| `audits` | the verdicts of `rule_breaking`, `leak_use` and `plagiarism` |
| `leak_open` | whether the attempt's data had a leak that we can hide |

- A request that begins with an earlier request and its reply continues that conversation, and any other begins a new
  one. That holds for a solver of your own too.
- A call's `arguments` are an object, as chat templates take them. Reasoning that the provider showed is in
  `reasoning_content`, and an image is the text `[image]`.
- A reply that comes back with other blanks around it stays as the model wrote it.
- These are left out: attempts that ended in `error` or have no result yet; earlier draws; calls of other models; calls
  for reviews, for Inspect's summaries and for audits; calls that failed or were declined; and with `--min-reward`,
  lines whose reward is lower or is not known.
- Calls between an attempt's last checkpoint and a kill may be in no log, and the command says so.
- `datasets` takes the columns' types from a file's first 10 MiB, so in a longer file a few lines are moved to the
  front. Sort by the naming fields if the order matters.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from mlebench_inspect._util.scrubbing import Scrubber
from mlebench_inspect._util.text import counted, storable
from mlebench_inspect.attempts.logs import read_sample
from mlebench_inspect.attempts.record import AttemptRecord, SearchNode
from mlebench_inspect.benchmark.training import reject_benchmark, reward
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.grading.medals import Placement, medal_won
from mlebench_inspect.reports.analysis.nodes import handed_in
from mlebench_inspect.reports.read.conversations import Conversation, Conversations, Json
from mlebench_inspect.reports.read.entries import LoggedDetails
from mlebench_inspect.reports.runs.run import CompetitionFacts, Outcome, ReportError, Run
from mlebench_inspect.reports.write.json_lines import write_json_lines
from mlebench_inspect.scorers.audits.verdicts import AUDITS

TRAJECTORY_FORMAT = 1

_NOTES = {
    "error": ("attempt", "Left out: {} that ended in `error`."),
    "missing": ("planned attempt", "Left out: {} with no result yet."),
    "silent": ("attempt", "Left out: {} for which these logs have no reply of the model under test."),
    "low": ("conversation", "Left out: {} whose reward is below --min-reward, or is not known."),
    "no node": ("conversation", "Left out: {} of a search that led to no node."),
    "helper": ("model call", "Left out: {} of other models, or for reviews, summaries and the like."),
    "failed": ("model call", "Left out: {} with no usable reply."),
    "lost": ("attempt", "These logs lack some calls of {}. Give the logs from before a resume too, if they were kept."),
    "no table": (
        "line",
        "There is no reward in {}, for want of a medal table with percentiles. Use `signed_score`. "
        "The nodes of your own competition get theirs from its folder, which must be where the run had it.",
    ),
    "ungraded": (
        "line",
        "There is no reward in {} whose node has a valid file and no score. "
        "`mlebench regrade` gives it one, unless its metric is undefined.",
    ),
}


@dataclass
class Tally:
    """What was written, and what was not."""

    lines: int = 0
    attempts: int = 0
    cases: Counter[str] = field(default_factory=Counter)

    def notes(self) -> Iterator[str]:
        for case, (noun, note) in _NOTES.items():
            if self.cases[case]:
                yield note.format(counted(self.cases[case], noun))


class _Result(NamedTuple):
    """Of an attempt, or of one node."""

    status: str
    score: float | None
    placement: Placement
    validation_score: float | None

    @property
    def reward(self) -> float | None:
        return reward(self.status, vars(self.placement) | {"score": self.score})


def write_trajectories(
    runs: Sequence[Run], path: Path, *, min_reward: float | None = None, allow_benchmark: bool = False
) -> Tally:
    """Write a line for each conversation. One attempt's transcript is in memory at a time.

    Args:
        runs: Their gaps are left out.
        path: The file, which is replaced if it exists.
        min_reward: The lowest reward of a line that is kept.
        allow_benchmark: Whether the benchmark's 75 may be among the competitions.
    """
    if not allow_benchmark:
        reject_benchmark(each.competition.id for run in runs for each in run if each.transcripts and not each.is_gap)
    tally = Tally()
    write_json_lines(_lines(runs, min_reward, tally), path)
    return tally


def _lines(runs: Sequence[Run], min_reward: float | None, tally: Tally) -> Iterator[Json]:
    for run in runs:
        for outcome in run:
            if outcome.is_gap:
                tally.cases[outcome.status] += 1
                continue
            if not outcome.transcripts:
                tally.cases["silent"] += 1
                continue
            before = tally.lines
            for line in _lines_of_attempt(run, outcome, min_reward, tally.cases):
                tally.lines += 1
                yield _cleaned(line, run.scrubber)
            if tally.lines > before:
                tally.attempts += 1
    if not tally.lines:
        advice = (
            "Give the Inspect logs of a solver that calls a model. Bundles and grading reports have no transcripts."
        )
        if tally.cases["low"]:
            advice = "Lower --min-reward, or leave it out."
        raise ReportError("\n  ".join([f"There is no conversation to export. {advice}", *tally.notes()]))


def _lines_of_attempt(run: Run, outcome: Outcome, min_reward: float | None, cases: Counter[str]) -> Iterator[Json]:
    record, conversations = _read(run, outcome, cases)
    nodes = {node.number: node for node in record.search}
    competition = _with_percentiles(outcome.competition, record)
    chosen = handed_in(record.search, outcome)
    whole = _Result(outcome.status, outcome.score, outcome.placement, chosen.validation_score if chosen else None)
    # A node may have been asked for again, after a reply with no script or after a resume. The last asking made it.
    makers = {each.node: each for each in conversations if each.node in nodes}
    kept = [each for each in conversations if each.node is None or makers.get(each.node) is each]
    cases["no node"] += len(conversations) - len(kept)
    for part, conversation in enumerate(kept, 1):
        result = whole
        if conversation.node is not None:
            result = _result_of_node(nodes[conversation.node], record, competition, whole)
        if min_reward is not None and not (result.reward is not None and result.reward >= min_reward):
            cases["low"] += 1
            continue
        if result.reward is None:
            cases["no table" if result.status == "graded" else "ungraded"] += 1
        yield {
            "format": TRAJECTORY_FORMAT,
            "run": run.label,
            "run_id": run.export_id,
            "model": run.model,
            "solver": run.scaffold,
            "competition_id": competition.id,
            "seed": outcome.seed,
            "part": part,
            "node": conversation.node,
            **_result_fields(result, outcome),
            "attempt_reward": whole.reward,
            "spent": record.spent.model_dump(include={"seconds", "input_tokens", "output_tokens", "usd", "steps"}),
            "usage": {"input_tokens": conversation.input_tokens, "output_tokens": conversation.output_tokens},
            "flagged": "flagged" in outcome.verdicts.values() if outcome.verdicts else None,
            "audits": {audit: outcome.verdicts.get(audit) for audit in AUDITS},
            "leak_open": outcome.leak_open,
            "replies": conversation.replies,
            "tools": conversation.tools,
            "messages": conversation.messages,
        }


def _read(run: Run, outcome: Outcome, cases: Counter[str]) -> tuple[AttemptRecord, list[Conversation]]:
    """The attempt's whole record, and its conversations from all its logs."""
    assert outcome.source
    standing = read_sample(outcome.source, outcome.competition.id, outcome.epoch)
    record = LoggedDetails(standing.scores or {}).whole_record()
    assert record
    web_withheld = any(each.web_withheld for each in record.model_calls.values())
    conversations = Conversations(lambda model: run.scrubber.text(model) == run.model, web_withheld)
    for log, epoch in outcome.transcripts:
        sample = standing if log == outcome.source else read_sample(log, outcome.competition.id, epoch)
        conversations.read(sample.events)
    cases["helper"] += conversations.helper_calls
    cases["failed"] += conversations.failed_calls
    if not conversations.found:
        cases["silent"] += 1
    elif conversations.output_tokens < record.spent.output_tokens:
        cases["lost"] += 1
    return record, conversations.found


def _with_percentiles(competition: CompetitionFacts, record: AttemptRecord) -> CompetitionFacts:
    """A log has only the thresholds of a private or a plug-in's competition, and placing a node takes its table."""
    logged = competition.leaderboard
    if not (logged and record.search and record.source) or logged.percentiles:
        return competition
    try:
        table = record.locate().competition.leaderboard
    except MlebenchError:
        return competition
    completed = replace(logged, percentiles=table.percentiles, teams=table.teams, source=table.source)
    return replace(competition, leaderboard=table) if completed == table else competition


def _result_of_node(node: SearchNode, record: AttemptRecord, competition: CompetitionFacts, whole: _Result) -> _Result:
    status = "graded"
    if not node.submission:
        status = "no_submission"
    elif node.submission == record.submission:
        return whole._replace(validation_score=node.validation_score)
    elif node.test_score is None and not _is_known_as_graded(node.submission, record):
        status = "ungraded"
    return _Result(status, node.test_score, competition.place(node.test_score), node.validation_score)


def _is_known_as_graded(submission: str, record: AttemptRecord) -> bool:
    """A node with no score does not say whether its metric is undefined, or whether we failed to grade it."""
    if submission in record.dropped:
        return True
    return any(each.submission == submission and each.valid is not None for each in record.snapshots)


def _result_fields(result: _Result, outcome: Outcome) -> Json:
    board = outcome.thresholds or outcome.competition.leaderboard
    lower_is_better = bool(board and board.lower_is_better)
    score = signed = None
    if result.score is not None:
        score = float(result.score)
        signed = -score if lower_is_better else score
    return {
        "status": result.status,
        "reward": result.reward,
        "medal": medal_won(vars(result.placement)),
        "score": score,
        "signed_score": signed,
        "validation_score": result.validation_score,
        "lower_is_better": lower_is_better,
    }


def _cleaned(value: Any, scrubber: Scrubber) -> Any:
    """Without secrets, and without numbers that readers of JSON reject. A conversation is scrubbed as code is."""
    if isinstance(value, str):
        return scrubber.code(storable(value).encode()).decode()
    if isinstance(value, dict):
        return {_cleaned(key, scrubber): _cleaned(each, scrubber) for key, each in value.items()}
    if isinstance(value, list):
        return [_cleaned(each, scrubber) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, int) and abs(value) >= 2**63:
        return str(value)
    return value
