"""Whether a sandbox holds the same data as the host, and none of what it must not."""

import os
from collections.abc import Sequence
from pathlib import Path

from anyio.to_thread import run_sync

from mlebench_inspect.errors import SandboxError
from mlebench_inspect.sandboxes import inside
from mlebench_inspect.sandboxes.base import Sandbox
from mlebench_inspect.sandboxes.inside import data_sample, find_files
from mlebench_inspect.sandboxes.mounts import NO_FOLDER

VOLUME_AT = "/mnt/mlebench"
"""A volume here may hold every competition's public folder, at its path under the data folder."""
_MAX_NAMES = 300


async def require_only_data(sandbox: Sandbox, data: Path, off_limits: Sequence[Path]) -> None:
    """Raise unless the sandbox has the host's folder `data` and its other required mounts.

    If it is isolated, it must also have none of the files `off_limits`.
    """
    found = await _find_copy(sandbox, off_limits) if sandbox.settings.isolated else None
    if found:
        raise SandboxError(
            f"The sandbox can reach the competition's answers, or a folder that leaks them, at {found}. "
            f"Mount only the folder {'/'.join(data.parts[-3:])}, and nothing above or beside it."
        )
    _, differing = await compare_data(sandbox, data, sandbox.paths.data)
    if differing:
        raise SandboxError(
            f"The sandbox's {sandbox.paths.data} is not the data of {data}: {differing} is missing, different or "
            "unreadable there. If the folder was being prepared again, retry."
        )
    for mount in sandbox.settings.mounts():
        if not mount.optional and mount.source != NO_FOLDER and mount.name not in sandbox.mounts:
            raise SandboxError(
                f"The sandbox has no {mount.title}, because {mount.source} was not a folder when it started. "
                "Put the folder back, and retry."
            )


async def _find_copy(sandbox: Sandbox, files: Sequence[Path]) -> str | None:
    """By content, since a public file may have a private one's name. The checksums are compared on the host."""
    sizes = {str(path): file.stat().st_size for file in files for path in (file, file.resolve())}
    folders = ["/", "/home/data", VOLUME_AT]
    folders += [mount.target for mount in sandbox.required_mounts()]  # an upload is not a mount point
    candidates = await sandbox.ask(inside.source("find_files"), "look for the answers", sizes=sizes, folders=folders)
    for path, place, checksum in candidates:
        if path in sizes and checksum == await run_sync(find_files.checksum, path):
            return place
    return None


async def compare_data(sandbox: Sandbox, here: Path, there: str) -> tuple[bool, str | None]:
    """Whether the sandbox has anything in `there`, and the first sampled name at which it differs from `here`."""
    paths = await run_sync(lambda: sorted(filter(os.path.isfile, data_sample.some_paths(str(here)))))
    names = [os.path.relpath(path, here) for path in paths[:: len(paths) // _MAX_NAMES + 1]]
    ours = await run_sync(data_sample.fingerprints, str(here), names)
    program = inside.source("data_sample")
    theirs = await sandbox.ask(program, "look at the data", check="fingerprints", folder=there, names=names)
    differing = [name for name in ours.keys() | theirs if ours.get(name) != theirs.get(name)]
    return bool(theirs), min(differing, default=None)
