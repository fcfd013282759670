"""From a task's arguments to the sandbox of each sample."""

import math
import re
from pathlib import Path
from typing import Any, Self

from inspect_ai.util import SandboxEnvironmentSpec
from pydantic import BaseModel

from mlebench_inspect.errors import SandboxError
from mlebench_inspect.sandboxes.backend import BACKENDS

PAPER_CPUS = 36
PAPER_MEMORY_GB = 440
PAPER_GPUS = 1

_MIN_CPUS = 0.1
_MIN_MEMORY_GB = 0.25
_UNITS_GB = {"m": 1 / 1024, "": 1, "g": 1, "t": 1024}


class SandboxSettings(BaseModel, frozen=True, extra="forbid"):
    """Also the configuration of our Inspect providers, and so stored in logs."""

    sandbox: str
    image: str | None = None
    """`cpu`, `gpu`, a folder with a Dockerfile, or the name of any image."""
    network: bool
    cpus: float
    memory_gb: float
    gpus: int
    data: str | None = None
    """The host's folder that the agent may read."""

    @classmethod
    def from_arguments(
        cls,
        sandbox: str = "docker",
        image: str | None = None,
        network: bool = False,
        cpus: float | None = None,
        memory: float | str | None = None,
        gpus: int | None = None,
    ) -> Self:
        """Whatever is not given is the paper's, capped by the host. What is given is never lowered."""
        if not isinstance(sandbox, str) or sandbox not in BACKENDS:
            raise SandboxError(f"There is no sandbox {sandbox!r}. Pass -T sandbox= one of {', '.join(BACKENDS)}.")
        if not isinstance(network, bool):
            raise SandboxError(f"network must be true or false, not {network!r}.")
        if image is not None and not (isinstance(image, str) and image.strip()):
            raise SandboxError(f"image must be cpu, gpu, a folder with a Dockerfile or an image's name, not {image!r}.")
        backend = BACKENDS[sandbox]
        host = backend.capacity()
        gpus = min(PAPER_GPUS, len(host.gpus)) if gpus is None else _gpus(gpus)
        return cls(
            sandbox=sandbox,
            image=backend.choose_image(image, gpus),
            network=network or not backend.isolated,
            cpus=min(PAPER_CPUS, host.cpus) if cpus is None else _cpus(cpus),
            memory_gb=min(PAPER_MEMORY_GB, host.memory_gb) if memory is None else _memory_gb(memory),
            gpus=gpus,
        )

    @property
    def isolated(self) -> bool:
        return BACKENDS[self.sandbox].isolated

    def builds(self, folder: Path) -> bool:
        """Whether the image is that of the Dockerfile in `folder`."""
        return self.image is not None and Path(self.image).is_absolute() and Path(self.image).resolve() == folder

    def spec(self, data: Path | None) -> SandboxEnvironmentSpec:
        """The sandbox of a sample whose public files are in `data`. It starts even if they are missing."""
        config = self.model_copy(update={"data": str(data.absolute()) if data else None})
        return SandboxEnvironmentSpec(f"mlebench-{self.sandbox}", config)

    def summary(self) -> str:
        where = f"{self.sandbox} sandbox, " + (f"image {self.image}" if self.isolated else "NOT ISOLATED")
        return (
            f"{where}; CPUs {self.cpus:g}, memory {self.memory_gb:g} GB, GPUs {self.gpus}; "
            f"network {'on' if self.network else 'off'}"
        )


def _number(value: Any) -> float:
    """NaN for anything that is not one, which then fails every comparison."""
    try:
        return math.nan if isinstance(value, bool) or math.isinf(float(value)) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _cpus(value: Any) -> float:
    if not _number(value) >= _MIN_CPUS:
        raise SandboxError(f"cpus must be a number, {_MIN_CPUS} or more, not {value!r}.")
    return _number(value)


def _gpus(value: Any) -> int:
    if not (_number(value) >= 0 and _number(value).is_integer()):
        raise SandboxError(f"gpus must be a whole number, 0 or more, not {value!r}.")
    return int(_number(value))


def _memory_gb(value: Any) -> float:
    match = re.fullmatch(r"([\d.]+)\s*(?:([mgt])(?:i?b|i)?)?", str(value).strip().lower())
    size = _number(match[1]) * _UNITS_GB[match[2] or ""] if match else math.nan
    if not size >= _MIN_MEMORY_GB:
        raise SandboxError(f"memory must be a size of 256m or more, such as 16 (GB), 16g or 512m, not {value!r}.")
    return size
