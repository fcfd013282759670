"""Keeping a treatment from being a way to the answers, or to the user's keys.

### What a treatment may not hold

The run does not start if a treatment:

- lies in a competition's folder or holds one, or is a folder that lies in the data folder or holds it;
- has a link that leads out of its folder, a `.env` file, the run's own logs, or a copy of a competition's private
  files.

Answers that were edited or packed into an archive are not found. Nothing checks whether a treatment names a
competition whose description is obfuscated.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from mlebench_inspect._util.reading import decode
from mlebench_inspect.attempts.treatments import FILES
from mlebench_inspect.benchmark.agent_data import AgentData
from mlebench_inspect.benchmark.prepared import EDITIONS, Prepared
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.tasks.treatments.contents import Item, Treatment

_PRIVATE = re.compile(rf"/({'|'.join(map(re.escape, EDITIONS.values()))})/private(/|$)")
_ELSEWHERE = "Keep a treatment in a place of its own."
_MAX_TEXT_BYTES = 1_000_000
"""Of a file of answers that instructions could hold."""


def require_apart_from_data(source: Path, data: Sequence[Prepared]) -> None:
    """Raise if a treatment's file or folder holds the data of the run's competitions, or lies in it."""
    source = source.resolve()
    for prepared in data:
        closed = [prepared.home, prepared.private]
        if source.is_dir() and prepared.competition.complexity != "custom":  # A private one may lie anywhere.
            closed.insert(0, prepared.home.parent)
        for folder in (each.resolve() for each in closed):
            if source.is_relative_to(folder):
                raise MlebenchError(f"It lies in {folder}, which has a competition's answers. {_ELSEWHERE}")
            if folder.is_relative_to(source):
                raise MlebenchError(f"It holds {folder}, which has a competition's answers. {_ELSEWHERE}")


def require_nothing_private(files: Mapping[str, Path]) -> None:
    """Raise for a file that its path shows to be private, in any data folder."""
    for name, path in files.items():
        if _PRIVATE.search(str(path.resolve())):
            raise MlebenchError(f"{name} lies in the private folder of a competition. {_ELSEWHERE}")
        if path.name == ".env":
            raise MlebenchError(f"{name} is where API keys are kept, and an agent must get none. {_ELSEWHERE}")


def require_no_answers(treatment: Treatment, data: AgentData) -> None:
    """Raise if what a competition's agent gets has a copy of a file that its sandbox must not reach."""
    competition = data.prepared.competition.id
    off_limits = {file: file.stat().st_size for file in data.off_limits()}
    if treatment.kind == FILES:
        found = _copied(treatment.files_for(competition), off_limits)
    else:
        found = _quoted(treatment.text_for(competition), off_limits)
    if found:
        raise MlebenchError(
            f"-T {treatment.kind}={treatment.source}: {found}, which gives away the answers of {competition}. "
            "Take it out."
        )


def _copied(items: Mapping[str, Item], off_limits: Mapping[Path, int]) -> str | None:
    for file, size in off_limits.items():
        alike = {item.sha256: name for name, item in items.items() if size and item.size == size}
        name = alike.get(Item.of_file(file).sha256) if alike else None
        if name:
            return f"{name} is a copy of {file}"
    return None


def _quoted(text: str, off_limits: Mapping[Path, int]) -> str | None:
    for file, size in off_limits.items():
        lines = decode(file.read_bytes()).strip().splitlines() if size <= _MAX_TEXT_BYTES else []
        if len(lines) > 1 and "\n".join(lines) in text:
            return f"The text holds a copy of {file}"
    return None
