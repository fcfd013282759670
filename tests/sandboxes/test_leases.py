import json
import subprocess
import sys

import anyio
import pytest

from mlebench_inspect.errors import SandboxError
from mlebench_inspect.sandboxes import leases
from mlebench_inspect.sandboxes.docker import container
from mlebench_inspect.sandboxes.hardware import Capacity, host_gpus

pytestmark = pytest.mark.anyio

HOLD_A_GPU = """
import sys, anyio
from mlebench_inspect.sandboxes import hardware, leases
lease = anyio.run(leases.acquire, hardware.Capacity(8, 64, hardware.host_gpus()), 1, 1, 1, None)
print(lease.gpus[0].uuid, flush=True)
sys.stdin.read()
"""


class MustWaitError(Exception):
    pass


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MLEBENCH_LEASES", str(tmp_path / "leases"))
    return tmp_path / "leases"


async def take(cpus=1, memory_gb=1, gpus=0):
    async def refuse_to_wait():
        raise MustWaitError

    return await leases.acquire(Capacity(8, 64, host_gpus()), cpus, memory_gb, gpus, refuse_to_wait)


async def test_a_gpu_is_exclusive_across_processes_until_its_holder_dies(two_gpus, caplog):
    leases._told.clear()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLD_A_GPU], **pipes) as other:
        assert other.stdout.readline() == "GPU-aaaa\n"
        ours = await take(gpus=1)
        assert [gpu.uuid for gpu in ours.gpus] == ["GPU-bbbb"]
        with pytest.raises(MustWaitError):
            await take(gpus=1)

        async def kill_the_other():
            other.kill()

        inherited = await leases.acquire(Capacity(8, 64, host_gpus()), 1, 1, 1, kill_the_other)
    assert [gpu.uuid for gpu in inherited.gpus] == ["GPU-aaaa"]
    assert caplog.text.count("Waiting for") == 1  # though two attempts waited
    ours.release()
    inherited.release()


async def test_two_gpus_come_together_and_reach_docker_as_one_list(two_gpus):
    one = await take(gpus=1)
    with pytest.raises(MustWaitError):
        await take(gpus=2)
    one.release()
    both = await take(gpus=2)
    assert '--gpus="device=GPU-aaaa,GPU-bbbb"' in container.gpu_options(both.gpus, {})
    both.release()


@pytest.mark.parametrize(("cpus", "memory_gb", "fit"), [(3, 1, 2), (1, 20, 3), (0.8, 6.4, 10)])
async def test_the_host_is_filled_and_never_oversubscribed(folder, cpus, memory_gb, fit):
    held, most = [], 0

    async def attempt():
        nonlocal most
        lease = await leases.acquire(Capacity(8, 64), cpus, memory_gb, 0, anyio.lowlevel.checkpoint)
        held.append(lease)
        most = max(most, len(held))
        await anyio.sleep(0.01)
        held.remove(lease)
        lease.release()

    async with anyio.create_task_group() as group:
        for _ in range(fit + 2):
            group.start_soon(attempt)
    assert most == fit
    assert not list(folder.iterdir())


@pytest.mark.parametrize(
    ("asked", "remedy"), [({"cpus": 9}, "-T cpus=8"), ({"memory_gb": 65}, "-T memory=64"), ({"gpus": 1}, "-T gpus=0")]
)
async def test_what_could_never_fit_is_refused_rather_than_queued(asked, remedy):
    with pytest.raises(SandboxError, match=remedy):
        await take(**asked)


async def test_a_lease_of_a_newer_release_is_not_guessed_at():
    lease = await take()
    lease.path.write_text(json.dumps({"format": 2}))
    with pytest.raises(SandboxError, match="newer mlebench_inspect"):
        await take()
    lease.release()


async def test_an_unusable_folder_names_the_variable(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("MLEBENCH_LEASES", str(tmp_path / "file" / "leases"))
    with pytest.raises(SandboxError, match="Set MLEBENCH_LEASES"):
        await take()
