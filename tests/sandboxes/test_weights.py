import os
import stat
from pathlib import Path

import huggingface_hub
import pytest
from click.testing import CliRunner

from mlebench_inspect.cli import main
from mlebench_inspect.sandboxes import weights
from tests.support.sandboxes import ALL_BACKENDS, open_workspace, shell

pytestmark = pytest.mark.anyio

LOAD_MODELS = """
import timm, torch, transformers
model = timm.create_model("resnet18", pretrained=True).eval()
assert model.bn1.num_batches_tracked > 0, "never trained"
print(tuple(model(torch.zeros(1, 3, 64, 64)).shape))
name = "sentence-transformers/all-MiniLM-L6-v2"
words = transformers.AutoTokenizer.from_pretrained(name)("a b", return_tensors="pt")
print(tuple(transformers.AutoModel.from_pretrained(name)(**words).last_hidden_state.shape))
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MLEBENCH_WEIGHTS", str(tmp_path / "weights"))
    return tmp_path / "weights"


@pytest.fixture
def hub(monkeypatch):
    """Stands in for the client. It has any model but `cut/off`, whose download breaks half way."""
    downloads = {}

    def snapshot_download(name, cache_dir, ignore_patterns):
        downloads[name] = ignore_patterns
        snapshot = Path(cache_dir, f"models--{name.replace('/', '--')}", "snapshots", "abc")
        snapshot.mkdir(parents=True, exist_ok=True)
        (snapshot / "model.safetensors").write_bytes(bytes(2_000_000))
        if name == "cut/off":
            raise ConnectionError("connection reset")
        return str(snapshot)

    monkeypatch.delenv("MLEBENCH_OFFLINE")
    monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda name: [f"model.{name.partition('/')[2]}"])
    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    return downloads


def mlebench(*arguments):
    return CliRunner().invoke(main, ["weights", *arguments])


def test_a_failed_model_stops_no_other_and_is_never_offered(hub):
    result = mlebench("pull", "cut/off", "a/b")
    assert result.exit_code == 1
    assert "cut/off: connection reset" in result.stderr
    assert mlebench("list").stdout.split() == ["2", "MB", "a/b"]


def test_the_default_list_is_pulled_once(hub):
    assert "Run `mlebench weights pull`" in mlebench("list").stderr
    assert mlebench("pull").exit_code == 0
    assert weights.cached_weights() == sorted(weights.DEFAULT_WEIGHTS)
    hub.clear()
    assert mlebench("pull").exit_code == 0
    assert not hub


def test_pickled_weights_are_fetched_only_where_there_are_no_others(hub):
    mlebench("pull", "has/safetensors", "has/bin")
    assert "*.bin" in hub["has/safetensors"]
    assert "*.bin" not in hub["has/bin"]


def test_offline_forbids_pulling():
    assert "MLEBENCH_OFFLINE forbids" in mlebench("pull", "a/b").stderr


@pytest.mark.parametrize("sandbox", ALL_BACKENDS)
async def test_the_agent_is_told_of_the_models_and_can_read_them_whatever_the_umask(hub, folder, sandbox):
    before = os.umask(0o077)
    try:
        weights.pull("a/b")
    finally:
        os.umask(before)
    assert folder.stat().st_mode & stat.S_IROTH
    next(folder.rglob("*.safetensors")).chmod(0o666)  # only the mount must protect it
    file = "$HF_HOME/hub/models--a--b/snapshots/abc/model.safetensors"
    async with open_workspace(sandbox) as box:
        assert "Hugging Face cache: a/b." in (await box.check()).describe()
        assert await shell(box, f"mkdir $HF_HOME/hub/models--c--d && wc -c < {file}") == "2000000"
        if box.settings.isolated:
            assert "Read-only file system" in await shell(box, f"exec 2>&1; echo x >> {file}; true")


@pytest.mark.heavy
@pytest.mark.docker
async def test_timm_and_transformers_load_from_the_cache_with_no_network(monkeypatch):
    monkeypatch.delenv("MLEBENCH_OFFLINE")
    pulled = mlebench("pull", "timm/resnet18.a1_in1k", "sentence-transformers/all-MiniLM-L6-v2")
    assert pulled.exit_code == 0, pulled.output
    async with open_workspace("docker", image="gpu", memory=4, network=False) as box:
        run = await box.run(["python", "-c", LOAD_MODELS], 1800)
    assert run.success, run.output
    assert "(1, 1000)" in run.output
    assert "(1, 4, 384)" in run.output
