"""Starts a background command, waits for a process, or looks at what the machine is doing. Prints JSON.

It suits any image: Python 3.8 or later, and the standard library only.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from mlebench_inspect.sandboxes.inside import shared_memory

_TICK = 0.1
_LOOK_SECONDS = 0.02
_SAMPLE_SECONDS = 0.25
_TAIL_BYTES = 64_000
_MAX_PROCESSES = 12
_HARNESS = ("\0-I\0-S\0", "inspect-sandbox-tools", "sandbox-services", "runc\0init")
"""What marks the command lines of our own programs, of Inspect's, and of Docker's as it starts one."""
_GPU_FIELDS = "--query-gpu=utilization.gpu,memory.used,memory.total"


def start(command: str, cwd: str, log: str, jobs: str) -> dict:
    """A watcher stays behind as the command's parent, to write down its exit code and clear up if it fails."""
    for folder in (Path(cwd), Path(log).parent, Path(jobs)):
        folder.mkdir(parents=True, exist_ok=True)
    os.chdir(cwd)
    reader, writer = os.pipe()
    if os.fork():
        os.close(writer)
        return {"pid": int(os.read(reader, 32) or sys.exit(1))}  # Or the watcher has printed why it failed.
    os.setsid()
    leftovers = shared_memory.Leftovers()  # With no note: commands that it cannot count run beside this one.
    leftovers.begin()
    with Path(log).open("wb") as output:
        process = subprocess.Popen(
            ["bash", "-c", command], stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
    job = Path(jobs, str(process.pid))
    with contextlib.suppress(OSError):  # On a full disk the command still runs.
        job.write_text(json.dumps({"log": log, "watcher": os.getpid()}), encoding="utf-8")
    os.write(writer, str(process.pid).encode())
    os.closerange(0, writer + 1)
    while process.poll() is None:
        leftovers.look()
        time.sleep(_LOOK_SECONDS)
    code = process.returncode
    if code:
        removed = leftovers.remove()
        with contextlib.suppress(OSError), Path(log).open("a", encoding="utf-8") as file:
            file.write(removed)
    with contextlib.suppress(OSError):
        job.write_text(json.dumps({"log": log, "exit_code": code if code >= 0 else 128 - code}), encoding="utf-8")
    os._exit(0)


def job_of(pid: int, jobs: str) -> dict:
    try:
        return json.loads(Path(jobs, str(pid)).read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return {}


def stat_of(pid: int) -> list[bytes]:
    """The fields of /proc/PID/stat from the state on."""
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return []


def is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except (OSError, OverflowError) as error:
        return isinstance(error, PermissionError)
    return stat_of(pid)[:1] != [b"Z"]


def tail(path: str) -> str | None:
    with contextlib.suppress(OSError):
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
                return file.read(_TAIL_BYTES).decode(errors="replace")
    return None


def wait(seconds: float, pid: int, jobs: str) -> dict:
    job = job_of(pid, jobs)
    began = time.monotonic()
    known = bool(job) or is_running(pid)
    log = job.get("log") or os.path.realpath(f"/proc/{pid}/fd/1")
    # The watcher ends a moment after the command, once the exit code is written.
    watched = [] if "exit_code" in job else [pid, job.get("watcher", pid)]
    while (running := any(map(is_running, watched))) and time.monotonic() - began < seconds:
        time.sleep(_TICK)
    found = {"known": known, "running": running, "exit_code": job_of(pid, jobs).get("exit_code")}
    return {**found, "seconds": time.monotonic() - began, "log": log, "output": tail(log)}


def agent_processes(home: str | None) -> dict[int, str]:
    """Their command lines by id. Among a host's processes, the agent's are those with its `home`."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            command = (folder / "cmdline").read_bytes().decode(errors="replace")
            if folder.stat().st_uid != os.getuid() or not command or any(mark in command for mark in _HARNESS):
                continue
            if home is None or os.fsencode(f"HOME={home}") in (folder / "environ").read_bytes().split(b"\0"):
                found[int(folder.name)] = " ".join(command.replace("\0", " ").split())[:200]
    return found


def cpu_seconds(pid: int) -> float:
    return sum(map(int, stat_of(pid)[11:13])) / os.sysconf("SC_CLK_TCK")


def memory_bytes(pid: int) -> int:
    """The proportional size, where the kernel gives it: the workers of a data loader share most of their pages."""
    for name, field in (("smaps_rollup", "Pss:"), ("status", "VmRSS:")):
        with contextlib.suppress(OSError, ValueError):
            words = Path(f"/proc/{pid}/{name}").read_text(encoding="utf-8").split()
            return int(words[words.index(field) + 1]) * 1024
    return 0


def gpu_use() -> list[list[str]]:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    command = ["nvidia-smi", _GPU_FIELDS, "--format=csv,noheader,nounits"]
    if visible:
        command.append(f"--id={visible}")
    try:
        lines = subprocess.run(command, capture_output=True, text=True, timeout=30, check=True).stdout.splitlines()
    except (OSError, subprocess.SubprocessError):
        return []
    return [line.split(", ") for line in lines if line.count(", ") == 2]


def look(home: str | None, folder: str, gpus: int, jobs: str) -> dict:
    commands = agent_processes(home)
    began = time.monotonic()
    before = {pid: cpu_seconds(pid) for pid in commands}
    time.sleep(_SAMPLE_SECONDS if commands else 0)
    used = {pid: max(cpu_seconds(pid) - before[pid], 0) for pid in commands}
    span = time.monotonic() - began
    processes: list[dict] = [
        {"pid": pid, "command": command, "cpus": used[pid] / span, "memory": memory_bytes(pid)}
        for pid, command in commands.items()
    ]
    for process in processes:
        process["log"] = job_of(process["pid"], jobs).get("log")
    processes.sort(key=lambda each: (not each["log"], -each["cpus"], -each["memory"]))
    disk = shutil.disk_usage(folder)
    return {
        **{name: sum(each[name] for each in processes) for name in ("cpus", "memory")},
        "count": len(processes) if Path("/proc/self").exists() else None,
        "processes": processes[:_MAX_PROCESSES],
        "gpus": gpu_use() if gpus else [],
        "disk_used": disk.used,
        "disk_free": disk.free,
    }


if __name__ == "__main__":
    arguments = json.loads(sys.argv[1])
    print(json.dumps(globals()[arguments.pop("action")](**arguments)))
