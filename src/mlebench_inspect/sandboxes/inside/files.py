"""Reads the agent's files without trusting them. Content goes to stdout, and a JSON verdict to stderr."""

from __future__ import annotations

import collections
import fcntl
import heapq
import json
import os
import re
import signal
import stat
import sys
import time
from collections.abc import Iterator

_KINDS = {stat.S_IFLNK: "a symbolic link", stat.S_IFIFO: "a pipe", stat.S_IFDIR: "a folder", stat.S_IFSOCK: "a socket"}
_OPEN = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
_MAX_NAMED = 100
_WALK_SECONDS = 10
_ENOUGH_BINARIES = 20  # of one suffix in one folder, after which the rest are taken to be binary too
_INSTALLED_WEIGHT = 10_000
_CACHES = {"__pycache__", ".git", ".ipynb_checkpoints", ".venv", "node_modules", "site-packages", "dist-packages"}
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}
_SOURCE = re.compile(
    r"\.(py|pyx|pxd|pyi|sh|bash|ipynb|r|rmd|jl|c|cc|cpp|h|hpp|cu|cuh|rs|go|java|scala|js|ts|lua|pl|sql)$"
    r"|^(notes\.md|makefile)$",
    re.IGNORECASE,
)
_DATA = set(
    "csv tsv jsonl parquet feather arrow npy npz pkl pickle joblib h5 hdf5 mat pt pth ckpt safetensors bin onnx "  # noqa: SIM905
    "tfrec tfrecord jpg jpeg png gif bmp tif tiff webp dcm dicom nii wav mp3 ogg flac aif aiff mp4 avi "
    "zip gz tar 7z bz2 xz zst pyc so o".split()
)


class Refused(Exception):
    pass


def require(status: os.stat_result, kind: int, name: str) -> None:
    found = stat.S_IFMT(status.st_mode)
    if found != kind:
        wanted = "a regular file" if kind == stat.S_IFREG else "a folder"
        found_text = "a file" if found == stat.S_IFREG else _KINDS.get(found, "a device")
        raise Refused(f"{name} is {found_text}, not {wanted}.")


def open_strictly(path: str, kind: int) -> int:
    """Opens one component at a time, so that no link is followed even if the path is swapped meanwhile."""
    parts = [part for part in path.split("/") if part]
    descriptor = os.open("/", _OPEN)
    for depth, part in enumerate(parts, start=1):
        parent = descriptor
        name = "/" + "/".join(parts[:depth])
        wanted = kind if depth == len(parts) else stat.S_IFDIR
        try:
            require(os.lstat(part, dir_fd=parent), wanted, name)
            # The host's folders above a local workspace may be searchable and yet unreadable.
            passing = getattr(os, "O_PATH", 0) if depth < len(parts) else 0
            descriptor = os.open(part, _OPEN | passing, dir_fd=parent)
        except FileNotFoundError:
            raise
        except OSError as error:
            raise Refused(f"{name} cannot be read: {error.strerror}.") from error
        finally:
            os.close(parent)
        require(os.fstat(descriptor), wanted, name)
    return descriptor


def being_written(descriptor: int) -> bool:
    """Linux refuses a read lease on a file that any process has open for writing."""
    signal.signal(signal.SIGIO, signal.SIG_IGN)
    try:
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except (OSError, AttributeError) as error:
        return isinstance(error, BlockingIOError)
    return False


def state(descriptor: int) -> dict:
    status = os.fstat(descriptor)
    return {
        "size": status.st_size,
        "version": f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}",
        "changed_at": status.st_ctime,
        "being_written": being_written(descriptor),
    }


def look(path: str) -> dict:
    return {"state": state(open_strictly(path, stat.S_IFREG))}


def was_rewritten(path: str, before: os.stat_result, after: os.stat_result) -> bool:
    """Losing its name changes a file's ctime but not its content. Otherwise a writer may have set the mtime back."""
    if (before.st_size, before.st_mtime_ns) != (after.st_size, after.st_mtime_ns):
        return True
    if before.st_ctime_ns == after.st_ctime_ns or before.st_nlink > after.st_nlink:
        return False
    try:
        return os.path.samestat(os.lstat(path), after)
    except OSError:
        return False


def copy(path: str, max_bytes: int) -> dict:
    descriptor = open_strictly(path, stat.S_IFREG)
    before = os.fstat(descriptor)
    opened = state(descriptor)
    left = opened["size"]
    if left > max_bytes:
        raise Refused(f"{path} holds {left:,} bytes, over the limit of {max_bytes:,}.")
    while left:
        block = os.read(descriptor, min(left, 1 << 20))
        if not block:
            break
        sys.stdout.buffer.write(block)
        left -= len(block)
    opened["being_written"] |= being_written(descriptor)
    return {"state": opened, "changed": bool(left) or was_rewritten(path, before, os.fstat(descriptor))}


def suffix(name: str) -> str:
    return name.rpartition(".")[2].lower() if "." in name else ""


def entries(folder: str, code_only: bool) -> tuple[list[str], list[str]]:
    """The folders, and the files that may be wanted. It looks at names alone, which is what keeps it fast."""
    folders = []
    files = []
    descriptor = open_strictly(folder, stat.S_IFDIR)
    try:
        with os.scandir(descriptor) as found:
            for entry in found:
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.name)
                elif not code_only:
                    if not entry.is_dir():
                        files.append(entry.name)
                elif suffix(entry.name) not in _DATA and (
                    entry.is_file(follow_symlinks=False) or _SOURCE.search(entry.name)
                ):
                    files.append(entry.name)
    finally:
        os.close(descriptor)
    return folders, files


def ranked_files(top: str, code_only: bool, skipped: list[str]) -> Iterator[str]:
    """Source files first. Within each kind, the fewer others a file lies among, the sooner it comes.

    So a script in `src` comes before every file of a data set or a library, and its folder is also walked before
    theirs. Folders that cannot be read, or for which no time is left, are added to `skipped`.
    Unless `code_only`, empty folders come last, with a slash at their end.
    """
    waiting = [(1, "")]
    groups = []
    empty = []
    deadline = time.monotonic() + _WALK_SECONDS
    while waiting and time.monotonic() < deadline:
        crowd, folder = heapq.heappop(waiting)
        try:
            folders, files = entries(f"{top}/{folder}", code_only)
        except (Refused, PermissionError):
            skipped.append(folder or "./")
            continue
        except OSError:  # it has just been removed
            continue
        if folder and not _ENVIRONMENT_MARKS.isdisjoint(folders + files):
            continue
        if folder and not code_only and not files and _CACHES.issuperset(folders):
            empty.append(folder)
        installed = {name.partition("-")[0].lower() for name in folders if name.endswith(".dist-info")}
        for name in set(folders) - _CACHES:
            weight = _INSTALLED_WEIGHT if name.partition("-")[0].lower() in installed else 1
            heapq.heappush(waiting, (crowd * len(folders) * weight, f"{folder}{name}/"))
        kinds = collections.defaultdict(list)
        for name in files:
            kinds[not _SOURCE.search(name), suffix(name)].append(name)
        for (other, _), names in kinds.items():
            is_top_source = not folder and not other
            rank = 0 if is_top_source else crowd * len(names)
            groups.append((other, rank, folder, sorted(names)))
    skipped += [folder for _, folder in waiting]
    for _, _, folder, names in sorted(groups):
        yield from (folder + name for name in names)
    yield from sorted(empty)


def pack(path: str, max_bytes: int, max_file_bytes: int, max_files: int, code_only: bool) -> dict:
    import io
    import tarfile

    os.close(open_strictly(path, stat.S_IFDIR))
    skipped: list[str] = []
    binaries: collections.Counter = collections.Counter()
    reads = 5 * max_files
    with tarfile.open(fileobj=sys.stdout.buffer, mode="w|", format=tarfile.PAX_FORMAT) as archive:
        for name in ranked_files(path, code_only, skipped):
            if name.endswith("/"):
                if max_files > 0:
                    member = tarfile.TarInfo(name)
                    member.type = tarfile.DIRTYPE
                    member.mode = 0o755
                    archive.addfile(member)
                    max_files -= 1
                continue
            kind = name.rpartition("/")[0], suffix(name)
            room = min(max_file_bytes, max_bytes)
            if binaries[kind] >= _ENOUGH_BINARIES:
                continue
            try:
                if min(max_files, reads) <= 0:
                    raise Refused
                reads -= 1
                with os.fdopen(open_strictly(f"{path}/{name}", stat.S_IFREG), "rb") as file:
                    status = os.fstat(file.fileno())
                    content = file.read(8192 if status.st_size > room else room + 1)
                if code_only and b"\0" in content:
                    binaries[kind] += 1
                    continue
                if max(status.st_size, len(content)) > room:
                    raise Refused
            except FileNotFoundError:
                continue
            except (Refused, OSError):
                skipped.append(name)
                continue
            member = tarfile.TarInfo(name)
            member.size = len(content)
            member.mode = 0o755 if status.st_mode & stat.S_IXUSR else 0o644
            archive.addfile(member, io.BytesIO(content))
            max_bytes -= len(content)
            max_files -= 1
    names = [os.fsencode(name).decode(errors="replace") for name in skipped[:_MAX_NAMED]]
    return {"count": len(skipped), "names": names}


def main(action: str, **arguments: object) -> dict:
    try:
        return globals()[action](**arguments)
    except FileNotFoundError:
        return {"missing": True}
    except Refused as refusal:
        return {"refused": str(refusal)}


if __name__ == "__main__":
    verdict = main(**json.loads(sys.argv[1]))
    sys.stdout.flush()
    print("\n" + json.dumps(verdict), file=sys.stderr)
