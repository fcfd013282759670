"""Lists of submissions, and grading reports in the reference's form.

### Grading reports

`mlebench grade` writes `<time>_grading_report.json` in the reference's form: the totals, and an entry for each file
under `competition_reports`. Each entry has three more fields: `status`, `error` and `percentile`. The report adds:

- `edition`, if it is not the default one;
- `competition_versions`, with each competition whose version is above 1, so that different metrics are not pooled;
- `graded_files`, with each file's full path, checksum and time, so that a file that is graded again is not taken for
  another seed.
"""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

from mlebench_inspect._util.atomic import write_atomically
from mlebench_inspect._util.reading import read_text
from mlebench_inspect.benchmark.catalog import find
from mlebench_inspect.competitions.registry import competition
from mlebench_inspect.data.manifest import record_file
from mlebench_inspect.grading.limits import MAX_SUBMISSION_BYTES

MAX_LIST_BYTES = 64 << 20
"""A list of submissions for `mlebench grade`."""

_TOTALS = {
    "total_runs_with_submissions": "submission_exists",
    "total_valid_submissions": "valid_submission",
    "total_medals": "any_medal",
    "total_gold_medals": "gold_medal",
    "total_silver_medals": "silver_medal",
    "total_bronze_medals": "bronze_medal",
    "total_above_median": "above_median",
}
_LINE_FORM = 'Each line must be like {"competition_id": "spaceship-titanic", "submission_path": "run/submission.csv"}.'


@dataclass(frozen=True)
class Listed:
    """A well-formed line of a list of submissions."""

    line: int
    competition_id: str
    path: Path | None


@dataclass(frozen=True)
class BadLine:
    """A line of a list of submissions that cannot be read."""

    line: int
    problem: str


def read_submission_list(path: Path) -> Iterator[Listed | BadLine]:
    """The entries of a JSON Lines file. A relative path is looked for from the working folder, then beside the list."""
    too_large = f"{path} is over {MAX_LIST_BYTES >> 20} MiB, too long for a list of submissions."
    for number, line in enumerate(read_text(path, MAX_LIST_BYTES, too_large).split("\n"), 1):
        if not line.strip():
            continue
        try:
            fields = json.loads(line)
        except (ValueError, RecursionError):
            yield BadLine(number, f"It is not JSON. {_LINE_FORM}")
            continue
        match fields:
            case {"competition_id": str(competition_id), "submission_path": str() | None as named}:
                yield Listed(number, competition_id.strip(), _resolve(named, path.parent))
            case _:
                yield BadLine(number, f"It lacks a `competition_id` or a `submission_path`. {_LINE_FORM}")


def _resolve(named: str | None, beside: Path) -> Path | None:
    if not named:
        return None
    path = Path(named).expanduser() if named.startswith("~/") else Path(named)
    return beside / path if not os.path.exists(path) and os.path.exists(beside / path) else path  # noqa: PTH110


def grading_report(reports: Sequence[Mapping[str, Any]], edition: str = "default") -> dict[str, Any]:
    """The reports with their totals, in the reference's form."""
    totals = {total: sum(bool(report[field]) for report in reports) for total, field in _TOTALS.items()}
    marked = {} if edition == "default" else {"edition": edition}
    return {"total_runs": len(reports), **totals, "competition_reports": list(reports), **marked}


def write_grading_report(reports: Sequence[Mapping[str, Any]], folder: Path, edition: str) -> Path:
    """Write `<time>_grading_report.json`, never over an earlier report."""
    names = set(filter(find, {report["competition_id"] for report in reports}))
    raised = {name: version for name in sorted(names) if (version := competition(name, edition).version) > 1}
    content = grading_report(reports, edition) | ({"competition_versions": raised} if raised else {})
    paths = filter(None, (report["submission_path"] for report in reports))
    content["graded_files"] = {path: _graded_file(Path(path)) for path in paths}
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H-%M-%S-GMT")
    file_names = (f"{now}{f'_{again}' if again > 1 else ''}_grading_report.json" for again in count(1))
    path = next(folder / name for name in file_names if not (folder / name).exists())
    write_atomically(path, json.dumps(content, indent=4) + "\n")
    return path


def _graded_file(path: Path) -> dict[str, Any]:
    found: dict[str, Any] = {"path": str(path)}
    with suppress(OSError, ValueError):  # Its report says what is wrong with the path.
        found["path"] = os.path.realpath(path)
        if path.is_file() and path.stat().st_size <= MAX_SUBMISSION_BYTES:
            found |= {"checksum": record_file(path).checksum, "modified": path.stat().st_mtime_ns}
    return found
