"""The facts about each competition, and the named splits."""

import difflib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from mlebench_inspect.errors import UnknownCompetitionError
from mlebench_inspect.grading.medals import Leaderboard

REFERENCE_REPOSITORY = "openai/mle-bench"
REFERENCE_COMMIT = "783b15af77404fbaffe7255b0c4a934b46153389"

SPLITS = ("lite", "medium", "high", "full", "dev", "system_card", "practice")
_SPLIT_ALIASES = {"low": "lite", "split75": "full", "systemcard": "system_card"}


@dataclass(frozen=True)
class Entry:
    id: str
    title: str
    complexity: str
    """`low`, `medium` or `high` in the benchmark; `dev`, `practice` or `custom` outside it."""
    category: str
    answers: str
    """Relative to the prepared folder, as `sample_submission` is."""
    sample_submission: str
    leaderboard: Leaderboard
    size_gb: float | None = None
    """Of the download; not published for the dev competitions."""
    ended: int | None = None
    system_card: bool = False
    download_md5: str | None = None
    prepared_md5: Mapping[str, str] = field(default_factory=dict)
    """The reference's checksums of the top-level tables, by path in the prepared folder."""
    document_sha256: Mapping[str, str] = field(default_factory=dict)
    """Checksums of the descriptions and the notebook list in the reference's repository."""

    @property
    def from_kaggle(self) -> bool:
        return self.leaderboard.source == "kaggle"

    @classmethod
    def from_json(cls, competition_id: str, facts: Mapping[str, Any]) -> "Entry":
        board = facts["leaderboard"]
        leaderboard = Leaderboard(**{**board, "percentiles": tuple(board.get("percentiles", ()))})
        return cls(**{**facts, "id": competition_id, "leaderboard": leaderboard})


@cache
def entries() -> Mapping[str, Entry]:
    """The 82 Kaggle competitions, then the practice ones."""
    tables = (json.loads(Path(__file__).with_name(name).read_bytes()) for name in ("catalog.json", "practice.json"))
    return {name: Entry.from_json(name, facts) for table in tables for name, facts in table.items()}


def entry(competition_id: str) -> Entry:
    try:
        return entries()[competition_id]
    except KeyError:
        hint = _suggestion(competition_id, entries())
        raise UnknownCompetitionError(
            f"There is no competition {competition_id!r}.{hint} `mlebench list` shows them all."
        ) from None


def split(name: str) -> list[str]:
    """The ids in a split. `all` is the 82 Kaggle competitions: `full` and `dev`."""
    canonical = _SPLIT_ALIASES.get(name, name)
    if canonical not in (*SPLITS, "all"):
        raise UnknownCompetitionError(
            f"There is no split {name!r}.{_suggestion(name, SPLITS)} The splits are {', '.join(SPLITS)} and all."
        )
    if canonical == "system_card":
        return [each.id for each in entries().values() if each.system_card]
    complexities = {
        "lite": ("low",),
        "full": ("low", "medium", "high"),
        "all": ("low", "medium", "high", "dev"),
    }.get(canonical, (canonical,))
    return [each.id for each in entries().values() if each.complexity in complexities]


def _suggestion(typed: str, names: Iterable[str]) -> str:
    by_lower = {name.lower(): name for name in names}
    containing = [name for name in by_lower if typed and typed.lower() in name]
    close = containing[:3] or difflib.get_close_matches(typed.lower(), by_lower, n=1)
    return f" Did you mean {' or '.join(by_lower[name] for name in close)}?" if close else ""
