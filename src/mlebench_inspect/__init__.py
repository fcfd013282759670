"""MLE-bench as an Inspect AI task suite."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mlebench_inspect._util.exports import exports
from mlebench_inspect._version import __version__  # noqa: F401

# These lines are the list of exports. Each is imported on first use, so that `mlebench --help` pays for neither
# pandas nor Inspect.
if TYPE_CHECKING:
    from mlebench_inspect.attempts.attempt import current_attempt as current_attempt
    from mlebench_inspect.attempts.record import SearchNode as SearchNode
    from mlebench_inspect.benchmark.competition_checks import check_competition as check_competition
    from mlebench_inspect.benchmark.grade import grade as grade
    from mlebench_inspect.benchmark.grade import validate as validate
    from mlebench_inspect.benchmark.place import place as place
    from mlebench_inspect.benchmark.prepare import prepare as prepare
    from mlebench_inspect.competitions.definition import Competition as Competition
    from mlebench_inspect.scorers.medals import medals as medals
    from mlebench_inspect.scorers.saved import saved_attempt as saved_attempt
    from mlebench_inspect.solvers import *  # noqa: F403
    from mlebench_inspect.tasks import custom as custom
    from mlebench_inspect.tasks import dev as dev
    from mlebench_inspect.tasks import familiarity as familiarity
    from mlebench_inspect.tasks import full as full
    from mlebench_inspect.tasks import high as high
    from mlebench_inspect.tasks import lite as lite
    from mlebench_inspect.tasks import medium as medium
    from mlebench_inspect.tasks import practice as practice
    from mlebench_inspect.tasks import small as small
    from mlebench_inspect.tasks import system_card as system_card
else:
    _HOMES = exports(__name__)
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)
