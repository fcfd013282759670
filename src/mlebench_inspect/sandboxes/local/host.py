"""An agent's folder on the host itself, with the Python that runs Inspect."""

import os
import shlex
import site
import sys
from pathlib import Path

from mlebench_inspect._inspect.sandboxes import TOOLS_DIR_VARIABLE
from mlebench_inspect.errors import SandboxError
from mlebench_inspect.sandboxes import process
from mlebench_inspect.sandboxes.local import teardown
from mlebench_inspect.sandboxes.paths import Paths
from mlebench_inspect.sandboxes.process import Command

NOT_ISOLATED = (
    "The local sandbox is NOT ISOLATED: the agent's code runs as you, and can reach your files, "
    "the answers and the network. The log is marked so."
)
# The host's other variables stay out, so that at least no API key is printed into a transcript by accident.
_PASSED_ON = (
    "CUDA_VISIBLE_DEVICES",
    "LANG",
    "LC_ALL",
    "LD_LIBRARY_PATH",
    "PYTHONPATH",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "TZ",
    "USER",
)


def furnish(root: Path) -> None:
    home = Path(Paths.under(str(root)).agent)
    root.mkdir(mode=0o700)
    for folder in (root / "bin", root / "tmp", home):
        folder.mkdir()
    for name in ("python", "python3"):
        (root / "bin" / name).write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
        (root / "bin" / name).chmod(0o755)
    # A login shell, which Inspect's bash tool starts, would forget the PATH.
    (home / ".profile").write_text(f"export PATH={shlex.quote(environment(root)['PATH'])}\n")


def environment(root: Path) -> dict[str, str]:
    path = [str(root / "bin"), str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]
    return {
        **{name: os.environ[name] for name in _PASSED_ON if name in os.environ},
        "PATH": os.pathsep.join(path),
        "TMPDIR": str(root / "tmp"),
        "JOBLIB_TEMP_FOLDER": str(root / "tmp"),  # or a killed script's arrays would stay in the host's /dev/shm
        "PYTHONUSERBASE": site.getuserbase(),
        TOOLS_DIR_VARIABLE: str(root / "tools"),
        teardown.MARK: str(root),
    }


def teardown_command(root: Path, keep: bool) -> list[str]:
    return [sys.executable, "-P", teardown.__file__, str(root), "keep" if keep else "remove"]


async def end_processes(root: Path, keep: bool = True) -> None:
    """Unless `keep`, the folder is removed too."""
    finished = await process.run(Command(teardown_command(root, keep)))
    if finished.code:
        raise SandboxError(f"The agent's processes could not be ended: {finished.stderr.decode(errors='replace')}")
