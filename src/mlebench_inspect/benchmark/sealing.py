"""Making the sealed edition from the default one."""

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
SECRET_FILE, SECRET_VARIABLE = "sealed-secret.txt", "MLEBENCH_SEALED_SECRET"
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
