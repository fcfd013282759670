"""The host's side of `inside/`: watching the submission, and the channel of `validate_submission.sh`."""

import json
import shlex
import time
from dataclasses import dataclass
from pathlib import Path

from mlebench_inspect.sandboxes import Workspace, inside

SETTLE_SECONDS = 0.5
_FULL_BELOW_BYTES = 1 << 20
_INSIDE = Path(__file__).with_name("inside")
_WAIT = (_INSIDE / "wait.py").read_text(encoding="utf-8")


@dataclass(frozen=True)
class Request:
    """A call of `validate_submission.sh` that is waiting for its answer."""

    file: str
    path: str


@dataclass(frozen=True)
class Look:
    version: float | None
    """Changes whenever the submission does; `None` if there is none."""
    changed_at: float
    """On the host's clock."""
    disk_full: bool
    request: Request | None


def validator_script(workspace: Workspace) -> str:
    script = (_INSIDE / "validate_submission.sh").read_text(encoding="utf-8")
    script = script.replace("@REQUESTS@", shlex.quote(_requests(workspace)))
    return script.replace("@SUBMISSION@", shlex.quote(workspace.paths.submission))


async def look(
    workspace: Workspace, seconds: float = 0, known: float | None = None, watch: bool = False
) -> Look | None:
    """Wait up to `seconds` for a request or, with `watch`, for a version other than `known` to settle.

    `None` if the look failed, which the agent can bring about by killing or starving it.
    """
    arguments = {
        "requests": _requests(workspace),
        "submission": workspace.paths.submission,
        "known": known,
        "watch": watch,
        "settle": SETTLE_SECONDS,
        "seconds": seconds,
    }
    command = inside.command(workspace.env.python, arguments)
    asked_at = time.time()
    try:
        result = await workspace.env.exec(command, _WAIT, cwd="/", timeout=int(seconds) + 45)
        seen = json.loads(result.stdout)
    except (TimeoutError, ValueError):
        return None
    # Zero unless the sandbox's clock is provably not ours, as on another node.
    skew = min(max(0.0, seen["now"] - time.time()), seen["now"] - asked_at)
    return Look(
        version=seen["changed"],
        changed_at=(seen["changed"] or 0.0) - skew,
        disk_full=seen["free"] is not None and seen["free"] < _FULL_BELOW_BYTES,
        request=seen["request"] and Request(**seen["request"]),
    )


async def answer(workspace: Workspace, request: Request, valid: bool, message: str) -> None:
    command = ["sh", "-c", 'cat > "${0%.ask}.answer"; rm -f "$0"', request.file]
    await workspace.env.exec(command, f"{int(not valid)}\n{message}\n", cwd="/")


def _requests(workspace: Workspace) -> str:
    return f"{workspace.paths.scratch}/.validator"
