"""Shares one host's CPUs, memory and GPUs between attempts, across processes.

A lease is a small file on which its holder keeps a lock. The kernel drops the lock when the last
process with that file open ends, so no crash can leave a lease taken.

### Leases on a host's hardware

- An attempt holds its CPUs, memory and GPUs until its files are saved. Scoring goes on without them.
- An attempt with a whole number of CPUs is pinned to cores of its own, so `nproc`, `os.cpu_count()` and the worker
  pools that follow them count only those. In the local sandbox, `os.cpu_count()` does so only from Python 3.13 on.
- A fraction of a CPU is a share of the time on all cores.
"""

import fcntl
import json
import logging
import os
import secrets
import shutil
import tempfile
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import anyio

from mlebench_inspect.errors import SandboxError
from mlebench_inspect.sandboxes.hardware import Capacity, Gpu

LEASES_VARIABLE = "MLEBENCH_LEASES"
"""The local folder through which runs share a host's hardware. Runs with different folders do not see each other.
By default `/var/tmp/attempt-leases`. A Slurm job always gets a folder of its own."""

_FORMAT = 1
_POLL_SECONDS = 0.25
_told = threading.Event()  # Hundreds of attempts may wait, and one line says it for all.
_SLACK = 1e-6  # ten leases of 0.1 fit in 1

logger = logging.getLogger(__name__)


def lease_folder() -> Path:
    """One for all users, which rules out home and TMPDIR. Its name shows in a container's mount table.

    A Slurm job has a share of the node to itself, and so a folder of its own.
    """
    job = os.environ.get("SLURM_JOB_ID")
    default = f"{tempfile.gettempdir()}/attempt-leases-{job}" if job else "/var/tmp/attempt-leases"
    return Path(os.environ.get(LEASES_VARIABLE) or default).expanduser().absolute()


@dataclass
class Lease:
    path: Path
    descriptor: int
    gpus: tuple[Gpu, ...]
    cores: tuple[int, ...] = ()
    """The CPUs that are this lease's alone. Empty for a fraction of a CPU, and for the whole host."""

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def gpu_model(self) -> str | None:
        return ", ".join(sorted({gpu.model for gpu in self.gpus})) or None

    def pinned(self, argv: list[str]) -> list[str]:
        """The command, kept to the lease's cores where Linux's `taskset` can do that."""
        if not self.cores:
            return argv
        taskset = shutil.which("taskset", path=os.defpath)
        if not taskset:
            return argv
        return [taskset, "-c", ",".join(map(str, self.cores)), *argv]

    def vacate(self) -> None:
        """Gives the hardware back but keeps the lock, by which others know that the sandbox is not an orphan."""
        with _ledger():
            holder = {"format": _FORMAT, "pid": os.getpid(), "cpus": 0, "memory_gb": 0, "gpus": []}
            os.pwrite(self.descriptor, json.dumps(holder).encode().ljust(os.fstat(self.descriptor).st_size), 0)

    def release(self) -> None:
        self.path.unlink(missing_ok=True)
        os.close(self.descriptor)


def is_held(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except (BlockingIOError, PermissionError):
        return True
    return False


async def acquire(
    capacity: Capacity, cpus: float, memory_gb: float, gpus: int, while_waiting: Callable[[], Awaitable[None]]
) -> Lease:
    """Waits for as long as it takes."""
    require_room(capacity, cpus, memory_gb, gpus)
    while True:
        with _ledger() as held:
            lease = _take(held, capacity, cpus, memory_gb, gpus)
        if lease:
            return lease
        others = sorted({holder["pid"] for holder in held if holder["cpus"]} - {os.getpid()})
        if others and not _told.is_set():
            _told.set()
            logger.warning(
                f"Waiting for CPUs, memory or GPUs that process {', '.join(map(str, others))} holds. "
                "The wait does not count against the budget."
            )
        await while_waiting()
        await anyio.sleep(_POLL_SECONDS)


def require_room(capacity: Capacity, cpus: float, memory_gb: float, gpus: int) -> None:
    for argument, asked, there, unit in (
        ("cpus", cpus, capacity.cpus, "CPUs"),
        ("memory", memory_gb, capacity.memory_gb, "GB of memory"),
        ("gpus", gpus, len(capacity.gpus), "GPUs"),
    ):
        if asked > there:
            raise SandboxError(
                f"An attempt asks for {asked:g} {unit}, but this host has {there:g} to give. "
                f"Pass -T {argument}={there:g}, or use a larger machine."
            )


@contextmanager
def _ledger() -> Iterator[list[dict]]:
    """The live leases. No other process takes one until the block ends."""
    folder = lease_folder()
    try:
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            folder.chmod(0o1777)
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            holders = [_read(path) for path in folder.glob("*.lease")]
            yield [holder for holder in holders if holder]
        finally:
            os.close(descriptor)
    except OSError as error:
        raise SandboxError(
            f"Cannot keep leases in {folder}: {error.strerror}. "
            "Set MLEBENCH_LEASES to a local folder that every run on this host can write."
        ) from error


def _read(path: Path) -> dict | None:
    if not is_held(path):
        with suppress(OSError):  # another user's stays, and does no harm
            path.unlink()
        return None
    try:
        holder = json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
    if holder["format"] > _FORMAT:
        raise SandboxError(f"A newer mlebench_inspect holds {path}. Upgrade, or wait for that run to end.")
    return holder


def _free_cores(held: list[dict], capacity: Capacity, cpus: float) -> tuple[int, ...]:
    taken = {core for holder in held for core in holder.get("cores", ())}
    free = [core for core in capacity.cores if core not in taken]
    count = int(cpus)
    if count != cpus or count == len(capacity.cores) or count > len(free):
        return ()
    # By chance, or runs with different lease folders would all crowd onto the first cores.
    start = secrets.randbelow(len(free) // count) * count
    return tuple(sorted(free[start : start + count]))


def _take(held: list[dict], capacity: Capacity, cpus: float, memory_gb: float, gpus: int) -> Lease | None:
    taken = {uuid for holder in held for uuid in holder["gpus"]}
    free = tuple(gpu for gpu in capacity.gpus if gpu.uuid not in taken)[:gpus]
    if (
        len(free) < gpus
        or cpus + sum(holder["cpus"] for holder in held) > capacity.cpus + _SLACK
        or memory_gb + sum(holder["memory_gb"] for holder in held) > capacity.memory_gb + _SLACK
    ):
        return None
    cores = _free_cores(held, capacity, cpus)
    holder = {"format": _FORMAT, "pid": os.getpid(), "cpus": cpus, "memory_gb": memory_gb, "cores": cores}
    path = lease_folder() / f"{secrets.token_hex(6)}.lease"
    lease = Lease(path, os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL), free, cores)
    try:
        os.fchmod(lease.descriptor, 0o644)
        fcntl.flock(lease.descriptor, fcntl.LOCK_EX)
        os.write(lease.descriptor, json.dumps({**holder, "gpus": [gpu.uuid for gpu in free]}).encode())
    except OSError:
        lease.release()
        raise
    return lease
