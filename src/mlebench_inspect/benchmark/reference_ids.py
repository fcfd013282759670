"""The secret order of shuffled test items, and the way back from the ids that an agent sees to the reference's."""

import csv
import hashlib
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

import numpy as np

from mlebench_inspect._util.atomic import replacing
from mlebench_inspect.benchmark.prepared import Prepared
from mlebench_inspect.data.manifest import FileRecord, fingerprint, read_file_list
from mlebench_inspect.data.revision import secret_order
from mlebench_inspect.grading.matching import match_ids
from mlebench_inspect.grading.rules import Rows
from mlebench_inspect.grading.tables import submission_file


def secret_of(files: Mapping[str, FileRecord]) -> bytes:
    """A hash of the prepared files under their own names, so every host that has the data finds the same order.

    It covers the answers and the old order, which a sandbox lacks. It does not follow from the public fingerprint.
    """
    return hashlib.sha256(fingerprint(files, salt=b"the order of the test items\0").encode()).digest()


def rewrite_with_reference_ids(path: Path, prepared: Prepared) -> None:
    """Rewrite a valid submission that was made on the shuffled copy of `prepared`.

    The result has the sample's rows, and the columns that are scored, each cell with the text that it had.
    """
    rules, file = prepared.competition.submission, submission_file(path)
    assert isinstance(rules, Rows) and prepared.fingerprint
    ids, places = _ids_and_places(prepared.sample_submission, rules.id, prepared.records, prepared.fingerprint)
    submitted = rules.read(file)
    rows = match_ids(submitted[rules.id], submission_file(prepared.sample_submission).read([rules.id])[rules.id])
    moved = submitted.take(places if rows is None else rows[places])
    names = [name for name in file.header() if name in moved.columns]
    columns = [ids if name == rules.id else moved[name].cells.to_pylist() for name in names]
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as text:
        # With this line ending the writer quotes a cell that holds either character.
        csv.writer(text, lineterminator="\r\n").writerows([names, *zip(*columns, strict=True)])


@lru_cache(maxsize=4)
def _ids_and_places(sample: Path, column: str, records: Path, data_fingerprint: str) -> tuple[list[str], np.ndarray]:
    """The sample's ids, and for each of them the row at which the agent saw its item."""
    ids = submission_file(sample).read([column])[column].texts()
    order = secret_order(secret_of(read_file_list(records, data_fingerprint)), ids)
    return ids, np.argsort(order)
