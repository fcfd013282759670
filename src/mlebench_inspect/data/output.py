"""What a preparer writes: tables and documents at once, and a plan of copies that is streamed at the end."""

from __future__ import annotations

import io
import json
import os
import re
import shutil
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from string import Formatter
from typing import IO, TYPE_CHECKING, Any

from mlebench_inspect._util.disk import in_threads, require_space
from mlebench_inspect.data.archives import CHUNK_BYTES, ZipArchive, read_chunks, safe_name
from mlebench_inspect.data.download import INSIDE, Download
from mlebench_inspect.data.manifest import FileRecord, new_checksum, record_file
from mlebench_inspect.data.packing import Packer, open_packer
from mlebench_inspect.errors import PreparationError

if TYPE_CHECKING:  # Grading loads this module, and pandas takes longer to import than most files take to grade.
    import pandas as pd

_IN_MEMORY_BYTES = 16 << 20


class Output:
    """Writes the prepared folder.

    Names are relative to that folder (`public/train.csv`), and may lie in an archive (`public/a.zip::b.csv`).

    Args:
        root: The folder.
        scratch: A folder for temporary files.
        answers: The name under which `answers` writes.
        sample_submission: The name under which `sample` writes.
    """

    def __init__(self, root: Path, scratch: Path, answers: str, sample_submission: str) -> None:
        self.root, self._scratch = root, scratch
        self.answers_name, self.sample_name = answers, sample_submission
        self._copies: dict[str, str] = {}
        """The member of the download that each planned name is a copy of."""
        self._packers: dict[str, Packer] = {}
        self._records: dict[str, FileRecord] = {}
        self._folders: set[str] = set()
        self.folder("public")
        self.folder("private")

    def folder(self, name: str) -> None:
        """Make a folder that may stay empty, or a folder's entry in a zip.

        Args:
            name: The new folder, such as `public/test`.
        """
        if INSIDE in name:
            self._pack(f"{name}/", 0, io.BytesIO())
        elif name not in self._folders:
            (self.root / safe_name(name, "The download")).mkdir(parents=True, exist_ok=True)
            self._folders.add(name)

    @contextmanager
    def open(self, name: str) -> Iterator[IO[bytes]]:
        """Open a file for writing bytes.

        Args:
            name: The new file, such as `public/train.npy`.
        """
        if INSIDE not in name:
            with Path(self._path(name)).open("wb") as file:
                yield file
            return
        with tempfile.TemporaryFile(dir=self._scratch) as file:
            yield file
            size = file.seek(0, io.SEEK_END)
            file.seek(0)
            self._pack(name, size, file)

    @contextmanager
    def text(self, name: str) -> Iterator[IO[str]]:
        """Open for UTF-8 text, with line ends left as they are written.

        Args:
            name: The new file, such as `public/train.txt`.
        """
        with self.open(name) as file:
            text = io.TextIOWrapper(file, encoding="utf-8", newline="")
            try:
                yield text
            finally:
                text.detach()

    def write(self, name: str, content: str | bytes) -> None:
        """Write a whole file.

        Args:
            name: The new file, such as `public/train.txt`.
            content: Bytes, or text, which is encoded as UTF-8.
        """
        with self.open(name) as file:
            file.write(content.encode() if isinstance(content, str) else content)

    def json(self, name: str, document: Any, **options: Any) -> None:
        """Write a JSON file.

        Args:
            name: The new file, such as `public/train.json`.
            document: Its content.
            **options: For `json.dumps`.
        """
        with self.text(name) as text:
            if "indent" in options:
                json.dump(document, text, **options)
            else:
                text.write(json.dumps(document, **options))  # only `dumps` uses the C encoder

    def table(self, name: str, table: pd.DataFrame, **options: Any) -> None:
        """Write a CSV file without the index.

        Args:
            name: The new file, such as `public/train.csv`.
            table: Its content.
            **options: For `DataFrame.to_csv`.
        """
        with self.text(name) as text:
            table.to_csv(text, **{"index": False, "lineterminator": "\n", **options})

    def answers(self, table: pd.DataFrame, **options: Any) -> None:
        """Write the answers, as `table` does.

        Args:
            table: The test items' ids and their answers.
            **options: For `DataFrame.to_csv`.
        """
        self.table(self.answers_name, table, **options)

    def sample(self, table: pd.DataFrame, **options: Any) -> None:
        """Write the sample submission, as `table` does.

        Args:
            table: A valid submission that tells nothing of the answers.
            **options: For `DataFrame.to_csv`.
        """
        self.table(self.sample_name, table, **options)

    def copy_file(self, path: str, name: str) -> None:
        """Copy a file of this machine now.

        Args:
            path: The file.
            name: The copy's name.
        """
        with open(path, "rb", buffering=0) as content:  # noqa: PTH123
            self._add(name, os.fstat(content.fileno()).st_size, content)

    def copy(self, member: str, name: str | None = None) -> None:
        """Plan a copy of a member of the download.

        Args:
            member: Its name in the download.
            name: The copy's name. By default the member's own, in `public/`.
        """
        self._copies[name or f"public/{member.rpartition(INSIDE)[2]}"] = member

    def copy_folder(self, download: Download, folder: str, name: str | None = None) -> None:
        """Plan a copy of every file below a folder of the download.

        Args:
            download: What is copied from.
            folder: Its name in the download, without a closing slash.
            name: The new folder. By default the files keep their names, in `public/`.
        """
        tails = download.names(f"{folder}/")
        if not tails:
            raise download.lacking([f"{folder}/"])
        for tail in tails:
            self.copy(f"{folder}/{tail}", name and f"{name}/{tail}")

    def copy_each(self, rows: pd.DataFrame, files: Mapping[str, str], **fields: Any) -> None:
        """Plan copies for every row of a table.

        Args:
            rows: The table.
            files: Each member with its copy's name, both as templates over the columns, such as `train/{id}.jpg`.
            **fields: Further values for the templates, which are the same in every row.
        """
        for member, name in files.items():
            named = {re.split(r"[.\[]", each)[0] for _, each, _, _ in Formatter().parse(member + name) if each}
            used = sorted(named - fields.keys())
            for values in zip(*(rows[column].tolist() for column in used), strict=True):
                row = dict(zip(used, values, strict=True), **fields)
                self.copy(member.format_map(row), name.format_map(row))

    def finish(self, download: Download | None) -> dict[str, FileRecord]:
        """Carry out the copies, and give the size and checksum of every file.

        Files are written in the order of their new names. A download often has them in the order of their labels,
        which an agent could otherwise read from file times, inode numbers and the order of an archive's members.

        Args:
            download: What is copied from. `None` for a competition that has none.
        """
        if self._copies:
            if download is None:
                raise PreparationError("A competition without a download has no members to copy.")
            with ExitStack() as held:
                self._copy_in_order(self._indexed_sources(download, held))
        self.close()
        for folder in self._folders:
            with os.scandir(self.root / folder) as found:
                for each in found:
                    if (name := f"{folder}/{each.name}") not in self._records and each.is_file():
                        self._records[name] = record_file(each.path)
        return self._records

    def close(self) -> None:
        """Complete the archives that are being written. `finish` calls this."""
        while self._packers:
            self._packers.popitem()[1].close()

    def _path(self, name: str) -> str:
        """As text, because making a `Path` takes as long as writing a small file."""
        self.folder(name.rpartition("/")[0])
        return f"{self.root}/{safe_name(name, 'The download')}"

    def _add(self, name: str, size: int, content: IO[bytes]) -> None:
        if INSIDE in name:
            self._pack(name, size, content)
        else:
            self._write(name, size, read_chunks(content))

    def _pack(self, name: str, size: int, content: IO[bytes]) -> None:
        outer, _, member = name.partition(INSIDE)
        if outer not in self._packers:
            self._packers[outer] = open_packer(Path(self._path(outer)))
        self._packers[outer].add(safe_name(member, "The download"), size, content)

    def _indexed_sources(self, download: Download, held: ExitStack) -> dict[str, ZipArchive]:
        """For each archive that is copied from, a zip from which the remaining copies can be read in any order."""
        sources = {}
        for outer in dict.fromkeys(member.rpartition(INSIDE)[0] for member in self._copies.values()):
            archive = download.archive(outer)
            if not isinstance(archive, ZipArchive):
                archive = held.enter_context(closing(self._copy_or_hold_back(download, outer)))
            sources[outer] = archive
        parts = ((member, *member.rpartition(INSIDE)) for member in self._copies.values())
        if absent := dict.fromkeys(member for member, outer, _, inner in parts if inner not in sources[outer].sizes):
            raise download.lacking(list(absent))
        return sources

    def _copy_or_hold_back(self, download: Download, outer: str) -> ZipArchive:
        """Read a tar or 7z once. What is bound for the test part, or for several places, waits in a scratch zip."""
        planned = defaultdict(list)
        for name, member in self._copies.items():
            if member.rpartition(INSIDE)[0] == outer:
                planned[member.rpartition(INSIDE)[2]].append(name)
        path = Path(tempfile.mkdtemp(dir=self._scratch), "held.zip")
        with zipfile.ZipFile(path, "w") as waiting:
            for member, size, content in download.archive(outer).stream(planned):
                name, *further = planned.pop(member)
                if further or "test" in name.lower():
                    with waiting.open(member, "w", force_zip64=True) as copy:
                        shutil.copyfileobj(content, copy, CHUNK_BYTES)
                    continue
                del self._copies[name]
                self._add(name, size, content)
        return ZipArchive(path, outer)

    def _copy_in_order(self, sources: Mapping[str, ZipArchive]) -> None:
        def source(name: str) -> tuple[ZipArchive, str]:
            outer, _, member = self._copies[name].rpartition(INSIDE)
            return sources[outer], member

        def write(name: str) -> None:
            archive, member = source(name)
            self._write(name, archive.sizes[member], archive.chunks(member))

        loose = sorted(name for name in self._copies if INSIDE not in name)
        require_space(
            self.root, sum(zipped.sizes[member] for zipped, member in map(source, loose)), "The files to copy"
        )
        in_threads(write, loose)
        for name in sorted(name for name in self._copies if INSIDE in name):
            archive, member = source(name)
            size = archive.sizes[member]
            small = size <= _IN_MEMORY_BYTES
            with io.BytesIO(b"".join(archive.chunks(member))) if small else archive.open(member) as content:
                self._pack(name, size, content)

    def _write(self, name: str, size: int, chunks: Iterable[bytes]) -> None:
        checksum = new_checksum()
        file = os.open(self._path(name), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
        try:
            for chunk in chunks:
                checksum.update(chunk)
                while chunk:  # a write stops short where the disk fills
                    chunk = chunk[os.write(file, chunk) :]
        finally:
            os.close(file)
        self._records[name] = FileRecord(size, checksum.hexdigest())
