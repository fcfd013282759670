"""Keeping a provider's web search from an attempt that has no network. It would lead to published solutions."""

import logging
import re
from typing import Any

from inspect_ai.model import ContentText, ContentToolUse, Model, ModelOutput
from inspect_ai.tool import ToolFunction, ToolInfo, internal_tool_type
from inspect_ai.util import warn_once

from mlebench_inspect._inspect.interception import Request
from mlebench_inspect.models.counts import CallCounts

_WEB_TOOL = re.compile(r"web_?(search|fetch)|google_?search|url_?context|browser_search|^(x_search|web|mcp)$", re.I)
_SEARCH_OPTIONS = ("web_search_options", "search_parameters", "enable_search")
_LISTS_OF_TOOLS = ("tools", "plugins")
_SEARCHING_MODEL = re.compile(r":online\b|[-/](search|deep-?research)\b|perplexity/|groq/compound", re.I)

logger = logging.getLogger(__name__)


def withhold_web(model: Model, request: Request, counts: CallCounts) -> None:
    """Take from the request whatever offers the web, and warn of a model that has the web regardless."""
    tools = [tool for tool in request.tools if not _reaches_web(tool)]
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
    if _SEARCHING_MODEL.search(str(model)) or _without_search(model.model_args) != model.model_args:
        counts.searches_by_itself = True
        warn_once(logger, f"{model} can search the web by itself, although the sandbox has no network.")


def notice_web(model: Model, output: ModelOutput, counts: CallCounts) -> None:
    """Count a reply that shows a search or a web page, which no request of ours offered."""
    if any(_from_web(part) for choice in output.choices for part in choice.message.content_list):
        counts.web_replies += 1
        warn_once(logger, f"A reply of {model} used the web, although the sandbox has no network.")


def _reaches_web(tool: ToolInfo) -> bool:
    """The provider itself connects to a remote MCP server, whose options hold its address."""
    return bool(_WEB_TOOL.search(internal_tool_type(tool) or tool.name) or (tool.options or {}).get("url"))


def _without_search(body: dict[str, Any]) -> dict[str, Any]:
    kept = {name: value for name, value in body.items() if not (name in _SEARCH_OPTIONS and value not in (None, False))}
    for name in _LISTS_OF_TOOLS:
        listed = kept.get(name)
        if isinstance(listed, list) and any(map(_names_web, listed)):
            kept[name] = [each for each in listed if not _names_web(each)]
            if not kept[name]:
                del kept[name]
    return kept


def _names_web(tool: Any) -> bool:
    """For a tool in a provider's own form: `{"type": "web_search"}`, `{"id": "web"}` or `{"google_search": {}}`."""
    names = [*tool, tool.get("type"), tool.get("id")] if isinstance(tool, dict) else []
    return any(_WEB_TOOL.search(str(name)) for name in names)


def _from_web(part: Any) -> bool:
    if isinstance(part, ContentToolUse):
        return part.tool_type in ("web_search", "mcp_call")
    return isinstance(part, ContentText) and any(citation.type == "url" for citation in part.citations or ())
