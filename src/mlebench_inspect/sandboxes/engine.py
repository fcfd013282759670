"""Questions to the Docker engine. All of them block."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import docker
import requests

from mlebench_inspect.errors import SandboxError
from mlebench_inspect.sandboxes import leases
from mlebench_inspect.sandboxes.inside.keeper import ABANDONED

MIN_ENGINE_VERSION = (20, 10)  # the first that can start a container with pulling off
LEASE_LABEL = "mlebench.lease"

_NO_DOCKER = "Start Docker, or pass -T sandbox=local to run without isolation."


@contextmanager
def client() -> Iterator[docker.DockerClient]:
    if not shutil.which("docker"):
        raise SandboxError("Docker is not installed. Install it, or pass -T sandbox=local to run without isolation.")
    try:
        with closing(docker.from_env(timeout=120)) as connection:
            yield connection
    except docker.errors.APIError as error:
        raise SandboxError(f"The Docker engine refused a request: {error.explanation}") from error
    except (docker.errors.DockerException, requests.RequestException) as error:
        if "Permission denied" in str(error):
            raise SandboxError(
                "You may not use the Docker engine. Join the group `docker` and log in again, or use rootless Docker."
            ) from error
        where = f" at {host}" if (host := os.environ.get("DOCKER_HOST")) else ""
        raise SandboxError(f"The Docker engine{where} does not answer. {_NO_DOCKER}") from error


def info() -> dict[str, Any]:
    """What `docker info` says, if the engine is one that we can use."""
    with client() as engine:
        facts = engine.info()
    version = facts.get("ServerVersion", "")
    numbers = tuple(int(part) for part in version.split(".")[:2] if part.isdigit())
    if len(numbers) == 2 and numbers < MIN_ENGINE_VERSION:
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


def remove_orphans(kept_too: bool = False) -> list[str]:
    """Removes our containers whose lease has lapsed: Inspect and the watchdog were both killed.

    `kept_too` also removes those that --no-sandbox-cleanup left to be looked at.
    Only leases of our own folder can be judged. Another's may lie where this process cannot see it.
    """
    removed = []
    with client() as engine:
        for container in engine.api.containers(all=True, filters={"label": LEASE_LABEL}):
            lease = Path(container["Labels"][LEASE_LABEL])
            kept = container["State"] == "exited" and f"({ABANDONED})" not in container["Status"]
            if (kept_too or not kept) and lease.parent == leases.lease_folder() and not leases.is_held(lease):
                try:
                    engine.api.remove_container(container["Id"], force=True, v=True)
                except docker.errors.APIError as error:
                    if error.status_code not in (404, 409):  # another process was quicker
                        raise
                removed.append(container["Names"][0].lstrip("/"))
    return removed
