"""Running a preparer in a staging folder, which then takes the prepared folder's place whole.

### Interrupted and repeated preparations

- `prepared/` is whole or absent. After an interruption a download resumes, and a preparation starts over.
- Processes that prepare the same competition take turns.
- Files are not flushed to disk one by one, so run `mlebench verify` after a power cut soon after a preparation.
- When a folder is rebuilt, old files that the new one lacks or changed are kept in `prepared-replaced-<time>/`. While
  an attempt reads the old folder, all of it is kept there.
- A damaged zip that `prepare` downloaded is deleted. A readable one with another MD5 is kept for `--skip-verification`.
- An archive is rejected if it holds a link, or a member that points outside its folder.
"""

import filecmp
import logging
import os
import secrets
import shutil
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from mlebench_inspect._util.disk import share_with_everyone
from mlebench_inspect.benchmark.brief import write_brief
from mlebench_inspect.benchmark.checks import unlike_reference, write_manifest
from mlebench_inspect.benchmark.prepared import DAMAGE_NOTE, Prepared, locate
from mlebench_inspect.competitions.definition import Generated
from mlebench_inspect.data.archives import ZipArchive, blaming_the_download
from mlebench_inspect.data.download import Download
from mlebench_inspect.data.fetch import fetch
from mlebench_inspect.data.in_use import is_in_use
from mlebench_inspect.data.manifest import MANIFEST_FILES, FileRecord, md5
from mlebench_inspect.data.output import Output
from mlebench_inspect.errors import BadDownloadError, DifferentDownloadError, DownloadError, PreparationError

logger = logging.getLogger(__name__)

Files = dict[str, FileRecord]


@dataclass(frozen=True)
class Staging:
    """The preparer's part of the work, in a form that can be sent to another process."""

    name: str
    data_dir: Path
    edition: str
    archive: Path | None
    folder: Path

    @property
    def root(self) -> Path:
        """The folder that becomes the prepared one."""
        return self.folder / "prepared"

    def fill(self, target: Prepared | None = None) -> Files:
        """Run the preparer, and give a record of each file. `target` is for a competition that is not registered."""
        target, scratch = target or locate(self.name, self.data_dir, self.edition), self.folder / "scratch"
        competition, preparer = target.competition, target.competition.prepare
        scratch.mkdir()
        with closing(Output(self.root, scratch, competition.answers, competition.sample_submission)) as out:
            if isinstance(preparer, Generated):
                preparer.write(out)
                return out.finish(None)
            assert self.archive is not None
            with closing(Download(self.archive, scratch)) as download, blaming_the_download(str(self.archive)):
                for name, url in target.competition.extra_downloads.items():
                    if name not in download:
                        download.extras[name] = _extra_download(target.home / name, url, scratch)
                try:
                    preparer(download, out)
                except (KeyError, ValueError, IndexError, TypeError, AttributeError, AssertionError) as error:
                    raise PreparationError(f"The preparer failed: {type(error).__name__}: {error}.") from error
                return out.finish(download)


def build(
    name: str, target: Prepared, archive: Path | None, verify: bool, run: Callable[[Staging], Files] = Staging.fill
) -> None:
    """Prepare `target` afresh. The caller holds its lock. `run` may fill the staging folder in another process."""
    competition = target.competition
    with staging_folder(target.home) as folder:
        staging = Staging(name, target.home.parent, target.edition, archive, folder)
        with _md5_comparison(archive, competition.download_md5, at_once=verify) as is_kaggles:
            try:
                files = run(staging)
            except PreparationError as error:
                if competition.package:
                    advice = f"Check the download, or report this to the authors of {competition.package.name}."
                    raise PreparationError(f"{error} {advice}") from error
                if archive is None or is_kaggles():
                    raise PreparationError(f"{error} The download is sound, so please report this.") from error
                _require_sound(archive)
                raise BadDownloadError(
                    f"{archive} is not Kaggle's download of {competition.id}. {error} Check that it is the right file."
                ) from error
            if verify:
                _verify(target, archive, unlike_reference(competition, staging.root), is_kaggles())
        publish(target, staging.root, files, verified=verify)


def publish(target: Prepared, root: Path, files: Files, verified: bool) -> None:
    """Give a filled staging folder its description and manifest, and put it in `target`'s place."""
    description = root / "public" / "description.md"
    if target.has_original_description:
        shutil.copyfile(target.public / description.name, description)
    else:
        description.write_text(write_brief(target.competition, root), encoding="utf-8")
    share_with_everyone(root / "public")
    write_manifest(target, root, files, verified)
    put_in_place(root, target.root)


def _verify(target: Prepared, archive: Path | None, differing: list[str], is_kaggles: bool) -> None:
    if archive is not None and not is_kaggles:
        _require_sound(archive)
        tables = (
            f"These prepared files differ from the reference's too: {', '.join(differing)}."
            if differing
            else "The prepared tables do have the reference's MD5s, so Kaggle may only have packed it anew."
        )
        raise DifferentDownloadError(
            f"{archive} is a readable zip, but it does not have the MD5 of the download that the reference used "
            f"({target.competition.download_md5}). {tables} Download it again, or pass --skip-verification to use it."
        )
    if differing:
        raise PreparationError(
            f"The download is the right one, but these prepared files do not have the reference's MD5s: "
            f"{', '.join(differing)}. Please report this, with your versions of Python and pandas. "
            "--skip-verification keeps them, marked as unverified."
        )


def _require_sound(archive: Path) -> None:
    with blaming_the_download(str(archive)), closing(ZipArchive(archive, str(archive))) as zipped:
        zipped.check()


@contextmanager
def _md5_comparison(archive: Path | None, expected: str | None, at_once: bool) -> Iterator[Callable[[], bool]]:
    """Hashing takes as long as preparing, so where the answer is sure to be needed, the two run side by side."""
    abandoned = Event()

    def matches() -> bool:
        return archive is None or expected is None or md5(archive, abandoned) == expected

    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(matches).result if at_once else matches
        finally:
            abandoned.set()


@contextmanager
def staging_folder(home: Path) -> Iterator[Path]:
    """Under a new name each time, since the child of a killed process may still be writing to the last one."""
    clear_staging(home)
    folder = home / f".staging-{secrets.token_hex(4)}"
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def clear_staging(home: Path) -> None:
    """Delete the staging folders that interrupted preparations left in `home`."""
    for abandoned in home.glob(".staging-*"):
        shutil.rmtree(abandoned, ignore_errors=True)


def _extra_download(own_copy: Path, url: str, scratch: Path) -> Path:
    if own_copy.is_file():
        return own_copy
    try:
        (fetched := scratch / own_copy.name).write_bytes(fetch(url))
    except DownloadError as error:
        raise DownloadError(f"{error} Fetch it yourself, save it as {own_copy}, and run the command again.") from error
    return fetched


def put_in_place(new: Path, root: Path, ours: Collection[str] = ()) -> None:
    """Have the folder `new` take the place of `root`. `ours` names old files that need not be kept."""
    if not os.path.lexists(root):
        new.rename(root)
        return
    old = root.rename(root.with_name(f"{root.name}-replaced-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"))
    new.rename(root)
    if is_in_use(old / "public"):
        logger.warning("A running attempt reads the old files, which are kept in %s. Delete it afterwards.", old)
        return
    if not old.is_symlink():
        _drop_what_is_in(root, old, {*MANIFEST_FILES, DAMAGE_NOTE, *ours})
    if os.path.lexists(old):
        logger.warning("Files that the new preparation lacks or changed are kept in %s. Delete it when you like.", old)


def _drop_what_is_in(root: Path, old: Path, ours: Collection[str]) -> None:
    """Empty the replaced folder of our records and of every file that the new one has too. The rest may be a user's."""
    for parent, _, names in os.walk(old, topdown=False):
        for path in (Path(parent, name) for name in names):
            name = path.relative_to(old).as_posix()
            with suppress(OSError):
                if name in ours or path.samefile(root / name) or filecmp.cmp(path, root / name, shallow=False):
                    path.unlink()
        with suppress(OSError):
            Path(parent).rmdir()
