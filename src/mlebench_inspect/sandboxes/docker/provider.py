"""Our Docker provider.

Inspect's own Docker provider fixes the devices before it knows the lease, and leaves its containers
running when Inspect is killed. This one needs no Compose.

### Faults in the Docker sandbox

- A script that passes its timeout is killed with all its children, detached ones too, and is not run again.
- There is no swap. When memory runs out, the kernel kills the script first, and the step fails with that reason.
  So does the step of a script that nears the limit on processes, or fills the disk.
- If the agent locks or empties its folders, the next command unlocks them.
- If the container dies, the cause is recorded: killed, stopped, removed, out of memory, or an engine that no longer
  answers.
- After Ctrl-C, or when Inspect is killed, a watchdog process removes the container. Its GPUs stay taken until then.
  If the watchdog is killed too, the container stops itself within a second, and the next run removes it.
- A limit that the engine cannot enforce (`cpus`, `memory`, `swap` or `processes`) is recorded under `unenforced`.
"""

import json
import logging
import os
import re
import shlex
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

import anyio
from anyio.to_thread import run_sync
from inspect_ai.util import SandboxConnection, SandboxUserUnsupportedError, sandboxenv

from mlebench_inspect.errors import SandboxError
from mlebench_inspect.sandboxes import engine, images, inside, process
from mlebench_inspect.sandboxes.container import agent_ids
from mlebench_inspect.sandboxes.docker import container, init
from mlebench_inspect.sandboxes.docker.processes import INIT, end_agent_processes
from mlebench_inspect.sandboxes.hardware import (
    Capacity,
    Gpu,
    by_physical_core,
    host_capacity,
    host_gpus,
    usable_memory_gb,
)
from mlebench_inspect.sandboxes.process import Command, Finished
from mlebench_inspect.sandboxes.provider import Provider
from mlebench_inspect.sandboxes.ready_host import AgentImage, ReadyHost
from mlebench_inspect.sandboxes.reservation import Reservation, require_room
from mlebench_inspect.sandboxes.settings import SandboxSettings

_ENGINE_TIMEOUT = 300
_START_TRIES = 30
_ENGINE_TRIES = 3
# The runtime's words when it could not start a command, which is then safe to try again, unless it never will start.
_NOT_STARTED = ("OCI runtime exec failed", "runtime/cgo: pthread_create failed", "/usr/bin/timeout: fork system call")
_WILL_NEVER_START = ("chdir to cwd", "not found", "no such file", "permission denied", "no space left", "too long")
_FROM_DOCKER = ("Error", "error", "OCI runtime", "Cannot connect", "failed to", "unable to", "cannot exec")
# With memory exhausted the kernel then picks among the agent's processes, not the harness's.
_AS_AGENT = ["/bin/sh", "-c", '{ echo 500 > /proc/self/oom_score_adj; } 2> /dev/null; exec "$@"', "sh"]

logger = logging.getLogger(__name__)


@sandboxenv(name="mlebench-docker")
class DockerSandbox(Provider, name="docker"):
    harness_user = "root"
    own_cgroup = True
    own_shared_memory = True

    def __init__(self, host: ReadyHost) -> None:
        super().__init__(host)
        self.container = ""
        self._agent = agent_ids(self.data_folder())
        self._ending = anyio.Lock()

    @classmethod
    def capacity(cls) -> Capacity:
        """The engine's, which on macOS and Windows is a virtual machine."""
        try:
            facts = engine.info()
        except SandboxError:  # preflight says so; a task can be made without Docker
            return host_capacity()
        host = host_capacity()
        cores = host.cores if len(host.cores) == facts["NCPU"] else by_physical_core(range(facts["NCPU"]))
        return Capacity(facts["NCPU"], usable_memory_gb(facts["MemTotal"]), host.gpus, cores)

    @classmethod
    def choose_image(cls, image: str | None, gpus: int) -> str | None:
        if image and image not in images.OUR_IMAGES:
            folder = images.build_folder(image)
            if folder:
                return str(folder)
        return super().choose_image(image, gpus)

    @classmethod
    async def preflight(cls, settings: SandboxSettings) -> ReadyHost:
        await run_sync(engine.info)
        await require_room(cls.capacity, settings)
        if settings.network and not await run_sync(engine.has_bridge):
            raise SandboxError(
                "The network was asked for, but this Docker engine has no bridge network. "
                "Start the engine with one, or pass -T network=false."
            )
        base = settings.default_image
        image = await run_sync(images.ensure_image, settings.image or base, print, base, abandon_on_cancel=True)
        gpus = await run_sync(host_gpus)
        await _try_image(image, gpus[:1] if settings.gpus else ())
        return ReadyHost(settings, image)

    @classmethod
    async def build_agent_image(cls, host: ReadyHost, folder: Path) -> ReadyHost:
        image = await run_sync(images.ensure_image, str(folder), print, host.image.name, abandon_on_cancel=True)
        await _try_image(image, ())
        return replace(host, agent_image=AgentImage(folder, image))

    @classmethod
    async def image_packages(cls, host: ReadyHost) -> list[str] | None:
        image = host.image
        run = ["docker", "run", "--rm", "--network=none", *container.LOCKED_DOWN, "--entrypoint=python3", image.digest]
        finished = await process.run(Command([*run, "-c", inside.source("packages")]), timeout=_ENGINE_TIMEOUT)
        if finished.code != 0:  # The first sandbox says why.
            return None
        return list(json.loads(finished.stdout.splitlines()[-1])["packages"])

    @classmethod
    async def cli_cleanup(cls, id: str | None) -> None:
        if id:
            await _docker(["rm", "--force", "--volumes", "--", id], f"Cannot remove {id}")
            removed = [id]
        else:
            removed = container.remove_orphans(kept_too=True)
        for name in removed:
            print(f"Removed {name}")

    async def start(self) -> None:
        self.reservation = await Reservation.take(self.capacity, self.settings, _teardown, self.stop_finished)
        with anyio.CancelScope(shield=True):  # a container that is half made could outlive its teardown
            await self._run_container(self.reservation)
        await self.furnish(self._agent)

    async def _run_container(self, reservation: Reservation) -> None:
        for name in await run_sync(container.remove_orphans):
            logger.warning(f"Removed the container {name}, which a killed run had left behind.")
        facts = await run_sync(engine.info)
        lease = reservation.lease
        self.container = f"mlebench-{lease.name}"
        self.gpu_model = lease.gpu_model
        self.unenforced = container.unenforced_limits(facts)
        image = self.host.image
        self.image_digest = image.digest
        self.mounts = {mount.name: mount for mount in self.settings.existing_mounts()}
        options = await run_sync(container.options, self.settings, lease, facts, self.mounts.values())
        first = ["-c", f'printf %s "$0" > {init.INSTALLED_AT} && exec python3 -I -S {init.INSTALLED_AT}', INIT]
        run = ["docker", "run", f"--name={self.container}", *options, image.digest, *first]
        await _require(reservation.delaying_watchdog(run), "The container did not start")

    def _command(self, cmd: list[str], cwd: str, env: dict[str, str], user: str | None, timeout: int | None) -> Command:
        if user == "":
            raise SandboxUserUnsupportedError("The user must not be empty.")
        if timeout is not None:  # killing the client would leave the command running
            cmd = ["/usr/bin/timeout", "-k", "5s", f"{timeout}s", *cmd]
        uid, gid = self._agent
        if user in (None, "agent", str(uid)):
            user = f"{uid}:{gid}"
            cmd = [*_AS_AGENT, *cmd]
            env = {**self.environment(), **env}
        variables = [f"--env={name}={value}" for name, value in env.items()]
        return Command(["docker", "exec", "-i", f"--user={user}", f"--workdir={cwd}", *variables, self.container, *cmd])

    async def launch(
        self,
        cmd: list[str],
        stdin: bytes | IO[bytes] | None = None,
        stdout: IO[bytes] | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        limit: int = 1 << 20,
    ) -> Finished:
        command = self._command(cmd, "/", env or {}, user, timeout)
        client_timeout = timeout + 30 if timeout else timeout
        for _ in range(_START_TRIES):
            finished = await process.run(command, stdin, stdout, client_timeout, limit)
            if finished.code == 0:
                return finished
            said = _first_words(finished, stdout)
            if finished.code in (None, 137, 143, 255) or said.startswith(_FROM_DOCKER):
                await self.require_alive()
            if not said.startswith(_NOT_STARTED) or any(words in said for words in _WILL_NEVER_START):
                break
            await anyio.sleep(0.5)  # the agent has used up the processes, and init.py is about to free them
            _rewind(stdin, stdout)
        if finished.code == 137 and cmd != ["true"]:  # the engine learns of a death a moment after its execs end
            await self.launch(["true"], user="root")
        if user and said.startswith(_FROM_DOCKER) and "unable to find user" in said:
            raise SandboxUserUnsupportedError(said)
        return finished

    async def end_processes(self) -> None:
        await end_agent_processes(self, self._ending)

    async def why_dead(self) -> str | None:
        for _ in range(_ENGINE_TRIES):
            with suppress(SandboxError):
                return container.cause_of_death(await run_sync(engine.container_state, self.container))
            await anyio.sleep(2)
        return "The Docker engine no longer answers."

    async def connection(self, *, user: str | None = None) -> SandboxConnection:
        cause = await self.why_dead()
        if cause:
            raise ConnectionError(cause)
        argv = self._command(["bash", "-l"], self.paths.code, {}, user, None).argv
        return SandboxConnection(
            type="docker", command=shlex.join([*argv[:2], "-t", *argv[2:]]), container=self.container
        )


def _teardown(lease: str, keep: bool) -> list[str]:
    action = ["stop", "-t", "0"] if keep else ["rm", "--force", "--volumes"]
    return ["docker", *action, f"mlebench-{lease}"]


def _first_words(finished: Finished, stdout: IO[bytes] | None) -> str:
    """Docker writes some of its own errors to the command's standard output."""
    output = os.pread(stdout.fileno(), 500, 0) if stdout else finished.stdout[:500]
    return (finished.stderr[:500] + output).decode(errors="replace").strip()


def _rewind(stdin: bytes | IO[bytes] | None, stdout: IO[bytes] | None) -> None:
    for file in (stdin, stdout):
        if file is not None and not isinstance(file, bytes):
            os.lseek(file.fileno(), 0, os.SEEK_SET)
    if stdout:
        os.ftruncate(stdout.fileno(), 0)


async def _docker(arguments: list[str], failure: str) -> None:
    await _require(Command(["docker", *arguments]), failure)


async def _require(command: Command, failure: str) -> None:
    finished = await process.run(command, timeout=_ENGINE_TIMEOUT)
    if finished.code != 0:
        raise SandboxError(f"{failure}: {_complaint(finished)}")


def _complaint(finished: Finished) -> str:
    return finished.stderr.decode(errors="replace").strip() or f"no answer from Docker in {_ENGINE_TIMEOUT} s"


async def _try_image(image: images.Image, gpus: tuple[Gpu, ...]) -> None:
    """One clear error now, rather than one for each sample."""
    run = ["run", "--rm", "--network=none", *container.LOCKED_DOWN, "--entrypoint=/usr/bin/timeout"]
    python = ["python3", "-I", "-S", "-c", "import sys; assert sys.version_info >= (3, 8), sys.version"]
    trial = Command(["docker", *run, image.digest, "60", "bash", "-c", shlex.join(python)])
    finished = await process.run(trial, timeout=_ENGINE_TIMEOUT)
    said = _complaint(finished)
    if finished.code and re.search("no such file|not found|AssertionError", said, re.IGNORECASE):
        needs = "bash, /usr/bin/timeout and python3 (3.8 or later) on its PATH"
        raise SandboxError(f"The image {image.name} must have {needs}: {said}")
    if finished.code != 0:
        raise SandboxError(f"The Docker engine cannot start a locked-down container of {image.name}: {said}")
    if gpus:
        options = await run_sync(container.gpu_options, gpus, await run_sync(engine.info))
        await _docker(
            [*run, *options, image.digest, "60", "true"],
            "Docker cannot give a container a GPU. Install the NVIDIA Container Toolkit, or pass -T gpus=0",
        )
