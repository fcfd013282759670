"""`-T sandbox=apptainer`: for machines with no Docker and no root."""

from mlebench_inspect.sandboxes.apptainer.provider import ApptainerSandbox

__all__ = ["ApptainerSandbox"]
