"""Reports, as JSON, the files that could be certain files of the host, with their SHA-256."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
import sys
from collections.abc import Iterator


def mount_points() -> list[str]:
    with contextlib.suppress(OSError), open("/proc/self/mountinfo", encoding="utf-8", errors="replace") as file:
        return [re.sub(r"\\(\d{3})", lambda code: chr(int(code[1], 8)), line.split()[4]) for line in file]
    return []


def places(path: str, folders: list[str]) -> Iterator[str]:
    """Wherever a mount of the host's file, or of a folder above it, would put it."""
    parts = path.strip("/").split("/")
    for folder in folders:
        for start in range(len(parts) + 1):
            yield os.path.join(folder, *parts[start:])


def checksum(path: str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        for chunk in iter(lambda: file.read(1 << 20), b""):
            digest.update(chunk)
    return digest.hexdigest()


def main(sizes: dict[str, int], folders: list[str]) -> list[list[str]]:
    found = []
    folders = list(dict.fromkeys([*mount_points(), *folders]))
    for path, size in sizes.items():
        for place in places(path, folders):
            with contextlib.suppress(OSError):
                if os.path.isfile(place) and os.path.getsize(place) == size:
                    found.append([path, place, checksum(place)])
    return found


if __name__ == "__main__":
    print(json.dumps(main(**json.loads(sys.argv[1]))))
