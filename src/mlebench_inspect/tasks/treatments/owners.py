"""Which competition each file of a treatment is for, by its name.

### Treatments by competition

An agent gets what is under `all` and what is under its own competition's id, and nothing else. A competition's text
follows that of `all.md`. Its files lie in `/home/files` together with those of `all/`, and replace any with the same
name. The folder may name competitions that the run does not have. The run does not start if:

- such a folder has an entry that is neither `all` nor a competition's id;
- a folder that is not divided has, at its top, a name that resembles a competition's. To give that to every agent,
  move everything into `all/`;
- the treatment has nothing for any of the run's competitions.
"""

import difflib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from mlebench_inspect.benchmark import catalog
from mlebench_inspect.benchmark.custom.folder import is_custom
from mlebench_inspect.benchmark.prepared import Prepared
from mlebench_inspect.competitions.registry import suggestion
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.tasks.treatments.contents import ALL, TEXT_SUFFIX

_ALIKE = 0.8


class Owners:
    """The competitions that a treatment may name, which include those of the run's other shards.

    Args:
        data: Of the run's competitions. Other private ones are looked for beside them.
    """

    def __init__(self, data: Sequence[Prepared]) -> None:
        self._of_run = [prepared.competition.id for prepared in data]
        self._ids = sorted({*self._of_run, *catalog.all_competitions()})
        self._folders = {prepared.home.parent for prepared in data}

    def texts(self, files: Mapping[str, Path]) -> dict[str, Path]:
        """The files of a folder of instructions, by their names in a copy."""
        texts: dict[str, Path] = {}
        for name, path in files.items():
            owner = re.sub(r"\.(md|txt)$", "", name)
            if owner != ALL and not self._is_competition(owner):
                raise MlebenchError(
                    f"{name} is not named after a competition.{suggestion(owner, self._ids)} A folder of instructions "
                    f"holds only COMPETITION.md files, and {ALL}.md for every competition."
                )
            if owner + TEXT_SUFFIX in texts:
                raise MlebenchError(f"It has two texts for {owner}. Join them into one.")
            texts[owner + TEXT_SUFFIX] = path
        return texts

    def files(self, files: Mapping[str, Path]) -> dict[str, Path]:
        """The files of a folder, by their names in a copy. One that names no competition is for all of them."""
        owners = {top: self._owner(top) for top in dict.fromkeys(map(_top, files))}
        if not any(owners.values()):
            for top in owners:
                self._require_unlike_any(top)
            return {f"{ALL}/{name}": path for name, path in files.items()}
        named: dict[str, Path] = {}
        for name, path in files.items():
            top = _top(name)
            if not owners[top]:
                raise MlebenchError(
                    f"{top} is not named after a competition.{suggestion(_stem(top), self._ids)} Where files differ by "
                    f"competition, those for every competition go in a subfolder named {ALL}."
                )
            in_copy = name if top.endswith("/") else f"{owners[top]}/{name}"
            if in_copy in named:
                raise MlebenchError(f"{name} and {in_copy} would have one name in the sandbox. Rename one.")
            named[in_copy] = path
        return named

    def _owner(self, top: str) -> str | None:
        if top == f"{ALL}/":
            return ALL
        return _stem(top) if self._is_competition(_stem(top)) else None

    def _is_competition(self, name: str) -> bool:
        if name in self._ids:
            return True
        return "/" not in name and any(is_custom(folder / name) for folder in self._folders)

    def _require_unlike_any(self, top: str) -> None:
        """What was meant for one competition would otherwise go to all of them."""
        words = _words(_stem(top))
        for competition in self._ids:
            own = _words(competition)
            is_short_for = words in own and top.endswith("/") and competition in self._of_run
            is_close = difflib.SequenceMatcher(a=words, b=own).ratio() >= _ALIKE
            if own in words or is_short_for or is_close:
                raise MlebenchError(
                    f"{top} looks like a misspelling of {competition}. If it is for that competition alone, give it "
                    f"that name. If it is for every competition, move all files into a subfolder named {ALL}."
                )


def _top(name: str) -> str:
    """The file itself, or the top folder that holds it, with its slash."""
    return "".join(name.partition("/")[:2])


def _stem(top: str) -> str:
    return top.removesuffix("/") if top.endswith("/") else PurePosixPath(top).stem


def _words(name: str) -> str:
    """With a space before and after each, so that `in` finds only whole words."""
    words = re.findall(r"[^\W_]+", name.lower())
    return f" {' '.join(words)} "
