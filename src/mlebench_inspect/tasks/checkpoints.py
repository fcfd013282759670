"""Inspect's checkpoints, wherever they can work.

### Checkpoints

- A checkpoint is taken every 10 minutes, at the end of a turn. Inspect's `--checkpoint` changes that, and
  `-T checkpoints=false` turns them off. Taking one counts against the budget, and restoring one does not.
- In Docker they hold `/home/code`, `/home/logs` and `/submission`, and so bring back files that the store does not
  keep, such as trained weights. The store's code and submission are never older, and are put over them.
- A checkpoint that would bring out more than 4 GiB of new data fails with a warning, and the attempt goes on. The
  agent is told to keep caches elsewhere.
- They need restic, which is downloaded from github.com before the first run in a container. Offline, put restic 0.18.1
  where `mlebench doctor` says. Without it the run prints `Checkpoints: off`, and attempts resume from the store alone.
"""

import logging
from datetime import timedelta
from functools import cache

from inspect_ai.util import CheckpointConfig, TimeInterval

from mlebench_inspect._inspect.restic import fetch_restic, restic_path
from mlebench_inspect._util.network import offline
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.sandboxes.paths import Paths
from mlebench_inspect.sandboxes.settings import SandboxSettings

INTERVAL = timedelta(minutes=10)

logger = logging.getLogger(__name__)


def checkpoint_config(wanted: bool | None, settings: SandboxSettings) -> CheckpointConfig | bool:
    """By default they are on if restic is at hand, or can be fetched for a run in a real sandbox."""
    if wanted is False:
        return False
    if not (restic_path().exists() or ((wanted or settings.isolated) and _fetched_restic())):
        if wanted:
            raise MlebenchError(f"Checkpoints need restic, which could not be downloaded. Put it at {restic_path()}.")
        return False
    # Inspect copies a sandbox's files as root, and puts them back at the same paths.
    paths = Paths()
    folders = [paths.code, paths.logs, paths.submission_dir] if settings.has_root else []
    return CheckpointConfig(trigger=TimeInterval(every=INTERVAL), sandbox_paths={"default": folders})


@cache
def _fetched_restic() -> bool:
    """Now, so that a failed download is not an error in every sample."""
    if offline():
        return False
    try:
        fetch_restic()
    except (RuntimeError, OSError) as failure:
        logger.info(f"restic could not be downloaded: {failure}")
        return False
    return True
