"""The parts of the Apptainer sandbox that need no Apptainer."""

import os
from pathlib import Path

import pytest

from mlebench_inspect import prepare
from mlebench_inspect.errors import SandboxError
from mlebench_inspect.sandboxes import leases
from mlebench_inspect.sandboxes.apptainer import limits, sif
from mlebench_inspect.sandboxes.choice import prepare_shared
from mlebench_inspect.sandboxes.settings import SandboxSettings
from tests.support import attempts
from tests.support.sandboxes import open_workspace

ROOT = Path(__file__).parents[2]


@pytest.fixture
def in_cgroup(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "MEMBERSHIP", tmp_path / "membership")

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


@pytest.fixture
def recipes(tmp_path, monkeypatch, program_on_path):
    """An Apptainer whose images are their own recipes."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("PIP_INDEX_URL", raising=False)
    monkeypatch.setattr(sif, "offline", lambda: False)
    program_on_path("apptainer", 'cp "$3" "$2"')
    return lambda image: Path(sif.ensure_sif(str(image), print).name).read_text()


@pytest.mark.parametrize(
    "files",
    [
        {"membership": "0::/job/step", "job/memory.max": 2**31, "job/step/memory.max": "max"}
        | {"job/step/cpuset.cpus.effective": "4-5,9", "cpuset.cpus.effective": "0-63"},
        {"membership": "4:memory:/job/step\n3:cpuset:/job", "memory/job/memory.limit_in_bytes": 2**31}
        | {"memory/memory.limit_in_bytes": 2**63 - 4096, "cpuset/job/cpuset.effective_cpus": "0-2"},
    ],
    ids=["v2", "v1"],
)
def test_a_jobs_limits_count_only_for_an_attempt_that_has_the_whole_job(in_cgroup, files):
    in_cgroup(files)
    whole = SandboxSettings.from_arguments("apptainer", cpus=3)
    assert (whole.memory_gb, limits.held_by_job(whole)) == (1, {"cpus", "memory"})
    assert limits.held_by_job(SandboxSettings.from_arguments("apptainer", cpus=2, memory="512m")) == set()


def test_a_slurm_job_keeps_its_cgroup_and_has_its_own_leases(in_cgroup, monkeypatch):
    in_cgroup({"cgroup.controllers": "cpu memory pids"})
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", "disabled:")
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    monkeypatch.delenv("MLEBENCH_LEASES")
    settings, shared = SandboxSettings.from_arguments("apptainer", memory=1), leases.lease_folder()
    assert "--memory=1073741824" in limits.cgroup_options(settings)["memory"]
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    assert limits.cgroup_options(settings) == {}
    assert leases.lease_folder() != shared


def test_our_dockerfiles_and_the_example_become_recipes(recipes):
    gpu = recipes("gpu")
    assert gpu.startswith("Bootstrap: docker\nFrom: debian:bookworm-slim\n")
    assert 'gpu/requirements.txt" /opt/requirements.txt\n' in gpu
    assert "%environment\nexport LANG=C.UTF-8\nexport NVIDIA_DRIVER_CAPABILITIES=" in gpu
    assert gpu.count("/bin/sh -c '") == 5
    base = sif.ensure_sif("cpu", print).name
    assert recipes(ROOT / "sandboxes/example").startswith(f"Bootstrap: localimage\nFrom: {base}\n")


def test_a_login_node_wants_the_tasks_image_built_and_adds_the_agents(recipes, tmp_path, monkeypatch):
    example = ROOT / "sandboxes/example"
    settings = SandboxSettings.from_arguments("apptainer", "cpu")
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(SandboxError, match="`mlebench image build --apptainer cpu`"):
        prepare_shared(settings, example)
    assert not list(tmp_path.rglob("*.sif"))
    recipes("cpu")
    with pytest.raises(SandboxError, match="build --apptainer --base cpu "):
        sif.require_sif(str(example), "cpu")
    prepare_shared(settings, example)
    assert str(sif.require_sif(str(example), "cpu")) == sif.ensure_sif(str(example), pytest.fail).name

    monkeypatch.setattr(os, "geteuid", lambda: 0)
    with pytest.raises(SandboxError, match="anyone but root"):
        prepare_shared(settings, None)
    with pytest.raises(SandboxError, match="local sandbox cannot build"):
        prepare_shared(SandboxSettings.from_arguments("local"), example)


@pytest.mark.parametrize("line", ["WORKDIR /app", "COPY --from=a /b /c", "FROM other", "ENV A b", 'RUN ["ls"]'])
def test_a_dockerfile_that_needs_docker_is_refused(recipes, tmp_path, line):
    (tmp_path / "Dockerfile").write_text(f"FROM debian\n{line}\n")
    with pytest.raises(SandboxError, match=r"needs Docker.*docker-archive"):
        recipes(tmp_path)


def test_a_failed_build_leaves_no_image(recipes, tmp_path, program_on_path):
    program_on_path("apptainer", 'touch "$2"; echo no space; exit 1')
    with pytest.raises(SandboxError, match="no space"):
        recipes("cpu")
    assert not list(tmp_path.rglob("*.sif"))


@pytest.mark.parametrize(("image", "cause"), [("none.sif", "No such file"), ("ubuntu:24.04", "docker://ubuntu:24.04")])
def test_an_image_that_is_not_at_hand_is_explained(recipes, image, cause):
    with pytest.raises(SandboxError, match=cause):
        recipes(image)


@pytest.mark.anyio
@pytest.mark.parametrize(("user", "cause"), [(0, "anyone but root"), (1000, "not on the PATH")])
async def test_root_and_a_missing_apptainer_are_refused(monkeypatch, user, cause):
    monkeypatch.setattr(os, "geteuid", lambda: user)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(SandboxError, match=cause):
        async with open_workspace("apptainer"):
            pass


def test_a_shard_gives_its_solver_its_own_seed(tmp_path):
    seeds = []

    async def act(attempt, state):
        seeds.append(attempt.seed)

    prepare(attempts.COMPETITION)
    attempts.evaluate(act, tmp_path, {"first_seed": 3})
    assert seeds == [3]
