"""What the host has to offer.

### Particular GPU hosts

- Each MIG instance in `CUDA_VISIBLE_DEVICES` is leased as one GPU, and recorded with its profile, such as
  `NVIDIA A100 MIG 3g.20gb`. A UUID that the host does not have stops the run.
- An `nvidia-smi` that is installed but fails stops the run. `CUDA_VISIBLE_DEVICES=-1` goes on without GPUs.
- With Docker's systemd cgroup driver, the card's device files are passed with `--device` as well as `--gpus`, so that
  systemd knows of them and a reload does not take them away.
- A limit of 1,024 open files, as in Docker 29, is too low for PyTorch's DataLoader. Every sandbox raises the soft limit
  for the agent's processes to 1,048,576, or as far towards it as the hard limit allows.
- Google Kubernetes Engine mounts the driver at `/usr/local/nvidia`. Where that folder exists, every sandbox adds it to
  `PATH` and `LD_LIBRARY_PATH`.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import psutil

from mlebench_inspect.errors import SandboxError

GPUS_VARIABLE = "CUDA_VISIBLE_DEVICES"
"""The host's GPUs that attempts may use, by index or by UUID, or MIG instances by UUID. `-1` means none."""

GB = 2**30
MEMORY_SHARE = 0.9  # the rest is for Inspect, the graders and the system
DEVICES = Path("/dev")
DRIVER_FACTS = Path("/proc/driver/nvidia")
GKE_PROGRAMS = "/usr/local/nvidia/bin"
_NO_GPU = "or set CUDA_VISIBLE_DEVICES=-1 to run without a GPU."


@dataclass(frozen=True)
class Gpu:
    uuid: str
    model: str
    card: str = ""
    """The UUID of the card, where this is one MIG instance of it."""


@dataclass(frozen=True)
class Capacity:
    """All that attempts may use between them."""

    cpus: float
    memory_gb: float
    gpus: tuple[Gpu, ...] = ()
    cores: tuple[int, ...] = ()
    """The numbers of the CPUs, where processes can be pinned to them."""


def usable_memory_gb(total_bytes: int) -> float:
    return float(max(1, int(total_bytes * MEMORY_SHARE / GB)))


def host_capacity() -> Capacity:
    cores = by_physical_core(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else ()
    memory_gb = usable_memory_gb(psutil.virtual_memory().total)
    cpus = len(cores) if cores else os.cpu_count()
    return Capacity(cpus or 1, memory_gb, host_gpus(), cores)


def by_physical_core(cpus: Iterable[int]) -> tuple[int, ...]:
    """Two threads of one core come together, so that two attempts do not share it."""

    def first_sibling(cpu: int) -> int:
        with suppress(OSError, ValueError):
            siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read_text(
                encoding="utf-8"
            )
            return int(re.split("[,-]", siblings)[0])
        return cpu

    return tuple(sorted(cpus, key=lambda cpu: (first_sibling(cpu), cpu)))


def host_gpus() -> tuple[Gpu, ...]:
    """The NVIDIA GPUs that `CUDA_VISIBLE_DEVICES` allows: by index, by UUID, or as MIG instances."""
    allowed = os.environ.get(GPUS_VARIABLE)
    if allowed is None:
        return tuple(_cards().values())
    listed = (name.strip() for name in allowed.split(","))
    names = list(takewhile(lambda name: name.isdigit() or name.startswith(("GPU-", "MIG-")), listed))  # as CUDA does
    cards = _cards() if names else {}
    known = list(cards.values())
    if cards and any(name.startswith("MIG-") for name in names):
        known += _mig_instances()
    found = {}
    for name in names:
        gpu = cards.get(name)
        if not gpu:
            gpu = next((each for each in known if each.uuid.startswith(name)), None)
        if gpu:
            found[gpu.uuid] = gpu
        elif not name.isdigit() or (cards and not found):  # Going on would be a CPU run without a word.
            raise SandboxError(
                f"CUDA_VISIBLE_DEVICES names {name}, which is no GPU or MIG instance that `nvidia-smi -L` lists here. "
                f"Give a UUID from that list, {_NO_GPU}"
            )
    return tuple(found.values())


def count_gpu_devices() -> int:
    """All that this process could open, whatever `CUDA_VISIBLE_DEVICES` says."""
    return len(_cards())


def compute_capabilities() -> dict[str, float]:
    """By each card's UUID. Empty with a driver that is too old to tell."""
    with suppress(SandboxError):
        listing = "\n".join(_nvidia_smi("--query-gpu=uuid,compute_cap", "--format=csv,noheader"))
        return {uuid: float(number) for uuid, number in re.findall(r"^(\S+), (\d+\.\d)$", listing, re.MULTILINE)}
    return {}


def device_nodes(gpus: tuple[Gpu, ...]) -> list[Path]:
    """The files in /dev through which a process uses these GPUs."""
    if not gpus:
        return []
    # A card's number in /dev need not be its index, which serves only where the driver does not tell.
    numbers = {gpu.uuid: index for index, gpu in _cards().items()}
    for file in DRIVER_FACTS.glob("gpus/*/information"):
        facts = dict(re.findall(r"^(GPU UUID|Device Minor):\s*(\S+)", file.read_text(), re.MULTILINE))
        numbers[facts.get("GPU UUID", "")] = facts.get("Device Minor", "")
    cards = dict.fromkeys(f"nvidia{numbers.get(gpu.card or gpu.uuid)}" for gpu in gpus)
    nodes = [DEVICES / name for name in (*cards, "nvidiactl", "nvidia-uvm", "nvidia-uvm-tools")]
    return [node for node in nodes if node.exists()]


def _cards() -> dict[str, Gpu]:
    """By index."""
    rows = (line.split(", ", 2) for line in _nvidia_smi("--query-gpu=index,uuid,name", "--format=csv,noheader"))
    return {row[0]: Gpu(row[1], row[2]) for row in rows if len(row) == 3}


def _mig_instances() -> list[Gpu]:
    instances = []
    card = None
    for line in _nvidia_smi("-L"):
        card = re.match(r"GPU \d+: (.*) \(UUID: (\S+)\)", line) or card
        instance = re.match(r"\s+MIG (\S+)\s+Device\s+\d+: \(UUID: (\S+)\)", line)
        if card and instance:
            instances.append(Gpu(instance[2], f"{card[1]} MIG {instance[1]}", card[2]))
    return instances


def _nvidia_smi(*options: str) -> list[str]:
    program = shutil.which("nvidia-smi") or shutil.which("nvidia-smi", path=GKE_PROGRAMS)
    if not program:
        return []
    try:
        answer = subprocess.run([program, *options], capture_output=True, text=True, timeout=60, check=False)
        problem = (answer.stdout + answer.stderr).strip() if answer.returncode else None
    except subprocess.TimeoutExpired:
        problem = "no answer in 60 s"
    if problem is not None and "No devices were found" not in problem:
        # Going on would turn a run meant for a GPU into a CPU run without a word.
        raise SandboxError(f"nvidia-smi is installed but fails: {problem}\nFix the driver, {_NO_GPU}")
    return answer.stdout.splitlines()
