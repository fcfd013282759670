"""What a bundle holds, and reading one. It comes from a stranger, so every part is checked before it is used."""

import json
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, TypeVar
from urllib.parse import quote

import yaml
from pydantic import BaseModel, Field, ValidationError, model_validator

from mlebench_inspect._util.text import listed, printable
from mlebench_inspect._util.validation import first_problem
from mlebench_inspect.attempts.conditions import OWN_STEPS, STEP_LIMIT, TASK_VERSION
from mlebench_inspect.attempts.log_files import require_content
from mlebench_inspect.attempts.migrations import add_earlier_draws
from mlebench_inspect.attempts.nodes import ScorePair, score_pairs
from mlebench_inspect.attempts.record import AttemptRecord, Draw, SearchNode, require_known_format
from mlebench_inspect.grading.limits import MAX_SUBMISSION_BYTES
from mlebench_inspect.reports.read.archives import MANIFEST, stays_inside
from mlebench_inspect.reports.read.grading_reports import ReportEntry
from mlebench_inspect.reports.read.outcomes import Asked, outcome_of
from mlebench_inspect.reports.runs.run import CompetitionFacts, Outcome, ReportError
from mlebench_inspect.reports.runs.secrets import values_of
from mlebench_inspect.scorers.audits.verdicts import AUDITS, Audit
from mlebench_inspect.studies.plan import PlannedRun

BUNDLE_FORMAT = 4
RUN_CONFIG, ATTEMPT, SUBMISSION, CODE = "run-config.yaml", "attempt.json", "submission.csv", "code"
OUR_PREFIX = "mlebench_inspect/"

MAX_ATTEMPTS = 100_000
"""The attempts in a bundle."""
MAX_MEMBERS = 1_000_000
"""The files in a bundle."""
MAX_MEMBER_BYTES = 32 << 20
"""A file in a bundle, other than a submission. A treatment's larger files are left out."""
MAX_RECORDS_BYTES = 1 << 30
"""All the records in a bundle, which are held in memory together."""
MAX_TOTAL_BYTES = 512 << 30
"""A whole bundle, unpacked."""
_HIGHEST_SEED = 10**15

Model = TypeVar("Model", bound=BaseModel)
CompetitionId = Annotated[str, Field(pattern=r"^[^./\\~\x00-\x1f][^/\\\x00-\x1f]*$", max_length=200)]
"""Never a path, because it is looked up in the checker's data folder."""


class BundleError(ReportError):
    """A file is not a bundle, is damaged, or is past a limit."""


class BundledGrid(BaseModel):
    """Every competition with every seed."""

    competitions: list[CompetitionId] = Field(min_length=1)
    seeds: list[Annotated[int, Field(ge=1, le=_HIGHEST_SEED)]] = Field(min_length=1)

    @model_validator(mode="after")
    def _names_each_once(self) -> "BundledGrid":
        if any(len(set(each)) < len(each) for each in (self.competitions, self.seeds)):
            raise ValueError("it names a competition or a seed twice")
        return self


class BundledRun(BaseModel):
    name: str
    model: str | None
    scaffold: str
    row: dict[str, Any]
    """The claim: what `claimed_row` and `caveats` give."""
    plan: BundledGrid
    """The attempts that the bundle has."""
    launched: BundledGrid | None = None
    """Those that the logs had, where `--split` or `--seeds` left some out."""
    study: list[PlannedRun] = []
    """From the stored plans of the studies that the run belongs to."""
    settings: dict[str, str]
    earlier_draws: dict[str, list[Draw]] = {}
    """By `attempt_name`."""
    notes: list[str] = []

    @model_validator(mode="after")
    def _has_sound_seeds(self) -> "BundledRun":
        for planned in self.study:
            _require_seeds(planned.settings.first_seed, *(each.seeds for each in planned.additions))
        return self


class BundledTreatment(BaseModel):
    """What `-T instructions` or `-T files` gave. Its folder is named after the fingerprint of `files`."""

    files: dict[str, str]
    """The SHA-256 of each, as the agent had it."""
    scrubbed: dict[str, str] = {}
    """That of each file from which something was removed, as the bundle has it."""
    left_out: list[str] = []
    """Those that were too large."""

    def what_it_lacks(self) -> str:
        """Sentences on how it differs from what the agent had. Empty if it is the same."""
        sentences = []
        if self.scrubbed:
            sentences.append(f"A secret or a path was removed from {listed(self.scrubbed)}.")
        if self.left_out:
            sentences.append(f"Left out as too large: {listed(self.left_out)}.")
        return " ".join(sentences)


class BundleManifest(BaseModel):
    format: int = BUNDLE_FORMAT
    package_version: str
    split: str | None = None
    """It and `first_seeds` are the options by which the author kept only some of the attempts."""
    first_seeds: int | None = None
    runs: list[BundledRun] = Field(min_length=1)
    treatments: dict[str, BundledTreatment] = {}
    """By the names of their folders. New in format 4."""

    @model_validator(mode="after")
    def _is_not_too_large(self) -> "BundleManifest":
        if sum(len(run.plan.competitions) * len(run.plan.seeds) for run in self.runs) > MAX_ATTEMPTS:
            raise ValueError(f"it plans more than {MAX_ATTEMPTS:,} attempts")
        return self


class BundledAttempt(BaseModel):
    record: AttemptRecord | None
    """`None` for an attempt that never ended, which the author counted as a failure."""
    audits: dict[str, Audit] = {}
    code: dict[str, str] = {}
    """The SHA-256 of each file under `code/`."""
    code_left_out: int = 0
    """The number of files in the code folder that are not source code."""

    @model_validator(mode="after")
    def _is_sound(self) -> "BundledAttempt":
        if self.audits.keys() - set(AUDITS):
            raise ValueError("it has an audit that does not exist")
        if self.record:
            require_known_format(self.record.format)
            _require_seeds(self.record.seed, self.record.first_seed, self.record.planned_seeds)
            add_earlier_draws(self.record)
            self.record.report |= ReportEntry.model_validate(self.record.report).model_dump(exclude_unset=True)
        return self


class ConfiguredModel(BaseModel):
    model: str
    args: dict[str, Any] = {}
    config: dict[str, Any] = {}


class ConfiguredTask(BaseModel):
    task: str
    args: dict[str, Any] = {}


class ConfiguredSolver(BaseModel):
    solver: str
    args: dict[str, Any] = {}


class RunConfig(BaseModel):
    """The part of the format of `inspect eval --run-config` that a bundle uses."""

    task: ConfiguredTask
    solver: ConfiguredSolver | None = None
    model: ConfiguredModel
    model_roles: dict[str, ConfiguredModel | list[ConfiguredModel]] = {}
    eval_config: dict[str, Any] = {}
    metadata: dict[str, Any] = {}
    """Has `scaffold` where that is not the solver's name, as for a chain."""

    @property
    def agent(self) -> str | None:
        """What was given as `--solver` or `-T agent`."""
        if self.solver:
            return self.solver.solver
        agent = self.task.args.get("agent")
        return str(agent) if agent and self.task.task.startswith(OUR_PREFIX) else None


@dataclass(frozen=True)
class _BundledDetails:
    _record: AttemptRecord
    _audits: dict[str, Audit]

    def whole_record(self) -> AttemptRecord:
        return self._record

    def has_nodes(self) -> bool:
        return bool(self._record.search)

    def nodes(self) -> list[SearchNode]:
        return self._record.search

    def node_scores(self) -> list[float | None]:
        return [node.test_score for node in self._record.search]

    def score_pairs(self) -> list[ScorePair]:
        return score_pairs(self._record.search)

    def audits(self) -> dict[str, Audit]:
        return self._audits


def attempt_name(competition_id: str, seed: int) -> str:
    return f"{competition_id}, seed {seed}"


def run_folder(number: int) -> str:
    return f"run-{number}"


def attempt_folder(number: int, competition_id: str, seed: int) -> str:
    return f"{run_folder(number)}/{quote(competition_id, safe='')}/seed-{seed}"


class Bundle:
    """An open bundle. Members are only ever read, and never written under their own names."""

    def __init__(self, path: Path, archive: zipfile.ZipFile) -> None:
        self.path, self._archive = path, archive
        self.members = self._checked_members()
        if MANIFEST not in self.members:
            raise self._error(f"it has no {MANIFEST}")
        content = self._json(MANIFEST)
        found = content.get("format") if isinstance(content, dict) else None
        if isinstance(found, int) and found > BUNDLE_FORMAT:
            raise BundleError(f"{path} is a bundle of format {found}. Upgrade mlebench_inspect to read it.")
        self.manifest = self._validated(BundleManifest, content, MANIFEST)

    @classmethod
    @contextmanager
    def open(cls, path: Path) -> Iterator["Bundle"]:
        try:
            require_content(path)
            archive = zipfile.ZipFile(path)
        except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile) as error:
            raise BundleError(printable(f"{path} cannot be read as a bundle ({error}). Copy it again.")) from None
        with archive:
            yield cls(path, archive)

    def chunks(self, name: str) -> Iterator[bytes]:
        """A member's content, which never exceeds the size that was checked."""
        try:
            with self._archive.open(name) as member:
                while chunk := member.read(1 << 20):
                    yield chunk
        except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            raise self._error(f"{name} is damaged ({error})") from None

    def attempt(self, folder: str) -> BundledAttempt | None:
        name = f"{folder}/{ATTEMPT}"
        return self._validated(BundledAttempt, self._json(name), name) if name in self.members else None

    def outcome(self, run: BundledRun, competition_id: str, seed: int, attempt: BundledAttempt | None) -> Outcome:
        """An attempt as its author claims it."""
        if not attempt or not attempt.record:
            draws = tuple(run.earlier_draws.get(attempt_name(competition_id, seed), ()))
            return Outcome(CompetitionFacts.named(competition_id), self.path, seed=seed, earlier_draws=draws)
        record = attempt.record.model_copy(update={"competition_id": competition_id})
        verdicts = {name: audit.verdict for name, audit in attempt.audits.items()}
        found = outcome_of(record, _BundledDetails(record, attempt.audits), verdicts, self.path, _asked(run, record))
        return replace(found, seed=seed)

    def run_config(self, number: int) -> RunConfig | None:
        name = f"{run_folder(number)}/{RUN_CONFIG}"
        if name not in self.members:
            return None
        text = b"".join(self.chunks(name))
        try:
            # Aliases let a small file stand for any amount of data.
            if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text, yaml.SafeLoader)):
                raise ValueError("it has an alias")
            content = json.loads(json.dumps(yaml.safe_load(text), default=str))
        except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
            raise self._error(f"{name} is not a run configuration ({str(error)[:200]})") from None
        return self._validated(RunConfig, content, name)

    def _checked_members(self) -> dict[str, int]:
        """The size of each file."""
        listed = self._archive.infolist()
        if len(listed) > MAX_MEMBERS:
            raise self._error(f"it has more than {MAX_MEMBERS:,} members")
        sizes: dict[str, int] = {}
        for member in listed:
            name = member.filename
            most = MAX_SUBMISSION_BYTES if name.split("/")[3:] == [SUBMISSION] else MAX_MEMBER_BYTES
            if not stays_inside(name.removesuffix("/")) or stat.S_ISLNK(member.external_attr >> 16):
                raise self._error(f"the member {name[:200]!r} is a link or would leave its folder")
            if name in sizes:
                raise self._error(f"it has {name} twice")
            # Python unpacks the other methods with no bound on memory.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise self._error(f"{name} is not compressed with Deflate")
            if member.file_size > most:
                raise self._error(f"{name} is larger than {most >> 20:,} MiB")
            if not member.is_dir():
                sizes[name] = member.file_size
        if sum(size for name, size in sizes.items() if name.endswith(ATTEMPT)) > MAX_RECORDS_BYTES:
            raise self._error(f"its records are larger than {MAX_RECORDS_BYTES >> 30} GiB")
        if sum(sizes.values()) > MAX_TOTAL_BYTES:
            raise self._error(f"it unpacks to more than {MAX_TOTAL_BYTES >> 30} GiB")
        return sizes

    def _json(self, name: str) -> Any:
        try:
            return json.loads(
                b"".join(self.chunks(name)), parse_float=_finite, parse_int=_finite, parse_constant=_finite
            )
        except (ValueError, RecursionError) as error:
            raise self._error(f"{name} is not valid JSON ({str(error)[:200]})") from None

    def _validated(self, model: type[Model], content: Any, name: str) -> Model:
        try:
            return model.model_validate_json(json.dumps(content))
        except ValidationError as error:
            raise self._error(f"{name}: {first_problem(error)}") from None

    def _error(self, cause: str) -> BundleError:
        return BundleError(printable(f"{self.path} is not a valid bundle: {cause}. Ask its author to export it again."))


def _asked(run: BundledRun, record: AttemptRecord) -> Asked:
    """The log's header is not in the bundle. Of merged launches, some may have been given steps and others not."""
    steps_given = STEP_LIMIT in run.settings
    if steps_given and OWN_STEPS in run.settings and record.conditions:
        steps_given = str(record.conditions.budget.steps) in values_of(run.settings[STEP_LIMIT])
    return Asked(steps_given, run.settings.get(TASK_VERSION, "1").rpartition(", ")[2])


def _require_seeds(*numbers: Any) -> None:
    for number in numbers:
        if not isinstance(number, int) or not 1 <= number <= _HIGHEST_SEED:
            raise ValueError(f"{str(number)[:20]} is not a seed or a number of seeds")


def _finite(text: str) -> int | float:
    """Rates and figures cannot be made from NaN or infinity."""
    if not abs(float(text)) < float("inf"):
        raise ValueError(f"{text[:20]} is not a finite number")
    return int(text) if text.lstrip("-").isdigit() else float(text)
