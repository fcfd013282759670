"""Where an attempt runs: the workspace around any of Inspect's sandboxes, and our own four providers."""

from mlebench_inspect.sandboxes.apptainer import provider as _apptainer  # noqa: F401 (each registers its provider)
from mlebench_inspect.sandboxes.choice import prepare_host, sandbox_metadata, task_sandbox
from mlebench_inspect.sandboxes.docker import provider as _docker  # noqa: F401
from mlebench_inspect.sandboxes.k8s import provider as _k8s  # noqa: F401
from mlebench_inspect.sandboxes.local import provider as _local  # noqa: F401
from mlebench_inspect.sandboxes.paths import Paths
from mlebench_inspect.sandboxes.results import CommandResult, Copied, Facts, FileState, Skipped
from mlebench_inspect.sandboxes.settings import SandboxSettings
from mlebench_inspect.sandboxes.skipped import skip_sandbox
from mlebench_inspect.sandboxes.workspace import Workspace, workspace

__all__ = [
    "CommandResult",
    "Copied",
    "Facts",
    "FileState",
    "Paths",
    "SandboxSettings",
    "Skipped",
    "Workspace",
    "prepare_host",
    "sandbox_metadata",
    "skip_sandbox",
    "task_sandbox",
    "workspace",
]
