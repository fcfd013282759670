"""What was settled when a host was checked for a run, so that every attempt of the run gets the same."""

from dataclasses import dataclass, field
from pathlib import Path

from mlebench_inspect.sandboxes.images import Image
from mlebench_inspect.sandboxes.settings import SandboxSettings


@dataclass(frozen=True)
class AgentImage:
    """An image that the solver brings. Sandboxes run it in place of the task's."""

    folder: Path
    """Where its Dockerfile is."""
    image: Image


@dataclass(frozen=True)
class ReadyHost:
    """A host that can make sandboxes with these settings."""

    settings: SandboxSettings
    task_image: Image | None = None
    """`None` where the provider has no image, or does not get it itself."""
    agent_image: AgentImage | None = None
    limit_options: dict[str, list[str]] = field(default_factory=dict)
    """For Apptainer: its options for each limit that it can set here."""
    image_paths: dict[Image, str] = field(default_factory=dict)
    """For Apptainer: the file or folder from which it can run each image here."""

    @property
    def image(self) -> Image:
        """The one that the sandboxes run."""
        if self.agent_image:
            return self.agent_image.image
        assert self.task_image
        return self.task_image
