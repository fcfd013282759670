"""Programs that run in the sandbox. Each is one file that imports nothing of ours."""

from pathlib import Path


def source(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")
