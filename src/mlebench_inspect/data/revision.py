"""Deriving another folder from prepared data: what is not rewritten or dropped is shared."""

import hmac
import json
import logging
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from mlebench_inspect._util.disk import can_link, require_space, spoken_size
from mlebench_inspect.data.download import Download
from mlebench_inspect.data.manifest import FileRecord
from mlebench_inspect.data.output import Output

logger = logging.getLogger(__name__)


def secret_order(secret: bytes, keys: Iterable[str]) -> list[int]:
    """The positions of the keys, in an order that cannot be worked out without the secret."""
    digests = [hmac.digest(secret, key.encode(), "sha256") for key in keys]
    return sorted(range(len(digests)), key=digests.__getitem__)


class Revision:
    """Reads a prepared folder, and writes the files that change. Names are as in `Output`.

    Args:
        base: The prepared folder.
        files: The size and checksum of each of its files.
        out: Writes the changed files.
        secret: The key of `secret_order`.
        download: Kaggle's zip, for a seal that declares `needs_download`.
    """

    def __init__(
        self, base: Path, files: Mapping[str, FileRecord], out: Output, secret: bytes, download: Download | None
    ) -> None:
        self.base, self.out, self.download = base, out, download
        self._files, self._secret = files, secret
        self._dropped: set[str] = set()

    def names(self, prefix: str, suffix: str = "") -> list[str]:
        """The sorted names of files of the base folder.

        Args:
            prefix: What they begin with, such as `public/test/`.
            suffix: What they end in, such as `.jpg`.
        """
        return sorted(name for name in self._files if name.startswith(prefix) and name.endswith(suffix))

    def table(self, name: str, **options: Any) -> Any:
        """A CSV file of the base folder, with every cell as the text that it is.

        Args:
            name: The file.
            **options: For `pandas.read_csv`.
        """
        import pandas as pd  # Grading loads this module, and has no need of it.

        return pd.read_csv(self.base / name, dtype=str, keep_default_na=False, **options)

    def json(self, name: str) -> Any:
        """The content of a JSON file of the base folder.

        Args:
            name: The file.
        """
        return json.loads((self.base / name).read_bytes())

    def secret_order(self, keys: Iterable[str]) -> list[int]:
        """The positions of the keys, in an order that cannot be worked out without the secret.

        Args:
            keys: A text for each item, such as its id.
        """
        return secret_order(self._secret, keys)

    def drop(self, names: Iterable[str]) -> None:
        """Leave files out of the revised folder.

        Args:
            names: The files.
        """
        self._dropped.update(names)

    def rename(self, old: str, *new: str) -> None:
        """Rename a file by copying it: a hard link would keep the inode and the time, which show the old order.

        Args:
            old: Its name in the base folder.
            *new: Its names in the revised one.
        """
        self._dropped.add(old)
        for name in new:
            self.out.copy_file(f"{self.base}/{old}", name)

    def rename_all(self, new_names: Mapping[str, Sequence[str]]) -> None:
        """`rename` each file, in the order of the new names, which is then all that times and inodes show.

        Args:
            new_names: The new names of each file, by its old one.
        """
        sizes = (self._files[old].size * len(new) for old, new in new_names.items())
        require_space(self.out.root, sum(sizes), "The renamed files")
        for old in sorted(new_names, key=lambda old: new_names[old][0]):
            self.rename(old, *new_names[old])

    def finish(self) -> dict[str, FileRecord]:
        """Link all other files into the folder where `out` writes, and give the record of every file there."""
        files, root = dict(self.out.finish(self.download)), self.out.root
        shared = sorted(self._files.keys() - files.keys() - self._dropped)
        if shared and not can_link(self.base / shared[0], root):
            size = sum(self._files[name].size for name in shared)
            require_space(root, size, f"The files of {self.base}, which cannot be hard-linked there,")
            logger.warning("%s cannot be hard-linked, so %s of it is copied.", self.base, spoken_size(size))
        for name in shared:
            self.out.folder(name.rpartition("/")[0])
            try:
                os.link(f"{self.base}/{name}", f"{root}/{name}")
            except OSError:  # some file systems have no hard links, and another user's files may not be linked
                shutil.copyfile(f"{self.base}/{name}", f"{root}/{name}")
            files[name] = self._files[name]
        return files
