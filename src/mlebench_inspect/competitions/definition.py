"""What a competition declares."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Literal

from mlebench_inspect._version import Package
from mlebench_inspect.competitions.hiding import Shuffle, Step
from mlebench_inspect.data.download import Download
from mlebench_inspect.data.layout import Layout
from mlebench_inspect.data.output import Output
from mlebench_inspect.data.revision import Revision
from mlebench_inspect.grading.medals import Leaderboard
from mlebench_inspect.grading.metrics import Metric
from mlebench_inspect.grading.rules import Rules

if TYPE_CHECKING:
    import pandas as pd

IssueKind = Literal["label leak", "public labels", "metric differs", "saturated leaderboard", "broken task", "split"]
Complexity = Literal["low", "medium", "high", "dev", "practice", "custom", "plugin"]

NO_LEADERBOARD = Leaderboard(math.nan, math.nan, math.nan, math.nan, lower_is_better=False, source="given")


@dataclass(frozen=True)
class KnownIssue:
    """A known flaw of a competition as it is prepared and scored here.

    Attributes:
        kind: `label leak`: the answers follow from the prepared files or from the recipe.
            `public labels`: they can be looked up. `metric differs`: from Kaggle's.
            `saturated leaderboard`: the medals say little. `broken task`: the data contradict the description.
            `split`: the test part is easier, harder or noisier than the one that the leaderboard was scored on.
        text: The flaw, in a sentence or two.
        fixed_when_sealed: Whether the sealed edition is free of it.
        source: The address of a page that shows it, such as that of the data set that has the labels.
        hidden: Whether the competition's `hiding` keeps it from agents.
        fails: The searches of `check_competition` that it is known to fail, and which are then left out unless it is
            `hidden`: `order reveals nothing` or `answers are not in training`.
    """

    kind: IssueKind
    text: str
    fixed_when_sealed: bool = False
    source: str | None = None
    hidden: bool = False
    fails: Sequence[str] = ()

    @property
    def leak(self) -> bool:
        """Whether an agent could get at the answers."""
        return self.kind in ("label leak", "public labels")


SORTED_SOURCE = KnownIssue(
    "label leak",
    "The public seed splits a list that is sorted by label, and the test items keep the order of the draw.",
    hidden=True,
)


@dataclass(frozen=True)
class Generated:
    """Takes the place of a preparer in a competition that has no download."""

    write: Callable[[Output], None]
    """Makes all the files."""


@dataclass(frozen=True)
class Hiding:
    """How a sandbox's copy of the public folder differs from it. The task, the metric and the answers stay the same.

    Attributes:
        summary: What changes, in a sentence.
        steps: Each is a function of a `Revision` that rewrites, renames or drops public files. The others are shared.
            A step reads the prepared files, not what an earlier step wrote, so change a file in one step only.
        share: The size of the rewritten and renamed files, as a share of the download's. It is an estimate for `plan`.
        version: Raise it whenever the copy changes. Results of two versions are not pooled.
    """

    summary: str
    steps: Sequence[Step]
    _: KW_ONLY
    share: float = 0.0
    version: int = 1

    @property
    def shuffle(self) -> Shuffle | None:
        """The step after which an id names another item than in the reference, if there is one."""
        return next((step for step in self.steps if isinstance(step, Shuffle)), None)

    def apply(self, revision: Revision) -> None:
        """Take each step.

        Args:
            revision: Reads the prepared files, and writes the copy.
        """
        for step in self.steps:
            step(revision)


@dataclass(frozen=True)
class Seal:
    """How a competition's sealed edition differs from its default one.

    It is for a fault of the task or the metric. It applies only with `edition=sealed`, so it closes no leak in a
    default run.

    Attributes:
        summary: What changes, in a sentence.
        revise: Rewrites, renames or drops files of the default edition. The other files are shared.
        brief: Replaces the competition's brief.
        submission: Replaces its rules.
        metric: Replaces its metric.
        needs_download: Whether `revise` reads Kaggle's zip, as `Revision.download`.
        needs_secret: Whether `revise` calls `Revision.secret_order`.
        hides: Whether the sealed files have none of the leaks that the competition's `hiding` closes.
            Otherwise the hiding is applied on top of them.
        version: Raise it whenever the sealed files or scores change. Results of two versions are never pooled.
        files_version: Raise it too when the files change. Folders that were sealed before are then sealed again.
        earlier: The seals of lower versions that have the same files. An attempt that ran under one is graded by it.
    """

    summary: str
    revise: Callable[[Revision], None] | None = None
    _: KW_ONLY
    brief: str | None = None
    submission: Rules | None = None
    metric: Metric | None = None
    needs_download: bool = False
    needs_secret: bool = False
    hides: bool = False
    version: int = 1
    files_version: int = 1
    earlier: Sequence["Seal"] = ()


@dataclass(frozen=True, kw_only=True)
class Competition:
    """All that is true of one competition: its data, its rules, its metric, its medals and its flaws.

    Attributes:
        id: Its name in commands, folders and logs.
        title: The heading of its description. Defaults to the id.
        category: The kind of task, such as `Tabular` or `Image Classification`. Reports group by it.
        brief: The task, the files and the cells of a submission. Agents read it where there is no description,
            followed by a list of the files, the metric's name and the submission's columns.
        prepare: Turns Kaggle's download into `public/` and `private/`.
        submission: Checks a submission against the answers, and gives the metric's arguments. It does all validation,
            and agents read its messages.
        metric: Scores a valid submission.
        leaderboard: The medal table, which also says whether lower scores are better. It comes from
            `read_medal_table`, or is `Leaderboard(gold, silver, bronze, median, lower_is_better, source="given")`.
        known_issues: Its flaws. Reports give a second rate without the competitions that leak.
        hiding: How the known ways to the answers are kept out of the sandbox.
        seal: What the sealed edition changes. Without one, the two editions are the same.
        version: Raise it whenever prepared files or scores change. Results of two versions are never pooled, and data
            of another version must be prepared again.
        perfect_submission: For `check_competition`, where the answers are no valid submission and the preparer writes
            no `private/gold_submission.csv`. Takes the answers as a table of text, and gives the best submission.
        answers: Where the preparer writes them, in the prepared folder.
        sample_submission: Likewise.
        kaggle_id: The competition's name in Kaggle's addresses. Defaults to the id.
        extra_downloads: Members that the preparer reads and Kaggle's zip lacks, each with its URL.
        size_gb: The size of the download.
        ended: The year in which Kaggle's competition ended.
        download_md5: The MD5 that Kaggle's zip must have.
        prepared_md5: The MD5s that prepared files must have, by path in the prepared folder.
        complexity: `low`, `medium` or `high` in the benchmark; `dev`, `practice`, `custom` or `plugin` outside it.
            This and the remaining fields are for the built-in competitions, or are set when a plug-in is loaded.
        system_card: Whether OpenAI's system cards report it.
        document_sha256: Checksums of the descriptions and the notebook list in the reference's repository.
        layout: What a folder that the reference prepared must hold.
        package: The plug-in that registered it.
    """

    id: str
    title: str = ""
    category: str = "Unknown"
    brief: str
    prepare: Callable[[Download, Output], None] | Generated
    submission: Rules
    metric: Metric
    leaderboard: Leaderboard = NO_LEADERBOARD
    known_issues: Sequence[KnownIssue] = ()
    hiding: Hiding | None = None
    seal: Seal | None = None
    version: int = 1

    perfect_submission: "Callable[[pd.DataFrame], pd.DataFrame] | None" = None
    answers: str = "private/answers.csv"
    sample_submission: str = "public/sample_submission.csv"
    kaggle_id: str = ""
    extra_downloads: Mapping[str, str] = field(default_factory=dict)
    size_gb: float | None = None
    ended: int | None = None
    download_md5: str | None = None
    prepared_md5: Mapping[str, str] = field(default_factory=dict)

    complexity: Complexity = "plugin"
    system_card: bool = False
    document_sha256: Mapping[str, str] = field(default_factory=dict)
    layout: Layout = field(default_factory=Layout)
    package: Package | None = None

    def __post_init__(self) -> None:
        for name in ("title", "kaggle_id"):
            object.__setattr__(self, name, getattr(self, name) or self.id)

    @property
    def from_kaggle(self) -> bool:
        """Whether it is prepared from a download."""
        return not isinstance(self.prepare, Generated)

    def leaks(self, hidden: bool) -> list[KnownIssue]:
        """The known ways to the answers that an agent has.

        Args:
            hidden: Whether the agent gets the copy that the `hiding` makes.
        """
        return [issue for issue in self.known_issues if issue.leak and not (hidden and issue.hidden)]

    def in_edition(self, edition: str, version: int | None = None) -> "Competition":
        """The competition as `edition` describes and scores it. Call it on the default edition.

        Args:
            edition: `default` or `sealed`.
            version: An earlier version to go back to. If the seal does not keep that one, the current one is given.
        """
        if edition != "sealed" or self.seal is None:
            return self
        seal = next((each for each in self.seal.earlier if self.version + each.version - 1 == version), self.seal)
        return replace(
            self,
            seal=seal,
            hiding=None if seal.hides else self.hiding,
            brief=seal.brief or self.brief,
            submission=seal.submission or self.submission,
            metric=seal.metric or self.metric,
            known_issues=[issue for issue in self.known_issues if not issue.fixed_when_sealed],
            version=self.version + seal.version - 1,
        )
