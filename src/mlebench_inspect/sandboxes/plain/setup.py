"""Furnishes another provider's sandbox for an attempt, and finds out what it really has.

### What is recorded of another provider's sandbox

The agent is the provider's default user. It is told the CPUs, memory, GPUs and network that the sandbox really has.
These are read from the kernel, the cgroup and CUDA, and nothing is contacted to test the network. The record's
`unenforced` can have these entries:

- `cpus`, `memory`: no limit can be seen, or it differs by over 10% from a `-T cpus` or `-T memory` that you gave.
- `processes`: no limit on processes can be seen.
- `gpus`: there are more than a `-T gpus` that you gave. Fewer is an `error`.
- `network`: you did not ask for one, but an interface other than the loopback is up, or the kernel does not say. The
  record then has `network: true`, even if a firewall outside blocks everything.
- `data`: the agent can change the data, as when it is root and the data was uploaded.

The image is recorded by a hash of its Python packages' names and versions, since a provider does not tell its digest.

Where the sandbox has root, the paths are the usual ones. Otherwise they lie under one folder, and solvers take them
from `workspace().paths`. Once the attempt has started, Inspect's `sandbox()` and its tools work in the code folder.

A provider that runs commands on the host itself, such as Inspect's `local`, isolates nothing. The run warns, and the
record says so. The agent gets a copy of the data, the Python that runs Inspect, and none of its API keys in the
environment.
"""

import json
import logging
import secrets
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from inspect_ai.util import warn_once

from mlebench_inspect._inspect.sandboxes import replace_default_sandbox
from mlebench_inspect.errors import SandboxError
from mlebench_inspect.sandboxes import inside
from mlebench_inspect.sandboxes.base import require
from mlebench_inspect.sandboxes.hardware import GB
from mlebench_inspect.sandboxes.local import host
from mlebench_inspect.sandboxes.mounts import Mount
from mlebench_inspect.sandboxes.paths import Paths
from mlebench_inspect.sandboxes.plain.environment import PlainSandbox
from mlebench_inspect.sandboxes.plain.upload import provide
from mlebench_inspect.sandboxes.settings import SandboxSettings
from mlebench_inspect.sandboxes.weights import WEIGHTS_AT

_TOLERANCE = 0.1  # a machine shows somewhat less memory than it is sold with

logger = logging.getLogger(__name__)


async def set_up(sandbox: PlainSandbox, metadata: Mapping[str, Any]) -> None:
    """Afterwards Inspect's `sandbox()` is `sandbox` too, so that its tools start where and as the agent does."""
    found = await _look_around(sandbox)
    settings = sandbox.settings.for_sample(metadata)
    sandbox.born = found["born"]
    sandbox.settings = settings.model_copy(update={"on_host": found["on_host"]})
    if found["on_host"]:
        warn_once(logger, host.NOT_ISOLATED.replace("local", settings.sandbox, 1))
    if found["on_host"] or not await _take_usual_paths(sandbox, tuple(found["agent"])):
        await _take_folder(sandbox, f"{found['folder'].rstrip('/')}/workspace-{secrets.token_hex(6)}")
    await _record_machine(sandbox)
    for mount in settings.mounts():
        if mount.optional:
            _note_optional(sandbox, mount, found["filled"])
        elif mount.exists():
            await _provide_required(sandbox, mount)
    await _link_weights(sandbox, found["weights"])
    now = sandbox.settings
    if sandbox.unenforced:
        warn_once(
            logger,
            f"The {now.sandbox} sandbox has CPUs {now.cpus:g}, memory {now.memory_gb:g} GB and GPUs {now.gpus}. "
            f"The log records these as unenforced: {', '.join(sandbox.unenforced)}.",
        )
    sandbox.siblings = replace_default_sandbox(sandbox.provider, sandbox)
    sandbox.ready = True


async def _look_around(sandbox: PlainSandbox) -> dict[str, Any]:
    with tempfile.NamedTemporaryFile() as token:
        arguments = {
            "of_the_host": [token.name, sys.executable],
            "places": [mount.target for mount in sandbox.settings.mounts() if mount.optional],
            "weights": WEIGHTS_AT,
        }
        result = None
        with suppress(FileNotFoundError):
            result = await sandbox.exec_plainly(
                inside.command("python3", arguments), inside.source("surroundings", __file__)
            )
    if result is None or not result.success:
        said = "python3 was not found"
        if result:
            said = (result.stderr or result.stdout).strip()[-1000:]
        raise SandboxError(
            f"The {sandbox.settings.sandbox} sandbox needs /bin/sh, bash and python3 (3.8 or later) on its PATH. "
            f"Give it one of our images, which `mlebench image build` makes. It said: {said}"
        )
    return json.loads(result.stdout.splitlines()[-1])


async def _take_usual_paths(sandbox: PlainSandbox, agent: tuple[int, int]) -> bool:
    """False without root, and on a machine where another attempt has them, whose files must not count as ours."""
    sandbox.root = "/home"
    user = "root" if agent[0] else None
    claim = '[ "$(id -u)" = 0 ] && [ ! -e "$2" ] && mkdir -p /home && mkdir "$0" && chown "$1" "$0"'
    cmd = ["/bin/sh", "-c", claim, sandbox.spool, "{}:{}".format(*agent), sandbox.paths.submission]
    with suppress(Exception):  # a provider may refuse root with any error
        if (await sandbox.exec_plainly(cmd, user=user, repeatable=False)).success:
            sandbox.harness_user = user
            await sandbox.make_folders(agent)
            return True
    sandbox.harness_user = None
    return False


async def _take_folder(sandbox: PlainSandbox, root: str) -> None:
    sandbox.root = root
    sandbox.paths = Paths.under(root)
    if sandbox.settings.on_host:
        sandbox.python = sys.executable
        host.furnish(Path(root))
    require(await sandbox.exec_plainly(["mkdir", "-p", sandbox.spool]), f"make the agent's folders in {root}")
    await sandbox.make_folders()


def _note_optional(sandbox: PlainSandbox, mount: Mount, filled: list[str]) -> None:
    """It is never uploaded, so the provider's configuration decides. `filled` are the places that hold something."""
    if sandbox.settings.on_host:
        if mount.exists():
            sandbox.mounts[mount.name] = mount.in_place()
    elif mount.target in filled:
        sandbox.mounts[mount.name] = mount


async def _provide_required(sandbox: PlainSandbox, mount: Mount) -> None:
    has_usual_paths = sandbox.paths == Paths()
    placed = mount if has_usual_paths else mount.under(str(sandbox.root))
    await provide(sandbox, mount, placed.target)
    sandbox.mounts[mount.name] = placed
    program = inside.source("data_sample")
    access = await sandbox.ask(program, "read the data", check="access", folder=f"{placed.target}/")
    if access["writable"] and not mount.is_treatment:
        sandbox.unenforced.append(mount.name)


async def _link_weights(sandbox: PlainSandbox, folders: list[str]) -> None:
    """`folders` are those of the models in the sandbox, which may be on a volume that the host does not have."""
    settings = sandbox.settings
    if settings.on_host:
        await sandbox.link_weights(settings.offered_weights())
    elif settings.weights:
        await sandbox.link_weights([name.removeprefix("models--").replace("--", "/") for name in folders])
    elif folders and "weights" in dict(settings.given):
        raise SandboxError(
            f"-T weights=false was given, but the {settings.sandbox} sandbox has pretrained weights at {WEIGHTS_AT}. "
            "Take them out of its configuration, or leave out the argument."
        )


async def _record_machine(sandbox: PlainSandbox) -> None:
    """Replaces the settings with what was found, and lists what was promised or asked for and does not hold."""
    found = await sandbox.ask(inside.source("machine"), "examine the sandbox")
    gpus = await sandbox.ask(inside.source("gpus"), "count the GPUs", check="count", named=True)
    asked = sandbox.settings
    given = dict(asked.given)
    if "gpus" in given and gpus["count"] < asked.gpus:
        raise SandboxError(
            f"GPUs asked for: {asked.gpus}. In the sandbox {gpus['detail']}. "
            f"Ask for them in the {asked.sandbox} sandbox's own configuration, or leave out -T gpus."
        )
    if not gpus["count"] and "error" in gpus["detail"] and not asked.on_host:
        warn_once(logger, f"The sandbox has NVIDIA's driver, but {gpus['detail']}. The attempt runs without a GPU.")
    holds = dict.fromkeys(found["holds"], False) if asked.on_host else found["holds"]
    gigabytes = found["memory"] / GB
    # Rounded, or two machines of one kind would count as different hardware.
    digits = 2 if holds["memory"] or gigabytes < 1 else None
    memory_gb = round(gigabytes, digits)
    if holds["network"] and "network" in given:
        warn_once(logger, f"-T network=true was given, but the {asked.sandbox} sandbox has no network.")
    sandbox.unenforced = _unenforced(asked, holds, found["cpus"], memory_gb, gpus["count"])
    sandbox.own_cgroup = holds["memory"]
    sandbox.gpu_model = gpus.get("model")
    sandbox.settings = asked.model_copy(
        update={
            "cpus": round(found["cpus"], 2),
            "memory_gb": memory_gb,
            "gpus": gpus["count"],
            "network": not holds["network"],
            "image": _image_name(asked),
        }
    )


def _unenforced(asked: SandboxSettings, holds: dict[str, bool], cpus: float, memory_gb: float, gpus: int) -> list[str]:
    """`holds` says of each limit whether the sandbox has one at all, and the numbers are those that were found."""
    given = dict(asked.given)
    unenforced = []
    if not holds["cpus"] or ("cpus" in given and not _near(cpus, asked.cpus)):
        unenforced.append("cpus")
    if not holds["memory"] or ("memory" in given and not _near(memory_gb, asked.memory_gb)):
        unenforced.append("memory")
    if not holds["processes"]:
        unenforced.append("processes")
    if not holds["network"] and "network" not in given:
        unenforced.append("network")
    if "gpus" in given and gpus != asked.gpus:
        unenforced.append("gpus")
    return unenforced


def _image_name(settings: SandboxSettings) -> str | None:
    """Where the provider's configuration chose the image, its file's name stands for it."""
    if settings.on_host:
        return None
    if settings.image:
        return settings.image
    if settings.provider and isinstance(settings.provider.config, str):
        return f"{settings.sandbox}:{Path(settings.provider.config).name}"
    return settings.sandbox


def _near(found: float, asked: float) -> bool:
    return abs(found - asked) <= _TOLERANCE * asked
