"""A sandbox provider of your own. This one gives each attempt a container through the `docker` command."""

import base64

from inspect_ai import eval
from inspect_ai.util import SandboxEnvironment, sandboxenv, subprocess

from mlebench_inspect import baseline, practice


@sandboxenv(name="mine")
class MySandbox(SandboxEnvironment):
    def __init__(self, container):
        super().__init__()
        self.container = container

    @classmethod
    async def sample_init(cls, task_name, config, metadata):
        started = await subprocess(["docker", "run", "-d", "--init", "--network=none", config, "sleep", "infinity"])
        return {"default": cls(started.stdout.strip())}

    @classmethod
    async def sample_cleanup(cls, task_name, config, environments, interrupted):
        await subprocess(["docker", "rm", "-f", environments["default"].container])

    async def exec(self, cmd, input=None, cwd=None, env=None, user=None, timeout=None, timeout_retry=True):
        options = [f"--workdir={cwd or '/'}", f"--user={user or 1000}", *(f"-e{k}={v}" for k, v in (env or {}).items())]
        command = ["docker", "exec", "-i", *options, self.container, *cmd]
        return await subprocess(command, input=input, timeout=timeout, concurrency=False)

    async def write_file(self, file, contents):
        result = await self.exec(["sh", "-c", 'mkdir -p "$(dirname "$0")" && cat > "$0"', file], contents)
        if not result.success:
            raise PermissionError(result.stderr)

    async def read_file(self, file, text=True):
        result = await self.exec(["base64", file])
        if not result.success:
            raise FileNotFoundError(result.stderr)
        content = base64.b64decode(result.stdout)
        return content.decode() if text else content


def run(image):
    """`image` is a tag that `mlebench image build cpu` prints."""
    return eval(practice(competitions="practice-wine", sandbox=f"mine:{image}"), solver=baseline(), model="none")
