"""A treatment as it was read, in one form whatever files it came from.

### When two treatments are the same

A treatment is recorded by its contents for all competitions together, and not by its path. Reports show it as
`added instructions: Use five folds #1a2b3c4d5e` or `added files: 3 files #…`.

- A text is the same whatever its line ends, its byte-order mark and the blank space around it.
- Files count by their names and their exact bytes. Empty folders are left out, and so is what programs leave behind,
  such as `.git`, `__pycache__` and `.DS_Store`.

A run works from a copy in its store, so an edit reaches neither a running launch nor a queued job. After an edit:

- `mlebench run` adds another run to the study, and prints the `-T` argument that goes on with the earlier one.
- `inspect eval-retry` and `inspect eval-set` stop if the run has begun and is unfinished, and name the copy to put
  back.
"""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from mlebench_inspect._util.text import counted
from mlebench_inspect.attempts.treatments import FILES, fingerprint

ALL = "all"
"""Stands in the place of a competition's id, for what every competition gets."""
TEXT_SUFFIX = ".md"

_OPENING_CHARACTERS = 32


@dataclass(frozen=True)
class Item:
    """One file of a treatment."""

    content: Path | bytes
    """A text is held in memory."""
    size: int
    sha256: str

    @classmethod
    def of_text(cls, text: str) -> Self:
        content = f"{text}\n".encode()
        return cls(content, len(content), hashlib.sha256(content).hexdigest())

    @classmethod
    def of_file(cls, path: Path) -> Self:
        with path.open("rb") as file:
            return cls(path, path.stat().st_size, hashlib.file_digest(file, "sha256").hexdigest())

    def read(self) -> bytes:
        return self.content if isinstance(self.content, bytes) else self.content.read_bytes()


@dataclass(frozen=True)
class Treatment:
    """The contents of `-T instructions` or of `-T files`.

    Attributes:
        kind: The name of that argument.
        source: Its value, as an absolute path.
        items: By their names in a copy: `OWNER.md` for a text, and `OWNER/NAME` for a file. The owner is `ALL` or
            a competition's id.
    """

    kind: str
    source: Path
    items: Mapping[str, Item]

    @property
    def value(self) -> str:
        """What records call it. Shards are pooled by it, so it must be the same in every release."""
        return f"{self._summary()} #{fingerprint(self.checksums())}"

    def checksums(self) -> dict[str, str]:
        return {name: item.sha256 for name, item in self.items.items()}

    def reaches(self, competition: str) -> bool:
        if self.kind == FILES:
            return bool(self.files_for(competition))
        return bool(self.text_for(competition))

    def text_for(self, competition: str) -> str:
        """The text for all, and then the competition's own."""
        names = [owner + TEXT_SUFFIX for owner in (ALL, competition)]
        return "\n".join(self.items[name].read().decode() for name in names if name in self.items).rstrip()

    def files_for(self, competition: str) -> dict[str, Item]:
        """By their names in the sandbox. A competition's own file takes the place of one for all."""
        files: dict[str, Item] = {}
        for prefix in (f"{ALL}/", f"{competition}/"):
            files |= {name.removeprefix(prefix): item for name, item in self.items.items() if name.startswith(prefix)}
        return files

    def _summary(self) -> str:
        if self.kind == FILES:
            return counted(len(self.items), "file")
        if len(self.items) > 1:
            return counted(len(self.items), "text")
        (item,) = self.items.values()
        return _opening(item.read().decode()) or "1 text"


def _opening(text: str) -> str:
    """The first plain words. They end at any other sign, so that they hold neither markup nor a part of a key."""
    words: list[str] = []
    for word in re.sub(r"^\W+", "", text).partition("\n")[0].split():
        plain = word.rstrip(",.:;!?")
        if not re.fullmatch(r"[^\W\d_]+(['-][^\W\d_]+)?|\d{1,4}", plain):
            break
        if len(" ".join([*words, plain])) > _OPENING_CHARACTERS:
            break
        words.append(plain)
        if plain != word:
            break
    return " ".join(words)
