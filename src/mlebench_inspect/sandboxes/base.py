"""A sandbox that is furnished for an attempt: one of our providers, or `PlainSandbox` around any other."""

import errno
import json
import math
import os
from pathlib import Path
from typing import Any

from inspect_ai.util import ExecResult, SandboxEnvironment, SandboxUnavailableError

from mlebench_inspect.errors import SandboxDiskFullError, SandboxError
from mlebench_inspect.sandboxes import inside
from mlebench_inspect.sandboxes.capabilities import CauseOfDeath, EndsProcesses, Releases, Streaming
from mlebench_inspect.sandboxes.mounts import Mount
from mlebench_inspect.sandboxes.paths import Paths
from mlebench_inspect.sandboxes.ready_host import AgentImage
from mlebench_inspect.sandboxes.settings import SandboxSettings
from mlebench_inspect.sandboxes.weights import short_names

SETUP_TIMEOUT = 600
_CPU_COUNTS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "LOKY_MAX_CPU_COUNT", "PYTHON_CPU_COUNT")


class Sandbox(SandboxEnvironment, Streaming, EndsProcesses, CauseOfDeath, Releases):
    """Its commands start in the code folder, as the agent and with the agent's environment."""

    python = "python3"
    harness_user: str | None = None
    """The user that writes what the agent may not change, where the sandbox has a second one."""
    own_cgroup = False
    """Whether the counters of memory and processes in /sys/fs/cgroup are this sandbox's alone."""
    own_shared_memory = False
    """Whether /dev/shm is this sandbox's alone."""

    def __init__(self, settings: SandboxSettings) -> None:
        super().__init__()
        self.settings = settings
        self.paths = Paths()
        self.mounts: dict[str, Mount] = {}
        """The read-only folders that it has, by name. Each one's `target` is where the agent finds it here."""
        self.agent_image: AgentImage | None = None
        self.image_digest: str | None = None
        self.gpu_model: str | None = None
        self.unenforced: list[str] = []
        self.weights: list[str] = []
        self.software: dict[str, Any] | None = None
        """What `inside/packages.py` found, once it has been asked."""
        self.gpu_loss: str | None = None

    @property
    def reader(self) -> str | None:
        """The user that looks at the agent's files and processes."""
        return self.harness_user

    def environment(self) -> dict[str, str]:
        """For the agent's processes. Nothing here names the competition or comes from the host."""
        variables = {
            **dict.fromkeys(_CPU_COUNTS, str(math.ceil(self.settings.cpus))),  # else they count the host's
            "HOME": self.paths.agent,
            "HF_HOME": self.paths.hugging_face,
        }
        if not self.settings.network:
            variables["HF_HUB_OFFLINE"] = "1"
        return variables

    def entering(self, cmd: list[str], cwd: str | None = "/") -> list[str]:
        """The command behind `inside/enter.sh`. Without a `cwd` it starts in the code folder."""
        folders = [self.paths.code, self.paths.submission_dir, self.absolute(cwd or ".")]
        return ["/bin/sh", "-c", inside.ENTER, "sh", *folders, *cmd]

    def absolute(self, path: str) -> str:
        return str(Path(self.paths.code, path))

    async def run_once(self, cmd: list[str], input: str, env: dict[str, str]) -> ExecResult[str]:
        """Runs a command of the agent's that may take days, and must never be started twice."""
        return await self.exec(cmd, input, cwd="/", env=env, timeout_retry=False, concurrency=False)

    async def require_alive(self) -> None:
        """Raises Inspect's `SandboxUnavailableError`, with the cause, if the sandbox has died."""
        cause = await self.why_dead()
        if cause:
            raise SandboxUnavailableError(cause)

    async def ask(self, program: str, action: str, user: str | None = None, **arguments: Any) -> Any:
        """Runs one of our programs in the sandbox, and returns the JSON that it prints.

        Args:
            program: Its source.
            action: What it is for, to complete "Could not" in an error.
            user: Who runs it, by default the agent.
            **arguments: Its arguments.
        """
        cmd = inside.command(self.python, arguments)
        result = require(await self.exec(cmd, program, cwd="/", user=user, timeout=SETUP_TIMEOUT), action)
        return json.loads(result.stdout.splitlines()[-1]) if result.stdout.strip() else None

    async def install(self, path: str, text: str, mode: int) -> ExecResult[str]:
        cmd = ["sh", "-c", 'cat > "$0" && chmod "$1" "$0"', path, f"{mode:o}"]
        return await self.exec(cmd, text, cwd="/", user=self.harness_user)

    async def make_folders(self, agent: tuple[int, int] | None = None) -> None:
        """With the `agent`'s user and group, root makes them in the sandbox's own file system and hands them over."""
        paths = self.paths
        await self.ask(
            inside.source("layout"),
            "make the sandbox's folders",
            self.harness_user,
            writable=paths.writable,
            data=paths.data,
            home=paths.agent,
            submission=paths.submission_dir,
            agent=agent,
            isolated=self.settings.isolated,
        )

    async def link_weights(self, names: list[str]) -> None:
        """Fills the agent's Hugging Face cache with the models `names`, if the sandbox has their mount."""
        mount = self.mounts.get("weights")
        if not mount or not names:
            return
        self.weights = names
        await self.ask(
            inside.source("mirror_weights"),
            "link the pretrained weights",
            weights=mount.target,
            cache=f"{self.paths.hugging_face}/hub",
            aliases=short_names(names),
        )

    def required_mounts(self) -> list[Mount]:
        """Those of its mounts without which no attempt starts."""
        return [mount for mount in self.mounts.values() if not mount.optional]


def require(result: ExecResult[str], action: str) -> ExecResult[str]:
    """The result of a command that succeeded. Otherwise it raises "Could not `action`", with the cause."""
    if result.success:
        return result
    said = (result.stderr or result.stdout).strip()[-1000:]
    if any(os.strerror(number).lower() in said.lower() for number in (errno.ENOSPC, errno.EDQUOT)):
        raise SandboxDiskFullError(f"Could not {action}: the disk is full.")
    raise SandboxError(f"Could not {action} (exit code {result.returncode}): {said}")


def raise_if_not_executable(cmd: list[str], result: ExecResult[str]) -> None:
    """Inspect expects an exception, where a shell that starts the command only complains."""
    said = result.stderr[:500].strip()
    if result.returncode == 126 and said.endswith(f"{cmd[0]}: Permission denied"):
        raise PermissionError(said)
