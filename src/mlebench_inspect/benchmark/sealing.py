"""Making the sealed edition from the default one.

### Metrics of the sealed edition

These follow Kaggle's description of the metric. Which files are valid does not change, except in ranzcr.

| competition | default edition | sealed edition |
| --- | --- | --- |
| tensorflow2-question-answering | accuracy; a blank file scores 0.57 | micro F1; a blank file scores 0 |
| 3d-object-detection | average precision in each sample | hits / (hits + false boxes + missed boxes) in each sample |
| siim-covid19 | a missed box counts as found at confidence 0 | PASCAL VOC 2010's mean AP at IoU above 0.5 |
| vinbigdata | corners are read as sizes, so boxes that do not touch can match | PASCAL VOC's, at IoU above 0.4 |
| facebook, plant-pathology-2021 | F1 of all rows together; unknown tags are free | mean F1 of rows; all tags count |
| imet | unknown attributes are free | every wrong attribute costs |
| tgs-salt | an empty mask counts as the whole image | it scores 0 if the image has salt |
| rsna-2022-cervical-spine | a weighted mean within each scan | one weighted mean over all rows |
| champs | only an error of 0 is raised to 1e-9 | any smaller error is |
| jigsaw-unintended-bias | predictions are cut at 0.5 | they are ranked as they are |
| ranzcr | nine labels are scored | all eleven are |

The first two are checked against cases worked out on paper, the next two against the package `mean-average-precision`,
and the rest against scikit-learn. Where the descriptions are silent, these choices apply:

- In siim-covid19 and vinbigdata, a box's width is right minus left, with no added pixel. Boxes of equal confidence are
  ranked in the answers' order of the images.
- In facebook, a question whose only tag is `null` or `nan` has no tag in the answers. An empty prediction scores 1.
- In rsna-2022-cervical-spine, the sum of the losses is divided by the sum of the weights. Some teams normalised within
  each scan, but the leaderboard fits the pooled form better. On Kaggle's training labels a file of zeros scores 15.49
  pooled and 12.40 by scan, and the leaderboard's worst score is 15.54.

### Folders and versions of the sealed edition

- A sealed competition is made from its default edition, and lies in `<data_dir>/<id>/prepared-sealed`. Unchanged files
  are hard links, or copies where links are not possible. `mlebench verify` checks both editions.
- champs needs Kaggle's zip once more, since the default edition drops its test structures. The zip is downloaded unless
  it is still there or is given with `--archive`.
- Most sealed folders have their leaks removed in their own files, so `keep_leaks` does not bring those back. The
  sandbox gets a copy, `prepared-sealed-hidden`, for denoising, tensorflow-speech, paddy, plant-seedlings, billion-word,
  vinbigdata, google-quest, practice-digits and practice-wine.
- In dogs-vs-cats, alaska2, the herbariums, inaturalist and google-quest, the order of the test items and answers comes
  from an HMAC of each old id. Its key is the secret, which is readable by its owner only, and never enters a sandbox or
  a log. A folder is never sealed again under another secret.
- `prepared-sealed/seal.json` (format 1) records a hash of the secret, and the fingerprint of the default edition.
- A competition's version rises when its files or its metric change. Logs and grading reports record it. `report` and
  `export` never put two versions into one run, even with `--merge data`, and `compare` ranks them only with
  `--allow-differences`.
- An attempt is graded by the version that it started under, also by `mlebench regrade` and after it is resumed.
  `mlebench grade --edition sealed` scores its file by the newest one.
- Version 1 of a competition that is at version 2 has the default edition's metric and the same files, so its folder
  needs no new download and keeps its fingerprint. If that folder holds our brief, `mlebench prepare --edition sealed`
  updates its `description.md`. Until then only the agent's instructions have the new brief.
"""

import hashlib
import hmac
import json
import os
import secrets
from collections.abc import Callable
from contextlib import closing, nullcontext
from pathlib import Path

from filelock import FileLock

from mlebench_inspect._util.atomic import replacing, write_atomically
from mlebench_inspect._util.disk import writable
from mlebench_inspect._util.reading import read_text
from mlebench_inspect.benchmark.checks import check
from mlebench_inspect.benchmark.prepared import Prepared
from mlebench_inspect.benchmark.staging import publish, staging_folder
from mlebench_inspect.data.archives import blaming_the_download
from mlebench_inspect.data.download import Download
from mlebench_inspect.data.manifest import read_origin
from mlebench_inspect.data.output import Output
from mlebench_inspect.data.revision import Revision
from mlebench_inspect.errors import DiskError, MlebenchError

SEAL_FORMAT = 1
SECRET_FILE = "sealed-secret.txt"
SECRET_VARIABLE = "MLEBENCH_SEALED_SECRET"
"""The secret that orders the sealed edition's test items, of 32 or more characters. By default it is made on first use,
and kept in `sealed-secret.txt` in the data folder."""
_RECORD = "seal.json"
_MIN_SECRET_CHARACTERS = 32


def seal(base: Prepared, target: Prepared, archive: Callable[[], Path], secret: bytes = b"") -> bool:
    """Bring `target` up to date with `base`, and say whether it had to be made. The caller holds their lock.

    `archive` gives Kaggle's zip, for the seals that need it. `secret` takes the place of the data folder's.
    """
    assert base.manifest is not None
    competition, changes = target.competition, target.competition.seal
    earlier = read_origin(target.root, _RECORD, SEAL_FORMAT)
    secret = (secret or _secret(target, made_with=earlier.get("secret"))) if changes and changes.needs_secret else b""
    record = {"format": SEAL_FORMAT, "base": base.fingerprint, "secret": _name_of(secret) if secret else None}
    if earlier == record and _is_sound(target, base):
        return False
    if not writable(target.home):
        raise DiskError(f"{target.home} is read-only, so the sealed edition cannot be made there. Use a writable copy.")
    zipped = archive() if needs_download(target) else None
    with (
        staging_folder(target.home) as folder,
        blaming_the_download(str(zipped or base.root)),
        closing(Download(zipped, folder)) if zipped else nullcontext() as download,
        closing(Output(root := folder / "prepared", folder, competition.answers, competition.sample_submission)) as out,
    ):
        own_secret = hmac.digest(secret, competition.id.encode(), "sha256")
        revision = Revision(base.root, base.manifest.recorded_files(base.records), out, own_secret, download)
        if changes and changes.revise:
            changes.revise(revision)
        files = revision.finish()
        write_atomically(root / _RECORD, json.dumps(record) + "\n")
        publish(target, root, files, base.verified)
    return True


def needs_download(target: Prepared) -> bool:
    changes = target.competition.seal
    return changes is not None and changes.needs_download


def _is_sound(target: Prepared, base: Prepared) -> bool:
    if check(target, deep=False).damaged or target.manifest is None:
        return False
    return (target.manifest.competition_version, target.verified) == (target.files_version, base.verified)


def _secret(target: Prepared, made_with: object) -> bytes:
    """The data folder's secret, made on first use. A folder is never sealed again under another one."""
    path = target.home.parent / SECRET_FILE
    text = os.environ.get(SECRET_VARIABLE)
    source = SECRET_VARIABLE if text else path
    if not text and not made_with and not path.exists():
        _make_secret(path)
    try:
        secret = (text or read_text(path)).strip().encode()
    except (OSError, UnicodeError, MlebenchError) as error:
        raise MlebenchError(
            f"The secret of the sealed edition cannot be read from {path}. Restore that file, or set {SECRET_VARIABLE}."
        ) from error
    if len(secret) < _MIN_SECRET_CHARACTERS:
        raise MlebenchError(f"The secret in {source} needs {_MIN_SECRET_CHARACTERS} or more random characters.")
    if made_with and made_with != _name_of(secret):
        raise MlebenchError(
            f"{target.root} was sealed with another secret than the one in {source}, and submissions made on it fit "
            "no other. Bring back that secret, or move the folder away to seal it anew."
        )
    return secret


def _make_secret(path: Path) -> None:
    """Of two processes that get here at once, one wins, and neither sees half a file."""
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            with replacing(path) as temporary:
                temporary.touch(mode=0o600)
                temporary.write_text(secrets.token_hex(32) + "\n")


def _name_of(secret: bytes) -> str:
    return hashlib.sha256(secret).hexdigest()[:16]
