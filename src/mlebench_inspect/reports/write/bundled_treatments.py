"""Putting the runs' treatments into their bundle."""

import hashlib
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from mlebench_inspect._util.reading import decode
from mlebench_inspect._util.scrubbing import HostScrubber
from mlebench_inspect._util.text import printable
from mlebench_inspect.attempts.store import Artifacts
from mlebench_inspect.attempts.treatments import INSTRUCTIONS, TREATMENTS, copy_name, recorded_treatments, stored_copy
from mlebench_inspect.reports.read.archives import stays_inside
from mlebench_inspect.reports.read.bundles.archive import MAX_MEMBER_BYTES, BundledTreatment
from mlebench_inspect.reports.runs.run import Outcome, ReportError, Run
from mlebench_inspect.tasks.treatments.contents import Treatment
from mlebench_inspect.tasks.treatments.reading import read_copy

MAX_TREATMENT_BYTES = 256 << 20
"""The files of one treatment in a bundle. The largest are left out first."""


class TreatmentWriter:
    """The treatments that some record of these runs names.

    Args:
        runs: From Inspect logs.
        scrubber: The bundle's.
    """

    def __init__(self, runs: Sequence[Run], scrubber: HostScrubber) -> None:
        self._secrets = runs[0].scrubber
        self._scrubber = scrubber
        self._treatments: dict[str, Treatment] = {}
        self._seen_on_host: set[str] = set()
        for outcome in (each for run in runs for each in run):
            conditions = outcome.record.conditions if outcome.record else None
            for kind, value in recorded_treatments(conditions).items():
                name = copy_name(kind, value)
                if name not in self._treatments:
                    self._treatments[name] = read_copy(kind, _find(outcome, kind, value))
                if conditions and not conditions.isolated:
                    self._seen_on_host.add(name)

    def described(self) -> dict[str, BundledTreatment]:
        """For the manifest, by the names of their folders."""
        described = {}
        for folder, treatment in self._treatments.items():
            checksums = treatment.checksums()
            written = {name: hashlib.sha256(content).hexdigest() for name, content in self._contents(folder)}
            described[folder] = BundledTreatment(
                files=checksums,
                scrubbed={name: digest for name, digest in written.items() if digest != checksums[name]},
                left_out=[name for name in checksums if name not in written],
            )
        return described

    def write(self, archive: zipfile.ZipFile) -> None:
        for folder in self._treatments:
            for name, content in self._contents(folder):
                archive.writestr(f"{TREATMENTS}/{folder}/{name}", content)

    def _contents(self, folder: str) -> Iterator[tuple[str, bytes]]:
        treatment = self._treatments[folder]
        room = MAX_TREATMENT_BYTES
        for name, item in sorted(treatment.items.items(), key=lambda pair: pair[1].size):
            room -= item.size
            if room < 0 or item.size > MAX_MEMBER_BYTES:
                return
            content = item.read()
            if treatment.kind == INSTRUCTIONS:
                content = self._secrets.text(decode(content)).encode()
            # As for code: only an agent without isolation has a use for the host's paths.
            scrub = self._scrubber.code_of_host if folder in self._seen_on_host else self._scrubber.code
            content = scrub(content)
            if stays_inside(name) and len(content) <= MAX_MEMBER_BYTES:
                yield name, content


def _find(outcome: Outcome, kind: str, value: str) -> Path:
    """Beside the log, or else where the record says that its store was."""
    record = outcome.record
    roots = [Artifacts.find(outcome.source).root]
    if record and record.artifacts:
        roots.append(Path(record.artifacts))
    places = [stored_copy(root, kind, value) for root in roots]
    for place in places:
        if place.is_dir():
            return place
    raise ReportError(
        printable(
            f"The copy of the run's added {kind}, {places[0]}, is missing. If the artifacts folder has moved, set "
            "MLEBENCH_ARTIFACTS to it."
        )
    )
