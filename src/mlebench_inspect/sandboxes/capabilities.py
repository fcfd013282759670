"""What a sandbox provider may offer beyond Inspect's interface. It only has to define the methods.

The workspace does without any of them, and uses each one that it finds. Root is the one capability with no protocol,
since Inspect's `exec(user="root")` already stands for it.

### Optional methods of a sandbox provider

A provider needs only `exec`, `read_file`, `write_file`, `sample_init` and `sample_cleanup`. Each of the following is
used if its class has it. The module has their signatures.

| method | gives |
| --- | --- |
| `mount` | the data without an upload |
| `exec_to_file` and `exec_from_file` | large files in one stream, with no room needed on the sandbox's disk |
| `end_processes` | a sure end to the agent's processes |
| `why_dead` | the cause of a sandbox's death, for the record |
| `release` | your own way to free the hardware before scoring ends |
"""

from pathlib import Path
from typing import Protocol, runtime_checkable

from inspect_ai.util import ExecResult


@runtime_checkable
class Streaming(Protocol):
    """Without it, large files travel in parts, which need room on the sandbox's disk."""

    async def exec_to_file(self, cmd: list[str], input: str, destination: Path) -> ExecResult[str]:
        """Runs a command with `input`, and writes its standard output, of any size, to a file on the host."""

    async def exec_from_file(self, cmd: list[str], source: Path) -> ExecResult[str]:
        """Runs a command as the agent, with a file of the host, of any size, as its standard input."""


@runtime_checkable
class Mounts(Protocol):
    """Without it, data that is not in the sandbox already is uploaded."""

    async def mount(self, source: Path, target: str) -> None:
        """Makes the host's folder `source` appear, read-only, at `target`, which is an empty folder until then."""


@runtime_checkable
class EndsProcesses(Protocol):
    """Without it, the agent's processes are found by their environment and their working folder."""

    async def end_processes(self) -> None:
        """Returns once nothing that the agent started is running."""


@runtime_checkable
class CauseOfDeath(Protocol):
    """Without it, a sandbox counts as dead once it fails to run a command, and that failure is the cause."""

    async def why_dead(self) -> str | None:
        """A sentence for the user, or `None` while the sandbox is alive."""


@runtime_checkable
class Releases(Protocol):
    """Without it, the provider's `sample_cleanup` is called early to free the hardware."""

    async def release(self, keep: bool) -> None:
        """Frees the hardware, and with `keep` leaves the sandbox usable. It may be called more than once."""
