"""Runs a command whose output may be too large for `exec` or `read_file`, and leaves that output in parts.

It prints, as JSON, the number of parts and whatever comes after them. The command has its other streams.
"""

from __future__ import annotations

import base64
import json
import subprocess
import sys


def main(cmd: list[str], prefix: str, part_bytes: int, inline_bytes: int) -> int:
    parts = 0
    with subprocess.Popen(cmd, stdout=subprocess.PIPE) as process:
        assert process.stdout
        while True:
            block = process.stdout.read(part_bytes)
            if len(block) <= min(inline_bytes, part_bytes - 1):
                break
            with open(f"{prefix}-{parts:06}", "wb") as file:
                file.write(block)
            parts += 1
    print(json.dumps({"parts": parts, "rest": base64.b64encode(block).decode()}))
    return process.returncode


if __name__ == "__main__":
    sys.exit(main(**json.loads(sys.argv[1])))
