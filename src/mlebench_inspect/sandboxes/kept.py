"""The common part of Docker's containers and Kubernetes' pods: the harness is root, and a keeper runs inside."""

import anyio

from mlebench_inspect.errors import SandboxError
from mlebench_inspect.sandboxes.commands import CommandBackend
from mlebench_inspect.sandboxes.container import WEIGHTS_AT
from mlebench_inspect.sandboxes.inside.keeper import INSTALLED_AT as KEEPER
from mlebench_inspect.sandboxes.settings import SandboxSettings


class KeptBackend(CommandBackend):
    harness_user = "root"
    own_cgroup = True

    def __init__(self, settings: SandboxSettings) -> None:
        super().__init__(settings)
        self._ending = anyio.Lock()

    async def furnish(self, uid: int, gid: int) -> None:
        furniture = {"home": self.paths.agent, "submission": self.paths.submission_dir, "uid": uid, "gid": gid}
        await self.lay_out(WEIGHTS_AT if self.weights else None, furniture)

    async def end_processes(self) -> None:
        async with self._ending:  # each would stop the other
            result = await self.exec([self.python, "-I", "-S", KEEPER, "end"], cwd="/", user="root")
        if not result.success:
            raise SandboxError(f"The agent's processes could not be ended: {result.stderr or result.stdout}")
