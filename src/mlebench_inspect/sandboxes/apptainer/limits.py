"""Which limits hold without root: those of the batch job around us, or else what systemd delegates to the user."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mlebench_inspect.sandboxes.container import max_processes
from mlebench_inspect.sandboxes.hardware import GB, Capacity, host_capacity, usable_memory_gb
from mlebench_inspect.sandboxes.settings import SandboxSettings

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


def job_capacity() -> Capacity:
    host = host_capacity()
    return replace(host, memory_gb=min(host.memory_gb, _job_memory_gb()))


def held_by_job(settings: SandboxSettings) -> set[str]:
    """A job's limit is the attempt's if the attempt has the whole job."""
    cpus = min(map(_count_cpus, _values("cpuset", "cpuset.cpus.effective", "cpuset.effective_cpus")), default=math.inf)
    held = {"cpus": cpus <= settings.cpus, "memory": _job_memory_gb() <= settings.memory_gb}
    return {limit for limit, holds in held.items() if holds}


def cgroup_options(settings: SandboxSettings) -> dict[str, list[str]]:
    """What is worth asking of Apptainer. Under Slurm nothing is: the sandbox would leave the job for systemd's care."""
    delegated = (CGROUPS / "cgroup.controllers").exists() and "DBUS_SESSION_BUS_ADDRESS" in os.environ
    if not delegated or "SLURM_JOB_ID" in os.environ:
        return {}
    memory = int(settings.memory_gb * GB)
    return {
        "cpus": [f"--cpus={settings.cpus:.2f}"],
        "memory": [f"--memory={memory}", f"--memory-swap={memory}"],
        "processes": [f"--pids-limit={max_processes(settings.cpus)}"],
    }


def _job_memory_gb() -> float:
    limits = [int(value) for value in _values("memory", "memory.max", "memory.limit_in_bytes") if value.isdigit()]
    return usable_memory_gb(min(limits)) if limits else math.inf


def _values(controller: str, *names: str) -> Iterator[str]:
    """From this process's cgroup and each one above it, in cgroup v2 or v1."""
    if not MEMBERSHIP.exists():
        return
    for line in MEMBERSHIP.read_text(encoding="utf-8").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            for file in (CGROUPS / controllers / folder / name for folder in (own, *own.parents) for name in names):
                with suppress(OSError):
                    value = file.read_text().strip()
                    if value:
                        yield value


def _count_cpus(ranges: str) -> int:
    """Of a list such as `0-3,8`."""
    bounds = [part.split("-") for part in ranges.split(",")]
    return sum(int(bound[-1]) - int(bound[0]) + 1 for bound in bounds)
