"""Writing runs as a bundle."""

import hashlib
import json
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import yaml
from inspect_ai.log import read_eval_log

from mlebench_inspect._util.atomic import replacing
from mlebench_inspect._util.scrubbing import HostScrubber
from mlebench_inspect._version import __version__
from mlebench_inspect.attempts.migrations import solver_arguments
from mlebench_inspect.attempts.store import Artifacts
from mlebench_inspect.reports.analysis.leaderboard import claimed_row
from mlebench_inspect.reports.read import settings
from mlebench_inspect.reports.read.archives import MANIFEST, stays_inside
from mlebench_inspect.reports.read.bundles import (
    ATTEMPT,
    CODE,
    RUN_CONFIG,
    SUBMISSION,
    Bundle,
    BundledAttempt,
    BundledRun,
    BundleManifest,
    Plan,
    attempt_folder,
    run_folder,
)
from mlebench_inspect.reports.runs.run import Outcome, Run
from mlebench_inspect.reports.runs.secrets import scrubbed_setting
from mlebench_inspect.reports.write.export import require_logs
from mlebench_inspect.scorers.audits.verdicts import Audit, Finding
from mlebench_inspect.tasks.splits import smallest_task_for

# Any other file in a code folder may be a copy of the data or of Kaggle's description.
_SOURCE_SUFFIXES = {
    *(".py", ".pyx", ".sh", ".bash", ".r", ".jl", ".sql", ".js", ".rs", ".go", ".java"),
    *(".c", ".cc", ".cpp", ".cu", ".h", ".hpp", ".toml", ".yaml", ".yml", ".cfg", ".ini"),
}
_SOURCE_NAMES = {"Makefile", "requirements.txt"}
_CHOICE_AND_PLACE = {"split", "path", "data_dir", "notebooks"}
_OUR_PREFIX = "mlebench_inspect/"


def write_bundle(runs: Sequence[Run], path: Path, *, split: str | None = None, seeds: int | None = None) -> None:
    """Write the runs as one ZIP file, whole or not at all.

    Args:
        runs: From Inspect logs, whose artifact stores are at hand.
        path: The file.
        split: The split that the runs were narrowed to, if any. `check` tells its reader.
        seeds: The number of first seeds that they were narrowed to, likewise.
    """
    require_logs(runs)
    folders = [folder for run in runs for outcome in run for folder in _host_folders(outcome)]
    scrubber = HostScrubber(folders, runs[0].scrubber)
    described = [_described(run, scrubber) for run in runs]
    manifest = BundleManifest(package_version=__version__, split=split, first_seeds=seeds, runs=described)
    with replacing(path) as temporary:
        with zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, compresslevel=3, strict_timestamps=False) as archive:
            archive.writestr(MANIFEST, manifest.model_dump_json(indent=1))
            for number, run in enumerate(runs, 1):
                config = yaml.safe_dump(scrubber.value(_run_config(run)), sort_keys=False)
                archive.writestr(f"{run_folder(number)}/{RUN_CONFIG}", config)
                for each in run:
                    _write_attempt(archive, attempt_folder(number, each.competition.id, each.seed), each, scrubber)
        with Bundle.open(temporary):  # What is past a limit is refused now, and not when someone checks it.
            pass


def _host_folders(outcome: Outcome) -> Iterator[str | Path]:
    if isinstance(outcome.source, Path):
        yield outcome.source.absolute().parent
    record = outcome.record
    if record and record.artifacts:
        yield record.artifacts
    if record and record.source and record.source.data_dir:
        yield record.source.data_dir


def _described(run: Run, scrubber: HostScrubber) -> BundledRun:
    plain = " + ".join(filter(None, (run.model, run.scaffold)))
    return BundledRun(
        # The marks of a label are made again when it is read, from the scrubbed settings.
        name=scrubber.text(plain if run.label.startswith(f"{plain} [") else run.label),
        model=scrubber.text(run.model) if run.model else None,
        scaffold=scrubber.text(run.scaffold or ""),
        row=claimed_row(run),
        plan=Plan(competitions=list(run.grid), seeds=run.seed_numbers),
        settings={name: scrubbed_setting(name, value, scrubber) for name, value in run.settings.items()},
        notes=list(map(scrubber.text, run.notes)),
    )


def _write_attempt(archive: zipfile.ZipFile, folder: str, outcome: Outcome, scrubber: HostScrubber) -> None:
    attempt = BundledAttempt(record=None)
    if outcome.record and outcome.details:
        record = outcome.details.whole_record() or outcome.record
        shared = record.model_copy(update={"source": None, "artifacts": None})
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


def _run_config(run: Run) -> dict[str, Any]:
    """For `inspect eval --run-config`: the whole run as one launch, on the hardware that it had."""
    witness = max((each for each in run if each.source), key=lambda each: not each.is_gap)
    header = read_eval_log(str(witness.source), header_only=True)
    spec = header.eval
    task = spec.task_registry_name or spec.task
    arguments = {name: value for name, value in spec.task_args.items() if value is not None}
    if task.startswith(_OUR_PREFIX):
        arguments = {name: value for name, value in arguments.items() if name not in _CHOICE_AND_PLACE}
        arguments["competitions"] = list(run.grid)
        arguments["first_seed"] = run.seed_numbers[0]
        if run.suite == "benchmark":  # Its launches may have been of several splits.
            task = _OUR_PREFIX + smallest_task_for(list(run.grid))
        had = witness.record.conditions if witness.record else None
        if had and had.isolated:
            machine: dict[str, Any] = {
                "cpus": had.hardware.cpus,
                "memory": had.hardware.memory_gb,
                "gpus": had.hardware.gpus,
            }
            if had.image == "cpu":  # The default may be another one by now.
                machine["image"] = "cpu"
            arguments = machine | arguments
        if run.open_leaks:
            arguments["keep_leaks"] = True
    elif spec.task_file:
        task = f"{Path(spec.task_file).name}@{task}"

    def model(name: str, model_args: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
        return {
            "model": name,
            "args": settings.without_connection(model_args),
            "config": settings.without_connection(config),
        }

    def role(config: Any) -> Any:
        if isinstance(config, list):
            return list(map(role, config))
        return model(config.model, config.args, config.config.model_dump(mode="json"))

    solver = None
    if spec.solver:
        every = solver_arguments(spec.solver, spec.solver_args or {}, spec.solver_args_passed or {})
        solver = {"solver": spec.solver, "args": every}
    limits = spec.config.model_dump(mode="json", exclude_none=True)
    found = {
        "task": {"task": task, "args": arguments},
        "solver": solver,
        "model": model(spec.model, spec.model_args, settings.generation(header)),
        "model_roles": {name: role(config) for name, config in (spec.model_roles or {}).items()},
        "eval_config": {"epochs": run.seeds}
        | {name: value for name, value in limits.items() if "_limit" in name or name in settings.OVERSIGHT},
    }
    return json.loads(json.dumps({name: value for name, value in found.items() if value}, default=str))
