"""The internals of inspect-swe, which is optional."""

import inspect
from pathlib import Path

from inspect_ai.util import store

from mlebench_inspect._inspect.trials import INSPECT_SWE, Private, trial

_CATALOG_PATH = Private("inspect_swe._codex_cli.agentbinary:_cached_catalog_path", positional=1)
_AGENTS = {
    "claude_code": Private("inspect_swe._claude_code.claude_code:claude_code"),
    "codex_cli": Private("inspect_swe._codex_cli.codex_cli:codex_cli"),
}
_PORT_KEY = "{agent}_model_port"


def codex_catalog_path(version: str) -> Path:
    """Where inspect-swe looks for that version's catalog of models before it downloads it."""
    return _CATALOG_PATH(version)


def set_bridge_port(agent: str, port: int) -> None:
    """Have inspect-swe's `claude_code` or `codex_cli` serve the model on this port at its next start."""
    store().set(_PORT_KEY.format(agent=agent), port - 1)


@trial("where it keeps an agent's port", INSPECT_SWE)
def _port_is_read_from_the_store() -> bool:
    """An agent reads the key only once it runs, so its source is all that can be looked at."""
    return all(_PORT_KEY.format(agent=name) in inspect.getsource(agent.find()) for name, agent in _AGENTS.items())
