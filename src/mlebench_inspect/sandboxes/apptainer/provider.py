"""One `apptainer exec` for each attempt, whose first process is `init.py`.

An Apptainer instance would not serve: the agent can end it with one signal, and it outlives a killed Inspect.

### Inside an Apptainer sandbox

- The agent has your user id and no capabilities, and the image is read-only. Your home, your environment, the site's
  bind paths and `APPTAINER_BIND` stay out.
- The closed network is a namespace with only a loopback.
- The container ends with Inspect, even after `kill -9`. There is no shell into a running attempt.
- A script that runs out of memory is reported as exit code 137, with no cause.
- `cpus` and `memory` hold when the attempt has a whole job, and the job's cgroup has that limit. Memory then defaults
  to 90% of the job's. Outside Slurm, these two and `processes` hold if systemd delegates that cgroup v2 controller to
  you.
- `gpus` holds when the job can see no other GPU. Otherwise `--nv` brings in every device, and only
  `CUDA_VISIBLE_DEVICES` names the leased one.
"""

import fcntl
import json
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

import anyio
import psutil
from anyio.to_thread import run_sync
from inspect_ai.util import ExecResult, SandboxUnavailableError, SandboxUserUnsupportedError, sandboxenv

from mlebench_inspect.errors import SandboxError
from mlebench_inspect.sandboxes import container, hardware, images, inside, process
from mlebench_inspect.sandboxes.apptainer import client, limits, sif
from mlebench_inspect.sandboxes.apptainer.program import CONTAINED, apptainer, bare_environment
from mlebench_inspect.sandboxes.leases import Lease
from mlebench_inspect.sandboxes.process import Command, Finished
from mlebench_inspect.sandboxes.provider import Provider
from mlebench_inspect.sandboxes.ready_host import AgentImage, ReadyHost
from mlebench_inspect.sandboxes.reservation import Reservation, require_room
from mlebench_inspect.sandboxes.settings import SandboxSettings

_START_TIMEOUT = 600  # without squashfuse, Apptainer unpacks the whole image first
_END_TIMEOUT = 60
_TEARDOWN = 'flock -w 60 "$0/log" true; [ "$1" = keep ] || { chmod -R u+rwx "$0"; rm -rf "$0"; }'
# A login shell, which Inspect's bash tool starts, would forget the image's PATH.
_KEEP_PATH = 'printf \'\\nexport PATH="%s:$HOME/.local/bin"\\n\' "$PATH" >> "$HOME/.profile"'


@sandboxenv(name="mlebench-apptainer")
class ApptainerSandbox(Provider, name="apptainer"):
    own_shared_memory = True  # --containall gives it a /dev of its own
    root: Path
    _lease: Lease

    def __init__(self, host: ReadyHost) -> None:
        super().__init__(host)
        self._socket, self._its_end = socket.socketpair()
        self._apptainer: subprocess.Popen | None = None
        self._helpers: list[psutil.Process] = []

    @classmethod
    def capacity(cls) -> hardware.Capacity:
        return limits.job_capacity()

    @classmethod
    def choose_image(cls, image: str | None, gpus: int) -> str | None:
        if image and image not in images.OUR_IMAGES and (sif.is_sif(image) or images.build_folder(image)):
            return str(Path(image).expanduser().absolute())
        return super().choose_image(image, gpus)

    @classmethod
    async def preflight(cls, settings: SandboxSettings) -> ReadyHost:
        await require_room(cls.capacity, settings)
        _reject_root()
        apptainer()
        base = settings.default_image
        image = await run_sync(sif.ensure_sif, settings.image or base, print, base, abandon_on_cancel=True)
        path = await _runnable(image)
        trial = ["python3", "-I", "-S", "-c", "import ctypes, sys; assert sys.version_info >= (3, 8), sys.version"]
        problem = await _problem([*_network_options(settings), path, "bash", "-c", '"$@"', "bash", *trial])
        if problem:
            raise SandboxError(
                f"Apptainer cannot run {image.name}. The host must allow user namespaces or have a setuid Apptainer, "
                f"and the image must have bash and python3 (3.8 or later). It said:\n{problem}"
            )
        wanted = limits.cgroup_options(settings).items()
        granted = {limit: options for limit, options in wanted if not await _problem([*options, path, "true"])}
        return ReadyHost(settings, image, limit_options=granted, image_paths={image: path})

    @classmethod
    def prepare_shared(cls, settings: SandboxSettings, dockerfile: Path | None) -> None:
        image = sif.require_sif(settings.image or settings.default_image, settings.default_image)
        _reject_root()
        if dockerfile:
            sif.ensure_sif(str(dockerfile), print, str(image))

    @classmethod
    async def build_agent_image(cls, host: ReadyHost, folder: Path) -> ReadyHost:
        image = await run_sync(sif.ensure_sif, str(folder), print, host.image.name, abandon_on_cancel=True)
        paths = host.image_paths | {image: await _runnable(image)}
        return replace(host, agent_image=AgentImage(folder, image), image_paths=paths)

    async def start(self) -> None:
        self.reservation = await Reservation.take(self.capacity, self.settings, _teardown, self.stop_finished)
        self._lease = self.reservation.lease
        self.root = _root(self._lease.name)
        self.gpu_model = self._lease.gpu_model
        with anyio.CancelScope(shield=True):  # a container that is half made could outlive its teardown
            await self._run_container()
        await self.furnish()

    async def _run_container(self) -> None:
        image = self.host.image
        granted = self.host.limit_options
        self.image_digest = image.digest
        self.mounts = {mount.name: mount for mount in self.settings.existing_mounts()}
        path = self.host.image_paths[image]
        held = {*granted, *limits.held_by_job(self.settings)}
        self.unenforced = [limit for limit in ("cpus", "memory", "processes") if limit not in held]
        whole_cards = [gpu for gpu in self._lease.gpus if not gpu.card]
        if self._lease.gpus and await run_sync(hardware.count_gpu_devices) > len(whole_cards):
            self.unenforced.append("gpus")  # --nv brings in every device, and only a variable says which to use
        options = [*self._mount_options(), *_network_options(self.settings)]
        if self._lease.gpus:
            options.append("--nv")
        options += [option for each in granted.values() for option in each]

        copy_home = ["sh", "-c", '[ ! -d "$0" ] || cp -R "$0/." /mnt', self.paths.agent]
        problem = await _problem([_bind(self._outside(self.paths.agent), "/mnt"), path, *copy_home])
        if problem:
            raise SandboxError(f"The image's {self.paths.agent} could not be copied: {problem}")
        first = [self.python, "-I", "-S", "-c", inside.source("init", __file__)]
        run = [apptainer(), "--quiet", "exec", *CONTAINED, "--hostname=sandbox", *options, path, *first]
        with self._its_end, (self.root / "log").open("wb") as log:
            fcntl.flock(log, fcntl.LOCK_EX)  # it lasts while any of Apptainer does, and the teardown waits for it
            self._apptainer = subprocess.Popen(
                self._lease.pinned(run),
                stdin=self._its_end.fileno(),
                stdout=log,
                stderr=log,
                cwd="/",
                env=bare_environment(),
                start_new_session=True,
            )
        await self.exec(["sh", "-c", _KEEP_PATH], cwd="/", timeout=_START_TIMEOUT)
        self._helpers = psutil.Process(self._apptainer.pid).children()

    def _outside(self, path: str) -> Path:
        return self.root / Path(path).name

    def _mount_options(self) -> list[str]:
        """Makes the host's side of each. The image itself stays read-only."""
        paths = self.paths
        self.root.mkdir(mode=0o700)
        for folder in (*paths.writable, paths.data):
            self._outside(folder).mkdir()
        texts = {paths.instructions: "", paths.validator: "", "/etc/hosts": "127.0.0.1 localhost sandbox\n"}
        for file, text in texts.items():
            self._outside(file).write_text(text)
        read_only = {file: self._outside(file) for file in texts}
        read_only[paths.data] = self._outside(paths.data)  # an empty folder, unless a mount takes its place
        for mount in self.mounts.values():
            read_only[mount.target] = mount.source
        writable = [folder for folder in (*paths.writable, "/home/submission") if folder != paths.agent]
        return [
            f"--home={self._outside(paths.agent)}:{paths.agent}",
            f"--workdir={self.root}",  # for /tmp and /var/tmp, which would otherwise hold 64 MiB
            *(_bind(self._outside(folder), folder) for folder in writable),
            *(container.read_only_mount(source, target) for target, source in read_only.items()),
        ]

    async def install(self, path: str, text: str, mode: int) -> ExecResult[str]:
        if path not in (self.paths.instructions, self.paths.validator):
            return await super().install(path, text, mode)
        self._outside(path).write_text(text, encoding="utf-8")  # in place: the mount would not follow a rename
        self._outside(path).chmod(mode)
        return ExecResult(True, 0, "", "")

    def environment(self) -> dict[str, str]:
        return {**super().environment(), "CUDA_VISIBLE_DEVICES": ",".join(gpu.uuid for gpu in self._lease.gpus)}

    def _ask(self, *request: str) -> Command:
        descriptor = self._socket.fileno()
        if descriptor < 0:
            raise SandboxUnavailableError("The sandbox was closed.")
        argv = [sys.executable, "-I", "-S", client.__file__, str(descriptor), *request]
        return Command(argv, "/", pass_fds=(descriptor,))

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
        if user not in (None, "agent", str(os.geteuid())):
            raise SandboxUserUnsupportedError(f"The Apptainer sandbox has one user, and cannot run as {user!r}.")
        command = self._ask("/", json.dumps({**self.environment(), **(env or {})}), *cmd)
        finished = await process.run(command, stdin, stdout, timeout, limit)
        await self._require_answer(finished)
        return finished

    async def end_processes(self) -> None:
        finished = await process.run(self._ask(), timeout=_END_TIMEOUT)
        await self._require_answer(finished)
        if finished.code != 0:
            raise SandboxError("Some of the agent's processes are stuck in the kernel and will not end.")

    async def _require_answer(self, finished: Finished) -> None:
        if finished.code == client.NO_ANSWER and self._apptainer:
            with suppress(subprocess.TimeoutExpired):  # Apptainer ends a moment after its container
                await run_sync(self._apptainer.wait, 5)
            await self.require_alive()

    async def why_dead(self) -> str | None:
        code = self._apptainer.poll() if self._apptainer else None
        if code is None:
            return None
        if code < 0:  # a signal, which a shell would report so
            code = 128 - code
        said = ""
        with suppress(OSError):
            said = (self.root / "log").read_bytes()[-1000:].decode(errors="replace")
        return f"The Apptainer container ended (exit code {code}). {said}".strip()

    async def stop(self, keep: bool) -> None:
        self._socket.close()
        self._its_end.close()
        if self._apptainer:
            with suppress(subprocess.TimeoutExpired):
                await run_sync(self._apptainer.wait, _END_TIMEOUT)
        for helper in self._helpers:  # an Apptainer that was killed leaves the one that serves its image
            with suppress(psutil.Error):
                helper.kill()
        await super().stop(keep)


def _reject_root() -> None:
    if os.geteuid() == 0:
        raise SandboxError("Apptainer runs the agent as the user who starts it. Start as anyone but root.")


def _root(lease: str) -> Path:
    return Path(tempfile.gettempdir()).resolve() / f"workspace-{lease}"


def _teardown(lease: str, keep: bool) -> list[str]:
    """The container needs no ending: it goes when its socket closes, as it does when Inspect dies."""
    return ["sh", "-c", _TEARDOWN, str(_root(lease)), "keep" if keep else "remove"]


def _bind(source: Path, target: str) -> str:
    return container.read_only_mount(source, target).removesuffix(",readonly")


def _network_options(settings: SandboxSettings) -> list[str]:
    return [] if settings.network else ["--net", "--network=none"]


async def _runnable(image: images.Image) -> str:
    """Without setuid, Apptainer mounts a SIF file through FUSE, which some hosts keep from their users."""
    problem = await _problem([image.name, "true"])
    if problem and "squashfuse" in problem:
        return str(await run_sync(sif.unpacked, image, print, abandon_on_cancel=True))
    return image.name


async def _problem(arguments: list[str]) -> str | None:
    """Runs one command in a container of its own, and says what went wrong."""
    command = Command([apptainer(), "--quiet", "exec", *CONTAINED, *arguments], "/", bare_environment())
    finished = await process.run(command, timeout=_START_TIMEOUT)
    if finished.code == 0:
        return None
    return finished.stderr.decode(errors="replace").strip()[-1000:] or f"exit code {finished.code}"
