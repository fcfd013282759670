"""What only a real Apptainer can show. The shared suites run on it too."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import anyio
import psutil
import pytest
from inspect_ai.util import SandboxUnavailableError

from mlebench_inspect.errors import SandboxError
from mlebench_inspect.sandboxes import leases
from mlebench_inspect.sandboxes.apptainer import limits
from tests.sandboxes.test_lifecycle import ENDLESS_EVAL
from tests.support.sandboxes import needs_backend, open_workspace, reach_own_name, shell, wait_until

pytestmark = needs_backend("apptainer")


def running(name):
    """Our user's live processes of that name."""
    processes = [each.info for each in psutil.process_iter(["name", "uids", "status"])]
    ours = [each for each in processes if each["uids"].real == os.getuid() and each["status"] != psutil.STATUS_ZOMBIE]
    return sum(each["name"] == name for each in ours)


@pytest.mark.anyio
async def test_nothing_of_the_hosts_home_or_settings_gets_in(tmp_path, monkeypatch):
    (tmp_path / "secret").write_text("key")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("APPTAINER_BIND", f"{tmp_path}:/mnt")
    monkeypatch.setenv("APPTAINERENV_TOKEN", "key")
    async with open_workspace("apptainer") as box:
        assert await shell(box, f"ls -A /mnt {tmp_path} {Path.home()} 2> /dev/null; echo $TOKEN") == "/mnt:"
        assert str(Path.home()) not in await shell(box, "env; cat /etc/passwd")
        assert await shell(box, "ls -A ~ | grep -c bashrc") == "1"  # the image's
        assert "Read-only" in (await box.env.exec(["touch", "/usr/bin/planted"])).stderr
        assert not (await box.env.exec(["ls", "/proc/1/fd"])).success


@pytest.mark.anyio
async def test_limits_that_apptainer_cannot_set_are_left_out_and_recorded(monkeypatch):
    monkeypatch.setattr(limits, "cgroup_options", lambda settings: {"memory": ["--memory=1g"], "cpus": []})
    async with open_workspace("apptainer") as box:
        assert (await box.facts()).unenforced == ["memory", "processes"]


@pytest.mark.anyio
async def test_the_name_works_on_the_hosts_network_too():
    async with open_workspace("apptainer", network=True) as box:
        await reach_own_name(box)


@pytest.mark.anyio
async def test_each_attempt_is_told_its_own_gpu(two_gpus):
    arguments = {"image": "cpu", "gpus": 1, "cpus": 0.5}
    async with open_workspace("apptainer", **arguments) as one, open_workspace("apptainer", **arguments) as two:
        assert [await shell(box, "echo $CUDA_VISIBLE_DEVICES") for box in (one, two)] == ["GPU-aaaa", "GPU-bbbb"]
        assert await shell(one, "nvidia-smi | wc -l") == "2"  # --nv has brought in the host's
        assert "gpus" in (await one.facts()).unenforced
        with pytest.raises(SandboxError, match=r"libcuda\.so\.1 is missing"):
            await one.check()


@pytest.mark.anyio
async def test_weights_are_mounted_read_only(tmp_path, monkeypatch):
    monkeypatch.setenv("MLEBENCH_WEIGHTS", str(tmp_path))
    (tmp_path / "models--a--b").mkdir()
    (tmp_path / "models--a--b/complete").write_text("weights")
    async with open_workspace("apptainer") as box:
        assert await shell(box, "cat $HF_HOME/hub/models--a--b/complete") == "weights"
        assert "Read-only" in (await box.env.exec(["touch", "/opt/weights/new"])).stderr


@pytest.mark.anyio
async def test_a_container_killed_under_a_script_says_so_and_leaves_no_files():
    async with open_workspace("apptainer") as box:

        async def kill_once_started():
            while not await box.stat("locked/started"):
                await anyio.sleep(0.05)
            await shell(box, "chmod 0 locked")
            os.killpg(box.env._apptainer.pid, signal.SIGKILL)

        async with anyio.create_task_group() as group:
            group.start_soon(kill_once_started)
            with pytest.raises(SandboxUnavailableError, match=r"ended \(exit code 137\)"):
                await box.run(["sh", "-c", "mkdir locked; touch locked/started; sleep 987"], 300)
    assert not box.env.root.exists()
    wait_until(lambda: not running("squashfuse_ll"), 20)


@pytest.mark.anyio
async def test_a_file_that_is_no_image_is_named(tmp_path):
    (tmp_path / "broken.sif").write_text("text")
    with pytest.raises(SandboxError, match=r"cannot run .*broken\.sif"):
        async with open_workspace("apptainer", image=str(tmp_path / "broken.sif")):
            pass


def test_after_kill_9_the_sandbox_goes_before_its_lease_does():
    with subprocess.Popen([sys.executable, "-c", ENDLESS_EVAL, "apptainer"], stdout=subprocess.PIPE, text=True) as run:
        try:
            line = next(line for line in run.stdout if line.startswith("STARTED"))
            wait_until(lambda: running("sleep") == 2)
        finally:
            run.kill()
    lease = Path(json.loads(line.removeprefix("STARTED"))["lease"])
    wait_until(lambda: not leases.is_held(lease))
    assert not running("sleep")
    assert not Path(f"/tmp/workspace-{lease.stem}").exists()
