"""Real sandboxes without an eval around them. A new backend joins the shared tests through these two lists."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import anyio
import pytest
from inspect_ai.util import (
    OutputLimitExceededError,
    SandboxEnvironment,
    SandboxEnvironmentLimits,
    SandboxEnvironmentSpec,
    sandboxenv,
)
from inspect_ai.util import subprocess as inspect_subprocess
from inspect_ai.util._sandbox.lifecycle import sandbox_lifecycle_scope
from inspect_ai.util._sandbox.registry import registry_find_sandboxenv

from mlebench_inspect.sandboxes.choice import prepare_host, sandbox_metadata
from mlebench_inspect.sandboxes.order import order_sandbox
from mlebench_inspect.sandboxes.settings import PROVIDERS, SandboxSettings
from mlebench_inspect.sandboxes.workspace import Workspace

ISOLATED_BACKENDS = [pytest.param("docker", marks=pytest.mark.docker)]
ALL_BACKENDS = [*ISOLATED_BACKENDS, "local"]

# `make test-cluster` sets one up, and names it here.
CLUSTER_BACKEND = os.environ.get("TEST_SANDBOX")
CLUSTER_ARGUMENTS = {"image": os.environ["TEST_IMAGE"], "gpus": 0} if CLUSTER_BACKEND == "k8s" else {}
if CLUSTER_BACKEND:
    ISOLATED_BACKENDS = ALL_BACKENDS = [CLUSTER_BACKEND]


def needs_backend(name):
    return [pytest.mark.heavy, pytest.mark.skipif(name != CLUSTER_BACKEND, reason="run by `make test-cluster`")]


OTHER_PROVIDERS = (
    []
    if CLUSTER_BACKEND
    else [
        pytest.param("compose", marks=[pytest.mark.docker, pytest.mark.heavy]),
        pytest.param("inspect-local", marks=pytest.mark.heavy),
        pytest.param("bare", marks=pytest.mark.heavy),
    ]
)
COMPOSE_FILE = str(Path(__file__).parents[2] / "sandboxes/compose.yaml")
OTHER_SPECS = {"compose": ("docker", COMPOSE_FILE), "inspect-local": ("local", None), "bare": ("bare", None)}


@sandboxenv(name="bare")
class BareSandbox(SandboxEnvironment):
    """Nothing but Inspect's abstract methods, each 200 ms away, on a temporary folder of this machine."""

    latency = 0.2

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp())

    @classmethod
    async def sample_init(cls, task_name, config, metadata):
        return {"default": cls()}

    @classmethod
    async def sample_cleanup(cls, task_name, config, environments, interrupted):
        shutil.rmtree(environments["default"].folder)  # fails if it is called twice

    async def exec(self, cmd, input=None, cwd=None, env=None, user=None, timeout=None, timeout_retry=True):
        await anyio.sleep(self.latency)
        if user:
            raise NotImplementedError("no users")
        return await inspect_subprocess(
            cmd,
            input=input,
            cwd=self.folder / (cwd or ""),
            env=env or {},
            timeout=timeout,
            concurrency=False,
            output_limit=SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE,
        )

    async def write_file(self, file, contents):
        await anyio.sleep(self.latency)
        (self.folder / file).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / file).write_bytes(contents.encode() if isinstance(contents, str) else contents)

    async def read_file(self, file, text=True):
        await anyio.sleep(self.latency)
        if (self.folder / file).stat().st_size > SandboxEnvironmentLimits.MAX_READ_FILE_SIZE:
            raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None)
        return (self.folder / file).read_text() if text else (self.folder / file).read_bytes()


@asynccontextmanager
async def open_workspace(sandbox, data=None, **arguments):
    """`sandbox` is one of our providers, a key of `OTHER_SPECS`, or another provider's name and configuration."""
    arguments = {"cpus": 1, "memory": 1, **CLUSTER_ARGUMENTS, **arguments}
    other = sandbox if isinstance(sandbox, tuple) else OTHER_SPECS.get(sandbox)
    settings = SandboxSettings.from_arguments("docker" if other else sandbox, **arguments)
    metadata = sandbox_metadata(settings, data) if other else {}
    settings = settings.overridden_by(other and SandboxEnvironmentSpec(*other))
    provider, config = registry_find_sandboxenv(other[0]) if other else PROVIDERS[sandbox], settings.spec(data).config
    with sandbox_lifecycle_scope():
        if other is None or other[0] != "docker":  # Inspect's Docker provider would need the run's environment
            await provider.task_init("test", config)
        async with AsyncExitStack() as cleanups:  # As in Inspect, the task is cleaned up after a failed start too.
            cleanups.push_async_callback(provider.task_cleanup, "test", config, True)
            order_sandbox(await prepare_host(settings))
            environments = await provider.sample_init("test", config, metadata)
            cleanups.push_async_callback(provider.sample_cleanup, "test", config, environments, False)
            workspace = Workspace(environments["default"])
            try:
                if other:
                    await workspace.check(metadata)
                yield workspace
            finally:
                if other and workspace.env.ready:
                    await workspace.end_processes()


async def reach_own_name(workspace):
    """Does what torchrun does first: listens on the machine's name, and connects to it."""
    code = (
        "import socket; server = socket.create_server((socket.gethostname(), 0)); "
        "socket.create_connection((socket.getfqdn(), server.getsockname()[1]), 10)"
    )
    await shell(workspace, f"python -c '{code}'")


async def shell(workspace, script):
    """The output of a script of the agent's, which must succeed."""
    result = await workspace.env.exec(["bash", "--login", "-c", script], timeout=120)
    assert result.success, result
    return result.stdout.strip()


def docker(*arguments):
    return subprocess.run(["docker", *arguments], capture_output=True, text=True, check=True).stdout.strip()


def container_status(name):
    """Such as `running` or `exited`; empty if there is no such container."""
    return docker("ps", "--all", "--filter", f"name=^{name}$", "--format", "{{.State}}")


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result
