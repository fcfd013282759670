"""Reports, as JSON, what the agent will find: packages, GPUs, and whether it can read its data."""

from __future__ import annotations

import itertools
import json
import os
import platform
import re
import sys
from collections.abc import Iterator


def normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def packages() -> dict[str, str]:
    """From the names of the metadata folders: reading each one takes seconds in a large image."""
    found: dict[str, str] = {}
    for folder in filter(os.path.isdir, sys.path):
        for name in os.listdir(folder):
            if match := re.fullmatch(r"([^-]+)-([^-]+)(-py.*)?\.(dist|egg)-info", name):
                found.setdefault(normal(match[1]), match[2])
    return dict(sorted(found.items()))


def cuda_devices() -> tuple[int, str]:
    """Asks the driver as a training run would. nvidia-smi can list a GPU that CUDA cannot use."""
    import ctypes

    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0, "the driver's library libcuda.so.1 is missing"
    count = ctypes.c_int()
    code = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    return (0, f"CUDA fails with error {code}") if code else (count.value, f"CUDA finds {count.value}")


def some_paths(folder: str, depth: int) -> Iterator[str]:
    """A sample, since a competition can hold millions of files."""
    yield folder
    if depth and os.path.isdir(folder):
        with os.scandir(folder) as entries:
            for entry in itertools.islice(entries, 4**depth):
                yield from some_paths(entry.path, depth - 1)


def unreadable(data: str) -> str | None:
    for path in some_paths(data, 3):
        if not os.access(path, os.R_OK | os.X_OK if os.path.isdir(path) else os.R_OK):
            return path
    return None


def main(data: str, gpus: int) -> dict:
    visible, detail = cuda_devices() if gpus else (0, "")
    return {
        "python": platform.python_version(),
        "packages": packages(),
        "visible_gpus": visible,
        "gpu_detail": detail,
        "unreadable": unreadable(data),
    }


if __name__ == "__main__":
    print(json.dumps(main(**json.loads(sys.argv[1]))))
