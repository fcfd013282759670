"""The user's description of their cluster, and from it the values of our chart for one attempt."""

import os
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from mlebench_inspect._util.reading import read_text
from mlebench_inspect._util.validation import first_problem
from mlebench_inspect.benchmark.prepared import data_folder
from mlebench_inspect.errors import SandboxError
from mlebench_inspect.sandboxes import container, inside
from mlebench_inspect.sandboxes.docker.processes import INIT
from mlebench_inspect.sandboxes.hardware import GB
from mlebench_inspect.sandboxes.settings import SandboxSettings

CHART = Path(__file__).with_name("chart")
VARIABLE = "MLEBENCH_K8S_VALUES"
"""A YAML file that describes your cluster, for `-T sandbox=k8s`. `sandboxes/k8s/values.yaml` is an example."""


class Cluster(BaseModel):
    """The file that `MLEBENCH_K8S_VALUES` names. Its keys are in camel case, such as `mountedAt` and `podSecurity`.

    A misspelt key is an error, since it could be the one that picks the GPU.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, alias_generator=to_camel)

    claim: str = Field("mlebench-data", min_length=1)
    """The volume claim that holds the data."""
    mounted_at: Path = Field(default_factory=data_folder)
    """The folder on Inspect's machine that matches the top of the claim. By default the data folder."""
    pod_security: Literal["privileged", "baseline"] = "privileged"
    """`baseline` fits a namespace that enforces that Pod Security Standard. Only a `NetworkPolicy` then closes the
    network, which is recorded as unenforced."""
    gpu_resource: str = "nvidia.com/gpu"
    """The resource that stands for a GPU."""
    disk: str | None = Field(None, pattern=r"^\d+(\.\d+)?[MGT]i?$")
    """A limit on the pod's ephemeral storage, such as `500Gi`. Past it, the pod is evicted."""
    abandoned_after_seconds: int = Field(3600, ge=1)
    """A pod that has not heard from Inspect for this long ends, and frees its GPU."""
    node_selector: dict[str, str] | None = None
    """The labels of the nodes that may run attempts, as in a pod. Use it to keep a run on one model of GPU."""
    tolerations: list[dict[str, Any]] | None = None
    """The taints that the pods tolerate, as in a pod."""
    runtime_class_name: str | None = None
    """The pods' runtime class, such as `nvidia`."""
    priority_class_name: str | None = None
    """The pods' priority class."""
    image_pull_secrets: list[dict[str, str]] | None = None
    """The secrets with which the image is pulled, as in a pod."""
    labels: dict[str, str] = Field(default_factory=dict)
    """More labels for each pod."""
    annotations: dict[str, str] = Field(default_factory=dict)
    """More annotations for each pod."""

    @classmethod
    def load(cls) -> Self:
        file = os.environ.get(VARIABLE)
        try:
            text = read_text(Path(file).expanduser(), error=SandboxError) if file else ""
            return cls.model_validate(yaml.safe_load(text) or {})
        except OSError as error:
            problem = str(error.strerror)
        except yaml.YAMLError as error:
            problem = f"it is not YAML: {error}"
        except ValidationError as invalid:
            problem = first_problem(invalid, settings=map(to_camel, cls.model_fields))
        raise SandboxError(f"{VARIABLE} names {file}, which cannot be used: {problem}.")

    def within_claim(self, folder: Path) -> str | None:
        """Never the top of the claim, which holds the answers too."""
        top = self.mounted_at.expanduser().resolve()
        folder = folder.resolve()
        return str(folder.relative_to(top)) if top in folder.parents else None

    def require_within_claim(self, folder: Path) -> str:
        path = self.within_claim(folder)
        if path is None:
            raise SandboxError(
                f"{folder} is not under {self.mounted_at}, where this machine is taken to see the claim {self.claim}. "
                f"Set mountedAt in the file that {VARIABLE} names, or keep the data on the claim."
            )
        return path


def attempt_values(cluster: Cluster, settings: SandboxSettings, name: str, mounts: dict[str, str]) -> dict[str, Any]:
    """`mounts` has the claim's folder for each path in the pod."""
    limits = {"cpu": f"{round(settings.cpus * 1000)}m", "memory": str(int(settings.memory_gb * GB))}
    if settings.gpus:
        limits[cluster.gpu_resource] = str(settings.gpus)
    if cluster.disk:
        limits["ephemeral-storage"] = cluster.disk
    programs = {"init": INIT} | {name: inside.source(name, __file__) for name in ("job_server", "unplug")}
    return {
        **cluster.model_dump(mode="json", by_alias=True, exclude_none=True),
        "name": name,
        "image": settings.image,
        "network": settings.network,
        "limits": limits,
        "sharedMemory": str(container.shared_memory_bytes(settings.memory_gb)),
        "mounts": mounts,
        # In a command, Kubernetes reads $(NAME) as a variable and $$ as a dollar.
        "programs": {name: source.replace("$", "$$") for name, source in programs.items()},
    }
