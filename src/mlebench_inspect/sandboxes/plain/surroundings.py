"""Reports, as JSON, where a provider's commands run: as whom, in which folder, and whether they see the host."""

from __future__ import annotations

import contextlib
import glob
import json
import os
import sys
import tempfile


def start_time() -> int:
    with contextlib.suppress(OSError), open("/proc/self/stat", "rb") as file:
        return int(file.read().rpartition(b")")[2].split()[19])
    return 0


def main(of_the_host: list[str], places: list[str], weights: str) -> dict:
    # Where the provider has given the sample a folder of its own, it will also remove it.
    own_folder = os.access(".", os.R_OK | os.W_OK) and not os.listdir(".")
    return {
        "agent": [os.geteuid(), os.getegid()],
        "folder": os.path.realpath("." if own_folder else tempfile.gettempdir()),
        "on_host": all(map(os.path.exists, of_the_host)),
        "filled": [place for place in places if glob.glob(f"{glob.escape(place)}/*")],
        "weights": sorted(path.split("/")[-2] for path in glob.glob(f"{weights}/models--*/complete")),
        "born": start_time(),
    }


if __name__ == "__main__":
    print(json.dumps(main(**json.loads(sys.argv[1]))))
