"""Keeping a provider's web search from a run without `-T network=true`. It would lead to published solutions.

### Web search by a provider

Without `-T network=true` these rules hold for every solver, also in a sandbox that has a network, such as `local`.

- Inspect's `web_search`, a provider's own search or fetch tool, a remote MCP server and a tool named like `WebSearch`
  or `WebFetch` are removed from each request. So are search options that a solver or an outside agent adds, such as
  `web_search_options` or OpenRouter's `web` plugin. The record counts these requests in `model_calls`, and has a note.
  `claude_code` and `codex` do not offer their web tools.
- A run is rejected before any attempt starts if its model, or that of any role but `auditor`, searches by itself:
  `:online`, `search` and `deep-research` models, Perplexity, Groq's `compound`, or a model with search options in `-M`
  or `extra_body`. If a solver makes such a model itself, its call is not sent, and raises an error.
- A model is judged by its name and its arguments. The name does not count for one that you serve through `vllm`,
  `sglang`, `ollama`, `llama-cpp-python` or `hf`.
- A reply that holds a search or cites a web page anyway is counted, with a warning and a note. This is the only sign of
  search that is turned on in your account with a provider.
- A solver's own code runs on the host, so a tool of yours that reaches the web under another name is not seen.
- A run that release 0.2.0 or earlier began with a model that searches can be finished. Its records have a note.
- Where the sandbox's network does not show whether the web was allowed, the condition `web tools` does, and reports do
  not pool runs that differ in it.
"""

import logging
import re
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from inspect_ai.model import ContentText, ContentToolUse, GenerateConfig, Model, ModelOutput
from inspect_ai.tool import ToolFunction, ToolInfo, internal_tool_type
from inspect_ai.util import warn_once

from mlebench_inspect._inspect.interception import Request
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.models.counts import CallCounts

_WEB_TOOL = re.compile(r"web_?(search|fetch)|google_?search|url_?context|browser_search|^(x_search|web|mcp)$", re.I)
_SEARCH_OPTIONS = ("web_search_options", "search_parameters", "enable_search")
_LISTS = ("tools", "plugins", "models")  # The last is OpenRouter's, of models to fall back on.
_SEARCHING_MODEL = re.compile(r":online\b|[-/](search|deep-?research)\b|perplexity/|/sonar\b|groq/compound", re.I)
_WEIGHTS_ONLY = ("hf/", "llama-cpp-python/", "nnterp/", "ollama/", "sglang/", "transformer_lens/", "vllm/")
"""These providers serve a model with no search behind it, whatever its name says."""

_search_tolerated: ContextVar[bool] = ContextVar("mlebench_search_tolerated", default=False)

logger = logging.getLogger(__name__)


class WebSearchError(MlebenchError):
    """A model would search the web in a run that does not allow it."""

    def __init__(self, model: str, cause: str) -> None:
        super().__init__(
            f"{model} searches the web, going by {cause}, and could find published solutions. Use a model that does "
            "not, or start the run with -T network=true."
        )


def search_cause(model: str, arguments: Mapping[str, Any], config: GenerateConfig | None = None) -> str | None:
    """What shows that a model searches the web without being offered a tool, if anything does.

    Args:
        model: Its name, with its provider.
        arguments: Those that it is made with, as by `-M`.
        config: Its settings for generation.
    """
    if _has_searching_name(model) and not model.startswith(_WEIGHTS_ONLY):
        return "its name"
    for name, value in arguments.items():
        body = value if name == "extra_body" and isinstance(value, dict) else {name: value}
        if _without_search(body) != body:
            return f"its argument {name}"
    if config and config.extra_body and _without_search(config.extra_body) != config.extra_body:
        return "its extra_body"
    return None


def tolerate_search() -> None:
    """Let this task, and those that it starts, call a model that searches by itself. The records then say so."""
    _search_tolerated.set(True)


def withhold_web(model: Model, request: Request, counts: CallCounts) -> None:
    """Take from the request whatever offers the web, and raise for a model that has the web regardless."""
    cause = search_cause(str(model), model.model_args)
    if cause and not _search_tolerated.get():
        raise WebSearchError(str(model), cause)
    if cause:
        counts.searches_by_itself = True
        warn_once(logger, f"{model} can search the web by itself, although the run has no -T network=true.")
    tools = [tool for tool in request.tools if not reaches_web(tool)]
    given = request.config.extra_body or {}
    body = _without_search(given)
    if len(tools) < len(request.tools) or body != given:
        counts.web_withheld += 1
        choice = request.tool_choice
        names = {tool.name for tool in tools}
        if not tools or (isinstance(choice, ToolFunction) and choice.name not in names):
            request.tool_choice = "auto" if tools else "none"
        request.tools = tools
        if body != given:
            request.config = request.config.model_copy(update={"extra_body": body or None})


def notice_web(model: Model, output: ModelOutput, counts: CallCounts) -> None:
    """Count a reply that shows a search or a web page, which no request of ours offered."""
    if any(_from_web(part) for choice in output.choices for part in choice.message.content_list):
        counts.web_replies += 1
        warn_once(logger, f"A reply of {model} used the web, although the run has no -T network=true.")


def reaches_web(tool: ToolInfo) -> bool:
    """The provider itself connects to a remote MCP server, whose options hold its address."""
    return bool(_WEB_TOOL.search(internal_tool_type(tool) or tool.name) or (tool.options or {}).get("url"))


def _has_searching_name(model: str) -> bool:
    return bool(_SEARCHING_MODEL.search(model))


def _is_on(option: Any) -> bool:
    """An empty mapping turns search on with its defaults."""
    if isinstance(option, dict):
        return option.get("mode") != "off" and option.get("enabled") is not False
    return option not in (None, False)


def _without_search(body: dict[str, Any]) -> dict[str, Any]:
    kept = {name: value for name, value in body.items() if not (name in _SEARCH_OPTIONS and _is_on(value))}
    for name in _LISTS:
        listed = kept.get(name)
        if isinstance(listed, list) and any(map(_names_web, listed)):
            kept[name] = [each for each in listed if not _names_web(each)]
            if not kept[name]:
                del kept[name]
    return kept


def _names_web(item: Any) -> bool:
    """For a model's name, or a tool such as `{"type": "web_search"}`, `{"id": "web"}` or `{"google_search": {}}`."""
    if isinstance(item, str):
        return _has_searching_name(item)
    if not isinstance(item, dict) or not _is_on(item):
        return False
    names = [*item, item.get("type"), item.get("id")]
    return any(_WEB_TOOL.search(str(name)) for name in names)


def _from_web(part: Any) -> bool:
    if isinstance(part, ContentToolUse):
        return part.tool_type in ("web_search", "mcp_call")
    return isinstance(part, ContentText) and any(citation.type == "url" for citation in part.citations or ())
