"""What the containers of Docker, Apptainer and Kubernetes have in common.

### The agent's user and limits in a container

- In Docker and Kubernetes the agent is user 1000. Where the data is readable only by its owner, the agent gets that
  owner's id, unless it is root's. Data that it still cannot read is an `error` that gives the `chmod` command.
- The container's host name is `sandbox`, and it can look that up with the network off, as `torchrun` needs.
- Processes and threads are limited to 512 for each CPU, and at least 4,096.
- `/dev/shm` is half of `memory`, and at least 4 GiB. What is put there counts as memory.
"""

import csv
import io
import stat
from pathlib import Path

from mlebench_inspect.sandboxes.hardware import GB

AGENT_ID = 1000
_MIN_PROCESSES = 4096
_PROCESSES_PER_CPU = 512  # threads count too
_MIN_SHARED_MEMORY_GB = 4


def max_processes(cpus: float) -> int:
    return max(_MIN_PROCESSES, int(cpus * _PROCESSES_PER_CPU))


def shared_memory_bytes(memory_gb: float) -> int:
    return int(max(_MIN_SHARED_MEMORY_GB, memory_gb / 2) * GB)


def agent_ids(data: Path | None) -> tuple[int, int]:
    """The agent's user and group: the data's own where others may not read it, but never root's."""
    if data is None:
        return AGENT_ID, AGENT_ID
    status = data.stat()
    if status.st_mode & stat.S_IROTH:
        return AGENT_ID, AGENT_ID
    return status.st_uid or AGENT_ID, status.st_gid or AGENT_ID


def read_only_mount(source: Path, target: str) -> str:
    fields = io.StringIO()
    csv.writer(fields).writerow(["type=bind", f"source={source.resolve()}", f"target={target}", "readonly"])
    return f"--mount={fields.getvalue().strip()}"
