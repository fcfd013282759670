"""`-T sandbox=local`: a temporary folder and the host's Python. It isolates nothing."""

import logging
import os
import pwd
import shlex
import site
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from inspect_ai.util import SandboxUnavailableError, SandboxUserUnsupportedError, sandboxenv, warn_once

from mlebench_inspect.errors import SandboxError
from mlebench_inspect.sandboxes import process
from mlebench_inspect.sandboxes.backend import Paths
from mlebench_inspect.sandboxes.hardware import Capacity, host_capacity
from mlebench_inspect.sandboxes.hosted import HostedBackend
from mlebench_inspect.sandboxes.local_teardown import MARK
from mlebench_inspect.sandboxes.process import Command
from mlebench_inspect.sandboxes.settings import SandboxSettings
from mlebench_inspect.sandboxes.weights import cached_weights, weights_folder

# The host's other variables stay out, so that at least no API key is printed into a transcript by accident.
_PASSED_ON = ("LANG", "LC_ALL", "LD_LIBRARY_PATH", "PYTHONPATH", "SSL_CERT_DIR", "SSL_CERT_FILE", "TZ", "USER")

logger = logging.getLogger(__name__)


@sandboxenv(name="mlebench-local")
class LocalSandbox(HostedBackend, name="local"):
    isolated = False
    python = sys.executable

    @classmethod
    def capacity(cls) -> Capacity:
        return host_capacity()

    @classmethod
    def choose_image(cls, image: str | None, gpus: int) -> None:
        if image:
            raise SandboxError("The local sandbox uses the host's Python and takes no image. Leave out -T image.")

    @classmethod
    async def preflight(cls, settings: SandboxSettings) -> None:
        warn_once(
            logger,
            "The local sandbox is NOT ISOLATED: the agent's code runs as you, and can reach your files, "
            "the answers and the network. The log is marked so.",
        )

    @property
    def root(self) -> Path:
        return Path(tempfile.gettempdir()).resolve() / f"workspace-{self.lease.name}"

    async def start(self) -> None:
        self.root.mkdir(mode=0o700)
        self.paths = Paths(**{key: str(self.root / Path(path).name) for key, path in asdict(Paths()).items()})
        self.unenforced = ["cpus", "memory", "processes", "network"]
        self.weights = cached_weights()
        if data := self.data_folder():
            Path(self.paths.data).symlink_to(data)
        for name in ("bin", "tmp"):
            (self.root / name).mkdir()
        for name in ("python", "python3"):
            (self.root / "bin" / name).write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
            (self.root / "bin" / name).chmod(0o755)
        await self.lay_out(str(weights_folder()) if self.weights else None, container=None)
        # A login shell, which Inspect's bash tool starts, would forget the PATH.
        Path(self.paths.agent, ".profile").write_text(f"export PATH={shlex.quote(self.environment()['PATH'])}\n")

    def environment(self) -> dict[str, str]:
        path = [str(self.root / "bin"), str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]
        return {
            **{name: os.environ[name] for name in _PASSED_ON if name in os.environ},
            **super().environment(),
            "PATH": os.pathsep.join(path),
            "TMPDIR": str(self.root / "tmp"),
            "PYTHONUSERBASE": site.getuserbase(),
            "CUDA_VISIBLE_DEVICES": ",".join(gpu.uuid for gpu in self.lease.gpus),
            "INSPECT_SANDBOX_TOOLS_DIR": str(self.root / "tools"),
            MARK: str(self.root),
        }

    def command(self, cmd: list[str], cwd: str, env: dict[str, str], user: str | None, timeout: int | None) -> Command:
        if user is not None and not _is_us(user):
            raise SandboxUserUnsupportedError(f"The local sandbox cannot run as {user!r}.")
        if not self.root.exists():
            raise SandboxUnavailableError(f"The sandbox's folder {self.root} was removed.")
        return Command(cmd, cwd, {**self.environment(), **env})

    def teardown(self, keep: bool) -> list[str]:
        script = Path(__file__).with_name("local_teardown.py")
        return [sys.executable, "-P", str(script), str(self.root), "keep" if keep else "remove"]

    async def end_processes(self) -> None:
        finished = await process.run(Command(self.teardown(keep=True)))
        if finished.code:
            raise SandboxError(f"The agent's processes could not be ended: {finished.stderr.decode(errors='replace')}")

    async def why_dead(self) -> str | None:
        return None if self.root.exists() else f"The sandbox's folder {self.root} was removed."


def _is_us(user: str) -> bool:
    try:
        return (int(user) if user.isdecimal() else pwd.getpwnam(user).pw_uid) == os.geteuid()
    except KeyError:
        return False
