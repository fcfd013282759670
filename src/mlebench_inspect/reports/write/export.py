"""Runs as the run groups that the reference's tools read.

### The layout of run groups

```text
runs/
  run_group_experiments.csv              experiment_id,run_group
  <experiment>_seed-001/
    <experiment>_seed-001_grading_report.json
    submission.jsonl                     competition_id and an absolute submission_path
    <competition>/submission/submission.csv
    <competition>/code/                  the code folder at the end
```

In the folder of `export --out`, each run is an experiment, and each seed a run group, numbered from 1. Groups of other
runs stay. The grading reports also carry the run's edition and settings, and each attempt's earlier draws and
resumptions. A padded gap keeps the status `error`.
"""

import csv
import io
import json
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from mlebench_inspect._util.atomic import write_atomically
from mlebench_inspect._util.scrubbing import Scrubber, has_removal
from mlebench_inspect.benchmark.batch import grading_report
from mlebench_inspect.grading.medals import MEDALS
from mlebench_inspect.reports.read.archives import stays_inside
from mlebench_inspect.reports.read.grading_reports import EXPORT_FORMAT, INDEX, OUR_KEY, read_index
from mlebench_inspect.reports.runs.run import MEASURES, Outcome, ReportError, Run


def export(
    runs: Sequence[Run], out: Path, *, submissions: bool = True, overwrite: bool = False
) -> dict[str, list[Path]]:
    """Write a folder for each seed of each run, and add them to the index. Returns the folders by experiment."""
    require_logs(runs)
    out = out.absolute()
    index = read_index(out / INDEX) if (out / INDEX).exists() else []
    experiments = {run.export_id: run for run in runs}
    groups = {
        name: [out / f"{name}_seed-{seed + 1:03}" for seed in range(run.seeds)] for name, run in experiments.items()
    }
    earlier = [folder for name in experiments for folder in sorted(out.glob(f"{name}_seed-[0-9][0-9][0-9]"))]
    if earlier and not overwrite:
        raise ReportError(f"{earlier[0]} exists. Pass --overwrite to replace that run's groups, or give another --out.")
    out.mkdir(parents=True, exist_ok=True)
    # Nothing is touched until every group is whole.
    with tempfile.TemporaryDirectory(dir=out, prefix=".export-") as staging:
        for name, run in experiments.items():
            for seed, folder in enumerate(groups[name]):
                outcomes = [seeds[seed] for seeds in run.grid.values()]
                _write_group(run, outcomes, Path(staging, folder.name), folder, submissions)
        for folder in earlier:
            shutil.move(folder, Path(staging, f"replaced-{folder.name}"))
        for folders in groups.values():
            for folder in folders:
                Path(staging, folder.name).rename(folder)
    removed = {folder.name for folder in earlier if not folder.exists()}
    rows = [(name, group) for name, group in index if group not in removed]
    rows += [(name, folder.name) for name, folders in groups.items() for folder in folders]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([("experiment_id", "run_group"), *dict.fromkeys(rows)])
    write_atomically(out / INDEX, text.getvalue())
    return groups


def require_logs(runs: Sequence[Run]) -> None:
    for run in runs:
        if not run.scaffold or "bundle" in run.settings:
            origin = "a bundle" if run.scaffold else "grading reports"
            raise ReportError(f"{run.label} comes from {origin}, and only Inspect logs can be exported.")


def _write_group(run: Run, outcomes: Sequence[Outcome], staged: Path, final: Path, submissions: bool) -> None:
    entries = []
    lines = []
    for outcome in outcomes:
        name = outcome.competition.id
        relative = Path(re.sub(r"[^\w-]", "_", name), "submission", "submission.csv")
        kept = False
        if submissions:
            kept = _extract(outcome, staged / relative, staged / relative.parts[0] / "code", run.scrubber)
        entries.append(_entry(outcome, str(Path(final.name, relative)) if kept else None))
        # The reference grades a path with no file as no submission, and would pass over a line that is absent.
        lines.append({"competition_id": name, "submission_path": str(final / relative)})
    ours = {
        "format": EXPORT_FORMAT,
        "run": " + ".join(filter(None, (run.model, run.scaffold))) + " (exported)",
        "settings": _settings(run),
        "conditions": {outcome.competition.id: outcome.conditions for outcome in outcomes},
        "earlier_draws": {
            outcome.competition.id: [draw.model_dump(mode="json") for draw in outcome.earlier_draws]
            for outcome in outcomes
            if outcome.earlier_draws
        },
        "resumptions": {outcome.competition.id: outcome.resumptions for outcome in outcomes if outcome.resumptions},
    }
    report = grading_report(entries, run.edition) | {OUR_KEY: ours}
    write_atomically(staged / f"{final.name}_grading_report.json", json.dumps(report, indent=4) + "\n")
    if submissions:
        write_atomically(staged / "submission.jsonl", "".join(json.dumps(line) + "\n" for line in lines))


def _settings(run: Run) -> Mapping[str, str]:
    """Runs that differ only in a secret must not be pooled when their exports are read."""
    if has_removal(run.settings):
        return {**run.settings, "export": run.export_id.rpartition("-")[2]}
    return run.settings


def _extract(outcome: Outcome, submission: Path, code: Path, scrubber: Scrubber) -> bool:
    """Write out the attempt's code and its graded file. Returns whether there is such a file."""
    from mlebench_inspect.attempts.store import Artifacts

    record = outcome.record
    if outcome.is_gap or not record:
        return False
    artifacts = Artifacts.find(outcome.source, record.artifacts)
    files = artifacts.read_folder(record.code) if record.code else {}
    for name, content in files.items():
        if stays_inside(name):
            (code / name).parent.mkdir(parents=True, exist_ok=True)
            (code / name).write_bytes(scrubber.code(content))
    if not record.submission:
        return False
    artifacts.extract(record.submission, submission)
    return True


def _entry(outcome: Outcome, path: str | None) -> dict[str, Any]:
    """A gap is a failure to the reference's tools, and keeps the status `error` for ours."""
    board = outcome.competition.leaderboard
    graded_by = outcome.thresholds or board
    return {
        "competition_id": outcome.competition.id,
        "score": None if outcome.is_gap else outcome.score,
        **{f"{name}_threshold": getattr(graded_by, name) if graded_by else None for name in (*MEDALS, "median")},
        **{measure: bool(outcome.value(measure)) for measure in MEASURES if measure != "percentile"},
        "is_lower_better": bool(board and board.lower_is_better),
        "created_at": outcome.graded_at or datetime.now().isoformat(),
        "submission_path": str(path),
        "error": outcome.error,
        "percentile": None if outcome.is_gap else outcome.placement.percentile,
        "status": "error" if outcome.is_gap else outcome.status,
    }
