"""The descriptions and the list of notebooks. They are Kaggle's text, so they are fetched and never shipped.

### Which description an agent reads

Descriptions come from the reference's repository at a pinned commit, and must have their pinned SHA-256. The agent
reads the original, but for these cases:

- `-T description=brief` gives it our own brief, also where the original is at hand.
- With `MLEBENCH_OFFLINE`, `prepare` only warns of a missing original, and a run uses the brief in its place.
- A retry keeps the brief for the competitions that its run began with it.
- Practice, private and plug-in competitions have only their brief.

Where a brief replaces an original, the run's banner names the competition, and each record says `brief`. Where the data
folder has another text than the agent is to read, the sandbox gets a twin of that folder with the right text.

An edited `description.md` counts as missing: `prepare` moves it to `documents/` and puts the original back. An offline
run uses it, and records `edited` with the start of its hash, so that it is pooled only with the same text.
"""

import hashlib
import logging
import os
from pathlib import Path

from mlebench_inspect._util.atomic import write_atomically
from mlebench_inspect._util.disk import writable
from mlebench_inspect._util.network import UnreachableError, offline
from mlebench_inspect.benchmark.brief import write_brief
from mlebench_inspect.benchmark.catalog import REFERENCE_COMMIT, REFERENCE_REPOSITORY
from mlebench_inspect.benchmark.prepared import Prepared
from mlebench_inspect.data.fetch import fetch
from mlebench_inspect.errors import DownloadError

logger = logging.getLogger(__name__)

DOCUMENTS_VARIABLE = "MLEBENCH_DOCUMENTS"
"""Where descriptions, lists of notebooks and published results come from instead of GitHub: the URL of a mirror of the
reference's repository, or the path of a checkout, which also works offline."""
DESCRIPTION = "description.md"
_REPOSITORY_URL = f"https://github.com/{REFERENCE_REPOSITORY}/raw/{REFERENCE_COMMIT}"


class Documents:
    """Reads from the reference's repository, or from the mirror or checkout that `MLEBENCH_DOCUMENTS` names."""

    def __init__(self) -> None:
        self._source = os.environ.get(DOCUMENTS_VARIABLE) or _REPOSITORY_URL
        self._unreachable: str | None = None

    def get(self, prepared: Prepared, name: str) -> bytes:
        """`description.md`, `description_obfuscated.md` or `kernels.txt`, kept after the first fetch.

        Raises:
            DownloadError: If it is neither at hand nor to be had with the right SHA-256.
        """
        expected = prepared.competition.document_sha256.get(name)
        if expected is None:
            raise DownloadError(f"{prepared.competition.id} has no {name}.")
        if (content := self.kept(prepared, name)) is not None:
            return content
        kept = prepared.documents / name
        content = self.read(f"mlebench/competitions/{prepared.competition.id}/{name}")
        if hashlib.sha256(content).hexdigest() != expected:
            raise DownloadError(f"The {name} from {self._source} does not have the pinned SHA-256.")
        if writable(kept.parent):
            write_atomically(kept, content)
        return content

    @staticmethod
    def kept(prepared: Prepared, name: str) -> bytes | None:
        """The document if it is at hand with the right SHA-256. Fetches nothing."""
        expected = prepared.competition.document_sha256.get(name)
        for path in (prepared.documents / name, prepared.public / name):
            if path.is_file() and hashlib.sha256(content := path.read_bytes()).hexdigest() == expected:
                return content
        return None

    def complete(self, prepared: Prepared) -> DownloadError | None:
        """Fetch what is lacking and put the description in place, or else our brief.

        Returns:
            Why the description could not be had, if so. The lack of another document is only a warning.
        """
        found, failures = {}, {}
        for name in prepared.competition.document_sha256:
            try:
                found[name] = self.get(prepared, name)
            except DownloadError as error:
                failures[name] = error
        if _can_place_description(prepared):
            _place_description(prepared, found.get(DESCRIPTION))
        if DESCRIPTION in failures:
            return failures[DESCRIPTION]
        if failures:
            logger.warning(
                "%s: no %s. %s", prepared.competition.id, " or ".join(failures), next(iter(failures.values()))
            )
        return None

    def read(self, path: str) -> bytes:
        """A file of the repository, not checked against any hash."""
        if not self._source.startswith(("http://", "https://")):
            try:
                return (Path(self._source).expanduser() / path).read_bytes()
            except OSError as error:
                raise DownloadError(f"MLEBENCH_DOCUMENTS is {self._source}, which lacks {path}.") from error
        if self._unreachable:  # one time-out is enough for a whole batch
            raise DownloadError(self._unreachable)
        try:
            return fetch(f"{self._source.rstrip('/')}/{path}")
        except UnreachableError as error:
            self._unreachable = "MLEBENCH_OFFLINE is set." if offline() else f"{self._source} cannot be reached."
            raise DownloadError(self._unreachable) from error


def lacks_description(prepared: Prepared) -> bool:
    """Whether the data is there, but `prepare` has yet to provide the competition's original description."""
    if DESCRIPTION not in prepared.competition.document_sha256 or not prepared.exists:
        return False
    if _can_place_description(prepared):
        return not prepared.has_original_description
    return Documents.kept(prepared, DESCRIPTION) is None


def _can_place_description(prepared: Prepared) -> bool:
    return writable(prepared.root) and writable(prepared.public)


def _place_description(prepared: Prepared, original: bytes | None) -> None:
    path = prepared.public / DESCRIPTION
    current = path.read_bytes() if path.is_file() and not prepared.has_outdated_brief() else None
    if current is not None and original in (None, current):
        return
    brief = write_brief(prepared.competition, prepared.root).encode()
    if current not in (None, brief):
        aside = prepared.documents / f"description-{hashlib.sha256(current or b'').hexdigest()[:8]}.md"
        write_atomically(aside, current or b"")
        logger.warning("%s: the description that was in place is kept as %s.", prepared.competition.id, aside)
    # Written outside `public`, where a killed process must leave nothing.
    write_atomically(ready := prepared.root / DESCRIPTION, original or brief)
    ready.chmod(0o644)
    ready.replace(path)
