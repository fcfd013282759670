"""Competitions and splits that other packages register. What is wrong with one of them affects no other.

### Clashes and broken plug-ins

`mlebench list` and `mlebench doctor` print each of these problems, and so does a command that asks for the name.
Everything else keeps working.

| problem | result |
| --- | --- |
| a name belongs to a built-in competition or split | the built-in one stays, and the plug-in's is rejected |
| two plug-ins use one name, in upper or lower case | both are rejected |
| a private competition in the data folder has the id | the id is rejected until one of them is renamed |
| a field is not valid | that competition is rejected, with any split that holds it |
| an entry point cannot be imported | all that it declares is missing |
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from mlebench_inspect._util.text import one_line, printable
from mlebench_inspect._version import Package
from mlebench_inspect.competitions import builtin, splits
from mlebench_inspect.competitions.definition import NO_LEADERBOARD, Competition, Generated, Hiding, KnownIssue, Seal
from mlebench_inspect.competitions.medal_tables import check_thresholds
from mlebench_inspect.competitions.splits import Split
from mlebench_inspect.grading.medals import Leaderboard
from mlebench_inspect.grading.metrics import Metric
from mlebench_inspect.grading.rules import Rows

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "mlebench_inspect.competitions"
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,79}")
_NAME_RULE = "up to 80 letters, digits and the signs . _ -, with a letter or digit first"


@dataclass(frozen=True)
class Plugins:
    """What the installed packages register."""

    competitions: dict[str, Competition] = field(default_factory=dict)
    splits: dict[str, list[str]] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)
    """Why a name that a plug-in declares cannot be used."""
    broken: list[str] = field(default_factory=list)
    """Why an entry point could not be loaded at all."""

    @property
    def errors(self) -> list[str]:
        return list(dict.fromkeys([*self.broken, *self.refused.values()]))


@cache
def installed() -> Plugins:
    """Load every entry point of the group, once in a process."""
    from importlib.metadata import entry_points  # slow to import, and grading a built-in competition needs none

    found = Plugins()
    # Ids name folders, and some file systems ignore case.
    claims: dict[str, list[tuple[Package, Competition | Split]]] = defaultdict(list)
    for point in sorted(entry_points(group=GROUP), key=lambda each: (each.value, each.name)):
        package = Package(point.dist.name, point.dist.version) if point.dist else Package(point.module, "unknown")
        try:
            declared = _load(point)
        except (Exception, SystemExit) as error:
            cause = printable(one_line(f"{type(error).__name__}: {error}", 500)).rstrip(".")
            found.broken.append(f"The plug-in {package} cannot load {point.value} ({cause}). Fix or uninstall it.")
            continue
        for each in declared:
            if not any(each is other for _, other in claims[_name(each).lower()]):
                claims[_name(each).lower()].append((package, each))
    # Competitions come first, so that a split's members are known.
    for rivals in sorted(claims.values(), key=lambda rivals: isinstance(rivals[0][1], Split)):
        package, each = rivals[0]
        if reason := _refusal(rivals, found):
            found.refused.update({_name(rival): reason for _, rival in rivals})
        elif isinstance(each, Split):
            found.splits[each.name] = each.ids
        else:
            # Whatever it says of itself, it is never one of the benchmark's, and the reference has no text on it.
            outside = replace(each, complexity="plugin", system_card=False, document_sha256={})
            found.competitions[each.id] = replace(outside, package=package)
    return found


def _load(point: "EntryPoint") -> list[Competition | Split]:
    with redirect_stdout(sys.stderr):  # `list --json` must stay JSON
        loaded = point.load()
    declared = list(loaded) if isinstance(loaded, list | tuple) else [loaded]
    for each in declared:
        if not isinstance(each, Competition | Split):
            raise TypeError(f"expected a Competition, a Split or a list of them, not {type(each).__name__}")
        if isinstance(each, Split) and not (isinstance(each.competitions, list | tuple) and each.ids):
            raise TypeError(f"the split {each.name!r} needs a list of competitions")
    members = [member for each in declared if isinstance(each, Split) for member in each.competitions]
    return declared + [each for each in members if isinstance(each, Competition) and builtin.find(each.id) is not each]


def _name(declared: Competition | Split) -> str:
    return str(declared.name if isinstance(declared, Split) else declared.id)


def _refusal(rivals: list[tuple[Package, Competition | Split]], found: Plugins) -> str | None:
    package, each = rivals[0]
    name, packages = _name(each), " and ".join(dict.fromkeys(str(package) for package, _ in rivals))
    if len(rivals) > 1:
        return f"{name!r} is registered more than once, by {packages}, so it is not used. Rename or uninstall one."
    problems = list(_split_problems(each, found) if isinstance(each, Split) else definition_problems(each))
    if builtin.has_name_like(name) or name.lower() in splits.BUILT_IN:
        problems.insert(0, "That name belongs to a built-in competition or split, which stays in use. Choose another.")
    return f"The plug-in {package} cannot register {name!r}. {' '.join(problems)}" if problems else None


def _split_problems(split: Split, found: Plugins) -> Iterator[str]:
    if not (isinstance(split.name, str) and NAME.fullmatch(split.name)):
        yield f"A name must be {_NAME_RULE}."
    for member in split.ids:
        if member in found.refused or not (member in found.competitions or builtin.find(str(member))):
            yield f"Its member {member!r} is not an available competition."


def definition_problems(competition: Competition) -> Iterator[str]:
    """A sentence for each field that is not valid."""
    if not (isinstance(competition.id, str) and NAME.fullmatch(competition.id)):
        yield f"An id must be {_NAME_RULE}."
    for name in ("title", "category", "brief"):
        if not (isinstance(text := getattr(competition, name), str) and text.strip()):
            yield f"`{name}` must be a text."
    if not (callable(competition.prepare) or isinstance(competition.prepare, Generated)):
        yield "`prepare` must be a function of a Download and an Output, or Generated(function)."
    if not callable(competition.submission):
        yield "`submission` must be Rows(...), or a function of the submitted file and the answers."
    if not isinstance(seal := competition.seal, Seal | None):
        yield "`seal` must be a Seal."
    elif not (isinstance(competition.metric, Metric) and isinstance(seal and seal.metric, Metric | None)):
        yield '`metric` must be a Metric. Decorate the function with @metric("its name").'
    if not isinstance(competition.hiding, Hiding | None):
        yield "`hiding` must be a Hiding."
    elif competition.hiding and competition.hiding.shuffle and not isinstance(competition.submission, Rows):
        yield "A Shuffle needs `submission` to be Rows(...), by which a file is mapped back."
    issues = competition.known_issues
    if not (isinstance(issues, list | tuple) and all(isinstance(each, KnownIssue) for each in issues)):
        yield "`known_issues` must be a list of KnownIssue."
    if not isinstance(competition.version, int):
        yield "`version` must be a whole number."
    if not isinstance(competition.size_gb, int | float | None):
        yield "`size_gb` must be a number."
    if (answers := PurePosixPath(str(competition.answers))).parts[:1] != ("private",) or ".." in answers.parts:
        yield "`answers` must lie in private/, since agents read public/."
    if not isinstance(competition.leaderboard, Leaderboard) or competition.leaderboard is NO_LEADERBOARD:
        yield "`leaderboard` must be a medal table. `mlebench medal-table` makes one."
        return
    try:
        check_thresholds(competition.leaderboard)
    except (ValueError, TypeError) as problem:
        yield f"`leaderboard` is not valid: {problem}."
