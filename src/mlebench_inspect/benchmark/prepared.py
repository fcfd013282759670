"""Finding a competition's data on this machine.

### A competition's data folder

```
<data_dir>/<id>/
  prepared/
    public/                 mounted read-only at /home/data, with description.md
    private/                the answers
    manifest.json           format version, fingerprint, whether verified
    manifest-files.jsonl    each file's name, size and XXH3-128 checksum
  prepared-hidden/public/   mounted in its place where that leaks
  prepared-sealed/          the sealed edition, laid out alike, if it was asked for
  documents/                both descriptions and the list of public notebooks
  <id>.zip                  the download, until it is prepared; or your own, which is used and never deleted
```

For a read-only folder, the manifest and the documents are kept under `mle-bench/read-only` in the user's cache folder.

`mlebench list` shows one of four states:

- `verified`: the top-level tables have the reference's MD5s, or need none.
- `unverified`: prepared with `--skip-verification`, which marks each log; or by the reference, and not adopted yet.
- `damaged`: the answers, the sample or a whole folder is gone, the last check failed, or the data is of another version
  of the competition. No attempt starts on it.
- `missing`: not prepared.
"""

import hashlib
import logging
import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import platformdirs

from mlebench_inspect._util.disk import writable
from mlebench_inspect._util.reading import read_text
from mlebench_inspect.benchmark import catalog
from mlebench_inspect.benchmark.brief import write_brief
from mlebench_inspect.benchmark.catalog import all_competitions
from mlebench_inspect.benchmark.custom import folder as custom
from mlebench_inspect.competitions import builtin, plugins
from mlebench_inspect.competitions.definition import Competition
from mlebench_inspect.data.manifest import MANIFEST_FILES, Manifest, record_file
from mlebench_inspect.errors import (
    DamagedDataError,
    MlebenchError,
    NotPreparedError,
    PluginError,
    UnknownCompetitionError,
)

logger = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]
DATA_DIR_VARIABLE = "MLEBENCH_DATA_DIR"
"""The folder of the prepared data, where `--data-dir` or `data_dir` names none. By default it is `mle-bench/data` in
the user's cache folder."""
EDITIONS = {"default": "prepared", "sealed": "prepared-sealed"}
"""Each edition's folder."""
DAMAGE_NOTE = "damaged.txt"
"""Left beside the manifest by a check that failed, until one passes."""
State = Literal["verified", "unverified", "damaged", "missing"]


def data_folder(data_dir: PathLike | None = None) -> Path:
    chosen = data_dir or os.environ.get(DATA_DIR_VARIABLE) or platformdirs.user_cache_path() / "mle-bench" / "data"
    return Path(chosen).expanduser().absolute()


@dataclass(frozen=True)
class Prepared:
    """Where one edition of a competition lies, or will lie."""

    competition: Competition
    home: Path
    edition: str = "default"

    @property
    def files_version(self) -> int:
        """The version that the manifest must have. A seal that changes only the scoring leaves it as it was."""
        seal = self.competition.seal if self.edition == "sealed" else None
        return self.competition.version - (seal.version - seal.files_version if seal else 0)

    @property
    def root(self) -> Path:
        return self.home / EDITIONS[self.edition]

    @property
    def public(self) -> Path:
        return self.root / "public"

    @property
    def private(self) -> Path:
        return self.root / "private"

    @property
    def answers(self) -> Path:
        return self.root / self.competition.answers

    @property
    def sample_submission(self) -> Path:
        return self.root / self.competition.sample_submission

    @property
    def like_reference(self) -> bool:
        """Whether the reference's checksums apply."""
        return self.competition.from_kaggle and not self.competition.package and self.edition == "default"

    def in_edition(self, edition: str) -> "Prepared":
        return locate(self.home.name, self.home.parent, edition)

    @property
    def records(self) -> Path:
        """Where our manifest lies: in the prepared folder, or in the user's cache if that is read-only."""
        if any((self.root / name).exists() for name in MANIFEST_FILES) or writable(self.root):
            return self.root
        return self.in_cache(self.root)

    @property
    def documents(self) -> Path:
        """Where the descriptions and the list of notebooks are kept, out of the agent's reach."""
        beside = self.home / "documents"
        return beside if beside.is_dir() or writable(self.home) else self.in_cache(beside)

    def in_cache(self, read_only: Path, cache: str | None = None) -> Path:
        """A folder for what belongs in `read_only`. It lies in `cache`, by default in the user's."""
        key = hashlib.sha256(os.fsencode(read_only.resolve())).hexdigest()[:16]
        folder = Path(cache or platformdirs.user_cache_path() / "mle-bench" / "read-only").expanduser().absolute()
        return folder / f"{self.competition.id}-{key}"

    @cached_property
    def manifest(self) -> Manifest | None:
        """`None` for a folder that the reference prepared, until it is adopted."""
        return Manifest.read(self.records)

    @property
    def exists(self) -> bool:
        """Whether the data is there and not known to be damaged. Only `mlebench verify` reads every file."""
        return self.state in ("verified", "unverified")

    @property
    def state(self) -> State:
        if not self.root.is_dir():
            return "missing"
        if self.damage():
            return "damaged"
        return "verified" if self.verified else "unverified"

    def damage(self) -> str | None:
        """What a glance at the folder, or the last full check, shows to be wrong with it."""
        try:
            folders = self.manifest.folders if self.manifest else self.competition.layout.folders
        except MlebenchError as error:
            return str(error)
        if outdated := self._outdated:
            return outdated
        if (note := self.records / DAMAGE_NOTE).is_file():
            return note.read_text(encoding="utf-8", errors="replace")
        lost = [
            name
            for name in (self.competition.answers, self.competition.sample_submission)
            if not (self.root / name).is_file()
        ]
        lost += [name for name in ("public/", *(f"public/{top}/" for top in folders)) if _is_bare(self.root / name)]
        return f"Missing or empty: {', '.join(lost)}." if lost else None

    @property
    def _outdated(self) -> str | None:
        if self.manifest and (made_for := self.manifest.competition_version) != self.files_version:
            return (
                f"The data is of version {made_for} of the competition, and version {self.files_version} is installed."
            )
        return None

    @property
    def verified(self) -> bool:
        return self.manifest is not None and self.manifest.verified

    @property
    def fingerprint(self) -> str | None:
        return self.manifest.fingerprint if self.manifest else None

    @property
    def prepare_command(self) -> str:
        elsewhere = [] if self.home.parent == data_folder() else ["--data-dir", str(self.home.parent)]
        edition = [] if self.edition == "default" else ["--edition", self.edition]
        return shlex.join(["mlebench", "prepare", "-c", self.competition.id, *edition, *elsewhere])

    def require(self) -> "Prepared":
        if self.root.is_dir() and (damage := self.damage()):
            raise NotPreparedError(f"{self.root} is incomplete or damaged. {damage} Run `{self.prepare_command}`.")
        if not self.root.is_dir():
            edition = "" if self.edition == "default" else f" ({self.edition} edition)"
            size = (
                f" ({self.competition.size_gb:g} GB to download)"
                if self.competition.size_gb and self.like_reference
                else ""
            )
            raise NotPreparedError(
                f"{self.competition.id}{edition} is not prepared in {self.home.parent}. "
                f"Run `{self.prepare_command}`{size}."
            )
        return self

    def check_answers(self) -> None:
        """Raise unless the answers are there, and are the ones that the manifest lists."""
        if outdated := self._outdated:
            raise self.damaged(outdated)
        if self.manifest and (
            not self.answers.is_file() or record_file(self.answers).checksum != self.manifest.answers_checksum
        ):
            raise self.damaged(f"The answers in {self.answers} are damaged: they differ from the manifest.")
        if not (self.answers.is_file() and self.sample_submission.is_file()):
            self.require()

    def damaged(self, cause: str) -> DamagedDataError:
        return DamagedDataError(f"{cause} Run `{self.prepare_command}` to prepare them again.")

    @property
    def has_original_description(self) -> bool:
        path = self.public / "description.md"
        original = self.competition.document_sha256.get("description.md")
        return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == original

    @property
    def description_kind(self) -> Literal["original", "brief", "edited"]:
        """What `description()` gives. For a competition that has no original, any text is its brief."""
        if self.has_original_description:
            return "original"
        path = self.public / "description.md"
        if "description.md" not in self.competition.document_sha256 or not path.is_file() or self.has_outdated_brief():
            return "brief"
        return "brief" if path.read_bytes() == write_brief(self.competition, self.root).encode() else "edited"

    def description(self) -> str:
        path = self.public / "description.md"
        if self.has_outdated_brief():
            logger.warning("%s describes another version's metric. Run `%s` to update it.", path, self.prepare_command)
        elif path.is_file():
            return read_text(path, lenient=True)
        return write_brief(self.competition, self.root)

    def has_outdated_brief(self) -> bool:
        """Whether `description.md` is our brief as another version of the competition words it."""
        path, newest = self.public / "description.md", self.in_edition(self.edition).competition.version
        if newest == 1 or not path.is_file() or self.has_original_description:
            return False
        briefs = {write_brief(self.at_version(each).competition, self.root) for each in range(1, newest + 1)}
        return path.read_text(encoding="utf-8", errors="replace") in briefs - {write_brief(self.competition, self.root)}

    def at_version(self, version: int) -> "Prepared":
        """The same data as an earlier version describes and scores it, if the seal keeps that version."""
        if version == self.competition.version:
            return self
        return replace(self, competition=self.in_edition("default").competition.in_edition(self.edition, version))


@contextmanager
def locked(home: Path) -> Iterator[None]:
    """Keep other processes from changing a competition's folder. The lock ends with the process that holds it."""
    from filelock import FileLock, Timeout  # Grading loads this module, and takes no lock.

    path = home / ".lock"
    if not writable(home) or (path.exists() and not os.access(path, os.W_OK)):
        yield
        return
    home.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path, mode=0o666)
    try:
        lock.acquire(timeout=2)
    except Timeout:
        logger.warning("Waiting for another process that is working on %s.", home.name)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _is_bare(folder: Path) -> bool:
    try:
        with os.scandir(folder) as inside:
            return next(inside, None) is None
    except OSError:
        return True


def with_folders(data_dir: PathLike | None = None) -> list[Prepared]:
    """The built-in and plug-in competitions that have a folder in `data_dir`, in whatever state."""
    homes = {data_folder(data_dir) / name: competition for name, competition in all_competitions().items()}
    return [Prepared(each, home) for home, each in homes.items() if home.is_dir() and not custom.is_custom(home)]


def locate(competition_id: str, data_dir: PathLike | None = None, edition: str = "default") -> Prepared:
    """Where the competition's data belongs, whether or not it is there.

    A private competition goes by the path of its folder, or by the folder's name if it lies in `data_dir`.
    """
    if edition not in EDITIONS:
        raise MlebenchError(f"There is no edition {edition!r}. The editions are {', '.join(EDITIONS)}.")
    if not builtin.find(competition_id):
        for folder in (data_folder(data_dir) / competition_id, Path(competition_id).expanduser()):
            if custom.is_custom(folder):
                if hidden := plugins.installed().competitions.get(competition_id):
                    raise PluginError(
                        f"{competition_id} names both the private competition in {folder} and a competition of the "
                        f"plug-in {hidden.package}. Rename the folder, or uninstall the plug-in."
                    )
                folder = Path(os.path.abspath(folder))  # noqa: PTH100  # without `..`, but a link keeps its name
                return Prepared(custom.load(folder), folder, edition)
        if os.sep in competition_id:
            raise UnknownCompetitionError(
                f"{competition_id} is not a competition's folder: it has no {custom.DEFINITION}. "
                "`mlebench new` makes one."
            )
    return Prepared(catalog.competition(competition_id, edition), data_folder(data_dir) / competition_id, edition)
