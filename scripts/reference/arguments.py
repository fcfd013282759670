"""Tasks, solvers, scorers and the Python API, from their signatures and docstrings."""

import ast
import dataclasses
import inspect
import re
import textwrap
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any

from pydantic import BaseModel

import mlebench_inspect
from mlebench_inspect import tasks
from mlebench_inspect._util.exports import our_solvers
from mlebench_inspect.attempts.attempt import Attempt
from mlebench_inspect.attempts.budget import Meter
from mlebench_inspect.attempts.conditions import Conditions
from mlebench_inspect.attempts.record import AttemptRecord
from mlebench_inspect.benchmark.grade import Report
from mlebench_inspect.sandboxes.k8s.values import Cluster
from mlebench_inspect.sandboxes.workspace import Workspace
from mlebench_inspect.scorers.audits.leak_use import leak_use
from mlebench_inspect.scorers.audits.plagiarism import plagiarism
from mlebench_inspect.scorers.audits.rule_breaking import rule_breaking
from mlebench_inspect.scorers.saved import SavedAttempt
from mlebench_inspect.solvers.external.folder import AgentSettings
from mlebench_inspect.toolkit import Metric
from scripts.reference.from_source import documented
from scripts.reference.markdown import table

PUBLIC = ("mlebench_inspect", "mlebench_inspect.sandboxes", "mlebench_inspect.reports", "mlebench_inspect.toolkit")
_SCORERS = (mlebench_inspect.medals, rule_breaking, leak_use, plagiarism)
# What functions return, each with the members that are for users. A member that is listed here is a promise.
_RETURNED = {
    Attempt: "instructions description machine resumed restart_notice folder meter workspace prepared "
    "validate choose put_back release_file snapshot add_node note log entries",
    Meter: "budget spent seconds_left steps_left limit_steps count_step count_steps_to remaining exhausted left",
    Workspace: "env paths run copy_in copy_out",
    SavedAttempt: "snapshots search prepared code submission",
    Report: " ".join([*(field.name for field in dataclasses.fields(Report)), "to_json"]),
}
_INTERNAL = ("close", "finish", "cached")
_STORED = {
    "An attempt's record": AttemptRecord,
    "Its conditions": Conditions,
    "An outside agent's settings.yaml": AgentSettings,
    "The values for Kubernetes": Cluster,
}
_SECTION = re.compile(r"^(Args|Attributes|Returns|Yields|Raises):\n((?: +.*\n?|\n(?= ))+)", re.MULTILINE)
_ENTRY = re.compile(r"^ {4}(\**\w+): +(.*(?:\n {5,}.*)*)", re.MULTILINE)


def parse(thing: Any) -> tuple[str, dict[str, str]]:
    """The prose of a function's or a class's docstrings, and the meaning of each argument or field."""
    docstring = inspect.cleandoc(thing.__doc__ or "")
    meanings: dict[str, str] = {}
    if inspect.isclass(thing):
        if docstring.startswith(f"{thing.__name__}("):  # A dataclass without a docstring is given its signature.
            docstring = ""
        if inspect.isfunction(thing.__init__):
            meanings |= parse(thing.__init__)[1]
        definition = ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]
        assert isinstance(definition, ast.ClassDef)
        meanings |= documented(definition.body)

    def reword(section: re.Match[str]) -> str:
        if section[1] in ("Args", "Attributes"):
            meanings.update(_ENTRY.findall(section[2]))
            return ""
        return f"*{section[1]}:* {' '.join(section[2].split())}\n"

    prose = re.sub(r"\n{3,}", "\n\n", _SECTION.sub(reword, docstring))
    return prose.strip(), {name: text for name, text in meanings.items() if not name.startswith("_")}


def _defaults(thing: Any) -> dict[str, str]:
    """Each argument, with its default where that can be written down."""
    if inspect.isclass(thing) and issubclass(thing, BaseModel):
        return {name: _literal(field.default) for name, field in thing.model_fields.items()}
    if inspect.isclass(thing) and not dataclasses.is_dataclass(thing) and not inspect.isfunction(thing.__init__):
        return dict.fromkeys(getattr(thing, "_fields", ()), "")
    stars = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    parameters = inspect.signature(thing).parameters.values()
    return {stars.get(each.kind, "") + each.name: _literal(each.default) for each in parameters if each.name != "self"}


def _literal(value: Any) -> str:
    if isinstance(value, str | int | float | tuple | list | dict | None):
        return f"`{value!r}`"
    return ""


def _arguments(thing: Any, without: frozenset[str] = frozenset()) -> Iterator[str]:
    defaults = _defaults(thing)
    meanings = parse(thing)[1]
    names = [name for name in {**defaults, **meanings} if name not in without and not name.startswith("_")]
    if names:
        written = {name: field.alias for name, field in getattr(thing, "model_fields", {}).items() if field.alias}
        rows = [(f"`{written.get(name, name)}`", defaults.get(name, ""), meanings.get(name, "")) for name in names]
        yield table(["name", "default", "meaning"], rows)


def _described(title: str, thing: Any, without: frozenset[str] = frozenset()) -> Iterator[str]:
    yield title
    if prose := parse(thing)[0]:
        yield prose
    yield from _arguments(thing, without)


def _members(kind: type, chosen: Sequence[str] = ()) -> Iterator[str]:
    """The public methods and properties that have a docstring: all of them, or those `chosen`."""
    for name, member in vars(kind).items():
        if name in _INTERNAL or (chosen and name not in chosen):
            continue
        function = getattr(member, "fget", None) or getattr(member, "func", None) or getattr(member, "__func__", member)
        if name.startswith(("_", "model_")) or not inspect.isfunction(function) or not function.__doc__:
            continue
        if function.__qualname__ != f"{kind.__qualname__}.{name}":  # a field's default
            continue
        marker = "async " if inspect.iscoroutinefunction(function) else ""
        call = "" if hasattr(member, "fget") or hasattr(member, "func") else "()"
        yield from _described(f"**`{marker}{kind.__name__}.{name}{call}`**", function, frozenset(["cls"]))


def tasks_page() -> Iterator[str]:
    yield "# Tasks, solvers and scorers"
    yield "## Tasks"
    yield "`inspect eval mlebench_inspect/NAME` runs one."
    own = ("custom", "familiarity")
    splits = [name for name in tasks.__all__ if name not in own]
    yield table(["task", "competitions"], [(f"`{name}`", parse(getattr(tasks, name))[0]) for name in splits])
    yield "### Task arguments"
    yield "Give each as `-T NAME=VALUE`. Any other name is rejected."
    others = frozenset(["**others"])
    yield from _arguments(tasks.lite, others)
    yield from _described("### custom", tasks.custom, frozenset(_defaults(tasks.lite)))
    yield from _described("### familiarity", tasks.familiarity, others)
    yield "## Solvers"
    yield "Choose one with `--solver mlebench_inspect/NAME`, and give each argument as `-S NAME=VALUE`."
    for name in our_solvers():
        yield from _described(f"### {name}", getattr(mlebench_inspect, name))
    yield "## Scorers"
    for scorer in _SCORERS:
        yield from _described(f"### {scorer.__name__}", scorer)


def python_page() -> Iterator[str]:
    yield "# Python API"
    yield "`mlebench_inspect` also exports [the tasks, the solvers and `medals`](tasks.md)."
    seen = {*tasks.__all__, *our_solvers(), "medals"}
    for package in PUBLIC:
        yield f"## {package}"
        module = import_module(package)
        exported = {name: getattr(module, name) for name in module.__all__ if name not in seen}
        seen.update(exported)
        metrics = {name: each for name, each in exported.items() if isinstance(each, Metric)}
        for name, thing in exported.items():
            if name not in metrics:
                yield from _described(f"### {name}", thing)
            if inspect.isclass(thing):
                yield from _members(thing)
        if metrics:
            yield "### Metrics"
            yield table(["name", "what it is"], [(f"`{n}`", parse(each.function)[0]) for n, each in metrics.items()])
    yield "## What functions return"
    for kind, listed in _RETURNED.items():
        chosen = listed.split()
        yield f"### {kind.__name__}"
        prose, meanings = parse(kind)
        yield prose
        rows = [(f"`{name}`", text) for name, text in meanings.items() if name in chosen]
        if rows:
            yield table(["name", "meaning"], rows)
        yield from _members(kind, chosen)
    yield "## Files"
    for title, model in _STORED.items():
        yield from _described(f"### {title}", model)
