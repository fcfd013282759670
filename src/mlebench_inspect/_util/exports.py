"""What the package exports, read from its source, since importing the solvers and Inspect takes seconds."""

import ast
from functools import cache
from pathlib import Path

_SOURCES = Path(__file__).parents[2]


def exports(package: str) -> dict[str, str]:
    """The module of each name that `package` exports, as type checkers see it: by `import x as x` or `import *`."""
    found: dict[str, str] = {}
    for statement in ast.walk(_parse(package)):
        if not isinstance(statement, ast.ImportFrom) or not statement.module:
            continue
        for alias in statement.names:
            if alias.name == "*":
                found |= exports(statement.module)
            elif alias.asname == alias.name:
                found[alias.name] = statement.module
    return found


@cache
def our_solvers() -> dict[str, str]:
    """The first line of the docstring of each `@solver` and `@agent` that we export, by its name."""
    summaries = {}
    for name, module in exports("mlebench_inspect.solvers").items():
        for statement in _parse(module).body:
            if isinstance(statement, ast.FunctionDef) and statement.name == name and _is_solver(statement):
                docstring = ast.get_docstring(statement) or ""
                summaries[name] = docstring.partition("\n")[0]
    return summaries


def _is_solver(function: ast.FunctionDef) -> bool:
    names = [ast.unparse(decorator).partition("(")[0] for decorator in function.decorator_list]
    return "solver" in names or "agent" in names


def _parse(module: str) -> ast.Module:
    path = _SOURCES.joinpath(*module.split("."))
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return ast.parse(file.read_bytes())
