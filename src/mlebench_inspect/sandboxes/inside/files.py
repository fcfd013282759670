"""Reads the agent's files without trusting them. Content goes to stdout, and a JSON verdict to stderr."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import signal
import stat
import sys

_KINDS = {stat.S_IFLNK: "a symbolic link", stat.S_IFIFO: "a pipe", stat.S_IFDIR: "a folder", stat.S_IFSOCK: "a socket"}
_OPEN = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
_MAX_LISTED = 50_000
_MAX_PACKED = 5_000
_CACHES = {"__pycache__", ".git", ".ipynb_checkpoints", ".venv", "node_modules"}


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
        parent, name = descriptor, "/" + "/".join(parts[:depth])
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
    version = f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"
    return {"size": status.st_size, "version": version, "being_written": being_written(descriptor)}


def look(path: str) -> dict:
    return {"state": state(open_strictly(path, stat.S_IFREG))}


def copy(path: str, max_bytes: int) -> dict:
    descriptor = open_strictly(path, stat.S_IFREG)
    before = state(descriptor)
    left = before["size"]
    if left > max_bytes:
        raise Refused(f"{path} holds {left:,} bytes, over the limit of {max_bytes:,}.")
    while left and (block := os.read(descriptor, min(left, 1 << 20))):
        sys.stdout.buffer.write(block)
        left -= len(block)
    after = state(descriptor)
    after["being_written"] |= before["being_written"]
    return {"state": after, "changed": bool(left) or after["version"] != before["version"]}


def listing(folder: int) -> list[tuple[int, str]]:
    found = []
    for parent, folders, names, descriptor in os.fwalk(dir_fd=folder):
        folders[:] = sorted(set(folders) - _CACHES)
        for name in sorted(names):
            with contextlib.suppress(OSError):
                found.append((os.lstat(name, dir_fd=descriptor).st_size, f"{parent}/{name}"[2:]))
            if len(found) == _MAX_LISTED:
                return found
    return found


def pack(path: str, max_bytes: int, max_file_bytes: int) -> dict:
    """Scripts first, then the smallest: code is what must survive a folder full of data."""
    import io
    import tarfile

    files = listing(open_strictly(path, stat.S_IFDIR))
    files.sort(key=lambda file: (not file[1].endswith((".py", ".sh", ".ipynb")), file))
    skipped, packed = [], 0
    with tarfile.open(fileobj=sys.stdout.buffer, mode="w|", format=tarfile.PAX_FORMAT) as archive:
        for size, name in files:
            room = min(max_file_bytes, max_bytes)
            try:
                if size > room or packed == _MAX_PACKED:
                    raise Refused
                with os.fdopen(open_strictly(f"{path}/{name}", stat.S_IFREG), "rb") as file:
                    content, mode = file.read(room + 1), os.fstat(file.fileno()).st_mode
                if len(content) > room:
                    raise Refused
            except (Refused, OSError):
                skipped.append(os.fsencode(name).decode(errors="replace"))
                continue
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o755 if mode & stat.S_IXUSR else 0o644
            archive.addfile(member, io.BytesIO(content))
            max_bytes -= len(content)
            packed += 1
    return {"skipped": sorted(skipped)[:100]}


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
