"""`mlebench weights pull` and `mlebench weights list`."""

import click

from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.sandboxes import weights


@click.group(name="weights")
def command() -> None:
    """Fill the cache of pretrained models that sandboxes read. MLEBENCH_WEIGHTS names its folder."""


@command.command()
@click.argument("names", nargs=-1)
def pull(names: tuple[str, ...]) -> None:
    """Download models from Hugging Face, such as timm/resnet50.a1_in1k.

    With no NAMES, a set of common image and text models.
    """
    failed = []
    for name in names or weights.DEFAULT_WEIGHTS:
        try:
            weights.pull(name)
            click.echo(_line(name))
        except MlebenchError as error:
            failed.append(name)
            click.echo(error, err=True)
    if failed:
        raise MlebenchError(f"Not downloaded: {', '.join(failed)}. Running the command again fetches only these.")


@command.command(name="list")
def list_weights() -> None:
    """Show the models that agents will find."""
    names = weights.cached_weights()
    for name in names:
        click.echo(_line(name))
    where = weights.weights_folder()
    click.echo(f"In {where}" if names else f"No models in {where}. Run `mlebench weights pull`.", err=True)


def _line(name: str) -> str:
    return f"{weights.size_in_bytes(name) / 1e6:7,.0f} MB  {name}"
