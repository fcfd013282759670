"""Where an attempt runs: the workspace around any of Inspect's sandboxes, and our own four providers."""

from mlebench_inspect.sandboxes.apptainer import provider as _apptainer  # noqa: F401 (each registers its provider)
from mlebench_inspect.sandboxes.docker import provider as _docker  # noqa: F401
from mlebench_inspect.sandboxes.k8s import provider as _k8s  # noqa: F401
from mlebench_inspect.sandboxes.local import provider as _local  # noqa: F401
from mlebench_inspect.sandboxes.workspace import workspace

__all__ = ["workspace"]
