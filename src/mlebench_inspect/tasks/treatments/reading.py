"""From the path that `-T instructions` or `-T files` names to a treatment."""

import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from mlebench_inspect._util.reading import read_text
from mlebench_inspect._util.text import listed, one_line, printable
from mlebench_inspect.attempts.treatments import COPY_NAME, FILES, INSTRUCTIONS, LABELS, copy_name
from mlebench_inspect.benchmark.prepared import Prepared
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.tasks.options import Options
from mlebench_inspect.tasks.treatments.answers import require_apart_from_data, require_nothing_private
from mlebench_inspect.tasks.treatments.contents import ALL, TEXT_SUFFIX, Item, Treatment
from mlebench_inspect.tasks.treatments.listing import list_files
from mlebench_inspect.tasks.treatments.owners import Owners

# No solver cuts it, and with the rules it must fit in a coding agent's 70,000 bytes.
MAX_TEXT_BYTES = 50_000
"""The text that `-T instructions` gives one competition."""

_TOO_LONG = f"more than {MAX_TEXT_BYTES:,} bytes of text. Shorten it, or give the rest with -T files."
_TAKES = {INSTRUCTIONS: "a text file, or a folder of them", FILES: "a folder"}


def read_treatments(options: Options, data: Sequence[Prepared]) -> list[Treatment]:
    """Those that a task's arguments give. Raises for one that cannot work.

    Args:
        options: The arguments.
        data: Of the task's competitions, which need not be prepared.
    """
    paths = {kind: getattr(options, kind) for kind in LABELS}
    return [_read(kind, path.expanduser().absolute(), data) for kind, path in paths.items() if path]


def read_copy(kind: str, folder: Path) -> Treatment:
    """A copy from a store or a bundle. Raises unless it has the contents that it is named after."""
    with _explaining(kind, folder):
        files = list_files(folder)
        require_nothing_private(files)
        treatment = _of_files(kind, folder, files)
        if folder.name != copy_name(kind, treatment.value):
            raise MlebenchError(
                "This copy of a treatment no longer has the contents that it is named after. Restore it, or rename "
                "the folder to use it as another treatment."
            )
        return treatment


def require_distinct(treatments: Iterable[Treatment]) -> None:
    """Raise if two levels of a grid have the same contents, since one was surely meant to have others."""
    sources: dict[tuple[str, str], Path] = {}
    for each in treatments:
        first = sources.setdefault((each.kind, each.value), each.source)
        if first != each.source:
            raise MlebenchError(
                f"-T {each.kind}={first} and {each.source} have the same contents, so they are one treatment. "
                "Change one, or leave it out."
            )


def _read(kind: str, source: Path, data: Sequence[Prepared]) -> Treatment:
    # Its names were checked when it was made, and a job of a study has only one of the run's competitions.
    if COPY_NAME.fullmatch(source.name):
        return read_copy(kind, source)
    with _explaining(kind, source):
        mode = source.stat().st_mode
        if not stat.S_ISDIR(mode) and (kind == FILES or not stat.S_ISREG(mode)):
            what = "a file" if stat.S_ISREG(mode) else "a pipe or a device, which a retry could not read again"
            raise MlebenchError(f"It is {what}. Give {_TAKES[kind]}.")
        require_apart_from_data(source, data)
        if stat.S_ISDIR(mode):
            files = list_files(source)
            require_nothing_private(files)
            owners = Owners(data)
            files = owners.files(files) if kind == FILES else owners.texts(files)
        else:
            require_nothing_private({source.name: source})
            files = {ALL + TEXT_SUFFIX: source}
        treatment = _of_files(kind, source, files)
        _require_fit(treatment, [prepared.competition.id for prepared in data])
        return treatment


def _of_files(kind: str, source: Path, files: dict[str, Path]) -> Treatment:
    read = Item.of_file if kind == FILES else _text
    return Treatment(kind, source, {name: read(files[name]) for name in sorted(files)})


def _text(path: Path) -> Item:
    """Neither its encoding, nor its line ends, nor blank lines around it make it another text."""
    text = read_text(path, 4 * MAX_TEXT_BYTES, f"{path} has {_TOO_LONG}").strip()
    if not text:
        raise MlebenchError(f"{path} is empty. Write the text there; or for a run without one, give `none`.")
    return Item.of_text(text)


def _require_fit(treatment: Treatment, competitions: list[str]) -> None:
    if not any(map(treatment.reaches, competitions)):
        raise MlebenchError(
            f"It has nothing for any competition of this run ({listed(competitions)}). Add what they should get, or "
            "run them together with one that it names."
        )
    for competition in competitions:
        if treatment.kind == INSTRUCTIONS:
            if len(treatment.text_for(competition).encode()) > MAX_TEXT_BYTES:
                raise MlebenchError(f"It gives {competition} {_TOO_LONG}")
            continue
        names = treatment.files_for(competition).keys()
        clashing = names & {str(folder) for name in names for folder in PurePosixPath(name).parents}
        if clashing:
            raise MlebenchError(f"For {competition}, {min(clashing)} is both a file and a folder. Rename one.")


@contextmanager
def _explaining(kind: str, source: Path) -> Iterator[None]:
    argument = f"-T {kind}={one_line(str(source), 300)}"
    try:
        yield
    except MlebenchError as error:
        raise MlebenchError(printable(f"{argument}: {error}")) from None
    except OSError as error:
        unreadable = "It" if error.filename in (None, str(source)) else error.filename
        problem = f"{unreadable} cannot be read: {error.strerror}. Give the path of {_TAKES[kind]}."
        raise MlebenchError(printable(f"{argument}: {problem}")) from None
