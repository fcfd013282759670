"""What a preparer reads: the members of Kaggle's zip, without unpacking it."""

from __future__ import annotations

import io
import json
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from mlebench_inspect.data.archives import Archive, ZipArchive, blaming_the_download, open_inner, read_chunks
from mlebench_inspect.errors import BadDownloadError

if TYPE_CHECKING:  # Grading loads this module, and pandas takes longer to import than most files take to grade.
    import pandas as pd

INSIDE = "::"
"""Joins an archive's name and a member's, for reading and writing alike: `train.zip::train/1.jpg`."""


class Download:
    """Kaggle's zip, open for reading. A name such as `train.zip::train/1.jpg` is a member of an inner archive.

    Args:
        path: The zip.
        scratch: A folder for temporary files.
    """

    def __init__(self, path: Path, scratch: Path) -> None:
        self.label = str(path)
        self.scratch = scratch
        """A folder for temporary files, on the disk of the prepared data and removed afterwards."""
        with blaming_the_download(self.label):
            self._archives: dict[str, Archive] = {"": ZipArchive(path, self.label)}
        self.extras: dict[str, Path] = {}
        """Files from elsewhere, which count as members at the top of the download."""
        self._sorted_names: dict[str, list[str]] = {}

    def archive(self, name: str) -> Archive:
        """An inner archive.

        Args:
            name: Its name in the download. The empty name gives the download itself.
        """
        if name not in self._archives:
            self._archives[name] = open_inner(name, lambda: self.open(name), self._chunks(name), self.scratch)
        return self._archives[name]

    def __contains__(self, name: str) -> bool:
        outer, _, member = name.rpartition(INSIDE)
        return name in self.extras or ((not outer or outer in self) and member in self.archive(outer).sizes)

    def names(self, prefix: str = "", suffix: str = "", *, nested: bool = True) -> list[str]:
        """What follows `prefix` in each file name that has it and ends in `suffix`, sorted as text.

        Args:
            prefix: A folder with its closing slash, such as `train/` or `train.zip::train/`.
            suffix: For example `.jpg`.
            nested: Whether files in subfolders count.
        """
        outer, _, folder = prefix.rpartition(INSIDE)
        if outer not in self._sorted_names:
            self._sorted_names[outer] = sorted(self.archive(outer).sizes)
        names = self._sorted_names[outer]
        found = names[bisect_left(names, folder) : bisect_left(names, folder + "\U0010ffff")]
        tails = (name[len(folder) :] for name in found if name.endswith(suffix))
        return [tail for tail in tails if nested or "/" not in tail]

    def open(self, name: str) -> IO[bytes]:
        """Open a member for reading bytes. Raises `BadDownloadError` if it is missing.

        Args:
            name: The member.
        """
        if name not in self:
            raise self.lacking([name])
        if name in self.extras:
            return self.extras[name].open("rb")
        outer, _, member = name.rpartition(INSIDE)
        return self.archive(outer).open(member)

    def _chunks(self, name: str) -> Iterator[bytes]:
        outer, _, member = name.rpartition(INSIDE)
        if isinstance(archive := self.archive(outer), ZipArchive) and member in archive.sizes:
            yield from archive.chunks(member)
        else:
            with self.open(name) as content:
                yield from read_chunks(content)

    def text(self, name: str, encoding: str = "utf-8") -> IO[str]:
        """The member in text mode, with universal newlines.

        Args:
            name: The member.
            encoding: Its encoding, by Python's name.
        """
        return io.TextIOWrapper(self.open(name), encoding=encoding)

    def json(self, name: str, encoding: str = "utf-8") -> Any:
        """The content of a JSON member.

        Args:
            name: The member.
            encoding: Its encoding, by Python's name.
        """
        with self.text(name, encoding) as text:
            return json.load(text)

    def table(self, name: str, **options: Any) -> pd.DataFrame:
        """Read a CSV as the reference does: pandas' defaults, with floats that survive a round trip.

        Args:
            name: The member.
            **options: For `pandas.read_csv`.
        """
        import pandas as pd

        with self.open(name) as content:
            return pd.read_csv(content, **options)

    def lacking(self, names: list[str]) -> BadDownloadError:
        """The error to raise when members are missing.

        Args:
            names: Those members.
        """
        more = f" and {len(names) - 3:,} more files" if len(names) > 3 else ""
        return BadDownloadError(
            f"{self.label} lacks {', '.join(names[:3])}{more}. Check that it is the whole download of this competition."
        )

    def close(self) -> None:
        """Close the zip and its inner archives. This is done for a preparer once it has returned."""
        for archive in self._archives.values():
            archive.close()
