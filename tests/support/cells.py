"""Small tables put straight through a competition's rules and metric."""

import csv
import tempfile
from pathlib import Path

import numpy as np

from mlebench_inspect.competitions.registry import competition
from mlebench_inspect.grading.tables import answers_file, submission_file


def checked(competition_id, answers, submission):
    """The metric's arguments. Each table maps a column's name to its cells."""
    with tempfile.TemporaryDirectory() as folder, np.errstate(all="ignore"):
        paths = Path(folder, "submission.csv"), Path(folder, "answers.csv")
        for path, table in zip(paths, (submission, answers), strict=True):
            with path.open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows([list(table), *zip(*table.values(), strict=True)])
        return competition(competition_id).submission(submission_file(paths[0]), answers_file(paths[1]))


def score(competition_id, answers, submission):
    """Not rounded."""
    with np.errstate(all="ignore"):
        return competition(competition_id).metric(*checked(competition_id, answers, submission))


def ids(count):
    return [f"row{number}" for number in range(count)]


def listed(groups):
    return " ".join(str(item) for group in groups for item in group)
