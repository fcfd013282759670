"""`mlebench image build`."""

from functools import partial

import click

from mlebench_inspect.sandboxes.apptainer.sif import ensure_sif
from mlebench_inspect.sandboxes.hardware import host_gpus
from mlebench_inspect.sandboxes.images import OUR_IMAGES, ensure_image


@click.group(name="image")
def command() -> None:
    """Build the sandbox's images."""


@command.command()
@click.argument("images", nargs=-1)
@click.option("--base", type=click.Choice(OUR_IMAGES), help="The image that a Dockerfile's BASE_IMAGE stands for.")
@click.option("--rebuild", is_flag=True, help="Build again, without Docker's cache. The digest changes.")
@click.option("--apptainer", is_flag=True, help="Build SIF files for -T sandbox=apptainer; needs no Docker or root.")
def build(images: tuple[str, ...], base: str | None, rebuild: bool, apptainer: bool) -> None:
    """Build IMAGES now rather than at the start of a run, and print each one's tag and digest.

    Each is cpu (the small image), full (the large one, also called gpu) or a folder with a Dockerfile.
    The default, also for --base, is full on a host with a GPU, and otherwise cpu. A model on Kaggle competitions
    gets full on any host.

    Pass a printed tag to a run as -T image=TAG. PIP_INDEX_URL is passed to the build. A Docker build fetches its base
    and its packages even with MLEBENCH_OFFLINE, which forbids only pulling a named image.
    """
    if base is None:
        base = _default_base(images)
    ensure = ensure_sif if apptainer else ensure_image
    for name in images or [base]:
        image = ensure(name, partial(click.echo, err=True), base, rebuild)
        click.echo(f"{image.name} {image.digest}")


def _default_base(images: tuple[str, ...]) -> str:
    if images and set(images) <= set(OUR_IMAGES):  # Ours take no base, so the GPUs need not be looked for.
        return "cpu"
    return "gpu" if host_gpus() else "cpu"
