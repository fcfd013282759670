"""The store on the host, which is the truth about every attempt. It does not import Inspect, and so opens quickly.

### Layout of the store

- `files/ab/<sha256>.zst`: each distinct file once, compressed. `mlebench grade-sample` takes one as it is, and
  `zstd -d` unpacks it. A graded record names its submissions with the reference's ids, and one that is not yet graded
  names them as the agent wrote them. A `code` hash is that of a JSON file of names and hashes.
- `attempts/<task id>/`: one run.
  - `<competition>-<epoch>/progress.json`: the record so far, with its state.
  - `…/attempt-log.jsonl`: a line for each snapshot, node, solver's step, and file that was kept or dropped. A last line
    that a crash cut short is ignored, and other damage is an error that gives the line's number.
  - `…/attempt-result.json`: the graded record.
  - `…/pending-files/<sha256>.zst`: submissions that may still be dropped. Those that stay move to `files/`.
  - `<competition>-<epoch>.invalidated-*/`: an earlier draw, as it was. Its `set-aside.json` has the reason, the time
    and that draw's result.
  - `launch-<eval id>.json`: the plan of one launch, for `mlebench status`. Its time is renewed while the launch lives.
  - `in-a-plan`: an empty file that marks a run of a study, so that a lost `study.json` is noticed.
- `treatments/instructions-<fingerprint>/` and `treatments/files-<fingerprint>/`: the copy of each treatment, which
  attempts and bundles are given. `-T` takes such a folder in place of your own.
- `slurm/<job name>.json`: the attempts of one array of jobs, and the command's settings.

A retry that logs to another folder goes on using the first store, which it finds through a note in `mle-bench/runs/`
of the user's cache folder. File locks keep two processes from running one attempt, so a run does not start on a file
system where they do not work.
"""

import hashlib
import io
import json
import os
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any, BinaryIO, Literal, TypeVar
from urllib.parse import quote

import platformdirs
import zstandard
from pydantic import BaseModel, TypeAdapter

from mlebench_inspect._util.atomic import replacing, write_atomically
from mlebench_inspect.attempts import locks
from mlebench_inspect.attempts.migrations import code_of_format_1, entries_of_format_1, parse_record
from mlebench_inspect.attempts.record import AttemptRecord, DroppedFile, SearchNode, Snapshot, UnreadableRecordError
from mlebench_inspect.errors import MlebenchError

Logged = TypeVar("Logged", bound=BaseModel)

ARTIFACTS_VARIABLE = "MLEBENCH_ARTIFACTS"
"""The store of attempts, with their spending, submissions and code. By default `artifacts/` in the log folder, or in
the current folder where the logs are at a URL, such as on S3."""

_HASH = re.compile(r"[0-9a-f]{64}")
_JOB_ID = re.compile(r"(?P<run>[0-9A-Za-z]+)\..+\.(?P<epoch>[0-9]+)")  # The ids that Inspect makes have no dot.
_LISTING = TypeAdapter(dict[str, str])
_CHUNK = 1 << 20
_PENDING = "pending-files"
_RESERVE_BYTES = 256 << 10
FILE_ENTRY = "stored-file"
"""The kind of a `FileEntry` in an attempt's log."""


class LostArtifactError(MlebenchError):
    """A file that a log refers to is missing from the store, or damaged."""


class FileEntry(BaseModel):
    """What has become of one of an attempt's submission files."""

    submission: str
    state: Literal["held", "released", "kept", "dropped"]
    """A file is `held` while the solver may still choose it."""
    size: int = 0
    """The bytes with which a kept file counts towards the bound on storage."""
    grade: DroppedFile | None = None


def dropped_files(entries: dict[str, FileEntry]) -> dict[str, DroppedFile]:
    return {digest: entry.grade for digest, entry in entries.items() if entry.grade}


def job_id(run: str, competition: str, epoch: int) -> str:
    """The task id of a launch that runs one attempt of a run, as its only epoch.

    Inspect takes logs with the same task id for retries of each other, so each such launch needs its own.
    """
    name = re.sub(r"[^0-9A-Za-z]", ".", competition)  # In a log's name, Inspect ends the id at `-` or `_`.
    return f"{run}.{name}.{epoch}"


def run_id(task_id: str) -> str:
    """The run that a launch with this task id belongs to."""
    job = _JOB_ID.fullmatch(task_id)
    return job["run"] if job else task_id


class Artifacts:
    """Files by the SHA-256 of their content, each one compressed with Zstandard. Every method blocks."""

    def __init__(self, root: Path, fallback: Path | None = None) -> None:
        self.root = root
        self._fallback = fallback

    @classmethod
    def find(cls, log: str | Path | None, recorded: str | None = None) -> "Artifacts":
        """The store of a log: `MLEBENCH_ARTIFACTS`, else beside the log or where its record says that it was."""
        named = os.environ.get(ARTIFACTS_VARIABLE)
        if named:
            return cls(Path(named).expanduser().absolute())
        local = str(log or "").removeprefix("file://")
        # A log on S3 has no folder here.
        folder = Path(local).parent if local and "://" not in local else Path()
        beside = folder.absolute() / "artifacts"
        # A log folder may have moved, and a retry may log to another folder.
        return cls(beside, Path(recorded) if recorded else None)

    @classmethod
    def of_run(cls, log: str | Path, task_id: str) -> "Artifacts":
        """The store that a run began with, even if its retry logs to another folder."""
        beside = cls.find(log)
        if not beside.run_folder(task_id).is_dir() and not os.environ.get(ARTIFACTS_VARIABLE):
            with suppress(OSError):
                earlier = cls(Path(_signpost(task_id).read_text(encoding="utf-8")))
                return earlier if earlier.run_folder(task_id).is_dir() else beside
        return beside

    def add_run(self, task_id: str) -> None:
        """Make a run's folder, and leave word for `of_run`."""
        self.run_folder(task_id).mkdir(parents=True, exist_ok=True)
        with suppress(OSError):  # A home folder may be read-only; a retry into the same log folder needs no signpost.
            write_atomically(_signpost(task_id), str(self.root))

    def run_folder(self, task_id: str) -> Path:
        """Where the attempts of one run are. Its retries have the same `task_id`."""
        return self.root / "attempts" / quote(run_id(task_id), safe="")

    def attempt(self, task_id: str, competition: str | int, epoch: int) -> "AttemptStore":
        job = _JOB_ID.fullmatch(task_id)
        if job:
            epoch = int(job["epoch"])
        return AttemptStore(self, self.run_folder(task_id) / f"{quote(str(competition), safe='')}-{epoch}")

    def begun(self, task_id: str) -> Iterator[AttemptRecord]:
        """The records of a run's draws that have begun, without their history. Damaged ones are left out."""
        for progress in self.run_folder(task_id).glob("*/progress.json"):
            with suppress(UnreadableRecordError):
                record = AttemptStore(self, progress.parent).read(history=False)
                if record and record.conditions:
                    yield record

    def path(self, digest: str) -> Path:
        """Where a file is: among the shared files, or still pending in some attempt's folder."""
        shared = self._shared_path(digest)
        if not shared.exists():
            for root in filter(None, (self.root, self._fallback)):
                for pending in root.glob(f"attempts/*/*/{_PENDING}/{shared.name}"):
                    return pending
        return shared

    def keeps(self, digest: str) -> bool:
        """Whether a file is among the shared ones, which are never deleted."""
        return self._shared_path(digest).exists()

    def add(self, file: Path) -> str:
        with file.open("rb") as source:
            return self._add(source)

    def add_beside(self, digest: str, file: Path) -> str:
        """Store a file among the shared ones that hold `digest`, wherever those were found."""
        return Artifacts(self._shared_path(digest).parents[2]).add(file)

    def add_bytes(self, content: bytes) -> str:
        return self._add(io.BytesIO(content))

    def add_folder(self, files: dict[str, bytes]) -> str:
        """Store each file on its own, so that versions of a folder share them, and return the hash of the listing."""
        return self.add_bytes(_LISTING.dump_json({name: self.add_bytes(files[name]) for name in sorted(files)}))

    def extract(self, digest: str, destination: Path) -> Path:
        with replacing(destination) as temporary, temporary.open("wb") as target:
            self._copy(digest, target)
        return destination

    def read(self, digest: str) -> bytes:
        content = io.BytesIO()
        self._copy(digest, content)
        return content.getvalue()

    def read_folder(self, digest: str) -> dict[str, bytes]:
        """The files of a snapshot's `code`, by their paths in the code folder."""
        return {name: self.read(each) for name, each in _LISTING.validate_json(self.read(digest)).items()}

    def _shared_path(self, digest: str) -> Path:
        if not _HASH.fullmatch(digest):
            raise LostArtifactError(f"{digest!r} is not the hash of a saved file.")
        name = Path("files", digest[:2], f"{digest}.zst")
        if self._fallback and not (self.root / name).exists():
            return self._fallback / name
        return self.root / name

    def _place_of_new(self, digest: str) -> Path:
        return self._shared_path(digest)

    def _add(self, source: io.BufferedReader | io.BytesIO) -> str:
        digest = hashlib.file_digest(source, "sha256").hexdigest()
        place = self._place_of_new(digest)
        if not place.exists() and not self.keeps(digest):
            source.seek(0)
            with replacing(place) as temporary, temporary.open("wb") as target:
                zstandard.ZstdCompressor(level=3).copy_stream(source, target)
        return digest

    def _open(self, digest: str) -> BinaryIO:
        for _ in range(2):  # A pending file may have been moved since it was found.
            path = self.path(digest)
            with suppress(FileNotFoundError):
                return path.open("rb")
        raise LostArtifactError(
            f"The saved file {path} is missing. If the artifacts folder has moved, set MLEBENCH_ARTIFACTS to it."
        )

    def _copy(self, digest: str, target: BinaryIO) -> None:
        found = hashlib.sha256()
        # A file that cannot be unpacked is reported below, as any other damage is.
        with self._open(digest) as file, suppress(zstandard.ZstdError), zstandard.open(file, "rb") as source:
            while chunk := source.read(_CHUNK):
                found.update(chunk)
                target.write(chunk)
        if found.hexdigest() != digest:
            raise LostArtifactError(f"The saved file {file.name} is damaged. Restore it from a copy of the folder.")


class PendingFiles(Artifacts):
    """The store as one attempt adds its submissions to it. They start in its own folder, so only it can drop them."""

    def __init__(self, store: "AttemptStore") -> None:
        super().__init__(store.artifacts.root)
        self._folder = store.folder / _PENDING

    def path(self, digest: str) -> Path:
        pending = self._place_of_new(digest)
        return pending if pending.exists() else self._shared_path(digest)

    def sizes(self) -> dict[str, int]:
        """The pending files by their hashes, oldest first. What a crash left half written is removed."""
        for unfinished in self._folder.glob(".*"):
            unfinished.unlink()
        files = sorted(self._folder.glob("*.zst"), key=lambda file: file.stat().st_mtime)
        return {file.stem: file.stat().st_size for file in files}

    def size(self, digest: str) -> int | None:
        """`None` if the file is not pending."""
        pending = self._place_of_new(digest)
        return pending.stat().st_size if pending.exists() else None

    def keep(self, digest: str) -> None:
        """Move a pending file to the shared ones."""
        shared = self._shared_path(digest)
        shared.parent.mkdir(parents=True, exist_ok=True)
        self._place_of_new(digest).replace(shared)

    def drop(self, digest: str) -> None:
        self._place_of_new(digest).unlink(missing_ok=True)

    def _place_of_new(self, digest: str) -> Path:
        return self._folder / self._shared_path(digest).name


class AttemptStore:
    """One attempt's folder: its progress, which is replaced, one log, which only grows, and at last its result."""

    def __init__(self, artifacts: Artifacts, folder: Path) -> None:
        self.artifacts = artifacts
        self.folder = folder
        self._progress = folder / "progress.json"
        self._log = folder / "attempt-log.jsonl"
        self._result = folder / "attempt-result.json"
        self._reserve = folder / "reserved-room"
        self._staged = ""
        self._writing = threading.Lock()
        self._lock: BinaryIO | None = None
        self._lock_failure: OSError | None = None

    def has_begun(self) -> bool:
        """Whether it has a record, even a damaged one."""
        return self._progress.exists()

    def read(self, history: bool = True) -> AttemptRecord | None:
        """The record, or `None` if the attempt has not begun. It is quicker without `history`: snapshots and nodes."""
        try:
            record = parse_record(json.loads(self._progress.read_bytes()))
            if history and record.state == "graded":
                return parse_record(json.loads(self._result.read_bytes()))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise UnreadableRecordError(f"The record in {self.folder} is damaged. Restore it from a copy.") from error
        except FileNotFoundError:
            if not self._progress.exists():
                return None
        if history:
            # A later entry takes the place of one for the same moment, or with the same number.
            moments = groupby(self.entries("snapshot", Snapshot), key=lambda each: each.spent)
            record.snapshots = [list(entries)[-1] for _, entries in moments]
            if record.state != "running":
                record.order_snapshots()
            record.search = list({each.number: each for each in self.entries("node", SearchNode)}.values())
            record.submission = record.snapshots[-1].submission if record.snapshots else None
            record.dropped = dropped_files(self.file_entries())
            if not self._log.exists():
                record.code = code_of_format_1(self.folder)
        return record

    def write(self, record: AttemptRecord) -> None:
        """Replace the stored record. Until it is graded, its snapshots and nodes are stored by `append`."""
        if self._lock_failure:
            raise self._lock_failure
        if not self._log.exists():
            write_atomically(self._log, b"".join(self._earlier_lines()))
        if record.state == "graded":
            write_atomically(self._result, record.model_dump_json())
        self.stage(record)
        self.flush()

    def stage(self, record: AttemptRecord) -> None:
        """The first half of `write`. Then `flush` can run in a thread, and never writes over a newer record."""
        self._staged = record.model_dump_json(exclude={"snapshots", "search", "dropped"})

    def flush(self) -> None:
        with self._writing:
            write_atomically(self._progress, self._staged)

    def append(self, kind: str, entry: BaseModel) -> None:
        """Add an entry to the log. It is on the disk when this returns."""
        with self._log.open("r+b") as log:
            end = log.seek(0, os.SEEK_END)
            if end and os.pread(log.fileno(), 1, end - 1) != b"\n":  # A crash or a full disk cut the last line short.
                log.seek(0)
                log.truncate(log.seek(sum(len(line) for line in log if line.endswith(b"\n"))))
            log.write(_line(kind, entry.model_dump(mode="json")))
            log.flush()
            os.fsync(log.fileno())

    def entries(self, kind: str, form: type[Logged]) -> list[Logged]:
        """The log's entries of one kind, oldest first, as instances of `form`."""
        found, start = [], f"{{{json.dumps(kind)}: ".encode()
        for number, line in enumerate(self._lines(), 1):
            try:
                if line.endswith(b"\n") and (line.startswith(start) or not line.startswith(b'{"')):
                    found.append(form.model_validate(json.loads(line)[kind]))
            except (ValueError, KeyError, TypeError) as error:
                raise UnreadableRecordError(
                    f"Line {number} of {self._log} is damaged. Delete it and the lines after it to go on from there."
                ) from error
        return found

    def file_entries(self) -> dict[str, FileEntry]:
        """The latest entry on each submission file, by its hash."""
        return {entry.submission: entry for entry in self.entries(FILE_ENTRY, FileEntry)}

    def reserve_room(self) -> None:
        """Take up some of the disk until `free_reserve`."""
        write_atomically(self._reserve, os.urandom(_RESERVE_BYTES))  # Some file systems would compress zeros.

    def free_reserve(self) -> None:
        self._reserve.unlink(missing_ok=True)

    def lock(self) -> bool:
        """Claim the attempt until `unlock`, or until this process dies. False if another process has it."""
        self._lock_failure = None
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._lock = (self.folder / "attempt.lock").open("ab")
        except OSError as failure:  # A store may be another user's. It can then be read, and `write` fails.
            self._lock_failure = failure
            return True
        if locks.take(self._lock):
            return True
        self.unlock()
        return False

    def unlock(self) -> None:
        if self._lock:
            self._lock.close()

    def _lines(self) -> Iterator[bytes]:
        if self._log.exists():
            with self._log.open("rb") as log:
                yield from log
        else:
            yield from self._earlier_lines()

    def _earlier_lines(self) -> Iterator[bytes]:
        return (_line(kind, fields) for kind, fields in entries_of_format_1(self.folder))


def _signpost(task_id: str) -> Path:
    return platformdirs.user_cache_path() / "mle-bench" / "runs" / quote(run_id(task_id), safe="")


def _line(kind: str, fields: dict[str, Any]) -> bytes:
    return json.dumps({kind: fields}).encode() + b"\n"
