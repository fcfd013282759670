"""Running the `apptainer` program."""

import os
import shutil

from mlebench_inspect.errors import SandboxError

UNPACKING_VARIABLE = "APPTAINER_TMPDIR"
"""Where Apptainer unpacks an image while it builds a SIF file, in place of `/tmp`."""

# Only these reach Apptainer. The likes of APPTAINER_BIND and APPTAINERENV_*, which sites set, would open the sandbox.
_PASSED_ON = ("PATH", "HOME", "TMPDIR", UNPACKING_VARIABLE, "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS")

CONTAINED = ("--containall", "--no-init", "--no-eval", "--no-umask", "--no-mount=bind-paths,hostfs,cwd", "--cwd=/")


def apptainer() -> str:
    path = shutil.which("apptainer")
    if path:
        return path
    raise SandboxError(
        "Apptainer is not on the PATH. Try `module load apptainer`, or install conda-forge's, which needs no root."
    )


def bare_environment() -> dict[str, str]:
    return {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
