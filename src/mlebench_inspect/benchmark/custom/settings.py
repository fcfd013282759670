"""The choices that make a private competition. `mlebench new --help` explains each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

SplitKind = Literal["random", "stratified", "grouped", "time"]


@dataclass(frozen=True, kw_only=True)
class TableSettings:
    """The options of `mlebench new`."""

    source: str
    target: str
    metric: str
    positive: str | None = None
    id_column: str | None = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    file_columns: Sequence[str] = ()
    split: SplitKind = "random"
    by: str | None = None
    test_size: float = 0.2
    seed: int = 0
    thresholds: Sequence[float] | None = None
    leaderboard: str | None = None
    title: str | None = None
    description: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    time_format: str | None = None
    hf_config: str | None = None
    hf_split: str = "train"
