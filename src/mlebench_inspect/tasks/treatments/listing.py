"""Listing the files of a user's folder, with nothing that lies outside it."""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from mlebench_inspect._util.disk import spoken_size
from mlebench_inspect.errors import MlebenchError

MAX_FILES = 50_000
"""Files in the folder of `-T files`."""
MAX_BYTES = 20 * 10**9
"""The folder of `-T files`."""

# Programs leave these behind, and they would make two copies of a folder two treatments.
_LITTER = (
    *(".git", ".ipynb_checkpoints", "__pycache__", "__MACOSX", ".DS_Store", "._*"),
    *("Thumbs.db", "desktop.ini", "*:Zone.Identifier", ".*.swp", "*~"),
)


def list_files(folder: Path) -> dict[str, Path]:
    """Each file by its name in the folder, in order. A link stands for what it leads to."""
    folder = folder.resolve()
    files = {}
    size = 0
    for name, path in _below(folder, "", (folder,)):
        files[name] = path
        size += path.stat().st_size
        if len(files) > MAX_FILES:
            raise MlebenchError(f"It holds more than {MAX_FILES:,} files. Pack them into an archive.")
        if size > MAX_BYTES:
            raise MlebenchError(
                f"It holds more than {spoken_size(MAX_BYTES)}. Put anything that large in the image, or among the "
                "pretrained weights."
            )
    if not files:
        raise MlebenchError("It holds no file. For a run without a treatment, give `none`.")
    return files


def _below(folder: Path, prefix: str, above: tuple[Path, ...]) -> Iterator[tuple[str, Path]]:
    """`above` are the folders on the way here, from the user's own to this one."""
    for entry in sorted(folder.iterdir()):
        if any(fnmatchcase(entry.name, pattern) for pattern in _LITTER):
            continue
        name = prefix + entry.name
        if not name.isprintable() or "\\" in name:
            raise MlebenchError(f"The name {name!r} has a backslash or a sign that cannot be printed. Rename it.")
        path = Path(os.path.realpath(entry))
        if not path.is_relative_to(above[0]):
            raise MlebenchError(f"{name} is a link that leads out of the folder. Put a copy in its place.")
        if path in above:
            raise MlebenchError(f"{name} is a link to a folder that holds it. Remove it.")
        if path.is_dir():
            yield from _below(path, f"{name}/", (*above, path))
        elif path.is_file():
            yield name, path
        else:
            raise MlebenchError(f"{name} is a broken link, a pipe or a device, and not a file. Remove it.")
