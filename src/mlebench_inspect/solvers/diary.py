"""A solver's progress as lines of JSON on the host. A step costs one short write, and a crash loses at most that."""

import json
import os
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel

from mlebench_inspect.errors import MlebenchError

FORMAT = 1

Entry = TypeVar("Entry", bound=BaseModel)


class Diary(Generic[Entry]):
    def __init__(self, path: Path, kind: type[Entry]) -> None:
        self._path = path
        self._kind = kind

    def read(self) -> list[Entry]:
        """The entries so far. A last line that a crash cut short is removed."""
        if not self._path.exists():
            return []
        whole, newline, torn = self._path.read_bytes().rpartition(b"\n")
        entries = [self._parse(line, number) for number, line in enumerate(whole.splitlines(), 1)]
        if torn:
            os.truncate(self._path, len(whole + newline))
        return entries

    def append(self, entry: Entry) -> None:
        with self._path.open("a", encoding="ascii") as file:
            file.write(json.dumps({"format": FORMAT, **entry.model_dump(mode="json")}) + "\n")
            file.flush()
            os.fsync(file.fileno())

    def _parse(self, line: bytes, number: int) -> Entry:
        try:
            fields = json.loads(line)
            if fields["format"] > FORMAT:
                raise MlebenchError(f"{self._path} was written by a newer mlebench_inspect. Upgrade to resume it.")
            return self._kind.model_validate(fields)
        except (ValueError, KeyError, TypeError) as error:
            raise MlebenchError(
                f"Line {number} of {self._path} is damaged. Delete it and the lines after it to resume from there."
            ) from error
