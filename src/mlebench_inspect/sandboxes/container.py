"""What an attempt's container may do and use, as options of `docker run`, and what its end means."""

import csv
import io
import stat
from pathlib import Path
from typing import Any

from mlebench_inspect.sandboxes.engine import LEASE_LABEL
from mlebench_inspect.sandboxes.hardware import GB, Gpu
from mlebench_inspect.sandboxes.inside.keeper import LEASE_AT
from mlebench_inspect.sandboxes.leases import Lease
from mlebench_inspect.sandboxes.settings import SandboxSettings

AGENT_ID = 1000
WEIGHTS_AT = "/opt/weights"
LOCKED_DOWN = ("--pull=never", "--cap-drop=ALL", "--security-opt=no-new-privileges")

_MIN_PROCESSES = 4096
_PROCESSES_PER_CPU = 512  # threads count too
_MIN_SHARED_MEMORY_GB = 4
# Root's alone: to restore checkpoints, end the agent's processes, and see whether a file is still being written.
_CAPABILITIES = ("CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "LEASE")
_ENFORCED_IF = {"cpus": "CpuCfsQuota", "memory": "MemoryLimit", "swap": "SwapLimit", "processes": "PidsLimit"}


def unenforced_limits(engine_info: dict[str, Any]) -> list[str]:
    return [limit for limit, feature in _ENFORCED_IF.items() if not engine_info.get(feature)]


def max_processes(settings: SandboxSettings) -> int:
    return max(_MIN_PROCESSES, int(settings.cpus * _PROCESSES_PER_CPU))


def shared_memory_bytes(settings: SandboxSettings) -> int:
    return int(max(_MIN_SHARED_MEMORY_GB, settings.memory_gb / 2) * GB)


def agent_ids(data: Path | None) -> tuple[int, int]:
    """The agent's user and group: the data's own where others may not read it, but never root's."""
    if data is None or (status := data.stat()).st_mode & stat.S_IROTH:
        return AGENT_ID, AGENT_ID
    return status.st_uid or AGENT_ID, status.st_gid or AGENT_ID


def options(
    settings: SandboxSettings, lease: Lease, unenforced: list[str], mounts: dict[str, Path | None]
) -> list[str]:
    memory = int(settings.memory_gb * GB)
    limits = {
        "cpus": f"--cpus={settings.cpus:.2f}",
        "memory": f"--memory={memory}",
        "swap": f"--memory-swap={memory}",
        "processes": f"--pids-limit={max_processes(settings)}",
    }
    return [
        *LOCKED_DOWN,
        *(f"--cap-add={capability}" for capability in _CAPABILITIES),
        *(option for limit, option in limits.items() if limit not in unenforced),
        *gpu_options(lease.gpus),
        *_network_options(settings.network),
        *(read_only_mount(source, target) for target, source in mounts.items() if source),
        # Unlike --mount, this does not fail on an engine that has a /var/tmp of its own. It cannot take a colon.
        *([] if ":" in str(lease.path) else [f"--volume={lease.path.resolve()}:{LEASE_AT}:ro"]),
        f"--label={LEASE_LABEL}={lease.path}",
        f"--shm-size={shared_memory_bytes(settings)}",
        "--ipc=private",
        "--ulimit=core=0",
        "--hostname=sandbox",
        # The keeper is the first process, whatever the image and the engine prefer.
        "--detach",
        "--user=0:0",
        "--workdir=/",
        "--entrypoint=/bin/sh",
        "--init=false",
        "--no-healthcheck",
    ]


def gpu_options(gpus: tuple[Gpu, ...]) -> list[str]:
    # Where NVIDIA's is the default runtime, an image's own variable would bring in every GPU.
    uuids = ",".join(gpu.uuid for gpu in gpus)
    return [f"--env=NVIDIA_VISIBLE_DEVICES={uuids or 'void'}", *([f'--gpus="device={uuids}"'] if gpus else [])]


def cause_of_death(state: dict[str, Any] | None) -> str | None:
    if state is None or state["Status"] == "removing":
        return "The container was removed."
    if state["Running"]:
        return None
    code = state["ExitCode"]
    how = {137: "was killed", 143: "was stopped"}.get(code, "died")
    # Docker sets this flag for any process that the kernel killed, however long ago.
    memory = ", and had run out of memory then or earlier" if state["OOMKilled"] else ""
    return f"The container {how} (exit code {code}){memory}. {state['Error']}".strip()


def _network_options(network: bool) -> list[str]:
    if network:
        return ["--network=bridge"]
    # Docker would copy these from the user's configuration, passwords and all.
    proxies = [f"{scheme}_proxy" for scheme in ("http", "https", "ftp", "all")]
    return ["--network=none", *(f"--env={spelling}=" for name in proxies for spelling in (name, name.upper()))]


def read_only_mount(source: Path, target: str) -> str:
    fields = io.StringIO()
    csv.writer(fields).writerow(["type=bind", f"source={source.resolve()}", f"target={target}", "readonly"])
    return f"--mount={fields.getvalue().strip()}"
