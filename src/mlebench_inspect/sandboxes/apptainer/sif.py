"""Images as SIF files, built from the same Dockerfiles as Docker's, with neither Docker nor root.

### Building a SIF file

- A Dockerfile may have one `FROM`, and `RUN`, `ENV`, `ARG` and `COPY`. Files are copied before anything runs.
- Without an entry in `/etc/subuid`, a build needs the `fakeroot` program.
- The recorded digest is the SHA-256 of the SIF file.
- Where the host does not let you use `/dev/fuse`, the first run unpacks the file into your cache folder, as
  `mlebench/unpacked-…`, and attempts run from there.
"""

import hashlib
import os
import re
import shlex
import tempfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from mlebench_inspect._util.network import offline
from mlebench_inspect._util.reading import read_text
from mlebench_inspect.errors import SandboxError
from mlebench_inspect.sandboxes import images
from mlebench_inspect.sandboxes.apptainer.program import apptainer

_BASE_IMAGE = ("$BASE_IMAGE", "${BASE_IMAGE}")


def is_sif(image: str) -> bool:
    return image.endswith(".sif")


def ensure_sif(image: str, say: Callable[[str], None], base: str = "cpu", rebuild: bool = False) -> images.Image:
    """`image` is a SIF file, `cpu`, `gpu` or a folder with a Dockerfile. The result's name is a path."""
    path = Path(image) if is_sif(image) else _built(image, say, base, rebuild)
    try:
        with path.open("rb") as file:
            return images.Image(str(path), f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}")
    except OSError as error:
        raise SandboxError(f"Cannot read the image {path}: {error.strerror}.") from error


def require_sif(image: str, base: str) -> Path:
    """The file that `ensure_sif` would give without building anything. Raises if there is none."""
    if is_sif(image):
        if not (Path(image).is_file() and os.access(image, os.R_OK)):
            raise SandboxError(f"The image {image} is missing, or cannot be read. Give -T image= a SIF file.")
        return Path(image)
    folder, _, source = _dockerfile(image)
    parent = None
    if source in _BASE_IMAGE:
        parent = ensure_sif(str(require_sif(base, base)), print)
    path = _cached(folder, parent)
    if not path.exists():
        arguments = ["--base", base, image] if parent else [image]
        command = shlex.join(["mlebench", "image", "build", "--apptainer", *arguments])
        raise SandboxError(f"The image {image} has not been built for Apptainer. Run `{command}` first.")
    return path


def unpacked(image: images.Image, say: Callable[[str], None]) -> Path:
    """The image as a folder in the cache, for a host that cannot mount the file."""
    path = user_cache_path("mlebench", ensure_exists=True) / f"unpacked-{image.digest.removeprefix('sha256:')[:16]}"
    if path.exists():
        return path
    with FileLock(f"{path}.lock"), tempfile.TemporaryDirectory(dir=path.parent) as staging:
        if not path.exists():
            say(f"This host does not let you use FUSE, so {image.name} is unpacked to {path}. This happens once.")
            build = [apptainer(), "build", "--sandbox", "--fix-perms", f"{staging}/root", image.name]
            images.run_builder(build, say, f"Unpacking {image.name} failed")
            Path(staging, "root").replace(path)
    return path


def _dockerfile(image: str) -> tuple[Path, list[tuple[str, str]], str]:
    """Its folder, its instructions, and the image that it starts from."""
    folder = images.build_folder(image)
    if folder is None:
        raise SandboxError(
            f"Apptainer takes cpu, gpu, a folder with a Dockerfile or a .sif file, not {image}. "
            f"Run `apptainer build image.sif docker://{image}`, and pass -T image=image.sif."
        )
    steps = _instructions(folder / "Dockerfile")
    sources = [rest for word, rest in steps if word == "FROM"]
    if len(sources) != 1 or " " in sources[0]:
        raise _untranslatable(folder, "several stages, or options after FROM")
    return folder, steps, sources[0]


def _cached(folder: Path, parent: images.Image | None) -> Path:
    tag = images.content_tag(folder, parent.digest if parent else "")
    return user_cache_path("mlebench", ensure_exists=True) / f"{tag.replace(':', '-')}.sif"


def _built(image: str, say: Callable[[str], None], base: str, rebuild: bool) -> Path:
    folder, steps, source = _dockerfile(image)
    parent = ensure_sif(base, say) if source in _BASE_IMAGE else None
    path = _cached(folder, parent)
    if path.exists() and not rebuild:
        return path
    header = f"Bootstrap: localimage\nFrom: {parent.name}" if parent else pulled(source)
    recipe = definition(header, steps, folder)
    with FileLock(f"{path}.lock"), tempfile.TemporaryDirectory(dir=path.parent) as staging:
        if rebuild or not path.exists():
            say(f"Building {path} from {folder}. This happens once, and takes minutes.")
            Path(staging, "image.def").write_text(recipe, encoding="utf-8")
            build = [apptainer(), "build", f"{staging}/image.sif", f"{staging}/image.def"]
            images.run_builder(build, say, f"Building {path.name} failed")
            Path(staging, "image.sif").replace(path)
    return path


def pulled(name: str) -> str:
    if offline():
        raise SandboxError(
            f"MLEBENCH_OFFLINE forbids pulling {name}. Run `mlebench image build --apptainer` on a machine "
            "with a network and the same home folder, or pass -T image=FILE.sif."
        )
    return f"Bootstrap: docker\nFrom: {name}"


def definition(header: str, steps: list[tuple[str, str]], folder: Path) -> str:
    """Apptainer's recipe for a simple Dockerfile. It copies every file before it runs anything."""
    files = []
    script = ["set -e"]
    variables = []
    for word, rest in steps:
        words = rest.split()
        if word == "RUN" and not rest.startswith(("--", "[", "<<")):
            script.append(f"/bin/sh -c {shlex.quote(rest)}")
        elif word == "ENV" and re.match(r"\w+=", rest):
            variables.append(f"export {rest}")
            script.append(variables[-1])
        elif word == "ARG":
            script += _exported_argument(rest)
        elif word == "COPY" and len(words) == 2 and words[1].startswith("/"):
            source = folder / words[0]
            copied = f"{source}/." if source.is_dir() else str(source)
            files.append(f'"{copied}" {words[1]}')
        elif word not in ("FROM", "LABEL", "CMD", "ENTRYPOINT"):
            raise _untranslatable(folder, f"`{word} {rest[:60]}`")
    sections = {"%files": files, "%environment": variables, "%post": script}
    return "\n".join([header, *(line for title, lines in sections.items() for line in (title, *lines)), ""])


def _exported_argument(declaration: str) -> list[str]:
    """The script's lines for an `ARG`."""
    index = os.environ.get(images.INDEX_VARIABLE)
    if declaration == images.INDEX_VARIABLE and index:
        if "@" in index:  # Apptainer keeps its recipe in the image
            raise SandboxError("PIP_INDEX_URL holds a password, which the image would keep. Unset it.")
        return [f"export PIP_INDEX_URL={shlex.quote(index)}"]
    if "=" in declaration:
        return [f"export {declaration}"]
    return []


def _instructions(dockerfile: Path) -> list[tuple[str, str]]:
    text = re.sub(r"^\s*#.*\n?", "", read_text(dockerfile, error=SandboxError), flags=re.MULTILINE)
    lines = re.findall(r"^\s*(\S+)[ \t]*(.*)", re.sub(r"\\[ \t]*\n", "", text), flags=re.MULTILINE)
    return [(word.upper(), rest.strip()) for word, rest in lines]


def _untranslatable(folder: Path, what: str) -> SandboxError:
    return SandboxError(
        f"{folder / 'Dockerfile'} has {what}, which needs Docker to build. On a machine that has it, build the image "
        "and `docker save` it; then run `apptainer build image.sif docker-archive:FILE` and pass -T image=image.sif."
    )
