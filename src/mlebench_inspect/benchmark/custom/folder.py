"""A private competition's folder: `competition.json` beside `prepared/`. The folder's name is the competition's id.

### A private competition's folder

`competition.json` (format 2) holds the task, the medal table and the settings. `prepared/` is laid out as for any
competition, and only `prepared/public` enters the sandbox.

A folder in format 1 still opens. Its rows were drawn by the seed alone and its copies were not separated, so make it
again with `mlebench new` if its table was sorted by the target or holds copies. Until then, agents get its test rows
shuffled among their ids, unless it was split by time. That hides their order, but not which rows were drawn.
"""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from mlebench_inspect._util.atomic import write_atomically
from mlebench_inspect._util.reading import read_text
from mlebench_inspect.benchmark.custom.goals import CELLS, GOALS, Form
from mlebench_inspect.benchmark.custom.migrations import migrated
from mlebench_inspect.competitions.definition import Competition, Generated, KnownIssue
from mlebench_inspect.competitions.medal_tables import check_thresholds, leaderboard_from_json
from mlebench_inspect.data.output import Output
from mlebench_inspect.errors import DamagedDataError
from mlebench_inspect.grading.rules import Rows

FOLDER_FORMAT = 2
DEFINITION = "competition.json"
ANSWERS, SAMPLE = "private/answers.csv", "public/sample_submission.csv"


@dataclass(frozen=True)
class Definition:
    """The content of a private competition's `competition.json`."""

    title: str
    category: str
    brief: str
    metric: str
    form: Form
    id_column: str
    targets: list[str]
    """The columns of a submission after the id."""
    leaderboard: dict[str, Any]
    leaks: list[str] = field(default_factory=list)
    made_with: dict[str, Any] = field(default_factory=dict)
    """The settings of `mlebench new`, for the record."""
    format: int = FOLDER_FORMAT

    def write(self, folder: Path) -> None:
        """Write `competition.json` into `folder`."""
        write_atomically(folder / DEFINITION, json.dumps(asdict(self), indent=2, ensure_ascii=False) + "\n")

    def competition(self, competition_id: str) -> Competition:
        """The competition that this defines, under the given id."""

        def cannot_prepare(_out: Output) -> None:
            raise DamagedDataError(
                f"The data of {competition_id} is missing or damaged, and only your own table can bring it back. "
                f"Restore the folder, or run `mlebench new` again with the settings in its {DEFINITION}."
            )

        as_defined = Competition(
            id=competition_id,
            title=self.title,
            category=self.category,
            complexity="custom",
            answers=ANSWERS,
            sample_submission=SAMPLE,
            brief=self.brief,
            prepare=Generated(cannot_prepare),
            submission=Rows(self.id_column, self.targets, CELLS[self.form]),
            metric=GOALS[self.metric].metric,
            leaderboard=leaderboard_from_json(self.leaderboard),
            known_issues=[KnownIssue("label leak", text) for text in self.leaks],
        )
        return migrated(as_defined, self.format, self.made_with)


def is_custom(folder: Path) -> bool:
    """Whether the folder holds a private competition."""
    return (folder / DEFINITION).is_file()


def load(folder: Path) -> Competition:
    """The private competition in `folder`. Raises if its definition is not valid, or is in a newer format."""
    path = folder / DEFINITION
    try:
        fields = json.loads(read_text(path, error=DamagedDataError))
        if fields["format"] > FOLDER_FORMAT:
            raise DamagedDataError(f"{path} is in format {fields['format']}. Upgrade mlebench_inspect to read it.")
        competition = Definition(**fields).competition(folder.name)
        check_thresholds(competition.leaderboard)
        return competition
    except (ValueError, TypeError, KeyError) as error:
        raise DamagedDataError(f"{path} is damaged ({error}). Restore it, or run `mlebench new` again.") from error
