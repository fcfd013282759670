"""The copies of a treatment that a run works from, so that no later edit of the user's files reaches it.

### Where added files are mounted from

`/home/files` is mounted from a copy in `.added-files-<uid>` in the data folder. Where that is read-only, or the
description is obfuscated, the copy lies in the neutral folder that obfuscated data is mounted from. Delete these copies
when no run is using them.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from filelock import FileLock

from mlebench_inspect._util.atomic import replacing
from mlebench_inspect._util.disk import writable
from mlebench_inspect.attempts.treatments import FILES, Additions, stored_copy
from mlebench_inspect.benchmark.obfuscation import home_of_twins
from mlebench_inspect.benchmark.prepared import Prepared
from mlebench_inspect.errors import DiskError, MlebenchError
from mlebench_inspect.tasks.treatments.contents import Item, Treatment

_FILE_MODE = 0o555
"""The same for all, since a file's mode is not part of a treatment, and any of them may be a program."""


def keep(treatment: Treatment, store: Path) -> Treatment:
    """Copy a treatment into the store with this root, and return it as it lies there."""
    folder = stored_copy(store, treatment.kind, treatment.value)
    if folder.resolve() == treatment.source.resolve():
        return treatment
    if folder.resolve().is_relative_to(treatment.source.resolve()):
        raise MlebenchError(
            f"-T {treatment.kind}={treatment.source} holds the run's own logs, with the test scores of its attempts. "
            "Keep a treatment in a folder of its own."
        )
    _mirror(treatment.items, folder)
    items = dict(treatment.items)
    if treatment.kind == FILES:
        items = {name: Item(folder / name, item.size, item.sha256) for name, item in items.items()}
    return Treatment(treatment.kind, folder, items)


def additions_for(treatments: Iterable[Treatment], prepared: Prepared, obfuscated: bool) -> Additions:
    """What a competition's attempts get. Its files are copied to a folder that has no other competition's.

    Args:
        treatments: The run's.
        prepared: The competition's data. The folder lies near it, since every sandbox can mount from there.
        obfuscated: Whether the folder's path, which a sandbox can see, must not hint at the benchmark.
    """
    competition = prepared.competition.id
    text = ""
    files: dict[str, Item] = {}
    for treatment in treatments:
        if treatment.kind == FILES:
            files = treatment.files_for(competition)
        else:
            text = treatment.text_for(competition)
    if not files:
        return Additions(text)
    checksums = json.dumps({name: item.sha256 for name, item in files.items()}, sort_keys=True)
    home = prepared.home.parent / f".added-files-{os.getuid()}"
    if obfuscated or not writable(home):
        home = home_of_twins(prepared.public.resolve(), prepared)
    folder = home / f"{FILES}-{hashlib.sha256(checksums.encode()).hexdigest()[:20]}"
    _mirror(files, folder, mode_of_parent=0o700)
    return Additions(text, folder, {name: item.size for name, item in files.items()})


def _mirror(items: Mapping[str, Item], folder: Path, mode_of_parent: int = 0o777) -> None:
    """Make the folder hold just these files. Sound ones stay as they are, since a sandbox may be reading them."""
    try:
        folder.parent.mkdir(mode_of_parent, parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            _remove_others(items, folder)
            for name, item in items.items():
                target = folder / name
                if not target.is_file() or Item.of_file(target).sha256 != item.sha256:
                    _copy(item, target)
            for each, _, _ in os.walk(folder):  # A strict umask would lock out the sandbox's user.
                if Path(each).stat().st_mode & 0o555 != 0o555:
                    Path(each).chmod(0o755)
    except OSError as error:
        raise DiskError(
            f"A treatment cannot be copied to {folder}. {error.filename or 'The disk says'}: {error.strerror}. "
            "Put that right, and try again."
        ) from None


def _remove_others(items: Mapping[str, Item], folder: Path) -> None:
    """An agent without isolation may have left some, and so may a crash."""
    wanted = {folder / name for name in items}
    folders = {parent for file in wanted for parent in file.parents}
    for path in sorted(folder.rglob("*"), reverse=True):
        if path.is_symlink() or not path.is_dir():
            if path.is_symlink() or path not in wanted:
                path.unlink()
        elif path not in folders:
            path.rmdir()


def _copy(item: Item, target: Path) -> None:
    with replacing(target) as temporary:
        if isinstance(item.content, bytes):
            temporary.write_bytes(item.content)
        else:
            shutil.copyfile(item.content, temporary)
        if Item.of_file(temporary).sha256 != item.sha256:
            raise MlebenchError(f"{item.content!s} has changed since the task was made. Put it back, or start anew.")
        temporary.chmod(_FILE_MODE)
