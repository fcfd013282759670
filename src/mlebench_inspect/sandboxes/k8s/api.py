"""Questions to the API server, which all block, and what a pod's status means."""

import json
import os
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any

from mlebench_inspect.errors import SandboxError

NAMESPACE_VARIABLE = "INSPECT_K8S_DEFAULT_NAMESPACE"
"""The namespace for `-T sandbox=k8s`. By default that of your kubeconfig's current context."""

_TIMEOUT = 30
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_NEVER_STARTS = ("InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError")
_PULL_PATIENCE = timedelta(minutes=5)
_START_PATIENCE = timedelta(hours=1)

Pod = dict[str, Any]


@cache
def _connect() -> tuple[Any, str]:
    """A client and the namespace, both found as inspect-k8s-sandbox finds its own."""
    from kubernetes import client, config

    chosen = os.environ.get(NAMESPACE_VARIABLE, "").strip()
    with suppress(config.ConfigException):
        context = config.list_kube_config_contexts()[1]["context"]
        return client.CoreV1Api(config.new_client_from_config()), chosen or context.get("namespace", "default")
    try:
        config.load_incluster_config()
    except config.ConfigException:
        raise SandboxError("There is no cluster to use. Set KUBECONFIG, or run Inspect in a pod.") from None
    return client.CoreV1Api(), chosen or _OWN_NAMESPACE.read_text(encoding="utf-8").strip()


def namespace() -> str:
    return _connect()[1]


def read(kind: str, name: str) -> dict[str, Any] | None:
    """`kind` is `pod` or `persistent_volume_claim`. `None` if there is no such thing."""
    from kubernetes.client import ApiException
    from urllib3.exceptions import HTTPError

    ask = getattr(_connect()[0], f"read_namespaced_{kind}")
    try:
        return json.loads(ask(name, namespace(), _preload_content=False, _request_timeout=_TIMEOUT).data)
    except ApiException as error:
        if error.status == 404:
            return None
        raise SandboxError(f"The Kubernetes API server would not show the {kind} {name}: {error.reason}.") from error
    except (HTTPError, OSError) as error:
        raise SandboxError(f"The Kubernetes API server does not answer: {error}") from error


def image_digest(pod: Pod) -> str | None:
    return pod["status"]["containerStatuses"][0].get("imageID", "").rpartition("@")[2] or None


def why_waiting(pod: Pod) -> str | None:
    """The scheduler's words, while no node has room."""
    conditions = pod["status"].get("conditions", [])
    return next((each.get("message") for each in conditions if each.get("reason") == "Unschedulable"), None)


def why_it_will_not_start(pod: Pod) -> str | None:
    cause = cause_of_death(pod)
    if cause:
        return cause
    if "startTime" not in pod["status"]:
        return None
    age = datetime.now(UTC) - datetime.fromisoformat(pod["status"]["startTime"])
    for waiting in _states(pod, "waiting"):
        patience = _PULL_PATIENCE if waiting.get("reason") == "ImagePullBackOff" else _START_PATIENCE
        if waiting.get("reason") in _NEVER_STARTS or age > patience:
            return f"The pod is stuck in {waiting.get('reason')}. {waiting.get('message', '')}".strip()
    return None


def cause_of_death(pod: Pod | None) -> str | None:
    if pod is None or "deletionTimestamp" in pod["metadata"]:
        return "The pod was deleted."
    status = pod["status"]
    if status.get("phase") == "Failed" and status.get("reason"):  # such as an eviction
        return f"The pod ended: {status['reason']}. {status.get('message', '')}".strip()
    for ended in _states(pod, "terminated"):
        if ended["exitCode"]:
            how = "ran out of memory" if ended.get("reason") == "OOMKilled" else "ended"
            return f"The pod {how} (exit code {ended['exitCode']}). {ended.get('message', '')[-1000:]}".strip()
    return "The pod ended." if status.get("phase") in ("Failed", "Succeeded") else None


def _states(pod: Pod, state: str) -> list[dict[str, Any]]:
    containers = [*pod["status"].get("initContainerStatuses", []), *pod["status"].get("containerStatuses", [])]
    return [each["state"][state] for each in containers if state in each.get("state", {})]
