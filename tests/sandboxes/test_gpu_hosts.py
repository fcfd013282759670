"""The faults of real GPU hosts, each on a stand-in."""

import resource
import shutil
import subprocess
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import anyio
import pytest
import yaml

from mlebench_inspect import prepare
from mlebench_inspect.cli import doctor
from mlebench_inspect.errors import SandboxError
from mlebench_inspect.sandboxes import engine, hardware, leases
from mlebench_inspect.sandboxes.docker import container
from mlebench_inspect.sandboxes.docker.provider import DockerSandbox
from mlebench_inspect.sandboxes.hardware import Capacity, host_gpus
from mlebench_inspect.sandboxes.settings import SandboxSettings
from mlebench_inspect.sandboxes.workspace import Workspace
from tests.support import attempts
from tests.support.sandboxes import open_workspace, shell

DRIVER = """#include <unistd.h>
int cuInit(int flags) { return access("%s", F_OK) ? 0 : 100; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }"""
OLD_TORCH = """from types import SimpleNamespace as Names
__version__, version = "2.11.0", Names(cuda="12.8")
cuda = Names(get_device_name=lambda i: "Tesla P100", get_device_capability=lambda i: (6, 0))
cuda.get_arch_list = lambda: ["sm_75"]
def ones(*shape, device):
    raise RuntimeError("CUDA error: no kernel image is available for execution on the device")"""
MIG_HOST = """case $* in
-L) echo 'GPU 0: NVIDIA A100 (UUID: GPU-aaaa)'; echo '  MIG 1g.5gb      Device  0: (UUID: MIG-1111)';;
*compute_cap*) echo 'GPU-aaaa, 8.0'; echo 'GPU-bbbb, 6.0';;
*) echo '0, GPU-aaaa, NVIDIA A100'; echo '1, GPU-bbbb, Tesla P100';;
esac"""


@pytest.fixture
def driver(two_gpus, tmp_path, monkeypatch):
    """A CUDA driver with one GPU, which it loses once the file that this returns exists."""
    if not shutil.which("gcc"):
        pytest.skip("builds a stand-in for the driver")
    (tmp_path / "lib64").mkdir()
    build = ["gcc", "-shared", "-xc", "-", "-o", tmp_path / "lib64/libcuda.so.1"]
    subprocess.run(build, input=(DRIVER % (tmp_path / "lost")).encode(), check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "lib64"))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    (tmp_path / "torch.py").write_text("raise ImportError")
    return tmp_path / "lost"


@pytest.fixture
def docker_engine(monkeypatch):
    def fake(component="Engine", **facts):
        facts = {"ServerVersion": "27.1.0", "NCPU": 36, "MemTotal": 432 * 2**30, **facts}
        client = SimpleNamespace(info=lambda: facts, version=lambda: {"Components": [{"Name": component}]})
        monkeypatch.setattr(engine, "client", lambda: nullcontext(client))

    return fake


def test_under_systemd_the_leased_cards_devices_are_named_to_docker(two_gpus, tmp_path, monkeypatch):
    for name in ("nvidia0", "nvidia1", "nvidia3", "nvidiactl", "nvidia-uvm"):
        (tmp_path / name).touch()
    (tmp_path / "gpus/0000:3b:00.0").mkdir(parents=True)
    (tmp_path / "gpus/0000:3b:00.0/information").write_text("GPU UUID: \t GPU-bbbb\nDevice Minor: \t 3\n")
    monkeypatch.setattr(hardware, "DEVICES", tmp_path)
    monkeypatch.setattr(hardware, "DRIVER_FACTS", tmp_path)
    devices = [f"--device={tmp_path}/{name}" for name in ("nvidia3", "nvidiactl", "nvidia-uvm")]
    assert container.gpu_options(host_gpus()[1:], {"CgroupDriver": "systemd"})[2:] == devices
    assert container.gpu_options(host_gpus()[1:], {"CgroupDriver": "cgroupfs"})[2:] == []
    assert container.gpu_options((), {"CgroupDriver": "systemd"}) == ["--env=NVIDIA_VISIBLE_DEVICES=void"]


@pytest.mark.parametrize(
    "noticed",
    ["after a script", *(pytest.param(when, marks=pytest.mark.heavy) for when in ("at the end", "meanwhile"))],
)
def test_a_lost_gpu_is_an_error_that_a_retry_resumes(driver, tmp_path, monkeypatch, noticed):
    prepare(attempts.COMPETITION)
    if noticed == "meanwhile":
        monkeypatch.setitem(Workspace.run.__globals__, "GPU_CHECK_SECONDS", 0.1)
    usual = Workspace.check

    async def with_the_gpu_back(self, data):
        driver.unlink(missing_ok=True)
        return await usual(self, data)

    async def act(attempt, state):
        if attempt.resumed:
            return
        await attempts.submit_and_wait(attempt, attempts.perfect())
        assert (await attempt.workspace.run(["false"], 60)).exit_code == 1, "with its GPU, a failure is the agent's"
        driver.touch()
        if noticed == "after a script":
            await attempt.workspace.run(["false"], 60)
        if noticed != "at the end":
            await anyio.sleep_forever()

    monkeypatch.setattr(Workspace, "check", with_the_gpu_back)
    record = attempts.run_attempt(act, tmp_path / "logs", {"gpus": 1}, retry_on_error=1)
    assert (record.status, record.report["score"], record.resumptions) == ("graded", 1, 1)
    assert "lost its GPU: CUDA fails with error 100" in record.notes[0]


@pytest.mark.anyio
async def test_a_card_that_pytorch_does_not_support_is_named(driver, tmp_path):
    (tmp_path / "torch.py").write_text(OLD_TORCH)
    (tmp_path / "torch-2.11.0.dist-info").mkdir()
    async with open_workspace("local", gpus=1) as box:
        with pytest.raises(
            SandboxError, match=r"no kernel image.*kernels for sm_75, and the card is Tesla P100, sm_60"
        ):
            await box.check()


@pytest.mark.anyio
@pytest.mark.docker
async def test_a_container_finds_gkes_driver_opens_many_files_and_counts_only_its_cores(driver, tmp_path, monkeypatch):
    tmp_path.chmod(0o755)
    usual = container.options
    host = [f"--volume={tmp_path}:/usr/local/nvidia:ro", "--ulimit=nofile=1024:4000"]
    monkeypatch.setattr(container, "options", lambda *arguments: usual(*arguments) + host)
    monkeypatch.setattr(container, "gpu_options", lambda gpus, engine_info: [])
    async with open_workspace("docker", image="cpu", gpus=1) as box:
        assert (await box.check()).gpus == 1
        counts = "import os; print(os.cpu_count(), len(os.sched_getaffinity(0)))"
        assert (
            await shell(box, f"ulimit -n; which nvidia-smi; python -c '{counts}'")
            == "4000\n/usr/local/nvidia/bin/nvidia-smi\n1 1"
        )


@pytest.mark.anyio
async def test_the_local_sandbox_raises_the_limit_on_files_and_keeps_to_its_core():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))
    try:
        async with open_workspace("local") as box:
            run = await box.run(
                ["sh", "-c", "ulimit -n; python -c 'import os; print(len(os.sched_getaffinity(0)))'"], 60
            )
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    files, cores = map(int, run.output.split())
    assert (files >= min(hard, 65536), cores) == (True, 1)


@pytest.mark.anyio
async def test_whole_cpus_are_cores_of_their_own(tmp_path, monkeypatch):
    monkeypatch.setenv("MLEBENCH_LEASES", str(tmp_path))
    host = Capacity(16, 64, cores=tuple(range(16)))
    held = [await leases.acquire(host, cpus, 1, 0, None) for cpus in (6, 0.5, 6, 3)]
    assert [len(lease.cores) for lease in held] == [6, 0, 6, 3]
    assert len({core for lease in held for core in lease.cores}) == 15
    held[0].vacate()
    held.append(await leases.acquire(host, 6, 1, 0, None))
    assert len({core for lease in held[1:] for core in lease.cores}) == 15
    for lease in held:
        lease.release()


def test_a_mig_instance_is_a_gpu_and_an_unknown_name_stops_the_run(program_on_path, monkeypatch):
    program_on_path("nvidia-smi", MIG_HOST)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "MIG-1111")
    assert [(gpu.uuid, gpu.model) for gpu in host_gpus()] == [("MIG-1111", "NVIDIA A100 MIG 1g.5gb")]
    assert SandboxSettings.from_arguments("local").gpus == 1
    for name in ("MIG-2222", "GPU-cccc", "7"):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", name)
        with pytest.raises(SandboxError, match=f"CUDA_VISIBLE_DEVICES names {name}"):
            SandboxSettings.from_arguments("local")


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("facts", "cause"),
    [
        ({"DockerRootDir": "/var/snap/docker/common/var-lib-docker"}, "installed as a snap"),
        ({"ServerVersion": "4.9.3", "component": "Podman Engine"}, "has Podman in Docker's place"),
        ({"ServerVersion": "19.03.15"}, "too old"),
    ],
)
async def test_an_engine_that_cannot_serve_is_named_for_what_it_is(docker_engine, facts, cause):
    docker_engine(**facts)
    with pytest.raises(SandboxError, match=cause):
        async with open_workspace("docker"):
            pass
    result = doctor._outcome(doctor._docker)
    assert (result.status, cause in result.found) == ("failed", True)


@pytest.mark.parametrize(
    ("visible", "facts", "status", "found"),
    [
        ("0", {}, "ok", "NVIDIA A100"),
        ("MIG-1111", {}, "ok", "MIG 1g.5gb"),
        ("MIG-2222", {}, "failed", "names MIG-2222"),
        ("1", {}, "failed", "Tesla P100 has compute capability 6.0"),
        ("0", {"CgroupDriver": "systemd"}, "warning", "daemon-reload"),
    ],
)
def test_the_doctor_knows_the_gpu_faults(docker_engine, program_on_path, monkeypatch, visible, facts, status, found):
    docker_engine(Runtimes=["nvidia"], **facts)
    program_on_path("nvidia-smi", MIG_HOST)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    result = doctor._outcome(doctor._gpus)
    assert (result.status, found in result.found) == (status, True)


@pytest.mark.parametrize(("installed_gb", "given_gb"), [(432, 388), (410, 369), (1000, 440), (256, None)])
def test_the_papers_setting_runs_on_the_papers_machine(docker_engine, two_gpus, installed_gb, given_gb):
    docker_engine(MemTotal=installed_gb * 2**30)
    paper = yaml.safe_load((Path(__file__).parents[2] / "tasks/paper.yaml").read_text())["task"]["args"]
    settings = SandboxSettings.from_arguments(**paper)
    with nullcontext() if given_gb else pytest.raises(SandboxError, match="asks for 440 GB"):
        leases.require_room(DockerSandbox.capacity(), settings.cpus, settings.memory_gb, settings.gpus)
    assert settings.memory_gb == (given_gb or 440)
