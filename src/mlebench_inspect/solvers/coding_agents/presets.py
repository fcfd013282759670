"""The `claude_code` and `codex` solvers: inspect-swe's agents, without the defaults that would distort a result.

### Presets of coding agents

`claude_code` and `codex` get the task's instructions, a paragraph on the register and the limits, and `register`,
`choose` and `status` as tools of the MCP server `task`. They differ from `--solver inspect_swe/…` in these ways:

- The program is not downloaded at run time. A pinned version from the maker's npm package is in an image layer that is
  built before the clock starts, and the record's `agent_version` names it. Codex's catalog of models is read from the
  program.
- The program's own context window is lowered for a model with a shorter context. Codex's own is 272,000 or 500,000
  tokens, by the model. Claude Code takes a lower one only for a model that is not Claude.
- A command may run for the whole budget. Claude Code would move it to the background after 120 s, and later stop it.
- A reply with no tool call does not end the attempt. A hook tells the agent to continue, so its jobs keep running.
- Claude Code's reminder of 15 million tokens left, which would follow every tool call, is off.
- A program that crashes is started again with its conversation. Three crashes with no tool call between them are an
  `error`.

After Inspect itself is interrupted, a retry starts a new conversation, which is told the register and the budget left.

For a sandbox that cannot build a layer, run `mlebench image build` on the program's folder in
`src/mlebench_inspect/solvers/coding_agents/images/`, and pass `-T image=IMAGE -S build=false`. Neither program runs as
root.
"""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

from inspect_ai.agent import Agent
from inspect_ai.model import get_model
from inspect_ai.solver import Solver, solver

from mlebench_inspect._inspect.refusals import refusing_clearly, stop_before_start
from mlebench_inspect._inspect.swe import codex_catalog_path, set_bridge_port
from mlebench_inspect._inspect.trials import INSPECT_SWE, try_internals
from mlebench_inspect._util.atomic import write_atomically
from mlebench_inspect.attempts.attempt import current_attempt
from mlebench_inspect.errors import SandboxError
from mlebench_inspect.solvers.arguments import require_flag
from mlebench_inspect.solvers.coding_agents.wrapper import TOOL_SERVER, coding_agent
from mlebench_inspect.solvers.compaction import context_of
from mlebench_inspect.solvers.external.model_calls import free_port
from mlebench_inspect.solvers.progress import PATIENCE
from mlebench_inspect.solvers.traits import solver_traits

_LONGEST_TIMER_MS = 2_000_000_000  # JavaScript runs a timer of over 2**31 at once.
_CODEX_WINDOW = 272_000
"""Codex's own for a model that is not in its catalog."""
_OURS = {"version", "cwd", "bridged_tools", "filter", "home_dir", "model", "centaur", "sandbox", "user"}


@solver_traits(model="required", steps="counted", feedback_role=False, dockerfile="images/claude-code")
@solver
def claude_code(patience: int = PATIENCE, attempts: int = 1, build: bool = True, **options: Any) -> Solver:
    """Anthropic's Claude Code with the register, for the whole budget. Needs the swe extra.

    Args:
        patience: How many replies in a row with no tool call end the attempt.
        attempts: Only 1 is allowed. With more, inspect-swe would ask the scorer between them.
        build: False says that the sandbox already has `claude`.
        **options: More arguments for inspect-swe's `claude_code`, such as `effort` or `env`. Those that the preset
            sets, such as `version` and `model`, are rejected.
    """
    their_agent = _checked("claude_code", attempts, build, options)

    async def make_agent(**shared: Any) -> Agent:
        _use_free_port("claude_code")
        timers = ("BASH_DEFAULT_TIMEOUT_MS", "BASH_MAX_TIMEOUT_MS", "API_TIMEOUT_MS", "CLAUDE_STREAM_IDLE_TIMEOUT_MS")
        env = {
            **dict.fromkeys((*timers, "MCP_TOOL_TIMEOUT"), str(_budget_ms())),
            "API_FORCE_IDLE_TIMEOUT": "0",  # Inspect retries a failing call, and sends nothing meanwhile.
            "CLAUDE_CODE_TOTAL_TOKENS_REMINDER": "off",  # It tells of 15 million tokens, whatever the budget is.
            "DISABLE_AUTOUPDATER": "1",
        }
        context = context_of(get_model())
        if context:  # It reads this only for a model that it does not know, where it would assume a million tokens.
            env["CLAUDE_CODE_MAX_CONTEXT_TOKENS"] = str(context)
        env |= {name: str(value) for name, value in (options.get("env") or {}).items()}
        theirs = options.get("disallowed_tools") or []
        disallowed = [theirs] if isinstance(theirs, str) else list(theirs)
        if not current_attempt().workspace.settings.allows_web:
            disallowed += ["WebSearch", "WebFetch"]
        return their_agent(**shared, **options | {"env": env, "disallowed_tools": disallowed})

    return coding_agent(make_agent, "claude", patience)


@solver_traits(model="required", steps="counted", feedback_role=False, dockerfile="images/codex")
@solver
def codex(patience: int = PATIENCE, attempts: int = 1, build: bool = True, **options: Any) -> Solver:
    """OpenAI's Codex CLI with the register, for the whole budget. Needs the swe extra.

    Args:
        patience: How many replies in a row with no tool call end the attempt.
        attempts: Only 1 is allowed. With more, inspect-swe would ask the scorer between them.
        build: False says that the sandbox already has `codex`.
        **options: More arguments for inspect-swe's `codex_cli`, such as `model_config` or `config_overrides`. Those
            that the preset sets, such as `version` and `model`, are rejected.
    """
    their_agent = _checked("codex_cli", attempts, build, options)

    async def make_agent(**shared: Any) -> Agent:
        box = current_attempt().workspace
        _use_free_port("codex_cli")
        catalog = await _model_catalog()
        overrides = {
            "background_terminal_max_timeout": _budget_ms(),
            "model_providers.openai-proxy.stream_idle_timeout_ms": _budget_ms(),
            f"mcp_servers.{TOOL_SERVER}.tool_timeout_sec": _budget_ms() // 1000,
        }
        model = get_model()
        context = context_of(model)
        # Never raised: Codex compacts well before its models' limits, where each token costs more.
        if context and context < _codex_window(catalog, options.get("model_config") or model.name):
            overrides["model_context_window"] = context
        overrides |= options.get("config_overrides") or {}
        ours = {"config_overrides": overrides, "home_dir": f"{box.paths.agent}/.codex"}
        if not box.settings.allows_web:
            ours["web_search"] = "disabled"
        return their_agent(**shared, **options | ours)

    return coding_agent(make_agent, "codex", patience)


def _checked(name: str, attempts: Any, build: Any, options: dict[str, Any]) -> Callable[..., Agent]:
    """inspect-swe's agent of that name, once the arguments are known to be valid."""
    if attempts != 1:
        raise stop_before_start(
            f"-S attempts must be 1, not {attempts!r}. Between attempts inspect-swe asks the scorer, which would tell "
            "the agent about the answers. An agent that stops early is told to go on in any case."
        )
    require_flag("build", build)
    fixed = sorted(_OURS & options.keys())
    if fixed:
        raise stop_before_start(f"-S {fixed[0]} cannot be given, since the preset sets it. Leave it out.")
    for mapping in ("env", "config_overrides"):
        if not isinstance(options.get(mapping) or {}, dict):
            raise stop_before_start(f"-S {mapping} must be a mapping, such as '{{NAME: value}}'.")
    try:
        their_agent = getattr(import_module("inspect_swe"), name)
        their_agent(**options)
    except ImportError:
        raise stop_before_start(
            "This solver needs inspect-swe. In the project's folder, run: pip install '.[swe]'"
        ) from None
    except (TypeError, ValueError) as error:
        raise stop_before_start(f"inspect-swe's {name} rejects the solver's arguments: {error}") from None
    with refusing_clearly():
        try_internals(INSPECT_SWE)
    return their_agent


def _budget_ms() -> int:
    seconds = current_attempt().meter.budget.seconds
    return _LONGEST_TIMER_MS if seconds is None else min(int(seconds * 1000), _LONGEST_TIMER_MS)


def _codex_window(catalog: list[dict[str, Any]], model: str) -> int:
    """The context that Codex assumes by itself. It takes the entry with the longest name that begins the model's."""
    entries = [entry for entry in catalog if model.startswith(entry["slug"])]
    if not entries:
        return _CODEX_WINDOW
    return max(entries, key=lambda entry: len(entry["slug"])).get("context_window") or _CODEX_WINDOW


def _use_free_port(agent: str) -> None:
    """inspect-swe gives every sample the same port, and a sandbox with a network may have the host's ports."""
    if current_attempt().workspace.settings.network:
        set_bridge_port(agent, free_port())


async def _model_catalog() -> list[dict[str, Any]]:
    """The models that Codex knows. They are put in inspect-swe's cache, or it would download them."""
    attempt = current_attempt()
    version = re.search(r"\d+\.\d+\.\d+", attempt.record.agent_version or "")
    if not version:
        return []
    path = codex_catalog_path(version[0])
    with suppress(OSError, ValueError, KeyError, TypeError):
        return json.loads(path.read_bytes())["models"]
    dump = await attempt.workspace.env.exec(["codex", "debug", "models", "--bundled"], timeout=300)
    try:
        models = json.loads(dump.stdout)["models"]
    except (ValueError, KeyError, TypeError):
        raise SandboxError(f"Codex did not print its catalog of models. Is it too old? {dump.stderr[-300:]}") from None
    write_atomically(path, json.dumps({"models": models}))
    return models
