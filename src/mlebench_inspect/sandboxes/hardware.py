"""What the host has to offer."""

import os
import shutil
import subprocess
from dataclasses import dataclass

import psutil

from mlebench_inspect.errors import SandboxError

GB = 2**30
_MEMORY_SHARE = 0.9  # the rest is for Inspect, the graders and the system


@dataclass(frozen=True)
class Gpu:
    uuid: str
    model: str


@dataclass(frozen=True)
class Capacity:
    """All that attempts may use between them."""

    cpus: float
    memory_gb: float
    gpus: tuple[Gpu, ...] = ()


def usable_memory_gb(total_bytes: int) -> float:
    return float(max(1, int(total_bytes * _MEMORY_SHARE / GB)))


def host_capacity() -> Capacity:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return Capacity(cpus, usable_memory_gb(psutil.virtual_memory().total), host_gpus())


def host_gpus() -> tuple[Gpu, ...]:
    """The NVIDIA GPUs that `CUDA_VISIBLE_DEVICES` allows, by index or UUID."""
    allowed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if allowed in ("", "-1") or not shutil.which("nvidia-smi"):
        return ()
    rows = _ask_nvidia_smi()
    if allowed is not None:
        names = [name.strip() for name in allowed.split(",") if name.strip()]
        rows = [row for row in rows if row[0] in names or any(row[1].startswith(name) for name in names)]
    return tuple(Gpu(uuid, model) for _, uuid, model in rows)


def count_gpu_devices() -> int:
    """All that this process could open, whatever `CUDA_VISIBLE_DEVICES` says."""
    return len(_ask_nvidia_smi())


def _ask_nvidia_smi() -> list[list[str]]:
    query = ["nvidia-smi", "--query-gpu=index,uuid,name", "--format=csv,noheader"]
    try:
        answer = subprocess.run(query, capture_output=True, text=True, timeout=60, check=False)
        problem = (answer.stdout + answer.stderr).strip() if answer.returncode else None
    except subprocess.TimeoutExpired:
        problem = "no answer in 60 s"
    if problem is not None and "No devices were found" not in problem:
        # Going on would turn a run meant for a GPU into a CPU run without a word.
        raise SandboxError(
            f"nvidia-smi is installed but fails: {problem}\n"
            "Mend the driver, or set CUDA_VISIBLE_DEVICES=-1 to run without a GPU."
        )
    return [line.split(", ", 2) for line in answer.stdout.splitlines() if line.count(", ") >= 2]
