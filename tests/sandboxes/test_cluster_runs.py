"""Whole attempts on the backend that `make test-apptainer` or `make test-k8s` has set up."""

import anyio
import pytest
from inspect_ai.tool import text_editor
from inspect_ai.util import SandboxUnavailableError

from mlebench_inspect import prepare
from mlebench_inspect.solvers import aide, external, react
from tests.solvers.external.test_external import agent_folder
from tests.support import attempts
from tests.support.model_server import call, scripted_model
from tests.support.sandboxes import CLUSTER_ARGUMENTS, CLUSTER_BACKEND, open_workspace, shell
from tests.support.scripted_agents import STRONG, WEAK, predicting, scoring, searching, solve

pytestmark = [pytest.mark.heavy, pytest.mark.skipif(not CLUSTER_BACKEND, reason="needs Apptainer or a cluster")]

TASK = {"sandbox": CLUSTER_BACKEND, **CLUSTER_ARGUMENTS}


@pytest.fixture(autouse=True, scope="module")
def _prepared():
    prepare(attempts.COMPETITION)


def test_aide_finishes_a_practice_competition(tmp_path):
    model = scripted_model(searching(scoring(WEAK, 0.5), scoring(STRONG, 0.9)))
    record, _ = solve(aide(), model, tmp_path, TASK | {"steps": 2})
    assert (record.status, len(record.search)) == ("graded", 2)
    assert record.report["score"] > 0.9
    conditions = record.conditions
    assert (conditions.sandbox, conditions.isolated, conditions.network) == (CLUSTER_BACKEND, True, False)
    assert conditions.image_digest.startswith("sha256:")
    assert "network" not in conditions.hardware.unenforced
    assert "processes" in conditions.hardware.unenforced


def test_react_finishes_one_with_checkpoints_on(tmp_path):
    replies = [lambda request: call("python", code=predicting(STRONG, request)), lambda _: call("submit", answer="ok")]
    model = scripted_model(lambda request: replies.pop(0)(request))
    record, _ = solve(react(), model, tmp_path, TASK | {"checkpoints": None})
    assert (record.status, record.report["score"] > 0.9) == ("graded", True)


def test_an_outside_agent_reaches_the_model_and_the_validator(tmp_path):
    script = "ask Hello. | grep -q Hi. && curl -sf localhost:5000/health && submit"
    record, _ = solve(external(agent_folder(tmp_path, script)), scripted_model(["Hi."]), tmp_path / "logs", TASK)
    assert record.status == "graded"


def test_the_validator_snapshots_and_inspects_own_tools_carry_over(tmp_path):
    said = []

    async def act(attempt, state):
        await attempts.submit_and_wait(attempt, "nonsense")
        said.append(await attempts.shell(attempt, "$V"))
        await text_editor()("create", "/home/code/best.csv", file_text=attempts.perfect())
        said.append(
            await attempts.shell(attempt, "test -O best.csv && cp best.csv /home/submission/submission.csv; $V")
        )

    record = attempts.run_attempt(act, tmp_path, TASK)
    assert [result.returncode for result in said] == [1, 0]
    assert (record.status, record.report["score"]) == ("graded", 1)
    assert len({snapshot.submission for snapshot in record.snapshots}) == 2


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
