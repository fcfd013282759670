"""A public folder while a sandbox has it mounted."""

import fcntl
import os
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path

from mlebench_inspect._util.disk import in_threads
from mlebench_inspect.data.manifest import FILE_LIST, Listed, listed_files

_BATCH = 50_000


class FolderInUse:
    """Holds a folder open, so that it is the same one even after another has taken its name.

    Args:
        public: The folder.
        records: The folder with the list of its files.
        fingerprint: That of the list.
    """

    def __init__(self, public: Path, records: Path, fingerprint: str) -> None:
        self._fingerprint = fingerprint
        with ExitStack() as held:
            self._list = held.enter_context((records / FILE_LIST).open(encoding="utf-8"))
            self._folder = os.open(public, os.O_RDONLY | os.O_DIRECTORY)
            held.callback(os.close, self._folder)
            with suppress(OSError):  # Without locks a repair empties the folder, which `damaged_files` then shows.
                fcntl.flock(self._folder, fcntl.LOCK_SH)
            self.close = held.pop_all().close

    def damaged_files(self) -> list[str]:
        """The names of the files that are missing, or do not have their recorded size."""
        damaged = []

        def compare(file: Listed) -> None:
            name = file[0].removeprefix("public/")
            with suppress(OSError):
                if os.stat(name, dir_fd=self._folder).st_size == file[1].size:
                    return
            damaged.append(name)

        self._list.seek(0)
        files = (file for file in listed_files(self._list, self._fingerprint) if file[0].startswith("public/"))
        while batch := list(islice(files, _BATCH)):  # There may be millions.
            in_threads(compare, batch)
        return sorted(damaged)


def is_in_use(public: Path) -> bool:
    """Whether any process holds the folder as a `FolderInUse`."""
    with ExitStack() as held:
        try:
            folder = os.open(public, os.O_RDONLY | os.O_DIRECTORY)
            held.callback(os.close, folder)
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
    return False
