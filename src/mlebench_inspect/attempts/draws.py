"""Setting an attempt aside for a new draw. The earlier draw stays in the store, and every later record names it."""

import glob
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from mlebench_inspect._util.atomic import write_atomically
from mlebench_inspect._util.text import storable
from mlebench_inspect.attempts.record import AttemptRecord, Draw, UnreadableRecordError
from mlebench_inspect.attempts.store import AttemptStore

SET_ASIDE = ".invalidated-"
"""In the name of an earlier draw's folder, after that of its attempt."""
_FILE = "set-aside.json"


def earlier_draws(store: AttemptStore) -> list[Draw]:
    """The draws of an attempt that were set aside, oldest first."""
    return [draw for draw, _ in _with_folders(store)]


def draw_at(store: AttemptStore, time: datetime) -> AttemptStore:
    """The folder of the draw that was the attempt's at this time, wherever it is now."""
    for draw, folder in _with_folders(store):
        if draw.set_aside_at and draw.set_aside_at > time:
            return AttemptStore(store.artifacts, folder)
    return store


def set_aside(store: AttemptStore, name: str, reason: str | None, logged: AttemptRecord | None = None) -> Draw | None:
    """Move an attempt's folder away, so that the next launch starts it anew. The caller holds its lock.

    Args:
        store: The attempt.
        name: Of this request. One that was carried out before does nothing, and returns `None`.
        reason: The user's.
        logged: Its record in a log, which has a grade even if it was interrupted or the store was cleared.
    """
    aside = store.folder.with_name(f"{store.folder.name}{SET_ASIDE}{quote(name, safe='')}")
    if aside.exists():
        return None
    draw = Draw.of(logged) if logged else _stored(store)
    draw.reason = storable(reason) if reason else None
    draw.set_aside_at = datetime.now(UTC)
    write_atomically(store.folder / _FILE, draw.model_dump_json())
    store.folder.rename(aside)
    return draw


def _stored(store: AttemptStore) -> Draw:
    try:
        return Draw.of(store.read(history=False))
    except UnreadableRecordError:  # That may be why it is set aside.
        return Draw()


def _with_folders(store: AttemptStore) -> list[tuple[Draw, Path]]:
    folders = store.folder.parent.glob(f"{glob.escape(store.folder.name)}{SET_ASIDE}*")
    draws = [(_read(store, folder), folder) for folder in sorted(folders, key=lambda folder: folder.stat().st_mtime)]
    return sorted(draws, key=lambda each: each[0].set_aside_at or datetime.min.replace(tzinfo=UTC))


def _read(store: AttemptStore, folder: Path) -> Draw:
    file = folder / _FILE
    if not file.exists():  # Before format 5, only the folder was kept.
        return _stored(AttemptStore(store.artifacts, folder))
    try:
        return Draw.model_validate_json(file.read_bytes())
    except ValueError:
        raise UnreadableRecordError(f"{file} is damaged. Restore it from a copy, or delete it.") from None
