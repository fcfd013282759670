"""What a claimed row must say beside its rates. The records settle each of these, for `export` as for `check`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from mlebench_inspect._util.text import counted, listed
from mlebench_inspect.attempts.conditions import NOT_SET
from mlebench_inspect.attempts.record import AttemptRecord
from mlebench_inspect.reports.read.bundles.archive import BundledRun
from mlebench_inspect.reports.runs.run import Outcome
from mlebench_inspect.reports.runs.secrets import values_of
from mlebench_inspect.reports.runs.seeds import RENUMBERED
from mlebench_inspect.scorers.audits.verdicts import JUDGE_ROLE
from mlebench_inspect.studies.plan import NO_MODEL

CAVEATS = ("part", "other_models", "over_limit", "redrawn", "resumed")
PART, OTHER_MODELS, OVER_LIMIT, REDRAWN, RESUMED = CAVEATS

_CLOCK_SLACK = 60
_LONGEST_LAST_CALL = 10
"""As a multiple of an attempt's mean call. A limit on tokens or cost is passed by the call that reaches it."""


@dataclass(frozen=True)
class Part:
    """How much a bundle has of what was launched."""

    competitions: int
    all_competitions: int
    seeds: list[int]
    all_seeds: int
    has_first_seeds: bool
    moved_seeds: list[int]
    """Those that it leaves out, although it has an attempt that was launched as one of them."""

    @classmethod
    def of(cls, claim: BundledRun, outcomes: Sequence[Outcome]) -> "Part":
        """From the size of each record's launch, the study's plan, and what `export` was given."""
        records = [each.record for each in outcomes if each.record and each.record.conditions]
        whole = claim.launched or claim.plan
        names = {*claim.plan.competitions, *whole.competitions}
        spans = {range(record.first_seed, record.first_seed + record.planned_seeds) for record in records}
        for planned in claim.study:
            for addition in planned.additions:
                names.update(addition.competitions)
                spans.add(range(planned.settings.first_seed, planned.settings.first_seed + addition.seeds))
        seeds = sorted(claim.plan.seeds)
        moved = {record.own_seed for record in records} - set(seeds)
        longest = max(map(len, spans), default=0)
        if not keeps_own_seeds(claim, records):
            spans = set()
            moved = set()
        spans |= {range(seed, seed + 1) for seed in (*seeds, *whole.seeds)}
        return cls(
            competitions=len(claim.plan.competitions),
            all_competitions=max([len(names), *(record.planned_competitions for record in records)]),
            seeds=seeds,
            all_seeds=max(longest, _count(spans, max(span.stop for span in spans))),
            has_first_seeds=_count(spans, seeds[-1] + 1) == len(seeds),
            moved_seeds=sorted(moved),
        )

    @property
    def lacks_competitions(self) -> bool:
        return self.competitions < self.all_competitions

    @property
    def lacks_seeds(self) -> bool:
        return len(self.seeds) < self.all_seeds

    def __str__(self) -> str:
        """Empty for the whole."""
        words = []
        if self.lacks_competitions:
            words.append(f"{self.competitions} of {self.all_competitions} competitions")
        if self.lacks_seeds and self.has_first_seeds:
            words.append(f"first {len(self.seeds)} of {self.all_seeds} seeds")
        elif self.lacks_seeds:
            words.append(f"{len(self.seeds)} of {self.all_seeds} seeds, namely {_numbers(self.seeds)}")
        if self.moved_seeds:
            words.append(f"with attempts that were launched as seed {_numbers(self.moved_seeds)}")
        return ", ".join(words)


def caveats(claim: BundledRun, outcomes: Sequence[Outcome]) -> dict[str, str | int]:
    """The row's cells beside its rates. One that would be empty or 0 is absent."""
    results = [each.record for each in outcomes if each.record and not each.is_gap]
    found: dict[str, str | int] = {
        PART: str(Part.of(claim, outcomes)),
        OTHER_MODELS: ", ".join(sorted({name for record in results for name in _other_models(claim, record)})),
        OVER_LIMIT: sum(any(overspending(record)) for record in results),
        REDRAWN: sum(bool(each.earlier_draws) for each in outcomes),
        RESUMED: sum(bool(each.resumptions) for each in outcomes),
    }
    return {name: cell for name, cell in found.items() if cell}


def in_a_label(cells: dict[str, str | int]) -> str:
    """The caveats that change what a rate means, to stand beside the run's name."""
    words = []
    if PART in cells:
        words.append(str(cells[PART]))
    if OTHER_MODELS in cells:
        words.append(f"also calls {cells[OTHER_MODELS]}")
    if OVER_LIMIT in cells:
        words.append(f"{counted(int(cells[OVER_LIMIT]), 'attempt')} over the limit")
    return "; ".join(words)


def keeps_own_seeds(claim: BundledRun, records: Iterable[AttemptRecord]) -> bool:
    """Whether attempts stand at the seeds that their records name. Those of format 1 name only their epochs."""
    return RENUMBERED not in claim.notes and all(record.format > 1 for record in records)


def called_models(record: AttemptRecord) -> set[str]:
    return {name for name, _ in _calls(record)} | record.usage.by_model.keys()


def overspending(record: AttemptRecord) -> Iterator[str]:
    """What an attempt spent beyond its own limits, other than by the moment or the call that reached them."""
    if not record.conditions:
        return
    budget = record.conditions.budget
    spent = record.spent
    if budget.seconds and spent.seconds > budget.seconds + _CLOCK_SLACK:
        yield f"{spent.seconds:,.0f} of {budget.seconds:,.0f} seconds"
    if budget.steps and spent.steps and spent.steps > budget.steps:
        yield f"{spent.steps:,} of {budget.steps:,} steps"
    calls = max(record.usage.turns, 1)
    for unit, used, limit in (("tokens", spent.tokens, budget.tokens), ("USD", spent.usd, budget.usd)):
        if not limit or not used:
            continue
        allowed = limit * 1.001  # Costs are rounded.
        if record.ended_by in ("tokens", "cost"):
            allowed = limit + max(limit, _LONGEST_LAST_CALL * used / calls)
        if used > allowed:
            yield f"{used:,.10g} of {limit:,.10g} {unit}"


def _calls(record: AttemptRecord) -> Iterator[tuple[str, str | None]]:
    """Each model that an attempt called, with its role. The oldest records do not say."""
    for key in record.model_calls:
        with_role = re.fullmatch(r"(.*) \(([^()]*)\)", key)
        if not with_role:
            yield key, None
        elif with_role[2] != JUDGE_ROLE:
            yield with_role[1], with_role[2]


def _other_models(claim: BundledRun, record: AttemptRecord) -> set[str]:
    """Those that are neither the claimed model nor that of the role in which they were called."""
    claimed = set().union(*(_models_of(claim, role) for role in (None, *record.usage.by_role)))
    in_other_role = {name for name, role in _calls(record) if name not in _models_of(claim, role)}
    return in_other_role | (record.usage.by_model.keys() - claimed)


def _models_of(claim: BundledRun, role: str | None) -> set[str]:
    """The run's own model has every role that was given none."""
    models = set()
    for names in values_of(claim.settings.get(f"{role} model", NOT_SET)):
        models.update([claim.model or NO_MODEL] if names == NOT_SET else names.split(", "))
    return models


def _count(spans: set[range], stop: int) -> int:
    """How many seeds below `stop` the spans cover. A stranger's may be too long to list."""
    count = reached = 0
    for span in sorted(spans, key=lambda span: span.start):
        count += len(range(max(span.start, reached), min(span.stop, stop)))
        reached = max(reached, span.stop)
    return count


def _numbers(seeds: Sequence[int]) -> str:
    return listed([str(seed) for seed in seeds], most=12)
