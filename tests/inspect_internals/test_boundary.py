"""Inspect's internals are reached only in `_inspect/`, and there only in ways that a run's start checks."""

import ast
import re
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

import mlebench_inspect

SOURCE = Path(mlebench_inspect.__file__).parent
PACKAGES = ("inspect_ai", "inspect_swe", "k8s_sandbox")
PRIVATE_PATH = re.compile(rf"\b({'|'.join(PACKAGES)})[\w.:]*[.:]_")
UNDOCUMENTED = re.compile(r"CancelledError|RetryError|scorers?|provider_message|time_elapsed|INSPECT_SANDBOX_TOOLS_DIR")
ABOVE_THE_BENCHMARK = ("cli", "reports", "studies", "tasks", "solvers", "scorers", "attempts", "models", "sandboxes")


def private_imports(tree):
    """Imports of a private module, or of a name that its module does not export."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names if PRIVATE_PATH.match(each.name))
        elif isinstance(node, ast.ImportFrom) and (package := str(node.module).partition(".")[0]) in PACKAGES:
            if PRIVATE_PATH.match(node.module):
                yield node.module
            elif find_spec(package):
                exported = import_module(node.module).__all__
                for name in (each.name for each in node.names if each.name not in exported):
                    if name.startswith("_") or not _is_submodule(node.module, name):
                        yield f"{node.module}.{name}"


def _is_submodule(package, name):
    return find_spec(f"{package}.{name}") is not None


def private_paths(tree):
    """Texts that name a private module, other than as a `Private` in a module's body."""
    calls = [node for statement in tree.body if isinstance(statement, ast.Assign) for node in ast.walk(statement)]
    declared = [call.args[0] for call in calls if isinstance(call, ast.Call) and ast.unparse(call.func) == "Private"]
    return [node.value for node in _texts(tree) if PRIVATE_PATH.search(node.value) and node not in declared]


def private_attributes(tree):
    """Those of other objects, unless the module defines them itself."""
    attributes = [node for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
    own = {node.attr for node in attributes if ast.unparse(node.value) in ("self", "cls")}
    own |= {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)}
    own |= {"_asdict", "_replace", "_fields", "_exit"}  # Python's own, and documented
    return [node.attr for node in attributes if re.match(r"_[a-z]", node.attr, re.I) and node.attr not in own]


def undocumented_texts(tree):
    """Names that only Inspect's source has, where they are compared with something."""
    tests = [node for node in ast.walk(tree) if isinstance(node, ast.Compare) or _is_lookup(node)]
    return [text.value for test in tests for text in _texts(test) if UNDOCUMENTED.fullmatch(text.value)]


def _is_lookup(node):
    return isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("startswith", "getattr", "hasattr"))


def _texts(tree):
    return [node for node in ast.walk(tree) if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def declared_names(tree):
    return [node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id == "Private"]


def test_internals_are_used_only_where_they_are_tried():
    found = []
    for path in SOURCE.rglob("*.py"):
        layer = path.relative_to(SOURCE).parts[0]
        tree = ast.parse(path.read_bytes())
        uses = [*private_imports(tree), *private_paths(tree)]
        if layer in ABOVE_THE_BENCHMARK:  # Lower layers may not import Inspect at all.
            uses += [*private_attributes(tree), *undocumented_texts(tree), *declared_names(tree)]
        found += [f"{path.relative_to(SOURCE)}: {use}" for use in uses]
    assert found == []


@pytest.mark.parametrize(
    ("check", "source"),
    [
        (private_imports, "import inspect_ai._eval.loader"),
        (private_imports, "def f():\n from k8s_sandbox._manager import HelmReleaseManager"),
        (private_imports, "from inspect_ai.model import _model"),
        (private_imports, "from inspect_ai.model import ModelGenerateError"),
        (private_paths, "import_module('inspect_swe._codex_cli')"),
        (private_paths, "def f():\n Private('inspect_ai.log:Transcript._event')"),
        (private_attributes, "transcript()._event(event)"),
        (undocumented_texts, "error.startswith('RetryError')"),
        (undocumented_texts, "event.name == 'scorers'"),
        (declared_names, "X = Private('inspect_ai.log:Transcript._event')"),
    ],
)
def test_each_kind_of_use_is_found(check, source):
    assert list(check(ast.parse(source)))
