import os

import pytest


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture
def program_on_path(tmp_path, monkeypatch):
    """Puts a shell script in front of the host's programs."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def put(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return put


@pytest.fixture
def two_gpus(program_on_path, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    program_on_path("nvidia-smi", "echo '0, GPU-aaaa, NVIDIA A10'; echo '1, GPU-bbbb, NVIDIA A10'")
