"""The record of one attempt, as the store, the log and the reports hold it."""

import logging
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, Field

from mlebench_inspect._util.text import storable
from mlebench_inspect.attempts.conditions import Budget, Conditions
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.grading.medals import medal_won
from mlebench_inspect.models.counts import CallCounts
from mlebench_inspect.models.faults import ServerFault

if TYPE_CHECKING:
    from mlebench_inspect.benchmark.prepared import Prepared

RECORD_FORMAT = 7
_MOST_CAUSES = 40
ENTRY_STAGE = "entry"
"""The `stage` of a node that is an entry of the register."""

State = Literal["running", "ended", "graded"]
Status = Literal["graded", "invalid", "no_submission", "error"]
LimitKind = Literal["time", "tokens", "cost", "steps", "other"]

logger = logging.getLogger(__name__)


class UnreadableRecordError(MlebenchError):
    """A record is damaged, or newer than this package."""


class DataSource(BaseModel):
    """Where a competition's data is: the arguments of `locate`."""

    competition: str
    data_dir: str
    edition: str

    def locate(self, version: int | None = None) -> "Prepared":
        """The data, as the competition's newest version scores it, or else the earlier `version`."""
        from mlebench_inspect.benchmark.prepared import locate  # `mlebench status` has no time to import pandas.

        prepared = locate(self.competition, self.data_dir, self.edition)
        return prepared.at_version(version) if version else prepared


class Spent(BaseModel):
    """Use since the attempt began, over every model role and every resumption."""

    seconds: float = 0.0
    input_tokens: int = 0
    output_tokens: int = 0
    tokens: int = 0
    """As Inspect's token limit counts them."""
    usd: float | None = None
    """`None` where a model has no known price."""
    steps: int | None = None
    retry_seconds: float = 0.0
    """The part of `seconds` that went to waiting for the model API."""


class Tokens(BaseModel):
    """Tokens by kind. `input_tokens` leaves out those that were read from the cache or written to it."""

    input_tokens: int = 0
    output_tokens: int = 0
    total_tokens: int = 0
    input_tokens_cache_read: int | None = None
    input_tokens_cache_write: int | None = None
    reasoning_tokens: int | None = None
    total_cost: float | None = None


class Usage(BaseModel):
    """What each limit has counted, which a retry charges to its own limits."""

    seconds: float = 0.0
    working_seconds: float = 0.0
    waiting_seconds: float = 0.0
    turns: int = 0
    usd: float = 0.0
    tokens: Tokens = Field(default_factory=Tokens)
    by_model: dict[str, Tokens] = Field(default_factory=dict)
    by_role: dict[str, Tokens] = Field(default_factory=dict)


class Snapshot(BaseModel):
    """The submission and the code at one moment, by their hashes in the artifact store."""

    spent: Spent
    submission: str | None
    """`None` where there was no file to grade."""
    code: str | None = None
    valid: bool | None = None
    """Known, like `score`, only once the attempt is over; `None` until it is graded."""
    score: float | None = None


class SearchNode(BaseModel):
    """One candidate of a search: a script of a tree, or an entry of a register."""

    number: int
    """Names the node in its attempt."""
    parent: int | None
    """The number of the node that it builds on, if there is one."""
    stage: str
    """The solver's word for what the node does, such as `draft`, `debug` or `improve`."""
    plan: str
    """What the solver meant to try, in words."""
    buggy: bool
    """Whether it failed. Its validation score then does not count as the attempt's best."""
    validation_score: float | None = None
    """The score that the solver measured itself."""
    submission: str | None = None
    """The hash of its file in the artifact store."""
    code: str | None = None
    """The hash of its code there, as for a snapshot."""
    test_score: float | None = None
    """The score of its file, which grading fills in after the attempt."""
    spent: Spent | None = None
    """What the attempt had spent when the node was first added, which `add_node` fills in. `None` before format 7."""


class DroppedFile(BaseModel):
    """The grade of a submission file that is no longer stored."""

    valid: bool
    score: float | None = None


class Draw(BaseModel):
    """An earlier draw of an attempt, which the user set aside. Before format 5, only their number was recorded."""

    reason: str | None = None
    set_aside_at: datetime | None = None
    status: Status | None = None
    """`None` if it had no result yet, or if that is not known."""
    score: float | None = None
    medal: str | None = None
    percentile: float | None = None
    spent: Spent | None = None
    flagged_by: list[str] = Field(default_factory=list)
    """The audits that flagged it. Only its logs know them, so a report fills them in."""

    @classmethod
    def of(cls, record: "AttemptRecord | None") -> "Draw":
        """What the draw with this record had come to."""
        if record is None:
            return cls()
        if not record.report:
            return cls(spent=record.spent)
        return cls(
            status=record.status,
            score=record.report.get("score"),
            medal=medal_won(record.report),
            percentile=record.report.get("percentile"),
            spent=record.spent,
        )


class AttemptRecord(BaseModel):
    """One competition and seed. An `error` still has the report of its last snapshot, if there was one."""

    format: int = RECORD_FORMAT
    """The version of the record's layout. Every earlier one is read too, and a newer one is rejected."""
    state: State = "graded"
    """`running`, then `ended`, then `graded`. It is `running` until the files are saved and the spending is final, so
    also after an interruption."""
    competition_id: str
    """The competition's id."""
    seed: int
    """The epoch. The attempt's own seed is `first_seed + seed - 1`."""
    first_seed: int = 1
    """The task's argument of that name."""
    planned_competitions: int
    """How many competitions its launch planned."""
    planned_seeds: int
    """How many seeds its launch planned. The two give the denominator of the eval's metrics."""
    complexity: str | None = None
    """The competition's complexity, such as `low`, `medium` or `high`."""
    category: str | None = None
    """The competition's kind of problem."""
    medal_source: str | None = None
    """`kaggle` where people set the thresholds."""
    status: Status = "error"
    """`graded`, `invalid`, `no_submission` or `error`. It and `report` mean nothing until the attempt is graded."""
    error: str | None = None
    """The fault of ours, of the machine or of the model's service, where the status is `error`."""
    run_error: str | None = None
    """The same, if it struck while the attempt ran. Grading again cannot fix that."""
    ended_by: LimitKind | None = None
    """The limit that ended it: `time`, `tokens`, `cost`, `steps` or `other`. `None` if the solver stopped by itself."""
    stopped_early: Budget | None = None
    """What was left of the budget, if the agent stopped working although it was told to go on."""
    report: dict[str, Any] = Field(default_factory=dict)
    """The fields of a `Report`."""
    conditions: Conditions | None = None
    """All that could change its result. `None` if it never began."""
    agent_version: str | None = None
    """What a coding agent's program, such as Claude Code, says of its own version."""
    spent: Spent = Field(default_factory=Spent)
    """What it used: `seconds`, `input_tokens`, `output_tokens`, `tokens` as the limit counts them, `usd` (`None`
    without a price), `steps`, and `retry_seconds`, which is the time that it waited on the model API for failed calls,
    backoff and a free connection."""
    usage: Usage = Field(default_factory=Usage)
    """What each of Inspect's limits has counted, with the tokens `by_model` and `by_role`."""
    model_calls: dict[str, CallCounts] = Field(default_factory=dict)
    """By model, or by `model (role)`: what was sent, and how many replies were flawed or had their usage estimated."""
    server_fault: ServerFault | None = None
    """The `kind` and `text` of what keeps the model's server from answering, or did when the attempt last ran."""
    seconds_given_back: float = 0.0
    """What went to the faults of the model's server that interrupted it. It is not in `spent`."""
    declined_turns: list[str] = Field(default_factory=list)
    """The keys of the turns that its provider would not go on with, and that are left out of every request."""
    source: DataSource | None = None
    """Where its data lay: the `competition`, the `data_dir` and the `edition`."""
    submission: str | None = None
    """The hash of the graded file in the artifact store."""
    reference_files: dict[str, str] | None = None
    """Where the test items were shuffled: for each file as the agent wrote it, the same with the reference's ids.

    Grading adds to it, and puts the latter hash in the place of the former in `submission`, snapshots and nodes.
    """
    code: str | None = None
    """The hash of the newest copy of the code folder."""
    files_saved: bool = False
    """The last snapshot was taken after the solver had stopped."""
    unchecked: bool = False
    """No valid submission is saved, and the sandbox may have a file that has not been brought out yet."""
    lost_submission: bool = False
    """It was interrupted while it was `unchecked`, and no valid file has come since."""
    by_choice: bool = False
    """The solver names its submission, and the file in the sandbox does not count."""
    refusal: str | None = None
    """Why what stood in the submission's place could not be taken, such as a link."""
    disk_full: bool = False
    """The sandbox's disk was seen to be full."""
    artifacts: str | None = None
    """Where the artifact store was when the attempt ran."""
    earlier_draws: list[Draw] = Field(default_factory=list)
    """The draws that the user set aside before this one began, oldest first, each with its `reason`, `set_aside_at`,
    `status`, `score`, `medal`, `percentile` and `spent`. Before format 5 only their number is known."""
    resumptions: int = 0
    """How often a retry has gone on with it."""
    changed_conditions: list[str] = Field(default_factory=list)
    """The labels of those that were different before a resumption. `conditions` has the latest."""
    from_store: bool = False
    """A retry found it ended and only graded it, so its transcript is in an earlier log or was lost."""
    notes: list[str] = Field(default_factory=list)
    """What a reader should know that the status does not say, such as a full disk."""
    failures: dict[str, int] = Field(default_factory=dict)
    """How many steps failed, by cause."""
    launch: str | None = None
    """The id of the eval that last ran it. This and the next four are for `mlebench status`."""
    active_at: float | None = None
    """When it last called the model, ran a command or had a new submission, in Unix time."""
    valid_file: bool | None = None
    """Whether its saved submission is valid. `None` while a new one is being checked."""
    failed_nodes: int | None = None
    """How many nodes of its search failed. `None` for a solver without a search."""
    best_validation_score: float | None = None
    """The best score that the solver has published for a node that did not fail."""
    snapshots: list[Snapshot] = Field(default_factory=list)
    """Each saved version, oldest first, with its `spent`, the hashes of its `submission` and `code`, and once it is
    graded, `valid` and `score`."""
    search: list[SearchNode] = Field(default_factory=list)
    """The solver's nodes, each a `SearchNode`."""
    dropped: dict[str, DroppedFile] = Field(default_factory=dict)
    """By hash, `valid` and `score` of each file of a snapshot or a node that is no longer stored, because it was
    invalid or past the bound on storage."""

    def locate(self) -> "Prepared":
        """The competition's data, at the version that the attempt began under. A score of format 1 has no `source`."""
        assert self.source
        return self.source.locate(self.conditions.competition_version if self.conditions else None)

    @property
    def own_seed(self) -> int:
        """The seed that the attempt was launched as, and that users know it by."""
        return self.first_seed + self.seed - 1

    @property
    def answers_hidden(self) -> bool:
        """Whether the competition's hiding was applied."""
        return bool(self.conditions and self.conditions.hiding)

    def reference_file(self, digest: str) -> str | None:
        """The hash of a saved submission with the reference's ids. `None` if it has yet to be mapped back."""
        if self.reference_files is None or digest in self.reference_files.values():
            return digest
        return self.reference_files.get(digest)

    def other_data(self, mapping_back: bool) -> str | None:
        """Why this machine's data cannot grade the attempt, if it cannot.

        Args:
            mapping_back: Whether a file has yet to get the reference's ids, which takes the same hiding too.
        """
        if not self.conditions:
            return None
        prepared = self.locate()
        then, now = self.conditions.data_fingerprint, prepared.fingerprint
        if then and now and then != now:
            return (
                f"The data in {prepared.root} is not the data that this attempt saw (its fingerprint is {now}, "
                f"not {then}). Grade it with the data folder that the run used."
            )
        version, installed = self.conditions.competition_version, prepared.competition.version
        if version != installed:
            return (
                f"This attempt ran under version {version} of {self.competition_id}, which is not installed, "
                f"and version {installed} may score it differently. Grade it with the release that the run used."
            )
        hiding = prepared.competition.hiding
        if mapping_back and not (hiding and hiding.version == self.conditions.hiding):
            return (
                f"This attempt saw the test items of {self.competition_id} in an order that this release does not "
                "make. Grade it with the release that the run used."
            )
        return None

    def give_back_lost_time(self) -> None:
        """Put the clock of an interrupted attempt back to when the model's server stopped answering."""
        fault = self.server_fault
        seconds = min(fault.seconds, self.spent.seconds) if fault else 0.0
        if not (fault and seconds):
            return
        fault.seconds = 0.0
        left = self.spent.seconds - seconds
        waited = max(self.usage.waiting_seconds - seconds, 0.0)
        working = min(self.usage.working_seconds, left)
        self.usage = self.usage.model_copy(
            update={"seconds": left, "waiting_seconds": waited, "working_seconds": working}
        )
        self.spent = self.spent.model_copy(update={"seconds": round(left, 2), "retry_seconds": round(waited, 1)})
        self.seconds_given_back = round(self.seconds_given_back + seconds, 2)
        if self.ended_by == "time":
            self.ended_by = None

    def order_snapshots(self) -> None:
        """Date a snapshot from a time that was given back no later than the one that follows it."""
        if not self.seconds_given_back:
            return
        latest = self.spent.seconds
        for snapshot in reversed(self.snapshots):
            latest = min(latest, snapshot.spent.seconds)
            snapshot.spent = snapshot.spent.model_copy(update={"seconds": latest})

    def note(self, text: str) -> None:
        """Add a note, unless it is there already."""
        if storable(text) not in self.notes:
            self.notes.append(storable(text))

    def count_failure(self, cause: str | None) -> None:
        """Count a failed step, unless `cause` is `None`. An agent can bring about any number of causes."""
        if cause:
            cause = storable(cause) if cause in self.failures or len(self.failures) < _MOST_CAUSES else "other"
            self.failures[cause] = self.failures.get(cause, 0) + 1

    def warn(self, trouble: str, detail: str) -> None:
        """Note and log a trouble. That happens once for each kind, since one may last for hours."""
        if not any(note.startswith(trouble) for note in self.notes):
            self.note(f"{trouble} {detail}")
            logger.warning(f"{trouble} {detail}")


def require_known_format(found: Any) -> None:
    if isinstance(found, int) and found > RECORD_FORMAT:
        raise UnreadableRecordError(
            f"This attempt was recorded in format {found}, and this version reads up to {RECORD_FORMAT}. "
            "Upgrade mlebench_inspect."
        )
