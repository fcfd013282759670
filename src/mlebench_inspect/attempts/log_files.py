"""Finding logs. Every command that is given a folder sees the same ones in it. Local files need no Inspect."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from mlebench_inspect.errors import MlebenchError

Location = Path | str
"""A local path, or a URL as text."""

_LOG_SUFFIXES = (".eval", ".json")
_LFS_POINTER = b"version https://git-lfs"


class UnreadablePathError(MlebenchError):
    """A file, a folder or a URL cannot be searched."""


def location(path: str | os.PathLike[str]) -> Location:
    text = os.fspath(path).removeprefix("file://")
    return text if "://" in text else Path(text)


def find_logs(places: Iterable[Location]) -> dict[Location, float]:
    """The Inspect logs of any task at these places and below them, each with the time when it was written."""
    places = list(places)
    logs: dict[Location, float] = {}
    logs.update(local_logs(place for place in places if isinstance(place, Path)).items())
    for place in places:
        if isinstance(place, str):
            logs.update(_logs_at(place).items())
    return logs


def local_logs(places: Iterable[Path]) -> dict[Path, float]:
    """`find_logs` for a caller that takes no URL."""
    logs = {}
    for file in find_files(places, _LOG_SUFFIXES):
        try:
            if is_log(file):
                logs[file] = file.stat().st_mtime
        except OSError as error:
            if os.path.lexists(file):  # Otherwise a run that is going on has just removed it.
                raise _unreadable(error) from None
    return logs


def find_files(places: Iterable[Path], endings: tuple[str, ...]) -> list[Path]:
    """The files among `places`, and those below its folders whose names have such an ending. Each comes once."""
    found = {}
    try:
        for place in places:
            if place.is_dir():
                files = list(_files_below(place, endings))
            else:
                place.stat()
                files = [place]
            for file in files:
                # A file's own name is kept rather than a link's, because a log's name and folder lead to its store.
                target = file.resolve()
                if target not in found or not file.is_symlink():
                    found[target] = file
    except OSError as error:
        raise _unreadable(error) from None
    return list(found.values())


def is_log(path: Path) -> bool:
    if path.suffix == ".eval":
        return True
    with path.open("rb") as file:
        start = b"".join(file.read(512).split())
    return start.startswith(b'{"version":') and b'"eval":{' in start


def require_content(path: Path) -> None:
    """Reject the few lines that Git LFS leaves in the place of a file that it has not fetched."""
    if not path.is_file():  # A pipe can be read only once.
        return
    with path.open("rb") as file:
        start = file.read(len(_LFS_POINTER))
    if start == _LFS_POINTER:
        raise UnreadablePathError(
            f"{path} is only a Git LFS pointer, and its content has not been fetched. Run `git lfs pull` in the "
            "checkout that it comes from (after `git lfs install`), or give a folder that does not hold it."
        )


def _is_passed_over(name: str) -> bool:
    """What agents wrote must never be taken for a result, and it lies in the artifact store and in checkpoints."""
    return name == "artifacts" or name.startswith(".") or name.endswith(".checkpoints")


def _files_below(root: Path, endings: tuple[str, ...]) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    visited = set()
    for parent, folders, names in os.walk(root, onerror=fail, followlinks=True):
        home = Path(parent)
        if home.resolve() in visited:
            folders.clear()
            continue
        visited.add(home.resolve())
        if "code" in folders and (home.parent / "submission.jsonl").exists():  # An agent's, in a run group.
            folders.remove("code")
        folders[:] = sorted(name for name in folders if not _is_passed_over(name))
        for name in sorted(names):
            if name.endswith(endings) and not _is_passed_over(name):
                yield home / name


def _logs_at(url: str) -> dict[str, float]:
    from inspect_ai.log import list_eval_logs  # Importing Inspect takes two seconds.

    folder, _, name = url.rpartition("/")
    is_one_log = name.endswith(_LOG_SUFFIXES)
    try:
        listing = list_eval_logs(folder, recursive=False) if is_one_log else list_eval_logs(url)
    except Exception as error:  # Inspect passes on whatever the storage's client raises.
        raise UnreadablePathError(
            f"{url} cannot be read ({type(error).__name__}: {str(error)[:200]}). Check the address and your access."
        ) from error
    logs = {}
    for each in listing:
        if is_one_log:
            wanted = each.name.endswith(f"/{name}")
        else:
            below = each.name.removeprefix(url.rstrip("/"))
            wanted = not any(map(_is_passed_over, below.split("/")))
        if wanted:
            logs[each.name] = each.mtime or 0.0
    if not logs:
        raise UnreadablePathError(f"There is no Inspect log at {url}. Grading reports and bundles must be local files.")
    return logs


def _unreadable(error: OSError) -> UnreadablePathError:
    return UnreadablePathError(f"{error.filename} cannot be read: {error.strerror}.")
