"""The solvers that attempt a competition, and the tools that another solver can borrow.

A line here is all that a solver needs outside its own folder. It registers the solver with Inspect, lets `-T agent`
and `mlebench run --solver` take its short name, exports it from `mlebench_inspect`, and puts the first line of its
docstring in `mlebench list`, in this order.
"""

# isort: skip_file
from mlebench_inspect.solvers.aide.search import aide as aide
from mlebench_inspect.solvers.engineer.agent import engineer as engineer
from mlebench_inspect.solvers.coding_agents.presets import claude_code as claude_code, codex as codex
from mlebench_inspect.solvers.react.agent import react as react
from mlebench_inspect.solvers.mlab.agent import mlab as mlab
from mlebench_inspect.solvers.external.solver import external as external
from mlebench_inspect.solvers.simple import baseline as baseline, dummy as dummy

from mlebench_inspect.solvers.coding_agents.wrapper import coding_agent as coding_agent
from mlebench_inspect.solvers.engineer.agent import engineer_tools as engineer_tools
from mlebench_inspect.solvers.submissions import choose as choose, register as register
from mlebench_inspect.solvers.tools import agent_tools as agent_tools, view_image as view_image
from mlebench_inspect.solvers.tools import validate_submission as validate_submission
from mlebench_inspect.solvers.traits import solver_traits as solver_traits
from mlebench_inspect.solvers.watching import status as status, wait as wait

from typing import TYPE_CHECKING

from mlebench_inspect._util.exports import exports

if not TYPE_CHECKING:  # A type checker would take a list that it cannot read for an empty one.
    __all__ = sorted(exports(__name__))
