"""Getting a folder of the host into a sandbox that has not mounted it.

### How data reaches another provider's sandbox

An attempt uses the first of these that applies. It compares a sample of the files with the host's, and a folder with
other data is an `error`.

1. The public folder is mounted at `/home/data`.
2. A volume at `/mnt/mlebench` holds it as `<id>/prepared/public`, or as `<id>/prepared-hidden/public` for a competition
   that has that copy.
3. The provider has a `mount` method.
4. It is uploaded in chunks of 32 MiB, again for each attempt and each resumption. This does not count against the
   budget.

Each attempt looks under every mount for the answers and for files that leak them, at their paths below the data folder
and by their content. It ends as an `error` if it finds one. A copy under other names is not found.

The files of `-T files` reach `/home/files` through `mount` or by upload, with no change to your configuration. An agent
that is root can change its own uploaded copy.
"""

import json
import logging
import os
import stat
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from mlebench_inspect._util.disk import spoken_size
from mlebench_inspect.errors import SandboxError
from mlebench_inspect.sandboxes import inside
from mlebench_inspect.sandboxes.base import SETUP_TIMEOUT, require
from mlebench_inspect.sandboxes.capabilities import Mounts
from mlebench_inspect.sandboxes.data import VOLUME_AT, compare_data
from mlebench_inspect.sandboxes.mounts import Mount, metadata_key
from mlebench_inspect.sandboxes.plain.environment import PART_BYTES, PlainSandbox

MAX_UPLOAD_GB = 20
"""A folder that is uploaded to another provider's sandbox, in GB. `MLEBENCH_MAX_UPLOAD_GB` changes this."""
LIMIT_VARIABLE = "MLEBENCH_MAX_UPLOAD_GB"
"""The size in GB of the largest folder that is uploaded to another provider's sandbox."""
_AT_ONCE = 3
_MAX_PIECES = 20_000
_PROGRESS_SECONDS = 15

Piece = tuple[str, str] | tuple[str, str, str] | tuple[str, str, int, int]
logger = logging.getLogger(__name__)


async def provide(sandbox: PlainSandbox, mount: Mount, target: str) -> None:
    """Puts a mount's folder at `target`: the copy that the sandbox has, or else a mount or an upload."""
    source = mount.source
    require(await sandbox.exec(["mkdir", "-p", target], cwd="/", user=sandbox.harness_user), f"make {target}")
    places = [target]
    if not sandbox.settings.on_host:
        places += [mount.target, _on_volume(source)]
    for place in dict.fromkeys(places):
        present, differing = await compare_data(sandbox, source, place)
        if present and differing:
            raise SandboxError(
                f"The sandbox's {place} is not the data of {source}: {differing} is missing, different or unreadable "
                "there. Mount that folder there, or leave the path empty to have it uploaded."
            )
        if present:
            if place != target:
                link = ["sh", "-c", '[ -L "$1" ] || { rmdir "$1" && ln -s "$0" "$1"; }', place, target]
                require(await sandbox.exec(link, cwd="/", user=sandbox.harness_user), f"link {target} to {place}")
            return
    if isinstance(sandbox.provider, Mounts):
        await sandbox.provider.mount(source, target)
    else:
        await upload(sandbox, mount, target)
    _, differing = await compare_data(sandbox, source, target)
    if differing:
        raise SandboxError(
            f"The data did not reach the sandbox: {differing} is missing, different or unreadable there."
        )


async def upload(sandbox: PlainSandbox, mount: Mount, target: str) -> None:
    """Copies a mount's folder to `target` in chunks, several at a time, and reports its progress."""
    folder = mount.source
    chunks, total = await run_sync(_plan, mount)
    waiting = iter(chunks)
    sent = 0
    told = time.monotonic()
    # As a command's input, a chunk takes one call. Inspect's Docker provider needs three and base64 for a file.
    receive = inside.inline(sandbox.python, "receive", {"folder": target}, __file__)
    _say(f"Uploading {spoken_size(total)} from {folder}. This does not count against the budget.")

    async def send() -> None:
        nonlocal sent, told
        for pieces in waiting:
            chunk = await run_sync(_read, folder, pieces)
            result = await sandbox.exec(receive, chunk, "/", user=sandbox.harness_user, timeout=SETUP_TIMEOUT)
            require(result, "upload the data")
            sent += sum(piece[3] for piece in pieces if len(piece) == 4)
            if time.monotonic() - told > _PROGRESS_SECONDS:
                told = time.monotonic()
                _say(f"Uploaded {spoken_size(sent)} of {spoken_size(total)} from {folder}.")

    try:
        async with anyio.create_task_group() as group:
            for _ in range(_AT_ONCE):
                group.start_soon(send)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


def _on_volume(folder: Path) -> str:
    return "/".join([VOLUME_AT, *folder.parts[-3:]])


def _too_large(mount: Mount, limit_gb: float) -> SandboxError:
    variable = f"SAMPLE_METADATA_{metadata_key(mount.name).upper()}"
    return SandboxError(
        f"{mount.source} holds more than {limit_gb:g} GB, which is too much to upload for every attempt. "
        f"Mount it read-only at {mount.target} (in a compose file its path is ${{{variable}}}), "
        f"or put it on a volume at {_on_volume(mount.source)}: see docs/sandboxes.md. "
        f"{LIMIT_VARIABLE} raises the limit."
    )


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
    logger.info(text)


def _limit_gb() -> float:
    given = os.environ.get(LIMIT_VARIABLE) or str(MAX_UPLOAD_GB)
    if not given.replace(".", "", 1).isdecimal():
        raise SandboxError(f"{LIMIT_VARIABLE} must be a number of gigabytes, not {given!r}.")
    return float(given)


def _plan(mount: Mount) -> tuple[list[list[Piece]], int]:
    """The pieces of each chunk, and the bytes in all. A large file is spread over several chunks."""
    chunks: list[list[Piece]] = [[]]
    total = 0
    room = PART_BYTES
    limit_gb = _limit_gb()
    for name, entry in _walk(str(mount.source), ""):
        if entry.is_symlink():  # kept as a link, as in a mount, so that it can bring in nothing from outside
            chunks[-1].append(("link", name, os.readlink(entry.path)))  # noqa: PTH115
        elif entry.is_dir():
            chunks[-1].append(("folder", name))
        elif entry.is_file():
            size = entry.stat().st_size
            kind = "program" if entry.stat().st_mode & stat.S_IXUSR else "file"
            total += size
            if total > limit_gb * 1e9:
                raise _too_large(mount, limit_gb)
            offset = 0
            while size - offset > room:
                chunks[-1].append((kind, name, offset, room))
                chunks.append([])
                offset += room
                room = PART_BYTES
            chunks[-1].append((kind, name, offset, size - offset))
            room -= size - offset
        if len(chunks[-1]) >= _MAX_PIECES:
            chunks.append([])
            room = PART_BYTES
    return chunks, total


def _walk(folder: str, prefix: str) -> Iterator[tuple[str, os.DirEntry]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            yield prefix + entry.name, entry
            if entry.is_dir(follow_symlinks=False):
                yield from _walk(entry.path, f"{prefix}{entry.name}/")


def _read(folder: Path, pieces: list[Piece]) -> bytes:
    blocks = [json.dumps(pieces).encode(), b"\n"]
    for piece in pieces:
        if len(piece) == 4:
            with open(f"{folder}/{piece[1]}", "rb") as file:  # noqa: PTH123 (a Path for each of a million files is slow)
                file.seek(piece[2])
                blocks.append(file.read(piece[3]))
    return b"".join(blocks)
