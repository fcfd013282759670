"""Questions to the Docker engine. All of them block."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import docker
import requests

from mlebench_inspect.errors import SandboxError

HOST_VARIABLE = "DOCKER_HOST"
"""The socket of the Docker engine, as for `docker`. The engine must be on this machine, whose folders it mounts."""

MIN_ENGINE_VERSION = (20, 10)  # the first that can start a container with pulling off

_NO_DOCKER = "Start Docker, or pass -T sandbox=local to run without isolation."
_PODMAN = (
    "This machine has Podman in Docker's place, which our docker sandbox does not support. Install Docker Engine, "
    "pass -T sandbox=apptainer, or use an Inspect provider for Podman with --sandbox (docs/sandboxes.md)."
)
_SNAP = (
    "Docker is installed as a snap, whose confinement rejects containers that may gain no privileges, and hides "
    "folders that they mount. Run `sudo snap remove docker` (which deletes its images and volumes), and install "
    "Docker Engine from a package: https://docs.docker.com/engine/install/"
)


@contextmanager
def client() -> Iterator[docker.DockerClient]:
    if not shutil.which("docker"):
        if shutil.which("podman"):
            raise SandboxError(_PODMAN)
        raise SandboxError("Docker is not installed. Install it, or pass -T sandbox=local to run without isolation.")
    try:
        with closing(docker.from_env(timeout=120)) as connection:
            yield connection
    except docker.errors.APIError as error:
        raise SandboxError(f"The Docker engine rejected a request: {error.explanation}") from error
    except (docker.errors.DockerException, requests.RequestException) as error:
        if _is_podmans_alias():
            raise SandboxError(_PODMAN) from error
        if "Permission denied" in str(error):
            raise SandboxError(
                "You may not use the Docker engine. Join the group `docker` and log in again, or use rootless Docker."
            ) from error
        host = os.environ.get(HOST_VARIABLE)
        where = f" at {host}" if host else ""
        raise SandboxError(f"The Docker engine{where} does not answer. {_NO_DOCKER}") from error


def _is_podmans_alias() -> bool:
    """The package podman-docker installs a `docker` command, with no engine behind it."""
    with suppress(OSError, subprocess.SubprocessError):
        return b"podman" in subprocess.run(["docker", "--version"], capture_output=True, timeout=30).stdout.lower()
    return False


def info() -> dict[str, Any]:
    """What `docker info` says, if the engine is one that we can use."""
    with client() as engine:
        facts = engine.info()
        version = facts.get("ServerVersion", "")
        numbers = tuple(int(part) for part in version.split(".")[:2] if part.isdigit())
        too_old = len(numbers) == 2 and numbers < MIN_ENGINE_VERSION
        # Podman answers on Docker's socket, with a version number of its own.
        if "BuildahVersion" in facts or (too_old and "podman" in str(engine.version()).lower()):
            raise SandboxError(_PODMAN)
    if facts.get("DockerRootDir", "").startswith("/var/snap/"):
        raise SandboxError(_SNAP)
    if too_old:
        raise SandboxError(f"Docker {version} is too old. Install {'.'.join(map(str, MIN_ENGINE_VERSION))} or later.")
    return facts


def has_bridge() -> bool:
    with client() as engine:
        return any(network.name == "bridge" for network in engine.networks.list(names=["bridge"]))


def image_digest(name: str) -> str | None:
    with client() as engine:
        try:
            return engine.images.get(name).id
        except docker.errors.NotFound:
            return None


def container_state(name: str) -> dict[str, Any] | None:
    with client() as engine:
        try:
            return engine.containers.get(name).attrs["State"]
        except docker.errors.NotFound:
            return None
