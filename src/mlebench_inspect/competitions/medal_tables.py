"""Medal tables as files."""

import json
import math
import os
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from mlebench_inspect._util.atomic import write_atomically
from mlebench_inspect._util.reading import read_text
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.grading.medals import Leaderboard

MEDAL_TABLE_FORMAT = 1


def read_medal_table(path: str | os.PathLike[str]) -> Leaderboard:
    """The medal table in a file.

    Args:
        path: A JSON file that `mlebench medal-table` wrote.
    """
    try:
        fields = dict(json.loads(read_text(Path(path))))
        if (version := fields.pop("format")) > MEDAL_TABLE_FORMAT:
            raise MlebenchError(f"{path} is in format {version}. Upgrade mlebench_inspect to read it.")
        check_thresholds(board := leaderboard_from_json(fields))
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise MlebenchError(f"{path} is not a medal table ({error}). `mlebench medal-table` writes one.") from error
    return board


def write_medal_table(path: Path, board: Leaderboard) -> None:
    write_atomically(path, json.dumps({"format": MEDAL_TABLE_FORMAT, **asdict(board)}) + "\n")


def leaderboard_from_json(fields: Mapping[str, Any]) -> Leaderboard:
    board = Leaderboard(**fields)
    return replace(board, percentiles=tuple(board.percentiles))


def check_thresholds(board: Leaderboard) -> None:
    """Raise `ValueError` unless the thresholds are finite, and ordered from gold to the median."""
    thresholds = [board.gold, board.silver, board.bronze, board.median]
    if not all(map(math.isfinite, thresholds)) or thresholds != sorted(thresholds, reverse=not board.lower_is_better):
        direction = "rise, since lower" if board.lower_is_better else "fall, since higher"
        raise ValueError(f"from gold through silver and bronze to the median, thresholds must {direction} is better")
