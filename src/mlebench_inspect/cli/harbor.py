"""`mlebench harbor`."""

import shlex
from pathlib import Path

import click

from mlebench_inspect._util.text import counted
from mlebench_inspect.benchmark.prepared import locate
from mlebench_inspect.benchmark.training import ALLOW_BENCHMARK
from mlebench_inspect.cli.durations import whole_seconds
from mlebench_inspect.cli.grading_options import data_dir_option
from mlebench_inspect.cli.progress import say
from mlebench_inspect.cli.selection import selection_options
from mlebench_inspect.harbor.export import write_tasks
from mlebench_inspect.harbor.settings import Layout, TaskSettings

_DEFAULT = TaskSettings()


@click.command("harbor")
@selection_options
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="A new or empty folder for the tasks.",
)
@click.option(
    ALLOW_BENCHMARK,
    is_flag=True,
    help="Allow the benchmark's 75. A model that is trained on them cannot be measured with them.",
)
@click.option("--bake", is_flag=True, help="Copy the data into the agent's image, so that the task runs on any host.")
@click.option("--single-container", is_flag=True, help="As --bake, for a cloud sandbox that has no Docker Compose.")
@click.option(
    "--image",
    type=click.Choice(["cpu", "full"]),
    help="The agent's image. Default: full with --gpus, and otherwise cpu.",
)
@click.option(
    "--time-limit", default="1h", callback=whole_seconds, show_default=True, help="The agent's time, such as 30m."
)
@click.option("--cpus", type=click.IntRange(min=1), default=_DEFAULT.cpus, show_default=True, help="The agent's CPUs.")
@click.option(
    "--memory",
    type=click.IntRange(min=1),
    default=_DEFAULT.memory_gb,
    show_default=True,
    help="The agent's memory, and the verifier's, in GiB.",
)
@click.option("--gpus", type=click.IntRange(min=0), default=_DEFAULT.gpus, show_default=True, help="The agent's GPUs.")
@data_dir_option
def command(
    names: list[str] | None,
    out: Path,
    allow_benchmark: bool,
    bake: bool,
    single_container: bool,
    image: str | None,
    time_limit: int,
    cpus: int,
    memory: int,
    gpus: int,
    data_dir: Path | None,
) -> None:
    """Write a Harbor task for each prepared competition, with the leaderboard's percentile as its reward.

    The tasks are for training, not for reporting: they have no snapshots, token budgets, recovery or audits.
    Each task's tests/ folder holds the answers. -c takes the folders of private competitions too.
    A competition needs a medal table with percentiles.
    """
    if not names:
        raise click.UsageError("Choose competitions with -c or --split. `mlebench list` shows them.")
    layout: Layout = "mounted"
    if single_container:
        layout = "single container"
    elif bake:
        layout = "baked"
    if image is None:
        image = "full" if gpus else "cpu"
    written = write_tasks(
        [locate(name, data_dir) for name in names],
        out,
        TaskSettings(layout, image, time_limit, cpus, memory, gpus),
        allow_benchmark=allow_benchmark,
        warn=lambda text: say(f"Warning: {text}", error=True),
    )
    say(
        f"Wrote {counted(len(written), 'task')} with the {image} image to {out}. Their tests/ folders hold the answers."
    )
    if layout == "mounted":
        say("They mount the data where it lies, so they run only on this host. --bake copies it in.")
    say(f"Run them with `harbor run --path {shlex.quote(str(out))} --agent terminus-2 --model MODEL`.")
