"""Comparing Python code by runs of tokens, whatever its names, comments, literals and layout."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pygments.lexers.python import PythonLexer
from pygments.token import Comment, Name, Number, String, Text

RUN_TOKENS = 23
"""As in the paper."""
FEWEST_SHARED = 60
"""Fingerprints, or about eight lines. Any two scripts that read a table and write another share fewer."""

_NOT_CODE = re.compile(r"^[ \t]*(?:import [\w., ]+$|from [\w.]+ import (?:\([^()]*\)|.*)|[%!](?!=)\S.*)", re.MULTILINE)


@dataclass(frozen=True, eq=False)
class Fingerprints:
    code: str
    lines: list[int]
    """The line of each token, from 0."""
    places: dict[int, list[int]]
    """The tokens at which each fingerprint starts."""

    def passage(self, start: int, end: int) -> tuple[int, str]:
        """The number of the first line of these tokens, and their lines."""
        first = self.lines[start]
        last = self.lines[end - 1]
        return first + 1, "\n".join(self.code.split("\n")[first : last + 1])


@lru_cache(maxsize=256)  # Every seed of a competition meets the same notebooks.
def fingerprints(code: str) -> Fingerprints:
    from copydetect.utils import get_document_fingerprints  # It imports Matplotlib.

    symbols, lines = _tokens(code)
    # Every run is kept: the hashes differ between processes, so a sample of them would too.
    places = get_document_fingerprints(symbols, RUN_TOKENS, 1)[1] if len(symbols) >= RUN_TOKENS else {}
    return Fingerprints(code, lines, places)


def similarity(ours: Fingerprints, theirs: Fingerprints) -> float:
    """The share of the smaller one's fingerprints that both have, so that neither padding nor trimming hides a copy."""
    shared = len(ours.places.keys() & theirs.places.keys())
    if shared < FEWEST_SHARED:
        return 0.0
    return shared / min(len(ours.places), len(theirs.places))


def shared_passages(ours: Fingerprints, theirs: Fingerprints) -> list[tuple[tuple[int, str], tuple[int, str]]]:
    """Pairs of passages that match token for token, longest first."""
    at = {start: mark for mark, starts in ours.places.items() for start in starts}
    their = {start: mark for mark, starts in theirs.places.items() for start in starts}

    def length(start: int, other: int) -> int:
        count = 1
        while at.get(start + count, "end") == their.get(other + count):
            count += 1
        return count + RUN_TOKENS - 1

    runs = []
    start = 0
    while start < len(at):
        others = theirs.places.get(at[start], [])[:20]
        if not others:
            start += 1
            continue
        tokens, other = max((length(start, each), each) for each in others)
        runs.append((tokens, start, other))
        start += tokens
    return [(ours.passage(a, a + n), theirs.passage(b, b + n)) for n, a, b in sorted(runs, reverse=True)[:3]]


def _tokens(code: str) -> tuple[tuple[str, ...], list[int]]:
    """copydetect's own filter counts characters, and keeps built-in names and quotation marks."""
    symbols: list[str] = []
    lines: list[int] = []
    line = 0
    kept = _NOT_CODE.sub(lambda found: "\n" * found[0].count("\n"), code)
    for _, kind, text in PythonLexer().get_tokens_unprocessed(kept + "\n"):
        if not (kind in Text or kind in Comment or kind in String.Doc):
            symbol = _symbol(kind, text)
            if symbol in ")]}" and symbols[-1:] == [","]:  # A formatter adds these.
                del symbols[-1], lines[-1]
            if symbol != "text" or symbols[-1:] != ["text"]:
                symbols.append(symbol)
                lines.append(line)
        line += text.count("\n")
    return tuple(symbols), lines


def _symbol(kind: Any, text: str) -> str:
    if kind in Name:
        return "name"
    if kind in String:
        return "text"
    if kind in Number:
        return "number"
    return text
