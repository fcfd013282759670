"""The notebooks that an attempt's code is compared with: a competition's popular ones on Kaggle, or a folder's."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlebench_inspect._util.atomic import write_atomically
from mlebench_inspect._util.reading import read_text
from mlebench_inspect.benchmark.catalog import find
from mlebench_inspect.benchmark.documents import Documents
from mlebench_inspect.benchmark.prepared import Prepared
from mlebench_inspect.errors import DownloadError, MlebenchError

if TYPE_CHECKING:
    from mlebench_inspect.data.kaggle_client import Kaggle

LIST = "kernels.txt"
CACHE_FORMAT = 1
MAX_FILE_BYTES = 200_000_000
"""A notebook in the folder that the `plagiarism` audit compares with, its pictures included."""
MAX_CODE_CHARACTERS = 2_000_000
"""The characters of code in a notebook that the `plagiarism` audit compares with."""
_REFERENCE = re.compile(r"(?:.*kaggle\.com/(?:code/)?|/)?(\w[\w.-]*)/(\w[\w.-]*)/?")


@dataclass
class Notebooks:
    code: dict[str, str] = field(default_factory=dict)
    """The Python of each, by its name."""
    passed_over: int = 0
    """Withdrawn, or in another language."""
    gap: str | None = None
    """Why some that should have been read were not."""

    def add(self, name: str, code: str | None) -> None:
        if code and len(code) > MAX_CODE_CHARACTERS:
            self.gap = f"{name} has more than {MAX_CODE_CHARACTERS:,} characters of code."
        elif code and code.strip():
            self.code[name] = code
        else:
            self.passed_over += 1


def python_in(name: str, text: str) -> str | None:
    """A script, or the code cells of a notebook. `None` for any other file, and for a damaged notebook."""
    if name.lower().endswith(".py"):
        return text
    if not name.lower().endswith(".ipynb"):
        return None
    try:
        book = json.loads(text)
        cells = book["cells"] if "cells" in book else [cell for sheet in book["worksheets"] for cell in sheet["cells"]]
        sources = (cell.get("source", cell.get("input", "")) for cell in cells if cell["cell_type"] == "code")
        return "\n".join("".join(source) for source in sources)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None


def in_folder(folder: Path, competition_id: str) -> Notebooks:
    """Those in `<folder>/<id>/` if there is one, else all that are not under another competition's name."""
    own = folder / competition_id
    found = Notebooks()
    for path in sorted((own if own.is_dir() else folder).rglob("*")):
        parts = path.relative_to(folder).parts
        others = find(parts[0]) is not None and parts[0] != competition_id
        if others or any(part.startswith(".") for part in parts) or path.suffix.lower() not in (".py", ".ipynb"):
            continue
        if path.is_dir():
            continue
        try:
            code = python_in(path.name, read_text(path, MAX_FILE_BYTES, lenient=True)) if path.is_file() else None
        except (OSError, MlebenchError):
            code = None
        if code is None:
            found.gap = f"{path} cannot be read, is damaged or is over {MAX_FILE_BYTES // 10**6} MB. Fix or remove it."
        else:
            found.add("/".join(parts), code)
    return found


def from_kaggle(prepared: Prepared, connect: "Callable[[], Kaggle] | None") -> Notebooks:
    """Those that `kernels.txt` lists, each fetched once. Without `connect`, only those that were fetched before."""
    if LIST not in prepared.competition.document_sha256:
        return Notebooks(
            gap=f"{prepared.competition.id} has no public notebooks. Give a folder of your own as `notebooks`."
        )
    listed = Documents().get(prepared, LIST) if connect else Documents.kept(prepared, LIST)
    if listed is None:
        return Notebooks(gap=f"There is no {LIST}, and an eval never downloads. Run `mlebench audit` on the log.")
    found = Notebooks()
    missing = 0
    cause = "An eval never downloads. Run `mlebench audit` on the log."
    refused: dict[Path, str] = {}
    references = [_REFERENCE.fullmatch(line) for line in dict.fromkeys(listed.decode(errors="replace").split())]
    for owner, slug in (reference.groups() for reference in references if reference):
        path = prepared.documents / "notebooks" / owner / f"{slug}.json"
        kept = _read_kept(path)
        if kept is None and connect:
            try:
                kept = _keep(path, _pull(connect(), owner, slug))
            except DownloadError as error:
                if type(error) is DownloadError and str(error).startswith(("Kaggle refused", "Kaggle does not have")):
                    refused[path] = str(error)
                    continue
                cause = str(error)
                connect = None  # The next would fail in the same way, and as slowly.
        if kept is None:
            missing += 1
        else:
            found.add(f"kaggle.com/code/{owner}/{slug}", kept["code"])
    if refused and not found.code:  # With none served, the fault is more likely the account's than theirs.
        missing += len(refused)
        cause = next(iter(refused.values()))
    else:
        for path in refused:
            found.add(path.stem, _keep(path, None)["code"])
    if missing:
        found.gap = f"Notebooks not at hand: {missing} of {len(references)}. {cause}"
    return found


def _pull(kaggle: "Kaggle", owner: str, slug: str) -> str | None:
    """Not through `kernels_pull`, which writes to a name that the server chooses, and prints."""
    from kagglesdk.kernels.types.kernels_api_service import ApiGetKernelRequest

    def ask(api: Any) -> Any:
        request = ApiGetKernelRequest()
        request.user_name = owner
        request.kernel_slug = slug
        with api.build_kaggle_client() as client:
            return client.kernels.kernels_api_client.get_kernel(request).blob

    blob = kaggle.call(f"the notebook {owner}/{slug}", ask)
    if blob is None or blob.language.lower() != "python":
        return None
    return python_in(".ipynb" if blob.kernel_type.lower() == "notebook" else ".py", blob.source)


def _keep(path: Path, code: str | None) -> dict[str, Any]:
    kept = {"format": CACHE_FORMAT, "code": code}
    write_atomically(path, json.dumps(kept))
    return kept


def _read_kept(path: Path) -> dict[str, Any] | None:
    try:
        kept = json.loads(path.read_bytes())
        if kept["format"] > CACHE_FORMAT:
            raise MlebenchError(f"{path} is in format {kept['format']}. Upgrade mlebench_inspect, or delete the file.")
        return kept if "code" in kept else None
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
