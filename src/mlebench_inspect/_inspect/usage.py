"""Reading and setting what a sample has used of Inspect's limits, as its checkpoints do."""

from typing import Any

from inspect_ai.util import cost_limit, time_limit, token_limit

from mlebench_inspect._inspect.trials import Private, trial

_DUMP = Private("inspect_ai.util._checkpoint.sample_runtime:dump_sample_runtime", positional=0)
_RESTORE = Private("inspect_ai.util._checkpoint.sample_runtime:restore_sample_runtime", 1, keywords=("check",))
_KEYS = {
    "seconds": "time_elapsed",
    "working_seconds": "working_elapsed",
    "waiting_seconds": "working_waiting",
    "turns": "turns",
    "usd": "cost",
    "tokens": "token_usage",
    "by_model": "model_usage",
    "by_role": "role_usage",
}
"""Our name for each count, with Inspect's."""


def sample_usage() -> dict[str, Any]:
    """The running sample's use of each limit and model, under our names."""
    counts = _DUMP()
    return {name: counts[key] for name, key in _KEYS.items()}


def restore_sample_usage(usage: dict[str, Any], enforce: bool) -> None:
    """Charge the running sample's limits.

    Args:
        usage: All or some of what `sample_usage()` gives.
        enforce: Whether a spent limit is raised, and the time limit is moved.
    """
    counts = {_KEYS[name]: count for name, count in usage.items()}
    if "working_seconds" in usage:
        counts["sample_elapsed"] = usage["working_seconds"] + usage["waiting_seconds"]
    _RESTORE(counts, check=enforce)


@trial("how it counts usage")
async def _usage_is_restored() -> bool:
    with token_limit(100) as tokens, cost_limit(5) as cost, time_limit(1000) as clock:
        restore_sample_usage({"tokens": {"total_tokens": 70}, "usd": 2, "seconds": 500}, enforce=True)
        usage = sample_usage()
        charged = (tokens.usage, cost.usage, clock.usage // 100)
        read = (usage["tokens"]["total_tokens"], usage["usd"], usage["seconds"] // 100)
    return charged == read == (70, 2, 5)
