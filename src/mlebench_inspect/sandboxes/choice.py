"""How a task tells Inspect of its sandboxes, and gets ready for the provider that a run has in the end.

`--sandbox` replaces a task's provider only after the task is made. So each task also carries a compose file, which
Inspect hands to its own Docker provider after a plain `--sandbox docker`, and each sample's metadata fills it in.

### Which sandbox provider a run gets

- `-T sandbox=` with `docker`, `local`, `apptainer` or `k8s` is our provider of that name.
- `-T sandbox=NAME[:CONFIG]` with another name, or with a configuration, is that provider of Inspect's.
- `mlebench run --sandbox` means the same as `-T sandbox=`.
- Inspect's `--sandbox NAME[:CONFIG]`, or `eval(sandbox=…)`, puts that provider of Inspect's in place of the task's.
  Inspect warns that the task's own configuration is not used.
- Inspect's `--sandbox docker` is its Docker provider with our image, the data mounted, and the task's `image`,
  `network`, `cpus`, `memory` and `gpus`. A `compose.yaml` or `Dockerfile` in the current folder takes precedence.

### Variables for a compose file

With Inspect's Docker provider, a compose file can use these, each written as `${SAMPLE_METADATA_SANDBOX_…}`.

| variable | value |
| --- | --- |
| `DATA`, `WEIGHTS` | the host's folders with the competition's public files and the pretrained weights |
| `IMAGE` | the task's image. If the file uses this, the run builds it |
| `USER` | a user and group that can read the data |
| `CPUS`, `MEMORY`, `GPUS`, `SHARED_MEMORY`, `PROCESSES` | the task's limits; sizes are in bytes |
| `NETWORK` | `none`, or `bridge` after `-T network=true` |
"""

from collections.abc import Awaitable, Callable, Collection
from functools import cache
from pathlib import Path

from anyio.to_thread import run_sync
from inspect_ai.util import SandboxEnvironmentSpec

from mlebench_inspect.errors import SandboxError
from mlebench_inspect.sandboxes import container, engine, images
from mlebench_inspect.sandboxes.hardware import GB
from mlebench_inspect.sandboxes.mounts import metadata_key
from mlebench_inspect.sandboxes.ready_host import ReadyHost
from mlebench_inspect.sandboxes.settings import PROVIDERS, SandboxSettings
from mlebench_inspect.sandboxes.weights import lacks_weights

_COMPOSE_FILES = Path(__file__).with_name("docker")


def task_sandbox(settings: SandboxSettings) -> SandboxEnvironmentSpec:
    """For `Task(sandbox=…)`. With one of our providers, each sample's own specification takes its place."""
    if settings.provider:
        return settings.provider
    compose = _COMPOSE_FILES / ("gpu-compose.yaml" if settings.gpus else "compose.yaml")
    return SandboxEnvironmentSpec(f"mlebench-{settings.sandbox}", str(compose))


def sandbox_metadata(settings: SandboxSettings, data: Path | None) -> dict[str, str]:
    """What a compose file can use as `${SAMPLE_METADATA_SANDBOX_…}`, for a sample whose public files are in `data`."""
    sources = {metadata_key(mount.name): str(mount.source) for mount in settings.for_data(data).mounts()}
    uid, gid = container.agent_ids(data if data and data.exists() else None)
    return {
        **sources,
        "sandbox_image": _image_tag(settings),
        "sandbox_user": f"{uid}:{gid}",
        "sandbox_network": "bridge" if settings.network_given else "none",
        "sandbox_cpus": f"{settings.cpus:g}",
        "sandbox_memory": str(int(settings.memory_gb * GB)),
        "sandbox_shared_memory": str(container.shared_memory_bytes(settings.memory_gb)),
        "sandbox_processes": str(container.max_processes(settings.cpus)),
        "sandbox_gpus": str(settings.gpus),
    }


async def prepare_host(settings: SandboxSettings, dockerfile: Path | None = None) -> ReadyHost:
    """Checks that this host can make the task's sandboxes, and builds or pulls their image.

    Args:
        settings: Those of the run, after any `--sandbox`.
        dockerfile: The folder of a solver's Dockerfile. It is built on top of the task's image, and run in its place.

    Returns:
        What `order_sandbox` takes for each sample.
    """
    host = ReadyHost(settings)
    if not settings.provider:
        host = await PROVIDERS[settings.sandbox].prepare(settings)
    elif settings.image:
        if settings.sandbox != "docker" and _has_our_compose_file(settings):
            raise SandboxError(
                f"The {settings.sandbox} sandbox needs a configuration that names an image which it can pull: "
                f"--sandbox {settings.sandbox}:FILE. docs/sandboxes.md has examples."
            )
        await run_sync(_tag_image, settings, abandon_on_cancel=True)
    if dockerfile and not settings.builds(dockerfile):
        host = await _build_agent_image(host, dockerfile)
    return host


def prepare_shared(settings: SandboxSettings, dockerfile: Path | None) -> None:
    """The part of `prepare_host` that a machine which makes no sandbox can do for hosts that share its files."""
    if dockerfile and settings.builds(dockerfile):
        dockerfile = None
    if dockerfile and (settings.provider or not settings.isolated):
        raise _cannot_build(settings, dockerfile)
    if not settings.provider:
        PROVIDERS[settings.sandbox].prepare_shared(settings, dockerfile)


async def will_lack_weights(
    settings: SandboxSettings, dockerfile: Path | None, get_host: Callable[[], Awaitable[ReadyHost]] | None
) -> bool:
    """Whether the sandboxes could load pretrained weights, and will have neither them nor a network.

    It is false where only a sandbox can show that. It gets the image, unless the libraries are known without it.

    Args:
        settings: Those of the run, after any `--sandbox`.
        dockerfile: The folder of a solver's Dockerfile.
        get_host: Gives the run's host, with the image built. `None` on a machine that makes no sandbox.
    """
    if settings.network or (settings.provider and not _has_our_compose_file(settings)):
        return False
    packages: Collection[str] | None
    if settings.image in images.OUR_IMAGES and not dockerfile:
        packages = () if settings.image == "cpu" else images.requested_packages()
    elif settings.provider or not get_host:
        return False
    else:
        packages = await PROVIDERS[settings.sandbox].image_packages(await get_host())
    return lacks_weights(settings.offered_weights(), packages or ())


def _has_our_compose_file(settings: SandboxSettings) -> bool:
    config = settings.provider.config if settings.provider else None
    return isinstance(config, str) and Path(config).resolve().parent == _COMPOSE_FILES.resolve()


async def _build_agent_image(host: ReadyHost, folder: Path) -> ReadyHost:
    settings = host.settings
    if not settings.provider:
        built = await PROVIDERS[settings.sandbox].build_agent_image(host, folder)
        if built:
            return built
    raise _cannot_build(settings, folder)


def _cannot_build(settings: SandboxSettings, folder: Path) -> SandboxError:
    if settings.isolated:
        instead = f"build it with `mlebench image build {folder}`, give the sandbox that image"
    else:
        instead = "install what it needs on this machine"
    return SandboxError(
        f"The agent has a Dockerfile, which the {settings.sandbox} sandbox cannot build. Use -T sandbox=docker; "
        f"or {instead}, and add -S build=false."
    )


@cache
def _image_tag(settings: SandboxSettings) -> str:
    """Known before the image is built, which the tag of an image on top of ours is not."""
    base = settings.default_image
    image = settings.image if settings.image and not settings.image.endswith(".sif") else base
    folder = images.build_folder(image)
    if not folder:
        return image
    return images.content_tag(folder, "" if image in images.OUR_IMAGES else base)


def _tag_image(settings: SandboxSettings) -> None:
    base = settings.default_image
    image = images.ensure_image(settings.image or base, print, base)
    tag = _image_tag(settings)
    if image.name != tag:
        with engine.client() as client:
            client.images.get(image.digest).tag(*tag.rsplit(":", 1))
