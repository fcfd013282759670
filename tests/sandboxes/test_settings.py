import pytest

from mlebench_inspect.errors import SandboxError
from mlebench_inspect.sandboxes.hardware import Capacity, Gpu, host_gpus
from mlebench_inspect.sandboxes.settings import PROVIDERS, SandboxSettings


@pytest.fixture
def host(monkeypatch):
    def fake(cpus=4, memory_gb=14, gpus=0):
        capacity = Capacity(cpus, memory_gb, (Gpu("GPU-a", "A10"),) * gpus)
        monkeypatch.setattr(PROVIDERS["docker"], "capacity", lambda: capacity)

    fake()
    return fake


def test_the_defaults_are_the_papers_on_a_large_host(host):
    host(128, 1000, 8)
    summary = "docker sandbox, image gpu; CPUs 36, memory 440 GB, GPUs 1; network off"
    assert SandboxSettings.from_arguments().summary() == summary
    assert SandboxSettings.from_arguments(gpus=0).image == "cpu"


def test_a_small_host_caps_the_defaults_but_not_what_was_asked_for(host):
    assert SandboxSettings.from_arguments().summary().endswith("image cpu; CPUs 4, memory 14 GB, GPUs 0; network off")
    assert SandboxSettings.from_arguments(cpus=36).cpus == 36


@pytest.mark.parametrize(("memory", "gb"), [(16, 16), ("1.5", 1.5), ("16g", 16), ("16 GiB", 16), ("512M", 0.5)])
def test_memory_is_read_as_people_write_it(host, memory, gb):
    assert SandboxSettings.from_arguments(memory=memory).memory_gb == gb


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("cpus", value) for value in (0, -1, "many", "nan", "inf", True, [1, 2])],
        *[("memory", value) for value in (0, "1k", "1.2.3g", "-4g", "")],
        *[("gpus", value) for value in (-1, 0.5, "all", True)],
        ("network", "none"),
        ("sandbox", "podman"),
        ("image", 3),
        ("image", "--privileged"),
        ("image", "./no/such/folder"),
    ],
)
def test_a_bad_argument_is_named_with_its_value(host, name, value):
    with pytest.raises(SandboxError, match=name) as error:
        SandboxSettings.from_arguments(**{name: value})
    assert repr(value) in str(error.value)


def test_the_local_sandbox_admits_what_it_cannot_do():
    settings = SandboxSettings.from_arguments("local", network=False)
    assert (settings.isolated, settings.network, settings.image) == (False, True, None)
    assert "NOT ISOLATED" in settings.summary()
    with pytest.raises(SandboxError, match="takes no image"):
        SandboxSettings.from_arguments("local", image="gpu")


@pytest.mark.parametrize(
    ("allowed", "uuids"), [("1", ["GPU-bbbb"]), ("GPU-aa", ["GPU-aaaa"]), ("0, 1", ["GPU-aaaa", "GPU-bbbb"]), ("", [])]
)
def test_cuda_visible_devices_narrows_the_gpus(two_gpus, monkeypatch, allowed, uuids):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", allowed)
    assert [gpu.uuid for gpu in host_gpus()] == uuids


def test_a_broken_driver_does_not_quietly_become_a_cpu_run(two_gpus, program_on_path):
    program_on_path("nvidia-smi", "echo 'Driver/library version mismatch'; exit 18")
    with pytest.raises(SandboxError, match="version mismatch"):
        SandboxSettings.from_arguments("local")
