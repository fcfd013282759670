"""Tools with which an agent looks at the clock and the machine, and waits for its jobs."""

import math
from typing import Any

import anyio
from inspect_ai.tool import Tool, ToolError, tool

from mlebench_inspect._util.durations import describe_seconds
from mlebench_inspect._util.text import as_on_screen, counted, sections, storable
from mlebench_inspect.attempts.attempt import current_attempt
from mlebench_inspect.errors import SandboxError
from mlebench_inspect.sandboxes import workspace
from mlebench_inspect.solvers.submissions import current_register
from mlebench_inspect.solvers.tools import ask_jobs

_BEST_ENTRIES = 5
_LOG_LENGTH = 4000
_LONGEST_WAIT = 7 * 24 * 3600


@tool(parallel=False)
def status() -> Tool:
    """A tool that tells the budget left, what the machine is doing, and the register's five best entries.

    Of the machine it tells the CPU, memory, GPU and disk in use, and the running processes.
    """

    async def execute() -> str:
        """See the budget left, the CPU, memory, GPU and disk in use, your running processes and your best entries."""
        machine = await describe_machine()
        return sections(
            ("Budget", current_attempt().meter.left()),
            ("Machine", machine),
            ("Register", await current_register().show(most=_BEST_ENTRIES)),
        )

    return execute


@tool(parallel=False)
def wait() -> Tool:
    """The tool `wait(seconds, pid)`, with which watching a training run costs no tokens.

    It returns when the process ends or the time is up, with the exit code and the end of the process's log.
    """

    async def execute(seconds: float, pid: int | None = None) -> str:
        """Wait until a process ends or the time is up, and see the end of its log. Waiting costs time, but no tokens.

        Args:
            seconds: The longest to wait. With 0 you see the log at once.
            pid: The process, such as one that `bash` started in the background. Leave it out to only wait.
        """
        if math.isnan(seconds) or seconds < 0:
            raise ToolError(f"The seconds must be 0 or more, not {seconds}.")
        seconds = min(seconds, _LONGEST_WAIT)
        if not pid:
            await anyio.sleep(seconds)
            return f"Waited for {describe_seconds(seconds)}."
        found = await ask_jobs("wait", "The wait failed", seconds=seconds, pid=pid) if pid > 0 else None
        if not (found and found["known"]):
            raise ToolError(f"There is no process {pid}. `status` lists those that are running.")
        if found["exit_code"]:
            cause = await workspace().lost_gpu()
            if cause:
                raise SandboxError(cause)
        if found["running"]:
            news = f"Process {pid} is still running after {describe_seconds(found['seconds'])} of waiting."
        else:
            code = "" if found["exit_code"] is None else f" with exit code {found['exit_code']}"
            news = f"Process {pid} has ended{code}, after {describe_seconds(found['seconds'])} of waiting."
        if found["output"] is None:
            return f"{news} Its output does not go to a file."
        output = as_on_screen(found["output"])[-_LOG_LENGTH:] or "(no output)"
        return storable(f"{news} The end of {found['log']}:\n\n{output}")

    return execute


async def describe_machine() -> str:
    """What is in use and what is running. If the sandbox is too busy to say, that is the answer."""
    settings = workspace().settings
    try:
        seen = await _look()
    except (ToolError, TimeoutError) as failure:
        return str(failure) or "The machine is too busy to answer."
    lines = [f"GPU {n}: {busy}% busy, {used} of {size} MiB in use" for n, (busy, used, size) in enumerate(seen["gpus"])]
    if not lines:
        lines.append("GPU: nvidia-smi did not answer" if settings.gpus else "GPU: none")
    lines.append(f"Disk: {_gigabytes(seen['disk_used'])} GB in use, {_gigabytes(seen['disk_free'])} GB free")
    if seen["count"] is None:
        return "\n".join([*lines, "CPU, memory and processes cannot be seen on this operating system."])
    lines = [
        f"CPU: {seen['cpus']:.1f} of {settings.cpus:g} in use",
        f"Memory: {_gigabytes(seen['memory'])} of {settings.memory_gb:g} GB in use",
        *lines,
        f"Running processes: {seen['count'] or 'none'}",
        *map(_describe_process, seen["processes"]),
    ]
    hidden = seen["count"] - len(seen["processes"])
    if hidden:
        lines.append(f"Not shown: {counted(hidden, 'smaller one')}.")
    return "\n".join(lines)


async def has_running_processes() -> bool:
    """Whether anything that the agent started is still running. A sandbox that is too busy to say has something."""
    try:
        return bool((await _look())["count"])
    except (ToolError, TimeoutError):
        return True


async def _look() -> dict[str, Any]:
    box = workspace()
    home = None if box.settings.isolated else box.paths.agent
    return await ask_jobs("look", "The look failed", home=home, folder=box.paths.code, gpus=box.settings.gpus)


def _describe_process(process: dict[str, Any]) -> str:
    log = f", log {process['log']}" if process["log"] else ""
    use = f"{process['cpus']:.1f} CPUs, {_gigabytes(process['memory'])} GB"
    return f"- {process['pid']} ({use}{log}): {process['command']}"


def _gigabytes(size: int) -> str:
    return f"{size / 2**30:,.1f}"
