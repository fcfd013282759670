"""Our chart, installed by inspect-k8s-sandbox. Its own chart needs Cilium and gVisor, and replaces a dead pod.

### An attempt's pod on Kubernetes

The pod comes from our chart, which `inspect-k8s-sandbox` installs. Unlike that package's own chart, it needs neither
Cilium's policies nor gVisor.

- The agent's container cannot bring its interfaces up again, and each attempt checks that they are down.
- With `podSecurity: baseline`, a submission that is still being written goes unnoticed until it changes.
- Requests equal limits. Shared memory is as in Docker, but no more than `memory`. `processes` is recorded as unenforced
  unless the container's own cgroup shows a limit.
- A pod whose data differs from Inspect's, by a sample of the files, is an `error`.
- While a connection is broken or the API server is away, for up to 15 minutes, scripts go on running, and none is
  started twice.
- If the pod is evicted, is deleted or runs out of memory, the attempt is an `error` with that cause. A retry takes it
  up from its last snapshot.
- The attempt is also an `error` if the image cannot be pulled for 5 minutes, or if the pod has a node but does not
  start in an hour.
"""

import asyncio
import logging
import os
import secrets
import shlex
import tempfile
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

import anyio
import yaml
from anyio.to_thread import run_sync
from inspect_ai.util import (
    SandboxConnection,
    SandboxEnvironment,
    SandboxEnvironmentConfigType,
    SandboxUserUnsupportedError,
    sandboxenv,
    warn_once,
)

from mlebench_inspect._inspect.k8s import track_helm_releases, unread_helm_version
from mlebench_inspect._inspect.trials import K8S_SANDBOX, try_internals
from mlebench_inspect.errors import SandboxError
from mlebench_inspect.sandboxes import container, images, inside
from mlebench_inspect.sandboxes.data import compare_data
from mlebench_inspect.sandboxes.docker.processes import end_agent_processes
from mlebench_inspect.sandboxes.hardware import Capacity, Gpu
from mlebench_inspect.sandboxes.k8s import api
from mlebench_inspect.sandboxes.k8s.jobs import Jobs
from mlebench_inspect.sandboxes.k8s.values import CHART, Cluster, attempt_values
from mlebench_inspect.sandboxes.process import Finished
from mlebench_inspect.sandboxes.provider import Provider
from mlebench_inspect.sandboxes.ready_host import ReadyHost
from mlebench_inspect.sandboxes.settings import PAPER_CPUS, PAPER_GPUS, PAPER_MEMORY_GB, SandboxSettings

_DEFAULTS = {
    "INSPECT_HELM_TIMEOUT": str(30 * 86400),  # an attempt may wait days for a GPU; we notice a stuck pod ourselves
    "INSPECT_MAX_POD_OPS": "1024",  # each attempt keeps two or three calls waiting, each in a thread
}
_POLL_SECONDS = 5
_HELM_SECONDS = 900  # for it to make the pod, behind the other attempts' releases
_MIN_HELM = (3, 13)

logger = logging.getLogger(__name__)


@sandboxenv(name="mlebench-k8s")
class K8sSandbox(Provider, name="k8s"):
    harness_user = "root"
    own_cgroup = True
    own_shared_memory = True

    def __init__(self, host: ReadyHost) -> None:
        super().__init__(host)
        self.pod = f"mlebench-{secrets.token_hex(6)}"
        self._agent = container.agent_ids(self.data_folder())
        self._release: dict[str, SandboxEnvironment] = {}
        self._ending = anyio.Lock()
        self._expected_by = time.monotonic() + _HELM_SECONDS

    @classmethod
    def capacity(cls) -> Capacity:
        """The paper's machine. The nodes of the moment are no guide where an autoscaler adds them."""
        return Capacity(PAPER_CPUS, PAPER_MEMORY_GB, (Gpu("", ""),) * PAPER_GPUS)

    @classmethod
    def choose_image(cls, image: str | None, gpus: int) -> str:
        if not image or images.build_folder(image):
            raise SandboxError(
                "A cluster pulls its image from a registry. Run `mlebench image build full`, tag and push the result, "
                "and pass its name as -T image=REGISTRY/NAME:TAG."
            )
        return image

    @classmethod
    async def task_init(cls, task_name: str, config: SandboxEnvironmentConfigType | None) -> None:
        if find_spec("k8s_sandbox"):  # `preflight` says that it is missing, if a pod is needed
            track_helm_releases()

    @classmethod
    def closes_network(cls) -> bool:
        return Cluster.load().pod_security == "privileged"

    @classmethod
    async def preflight(cls, settings: SandboxSettings) -> ReadyHost:
        provider = _provider()
        cluster = Cluster.load()
        try_internals(K8S_SANDBOX)
        if not await run_sync(api.read, "persistent_volume_claim", cluster.claim):
            raise SandboxError(
                f"The namespace {api.namespace()} has no volume claim {cluster.claim}. Make one, "
                "or choose another namespace with INSPECT_K8S_DEFAULT_NAMESPACE."
            )
        for mount in settings.existing_mounts():
            if mount.optional and not cluster.within_claim(mount.source):
                remedy = mount.how_to_move.format(parent=cluster.mounted_at)
                warn_once(
                    logger, f"The agent gets no {mount.title}, because {mount.source} is not on the claim. {remedy}"
                )
        for name, value in _DEFAULTS.items():
            os.environ.setdefault(name, value)
        try:
            await provider.task_init("mlebench", None)
        except ValueError as error:
            version = unread_helm_version(error)
            if not version or version < _MIN_HELM:
                raise SandboxError(f"Helm 3.13 or later is needed, and its version was not accepted: {error}") from None
        return ReadyHost(settings)

    async def start(self) -> None:
        await self._install()
        await self.furnish(self._agent)
        await self._compare_mounts()
        await self._record_machine()

    async def stop(self, keep: bool) -> None:
        if self._release and not keep:
            if not self._jobs.lost:
                self._jobs.lost = "The pod was deleted."
            # Told of an interruption, it would keep the pod, and its GPU, until the whole task ends.
            await _provider().sample_cleanup("mlebench", None, self._release, False)

    @classmethod
    async def task_cleanup(cls, task_name: str, config: SandboxEnvironmentConfigType | None, cleanup: bool) -> None:
        await super().task_cleanup(task_name, config, cleanup)
        if find_spec("k8s_sandbox"):
            await _provider().task_cleanup(task_name, None, cleanup)

    @classmethod
    async def cli_cleanup(cls, id: str | None) -> None:
        await _provider().cli_cleanup(id)

    async def _install(self) -> None:
        from k8s_sandbox import K8sSandboxEnvironmentConfig

        cluster = Cluster.load()
        for mount in self.settings.existing_mounts():
            if not mount.optional or cluster.within_claim(mount.source):
                self.mounts[mount.name] = mount
        mounts = {mount.target: cluster.require_within_claim(mount.source.resolve()) for mount in self.mounts.values()}
        with tempfile.TemporaryDirectory() as folder:
            values = Path(folder, "values.yaml")
            values.write_text(
                yaml.safe_dump(attempt_values(cluster, self.settings, self.pod, mounts)), encoding="utf-8"
            )
            config = K8sSandboxEnvironmentConfig(chart=str(CHART), values=values, restarted_container_behavior="raise")
            # A task of asyncio's, which is cancelled only once and can then uninstall what it began.
            installing = asyncio.ensure_future(_provider().sample_init("mlebench", config, {}))
            try:
                while not (await asyncio.wait([installing], timeout=_POLL_SECONDS))[0]:
                    await self._mind_the_start()
            except BaseException:
                installing.cancel()
                with anyio.CancelScope(shield=True):
                    await asyncio.wait([installing])
                raise
        self._release = installing.result()
        self._jobs = Jobs(self._release["default"], self.why_dead)

    async def _mind_the_start(self) -> None:
        try:
            pod = await run_sync(api.read, "pod", self.pod)
        except SandboxError:
            return
        if pod is None and time.monotonic() < self._expected_by:
            return
        self._expected_by = 0
        problem = api.why_it_will_not_start(pod) if pod else api.cause_of_death(pod)
        if problem:
            raise SandboxError(f"The attempt's pod did not start. {problem}")
        reason = api.why_waiting(pod) if pod else None
        if reason:
            warn_once(
                logger,
                f"Waiting for a node, which does not count against the budget. If none is large enough for "
                f"{self.settings.summary()}, pass -T cpus, -T memory and -T gpus. The scheduler says: {reason}",
            )

    async def _compare_mounts(self) -> None:
        """Kubernetes mounts an empty folder for one that the claim lacks, and our answers fit only our data."""
        for mount in self.required_mounts():
            source = mount.source.resolve()
            _, differing = await compare_data(self, source, mount.target)
            if differing:
                raise SandboxError(
                    f"The pod's data is not that of {source}: {differing} is missing, different or unreadable there. "
                    "Check claim and mountedAt in the cluster's values, and that the claim's files are readable by all."
                )

    async def _record_machine(self) -> None:
        """Records what the pod got, rather than what was asked for."""
        found = await self.ask(inside.source("machine"), "examine the pod")
        holds = found["holds"]
        if self.settings.network:
            holds["network"] = True  # there is nothing to enforce
        self.unenforced = [limit for limit, held in holds.items() if not held]
        pod = await run_sync(api.read, "pod", self.pod)
        if pod:
            self.image_digest = api.image_digest(pod)
        if "network" in self.unenforced:
            warn_once(
                logger,
                "Only a NetworkPolicy closes the pods' network, and not every cluster obeys one. "
                "The log records the network as unenforced.",
            )
        if found["dies_as_one"]:
            warn_once(
                logger,
                "On this cluster a script that runs out of memory ends its whole pod, and the attempt with an error. "
                "Set singleProcessOOMKill: true in the kubelet's configuration.",
            )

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
        if user in (None, "agent", str(self._agent[0])):
            ids = self._agent
            env = {**self.environment(), **(env or {})}
        elif user in ("root", "0"):
            ids = (0, 0)
        else:
            raise SandboxUserUnsupportedError(f"The pod has the agent and root, and cannot run as {user!r}.")
        command = {"cmd": cmd, "cwd": "/", "env": env or {}, "ids": ids}
        return await self._jobs.run(command, stdin, stdout, timeout, limit)

    async def end_processes(self) -> None:
        await end_agent_processes(self, self._ending)

    async def why_dead(self) -> str | None:
        if self._jobs.lost:
            return self._jobs.lost
        with suppress(SandboxError):  # an API server that is away says nothing of the pod
            return api.cause_of_death(await run_sync(api.read, "pod", self.pod))
        return None

    def default_polling_interval(self) -> float:
        return 2

    async def connection(self, *, user: str | None = None) -> SandboxConnection:
        uid, gid = (0, 0) if user == "root" else self._agent
        shell = ["setpriv", f"--reuid={uid}", f"--regid={gid}", "--clear-groups", "env", f"HOME={self.paths.agent}"]
        kubectl = ["kubectl", "exec", "-it", "-n", api.namespace(), self.pod, "-c", "default", "--"]
        return SandboxConnection(type="k8s", command=shlex.join([*kubectl, *shell, "bash", "-l"]))


def _provider() -> Any:
    try:
        from k8s_sandbox import K8sSandboxEnvironment
    except ImportError:
        raise SandboxError("-T sandbox=k8s needs an extra. In the project's folder: pip install '.[k8s]'") from None
    return K8sSandboxEnvironment
