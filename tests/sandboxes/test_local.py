import shutil
import sys

import pytest
from inspect_ai.util import SandboxTimeoutError, SandboxUnavailableError, SandboxUserUnsupportedError

from tests.support.sandboxes import open_workspace, shell

pytestmark = pytest.mark.anyio


async def test_it_uses_the_hosts_python_and_its_leased_gpu_but_none_of_its_keys(two_gpus, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    async with open_workspace("local", cpus=0.5) as first, open_workspace("local", cpus=0.5) as second:
        assert await shell(first, "python -c 'import sys; print(sys.prefix)'") == sys.prefix
        assert "sk-secret" not in await shell(first, "env")
        assert [await shell(box, "echo $CUDA_VISIBLE_DEVICES") for box in (first, second)] == ["GPU-aaaa", "GPU-bbbb"]


async def test_ending_one_sandbox_spares_the_data_and_the_other_sandbox(tmp_path):
    (tmp_path / "train.csv").touch()
    async with open_workspace("local", cpus=0.5) as other:
        sleeper = await shell(other, "sleep 987 > /dev/null 2>&1 & echo $!")
        async with open_workspace("local", tmp_path, cpus=0.5) as box:
            await box.end_processes()
        assert (await shell(other, f"ps -o stat= -p {sleeper}"))[0] != "Z"
    assert (tmp_path / "train.csv").exists()


async def test_it_fails_in_the_ways_that_inspect_expects():
    async with open_workspace("local") as box:
        with pytest.raises(SandboxTimeoutError):
            await box.env.exec(["sleep", "987"], timeout=1)
        with pytest.raises(SandboxUserUnsupportedError):
            await box.env.exec(["true"], user="nobody")
        with pytest.raises(FileNotFoundError):
            await box.env.read_file("missing")
        shutil.rmtree(box.env.root)
        with pytest.raises(SandboxUnavailableError, match="was removed"):
            await box.stat("file")
