"""Parsed answers, kept as memory-mapped Arrow files so that later gradings, in any process, need not parse them again.

An entry is named after all that determines its content: the answers' checksum, the code that parsed them, and what
was asked for. It ends in a checksum of that name and its own bytes, which is compared at every use. An entry that is
missing or damaged is computed again, and where the cache cannot be written, grading goes on without it.

### The cache of parsed answers

Answers of 1 MiB or more are parsed once, and later validations and gradings use the result from any process. Nothing is
written to the data folder, so it may be read-only. You can delete the cache at any time.

- It lies in `mle-bench/parsed-answers-<user id>` in your cache folder, unless `MLEBENCH_ANSWERS_CACHE` moves it.
- It holds answers, so no sandbox mounts it, and it is not used if other users can open it.
- The answers of denoising-dirty-documents take 270 MB there.
- The answers of tensorflow2-question-answering are not a CSV file, and are not cached.
"""

import logging
import os
import shutil
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import platformdirs
import pyarrow as pa
import xxhash

from mlebench_inspect._util.environment import switch

logger = logging.getLogger(__name__)

MIN_ANSWERS_BYTES = 1 << 20
"""Smaller answers are parsed in a few milliseconds, and are not cached."""
CACHE_VARIABLE = "MLEBENCH_ANSWERS_CACHE"
"""Another parent folder for the cache of parsed answers. `off`, `0`, `false` or `no` turns the cache off."""
MAX_CACHE_BYTES = 2 << 30
"""The cache of parsed answers. The entries that were used least recently are deleted first."""
_SHARE_OF_FREE_SPACE = 0.1  # the most that one entry may take: a run's own files may need the same disk
_CHECKSUM_BYTES = 16
_computing = threading.RLock()  # One entry may be computed from another.

Cached = Callable[[str, Callable[[], pa.Table]], pa.Table]
"""Takes the name of a table that is derived from one file, and a function that computes it. Gives the table."""


def uncached(_name: str, compute: Callable[[], pa.Table]) -> pa.Table:
    """The `Cached` of a file that has no cache, such as a submission."""
    return compute()


def cache_for(answers: Path, checksum: Callable[[Path], str], known: str | None = None) -> Cached:
    """The cache of one answers file, or `uncached` if the file is small or there is no private folder for it.

    Args:
        answers: The file.
        checksum: Gives the checksum of a file's content.
        known: The file's checksum, if it has just been verified.
    """
    chosen = switch(CACHE_VARIABLE, unset=True)
    if not chosen or answers.stat().st_size < MIN_ANSWERS_BYTES:
        return uncached
    try:
        parent = Path(chosen).expanduser() if isinstance(chosen, str) else platformdirs.user_cache_path() / "mle-bench"
        folder = parent / f"parsed-answers-{os.getuid()}"
        folder.mkdir(0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except (OSError, RuntimeError) as error:  # RuntimeError: the user has no home folder
        logger.debug("Parsed answers are not cached: %s", error)
        return uncached
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        logger.warning("Parsed answers are not cached, because other users can open %s. Delete that folder.", folder)
        return uncached
    expected = known or checksum(answers)
    return _AnswersCache(folder, expected, lambda: checksum(answers) == expected)


@dataclass(frozen=True)
class _AnswersCache:
    folder: Path
    checksum: str
    unchanged: Callable[[], bool]

    def __call__(self, name: str, compute: Callable[[], pa.Table]) -> pa.Table:
        path = self.folder / xxhash.xxh3_128_hexdigest(repr((self.checksum, _code_checksum(), name)).encode())
        if (table := _load(path)) is not None:
            return table
        with _computing:
            if (table := _load(path)) is not None:  # Another thread has just stored it.
                return table
            table = compute()
            try:
                # Answers that were replaced while they were read must not be stored under the old checksum.
                if self.unchanged() and _make_room(self.folder, table.nbytes):
                    _store(path, table)
            except OSError as error:
                logger.debug("Parsed answers are not cached: %s", error)
        return table


@cache
def _code_checksum() -> str:
    """Changes with the parser, so that nobody has to remember to raise a version."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return xxhash.xxh3_128_hexdigest(b"\0".join([pa.__version__.encode(), *sources]))


def _entry_checksum(path: Path, content: pa.Buffer) -> bytes:
    checksum = xxhash.xxh3_128(path.name.encode())
    checksum.update(content)
    return checksum.digest()


def _load(path: Path) -> pa.Table | None:
    try:
        with pa.memory_map(str(path)) as file:
            content, checksum = file.read_buffer(max(file.size() - _CHECKSUM_BYTES, 0)), file.read()
    except OSError:
        return None
    if checksum != _entry_checksum(path, content):
        return None
    with suppress(OSError):
        os.utime(path)  # marks it as recently used
    return pa.ipc.open_stream(content).read_all()


def _store(path: Path, table: pa.Table) -> None:
    """Entries are replaced and never changed, since others may have them mapped. The checksum replaces `fsync`."""
    descriptor, temporary = tempfile.mkstemp(dir=path.parent)  # readable by its owner alone
    try:
        with os.fdopen(descriptor, "wb") as file:
            with pa.ipc.new_stream(file, table.schema) as writer:
                writer.write_table(table)
            file.flush()
            with pa.memory_map(temporary) as written:
                file.write(_entry_checksum(path, written.read_buffer()))
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)


def _make_room(folder: Path, size: int) -> bool:
    """Delete the least recently used files until `size` more bytes fit. False if an entry of that size is too large."""
    if size > min(MAX_CACHE_BYTES, _SHARE_OF_FREE_SPACE * shutil.disk_usage(folder).free):
        return False
    files = [(path.stat(), path) for path in folder.iterdir()]
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime_ns):
        size += status.st_size
        if size > MAX_CACHE_BYTES:
            path.unlink(missing_ok=True)
    return True
