"""Telling a submission that was graded again from a further seed."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel

from mlebench_inspect._util.text import counted
from mlebench_inspect.reports.runs.run import Outcome


class GradedFile(BaseModel, frozen=True):
    """What our grading reports keep of a submission. The reference's have only its path as it was given."""

    path: str
    checksum: str | None = None
    modified: int | None = None


@dataclass
class Graded:
    """One entry of a grading report."""

    outcome: Outcome
    given_path: str | None
    file: GradedFile | None
    is_repeat: bool = False

    def has_path_of(self, other: "Graded") -> bool:
        if self.file and other.file:
            return self.file.path == other.file.path
        return self.given_path == other.given_path

    def agrees_with(self, other: "Graded") -> bool:
        """Whether nothing shows that the two are of different files."""
        if not self.has_path_of(other):
            return False
        if self.file and other.file:
            return self.file.checksum == other.file.checksum
        if self.outcome.is_gap or other.outcome.is_gap:
            return True
        return (self.outcome.status, self.outcome.score) == (other.outcome.status, other.outcome.score)

    def is_untouched_since(self, other: "Graded") -> bool:
        return bool(self.file and self.file.modified) and self.file == other.file


@dataclass
class GradedList:
    """One grading report."""

    source: Path
    digest: bytes
    entries: list[Graded]

    @cached_property
    def paths(self) -> set[str]:
        given = {each.given_path for each in self.entries if each.given_path}
        return given | {each.file.path for each in self.entries if each.file}

    @cached_property
    def by_competition(self) -> dict[object, list[Graded]]:
        """A file that was graded under another version of its competition belongs to another run."""
        grouped: dict[object, list[Graded]] = defaultdict(list)
        for entry in self.entries:
            grouped[entry.outcome.competition.id, frozenset(entry.outcome.conditions.items())].append(entry)
        return dict(grouped)


def mark_repeats(reports: Sequence[GradedList]) -> list[str]:
    """Set `is_repeat` where an entry grades an earlier one's submission again, and give that one the later result.

    Args:
        reports: Those of one run, oldest first.

    Returns:
        A note for each report that has repeats.
    """
    notes = []
    for number, report in enumerate(reports):
        _mark_listed_twice(report)
        for earlier in reports[:number]:
            if earlier.digest == report.digest or _is_same_list(earlier, report):
                _mark(earlier, report, Graded.agrees_with)
            elif not earlier.paths.isdisjoint(report.paths):
                _mark(earlier, report, Graded.is_untouched_since)
        repeats = sum(each.is_repeat for each in report.entries)
        if repeats:
            notes.append(f"{report.source} grades {counted(repeats, 'submission')} again. Each counts once.")
    return notes


def _mark_listed_twice(report: GradedList) -> None:
    for entries in report.by_competition.values():
        seen = set()
        for entry in entries:
            entry.is_repeat = entry.file is not None and entry.file in seen
            seen.add(entry.file)


def _is_same_list(earlier: GradedList, later: GradedList) -> bool:
    """Whether they agree on the paths that they share. Seeds that are written to the same paths in turn do not."""
    if earlier.paths.isdisjoint(later.paths):
        return False
    shares_any = False
    for competition, entries in later.by_competition.items():
        for entry in entries:
            there = [each for each in earlier.by_competition.get(competition, ()) if entry.has_path_of(each)]
            if entry.given_path and there:
                if not any(map(entry.agrees_with, there)):
                    return False
                shares_any = True
    return shares_any


def _mark(earlier: GradedList, later: GradedList, is_same: Callable[[Graded, Graded], bool]) -> None:
    for competition, entries in later.by_competition.items():
        for first in earlier.by_competition.get(competition, ()):
            again = next((each for each in entries if not each.is_repeat and is_same(each, first)), None)
            if again and not first.is_repeat:
                again.is_repeat = True
                if not again.outcome.is_gap:
                    first.outcome = again.outcome
