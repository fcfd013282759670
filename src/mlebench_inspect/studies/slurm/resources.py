"""An attempt's hardware on a cluster, and what its job asks of Slurm."""

import math
import re
from typing import Any

from mlebench_inspect._util.durations import describe_seconds
from mlebench_inspect._util.text import listed
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.sandboxes.hardware import GB, MEMORY_SHARE, usable_memory_gb
from mlebench_inspect.sandboxes.settings import (
    PAPER_CPUS,
    PAPER_GPUS,
    PAPER_MEMORY_GB,
    parse_cpus,
    parse_gpus,
    parse_memory_gb,
)
from mlebench_inspect.studies.plan import RunSettings
from mlebench_inspect.studies.slurm.cluster import Partition
from mlebench_inspect.studies.slurm.job import WARNING_SIGNAL
from mlebench_inspect.studies.slurm.options import Option, SbatchOptions

DEFAULT_SANDBOX = "apptainer"

_CPU_OPTIONS = ("cpus-per-task", "cpus-per-gpu")
_MEMORY_OPTIONS = ("mem", "mem-per-cpu", "mem-per-gpu")
_GPU_OPTIONS = ("gpus", "gpus-per-node", "gpus-per-task")
_SET_UP_SECONDS = 1800
_GRADING_SHARE = 1 / 16  # With the set-up, the paper's 24 hours get a job of 26.
_MB = 2**20
_UNITS = {"k": 2**10, "m": _MB, "": _MB, "g": GB, "t": 2**40}


def cluster_task_args(task_args: dict[str, Any], sbatch: SbatchOptions) -> dict[str, Any]:
    """A task's arguments with the sandbox and all the hardware, so that no job takes a default from its own node.

    Hardware that they leave open is what the user's options give each job, or else the paper's.
    """
    given = {name: value for name, value in task_args.items() if value is not None}
    job_gpus = _job_gpus(sbatch)
    gpus = parse_gpus(given.get("gpus", PAPER_GPUS if job_gpus is None else job_gpus))
    job_cpus = _job_cpus(sbatch, job_gpus or gpus)
    cpus = parse_cpus(given.get("cpus", job_cpus or PAPER_CPUS))
    job_memory = _job_memory_gb(sbatch, job_cpus or math.ceil(cpus), job_gpus or gpus)
    memory = parse_memory_gb(given.get("memory", job_memory or PAPER_MEMORY_GB))
    for name, asked, there, option in (
        ("gpus", gpus, job_gpus, _gpu_option(sbatch)),
        ("cpus", cpus, job_cpus, sbatch.last(*_CPU_OPTIONS)),
        ("memory", memory, job_memory, sbatch.last(*_MEMORY_OPTIONS)),
    ):
        if option and there is not None and asked > there:
            raise MlebenchError(
                f"An attempt has -T {name}={asked:g}, but {option.given_as} leaves it {there:g}. Give only one of the "
                "two, and the other follows from it."
            )
    hardware = {"cpus": _plain(cpus), "memory": _plain(memory), "gpus": gpus}
    return {"sandbox": DEFAULT_SANDBOX} | given | hardware


def job_options(settings: RunSettings, sbatch: SbatchOptions) -> tuple[str, ...]:
    """Our options for the jobs of a run, less those that the user's replace. Jobs with the same are of one kind."""
    hardware = settings.task_args
    # The attempt gets 90% of its job's memory, rounded down, so the further GB does not lift its limit.
    megabytes = int((math.ceil(hardware["memory"]) / MEMORY_SHARE + 1) * 1024)
    options = ["--nodes=1", "--ntasks=1"]
    if not sbatch.last(*_CPU_OPTIONS):
        options.append(f"--cpus-per-task={math.ceil(hardware['cpus'])}")
    if not sbatch.last(*_MEMORY_OPTIONS):
        options.append(f"--mem={megabytes}M")
    if hardware["gpus"] and not _gpu_option(sbatch):
        options.append(f"--gpus={hardware['gpus']}")
    if not sbatch.last("time"):
        options.append(f"--time={_job_minutes(settings)}")
    if not sbatch.last("no-requeue"):
        options.append("--requeue")
    if not sbatch.last("signal"):
        options.append(f"--signal=B:{WARNING_SIGNAL.name}@60")
    return tuple(options)


def chosen_partitions(sbatch: SbatchOptions, known: dict[str, Partition]) -> dict[str, Partition]:
    """Those that the jobs may run in."""
    named = sbatch.last("partition")
    if named:
        return {name: known[name] for name in named.value.split(",") if name in known}
    return {name: partition for name, partition in known.items() if partition.is_default}


def check_partitions(settings: RunSettings, sbatch: SbatchOptions, chosen: dict[str, Partition]) -> None:
    """Raise if Slurm would accept the run's jobs, but never start them, or start them on different kinds of GPU."""
    if not chosen:
        return
    where = f"The partition {listed(list(chosen))}"

    time = sbatch.last("time")
    minutes = _minutes(time.value) if time else _job_minutes(settings)
    longest = max((partition.max_time for partition in chosen.values()), key=_minutes)
    # A quality of service may lift the partition's limit, and --time-min lets Slurm lower the job's.
    if _minutes(longest) < minutes < math.inf and not sbatch.last("qos", "time-min"):
        raise MlebenchError(
            f"{where} allows a job {describe_seconds(_minutes(longest) * 60)}, and each job asks for "
            f"{describe_seconds(minutes * 60)}, so none would ever start. Choose another with --partition, or pass "
            f"`--sbatch=--time={longest}`: a job that runs out of time is requeued, and its attempt resumes."
        )

    gpus = settings.task_args["gpus"]
    types = sorted({name for partition in chosen.values() for name in partition.gpu_types})
    gpu_option = _gpu_option(sbatch)
    names_type = gpu_option and any(f"{name}:" in f"{gpu_option.value}:" for name in types)
    if gpus and len(types) > 1 and not names_type and not sbatch.last("constraint", "nodelist", "exclude"):
        raise MlebenchError(
            f"{where} has several kinds of GPU ({listed(types)}), and attempts on different kinds are not one run. "
            f"Choose one with `--sbatch=--gpus={types[0]}:{gpus}`, or with sbatch's --constraint."
        )


def _job_minutes(settings: RunSettings) -> int:
    return math.ceil((_SET_UP_SECONDS + settings.time_limit * (1 + _GRADING_SHARE)) / 60)


def _minutes(time: str) -> float:
    """Of any of Slurm's forms: M, M:S, H:M:S, D-H, D-H:M and D-H:M:S. All else is taken to be no limit."""
    match = re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", time)
    if not match:
        return math.inf
    parts = [int(part) for part in match[2].split(":")]
    starts_with_hours = match[1] or len(parts) == 3
    units = (60, 1, 1 / 60) if starts_with_hours else (1, 1 / 60)
    return math.ceil(int(match[1] or 0) * 1440 + sum(part * unit for part, unit in zip(parts, units, strict=False)))


def _gpu_option(sbatch: SbatchOptions) -> Option | None:
    generic = sbatch.last("gres")
    if generic and re.search(r"(^|,)(gres[:/])?gpu(:|,|$)", generic.value):
        return generic
    return sbatch.last(*_GPU_OPTIONS)


def _job_gpus(sbatch: SbatchOptions) -> int | None:
    """From such as `--gpus=a100:2` or `--gres=gpu,tmp:100`."""
    option = _gpu_option(sbatch)
    if not option:
        return None
    parts = option.value.split(",")
    if option.name == "gres":
        parts = [part for part in parts if "gpu" in re.split("[:/]", part)]
    counts = [part.rpartition(":")[2] for part in parts]
    return sum(int(count) if count.isdecimal() else 1 for count in counts)


def _job_cpus(sbatch: SbatchOptions, gpus: int) -> int | None:
    option = sbatch.last(*_CPU_OPTIONS)
    if not option:
        return None
    if not option.value.isdecimal():
        raise MlebenchError(f"{option.given_as} needs a whole number.")
    if option.name == "cpus-per-gpu":
        return int(option.value) * gpus or None
    return int(option.value) or None


def _job_memory_gb(sbatch: SbatchOptions, cpus: int, gpus: int) -> float | None:
    """What an attempt may use of it. `None` also for `--mem=0`, which is all that a node has."""
    option = sbatch.last(*_MEMORY_OPTIONS)
    if not option:
        return None
    size = re.fullmatch(r"(\d+)([kmgt]?)b?", option.value.lower())
    if not size:
        raise MlebenchError(f"{option.given_as} needs a size such as 64G.")
    times = {"mem": 1, "mem-per-cpu": cpus, "mem-per-gpu": gpus}[option.name]
    total = int(size[1]) * _UNITS[size[2]] * times
    return usable_memory_gb(total) if total else None


def _plain(number: float) -> float:
    """`4`, `4.0` and `4g` are then the same setting."""
    return int(number) if number == int(number) else number
