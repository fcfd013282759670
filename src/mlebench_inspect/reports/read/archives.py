"""Telling a bundle from another ZIP file, and the names that are safe in one. None of it needs Inspect."""

import zipfile
from pathlib import Path

MANIFEST = "bundle.json"
"""The member that makes a ZIP file a bundle."""


def is_bundle(path: Path) -> bool:
    """By its first member too, so that one that was cut short is refused and not passed over."""
    try:
        with zipfile.ZipFile(path) as archive:
            return MANIFEST in archive.namelist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        with path.open("rb") as file:
            return MANIFEST.encode() in file.read(64)


def stays_inside(name: str) -> bool:
    """Whether a file of this name lands inside the folder that it is written to, on any system."""
    parts = name.split("/")
    if {"", ".", ".."} & set(parts):
        return False
    has_drive = parts[0][1:2] == ":"
    return not (has_drive or "\\" in name or "\0" in name)
