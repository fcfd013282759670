"""The defaults that are settled only when a run starts. A retry keeps those that its run began with."""

from contextlib import suppress
from dataclasses import dataclass

from inspect_ai.log import EvalSpec

from mlebench_inspect._util.atomic import write_atomically
from mlebench_inspect.attempts.conditions import Conditions
from mlebench_inspect.attempts.logs import planned
from mlebench_inspect.attempts.record import UnreadableRecordError
from mlebench_inspect.attempts.retries import RunStore
from mlebench_inspect.sandboxes.settings import SandboxSettings
from mlebench_inspect.tasks.descriptions import Wanted

_FULL_IMAGE = "full-image"
"""An empty file in the folder of a run whose default image is `full`. A record does not name an image's base."""


@dataclass
class RunChoices:
    sandbox: SandboxSettings
    descriptions: dict[str, Wanted]
    """By competition."""
    needs_weights: bool
    """Whether a sandbox that could load pretrained weights must have them or a network."""
    has_begun: bool
    """Whether an earlier launch of the run began an attempt."""
    refusal: str | None = None
    """Why no further attempt is started, once a sandbox has had neither."""


def earlier_conditions(spec: EvalSpec, store: RunStore) -> list[tuple[str, Conditions]]:
    """The competition and the conditions of each attempt that an earlier launch of this run began."""
    competitions, seeds = planned(spec)
    found = []
    for name in competitions:
        for epoch in range(1, seeds + 1):
            with suppress(UnreadableRecordError):  # If the attempt has yet to finish, the store has refused it.
                record = store.attempt(name, epoch).read(history=False)
                if record and record.conditions:
                    found.append((name, record.conditions))
    return found


def with_full_image(settings: SandboxSettings, spec: EvalSpec, store: RunStore, has_begun: bool) -> SandboxSettings:
    """The settings for a model on Kaggle competitions, unless the run's attempts began with another default."""
    marker = store.artifacts.run_folder(spec.task_id) / _FULL_IMAGE
    if not has_begun:
        write_atomically(marker, b"")
    return settings.preferring_full_image() if marker.exists() else settings
