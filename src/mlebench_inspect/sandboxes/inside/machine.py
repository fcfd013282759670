"""Reports, as JSON, what a sandbox really got: its CPUs, its memory, the limits on them, and its network."""

from __future__ import annotations

import contextlib
import glob
import json
import os

_NO_LIMIT = 2**60  # cgroup v1 has no word for it


def words(*names: str) -> list[str]:
    """Of the first of these files in the cgroup that exists. cgroup v2's name comes first, then v1's."""
    for name in names:
        with contextlib.suppress(OSError), open(os.path.join("/sys/fs/cgroup", name), encoding="utf-8") as file:
            return file.read().split()
    return []


def limit(*names: str) -> int | None:
    first = "".join(words(*names)[:1])
    if first.isdigit() and int(first) < _NO_LIMIT:
        return int(first)
    return None


def cpu_limit() -> float | None:
    quota = limit("cpu.max", "cpu/cpu.cfs_quota_us")
    return quota / int(words("cpu.max", "cpu/cpu.cfs_period_us")[-1]) if quota else None


def is_unplugged() -> bool:
    """Only the loopback is up. Where the kernel does not say, as under gVisor, the answer is no."""
    interfaces = {path: int(words(path)[0], 16) for path in glob.glob("/sys/class/net/*/flags")}
    return [path for path, flags in interfaces.items() if flags & 1] == ["/sys/class/net/lo/flags"]


def main() -> dict:
    all_cores = os.cpu_count() or 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else all_cores
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    cpus = cpu_limit()
    memory = limit("memory.max", "memory/memory.limit_in_bytes")
    return {
        "cpus": min(cores, cpus or cores),
        "memory": min(installed, memory or installed),
        "holds": {
            "cpus": cpus is not None or cores < all_cores,
            "memory": memory is not None,
            "processes": limit("pids.max", "pids/pids.max") is not None,
            "network": is_unplugged(),
        },
        "dies_as_one": words("memory.oom.group") == ["1"],
    }


if __name__ == "__main__":
    print(json.dumps(main()))
