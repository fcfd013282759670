"""Keeping a task's own hooks under `task_with`, which sets a task's attributes to whatever it is given."""

from collections.abc import Callable, Mapping
from typing import Any

import inspect_ai
from inspect_ai import Task

from mlebench_inspect._inspect.trials import trial

Merge = Callable[[Any, Any], Any]
"""From an attribute's present value and the one that is given, to the one that it gets."""
MERGED = ("setup", "cleanup", "early_stopping", "metadata")


class MergingTask(Task):
    """A task on which `task_with` adds to some attributes, where it would replace them.

    Args:
        merges: For any of the attributes in `MERGED`.
        **arguments: As for `Task`.
    """

    _merges: Mapping[str, Merge] = {}

    def __init__(self, merges: Mapping[str, Merge], **arguments: Any) -> None:
        assert set(merges) <= set(MERGED), "The trial must cover every attribute."
        super().__init__(**arguments)
        self._merges = merges

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._merges:
            value = self._merges[name](getattr(self, name), value)
        super().__setattr__(name, value)


@trial("how task_with changes a task")
def _attributes_are_merged() -> bool:
    merged = object()
    task = MergingTask(dict.fromkeys(MERGED, lambda present, given: merged))
    changes: dict[str, Any] = dict.fromkeys(MERGED)
    changed = inspect_ai.task_with(task, **changes)
    return all(getattr(changed, name) is merged for name in MERGED)
