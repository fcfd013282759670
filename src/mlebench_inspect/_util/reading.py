"""Reading a file that a user or an agent wrote: how large it may be, and how its bytes become text.

Text is UTF-8, or UTF-16 where a byte-order mark says so. Nothing is guessed, since a wrong guess would go unnoticed.
"""

import codecs
import io
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO

import webencodings

from mlebench_inspect.errors import MlebenchError

_CHUNK_BYTES = 1 << 18
MAX_TEXT_BYTES = 64_000_000
"""A text file that a command reads whole, unless it has a limit of its own."""
_BAD_BYTE = "\udcff"  # half of a character, which no sound text holds
_MARK_BAD_BYTES = "mlebench_inspect.mark"
_CAUSES = {
    "\0": "the file has a NUL byte, so it is binary, or is UTF-32, or is UTF-16 without a byte-order mark",
    _BAD_BYTE: "the text is not UTF-8 (perhaps Latin-1 or Windows-1252)",
}

codecs.register_error(_MARK_BAD_BYTES, lambda error: (_BAD_BYTE, error.end))


class NotTextError(ValueError):
    """The bytes are not text. The message goes on from the word "line", as in `3: the text is not UTF-8`."""


def _decode(file: IO[bytes], errors: str) -> tuple[Iterator[str], webencodings.Encoding]:
    """The file's text in pieces, and its encoding."""
    file.seek(0)
    return webencodings.iter_decode(iter(partial(file.read, _CHUNK_BYTES), b""), webencodings.UTF8, errors)


def check_text(file: IO[bytes], *, lenient: bool = False) -> str:
    """The name of the file's encoding. Raises `NotTextError` for a NUL, and for a bad byte unless `lenient`."""
    errors = "replace" if lenient else _MARK_BAD_BYTES
    pieces, encoding = _decode(file, errors)
    for number, piece in enumerate(pieces):
        for mark, cause in _CAUSES.items():
            if mark in piece:
                # Lines are counted only now, which keeps the check of a large sound file fast.
                earlier = islice(_decode(file, errors)[0], number)
                line = 1 + sum(each.count("\n") for each in earlier) + piece.count("\n", 0, piece.index(mark))
                raise NotTextError(f"{line}: {cause}. Save it as UTF-8.")
    return encoding.name


def decode(content: bytes) -> str:
    """The text as it is, with U+FFFD in place of bad bytes."""
    pieces, _ = _decode(io.BytesIO(content), "replace")
    return "".join(pieces)


def text_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    """The lines, each with its own ending, of a file that has passed `check_text` or whose `encoding` is known."""
    if encoding:
        with path.open(encoding=encoding, newline="") as lines:
            yield from lines
        return
    with path.open("rb") as file:
        pieces, _ = _decode(file, "strict")
        unfinished: list[str] = []
        for piece in pieces:
            unfinished.append(piece)
            if "\n" in piece or "\r" in piece:
                *finished, last = io.StringIO("".join(unfinished), newline="")
                yield from finished
                unfinished = [last]
        yield from io.StringIO("".join(unfinished), newline="")


@contextmanager
def within_size(path: Path, max_bytes: int, too_large: MlebenchError) -> Iterator[Path]:
    """The file, or raises `too_large`. A pipe or a device tells no size and is read only once, so it gives a copy."""
    with ExitStack() as stack:
        if not path.is_file():
            with path.open("rb") as stream:
                copy = stack.enter_context(tempfile.NamedTemporaryFile(prefix="mlebench-"))
                while copy.tell() <= max_bytes and (chunk := stream.read(_CHUNK_BYTES)):
                    copy.write(chunk)
            copy.flush()
            path = Path(copy.name)
        if path.stat().st_size > max_bytes:
            raise too_large
        yield path


def read_text(
    path: Path,
    max_bytes: int = MAX_TEXT_BYTES,
    too_large: str = "",
    *,
    lenient: bool = False,
    error: type[MlebenchError] = MlebenchError,
) -> str:
    """A file's whole text, with `\\n` at the end of each line. An `OSError` is left to the caller.

    Args:
        path: A file, a pipe or a device.
        max_bytes: The most that it may hold.
        too_large: The message if it holds more.
        lenient: Whether a bad byte becomes U+FFFD instead of an error.
        error: The class to raise for a file that is too large or is not text.
    """
    too_large = too_large or f"{path} is over {max_bytes / 1e6:g} MB. Check that it is the right file."
    with within_size(path, max_bytes, error(too_large)) as file:
        content = file.read_bytes()
    try:
        check_text(io.BytesIO(content), lenient=lenient)
    except NotTextError as problem:
        raise error(f"{path}, line {problem}") from None
    return decode(content).replace("\r\n", "\n").replace("\r", "\n")
