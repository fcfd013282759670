"""Whatever a public module exports explains each of its arguments."""

import ast
import dataclasses
import inspect
import re
import textwrap
from importlib import import_module
from itertools import pairwise

import pytest
from pydantic import BaseModel

from mlebench_inspect.toolkit import Metric

PUBLIC = ("", ".toolkit", ".tasks", ".solvers", ".sandboxes", ".reports")
_SECTION = re.compile(r"^(?:Args|Attributes):\n((?: +.*\n?|\n)+)", re.MULTILINE)
_ENTRY = re.compile(r"^ {4}\**(\w+): +\S", re.MULTILINE)


def arguments(thing):
    """Of a function, or of a class: its fields, or else the arguments of an `__init__` that is ours."""
    if inspect.isclass(thing) and issubclass(thing, BaseModel):
        names = list(thing.model_fields)
    elif inspect.isclass(thing) and not dataclasses.is_dataclass(thing) and not inspect.isfunction(thing.__init__):
        names = getattr(thing, "_fields", [])
    else:
        names = list(inspect.signature(thing).parameters)
    return {name for name in names if name not in ("self", "cls") and not name.startswith("_")}


def explained(thing):
    """The names under `Args:` or `Attributes:`, and the fields that a docstring of their own follows."""
    docstrings, names = [thing.__doc__], set()
    if inspect.isclass(thing):
        docstrings.append(thing.__init__.__doc__)
        body = ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0].body
        for field, after in pairwise(body):
            if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
                names.add(field.target.id)
    for docstring in docstrings:
        for section in _SECTION.findall(inspect.cleandoc(docstring or "")):
            names.update(_ENTRY.findall(section))
    return names


def gaps(name, thing):
    """What is not explained, in a function or in a class and its public methods."""
    if isinstance(thing, Metric):
        thing = thing.function
    if not (inspect.isroutine(thing) or inspect.isclass(thing)):
        return
    # A dataclass without a docstring is given its signature as one.
    if not thing.__doc__ or thing.__doc__.startswith(f"{thing.__name__}("):
        yield f"{name} has no docstring"
    if missing := arguments(thing) - explained(thing):
        yield f"{name} does not explain {', '.join(sorted(missing))}"
    if inspect.isclass(thing):
        for member, value in vars(thing).items():
            if member in arguments(thing):  # a field's default
                continue
            is_method = inspect.isfunction(value) or isinstance(value, classmethod | staticmethod)
            if is_method and not member.startswith(("_", "model_")):
                yield from gaps(f"{name}.{member}", getattr(thing, member))


@pytest.mark.parametrize("package", PUBLIC)
def test_exports_explain_their_arguments(package):
    module = import_module(f"mlebench_inspect{package}")
    found = [gap for name in module.__all__ for gap in gaps(name, getattr(module, name))]
    assert not found, "\n".join(found)


@dataclasses.dataclass
class Careless:
    """Mentions `colour: red` only in passing.

    Attributes:
        size: In metres.
    """

    size: int
    colour: str
    weight: int
    """In grams."""

    def move(self, speed, *rest):
        """Move it.

        Args:
            *rest: Ignored.

        Raises:
            speed: Not an argument's section.
        """

    def stop(self):
        pass


def test_gaps_are_found():
    assert list(gaps("It", Careless)) == [
        "It does not explain colour",
        "It.move does not explain speed",
        "It.stop has no docstring",
    ]
