"""Sandboxes under a real eval: nothing is left behind, however Inspect ends."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import anyio
import psutil
import pytest
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log
from inspect_ai.solver import solver
from inspect_ai.util import SandboxUnavailableError

from mlebench_inspect.sandboxes import leases, workspace
from mlebench_inspect.sandboxes.docker.container import remove_orphans
from mlebench_inspect.sandboxes.order import skip_sandbox
from mlebench_inspect.sandboxes.settings import SandboxSettings
from tests.support.sandboxes import ALL_BACKENDS, container_status, docker, open_workspace, shell, wait_until

ENDLESS_EVAL = """
import json, sys
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.solver import solver
from mlebench_inspect.sandboxes import workspace
from mlebench_inspect.sandboxes.settings import SandboxSettings

@solver
def endless():
    async def solve(state, generate):
        box = workspace()
        child = await box.env.exec(["sh", "-c", "setsid sleep 987 > /dev/null 2>&1 & echo $!"])
        facts = {"lease": str(box.env.reservation.lease.path), "code": box.paths.code, "child": int(child.stdout)}
        print("STARTED", json.dumps({**facts, "container": getattr(box.env, "container", None)}), flush=True)
        await box.run(["sleep", "987"], None)
    return solve

spec = SandboxSettings.from_arguments(sys.argv[1], cpus=1, memory=1).spec(None)
eval(Task([Sample("go", sandbox=spec)], solver=endless()), model="mockllm/model", display="none")
"""


@pytest.fixture
def start_eval(tmp_path, monkeypatch):
    monkeypatch.setenv("MLEBENCH_LEASES", str(tmp_path / "leases"))
    started = []

    def start(sandbox):
        started.append(
            subprocess.Popen(
                [sys.executable, "-c", ENDLESS_EVAL, sandbox],
                stdout=subprocess.PIPE,
                text=True,
                start_new_session=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
            )
        )
        line = next(line for line in started[-1].stdout if line.startswith("STARTED"))
        return started[-1], json.loads(line.removeprefix("STARTED"))

    yield start
    for process in started:
        process.kill()
        process.communicate()


def is_gone(facts):
    if facts["container"]:
        return container_status(facts["container"]) == ""
    try:
        child_ended = psutil.Process(facts["child"]).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        child_ended = True
    return child_ended and not Path(facts["code"]).exists()


@pytest.mark.docker
def test_ctrl_c_leaves_nothing(start_eval):
    inspect, facts = start_eval("docker")
    assert not is_gone(facts)
    os.killpg(inspect.pid, signal.SIGINT)
    inspect.wait(120)
    assert is_gone(facts)
    assert not Path(facts["lease"]).exists()


@pytest.mark.parametrize("sandbox", ALL_BACKENDS)
def test_after_kill_9_the_sandbox_goes_before_its_lease_does(start_eval, sandbox):
    inspect, facts = start_eval(sandbox)
    assert leases.is_held(Path(facts["lease"]))
    assert not is_gone(facts)
    os.killpg(inspect.pid, signal.SIGKILL)
    wait_until(lambda: not leases.is_held(Path(facts["lease"])))
    assert is_gone(facts)


@pytest.mark.docker
def test_with_the_watchdog_killed_too_the_container_stops_itself_and_the_next_run_removes_it(start_eval):
    inspect, facts = start_eval("docker")
    assert remove_orphans() == []
    (watchdog,) = [child for child in psutil.Process(inspect.pid).children() if "dismissed" in str(child.cmdline())]
    watchdog.kill()
    inspect.kill()
    wait_until(lambda: container_status(facts["container"]) == "exited")
    assert remove_orphans() == [facts["container"]]
    assert is_gone(facts)


@solver
def note_sandbox(seen):
    async def solve(state, generate):
        seen.append(workspace().env)
        return state

    return solve


def run(spec, seen, **options):
    task = Task([Sample("go", sandbox=spec)], solver=note_sandbox(seen))
    return eval(task, model="mockllm/model", display="none", **options)[0]


@pytest.mark.docker
def test_without_cleanup_containers_are_stopped_and_kept_and_the_queue_moves():
    seen = []
    whole_host = SandboxSettings.from_arguments("docker").spec(None)
    try:
        assert run(whole_host, seen, epochs=2, sandbox_cleanup=False).status == "success"
        assert remove_orphans() == []
        assert [container_status(sandbox.container) for sandbox in seen] == ["exited", "exited"]
        assert sorted(remove_orphans(kept_too=True)) == sorted(sandbox.container for sandbox in seen)
    finally:
        docker("rm", "--force", *(sandbox.container for sandbox in seen))


def test_the_log_gives_the_settings_back(tmp_path):
    spec = SandboxSettings.from_arguments("local", cpus=0.5, memory="512m").spec(tmp_path)
    assert read_eval_log(run(spec, []).location).samples[0].sandbox == spec


@pytest.mark.anyio
@pytest.mark.parametrize("sandbox", ALL_BACKENDS)
async def test_releasing_frees_the_hardware_and_removes_the_sandbox_unless_it_is_kept(sandbox, tmp_path, monkeypatch):
    monkeypatch.setenv("MLEBENCH_LEASES", str(tmp_path / "leases"))
    whole_host = {"cpus": None} if sandbox != "k8s" else {"cpus": 0.5}
    async with open_workspace(sandbox, **whole_host) as first:
        await first.release(keep=True)
        await first.release(keep=True)
        with anyio.fail_after(300):
            async with open_workspace(sandbox, **whole_host) as second:
                assert await shell(first, "echo usable") == "usable"
                for keep in (False, False, True):
                    await second.release(keep)
                assert len(list(tmp_path.glob("leases/*.lease"))) == (sandbox != "k8s")
                with pytest.raises(SandboxUnavailableError):
                    await second.env.exec(["true"])


@solver
def do_nothing():
    async def solve(state, generate):
        return state

    return solve


class SkippingTheFirst:
    async def start_task(self, task, samples, epochs):
        return "test"

    async def schedule_sample(self, id, epoch):
        if epoch == 1:
            skip_sandbox()

    async def complete_sample(self, id, epoch, scores):
        pass

    async def complete_task(self):
        return {}


@pytest.mark.parametrize("name", ["docker", "apptainer", "k8s"])
def test_a_sample_that_skips_its_sandbox_needs_nothing_of_the_host(name):
    spec = SandboxSettings(sandbox=name, image="absent", network=False, cpus=999, memory_gb=9999, gpus=8).spec(None)
    task = Task([Sample("go", sandbox=spec)], early_stopping=SkippingTheFirst())
    (log,) = eval(task, model="mockllm/model", solver=do_nothing(), display="none", epochs=2, fail_on_error=False)
    assert [sample.error is None for sample in log.samples] == [True, False]
