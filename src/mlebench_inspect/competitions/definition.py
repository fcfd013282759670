"""What a competition module declares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from mlebench_inspect.data.download import Download
from mlebench_inspect.data.output import Output
from mlebench_inspect.grading.metrics import Metric
from mlebench_inspect.grading.rules import Rules

FaultKind = Literal["label leak", "public labels", "metric differs", "saturated leaderboard", "broken task", "split"]


@dataclass(frozen=True)
class Fault:
    """A known flaw of the benchmark's version of a competition.

    `label leak`: the answers follow from the prepared files or from the recipe. `public labels`: they can be looked up.
    `metric differs`: from Kaggle's. `broken task`: the data or the answers contradict the description.
    `split`: the test part is easier, harder or noisier than the one that the leaderboard was scored on.
    """

    kind: FaultKind
    text: str
    mended: bool = False
    """Whether the sealed edition is free of it."""

    @property
    def leak(self) -> bool:
        return self.kind in ("label leak", "public labels")


@dataclass(frozen=True)
class Generated:
    """In place of a preparer, for a competition that has no download."""

    write: Callable[[Output], None]


@dataclass(frozen=True, kw_only=True)
class Competition:
    id: str
    brief: str
    """The task, the files and the cells of a submission, in our words. Agents read it where there is no description."""
    prepare: Callable[[Download, Output], None] | Generated
    submission: Rules
    metric: Metric
    faults: Sequence[Fault] = ()
    extra_downloads: Mapping[str, str] = field(default_factory=dict)
    """Members that the preparer reads and Kaggle's zip lacks, each with the URL that it is fetched from."""
    version: int = 1
    """Rises whenever prepared files or scores change."""
