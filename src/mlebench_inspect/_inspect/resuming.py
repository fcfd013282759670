"""Launching a task under an id of our choice, going on from an earlier log.

An eval set does the same, but it must own its folder: it deletes logs there, and stops at one that it cannot read.
"""

from collections.abc import Set
from dataclasses import dataclass, replace
from typing import Any

from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.log import EvalConfig, EvalDataset, EvalLog, EvalLogInfo, EvalSample, EvalSpec
from inspect_ai.model import Model, get_model

from mlebench_inspect._inspect.trials import Private, trial

_EVAL_INIT = Private("inspect_ai._eval.eval:eval_init", positional=1)
_RESOLVE = Private("inspect_ai._eval.loader:resolve_tasks", positional=6)
_PREVIOUS_TASK = Private(
    "inspect_ai._eval.task.task:PreviousTask",
    positional=0,
    keywords=("id", "task", "task_args", "model", "model_roles", "sandbox", "log", "log_info"),
)
_INVALIDATED = Private("inspect_ai._eval.task.run:InvalidatedPrior", positional=0)

SampleKey = tuple[str, int]
"""A sample's id and its epoch."""


@dataclass(frozen=True)
class EarlierLog:
    """A log whose finished samples a launch takes over, and whose checkpoints it restores."""

    header: EvalLog
    file: EvalLogInfo
    without_sample: Set[SampleKey] = frozenset()
    """These run again, from their checkpoints."""
    without_anything: Set[SampleKey] = frozenset()
    """These start anew."""


def eval_model(name: str) -> Model:
    """The model as `eval` would make it, with the keys, hooks and arguments of the environment."""
    return _EVAL_INIT(name)[0]


def launchable(task: Task, model: Model, task_id: str, earlier: EarlierLog | None) -> Any:
    """What to pass to `eval` so that the task runs under `task_id`.

    Args:
        task: Its samples have ids that mean the same in every launch.
        model: The one to run it with.
        task_id: For its log.
        earlier: A log with that id, which may have other samples and epochs.
    """
    (resolved,) = _RESOLVE(task, {}, model, None, None, None)
    if earlier is None:
        return replace(resolved, id=task_id)
    header = earlier.header.model_copy(deep=True)
    header.eval.dataset.samples = len(task.dataset)  # Inspect takes nothing over from a larger dataset.
    previous = _PREVIOUS_TASK(
        id=task_id,
        task=task,
        task_args=resolved.task_args,
        model=model,
        model_roles=resolved.model_roles,
        sandbox=resolved.sandbox,
        log=header,
        log_info=earlier.file,
    )
    (resolved,) = _RESOLVE(previous, {}, model, None, None, None)
    source = resolved.sample_source

    async def classify(id: str | int, epoch: int, sample: EvalSample | None) -> Any:
        if (str(id), epoch) in earlier.without_anything:
            return _INVALIDATED()
        if (str(id), epoch) in earlier.without_sample:
            return None
        return await source.seed.classify(id, epoch, sample)

    return replace(resolved, sample_source=source._replace(seed=source.seed._replace(classify=classify)))


@trial("how a task goes on from an earlier log")
async def _samples_are_taken_over() -> bool:
    task = Task(dataset=[Sample(id="a", input="")])
    model = get_model("none", memoize=False)
    spec = EvalSpec(created="2026-01-01", task="", model="", dataset=EvalDataset(samples=2), config=EvalConfig())
    file = EvalLogInfo(name="log.eval", type="file", size=0, mtime=None, task="", task_id="run", suffix=None)
    earlier = EarlierLog(EvalLog(eval=spec), file, without_sample={("a", 2)}, without_anything={("a", 3)})
    first = launchable(task, model, "run", None)
    later = launchable(task, model, "run", earlier)
    sample = EvalSample(id="a", epoch=1, input="", target="")
    found = [await later.sample_source.seed.classify("a", epoch, sample) for epoch in (1, 2, 3)]
    return first.id == later.id == "run" and found[:2] == [sample, None] and isinstance(found[2], _INVALIDATED.find())
