"""Describe a data folder to a model that cannot look for itself: the layout, the tables, one file of each other kind.

Usage: preview_data.py DATA_FOLDER MAX_CHARACTERS

It needs only the standard library, and says more where pillow, numpy, pyarrow, soundfile or pydicom is installed.
Whatever the folder holds, it reads a bounded amount of it.
"""

import csv
import gzip
import io
import itertools
import json
import math
import os
import re
import signal
import sys
import time
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

SECONDS = 40.0
MAX_ENTRIES = 200_000
MAX_DEPTH = 5
MAX_DETAILED = 14
MAX_FILE_CHARACTERS = 4_000
HEAD_BYTES = 4 << 20
WHOLE_JSON_BYTES = 200 << 20
HEAD_ROWS = 5_000
UNPARSED_JSON = "JSON that starts:"
TEXT = {".csv", ".tsv", ".json", ".jsonl", ".txt", ".md"}
IMAGES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp"}


def short(value: Any, length: int = 60) -> str:
    text = json.dumps(value[: length + 1] if isinstance(value, str | list) else value, ensure_ascii=False, default=str)
    return text if len(text) <= length else text[:length] + "…"


def size_of(path: Path) -> str:
    size = path.stat().st_size
    power = min(4, int(math.log(max(size, 1), 1000)))
    return f"{size / 1000**power:.3g} {('B', 'kB', 'MB', 'GB', 'TB')[power]}"


def layout(folder: Path, depth: int, examples: list[Path], deadline: float) -> Iterator[str]:
    """Lines of a tree in which many files or folders alike stand as a count and a few names."""
    indent = "  " * depth
    kinds = dict[str, list[str]]()
    folders = []
    with os.scandir(folder) as inside:
        entries = list(itertools.islice(inside, MAX_ENTRIES))
    for entry in entries:
        if entry.is_dir():
            folders.append(entry.name)
        elif entry.is_file():
            _, dot, extension = entry.name.rpartition(".")
            kinds.setdefault(dot + extension if dot else "", []).append(entry.name)
    more = "at least " if len(entries) == MAX_ENTRIES else ""
    for kind, names in sorted(kinds.items(), key=lambda item: -len(item[1]))[: 12 if depth == 0 else 5]:
        names.sort()
        if len(names) <= (20 if depth == 0 else 4):
            yield from (f"{indent}{name} ({size_of(folder / name)})" for name in names)
        else:
            first = f"{names[0]} ({size_of(folder / names[0])})"
            yield f"{indent}{more}{len(names):,} {kind or 'other'} files: {first}, {names[1]}, … {names[-1]}"
            names = [names[0], *(name for name in names[1:] if depth == 0 and rank(folder / name)[0] < 3)][:5]
        examples += [folder / name for name in names]
    folders.sort()
    if len(folders) > (12 if depth == 0 else 3):
        names = folders if len(folders) <= 40 else [*folders[:3], "…", folders[-1]]
        yield f"{indent}{more}{len(folders):,} folders: {', '.join(names)}. The first:"
        folders = folders[:1]
    for name in folders:
        yield f"{indent}{name}/"
        if depth < MAX_DEPTH and time.monotonic() < deadline:
            try:
                yield from itertools.islice(layout(folder / name, depth + 1, examples, deadline), 14)
            except OSError as error:
                yield f"{indent}  (cannot be listed: {error.strerror})"


def rank(path: Path) -> tuple[int, int]:
    words = ("submission", "train", "test", "")
    return next(place for place, word in enumerate(words) if word in path.name.lower()), len(path.name)


def column_summary(values: list[Any]) -> str:
    present = [value for value in values if value not in (None, "", "NA", "NaN", "nan") and value == value]
    if not present:
        return "always empty"
    missing = f", {1 - len(present) / len(values):.1%} missing" if len(present) < len(values) else ""
    if isinstance(present[0], list | dict):
        return f"{shape(present[0])}{missing}"
    counts = Counter(map(str, present))
    if len(counts) <= 6 and len(counts) < len(present) and max(map(len, counts)) <= 40:
        return ", ".join(f"{value} ({count / len(present):.0%})" for value, count in counts.most_common()) + missing
    distinct = "all distinct" if len(counts) == len(present) else f"{len(counts):,} distinct"
    try:
        numbers = sorted(map(float, present))
    except (ValueError, TypeError):
        length = sum(len(str(value)) for value in present) / len(present)
        return f"text of about {length:.0f} characters, {distinct}{missing}, e.g. {short(str(present[0]), 100)}"
    if any(re.fullmatch(r"0\d+", value) for value in counts):
        return f"digits with leading zeros (read as text), {distinct}{missing}, e.g. {short(present[0])}"
    kind = "integers" if all(re.fullmatch(r"-?\d+", value) for value in counts) else "numbers"
    digits = 10 if kind == "integers" else 4
    low, middle, high = (f"{numbers[at]:.{digits}g}" for at in (0, len(numbers) // 2, -1))
    return f"{kind} {low} to {high}, median {middle}, {distinct}{missing}"


def family_of(name: str, values: list[Any]) -> tuple[str, bool]:
    """Neighbours are alike if they differ only by a number in their names, or hold the same constant."""
    is_text = any(re.search("[a-df-zA-DF-Z]", str(value)) for value in values[:1])
    if len(values) > 1 and values.count(values[0]) == len(values) and not re.search(r"\d", name):
        return short(values[0]), is_text
    return re.sub(r"\d+", "#", name), is_text


def table_summary(columns: list[tuple[str, list[Any]]], rows: int, exact: bool, kind: str) -> list[str]:
    seen = len(columns[0][1]) if columns else 0
    basis = f" (statistics of the first {seen:,})" if seen < rows else ""
    about = "" if exact else "about "
    lines = [f"{kind}, {about}{rows:,} rows{basis}, {len(columns):,} columns:"]
    for _, group in itertools.groupby(columns, key=lambda column: family_of(*column)):
        family = list(group)
        if len(family) > 8:
            span = f"{family[0][0]}, {family[1][0]}, … {family[-1][0]} ({len(family)} columns)"
            lines.append(f"{span}: the first is {column_summary(family[0][1])}")
        else:
            lines += [f"{name or '(no name)'}: {column_summary(values)}" for name, values in family]
    return lines


def shape(value: Any, depth: int = 0) -> str:
    if isinstance(value, list) and value:
        return f"list of {len(value):,} × {shape(value[0], depth + 1)}" if depth < 4 else "list"
    if isinstance(value, dict) and value:
        if depth >= 4:
            return "object"
        fields = [f"{short(key)}: {shape(item, depth + 1)}" for key, item in itertools.islice(value.items(), 8)]
        if len(value) > 8:
            fields.append(f"… {len(value):,} keys")
        return "{" + ", ".join(fields) + "}"
    return short(value, 40)


def delimited(text: str, share: float, delimiter: str) -> list[str]:
    csv.field_size_limit(HEAD_BYTES)
    reader = filter(None, csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))
    header, *rows = list(reader)[: None if share == 1 else -1]  # The last row of a head is cut.
    head = rows[: min(HEAD_ROWS, 500_000 // len(header) + 1)]
    columns = [(name, [row[at] for row in head if at < len(row)]) for at, name in enumerate(header)]
    kind = "CSV" if delimiter == "," else f"Table separated by {delimiter!r}"
    return table_summary(columns, round(len(rows) / share), share == 1, kind)


def json_values(text: str, share: float) -> list[str]:
    """Whether this is an array, lines or one object is read from the text: the names of files are often wrong."""
    in_array = text.startswith("[")
    decoder = json.JSONDecoder()
    values = []
    gap = re.compile(r"[\s,]*")
    at = int(in_array)
    try:
        while True:
            value, at = decoder.raw_decode(text, gap.match(text, at).end())  # type: ignore[union-attr]
            values.append(value)
    except ValueError:
        rows = round(len(values) / share)
    if not values:
        return [f"{UNPARSED_JSON} {' '.join(text[:600].split())}"]
    if len(values) == 1 and share == 1 and not in_array:
        return [f"One JSON object: {shape(values[0])}"]
    records = [value for value in values[:HEAD_ROWS] if isinstance(value, dict)]
    if not records:
        return [f"JSON array: {shape(values)}"]
    keys = itertools.islice(dict.fromkeys(key for record in records for key in record), 300)
    columns = [(key, [record.get(key) for record in records]) for key in keys]
    return table_summary(columns, rows, share == 1, "JSON array" if in_array else "JSON lines (one object a line)")


def stream_summary(file: IO[bytes] | gzip.GzipFile, name: str, share_read: Callable[[], float]) -> list[str]:
    head = file.read(HEAD_BYTES)
    share = 1 if len(head) < HEAD_BYTES else min(share_read(), 0.999999)
    utf16 = head[:2] in (b"\xff\xfe", b"\xfe\xff")
    if b"\0" in head[:2000] and not utf16:
        return []
    text = head.decode("utf-16" if utf16 else "utf-8-sig", "replace").lstrip("\r\n ")
    kind = Path(name).suffix.lower()
    if kind in (".json", ".jsonl") and text:
        return json_values(text, share)
    if kind in (".csv", ".tsv") and text:
        lines = delimited(text, share, max(",\t;|", key=text[:10_000].partition("\n")[0].count))
        first = []
        for number, line in enumerate(text[:50_000].splitlines()[:3], 1):
            shown = f"{line[:300]}…" if len(line) > 300 else line
            first.append(f"line {number}: {shown}")
        return [lines[0], *first, *lines[1:]] if "submission" in name.lower() else lines
    return ["Text that starts:", *(line[:160] for line in text[:2000].splitlines()[:8])] if text else ["Empty."]


def archive_summary(path: Path) -> list[str]:
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        lines = [f"Zip archive of {len(members):,} files: {', '.join(each.filename for each in members[:3])}"]
        if members and Path(members[0].filename).suffix.lower() in TEXT:
            first = members[0]
            with archive.open(first) as file:
                lines += stream_summary(file, first.filename, lambda: HEAD_BYTES / first.file_size)
    return lines


def file_summary(path: Path) -> list[str]:
    kind = path.suffix.lower()
    size = path.stat().st_size
    if kind in (".zip", ".npz"):
        return archive_summary(path)
    if kind in IMAGES:
        from PIL import Image

        Image.MAX_IMAGE_PIXELS = None  # Only the header is read.
        with Image.open(path) as image:
            return [f"Image, {image.width} wide, {image.height} high, mode {image.mode}"]
    if kind == ".npy":
        import numpy

        array = numpy.load(path, mmap_mode="r")
        return [f"Array of shape {array.shape}, {array.dtype}"]
    if kind == ".parquet":
        from pyarrow.parquet import ParquetFile

        table = ParquetFile(path)
        columns = list(next(table.iter_batches(1000)).to_pydict().items())
        return table_summary(columns, table.metadata.num_rows, True, "Parquet")
    if kind in (".wav", ".flac", ".ogg", ".aif", ".aiff", ".mp3"):
        import soundfile

        sound = soundfile.info(str(path))
        return [f"Audio, {sound.duration:.2f} s, {sound.samplerate} Hz, {sound.channels} channel(s)"]
    if kind in (".dcm", ".dicom"):
        import pydicom

        scan = pydicom.dcmread(path, stop_before_pixels=True)
        return [f"DICOM, {scan.Columns} wide, {scan.Rows} high, {scan.file_meta.TransferSyntaxUID.name}"]
    with path.open("rb") as file:
        stream, name = (gzip.GzipFile(fileobj=file), path.stem) if kind == ".gz" else (file, path.name)
        lines = stream_summary(stream, name, lambda: file.tell() / size)
    # One large object, as of annotations, shows its later keys only when it is read whole.
    if kind == ".json" and HEAD_BYTES <= size <= WHOLE_JSON_BYTES and "".join(lines).startswith(UNPARSED_JSON):
        return json_values(path.read_text(encoding="utf-8-sig", errors="replace").lstrip(), 1)
    return lines


def guarded_summary(path: Path, deadline: float) -> list[str]:
    """One slow or damaged file must not cost the rest of the preview."""

    def give_up(*_: Any) -> None:
        raise TimeoutError

    before = signal.signal(signal.SIGALRM, give_up)
    signal.alarm(max(1, math.ceil(deadline - time.monotonic())))
    try:
        return file_summary(path)
    except ImportError:
        return []
    except Exception as error:  # Each reader fails in its own way.
        return [f"Could not be read ({type(error).__name__})."]
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, before)


def fitted(lines: list[str], room: int) -> str:
    """Whole lines from both ends, since a table's target is often its last column. Of the others, only the names."""
    text = "\n".join(lines)
    if len(text) <= room:
        return text
    start = list[str]()
    end = list[str]()
    left = list(lines)
    for side, at in itertools.cycle(((start, 0), (start, 0), (end, -1))):
        if len(left) == 1 or sum(len(line) + 1 for line in (*start, *end, left[at])) > room * 0.7:
            break
        side.append(left.pop(at))
    names = f"… and {len(left):,} more: " + ", ".join(line.strip().partition(": ")[0] for line in left)
    return "\n".join([*start, names[: int(room * 0.3) - 2] + "…", *reversed(end)]) if start else text[:room]


def preview(folder: Path, room: int, seconds: float = SECONDS) -> str:
    deadline = time.monotonic() + seconds
    examples = list[Path]()
    details = dict[Path, list[str]]()
    parts = [fitted(list(layout(folder, 0, examples, deadline - seconds / 2)), room // 3)]
    nested = Counter[str]()
    for path in sorted(examples, key=lambda path: (len(path.parts), rank(path), path)):
        name = path.relative_to(folder)
        nested[path.suffix] += path.parent != folder
        if str(name) == "description.md" or nested[path.suffix] > (3 if path.suffix in TEXT else 2):
            continue
        if len(details) < MAX_DETAILED and time.monotonic() < deadline:
            lines = guarded_summary(path, deadline)
            if lines:
                details[name] = [f"{name}: {lines[0]}", *(f"  {line}" for line in lines[1:])]
    # The short ones take what they need, and the long ones share the rest.
    room -= len(parts[0])
    texts = {}
    for done, name in enumerate(sorted(details, key=lambda name: sum(map(len, details[name])))):
        texts[name] = fitted(details[name], min(room // (len(details) - done) - 2, MAX_FILE_CHARACTERS))
        room -= len(texts[name]) + 2
    return "\n\n".join([*parts, *(texts[name] for name in details)])


if __name__ == "__main__":
    sys.stdout.buffer.write(preview(Path(sys.argv[1]), int(sys.argv[2])).encode(errors="replace"))
