"""What a sandbox gets of a competition: its public folder, or a copy of it without the known ways to the answers.

### The copy without a leak

- `prepare` makes it. For data that has none, the first run does, with no download.
- Unchanged files are hard links. Shuffled files are real copies, because a link's inode and time would show the old
  order.
- `hiding.json` (format 1) records the fingerprint and the hiding's version that the copy was made from.
- Shuffled items are ordered by a hash of the prepared files under their own names, answers included. Neither a sandbox
  nor a log holds what it takes to compute that hash. Any host with the same data does, so there is no secret to share.
- The validator speaks of the ids that the agent sees. `grade`, exports, bundles, `show --out` and the hashes in a
  graded record use the reference's ids.
- Where `keep_leaks` leaves a leak open, the banner, the log's tags, the score's explanation, reports, exports and
  `check` say so. Reports treat attempts of releases before 0.3.0 alike.
- An interrupted attempt resumes on the files that it began with.
"""

import filecmp
import heapq
import json
import logging
import os
import tarfile
import zipfile
from contextlib import ExitStack, closing, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from mlebench_inspect._util.atomic import write_atomically
from mlebench_inspect._util.disk import can_link, explaining_disk_faults, share_with_everyone, writable
from mlebench_inspect._util.text import listed
from mlebench_inspect.benchmark.brief import write_brief
from mlebench_inspect.benchmark.checks import Findings, adopted, check, compare_files
from mlebench_inspect.benchmark.prepared import EDITIONS, Prepared, locked
from mlebench_inspect.benchmark.reference_ids import secret_of
from mlebench_inspect.benchmark.staging import put_in_place, staging_folder
from mlebench_inspect.competitions.definition import Hiding
from mlebench_inspect.data.in_use import FolderInUse
from mlebench_inspect.data.manifest import (
    FILE_LIST,
    changed_files,
    fingerprint,
    listed_files,
    read_file_list,
    read_origin,
    write_file_list,
)
from mlebench_inspect.data.output import Output
from mlebench_inspect.data.revision import Revision
from mlebench_inspect.errors import DamagedDataError, DiskError, PreparationError

HIDING_FORMAT = 1
PLACE_VARIABLE = "MLEBENCH_HIDDEN_DIR"
"""Where the copies without leaks are made if the data folder is read-only and lacks them. By default it is
`mle-bench/read-only` in the user's cache folder."""
_RECORD = "hiding.json"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class AgentData:
    """The files that an agent reads.

    Attributes:
        prepared: The edition that they come from.
        keep_leaks: Whether the agent gets its public folder even if that leaks.
    """

    prepared: Prepared
    keep_leaks: bool = False

    @property
    def hiding(self) -> Hiding | None:
        """What is done to the public folder. With `None` the agent gets it as it is."""
        return None if self.keep_leaks else self.prepared.competition.hiding

    @property
    def hiding_version(self) -> int | None:
        """For the record: 0 where a leak is left open, and `None` where there is none to hide."""
        if self.hiding:
            return self.hiding.version
        return 0 if self.prepared.competition.hiding else None

    @cached_property
    def root(self) -> Path:
        """The folder that holds `public/`."""
        prepared = self.prepared
        if not self.hiding:
            return prepared.root
        beside = prepared.home / f"{prepared.root.name}-hidden"
        if writable(prepared.home) or self._is_current(beside):
            return beside
        place = prepared.in_cache(prepared.home, os.environ.get(PLACE_VARIABLE))
        return place / prepared.home.name / beside.name  # It ends as it would on a volume.

    @property
    def place(self) -> Path:
        """The data folder, or the one that stands in for it where that is read-only."""
        is_beside = self.root.parent == self.prepared.home
        return self.root.parents[1 if is_beside else 2]

    @property
    def public(self) -> Path:
        return self.root / "public"

    @property
    def sample_submission(self) -> Path:
        return self.root / self.prepared.competition.sample_submission

    def description(self) -> str:
        """The prepared folder's, except that our brief lists the files that the agent really has."""
        text, competition = self.prepared.description(), self.prepared.competition
        if self.hiding and text == write_brief(competition, self.prepared.root):
            return write_brief(competition, self.root)
        return text

    def bytes_to_make(self) -> float:
        """An estimate of the disk space that the copy has yet to take."""
        if not self.hiding or (self.prepared.exists and self._is_current(self.root)):
            return 0
        download = (self.prepared.competition.size_gb or 0) * 1e9
        if self.prepared.exists and not can_link(self.prepared.sample_submission, self.root):
            return download
        return download * self.hiding.share

    def made_ready(self) -> "AgentData":
        """Adopt a folder that has no manifest, and make the copy if there is none. Nothing is downloaded.

        Raises:
            MlebenchError: If the data is missing or damaged, or the disk has no room.
        """
        data = AgentData(adopted(self.prepared.require()), self.keep_leaks)
        prepared = data.prepared
        if not data.hiding:
            return data
        with explaining_disk_faults(data.root.parent):
            if not data._is_current(data.root):
                logger.warning("Making a copy of %s without its leak, in %s.", prepared.competition.id, data.root)
                with locked(prepared.home):
                    found = check(prepared, deep=False, against_reference=False)
                    if found.damaged:
                        raise prepared.damaged(f"{prepared.root} is damaged. {found.describe()}")
                    data.update()
            data._place_description()
        return data

    def update(self, afresh: bool = False) -> None:
        """Make the copy, unless a sound one is there. The caller has checked the prepared folder, and holds its lock.

        Args:
            afresh: Whether the prepared folder is new, so that any copy links to the files of the old one.
        """
        if not self.hiding:
            return
        home = self.root.parent
        with nullcontext() if home == self.prepared.home else locked(home):
            if afresh or not self._is_current(self.root) or self.findings(deep=False).damaged:
                self._build(self.hiding)
            self._place_description()

    def findings(self, deep: bool) -> Findings:
        """What is wrong with the copy, if there is one. With `deep` every file is read, and otherwise sizes count."""
        if not self.hiding or not self._is_current(self.root):
            return Findings()
        try:
            return compare_files(self.root, read_file_list(*self._file_list()), deep)
        except DamagedDataError:
            return Findings(changed=[FILE_LIST])

    def discard(self) -> None:
        """Have the copy made again when it is next needed."""
        if self.hiding:
            with suppress(OSError):
                (self.root / _RECORD).unlink()

    def hold(self, mounted: Path) -> FolderInUse:
        """Check the size of every file, and keep a repair from emptying the folder.

        Args:
            mounted: `public`, or its twin under a neutral name.

        Raises:
            DamagedDataError: If a file there or in the prepared folder is missing or has changed.
        """
        if mounted != self.prepared.public:
            AgentData(self.prepared, keep_leaks=True).hold(self.prepared.public).close()
        try:
            with ExitStack() as on_failure:
                folder = on_failure.enter_context(closing(FolderInUse(mounted, *self._file_list())))
                if names := folder.damaged_files():
                    raise self.prepared.damaged(f"Files in {mounted} are missing or have changed: {listed(names)}.")
                on_failure.pop_all()
        except OSError as error:
            raise self.prepared.damaged(f"The data cannot be read ({error}).") from error
        return folder

    def off_limits(self) -> list[Path]:
        """Files that show, if a sandbox can reach one, that it has a way to the answers."""
        editions = [each for each in map(self.prepared.in_edition, EDITIONS) if each.private.is_dir()]
        private = {file for each in editions for file in (each.answers, *each.private.iterdir()) if file.is_file()}
        files = sorted(file for file in private if not _same_content(file, self.public / file.name))
        for each in editions:
            if each.competition.hiding and each.fingerprint and self.hiding_version != 0:
                files += [each.root / name for name in self._some_hidden_files(each)]
        return files

    def _some_hidden_files(self, edition: Prepared) -> list[str]:
        """The smallest of an edition's public files that the agent is not given."""
        records, expected = self._file_list()
        with (edition.records / FILE_LIST).open() as theirs, (records / FILE_LIST).open() as ours:
            changed = changed_files(listed_files(theirs, edition.fingerprint or ""), listed_files(ours, expected))
            sizes = ((record.size, name) for name, record in changed if name.startswith("public/"))
            return [name for _, name in heapq.nsmallest(3, sizes)]

    def _file_list(self) -> tuple[Path, str]:
        """The folder that lists the agent's files, and the list's fingerprint."""
        if self.hiding:
            return self.root, read_origin(self.root, _RECORD, HIDING_FORMAT).get("fingerprint", "")
        return self.prepared.records, self.prepared.fingerprint or ""

    def _is_current(self, root: Path) -> bool:
        record = read_origin(root, _RECORD, HIDING_FORMAT)
        made_from = record.get("base"), record.get("version")
        return made_from == (self.prepared.fingerprint, self.hiding_version) and (root / "public").is_dir()

    def _build(self, hiding: Hiding) -> None:
        base, competition = replace(self.prepared), self.prepared.competition
        assert base.manifest
        if not writable(self.root.parent):
            raise DiskError(
                f"{competition.id} needs a copy without its leak, and {self.root.parent} is read-only. Run "
                f"`{base.prepare_command}` where the data can be written to, or set {PLACE_VARIABLE} to another folder."
            )
        recorded = base.manifest.recorded_files(base.records)
        with (
            staging_folder(self.root.parent) as folder,
            closing(Output(folder / "new", folder, competition.answers, competition.sample_submission)) as out,
        ):
            root = folder / "new"
            revision = Revision(base.root, recorded, out, secret_of(recorded), None)
            try:
                hiding.apply(revision)
            except (LookupError, ValueError, EOFError, tarfile.TarError, zipfile.BadZipFile) as error:
                cause = f"{type(error).__name__}: {error}"
                raise PreparationError(
                    f"The leak of {competition.id} cannot be hidden ({cause}). Run `mlebench verify` to check the data."
                ) from error
            revision.drop(set(revision.names("private/")) - {competition.sample_submission})
            files = revision.finish()
            with suppress(OSError):  # It may hold a sample that agents get only inside an archive.
                (root / "private").rmdir()
            _give_same_access(base.public, root / "public")
            write_file_list(root, files)
            record = {"format": HIDING_FORMAT, "base": base.fingerprint, "version": hiding.version}
            write_atomically(root / _RECORD, json.dumps(record | {"fingerprint": fingerprint(files)}) + "\n")
            put_in_place(root, self.root, ours=[_RECORD, "public/description.md"])

    def _place_description(self) -> None:
        path, text = self.public / "description.md", self.description().encode()
        if writable(self.public) and not (path.is_file() and path.read_bytes() == text):
            # Written outside `public`, where a killed process must leave nothing.
            ready = self.root / f"{os.getpid()}-{path.name}"
            write_atomically(ready, text)
            ready.chmod(0o644)
            ready.replace(path)


def _same_content(one: Path, other: Path) -> bool:
    return other.is_file() and filecmp.cmp(one, other, shallow=False)


def _give_same_access(source: Path, copy: Path) -> None:
    """The sandbox's user is the owner of data that others may not read, and hard links share their files' modes."""
    status = source.stat()
    if status.st_mode & 0o055 == 0o055:
        share_with_everyone(copy)
        return
    copy.chmod(0o700)
    for parent, _, names in os.walk(copy):
        for name in ("", *names):
            with suppress(OSError):  # Only root can, and nobody else needs to.
                os.chown(Path(parent, name), status.st_uid, status.st_gid)
