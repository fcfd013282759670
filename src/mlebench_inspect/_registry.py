"""Inspect's entry point: importing this module registers the tasks, solvers, scorers and sandboxes."""

from mlebench_inspect import sandboxes, solvers, tasks  # noqa: F401
from mlebench_inspect.attempts import validator  # noqa: F401
