"""Inspect's entry point: importing this module registers the tasks, solvers, scorers and sandboxes."""

from mlebench_inspect import sandboxes, solvers, tasks  # noqa: F401
from mlebench_inspect.scorers.short_names import register_short_names

register_short_names()
