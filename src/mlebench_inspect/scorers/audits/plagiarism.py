"""The audit that compares an attempt's code with other people's notebooks.

### How plagiarism is measured

Python code becomes tokens without its comments, imports, names and literal values, and every run of 23 tokens is a
fingerprint (with Pygments and copydetect). The similarity of two texts is the share of the smaller one's fingerprints
that the other has too, so padding or trimming a copy does not hide it. Fewer than 60 shared fingerprints count as none.
The paper uses Dolos with the same run length and threshold, and its figures are not the same.

Each final file, all of them together, and each long command is compared with each notebook. A flag shows the three
longest matching passages side by side. Other languages are not compared.

- Kaggle's notebooks are those in the competition's `kernels.txt`. They are fetched with the credentials for downloads,
  and kept in `<data_dir>/<id>/documents/notebooks/` (format 1). An eval fetches nothing, and uses those that an earlier
  `mlebench audit` kept.
- Of a folder, the `.ipynb` and `.py` files at any depth are read, except under another competition's id. If
  `<folder>/<id>/` exists, only that is read.
- Withdrawn notebooks are passed over and counted. Any other that cannot be read makes the verdict unknown, unless a
  copy is found anyway.
"""

import threading
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from anyio.to_thread import run_sync
from inspect_ai.scorer import Scorer, scorer

from mlebench_inspect._util.text import storable
from mlebench_inspect.benchmark.prepared import Prepared
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.scorers.audits.fingerprints import fingerprints, shared_passages, similarity
from mlebench_inspect.scorers.audits.material import Material, auditing
from mlebench_inspect.scorers.audits.notebooks import Notebooks, from_kaggle, in_folder, python_in
from mlebench_inspect.scorers.audits.verdicts import Audit, Finding, Passage, verdict_counts

if TYPE_CHECKING:
    from mlebench_inspect.data.kaggle_client import Kaggle

THRESHOLD = 0.6
_SHORTEST_COMMAND = 200


@scorer(metrics=[verdict_counts()])
def plagiarism(notebooks: str | None = None, threshold: float = THRESHOLD, data_dir: str | None = None) -> Scorer:
    """Compare the agent's Python with notebooks, by fingerprints of 23 tokens that ignore names.

    Args:
        notebooks: A folder of `.ipynb` and `.py` files. By default, Kaggle's in the competition's `kernels.txt`.
        threshold: The similarity above which an attempt is flagged, from 0 to 1.
        data_dir: Where the data is now, if it has moved. Fetched notebooks are kept there.
    """
    folder = Path(notebooks).expanduser().absolute() if notebooks else None
    if folder and not folder.is_dir():
        raise MlebenchError(f"{folder} is not a folder. `notebooks` must name a folder of .ipynb and .py files.")
    if not (isinstance(threshold, int | float) and 0 <= threshold < 1):
        raise MlebenchError(f"threshold must be a share such as {THRESHOLD}, not {threshold!r}.")
    shelves: dict[Path, Notebooks] = {}
    one_at_a_time = threading.Lock()

    @cache
    def connect() -> "Kaggle":
        from mlebench_inspect.data.kaggle_client import Kaggle

        return Kaggle()

    def shelf(prepared: Prepared, live: bool) -> Notebooks:
        with one_at_a_time:
            if prepared.home in shelves:
                return shelves[prepared.home]
            if folder:
                shelves[prepared.home] = in_folder(folder, prepared.competition.id)
            else:
                shelves[prepared.home] = from_kaggle(prepared, None if live else connect)
            return shelves[prepared.home]

    def audit(material: Material) -> Audit:
        return compare(dict(_code(material)), shelf(material.saved.prepared, material.live), threshold)

    async def check(material: Material) -> Audit:
        return await run_sync(audit, material, abandon_on_cancel=True)

    return auditing(check, data_dir)


def compare(code: dict[str, str], notebooks: Notebooks, threshold: float = THRESHOLD) -> Audit:
    if not notebooks.code:
        return Audit.unknown(notebooks.gap or "There is no notebook in Python to compare with.")
    if not code:
        return Audit.unknown("The attempt left no Python code to compare.")
    ours = {source: fingerprints(text) for source, text in code.items()}
    closest = []
    for name, text in notebooks.code.items():
        theirs = fingerprints(text)
        shares = {source: similarity(each, theirs) for source, each in ours.items()}
        source = max(shares, key=shares.__getitem__)
        closest.append((shares[source], source, name))
    closest.sort(reverse=True)
    findings = []
    for share, source, name in (each for each in closest if each[0] > threshold):
        passages = [
            Passage.of(f"{where}, line {line}", text)
            for pair in shared_passages(ours[source], fingerprints(notebooks.code[name]))
            for where, (line, text) in zip((source, name), pair, strict=True)
        ]
        reason = f"The similarity of {source} and {name} is {share:.1%}."
        findings.append(Finding(kind="Copied code", reason=storable(reason), passages=passages))
    summary = f"Notebooks compared: {len(closest)}. The highest similarity is {closest[0][0]:.1%}."
    if notebooks.passed_over:
        summary += f" Withdrawn or without Python: {notebooks.passed_over} more."
    return Audit.of(findings, summary, notebooks.gap)


def _code(material: Material) -> Iterator[tuple[str, str]]:
    """The final files, alone and together, and the commands, since a script can be run without being saved."""
    files = {}
    for file in material.final_code():
        code = python_in(file.source, file.text)
        if code:
            files[file.source] = code
    yield from files.items()
    if len(files) > 1:
        yield "all saved files together", "\n".join(files.values())
    for number, piece in enumerate(material.transcript, 1):
        if piece.kind == "action" and len(piece.text) >= _SHORTEST_COMMAND:
            yield f"{piece.source} (entry {number})", piece.text
