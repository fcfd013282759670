"""Reports, as JSON, the version of Python and of each package that the agent can import."""

from __future__ import annotations

import json
import os
import platform
import re
import sys


def normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def packages() -> dict[str, str]:
    """From the names of the metadata folders: reading each one takes seconds in a large image."""
    found: dict[str, str] = {}
    for folder in filter(os.path.isdir, sys.path):
        for name in os.listdir(folder):
            match = re.fullmatch(r"([^-]+)-([^-]+)(-py.*)?\.(dist|egg)-info", name)
            if match:
                found.setdefault(normal(match[1]), match[2])
    return dict(sorted(found.items()))


if __name__ == "__main__":
    print(json.dumps({"python": platform.python_version(), "packages": packages()}))
