"""Writing runs as a bundle.

### What a bundle holds

```text
bundle.json                        the format, and each run's claim: row, plan, settings, earlier draws and notes
treatments/<kind>-<fingerprint>/   the added instructions and files of any run
run-1/run-config.yaml              for `inspect eval --run-config`
run-1/<competition>/seed-1/
  attempt.json                     the record with its conditions, snapshots and nodes, and the audits' verdicts
  submission.csv                   the graded file, with the reference's ids
  code/                            the source files in the code folder at the end
```

A run of `mlebench run` also carries its study's plan, with the time of each addition. Where attempts differ in a
setting, as after a retry on another machine, the claim names every value.

- Only source files are taken from the code folder, by their suffix or a `#!` line. `attempt.json` counts the others.
- A verdict keeps only the kinds of its findings.
- In settings, plans and records, addresses become `[removed]` and host paths `[host path]`. So do host paths in the
  code of an agent that ran without isolation.
- A treatment is in the bundle whole, whatever its files are, including those for other competitions. Its secrets are
  removed, and its addresses stay. Files past the limits on size are left out, and `bundle.json` has every SHA-256.

Beside its rates, the row has these cells wherever they apply. `check` and reports show the first three beside the run's
name, and the others in notes.

- `part`: which part of what was launched or planned the bundle has, such as `first 2 of 3 seeds` after `--seeds 2`, or
  `22 of 75 competitions` after `--split lite`.
- `other_models`: the models that attempts called, other than the run's own and those of its roles.
- `over_limit`: how many attempts spent more than their limit, beyond the moment or the call that reached it.
- `redrawn`: how many attempts were set aside for a new draw. The claim lists each earlier draw, its reason and result.
- `resumed`: how many attempts were resumed.
"""

import hashlib
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from mlebench_inspect._util.atomic import replacing
from mlebench_inspect._util.scrubbing import HostScrubber
from mlebench_inspect._version import __version__
from mlebench_inspect.attempts.conditions import EDITION, TASK_VERSION, is_in_table
from mlebench_inspect.attempts.store import Artifacts
from mlebench_inspect.reports.analysis.leaderboard import claimed_row
from mlebench_inspect.reports.read.archives import MANIFEST, stays_inside
from mlebench_inspect.reports.read.bundles.archive import (
    ATTEMPT,
    CODE,
    RUN_CONFIG,
    SUBMISSION,
    Bundle,
    BundledAttempt,
    BundledGrid,
    BundledRun,
    BundleManifest,
    attempt_folder,
    attempt_name,
    run_folder,
)
from mlebench_inspect.reports.read.bundles.caveats import caveats
from mlebench_inspect.reports.read.bundles.claims import ClaimedRun, recorded_settings
from mlebench_inspect.reports.runs.run import Outcome, Run
from mlebench_inspect.reports.runs.secrets import scrubbed_setting
from mlebench_inspect.reports.write.bundled_treatments import TreatmentWriter
from mlebench_inspect.reports.write.export import require_logs
from mlebench_inspect.reports.write.run_config import run_config
from mlebench_inspect.scorers.audits.verdicts import Audit, Finding
from mlebench_inspect.studies.plan import PlannedRun, RunSettings

# Any other file in a code folder may be a copy of the data or of Kaggle's description.
_SOURCE_SUFFIXES = {
    *(".py", ".pyx", ".sh", ".bash", ".r", ".jl", ".sql", ".js", ".rs", ".go", ".java"),
    *(".c", ".cc", ".cpp", ".cu", ".h", ".hpp", ".toml", ".yaml", ".yml", ".cfg", ".ini"),
}
_SOURCE_NAMES = {"Makefile", "requirements.txt"}


def write_bundle(
    runs: Sequence[Run], path: Path, *, split: str | None = None, seeds: int | None = None, whole: Sequence[Run] = ()
) -> list[str]:
    """Write the runs as one ZIP file, whole or not at all. Returns what `check` will find fault with in its claim.

    Args:
        runs: From Inspect logs, whose artifact stores are at hand.
        path: The file.
        split: The split that the runs were narrowed to, if any. `check` tells its reader.
        seeds: The number of first seeds that they were narrowed to, likewise.
        whole: The runs as they were before that.
    """
    require_logs(runs)
    folders = [folder for run in runs for outcome in run for folder in _host_folders(outcome)]
    scrubber = HostScrubber(folders, runs[0].scrubber)
    described = [_described(run, whole, scrubber) for run in runs]
    treatments = TreatmentWriter(runs, scrubber)
    manifest = BundleManifest(
        package_version=__version__, split=split, first_seeds=seeds, runs=described, treatments=treatments.described()
    )
    with replacing(path) as temporary:
        with zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, compresslevel=3, strict_timestamps=False) as archive:
            archive.writestr(MANIFEST, manifest.model_dump_json(indent=1))
            treatments.write(archive)
            for number, run in enumerate(runs, 1):
                archive.writestr(f"{run_folder(number)}/{RUN_CONFIG}", run_config(run, scrubber, manifest.treatments))
                for each in run:
                    _write_attempt(archive, attempt_folder(number, each.competition.id, each.seed), each, scrubber)
        with Bundle.open(temporary) as bundle:  # What is past a limit is refused now, and not when someone checks it.
            return [f"{run.claim.name}, {each}" for run in ClaimedRun.all_in(bundle) for each in run.contradictions()]


def _host_folders(outcome: Outcome) -> Iterator[str | Path]:
    if isinstance(outcome.source, Path):
        yield outcome.source.absolute().parent
    record = outcome.record
    if record and record.artifacts:
        yield record.artifacts
    if record and record.source and record.source.data_dir:
        yield record.source.data_dir


def _described(run: Run, whole: Sequence[Run], scrubber: HostScrubber) -> BundledRun:
    plain = " + ".join(filter(None, (run.model, run.scaffold)))
    claim = BundledRun(
        # The marks of a label are made again when it is read, from the scrubbed settings.
        name=scrubber.text(plain if run.label.startswith(f"{plain} [") else run.label),
        model=scrubber.text(run.model) if run.model else None,
        scaffold=scrubber.text(run.scaffold or ""),
        row=claimed_row(run),
        plan=BundledGrid(competitions=list(run.grid), seeds=run.seed_numbers),
        launched=_launched(run, whole),
        study=[_shared_plan(each, scrubber) for each in run.planned],
        settings={name: scrubbed_setting(name, value, scrubber) for name, value in _settings(run).items()},
        earlier_draws={
            attempt_name(each.competition.id, each.seed): list(map(scrubber.record, each.earlier_draws))
            for each in run
            if each.earlier_draws
        },
        notes=list(map(scrubber.text, run.notes)),
    )
    outcomes = [replace(each, record=each.record and scrubber.record(each.record)) for each in run]
    claim.row |= caveats(claim, outcomes)
    return claim


def _settings(run: Run) -> dict[str, str]:
    """A report has the conditions of most of a launch's attempts. A claim must hold for each."""
    recorded = recorded_settings(list(run))
    if not recorded:
        return dict(run.settings)
    others = {name for name in run.settings if not is_in_table(name) or name in (EDITION, TASK_VERSION)}
    return {name: value for name, value in run.settings.items() if name in others} | recorded


def _launched(run: Run, whole: Sequence[Run]) -> BundledGrid | None:
    """All the competitions and seeds of the runs that this one was cut from."""

    def attempts(of: Run) -> set[tuple[object, ...]]:
        return {(each.source, each.competition.id, each.epoch) for each in of if each.source}

    own = attempts(run)
    origins = [run, *(each for each in whole if own & attempts(each))]
    competitions = sorted({name for each in origins for name in each.grid})
    seeds = sorted({seed for each in origins for seed in each.seed_numbers})
    if len(competitions) == len(run.grid) and len(seeds) == run.seeds:
        return None
    return BundledGrid(competitions=competitions, seeds=seeds)


def _shared_plan(planned: PlannedRun, scrubber: HostScrubber) -> PlannedRun:
    settings = RunSettings.model_validate(scrubber.value(planned.settings.model_dump(mode="json")))
    return scrubber.record(planned).model_copy(update={"settings": settings})


def _write_attempt(archive: zipfile.ZipFile, folder: str, outcome: Outcome, scrubber: HostScrubber) -> None:
    attempt = BundledAttempt(record=None)
    if outcome.record and outcome.details:
        record = outcome.details.whole_record() or outcome.record
        shared = record.model_copy(update={"source": None, "artifacts": None})
        # The store and the logs may know more of these than the record did.
        shared.earlier_draws = list(outcome.earlier_draws)
        shared.usage = outcome.record.usage
        shared.report = record.report | {"submission_path": None}
        audits = {name: _verdict(audit) for name, audit in outcome.details.audits().items()}
        attempt = scrubber.record(BundledAttempt(record=shared, audits=audits))

        artifacts = Artifacts.find(outcome.source, record.artifacts)
        if record.submission and not outcome.is_gap:
            with tempfile.TemporaryDirectory(prefix="mlebench-") as scratch:
                archive.write(artifacts.extract(record.submission, Path(scratch, SUBMISSION)), f"{folder}/{SUBMISSION}")
        files = artifacts.read_folder(outcome.record.code) if outcome.record.code else {}
        for name, content in files.items():
            if stays_inside(name) and _is_source(name, content):
                isolated = bool(record.conditions and record.conditions.isolated)
                kept = scrubber.code(content) if isolated else scrubber.code_of_host(content)
                archive.writestr(f"{folder}/{CODE}/{name}", kept)
                attempt.code[name] = hashlib.sha256(kept).hexdigest()
        attempt.code_left_out = len(files) - len(attempt.code)
    archive.writestr(f"{folder}/{ATTEMPT}", attempt.model_dump_json(indent=1))


def _is_source(name: str, content: bytes) -> bool:
    path = PurePosixPath(name)
    return path.suffix.lower() in _SOURCE_SUFFIXES or path.name in _SOURCE_NAMES or content.startswith(b"#!")


def _verdict(audit: Audit) -> Audit:
    """Without the evidence, which quotes transcripts, data and other people's notebooks."""
    kinds = [Finding(kind=each.kind, reason="", passages=[]) for each in audit.findings]
    summary = "The evidence is in the author's log." if audit.verdict == "flagged" else audit.summary
    return Audit(verdict=audit.verdict, summary=summary, findings=kinds)
