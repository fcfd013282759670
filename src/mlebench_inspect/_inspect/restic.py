"""restic, which Inspect's checkpoints need."""

from pathlib import Path

from mlebench_inspect._inspect.trials import Private

_PLATFORM = Private("inspect_ai.util._restic.resolver:_current_platform", positional=0)
_CACHE_PATH = Private("inspect_ai.util._restic.resolver:cache_path", positional=1)
_FETCH = Private("inspect_ai.util._restic.resolver:_resolve_blocking", positional=1)


def restic_path() -> Path:
    """Where Inspect looks for it before it downloads it."""
    return _CACHE_PATH(_PLATFORM())


def fetch_restic() -> Path:
    return _FETCH(_PLATFORM())
