"""The texts of a competition: its description, and the discussion posts in a folder of the user's."""

from pathlib import Path

from mlebench_inspect._util.reading import read_text
from mlebench_inspect._util.text import storable
from mlebench_inspect.benchmark.documents import DESCRIPTION, Documents
from mlebench_inspect.benchmark.obfuscation import OBFUSCATED, obfuscated_description
from mlebench_inspect.benchmark.prepare import prepare
from mlebench_inspect.benchmark.prepared import Prepared
from mlebench_inspect.errors import DownloadError, MlebenchError

MAX_POST_BYTES = 5_000_000
"""A discussion post for the task `familiarity`."""
_SUFFIXES = (".md", ".txt")


def description_of(prepared: Prepared, obfuscated: bool, documents: Documents) -> str:
    """A Kaggle competition's is fetched if need be, so that nobody downloads terabytes for a page of text."""
    if prepared.competition.document_sha256:
        try:
            return documents.get(prepared, OBFUSCATED if obfuscated else DESCRIPTION).decode(errors="replace")
        except DownloadError as error:
            raise DownloadError(
                f"The description of {prepared.competition.id} is not at hand, "
                f"and our brief would measure nothing. {error} "
                "Allow access to github.com, or set MLEBENCH_DOCUMENTS to a mirror."
            ) from error
    if obfuscated:
        return obfuscated_description(prepared)
    if prepared.competition.complexity != "custom" and not prepared.competition.from_kaggle and not prepared.exists:
        prepared = prepare(prepared.competition.id, prepared.home.parent)
    return prepared.require().description()


def posts_of(folder: Path, competition_id: str) -> dict[str, str]:
    """The `.md` and `.txt` files below `<folder>/<id>/`, without empty ones."""
    posts = {}
    for path in sorted((folder / competition_id).rglob("*")):
        name = path.relative_to(folder / competition_id)
        if path.suffix.lower() in _SUFFIXES and not path.is_dir() and not any(p[0] == "." for p in name.parts):
            posts[storable(name.as_posix())] = _read(path)
    return {name: text for name, text in posts.items() if text.strip()}


def _read(path: Path) -> str:
    unfit = f"{path} is not a file of at most {MAX_POST_BYTES // 10**6} MB. Remove or split it."
    try:
        if not path.is_file():  # Nobody writes to a pipe that lies in a folder.
            raise MlebenchError(unfit)
        return read_text(path, MAX_POST_BYTES, unfit)
    except OSError as error:
        raise MlebenchError(f"{path} cannot be read: {error.strerror}.") from None
