"""Finding locks that hold only within one node. They pass any trial made there, so the mount's options have to tell."""

from pathlib import Path

import psutil

from mlebench_inspect.attempts.locks import NoLocksError

_LOCAL = frozenset({"localflock", "noflock", "nolock", "local_lock=all", "local_lock=flock", "nobrl"})
"""Those of Lustre, NFS and SMB."""


def require_shared_locks(folder: Path) -> None:
    """Raise if this folder, which need not exist yet, is mounted so that other nodes do not see its locks."""
    place = folder.resolve()
    above = [mount for mount in psutil.disk_partitions(all=True) if place.is_relative_to(mount.mountpoint)]
    if not above:
        return
    mount = max(reversed(above), key=lambda each: len(each.mountpoint))  # A later mount hides an earlier one.
    local = sorted(_LOCAL.intersection(mount.opts.split(",")))
    if local:
        raise NoLocksError(folder, f"{mount.mountpoint} is mounted with `{local[0]}`, so other nodes do not see them")
