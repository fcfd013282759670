"""Our two images, and images built on top of them. A tag is the hash of all that the build reads.

### Packages in our images

Both images are `debian:bookworm-slim` with Python 3.11, curl, 7z and zip. `full` adds ffmpeg, git, make, wget and a C++
compiler. It is recorded as `gpu`, so runs under either name are pooled. Most libraries are current releases, among them
NumPy 2. These need a note:

- pandas is 2.3, also in the solvers' images that are built on ours. Models write for pandas 2, and under pandas 3 their
  scripts fail or silently drop text columns. The local sandbox has the host's pandas.
- scikit-learn lacks its wine, breast cancer, diabetes and digits data, so `load_wine()` and the other three raise
  `FileNotFoundError`.
- imgaug is patched to run on NumPy 2 and the headless OpenCV.
- tfrecord is patched so that it can be imported beside TensorFlow.
- `evaluate.load("accuracy")` and the like download their metric, and so need the network.
- TextBlob's sentiment works, but whatever needs NLTK's corpora needs the network.
"""

import hashlib
import os
import re
import subprocess
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from mlebench_inspect._util.network import offline
from mlebench_inspect.errors import SandboxError
from mlebench_inspect.sandboxes import engine

INDEX_VARIABLE = "PIP_INDEX_URL"
"""The package index that is passed to the build of an image. For Apptainer it must not hold a password."""
OUR_IMAGES = ("cpu", "full", "gpu")
"""The small image, and the large one under both of its names."""
_HERE = Path(__file__).parent
_IMAGE_NAME = re.compile(r"[a-z0-9][\w./:@-]*", re.ASCII)


@dataclass(frozen=True)
class Image:
    name: str
    digest: str


def recorded_name(image: str | None) -> str | None:
    """The image's name in an attempt's record. `full` is recorded as `gpu`, so that runs under either name pool."""
    return "gpu" if image == "full" else image


def requested_packages() -> frozenset[str]:
    """The libraries that our images are there for, without those that they pull in."""
    return _names_in("requirements.in")


def pinned_packages() -> frozenset[str]:
    return _names_in("requirements.txt")


@cache
def _names_in(file: str) -> frozenset[str]:
    texts = (path.read_text() for path in _HERE.glob(f"*/{file}"))
    return frozenset(name for text in texts for name in re.findall(r"^[\w-]+", text, re.MULTILINE))


def build_folder(image: str) -> Path | None:
    """Where the Dockerfile is, unless `image` names a finished image."""
    if image in OUR_IMAGES:
        return _HERE / ("cpu" if image == "cpu" else "gpu")
    folder = Path(image).expanduser()
    if (folder / "Dockerfile").is_file():
        return folder.absolute()
    if not _IMAGE_NAME.fullmatch(image):
        raise SandboxError(f"{image!r} is not cpu, full, gpu, a folder with a Dockerfile, or the name of an image.")
    return None


def content_tag(folder: Path, base: str = "") -> str:
    digest = hashlib.sha256(base.encode())
    for path in sorted(folder.rglob("*")):
        if {"__pycache__", ".git"} & set(path.relative_to(folder).parts):
            continue
        if path.is_file():
            with path.open("rb") as file:
                digest.update(os.fsencode(path.relative_to(folder)) + hashlib.file_digest(file, "sha256").digest())
        elif path.is_dir() and not any(path.iterdir()):
            digest.update(os.fsencode(path.relative_to(folder)) + b"/")
    name = "-".join(re.findall("[a-z0-9]+", folder.name.lower())) or "image"
    return f"mlebench-{name}:{digest.hexdigest()[:12]}"


def ensure_image(image: str, say: Callable[[str], None], base: str = "cpu", rebuild: bool = False) -> Image:
    """Builds or pulls the image unless the engine has it.

    A Dockerfile that declares `ARG BASE_IMAGE` gets the tag of our image `base` in it.
    """
    folder = build_folder(image)
    if folder is None:
        return Image(image, engine.image_digest(image) or _pull(image, say))
    parent = None
    if re.search(rb"^\s*ARG\s+BASE_IMAGE\b", (folder / "Dockerfile").read_bytes(), re.MULTILINE | re.IGNORECASE):
        parent = ensure_image(base, say)
    tag = content_tag(folder, parent.digest if parent else "")
    digest = None if rebuild else engine.image_digest(tag)
    if digest:
        return Image(tag, digest)
    # Two builds at once would give one tag two digests.
    with FileLock(user_cache_path("mlebench", ensure_exists=True) / f"{tag.replace(':', '-')}.lock"):
        if rebuild or not engine.image_digest(tag):
            say(f"Building {tag} from {folder}. This happens once, and takes minutes.")
            _build(folder, tag, parent, rebuild, say)
    return Image(tag, _digest_of_new(tag))


def _build(folder: Path, tag: str, parent: Image | None, rebuild: bool, say: Callable[[str], None]) -> None:
    options = ["--tag", tag]
    if not engine.has_bridge():
        options += ["--network", "host"]
    if parent:
        options += ["--build-arg", f"BASE_IMAGE={parent.name}"]
    if os.environ.get(INDEX_VARIABLE):
        options += ["--build-arg", INDEX_VARIABLE]
    if rebuild:
        options.append("--no-cache")
    run_builder(["docker", "build", *options, str(folder)], say, f"Building {tag} failed")


def _pull(image: str, say: Callable[[str], None]) -> str:
    missing = f"The Docker engine has no image {image}"
    if offline():
        raise SandboxError(f"{missing}, and MLEBENCH_OFFLINE forbids pulling it. Build it, or `docker load` it.")
    run_builder(["docker", "pull", image], say, f"{missing}, and pulling it failed")
    return _digest_of_new(image)


def _digest_of_new(name: str) -> str:
    digest = engine.image_digest(name)
    if digest is None:
        raise SandboxError(f"{name} did not reach the Docker engine. Run `docker buildx use default` and try again.")
    return digest


def run_builder(argv: list[str], say: Callable[[str], None], failure: str) -> None:
    last_lines: deque[str] = deque(maxlen=30)
    with subprocess.Popen(
        argv,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            last_lines.append(line)
            if re.match(r"#\d+ \[.*\d+/\d+\]|Step \d+/", line):
                say(line.strip()[:100])
    if process.returncode:
        raise SandboxError(f"{failure}:\n{''.join(last_lines)}")
