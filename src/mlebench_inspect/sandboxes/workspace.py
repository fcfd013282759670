"""The current attempt's sandbox, as the task and the solvers use it."""

import hashlib
import json
import logging
import secrets
import shlex
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import anyio
from inspect_ai.util import ExecResult, SandboxEnvironment, SandboxUnavailableError, sandbox, warn_once

from mlebench_inspect.errors import SandboxDiskFullError, SandboxError
from mlebench_inspect.sandboxes import inside
from mlebench_inspect.sandboxes.base import SETUP_TIMEOUT, Sandbox, require
from mlebench_inspect.sandboxes.images import recorded_name
from mlebench_inspect.sandboxes.paths import Paths
from mlebench_inspect.sandboxes.plain.environment import PlainSandbox
from mlebench_inspect.sandboxes.plain.setup import set_up
from mlebench_inspect.sandboxes.results import CommandResult, Copied, Facts, FileState, Skipped
from mlebench_inspect.sandboxes.settings import SandboxSettings
from mlebench_inspect.sandboxes.weights import loadable

GPU_CHECK_SECONDS = 300
MAX_FILE_BYTES = 2 << 30
"""A file that is copied out of a sandbox, such as a submission."""
MAX_OUTPUT_BYTES = 1 << 20  # as JSON it can be six times that, and must fit in the output of one exec
"""The output that is kept of one script in a sandbox: its start and its end."""
_NEARLY_FULL_KB = 1024
_RUNNER_GRACE_SECONDS = 90

logger = logging.getLogger(__name__)


def workspace() -> "Workspace":
    """The sandbox of the sample that is running, for use in a solver.

    ```python
    box = workspace()
    await box.env.write_file("train.py", code)
    run = await box.run(["python", "train.py"], timeout=3600)
    print(run.success, run.problem, run.output)
    ```

    Inspect's `sandbox()` works too, but its `exec` leaves background processes running, where `run` ends them.
    """
    return Workspace(sandbox().as_type(SandboxEnvironment))  # type: ignore[type-abstract]


class Workspace:
    """Any of Inspect's sandboxes, furnished for an attempt.

    Every method raises Inspect's `SandboxUnavailableError`, with the cause, once the sandbox has died.

    Args:
        env: The sandbox. Unless its provider is one of ours, `check` must be called before anything else.
    """

    def __init__(self, env: SandboxEnvironment) -> None:
        self.env = env if isinstance(env, Sandbox) else PlainSandbox.around(env)
        """The same as Inspect's `sandbox()`, except that it leaves no events in the transcript."""

    @property
    def paths(self) -> Paths:
        """Where things are, as the agent sees them. They differ between sandboxes."""
        return self.env.paths

    @property
    def settings(self) -> SandboxSettings:
        return self.env.settings

    async def facts(self) -> Facts:
        """The machine and the software that the agent really has."""
        env = self.env
        settings = self.settings
        if env.software is None:
            result = await env.exec(["python3", "-"], inside.source("packages"), cwd="/", timeout=SETUP_TIMEOUT)
            env.software = json.loads(require(result, "list the sandbox's packages").stdout.splitlines()[-1])
        image_digest = env.image_digest
        if not image_digest and settings.isolated:
            image_digest = _digest(env.software)
        return Facts(
            cpus=settings.cpus,
            memory_gb=settings.memory_gb,
            gpus=settings.gpus,
            gpu_model=env.gpu_model,
            unenforced=env.unenforced,
            network=settings.network,
            image=env.agent_image.image.name if env.agent_image else recorded_name(settings.image),
            image_digest=image_digest,
            weights=loadable(env.weights, env.software["packages"]),
            **env.software,
        )

    async def check(self, metadata: Mapping[str, Any] | None = None) -> Facts:
        """The facts, or a `SandboxError` if the agent would not get what was asked for.

        Args:
            metadata: The sample's, which names its folders on the host. A sandbox that is not one of ours gets
                them first.
        """
        if isinstance(self.env, PlainSandbox) and not self.env.ready:
            await set_up(self.env, metadata or {})
        facts = await self.facts()
        if self.settings.gpus:
            await self._check_gpus("torch" in facts.packages)
        await self._check_mounts()
        return await self.facts()

    async def lost_gpu(self) -> str | None:
        """Why the sandbox no longer has the GPUs that it was given; `None` while it has, or if that cannot be told."""
        env = self.env
        if self.settings.gpus and not env.gpu_loss:
            with suppress(SandboxError, SandboxUnavailableError, OSError):  # the agent may have left no process free
                for pause in (0, 2):  # twice, since a script that is being killed can hold the driver up
                    await anyio.sleep(pause)
                    found = await self._count_gpus()
                    if found["count"] >= self.settings.gpus or found.get("starved"):
                        return None
                env.gpu_loss = (
                    f"The sandbox lost its GPU: {found['detail']}. A retry resumes the attempt in a new sandbox. "
                    "docs/sandboxes.md gives the usual causes, such as `systemctl daemon-reload`."
                )
        return env.gpu_loss

    async def watch_gpus(self) -> str:
        """Returns, with the cause, only if a GPU is lost."""
        while True:
            await anyio.sleep(GPU_CHECK_SECONDS)
            cause = await self.lost_gpu()
            if cause:
                return cause

    async def install(self, path: str, text: str, executable: bool = False) -> None:
        """Writes a file that the agent can read and, if the sandbox isolates, cannot change.

        Args:
            path: Its absolute path in the sandbox.
            text: Its content.
            executable: Whether the agent can run it.
        """
        require(await self.env.install(path, text, 0o755 if executable else 0o644), f"write {path}")

    async def run(
        self,
        cmd: list[str],
        timeout: float | None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        output_limit: int = 100_000,
        copy: tuple[str, int] | None = None,
    ) -> CommandResult:
        """Runs the agent's script once. Nothing that it started outlives it, a timeout or a cancellation.

        If it fails, the files that it left in /dev/shm are removed.

        Args:
            cmd: The program and its arguments.
            timeout: Seconds, or `None` for no limit.
            cwd: The working folder, by default the code folder. It is made if it is missing.
            env: More environment variables.
            output_limit: Bytes of output to keep, half from the start and half from the end; 1 MiB at most.
            copy: A new file of the sandbox and a number of bytes. Longer output is also written to that file, up to
                100 MB. The oldest `.log` files in its folder are removed once they hold 400 MB.

        Returns:
            Its `success`, `exit_code`, `output` and `seconds`, and as `problem` the limit that it ran into, if any.

        Raises:
            SandboxError: If the script failed and the sandbox has lost a GPU, which is not the agent's failure.
        """
        token = secrets.token_hex(8)
        started = time.monotonic()
        note = f"{self.paths.scratch}/.scripts/{token}" if self.env.own_shared_memory else None
        arguments = {
            "cmd": cmd,
            "cwd": self.paths.resolve(cwd or "."),
            "timeout": timeout,
            "output_limit": max(2, min(output_limit, MAX_OUTPUT_BYTES)),
            "own_cgroup": self.env.own_cgroup,
            "note": note,
            "token": token,
            "copy": copy,
        }
        patience = None if timeout is None else max(0, timeout) + _RUNNER_GRACE_SECONDS
        result = None
        try:
            with anyio.move_on_after(patience):
                variables = {"PYTHONUNBUFFERED": "1", **(env or {})}  # or a killed script's output is lost
                runner = inside.command(self.env.python, arguments)
                result = await self.env.run_once(runner, inside.source("runner"), variables)
        except anyio.get_cancelled_exc_class():
            await self._cancel(token)
            raise
        if result and result.returncode <= 128:
            require(result, "run the script")
            outcome = json.loads(result.stdout.splitlines()[-1])
        else:  # the script killed or froze the runner, so nothing tracks its children any more
            await self.end_processes()
            said = (result.stderr + result.stdout)[-2000:] if result else ""
            outcome = {
                "exit_code": result.returncode if result else 137,
                "output": f"{said}The script ended the process that supervised it, and its output is lost.",
                "seconds": time.monotonic() - started,
                "timed_out": result is None,
            }
            if note:
                outcome["output"] += await self._free_shared_memory(note)
        if outcome["exit_code"] == 0:
            return CommandResult(**outcome)
        cause = await self.lost_gpu()
        if cause:
            raise SandboxError(cause)
        return CommandResult(**outcome, disk_full=await self.disk_full())

    async def stat(self, path: str) -> FileState | None:
        """The state of a file, or `None` if nothing is there.

        Args:
            path: The file in the sandbox. A relative path starts at the code folder.
        """
        cmd = self._files("look", path)
        result = await self.env.exec(cmd, inside.source("files"), cwd="/", user=self.env.reader)
        return _state(_verdict(result, path))

    async def copy_out(self, path: str, destination: Path, max_bytes: int = MAX_FILE_BYTES) -> Copied:
        """Copies a regular file to the host.

        A link, a pipe or a file under a linked folder is rejected. A copy during which the file was written in place
        is thrown away. A file that is replaced by a rename meanwhile counts as the version that was opened.

        Args:
            path: The file in the sandbox. A relative path starts at the code folder.
            destination: The file on the host. It is written only if the status is `copied`.
            max_bytes: The size above which the file is rejected.
        """
        partial = _partial(destination)
        try:
            cmd = self._files("copy", path, max_bytes=max_bytes)
            verdict = _verdict(await self.env.exec_to_file(cmd, inside.source("files"), partial), path)
            state = _state(verdict)
            if state is None:
                return Copied("missing", f"There is no file at {path}.")
            if state.problem:
                return Copied("refused", state.problem, state)
            if verdict["changed"]:
                return Copied("changing", f"{path} changed while it was being read.", state)
            if partial.stat().st_size != state.size:
                raise SandboxDiskFullError(f"Only part of {path} reached {destination.parent}. Is that disk full?")
            partial.replace(destination)
            return Copied("copied", state=state)
        finally:
            partial.unlink(missing_ok=True)

    async def copy_in(self, source: Path, path: str) -> None:
        """Puts a host's file of any size in the sandbox, whole or not at all, as the agent's.

        Args:
            source: The file on the host.
            path: Its place in the sandbox. A relative path starts at the code folder.
        """
        await self._restore("write", source, path, size=source.stat().st_size)

    async def pack(
        self, folder: str, destination: Path, max_bytes: int = 50_000_000, max_file_bytes: int = 5_000_000
    ) -> list[str]:
        """Copies a folder's regular files and empty folders to a tar on the host. The same files give the same bytes.

        Args:
            folder: The folder in the sandbox.
            destination: The tar to write on the host.
            max_bytes: The most that the files may hold between them.
            max_file_bytes: The most that one file may hold.

        Returns:
            The names of up to 100 files that were left out: links, pipes, and whatever is over the limits.
        """
        limits = {"max_bytes": max_bytes, "max_file_bytes": max_file_bytes, "max_files": 5000}
        return sorted((await self._pack(folder, destination, code_only=False, **limits)).names)

    async def pack_code(
        self,
        folder: str,
        destination: Path,
        max_bytes: int = 20_000_000,
        max_file_bytes: int = 2_000_000,
        max_files: int = 1000,
    ) -> Skipped:
        """Like `pack`, but for source files and then other text. Tables and binary files are never wanted.

        Args:
            folder: The folder in the sandbox. Virtual environments and caches in it are passed over.
            destination: The tar to write on the host.
            max_bytes: The most that the files may hold between them.
            max_file_bytes: The most that one file may hold.
            max_files: The most files to take.
        """
        limits = {"max_bytes": max_bytes, "max_file_bytes": max_file_bytes, "max_files": max_files}
        return await self._pack(folder, destination, code_only=True, **limits)

    async def unpack(self, archive: Path, folder: str) -> None:
        """Puts back what `pack` made, replacing whatever is in the way and leaving other files alone.

        Args:
            archive: The tar on the host.
            folder: The folder in the sandbox to fill.
        """
        await self._restore("unpack", archive, folder)

    async def release(self, keep: bool = False) -> None:
        """Frees the hardware for other attempts, ahead of Inspect's own cleanup. It can be repeated.

        Args:
            keep: Leave the sandbox usable, and give up only its lease. Otherwise the sandbox is removed.
        """
        await self.env.release(keep)

    async def end_processes(self) -> None:
        """Returns once nothing that the agent started can write any more."""
        await self.env.end_processes()

    async def why_dead(self) -> str | None:
        """`None` while the sandbox is alive."""
        return await self.env.why_dead()

    async def disk_full(self) -> bool:
        result = await self.env.exec(["df", "-Pk", self.paths.code, self.paths.submission_dir], cwd="/")
        rows = [line.split() for line in result.stdout.splitlines()[1:]]
        return any(len(row) > 3 and row[3].isdigit() and int(row[3]) < _NEARLY_FULL_KB for row in rows)

    async def _pack(self, folder: str, destination: Path, **options: int) -> Skipped:
        partial = _partial(destination)
        try:
            cmd = self._files("pack", folder, **options)
            verdict = _verdict(await self.env.exec_to_file(cmd, inside.source("files"), partial), folder)
            if "count" not in verdict:  # no folder there
                partial.write_bytes(bytes(10240))  # an empty tar
            partial.replace(destination)
            if "refused" in verdict:
                return Skipped(1, ("./",))
            return Skipped(verdict.get("count", 0), tuple(verdict.get("names", ())))
        finally:
            partial.unlink(missing_ok=True)

    async def _restore(self, action: str, source: Path, path: str, **options: int) -> None:
        arguments = {"action": action, "path": self.paths.resolve(path), "ours": self.paths.writable, **options}
        cmd = inside.inline(self.env.python, "restore", arguments)
        require(await self.env.exec_from_file(cmd, source), f"write {path}")

    def _files(self, action: str, path: str, **limits: int) -> list[str]:
        return inside.command(self.env.python, {"action": action, "path": self.paths.resolve(path), **limits})

    async def _check_mounts(self) -> None:
        program = inside.source("data_sample")
        for mount in self.env.required_mounts():
            found = await self.env.ask(program, "read the data", check="access", folder=mount.target)
            if found["unreadable"]:
                raise SandboxError(
                    f"The sandbox's user cannot read {found['unreadable']}. Links must stay inside the {mount.title}, "
                    f"and its files must be readable: chmod -R a+rX {shlex.quote(str(mount.source))}"
                )

    async def _count_gpus(self) -> dict[str, Any]:
        named = self.env.gpu_model is None
        return await self.env.ask(inside.source("gpus"), "count the GPUs", check="count", named=named)

    async def _check_gpus(self, has_torch: bool) -> None:
        found = await self._count_gpus()
        gpus = self.settings.gpus
        if found["count"] != gpus:
            raise SandboxError(
                f"GPUs asked for: {gpus}. In the sandbox {found['detail']}. "
                "Check the NVIDIA driver and Container Toolkit, or pass -T gpus=0."
            )
        self.env.gpu_model = self.env.gpu_model or found["model"]
        if not has_torch:
            return
        cmd = ["python3", "-", json.dumps({"check": "compute", "gpus": gpus})]
        result = await self.env.exec(cmd, inside.source("gpus"), cwd="/", timeout=SETUP_TIMEOUT)
        found = json.loads(require(result, "run PyTorch on the GPU").stdout.splitlines()[-1])
        if "problem" in found:
            raise SandboxError(
                f"The sandbox's PyTorch cannot compute on its GPU: {found['problem']}. Use an image whose PyTorch "
                "supports this card and this driver (docs/sandboxes.md), or pass -T gpus=0."
            )
        if "cpu_only" in found:
            warn_once(logger, f"The sandbox has a GPU, but its PyTorch {found['cpu_only']} was built without CUDA.")

    async def _free_shared_memory(self, note: str) -> str:
        """Does it for a runner that was killed, and returns what the agent is told."""
        with suppress(SandboxError, TimeoutError):  # there may be too little memory left even for this
            return await self.env.ask(inside.source("runner"), "free the shared memory", recover=note)
        return ""

    async def _cancel(self, token: str) -> None:
        with anyio.move_on_after(45, shield=True), suppress(SandboxUnavailableError):
            cmd = inside.command(self.env.python, {"cancel": token})
            await self.env.exec(cmd, inside.source("runner"), cwd="/", user=self.env.reader)


def _partial(destination: Path) -> Path:
    destination.parent.mkdir(parents=True, exist_ok=True)
    return destination.with_name(f".{secrets.token_hex(6)}.{destination.name}")


def _digest(software: dict[str, Any]) -> str:
    """Stands for an image that its provider does not name, so that runs on unlike ones are not pooled."""
    return f"packages:{hashlib.sha256(json.dumps(software, sort_keys=True).encode()).hexdigest()}"


def _verdict(result: ExecResult[str], path: str) -> dict[str, Any]:
    require(result, f"read {path}")
    return json.loads(result.stderr.splitlines()[-1])


def _state(verdict: dict[str, Any]) -> FileState | None:
    if "missing" in verdict:
        return None
    if "refused" in verdict:
        return FileState(problem=verdict["refused"])
    return FileState(**verdict["state"])
