"""Times copying a large submission out of a container, against `docker cp` of the same file.

python benchmarks/sandbox_copy.py [MiB]   # 2048, the limit, by default
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import anyio

from mlebench_inspect.sandboxes import SandboxSettings, Workspace
from mlebench_inspect.sandboxes.docker import DockerSandbox
from mlebench_inspect.sandboxes.workspace import MAX_FILE_BYTES

ROUNDS = 2
SIZE = int(sys.argv[1]) << 20 if sys.argv[1:] else MAX_FILE_BYTES


async def measure(box: Workspace, container: str, copy: Path) -> None:
    path = box.paths.submission
    await box.run(["sh", "-c", f"yes 123456,0.987654321 | head -c {SIZE} > {path}"], None)
    ours, dockers = [], []
    for _ in range(ROUNDS):
        started = time.perf_counter()
        await box.copy_out(path, copy)
        ours.append(time.perf_counter() - started)
        assert copy.stat().st_size == SIZE
        copy.unlink()

        started = time.perf_counter()
        subprocess.run(["docker", "cp", f"{container}:{path}", copy], check=True, capture_output=True)
        dockers.append(time.perf_counter() - started)
        copy.unlink()
    best, baseline = min(ours), min(dockers)
    print(f"{SIZE >> 20} MiB out: {best:.1f} s; docker cp {baseline:.1f} s; ratio {best / baseline:.2f}")


async def main() -> None:
    config = SandboxSettings.from_arguments(gpus=0).spec(None).config
    await DockerSandbox.task_init("benchmark", config)
    sandbox = (await DockerSandbox.sample_init("benchmark", config, {}))["default"].as_type(DockerSandbox)
    try:
        with tempfile.TemporaryDirectory() as folder:
            await measure(Workspace(sandbox), sandbox.container, Path(folder, "submission.csv"))
    finally:
        await sandbox.close()


if __name__ == "__main__":
    anyio.run(main)
