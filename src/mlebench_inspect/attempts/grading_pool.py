"""Validating and grading on the host without holding up the event loop, which every other attempt shares.

Small tables are checked in a thread. Large ones get a process of their own: pandas keeps the interpreter's lock for
seconds at that size, and a grader that runs out of memory must not take the eval with it.
"""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import anyio
from anyio.lowlevel import RunVar

from mlebench_inspect.attempts.record import DataSource
from mlebench_inspect.benchmark.grade import Report, grade_prepared, map_back, validate
from mlebench_inspect.errors import MlebenchError

IN_PROCESS_BYTES = 16 << 20
_AT_ONCE = min(max((os.cpu_count() or 1) // 2, 2), 8)
_limiter: RunVar[anyio.CapacityLimiter] = RunVar("mlebench_graders")


@contextmanager
def temporary_file(name: str = "submission.csv") -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="mlebench-", ignore_cleanup_errors=True) as folder:
        yield Path(folder) / name


async def validate_file(path: Path, source: DataSource) -> str | None:
    """`None` if the file is valid, else the reason. Raises `MlebenchError` on a fault of ours."""
    return await _run("validate", path, source)


async def map_file_back(path: Path, source: DataSource, version: int) -> None:
    """Give the reference's ids to a file that was made on shuffled test items."""
    await _run("map back", path, source, version)


async def grade_file(path: Path | None, source: DataSource, version: int | None = None) -> Report:
    """Grade a file by the competition's newest version, or else by the earlier `version`."""
    try:
        return Report(**await _run("grade", path, source, version))
    except MlebenchError as fault:
        return Report.of(source.locate().competition, path, "error", error=str(fault))


async def _run(job: str, path: Path | None, source: DataSource, version: int | None = None) -> Any:
    if _limiter.get(None) is None:
        _limiter.set(anyio.CapacityLimiter(_AT_ONCE))
    files = [path, source.locate().answers] if path else []
    async with _limiter.get():
        if sum(file.stat().st_size for file in files if file.is_file()) <= IN_PROCESS_BYTES:
            return await anyio.to_thread.run_sync(_work, job, path, source, version, abandon_on_cancel=True)
        command = [sys.executable, "-P", "-m", __name__, job, str(path), source.model_dump_json(), json.dumps(version)]
        # In its own session, so that Ctrl-C reaches it only through us.
        ended = await anyio.run_process(command, check=False, start_new_session=True)
    if ended.returncode != 0:
        cause = ended.stderr.decode(errors="replace").strip()[-500:] or "It may have run out of memory."
        raise MlebenchError(f"The grader ended with status {ended.returncode}. {cause}")
    return json.loads(ended.stdout.splitlines()[-1])


def _work(job: str, path: Path | None, source: DataSource, version: int | None) -> Any:
    if job == "validate" and path:
        return validate(path, source.competition, source.data_dir, edition=source.edition)
    if job == "map back" and path:
        return map_back(path, source.locate(version))
    return grade_prepared(path, source.locate(version)).to_json()


if __name__ == "__main__":
    try:
        job, file, where, version = sys.argv[1:]
        print(json.dumps(_work(job, Path(file), DataSource.model_validate_json(where), json.loads(version))))
    except MlebenchError as error:
        sys.exit(str(error))
