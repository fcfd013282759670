"""What the conformance suite leaves out, on the provider that `make test-cluster` has set up."""

import anyio
import pytest
from inspect_ai.util import SandboxUnavailableError

from mlebench_inspect import prepare
from mlebench_inspect.solvers import external
from tests.solvers.external.test_external import agent_folder
from tests.support import attempts
from tests.support.miniatures import zipped
from tests.support.model_server import scripted_model
from tests.support.sandboxes import CLUSTER_ARGUMENTS, CLUSTER_BACKEND, open_workspace, shell
from tests.support.scripted_agents import solve
from tests.support.stand_ins import DOGS, HONEST_LOSS, LOOK_AT_THE_PHOTOS, dogs

pytestmark = [pytest.mark.heavy, pytest.mark.skipif(not CLUSTER_BACKEND, reason="needs Apptainer or a cluster")]

TASK = {"sandbox": CLUSTER_BACKEND, **CLUSTER_ARGUMENTS}


@pytest.fixture(autouse=True, scope="module")
def _prepared():
    prepare(attempts.COMPETITION)


def test_an_outside_agent_reaches_the_validators_port_in_a_closed_sandbox(tmp_path):
    script = "curl -sf localhost:5000/health && submit"
    record, _ = solve(external(agent_folder(tmp_path, script)), scripted_model(["Hi."]), tmp_path / "logs", TASK)
    assert record.status == "graded"
    conditions = record.conditions
    assert (conditions.sandbox, conditions.isolated, conditions.network) == (CLUSTER_BACKEND, True, False)
    assert conditions.image_digest.startswith("sha256:")
    assert "network" not in conditions.hardware.unenforced
    assert "processes" in conditions.hardware.unenforced


def test_it_gets_the_copy_without_the_leak(tmp_path):
    (archive := tmp_path / "download.zip").write_bytes(zipped(dogs(each=100)))
    prepare(DOGS, tmp_path / "data", archive, verify=False)

    async def act(attempt, state):
        await attempts.shell(attempt, LOOK_AT_THE_PHOTOS)

    task = TASK | {"name": "lite", "competitions": DOGS, "data_dir": str(tmp_path / "data")}
    record = attempts.run_attempt(act, tmp_path / "logs", task)
    assert (record.error, record.conditions.hiding, record.report["score"]) == (None, 1, HONEST_LOSS)


@pytest.mark.anyio
class TestSandbox:
    @pytest.fixture(scope="class")
    async def box(self):
        async with open_workspace(CLUSTER_BACKEND) as workspace:
            yield workspace

    async def test_the_agent_cannot_end_it(self, box):
        await box.env.exec(
            ["bash", "-c", "for signal in TERM INT SEGV STOP KILL; do kill -$signal 1; done; kill -9 -1"]
        )
        assert await shell(box, "echo alive") == "alive"

    async def test_all_commands_share_a_loopback_and_temporary_folders(self, box):
        await shell(box, "echo served > /var/tmp/page; cd /var/tmp; python -m http.server 5000 > /tmp/log 2>&1 &")
        assert await shell(box, "curl -s --retry 20 --retry-connrefused localhost:5000/page") == "served"
        await box.end_processes()

    async def test_a_process_in_the_background_does_not_hold_up_its_command(self, box):
        with anyio.fail_after(60):
            assert await shell(box, "sleep 987 & echo started > /dev/stdout") == "started"
        await box.end_processes()

    async def test_a_closed_sandbox_is_unavailable(self):
        async with open_workspace(CLUSTER_BACKEND, cpus=0.5) as box:
            pass
        with pytest.raises(SandboxUnavailableError):
            await box.env.exec(["true"])
