"""Reports, as JSON, what a pod really got: its limits, its network, its GPUs and its data."""

from __future__ import annotations

import contextlib
import glob
import hashlib
import json
import os
import subprocess
import sys

_NO_LIMIT = 2**60  # cgroup v1 has no word for it
_SAMPLED_FILES = 200
_SAMPLED_BYTES = 1 << 16


def first_word(*paths: str) -> str:
    for path in paths:
        with contextlib.suppress(OSError, IndexError), open(path) as file:
            return file.read().split()[0]
    return ""


def is_limited(*names: str) -> bool:
    """cgroup v2's name comes first, then v1's."""
    word = first_word(*(f"/sys/fs/cgroup/{name}" for name in names))
    return word.isdigit() and int(word) < _NO_LIMIT


def is_unplugged() -> bool:
    """Only the loopback is up. Where the kernel does not say, as under gVisor, the answer is no."""
    interfaces = {path: int(first_word(path), 16) for path in glob.glob("/sys/class/net/*/flags")}
    return [path for path, flags in interfaces.items() if flags & 1] == ["/sys/class/net/lo/flags"]


def gpu_model() -> str | None:
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        names = subprocess.check_output(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"], text=True)
        return ", ".join(sorted(set(names.splitlines()))) or None
    return None


def glance(folder: str) -> dict[str, str]:
    """Enough of a folder's top level to tell another copy of it from other data. The host runs this too."""
    found = {}
    for name in sorted(os.listdir(folder))[:_SAMPLED_FILES]:
        path = os.path.join(folder, name)
        found[name] = "no file"
        if os.path.isfile(path):
            with contextlib.suppress(OSError), open(path, "rb") as file:
                found[name] = f"{os.path.getsize(path)} {hashlib.sha256(file.read(_SAMPLED_BYTES)).hexdigest()}"
    return found


def main(data: str, gpus: int) -> dict:
    return {
        "holds": {
            "cpus": is_limited("cpu.max", "cpu/cpu.cfs_quota_us"),
            "memory": is_limited("memory.max", "memory/memory.limit_in_bytes"),
            "processes": is_limited("pids.max", "pids/pids.max"),
            "network": is_unplugged(),
        },
        "dies_as_one": first_word("/sys/fs/cgroup/memory.oom.group") == "1",
        "gpu_model": gpu_model() if gpus else None,
        "data": glance(data),
    }


if __name__ == "__main__":
    print(json.dumps(main(**json.loads(sys.argv[1]))))
