"""The defaults that are settled only when a run starts. A retry keeps those that its run began with."""

from collections.abc import Iterable
from dataclasses import dataclass

from inspect_ai.log import EvalSpec

from mlebench_inspect._util.atomic import write_atomically
from mlebench_inspect.attempts.retries import RunStore
from mlebench_inspect.benchmark.prepared import Prepared
from mlebench_inspect.sandboxes.settings import SandboxSettings
from mlebench_inspect.tasks.descriptions import Wanted, wanted_description

_FULL_IMAGE = "full-image"
"""An empty file in the folder of a run whose default image is `full`. A record does not name an image's base."""


@dataclass(frozen=True)
class RunChoices:
    sandbox: SandboxSettings
    descriptions: dict[str, Wanted]
    """By competition."""
    needs_weights: bool
    """Whether a sandbox that could load pretrained weights must have them or a network."""
    has_begun: bool
    """Whether an earlier launch of the run began an attempt."""


def choose_defaults(
    spec: EvalSpec,
    store: RunStore,
    of_task: SandboxSettings,
    description: Wanted,
    data: list[Prepared],
    with_model: bool,
) -> RunChoices:
    """Settle the descriptions, the image and the weights of a launch.

    Args:
        spec: How Inspect runs the task.
        store: The run's attempts so far.
        of_task: The sandbox that the task was built with.
        description: The task's argument of that name.
        data: Of the competitions that are planned.
        with_model: Whether a model does the work.
    """
    earlier = [(record.competition_id, record.conditions) for record in store.begun() if record.conditions]
    has_begun = bool(earlier)
    began_with = {name: conditions.description for name, conditions in earlier}
    descriptions = {}
    for prepared in data:
        name = prepared.competition.id
        descriptions[name] = wanted_description(prepared, description, began_with.get(name))
    sandbox = of_task.overridden_by(spec.sandbox)
    needs_weights = False
    if wants_full_image(data, with_model):
        sandbox = _with_full_image(sandbox, spec, store, has_begun)
        offered = [conditions.weights for _, conditions in earlier]
        needs_weights = sandbox.weights and all(offered)
        if offered and all(each == [] for each in offered):  # `prepare` may have pulled some since.
            sandbox = sandbox.model_copy(update={"weights": False})
    return RunChoices(sandbox, descriptions, needs_weights, has_begun)


def wants_full_image(data: Iterable[Prepared], with_model: bool) -> bool:
    """Whether a new run's default is the `full` image and the pretrained weights, even without a GPU."""
    return with_model and any(prepared.competition.from_kaggle for prepared in data)


def _with_full_image(settings: SandboxSettings, spec: EvalSpec, store: RunStore, has_begun: bool) -> SandboxSettings:
    """The settings for a model on Kaggle competitions, unless the run's attempts began with another default."""
    marker = store.artifacts.run_folder(spec.task_id) / _FULL_IMAGE
    if not has_begun:
        write_atomically(marker, b"")
    return settings.preferring_full_image() if marker.exists() else settings
