"""Calling Slurm's programs, and what they say of the cluster. It needs no Inspect."""

import os
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from mlebench_inspect._util.text import one_line, printable
from mlebench_inspect.errors import MlebenchError

PATIENCE_SECONDS = 120
GLANCE_SECONDS = 15
"""For a command that can do without the answer."""
_FILTERS = ("SQUEUE_", "SINFO_")
"""Variables with which users narrow what these programs list. A job that they hid would be submitted again."""


class SlurmError(MlebenchError):
    """One of Slurm's programs is missing, or has failed."""


@dataclass
class Partition:
    is_default: bool = False
    max_time: str = "infinite"
    """As `sbatch --time` takes it."""
    gpu_types: set[str] = field(default_factory=set)
    nodes_up: int = 0


def program(name: str) -> str:
    """The path of one of Slurm's programs."""
    path = shutil.which(name)
    if not path:
        raise SlurmError(f"Slurm's {name} is not on the PATH. Use a login node, or try `module load slurm`.")
    return path


def call(
    name: str, *arguments: str, stdin: str = "", seconds: float = PATIENCE_SECONDS, keep_open: Sequence[int] = ()
) -> str:
    """Run one of Slurm's programs, and return its output.

    Args:
        name: Such as `squeue`.
        *arguments: Its arguments.
        stdin: Its input.
        seconds: How long to wait for it.
        keep_open: File descriptors for it to inherit.
    """
    variables = {key: value for key, value in os.environ.items() if not key.startswith(_FILTERS)}
    try:
        done = subprocess.run(
            [program(name), *arguments],
            input=stdin,
            capture_output=True,
            text=True,
            errors="surrogateescape",
            env=variables,
            timeout=seconds,
            pass_fds=keep_open,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise SlurmError(f"{name} gave no answer in {seconds:g} s.") from None
    except OSError as error:
        raise SlurmError(f"{name} cannot be started: {error.strerror}.") from None
    if done.returncode:
        said = printable(one_line(done.stderr, 600)) or f"exit status {done.returncode}"
        raise SlurmError(f"{name} failed: {said.rstrip('.')}.")
    return done.stdout


def largest_array() -> int:
    """The most jobs that one array may hold."""
    limits = re.findall(r"(?:^MaxArraySize\s*= |\bmax_array_tasks=)(\d+)", call("scontrol", "show", "config"), re.M)
    largest = min(map(int, limits), default=1001)  # Slurm's default.
    if not largest:
        raise SlurmError("This cluster allows no job arrays. Ask its administrators to raise MaxArraySize.")
    return largest


def partitions() -> dict[str, Partition]:
    """Every partition, by its name."""
    found: dict[str, Partition] = defaultdict(Partition)
    listing = call("sinfo", "--all", "--noheader", "--format=%P|%l|%A|%G")
    for name, max_time, busy, idle, resources in re.findall(r"^(\S+)\|(\S+)\|(\d+)/(\d+)\|(.*)$", listing, re.M):
        partition = found[name.removesuffix("*")]
        partition.is_default = name.endswith("*")
        partition.max_time = max_time
        partition.nodes_up += int(busy) + int(idle)
        partition.gpu_types.update(re.findall(r"\bgpu:([^:,(]+):\d", resources))
    return dict(found)
