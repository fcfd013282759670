"""Opening private competitions that were made in an earlier format.

In format 1, the seed alone drew and ordered the rows, and twins of test rows stayed in the train part.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from mlebench_inspect.competitions.definition import Competition, Hiding, KnownIssue
from mlebench_inspect.competitions.hiding import SHUFFLED, Shuffle
from mlebench_inspect.data.revision import Revision

_TEST_TABLE = "public/test.csv"
_NUMBERED_FILE = re.compile(r"test(_\d+)?/\d+(\.\w+)?")


def _move_rows(revision: Revision, old_ids: Mapping[str, str]) -> None:
    """A row's files are numbered by its place, so they are renamed too."""
    table = revision.table(_TEST_TABLE)
    id_column = table.columns[0]
    moved = table.set_index(id_column).loc[table[id_column].map(old_ids)].set_index(table[id_column]).reset_index()
    files = set(revision.names("public/test"))
    for column in moved.columns[1:]:
        if all(_NUMBERED_FILE.fullmatch(cell) and f"public/{cell}" in files for cell in moved[column]):
            names = {old: str(PurePosixPath(old).with_stem(str(row))) for row, old in enumerate(moved[column], 1)}
            revision.rename_all({f"public/{old}": [f"public/{new}"] for old, new in names.items()})
            moved[column] = moved[column].map(names)
    revision.out.table(_TEST_TABLE, moved)


def migrated(competition: Competition, folder_format: int, made_with: Mapping[str, Any]) -> Competition:
    """The competition with the leak of its folder's format declared, and hidden from agents."""
    if folder_format != 1 or made_with.get("split") == "time":  # That split's order is the order of time.
        return competition
    text = "If the table was sorted by its target, the seed and the rows' order give the answers."
    issues = [*competition.known_issues, KnownIssue("label leak", text, hidden=True)]
    return replace(competition, known_issues=issues, hiding=Hiding(SHUFFLED, [Shuffle(others=_move_rows)]))
