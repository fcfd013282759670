"""MLE-bench as an Inspect AI task suite."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mlebench_inspect._version import __version__

if TYPE_CHECKING:
    from mlebench_inspect.attempts.live import current_attempt
    from mlebench_inspect.attempts.validator import validate_submission
    from mlebench_inspect.benchmark.grade import Report, grade, validate
    from mlebench_inspect.benchmark.place import place
    from mlebench_inspect.benchmark.prepare import prepare
    from mlebench_inspect.scorers.medals import medals
    from mlebench_inspect.scorers.saved import saved_attempt
    from mlebench_inspect.solvers import agent_tools

# Loaded on first use, so that `mlebench --help` pays for neither pandas nor Inspect.
_HOMES = {
    "Report": "benchmark.grade",
    "grade": "benchmark.grade",
    "validate": "benchmark.grade",
    "place": "benchmark.place",
    "prepare": "benchmark.prepare",
    "current_attempt": "attempts.live",
    "validate_submission": "attempts.validator",
    "agent_tools": "solvers",
    "medals": "scorers.medals",
    "saved_attempt": "scorers.saved",
}

__all__ = [
    "Report",
    "__version__",
    "agent_tools",
    "current_attempt",
    "grade",
    "medals",
    "place",
    "prepare",
    "saved_attempt",
    "validate",
    "validate_submission",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
