"""What `-T description=obfuscated` checks in the sandbox, before the agent starts."""

from mlebench_inspect.benchmark.obfuscation import telling_line
from mlebench_inspect.benchmark.prepared import Prepared
from mlebench_inspect.errors import SandboxError
from mlebench_inspect.sandboxes import Workspace

_SURROUNDINGS = "cat /proc/self/mountinfo /proc/sys/kernel/hostname /etc/hosts; env"


async def require_anonymity(workspace: Workspace, prepared: Prepared) -> None:
    """The host decides much of this: where weights and leases lie, what the data's disk is called, the image."""
    if not workspace.settings.isolated:
        return
    seen = await workspace.env.exec(["sh", "-c", _SURROUNDINGS], cwd="/", timeout=120)
    if line := telling_line(seen.stdout, prepared):
        raise SandboxError(
            f"The description is obfuscated, but the sandbox's mounts, host name or environment say {line[:400]!r}. "
            "Give a neutral path with MLEBENCH_NEUTRAL_DIR, MLEBENCH_WEIGHTS or MLEBENCH_LEASES, or change the image."
        )
