"""Checking a prepared folder against its manifest, and adopting one that has none.

### When prepared data is checked

- `verify` reads every file, those of the agents' copy too.
- `prepare` compares sizes and reads only the answers. It rebuilds what it or `verify` has found damaged.
- Before and after each attempt, every public file's size is compared with the manifest. A difference makes the attempt
  an `error`.
- Grading checks the answers each time. If they are damaged, the result is an `error`, never an invalid submission.

`grade` takes a folder that the reference prepared as it is. `prepare`, `verify` or the first run adopts it, by reading
every file and writing a manifest, if:

- the top-level tables have the published MD5s;
- every file and folder at the top of `public/` is there, and no such folder is empty;
- where a table's ids name files, each has its file.

Otherwise its attempts end as `error`, unless `prepare --skip-verification` has adopted it without the MD5s.
"""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from mlebench_inspect._util.atomic import write_atomically
from mlebench_inspect._util.disk import explaining_disk_faults, files_below, in_threads, writable
from mlebench_inspect._util.text import listed
from mlebench_inspect.benchmark.prepared import DAMAGE_NOTE, Prepared, locked
from mlebench_inspect.competitions.definition import Competition
from mlebench_inspect.data.manifest import (
    IRREPRODUCIBLE,
    MANIFEST_FILES,
    FileRecord,
    Manifest,
    fingerprint,
    md5,
    record_file,
)
from mlebench_inspect.errors import DamagedDataError

logger = logging.getLogger(__name__)

DESCRIPTIONS = ("public/description.md", "public/description_obfuscated.md")
_LITTER = ("/.DS_Store", "/Thumbs.db")


@dataclass
class Findings:
    """Files by name in the prepared folder."""

    missing: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    """Since the manifest was written."""
    unlike_reference: list[str] = field(default_factory=list)
    unexpected: list[str] = field(default_factory=list)
    adopted: bool = False
    has_manifest: bool = True

    @property
    def damaged(self) -> bool:
        return bool(self.missing or self.changed)

    def describe(self, most: int = 5) -> str:
        kinds = {
            "Missing": self.missing,
            "Changed since it was prepared": self.changed,
            "Not the reference's MD5": self.unlike_reference,
            "Not part of the preparation": self.unexpected,
        }
        return " ".join(f"{kind}: {listed(sorted(names), most)}." for kind, names in kinds.items() if names)


def check(prepared: Prepared, *, deep: bool, against_reference: bool = True) -> Findings:
    """Check a folder that exists, and bring its records up to date. Hold its lock meanwhile.

    Args:
        prepared: One with no manifest is adopted if nothing is wrong with it.
        deep: Whether to read every file. Otherwise sizes are compared, and only the answers are read.
        against_reference: Whether to compare the tables' MD5s, unless the manifest says that they match.
    """
    prepared = replace(prepared)  # forget a manifest that was read before the lock was held
    try:
        manifest = prepared.manifest
        files = manifest.recorded_files(prepared.records) if manifest else {}
    except DamagedDataError:
        if not prepared.like_reference:
            return Findings(changed=list(MANIFEST_FILES), has_manifest=False)
        logger.warning("The manifest in %s is damaged; checking the folder without it.", prepared.records)
        manifest = None
    if manifest is None:
        if not prepared.like_reference:  # no published checksum could vouch for it
            return Findings(missing=list(MANIFEST_FILES), has_manifest=False)
        return _adopt(prepared, against_reference)
    note = prepared.records / DAMAGE_NOTE
    found = compare_files(prepared.root, files, deep or note.exists(), prepared.competition.answers)
    if against_reference and prepared.edition == "default" and not manifest.verified and not found.damaged:
        found.unlike_reference = unlike_reference(prepared.competition, prepared.root)
        if not found.unlike_reference and writable(prepared.records):
            replace(manifest, verified=True).write_summary(prepared.records)
    _keep_note(prepared, found)
    return found


def adopted(prepared: Prepared) -> Prepared:
    """The data with a manifest, which a folder that the reference prepared gets once its MD5s have been compared.

    Raises:
        MlebenchError: If the folder is missing or incomplete, or its tables are not the reference's.
    """
    if prepared.manifest:
        return prepared
    prepared.require()
    logger.warning("%s has no manifest, so it is checked against the published MD5s first.", prepared.root)
    with explaining_disk_faults(prepared.home), locked(prepared.home):
        found = check(prepared, deep=False)
    if not found.has_manifest:
        raise prepared.damaged(f"{prepared.root} has no manifest, and cannot be adopted. {found.describe()}")
    return replace(prepared)


def unlike_reference(competition: Competition, root: Path) -> list[str]:
    """The tables that lack their published MD5, leaving out those whose bytes depend on a library's version."""
    differing = []

    def compare(name: str) -> None:
        if not (root / name).is_file() or md5(root / name) != competition.prepared_md5[name]:
            differing.append(name)

    in_threads(compare, [name for name in competition.prepared_md5 if not name.endswith(IRREPRODUCIBLE)])
    return sorted(differing)


def write_manifest(prepared: Prepared, folder: Path, files: Mapping[str, FileRecord], verified: bool) -> None:
    nested = (name.split("/", 2) for name in files if name.startswith("public/"))
    Manifest(
        competition_id=prepared.competition.id,
        competition_version=prepared.files_version,
        edition=prepared.edition,
        fingerprint=fingerprint(files),
        verified=verified,
        answers_checksum=files[prepared.competition.answers].checksum,
        folders=sorted({parts[1] for parts in nested if len(parts) == 3}),
    ).write(folder, files)


def compare_files(root: Path, files: Mapping[str, FileRecord], deep: bool, answers: str | None = None) -> Findings:
    """Compare a folder with the list of its files: by size, and by content if `deep` or if a file is `answers`."""
    found = Findings()

    def compare(name: str) -> None:
        path, recorded = f"{root}/{name}", files[name]
        try:
            whole = os.stat(path).st_size == recorded.size  # noqa: PTH116
            if not whole or ((deep or name == answers) and record_file(path) != recorded):
                found.changed.append(name)
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            found.missing.append(name)

    in_threads(compare, files)
    if deep:
        found.unexpected = list(_data_files(root) - files.keys())
    return found


def _adopt(prepared: Prepared, against_reference: bool) -> Findings:
    competition, root = prepared.competition, prepared.root
    present = _data_files(root)
    missing = {competition.answers, competition.sample_submission, *competition.prepared_md5} - present
    found = Findings(missing=list(missing.union(competition.layout.missing(root, present))), has_manifest=False)
    if against_reference:
        found.unlike_reference = [name for name in unlike_reference(competition, root) if name in present]
    if not found.missing and not found.unlike_reference:
        files: dict[str, FileRecord] = {}
        in_threads(lambda name: files.update({name: record_file(f"{root}/{name}")}), present)
        write_manifest(prepared, prepared.records, files, verified=against_reference)
        found.adopted = found.has_manifest = True
    _keep_note(prepared, found)
    return found


def _keep_note(prepared: Prepared, found: Findings) -> None:
    if not writable(prepared.records):
        return
    if found.damaged:
        damage = Findings(found.missing, found.changed)
        write_atomically(prepared.records / DAMAGE_NOTE, damage.describe().encode(errors="replace"))
    else:
        (prepared.records / DAMAGE_NOTE).unlink(missing_ok=True)


def _data_files(root: Path) -> set[str]:
    names = (name for side in ("public", "private") for name in files_below(root, side))
    return {name for name in names if name not in DESCRIPTIONS and not name.endswith(_LITTER)}
