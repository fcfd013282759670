"""What a solver is made of, so that one that was edited or upgraded is not taken for the same one.

Imports are read from the source and not from what ran, so those inside functions count, and a hash does not depend on
what else the process has imported. No path goes into it, so it is the same on every host.

### The solver's source

Each attempt records a hash of what its solver is made of, and the versions of its packages. Attempts that differ in it
are two runs, unless a report is given `--merge 'solver source'`. Our solvers are hashed like any other, so a release
that changes one starts another run. A module counts as it was when the process first used it. These count:

- The file of each solver, and of each tool or agent among its arguments. A comment is an edit too. In a notebook, only
  the solver's own function counts.
- The modules that these import, directly or not, if they are your own or of the solver's package. A module whose name
  is computed is missed.
- A file of up to 10 MB that these or an argument name in full, if it ends in `.md`, `.txt`, `.prompt`, `.j2`, `.jinja`,
  `.jinja2`, `.yaml`, `.yml`, `.toml`, `.py` or `.sh`, and the module does not write it. Add any other file with the
  trait `source`.
- The version of the solver's package, and of each installed package that it imports. Inspect, this package and the
  libraries that they require are left out, unless the solver is their own.
- An outside agent's folder, and a coding agent's version.

Where the files lie does not count, nor do Windows line endings.
"""

import ast
import hashlib
import inspect
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from mlebench_inspect._inspect.registry import registered_in

_US = "mlebench_inspect"
_INSPECT = "inspect_ai"
_OUR_SOLVERS = f"{_US}.solvers."
_OUR_SCRIPTS = Path(__file__).with_name("scripts")
_PROMPT_SUFFIXES = (".md", ".txt", ".prompt", ".j2", ".jinja", ".jinja2", ".yaml", ".yml", ".toml", ".py", ".sh")
_MAX_PROMPT_BYTES = 10_000_000
_WRITING = {"write_text", "write_bytes", "touch", "w", "wb", "a", "ab", "x"}

_loaded: dict[object, tuple[ModuleSpec | None, bytes]] = {}
"""The text of each loaded module when it was first seen. An edit since then has not reached this process."""


@dataclass(frozen=True)
class Source:
    """The hashes of some files, and the installed packages that they use, each with its version."""

    files: frozenset[str] = frozenset()
    packages: frozenset[str] = frozenset()

    @classmethod
    def of_text(cls, content: bytes) -> "Source":
        """A checkout with Windows line endings is the same source."""
        return cls(frozenset([hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()]))

    @classmethod
    def union(cls, parts: Iterable["Source"]) -> "Source":
        files: set[str] = set()
        packages: set[str] = set()
        for part in parts:
            files |= part.files
            packages |= part.packages
        return cls(frozenset(files), frozenset(packages))

    def __str__(self) -> str:
        """Such as `3f2a9c0b17de, inspect-swe 0.2.72`."""
        digest = hashlib.sha256(" ".join(sorted(self.files)).encode()).hexdigest()[:12]
        return ", ".join([digest, *sorted(self.packages)])


@dataclass(frozen=True)
class _Module:
    name: str
    path: Path
    package: str
    """What its relative imports start from."""
    text: bytes


def source_of(factory: Callable[..., Any] | None) -> Source:
    """The source of a registered solver, agent or tool.

    That is its module, the modules of the user's or of its own package that these import, the prompts that they name,
    and the versions of its package and of the other installed ones that they import. Inspect, this package and the
    libraries that they require are the harness, and count only where the solver is their own.

    Args:
        factory: The function under `@solver`, `@agent` or `@tool`.
    """
    function = inspect.unwrap(factory) if factory else None
    if not inspect.isfunction(function):
        return Source()
    root = _loaded_module(function.__globals__)
    if root is None:  # It is in a notebook's cell, or was typed in.
        return Source.of_text(_text_without_file(function))
    if _top(root.name) == _INSPECT:
        return Source(packages=frozenset([f"inspect-ai {metadata.version('inspect-ai')}"]))
    return Source.union(_parts(root))


def source_of_arguments(value: Any) -> Source:
    """The source of the tools and agents among a solver's arguments, and the prompts that these name.

    Args:
        value: The arguments as Inspect logs them, or one of them.
    """
    if isinstance(value, str):
        return _named_file(value, [Path()])
    if isinstance(value, list | tuple):
        return Source.union(map(source_of_arguments, value))
    if isinstance(value, dict):
        return Source.union([source_of(registered_in(value)), *map(source_of_arguments, value.values())])
    return Source()


def _parts(root: _Module) -> Iterator[Source]:
    is_ours = _top(root.name) == _US
    if not is_ours:
        yield _installed(_top(root.name), root.path)
    seen = {root.path}
    waiting = [root]
    while waiting:
        module = waiting.pop()
        yield Source.of_text(module.text)
        imported, named = _read(module.text, module.package)
        folders = [module.path.parent, _OUR_SCRIPTS] if is_ours else [module.path.parent]
        yield from (_named_file(name, folders) for name in named)
        for name in imported:
            top = _top(name)
            is_our_solver = is_ours and name.startswith(_OUR_SOLVERS)
            if top in sys.stdlib_module_names or (top in (_US, _INSPECT) and not is_our_solver):
                continue
            found = _find(name, [root.path.parent, module.path.parent])
            if found is None or found in seen:
                continue
            seen.add(found)
            if not is_our_solver:
                yield _installed(top, found)
            if found.suffix == ".py" and (top == _top(root.name) or not _is_in_environment(found)):
                waiting.append(_imported_module(name, found))


@cache
def _read(text: bytes, package: str) -> tuple[list[str], list[str]]:
    """The modules that a source may import, with their parents, and the files that it names and does not write."""
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError):  # It is imported only on some path, and would fail there.
        return [], []
    imported: set[str] = set()
    named: set[str] = set()
    written: list[ast.AST] = []
    assigned: dict[str, ast.AST] = {}
    for node in nodes:
        if isinstance(node, ast.Import):
            imported.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                base = resolve_name("." * node.level + (node.module or ""), package)
                imported.update(f"{base}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value.endswith(_PROMPT_SUFFIXES):
            named.add(node.value)
        elif isinstance(node, ast.Assign):
            assigned.update((target.id, node.value) for target in node.targets if isinstance(target, ast.Name))
        elif isinstance(node, ast.Call):
            called = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
            given = _texts_in(node.args[:2])
            if called in ("import_module", "__import__"):
                imported.update(name for name in given if name[:1].isidentifier())
            elif called in _WRITING:
                written.append(node.func)
            elif called == "open" and given & _WRITING:
                written.append(node)
    for parts in [name.split(".") for name in imported]:
        imported.update(".".join(parts[:end]) for end in range(1, len(parts)))
    variables = {node.id for target in written for node in ast.walk(target) if isinstance(node, ast.Name)}
    written += [assigned[name] for name in variables & assigned.keys()]
    return sorted(imported), sorted(named - _texts_in(written))


def _texts_in(trees: Iterable[ast.AST]) -> set[str]:
    constants = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return {node.value for node in constants if isinstance(node.value, str)}


def _named_file(name: str, folders: list[Path]) -> Source:
    """A prompt, a setting or a script. Other kinds of file are as likely to be what the solver wrote."""
    if name.endswith(_PROMPT_SUFFIXES):
        for folder in folders:
            with suppress(OSError, ValueError):
                path = folder / name
                if path.is_file() and path.stat().st_size <= _MAX_PROMPT_BYTES:
                    return Source.of_text(path.read_bytes())
    return Source()


def _find(name: str, folders: list[Path]) -> Path | None:
    """The file of a module, which is not imported for this. Inspect looks beside a solver's file while it loads it."""
    spec = _find_spec(name, list(map(str, folders)))
    if spec and spec.has_location and spec.origin:
        return Path(spec.origin)
    return None


def _find_spec(name: str, folders: list[str]) -> ModuleSpec | None:
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    parent, _, last = name.rpartition(".")
    if not parent:
        beside = PathFinder.find_spec(name, folders)
        # A folder of that name is a package only if nothing else is.
        return beside if beside and beside.has_location else find_spec(name) or beside
    around = _find_spec(parent, folders)
    if around and around.submodule_search_locations:
        return PathFinder.find_spec(last, list(around.submodule_search_locations))
    return None


def _loaded_module(namespace: dict[str, Any]) -> _Module | None:
    file = namespace.get("__file__")
    if not (file and os.path.isfile(file)):  # noqa: PTH113 (it does not raise for a name that is too long)
        return None
    spec = namespace.get("__spec__")
    # Loading a module again gives it a new spec. A script has none.
    key = id(spec) if spec else file
    if key not in _loaded:
        _loaded[key] = spec, Path(file).read_bytes()
    return _Module(namespace.get("__name__", ""), Path(file), namespace.get("__package__") or "", _loaded[key][1])


def _imported_module(name: str, path: Path) -> _Module:
    loaded = _loaded_module(vars(sys.modules[name])) if name in sys.modules else None
    if loaded:
        return loaded
    package = name if path.stem == "__init__" else name.rpartition(".")[0]
    return _Module(name, path, package, path.read_bytes())


def _text_without_file(function: Callable[..., Any]) -> bytes:
    if function.__code__.co_filename == "<string>":  # From 3.13 on, its source would be taken from `python -c`.
        return _constants(function.__code__).encode()
    try:
        return inspect.getsource(function).encode()
    except OSError:
        return _constants(function.__code__).encode()


def _constants(code: Any) -> str:
    if not inspect.iscode(code):
        return repr(sorted(code, key=repr) if isinstance(code, frozenset) else code)
    return repr([code.co_code, code.co_names, *map(_constants, code.co_consts)])


def _installed(top: str, path: Path) -> Source:
    """The package that a top-level module is from, unless it is no package or is one that the harness requires."""
    if not top.isidentifier():  # Inspect names a solver's file by its path.
        return Source()
    names = [each.dist.name for each in _extensions() if each.dist and _top(each.module) == top]
    if not names and _is_in_environment(path):
        names = [top] if _version(top) else _distributions().get(top, [])
    wanted = {canonicalize_name(name) for name in names or [top]} - _harness()
    return Source(packages=frozenset(f"{name} {_version(name)}" for name in wanted if _version(name)))


def _version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


@cache
def _extensions() -> metadata.EntryPoints:
    return metadata.entry_points(group=_INSPECT)


_distributions = cache(metadata.packages_distributions)


@cache
def _harness() -> set[str]:
    required = [Requirement(line) for name in (_US, _INSPECT) for line in metadata.requires(name) or ()]
    return {canonicalize_name(each.name) for each in required if "extra" not in str(each.marker)}


def _is_in_environment(path: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def _top(name: str) -> str:
    return name.partition(".")[0]
