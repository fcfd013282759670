"""`mlebench weights pull`, `list` and `remove`."""

import click

from mlebench_inspect._util.text import counted
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.sandboxes import weights


@click.group(name="weights")
def command() -> None:
    """Manage the cache of pretrained models that sandboxes read. MLEBENCH_WEIGHTS names its folder."""


@command.command()
@click.argument("names", nargs=-1)
def pull(names: tuple[str, ...]) -> None:
    """Download models from Hugging Face, such as timm/resnet50.a1_in1k.

    With no NAMES, it downloads the default models: ResNet-18, 34 and 50, EfficientNet-B0 and B3, ConvNeXt, ViT, BERT,
    DistilBERT, RoBERTa, XLM-RoBERTa, DeBERTa-v3 and MiniLM. Give full names, with the owner. A gated model needs
    HF_TOKEN.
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


@command.command()
@click.argument("names", nargs=-1)
@click.option("--unused", is_flag=True, help="Take no NAMES, and only free the files of folders deleted by hand.")
def remove(names: tuple[str, ...], unused: bool) -> None:
    """Delete the models NAMES and free their space. Attempts that are running lose them too.

    It also removes interrupted downloads. Large files lie in a `blobs` folder that all models share, so deleting a
    model's folder by hand frees almost nothing. --unused frees what that left behind.
    """
    if not names and not unused:
        raise click.UsageError("Name the models to remove. `mlebench weights list` shows them.")
    click.echo(f"Freed {weights.remove(names) / 1e6:,.0f} MB in {weights.weights_folder()}")


def pull_defaults() -> None:
    """For `mlebench prepare`, whose data is ready whether or not this succeeds."""
    lacking = [name for name in weights.DEFAULT_WEIGHTS if name not in weights.cached_weights()]
    if not lacking:
        return
    models = counted(len(lacking), "pretrained model")
    click.echo(f"Downloading {models} to {weights.weights_folder()}. --no-weights leaves this out.", err=True)
    failure = None
    for name in list(lacking):
        try:
            weights.pull(name)
        except MlebenchError as error:
            failure = error
            if not isinstance(error, weights.ModelRefusedError):
                break  # The others would wait for the same network, or fill the same disk.
        else:
            lacking.remove(name)
            click.echo(_line(name), err=True)
    if failure:
        click.echo(
            f"Warning: {str(failure).splitlines()[0]}\nThe prepared data is not affected, but these models are "
            f"missing: {', '.join(lacking)}. Run `mlebench weights pull` before a run without a network.",
            err=True,
        )


def _line(name: str) -> str:
    return f"{weights.size_in_bytes(name) / 1e6:7,.0f} MB  {name}"
