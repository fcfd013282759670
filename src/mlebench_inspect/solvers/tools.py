"""Tools for any agent that works on a competition.

### Long output of a command

When `bash`, `python` or `mlab`'s `run_script` shows only a part of a command's output, the first line names a file in
`/home/scratch/outputs` that has all of it. A file holds up to 100 MB and a tenth of the free disk, and the line says so
if that was not enough. The oldest files are removed once they hold 400 MB, and none outlasts a restart.

A register, notes or a summary that is shown in part names its file too. `aide`'s model can read no file, and is told
only how much was left out.
"""

import json
import secrets
from datetime import UTC, datetime
from typing import Any

import anyio
from inspect_ai import tool as inspect_tools
from inspect_ai.model import ContentImage, ContentText, get_model
from inspect_ai.tool import Tool, ToolDef, ToolError, ToolResult, text_editor, tool

from mlebench_inspect._util.text import as_on_screen, storable
from mlebench_inspect.attempts.attempt import current_attempt, solving
from mlebench_inspect.attempts.failures import cause_of_run
from mlebench_inspect.attempts.validator import INVALID
from mlebench_inspect.sandboxes import workspace
from mlebench_inspect.sandboxes.results import CommandResult
from mlebench_inspect.solvers import scripts
from mlebench_inspect.solvers.cuts import clip_output

TIMEOUT = 32_400
SCRIPTS_FOLDER = "python_calls"
OUTPUTS_FOLDER = "outputs"
_FAILED = "\n\nThe command failed. "
MAX_OUTPUT_CHARACTERS = 12_000
"""Characters of a command's output that an agent is shown by our tools. The rest is in a file."""
_KEPT_BYTES = 1 << 20
_INSPECTS_LIMIT = 16 * 1024
_ROOM_FOR_FAILURE = 300
_MAX_COMMAND_BYTES = 100_000  # Linux takes 128 KiB in one argument.
_MAX_PATH_LENGTH = 1000
_IMAGE_SIDE = 1024
_HELPER_SECONDS = 300
# Each snapshot reads and lists every file, so thousands of old scripts are joined into files of a hundred.
_RUN_SCRIPT = """set -- "${0%/*}"/[0-9]*.py
if [ $# -gt 100 ]; then
    for file; do echo "# ${file##*/}"; cat "$file"; echo; done > "${0%/*}/until-${0##*/}" &&
        for file; do [ "$file" = "$0" ] || rm "$file"; done
fi
PYTHONPATH="$PWD${PYTHONPATH:+:$PYTHONPATH}" exec python3 "$0\""""


def agent_tools(timeout: float = TIMEOUT) -> list[Tool]:
    """`bash`, `python`, `text_editor` and `validate_submission`.

    `bash` opens a new shell in the code folder. What it starts ends with it, unless the call has `background=true`.
    `python` runs a script in the code folder and keeps it in `python_calls/` there, where older ones are joined into
    files of a hundred. `text_editor` is Inspect's.

    Unlike with Inspect's own `bash` and `python`, a command that exhausts its time, memory or processes is stopped with
    all that it started, and the agent is told why.

    Args:
        timeout: Seconds that one command may run.
    """
    return [bash(timeout), python(timeout), text_editor(), validate_submission()]


@tool(viewer=ToolDef(inspect_tools.bash()).viewer, parallel=False)
def bash(timeout: float = TIMEOUT) -> Tool:
    async def execute(command: str, background: bool = False) -> str:
        """Run a command in a new shell, in the code folder. Whatever it starts is stopped when it returns.

        Args:
            command: The bash command.
            background: Return at once and leave the command running, with its output in a file that you can read.
        """
        box = workspace()
        if "\0" in command or len(json.dumps(command)) > _MAX_COMMAND_BYTES:
            raise ToolError("The command is too long or holds a null character. Write it to a file with the editor.")
        if not background:
            return await run_for_agent(["bash", "-c", command], timeout)
        log = f"{box.paths.logs}/background-{secrets.token_hex(3)}.log"
        job = {"command": storable(command), "cwd": box.paths.code, "log": log}
        started = await ask_jobs("start", "The command could not be started", **job)
        return f"It runs as process {started['pid']}, and its output goes to {log}."

    return execute


@tool(viewer=ToolDef(inspect_tools.python()).viewer, parallel=False)
def python(timeout: float = TIMEOUT) -> Tool:
    async def execute(code: str) -> str:
        """Run Python code as a new script, in the code folder. Only files last from one call to the next.

        Args:
            code: The script. You see only what it prints.
        """
        box = workspace()
        # In the code folder, so that it is saved with the rest. The names sort in the order of the calls.
        script = f"{box.paths.code}/{SCRIPTS_FOLDER}/{datetime.now(UTC):%Y%m%d-%H%M%S-%f}.py"
        await write_text(script, code)
        return await run_for_agent(["sh", "-c", _RUN_SCRIPT, script], timeout)

    return execute


@tool
def validate_submission() -> Tool:
    """A tool that tells an agent whether a file is a valid submission and, if not, why. It never gives a score."""

    async def execute(path: str = "") -> str:
        """Check whether a file is a valid submission. This does not tell you its score.

        Args:
            path: The CSV file to check. Leave it empty to check your submission in its place.
        """
        return (await current_attempt().validate(checked_path(path) or None)).message

    return execute


@tool(parallel=False)
def view_image() -> Tool:
    """The tool `view_image(path)`, which shows the model an image, scaled down to 1,024 pixels a side.

    The sandbox needs Pillow, which our images have.
    """

    async def execute(path: str) -> ToolResult:
        """Look at an image, such as a training example or a plot that you have saved. A large one is scaled down.

        Args:
            path: A PNG, JPEG, TIFF or other common image file.
        """
        arguments = {"path": workspace().paths.resolve(checked_path(path)), "side": _IMAGE_SIDE}
        image = await _ask("shrink_image.py", ["-I"], arguments, f"{path} cannot be shown")
        size, shown = (" × ".join(map(str, image[name])) for name in ("size", "shown"))
        words = f"{path} has {size} pixels in mode {image['mode']}, and is shown at {shown}."
        return [ContentText(text=words), ContentImage(image=image["url"])]

    return execute


def checked_path(path: str) -> str:
    """A path from a model, unless the operating system would not take it."""
    if "\0" in path or len(path) > _MAX_PATH_LENGTH or storable(path) != path:
        raise ToolError("The path is too long, or holds a character that no path can have.")
    return path


async def ask_jobs(action: str, trouble: str, **arguments: Any) -> dict[str, Any]:
    """Call a function of scripts/jobs.py in the sandbox. If it fails, the agent is told `trouble` and the cause."""
    arguments |= {"action": action, "jobs": f"{workspace().paths.scratch}/.jobs"}
    return await _ask("jobs.py", ["-I", "-S"], arguments, trouble)


async def _ask(script: str, flags: list[str], arguments: dict[str, Any], trouble: str) -> dict[str, Any]:
    env = workspace().env
    command = [env.python, *flags, "-", json.dumps(arguments)]
    unbuffered = {"PYTHONUNBUFFERED": "1"}
    with anyio.fail_after(arguments.get("seconds", 0) + _HELPER_SECONDS):
        # A background command inherits the variable, which keeps its log up to date.
        result = await env.run_once(command, scripts.source(script), unbuffered)
    if not result.success:
        cause = result.stderr.strip().rpartition("\n")[2][-500:] or f"exit code {result.returncode}"
        raise ToolError(f"{trouble}: {cause}")
    return json.loads(result.stdout)


async def write_text(path: str, text: str, append: bool = False) -> None:
    """Write as the agent. A failure is the agent's to deal with, and does not end the attempt."""
    box = workspace()
    redirection = ">>" if append else ">"
    script = f'mkdir -p "${{0%/*}}" && cat {redirection} "$0"'
    result = await box.env.exec(
        ["sh", "-c", script, box.paths.resolve(path)], text.encode(errors="replace"), timeout=60
    )
    if not result.success:
        raise ToolError(f"{path} could not be written: {result.stderr.strip()[-500:]}")


async def keep_whole(name: str, text: str) -> str:
    """Put a text that the agent sees only a part of in a file, and return a sentence on where. Empty if that fails."""
    path = f"{workspace().paths.scratch}/{OUTPUTS_FOLDER}/{name}"
    try:
        await write_text(path, text)
    except (ToolError, TimeoutError):
        return ""
    return f"All of it is in {path}"


async def run_for_agent(command: list[str], timeout: float) -> str:
    """Run a command, and return what the agent is told of it. A failure is counted in the attempt's record too."""
    box = workspace()
    most_bytes = _most_bytes_shown()
    copy = f"{box.paths.scratch}/{OUTPUTS_FOLDER}/{secrets.token_hex(4)}.log"
    run = await box.run(command, timeout, output_limit=_KEPT_BYTES, copy=(copy, min(most_bytes, MAX_OUTPUT_CHARACTERS)))
    attempt = solving.get(None)
    if attempt:
        attempt.count_failure(cause_of_run(run))
    output = as_on_screen(run.output) or "(no output)"
    if len(output) > MAX_OUTPUT_CHARACTERS or len(output.encode()) > most_bytes or run.output_bytes > _KEPT_BYTES:
        # First, where it outlasts any further cut.
        output = f"{_where_the_rest_is(run, copy)}\n{clip_output(output, MAX_OUTPUT_CHARACTERS)}"
    if run.success:
        return output
    problem = run.problem or f"Exit code {run.exit_code}."
    return f"{output}{_FAILED}{problem}"


def _most_bytes_shown() -> int:
    """Of a command's output, before Inspect cuts the tool's result too."""
    attempt = solving.get(None)
    limit = get_model().config.max_tool_output if attempt else None
    return max((limit or _INSPECTS_LIMIT) - _ROOM_FOR_FAILURE, 0)


def _where_the_rest_is(run: CommandResult, copy: str) -> str:
    if not run.copied_bytes:
        return "[The output is long, and no copy could be kept. To read all of it, send it to a file.]"
    if run.copied_bytes < run.output_bytes:
        return f"[The output is long. The first {run.copied_bytes:,} of its {run.output_bytes:,} bytes are in {copy}]"
    return f"[The output is long. All of it is in {copy}]"


def tells_of_failure(result: str) -> bool:
    """Whether a tool's result is that of a command that failed, or of a file that is not valid."""
    return _FAILED in result or result.startswith(INVALID)
