"""A competition without its name: the rewritten description, and a twin of the public folder at a neutral path.

A container's mount table shows where each mount lies on the host, with links resolved. So the twin is a real folder,
of hard links wherever the file system allows them.

### What an obfuscated run hides

With `-T description=obfuscated`, the prompts, `/home/instructions.txt` and `/home/data/description.md` have the
rewritten text, and `description_obfuscated.md` is left out of the data. Validator messages, paths, the host name and
the environment do not name the competition, and an outside agent's `COMPETITION_ID` is `competition`.

Before the agent starts, the sandbox's mount table, host name and environment are searched for the competition's id and
for "kaggle". A match, as from a weights cache in `/mnt/kaggle`, ends the attempt as an error.

These can still identify the competition:

- the names of files, folders, columns and classes, and any README in the data. The validator quotes column names too;
- the metric, and the task as the rewritten text describes it. A run warns if that text has the id or "kaggle" in it;
- the default path of the weights cache, which has `mlebench` in it. `MLEBENCH_WEIGHTS` moves it;
- everything, in the local sandbox, where the agent can read the host.

### The neutral folder

A mount table shows the host's paths, so an obfuscated run mounts a twin of the public folder, made of hard links. The
prepared folder is not written to, and may be read-only.

- Twins lie in `.attempt-data-<uid>/` in the nearest writable folder, from the data folder upwards, whose path names
  neither the competition, Kaggle nor the benchmark. By default that is `~/.cache`.
- Where links are not possible, as across file systems or to another user's files, the files are copied once, after a
  check for room and a warning.
- Twins are made when the task loads, for all of its competitions, so choose a few with `-T competitions` and not with
  `--sample-id`.
- A competition that is prepared again gets a new twin. Old twins keep their files' space, so delete the folder when no
  run is using it.
"""

import hashlib
import logging
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs
from filelock import FileLock

from mlebench_inspect._util.disk import free_bytes, spoken_size, writable
from mlebench_inspect.benchmark.agent_data import AgentData
from mlebench_inspect.benchmark.documents import DESCRIPTION, Documents
from mlebench_inspect.benchmark.prepared import Prepared
from mlebench_inspect.errors import DiskError, MlebenchError, NotPreparedError

OBFUSCATED = "description_obfuscated.md"
NEUTRAL_DIR_VARIABLE = "MLEBENCH_NEUTRAL_DIR"
"""Where a run keeps the folders that it makes for sandboxes to mount, such as the data with an obfuscated description.
Its path must not name the competition, Kaggle or the benchmark. It is best on the data's file system, and on Kubernetes
it must be on the data's claim."""
_BENCHMARK = ("mle-bench", "mlebench", "mle_bench")
_ELSEWHERE = f"Set {NEUTRAL_DIR_VARIABLE} to a writable folder with a neutral path, best on the data's file system."

logger = logging.getLogger(__name__)


def obfuscated_description(prepared: Prepared) -> str:
    """Never downloads."""
    if OBFUSCATED not in prepared.competition.document_sha256:
        raise MlebenchError(
            f"{prepared.competition.id} has no obfuscated description: only the Kaggle competitions have one. "
            "Leave out -T description."
        )
    content = Documents.kept(prepared, OBFUSCATED)
    if content is None:
        raise NotPreparedError(
            f"The obfuscated description of {prepared.competition.id} is missing or altered, "
            "and an eval never downloads. "
            f"Run `{prepared.prepare_command}` with access to github.com, or with MLEBENCH_DOCUMENTS set to a mirror."
        )
    return content.decode(errors="replace")


def telling_line(text: str, prepared: Prepared) -> str | None:
    """The first line that names the competition or Kaggle."""
    words = ("kaggle", prepared.competition.id.lower())
    return next((line for line in text.splitlines() if any(word in line.lower() for word in words)), None)


def neutral_twin(data: AgentData) -> Path:
    """The public files with the obfuscated description."""
    prepared = data.prepared
    description = obfuscated_description(prepared)
    if line := telling_line(description, prepared):
        logger.warning(f"The rewritten description of {prepared.competition.id} still says: {line.strip()[:200]!r}")
    return twin_with(data, description)


def twin_with(data: AgentData, description: str) -> Path:
    """The public files with another description. It is made once, and anew if the folder's top level changes."""
    prepared = data.prepared
    public = data.public.resolve()
    home = home_of_twins(public, prepared)
    try:
        tops = [(path.name, path.lstat()) for path in _listing(public) if path.name not in (DESCRIPTION, OBFUSCATED)]
        stamp = [str(public), description, [(name, top.st_ino, top.st_size, top.st_mtime_ns) for name, top in tops]]
        twin = home / hashlib.sha256(ascii(stamp).encode()).hexdigest()[:20]
        if not twin.is_dir():
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(twin.with_suffix(".lock")):
                if not twin.is_dir():
                    _build(public, twin, description, prepared.competition.id)
    except OSError as error:
        raise DiskError(f"{prepared.competition.id} cannot be given a neutral path ({error}). {_ELSEWHERE}") from error
    return twin


def home_of_twins(public: Path, prepared: Prepared) -> Path:
    """In the nearest folder above the data that will do, since hard links cannot leave a file system."""

    def neutral(path: Path) -> bool:
        return not telling_line(str(path), prepared) and not any(word in str(path).lower() for word in _BENCHMARK)

    name = f".attempt-data-{os.getuid()}"
    if chosen := os.environ.get(NEUTRAL_DIR_VARIABLE):
        folder = Path(chosen).expanduser().resolve()
        if not neutral(folder):
            raise MlebenchError(f"{folder} names the competition, Kaggle or the benchmark. {_ELSEWHERE}")
        return folder / name
    device = public.stat().st_dev
    # Not in the competition's own folder, and not at the top of the machine.
    above = [folder for folder in public.parents[2:-1] if folder.stat().st_dev == device]
    for folder in (*above, platformdirs.user_cache_path().resolve()):
        if neutral(folder) and writable(folder / name):
            return folder / name
    raise DiskError(f"No folder near {public} can hold its twin. {_ELSEWHERE}")


def _build(public: Path, twin: Path, description: str, competition_id: str) -> None:
    staging = twin.with_suffix(".partial")
    shutil.rmtree(staging, ignore_errors=True)
    copying = False
    try:
        _make_folder(public, staging)
        for source, mode in _below(public):
            target = staging / source.relative_to(public)
            if source.parent == public and source.name in (DESCRIPTION, OBFUSCATED):
                continue
            if stat.S_ISLNK(mode):
                target.symlink_to(source.readlink())
            elif stat.S_ISDIR(mode):
                _make_folder(source, target)
            else:
                try:
                    target.hardlink_to(source)
                except OSError:
                    if not copying:
                        _before_copying(public, twin.parent, competition_id)
                        copying = True
                    shutil.copy2(source, target)
        (staging / DESCRIPTION).write_text(description, encoding="utf-8")
        (staging / DESCRIPTION).chmod(0o644)
        staging.rename(twin)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _make_folder(source: Path, target: Path) -> None:
    status = source.stat()
    target.mkdir()
    target.chmod(stat.S_IMODE(status.st_mode) | 0o700)
    with suppress(OSError):  # The sandbox's user is the owner of data that others may not read.
        os.chown(target, status.st_uid, status.st_gid)


def _before_copying(public: Path, home: Path, competition_id: str) -> None:
    size = sum(path.lstat().st_size for path, mode in _below(public) if stat.S_ISREG(mode))
    cause = f"{competition_id} cannot be hard-linked into {home}, so it needs a copy of {spoken_size(size)}"
    if (free := free_bytes(home)) is not None and size > free:
        raise DiskError(f"{cause}, and only {spoken_size(free)} is free. {_ELSEWHERE}")
    logger.warning(f"{cause}. It is made once.")


def _below(folder: Path) -> Iterator[tuple[Path, int]]:
    """By name, so that the twin's times and inode numbers say nothing of the order in which the data was written."""
    for path in _listing(folder):
        yield path, (mode := path.lstat().st_mode)
        if stat.S_ISDIR(mode):
            yield from _below(path)


def _listing(folder: Path) -> list[Path]:
    return sorted(folder.iterdir(), key=lambda path: path.name)
