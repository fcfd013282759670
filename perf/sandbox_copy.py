"""Times moving files between the host and a container, against `docker cp` of the same files.

python perf/sandbox_copy.py out [MiB]    # a submission out of our Docker sandbox; 2048, the limit, by default
python perf/sandbox_copy.py in [FILES]   # files of 28 KB in through Inspect's own Docker provider; 20000
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import anyio
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import SandboxEnvironmentSpec

from mlebench_inspect.sandboxes.images import ensure_image
from mlebench_inspect.sandboxes.mounts import Mount
from mlebench_inspect.sandboxes.plain.environment import PlainSandbox
from mlebench_inspect.sandboxes.plain.upload import upload
from mlebench_inspect.sandboxes.settings import SandboxSettings
from mlebench_inspect.sandboxes.workspace import Workspace, workspace

ROUNDS = 2
FILE_BYTES = 28_000
COMPOSE = "services: {default: {image: '%s', x-local: true, command: sleep infinity, init: true, network_mode: none}}"


async def compare(what: str, ours: Callable[[int], Awaitable], copy: Callable[[int], list[str]]) -> None:
    times: tuple[list[float], list[float]] = [], []
    for number in range(ROUNDS):
        started = time.perf_counter()
        await ours(number)
        times[0].append(time.perf_counter() - started)
        started = time.perf_counter()
        await anyio.run_process(["docker", "cp", *copy(number)], stdout=subprocess.DEVNULL)
        times[1].append(time.perf_counter() - started)
    best, baseline = map(min, times)
    print(
        f"{what}: {best:.1f} s; docker cp {baseline:.1f} s; ratio {best / baseline:.2f}; load {os.getloadavg()[0]:.1f}"
    )


async def copy_out(box: Workspace, container: str, folder: Path, mebibytes: int = 2048) -> None:
    path, copy = box.paths.submission, folder / "submission.csv"
    await box.run(["sh", "-c", f"yes 123456,0.987654321 | head -c {mebibytes << 20} > {path}"], None)

    async def ours(number: int) -> None:
        await box.copy_out(path, copy)
        assert copy.stat().st_size == mebibytes << 20
        copy.unlink()

    await compare(f"{mebibytes} MiB out", ours, lambda number: [f"{container}:{path}", f"{copy}-{number}"])


async def copy_in(box: Workspace, container: str, folder: Path, files: int = 20_000) -> None:
    (data := folder / "images").mkdir()
    for number in range(files):
        (data / f"{number:06}.jpg").write_bytes(os.urandom(FILE_BYTES))
    await box.check()
    sandbox = box.env.as_type(PlainSandbox)
    mount = Mount(name="data", title="images", source=data, target=box.paths.data)
    await compare(
        f"{files} files in",
        lambda number: upload(sandbox, mount, f"/home/ours-{number}"),
        lambda number: [str(data), f"{container}:/home/dockers-{number}"],
    )
    assert (await box.run(["diff", "-r", "/home/ours-0", "/home/dockers-0"], None)).success


@solver
def measuring(direction: str, folder: Path, size: list[int]) -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        box = workspace()
        container = str((await box.env.connection()).container)
        await {"out": copy_out, "in": copy_in}[direction](box, container, folder, *size)
        return state

    return solve


def main(direction: str = "out", *size: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        spec = SandboxSettings.from_arguments(gpus=0).spec(None)
        if direction == "in":
            Path(folder, "compose.yaml").write_text(COMPOSE % ensure_image("cpu", print).name, encoding="utf-8")
            spec = SandboxEnvironmentSpec("docker", f"{folder}/compose.yaml")
        task = Task([Sample("Copy.", sandbox=spec)], solver=measuring(direction, Path(folder), list(map(int, size))))
        (log,) = eval(task, model="none/none", display="none", log_dir=folder)
        if log.error:
            sys.exit(log.error.traceback)


if __name__ == "__main__":
    main(*sys.argv[1:])
