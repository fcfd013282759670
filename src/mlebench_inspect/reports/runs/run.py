"""A run: one model, solver and set of settings, as a grid of competitions × seeds."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from mlebench_inspect._util.scrubbing import Scrubber
from mlebench_inspect.attempts.conditions import EDITION, LEAK, OPEN
from mlebench_inspect.benchmark import catalog
from mlebench_inspect.competitions import builtin
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.grading.medals import Leaderboard, Placement, earned, medal_won

if TYPE_CHECKING:
    from mlebench_inspect.attempts.nodes import ScorePair
    from mlebench_inspect.attempts.record import AttemptRecord, Draw, SearchNode, Spent
    from mlebench_inspect.attempts.store import AttemptStore
    from mlebench_inspect.scorers.audits.verdicts import Audit
    from mlebench_inspect.studies.plan import PlannedRun

STATUSES = ("graded", "invalid", "no_submission", "error", "missing")
COMPLEXITIES = ("low", "medium", "high")
MEASURES = {
    "submission_exists": "Made submission",
    "valid_submission": "Valid submission",
    "above_median": "Above median",
    "bronze_medal": "Bronze",
    "silver_medal": "Silver",
    "gold_medal": "Gold",
    "any_medal": "Any medal",
    "percentile": "Mean percentile",
}


class ReportError(MlebenchError):
    """The files cannot be read, or cannot give the number that was asked for."""


class IncompleteRunError(ReportError):
    """Some planned attempts have no result."""


@dataclass(frozen=True)
class CompetitionFacts:
    """What a report needs to know of a competition, which may be outside the catalog."""

    id: str
    complexity: str = "custom"
    category: str = "Unknown"
    year: int | None = None
    leaderboard: Leaderboard | None = None

    @classmethod
    def named(cls, competition_id: str, **facts: Any) -> "CompetitionFacts":
        """A built-in one, or else from `facts`. A report never depends on which plug-ins are installed."""
        known = builtin.find(competition_id)
        if known:
            return cls(known.id, known.complexity, known.category, known.ended, known.leaderboard)
        return cls(competition_id, **facts)

    def has_hiding(self, edition: str) -> bool:
        """Whether it is a built-in one with a leak that can be hidden."""
        known = builtin.find(self.id)
        return bool(known and known.in_edition(edition).hiding)

    def place(self, score: float | None) -> Placement:
        return self.leaderboard.place(score) if self.leaderboard else Placement()

    def medal(self, score: float | None) -> str | None:
        return medal_won(vars(self._thresholds.place(score))) if self._thresholds else None

    @cached_property
    def _thresholds(self) -> Leaderboard | None:
        """Finding the percentile is most of the work of placing a score, and a page places every snapshot and node."""
        return self.leaderboard and replace(self.leaderboard, percentiles=())

    @property
    def suite(self) -> str:
        """`benchmark`, `dev`, `practice` or `custom`. No rate spans two suites."""
        return "benchmark" if self.complexity in COMPLEXITIES else self.complexity


class Moment(NamedTuple):
    """A snapshot in a tenth of the record's memory: what had been spent, and how the submission then stood."""

    seconds: float
    tokens: float
    usd: float
    status: str
    """`error` where the snapshot was never graded."""
    score: float | None


class Transcript(NamedTuple):
    """Where a log has an attempt's sample."""

    log: Path | str
    epoch: int
    """The logs of one attempt can differ in it, since each job of a study has only epoch 1."""


class Repricing(NamedTuple):
    """A snapshot or a node holds no tokens by model, so it gets its share of the attempt's new cost."""

    axis: str
    """What the share is of: `usd` as it was recorded, or else `tokens`."""
    rate: float

    def usd(self, spent: "Moment | Spent") -> float:
        return self.rate * (getattr(spent, self.axis) or 0)


class Details(Protocol):
    """The large parts of an attempt, which a log keeps packed until they are asked for."""

    def whole_record(self) -> "AttemptRecord | None":
        """With its snapshots and nodes. `None` if the attempt was never scored."""

    def has_nodes(self) -> bool: ...

    def nodes(self) -> "list[SearchNode]": ...

    def node_scores(self) -> list[float | None]:
        """Test scores of the nodes, with the lowest and the highest among them."""

    def score_pairs(self) -> "list[ScorePair]":
        """Validation and test scores of the nodes that worked and have both, in the order of their numbers."""

    def audits(self) -> "Mapping[str, Audit]":
        """By name, with their findings."""


@dataclass(frozen=True)
class Outcome:
    """One planned attempt, and what came of it."""

    competition: CompetitionFacts
    source: Path | str | None
    """The file that it was read from; text for a URL."""
    status: str = "missing"
    score: float | None = None
    placement: Placement = field(default_factory=Placement)
    error: str | None = None
    seed: int = 1
    """`first_seed` + `epoch` − 1, unless the run has that seed twice."""
    epoch: int = 1
    thresholds: Leaderboard | None = None
    """Those that it was graded by, which a later release may have changed."""
    graded_at: str | None = None
    """When that was. Only a record says so."""
    record: "AttemptRecord | None" = None
    """Without its snapshots, which are in `history`. `None` for a missing attempt or one from a grading report."""
    history: tuple[Moment, ...] = ()
    conditions: Mapping[str, str] = field(default_factory=dict)
    details: Details | None = None
    """Given wherever `record` is."""
    verdicts: Mapping[str, str] = field(default_factory=dict)
    """Of each audit that has seen it."""
    earlier_draws: "tuple[Draw, ...]" = ()
    """Those that the user set aside, oldest first. A gap that waits for its new draw has them too, and no record."""
    resumptions: int = 0
    repricing: Repricing | None = None
    """Where it was priced anew. `record` and `history` have the new cost already, and `details` have not."""
    unknown_tiers: bool = False
    """It was priced anew by tiers, and its record does not show which tier some of its requests were in."""
    transcripts: tuple[Transcript, ...] = ()
    """The logs that hold its turns, oldest first. A resumed attempt has some in each."""
    store: "AttemptStore | None" = field(default=None, compare=False)
    """Where the store has it or would have it, if it is from a log or a plan."""

    @property
    def is_gap(self) -> bool:
        """A fault of ours or of the machine, or an attempt that never ended: it says nothing about the agent."""
        return self.status in ("error", "missing")

    @property
    def leak_open(self) -> bool:
        """Whether the agent had a way to the answers that is hidden by default."""
        return self.conditions.get(LEAK) == OPEN

    @property
    def medal(self) -> str | None:
        return None if self.is_gap else medal_won(vars(self.placement))

    def value(self, measure: str) -> float:
        """From 0 to 100. A gap counts as a failure, so runs with gaps must be refused unless the user pads them."""
        value = earned(self.status, vars(self.placement))[measure]
        return float(value) if measure == "percentile" else value * 100.0


@dataclass(frozen=True)
class Run:
    label: str
    model: str | None
    scaffold: str | None
    settings: Mapping[str, str]
    grid: Mapping[str, tuple[Outcome, ...]]
    """For each competition, one outcome for each seed."""
    notes: tuple[str, ...] = ()
    cut_at: str | None = None
    """The budget at which the outcomes stand, where that is not the end of each attempt."""
    familiarity: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """From the `familiarity` logs that came with it: for each model, the value of each competition."""
    published: bool = False
    """An entry of the public leaderboard, set beside the user's runs."""
    planned: "tuple[PlannedRun, ...]" = ()
    """The runs of studies' plans that its launches belong to, whole even where `grid` has only a part of them."""
    export_id: str = ""
    """Its experiment in an export. It is made from the settings as they were given, secrets included."""
    scrubber: Scrubber = field(default_factory=Scrubber, compare=False)
    """Knows its secrets, for what a writer takes from `planned`, a log or the store. The rest is scrubbed already."""

    def __iter__(self) -> Iterator[Outcome]:
        return (outcome for seeds in self.grid.values() for outcome in seeds)

    @property
    def seeds(self) -> int:
        return len(next(iter(self.grid.values())))

    @property
    def seed_numbers(self) -> list[int]:
        return [outcome.seed for outcome in next(iter(self.grid.values()))]

    @property
    def competitions(self) -> list[CompetitionFacts]:
        return [seeds[0].competition for seeds in self.grid.values()]

    @property
    def suite(self) -> str:
        return self.competitions[0].suite

    @property
    def edition(self) -> str:
        return self.settings.get(EDITION, "default")

    @property
    def gaps(self) -> list[Outcome]:
        return [outcome for outcome in self if outcome.is_gap]

    @property
    def open_leaks(self) -> list[str]:
        """The competitions in which an attempt's leak was open."""
        return sorted({outcome.competition.id for outcome in self if outcome.leak_open})

    @property
    def scope(self) -> str:
        """Which competitions the run covers, in a few words."""
        ids = set(self.grid)
        splits = {name: set(catalog.split(name)) for name in catalog.SPLITS}
        for name, members in splits.items():
            if ids == members:
                return f"{name} ({len(ids)})"
        for name, members in splits.items():
            if ids < members:
                return f"subset of {name} ({len(ids)} of {len(members)})"
        return f"custom ({len(ids)})"

    def only(self, ids: Collection[str]) -> "Run":
        return replace(self, grid={name: seeds for name, seeds in self.grid.items() if name in ids})

    def values(self, measure: str = "any_medal") -> np.ndarray:
        """Competitions × seeds, from 0 to 100."""
        return np.array([[outcome.value(measure) for outcome in seeds] for seeds in self.grid.values()])

    def has(self, measure: str) -> bool:
        """Medal tables that are only thresholds give no percentile."""
        return measure != "percentile" or all(
            outcome.placement.percentile is not None for outcome in self if outcome.score is not None
        )
