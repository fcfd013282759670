"""What the modules say of themselves: their environment variables, their limits and their rules."""

import ast
import inspect
import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import mlebench_inspect
from scripts.reference.markdown import table

PACKAGE = Path(mlebench_inspect.__file__).parent
_UNITS = {"GiB": 2**30, "GB": 10**9, "MiB": 2**20, "MB": 10**6, "KiB": 2**10, "kB": 10**3, "bytes": 1}
# The parts of the rules, each with the packages whose modules it quotes.
_TOPICS = {
    "Runs and attempts": ("cli", "tasks", "studies", "attempts"),
    "Solvers": ("solvers",),
    "Models": ("models",),
    "Sandboxes": ("sandboxes",),
    "Data and competitions": ("benchmark", "competitions", "data", "_util"),
    "Grading": ("grading",),
    "Results": ("scorers", "reports", "harbor"),
}


class Constant(NamedTuple):
    """A module's constant that has a docstring."""

    name: str
    value: Any
    meaning: str


@cache
def _modules() -> dict[Path, ast.Module]:
    return {path.relative_to(PACKAGE): ast.parse(path.read_bytes()) for path in sorted(PACKAGE.rglob("*.py"))}


def documented(body: list[ast.stmt]) -> dict[str, str]:
    """The docstring that follows each assignment in the body of a module or a class, by the assigned name."""
    found = {}
    for statement, after in pairwise(body):
        match statement, after:
            case (
                ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)),
                ast.Expr(ast.Constant(str(text))),
            ):
                found[name] = inspect.cleandoc(text)
    return found


def _constants(pattern: str) -> Iterator[Constant]:
    for path, tree in _modules().items():
        if path.parts[0] == "_inspect":
            continue
        for name, meaning in documented(tree.body).items():
            if re.fullmatch(pattern, name):
                module = import_module(".".join([PACKAGE.name, *path.with_suffix("").parts]).removesuffix(".__init__"))
                yield Constant(name, getattr(module, name), meaning)


def variables() -> dict[str, str]:
    """The meaning of each environment variable: the docstring of a public constant whose name ends in `VARIABLE`."""
    return dict(sorted((each.value, each.meaning) for each in _constants(r"([A-Z]\w*_)?VARIABLE")))


def _amount(limit: Constant) -> str:
    if limit.name.endswith("_BYTES"):
        unit = next(unit for unit, size in _UNITS.items() if limit.value % size == 0)
        return f"{limit.value // _UNITS[unit]:,} {unit}"
    if limit.name.endswith("_SECONDS"):
        return f"{limit.value:,g} s"
    return f"{limit.value:,}"


def environment_page() -> Iterator[str]:
    yield "# Environment variables and limits"
    yield "## Variables"
    yield table(["variable", "meaning"], [(f"`{name}`", meaning) for name, meaning in variables().items()])
    yield "## Limits"
    yield table(["of", "at most"], [(each.meaning, _amount(each)) for each in _constants(r"MAX_\w+")])


def rules_page() -> Iterator[str]:
    """A module's docstring is quoted from its first `###` heading on."""
    yield "# Rules and edge cases"
    yield "Each section is the docstring of the module that is named under its heading."
    topic_of = {package: topic for topic, packages in _TOPICS.items() for package in packages}
    sections: dict[str, list[str]] = {topic: [] for topic in _TOPICS}
    for path, tree in _modules().items():
        _, mark, rest = (ast.get_docstring(tree) or "").partition("\n### ")
        if mark:
            title, _, text = rest.partition("\n")
            sections[topic_of[path.parts[0]]] += [f"### {title}", f"`{path.as_posix()}`", text.strip()]
    for topic, parts in sections.items():
        yield f"## {topic}"
        yield from parts
