"""Finding the plan and the script in a model's reply."""

import ast
import re
import textwrap
import warnings
from typing import NamedTuple

_OPENING = re.compile(r"(`{3,})[ \t]*([\w+-]*)[ \t]*\r?\n")


class Proposal(NamedTuple):
    plan: str
    code: str


def parse_proposal(reply: str, cut_off: bool = False) -> Proposal:
    """The longest block of Python is the script, since others are excerpts; the text around the blocks is the plan.

    A script with a syntax error is still returned, to be run and fixed. One that the token limit cut off is not.
    """
    prose = []
    scripts = []
    at = 0
    while opening := _OPENING.search(reply, at):
        prose.append(reply[at : opening.start()])
        code, at, closed = _block(reply, opening)
        language = opening[2].lower()
        is_whole = closed or not cut_off
        if language in ("", "py", "python", "python3") and code.strip() and is_whole:
            surely_python = bool(language) or _compiles(code)
            scripts.append((surely_python, len(code), code))
    plan = "\n\n".join(part.strip() for part in (*prose, reply[at:]) if part.strip())
    if not prose and not cut_off and re.search(r"^(import|from) \w", reply, re.MULTILINE) and _compiles(reply):
        return Proposal("", reply.strip() + "\n")
    return Proposal(plan, max(scripts)[2] if scripts else "")


def _block(reply: str, opening: re.Match[str]) -> tuple[str, int, bool]:
    """A block's code, where it ends, and whether it was closed."""
    closings = list(re.compile(rf"{opening[1]}`*[ \t]*\r?$", re.MULTILINE).finditer(reply, opening.end()))[:8]
    readings = [(_tidy(reply[opening.end() : each.start()]), each.end(), True) for each in closings]
    if not readings:
        return _tidy(reply[opening.end() :]), len(reply), False
    # A fence inside one of the script's strings does not close it.
    return next((reading for reading in readings if _compiles(reading[0])), readings[0])


def _tidy(code: str) -> str:
    return textwrap.dedent(code.replace("\r\n", "\n")).strip("\n") + "\n"


def _compiles(code: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True
