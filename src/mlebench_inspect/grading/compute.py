"""`pyarrow.compute`, imported at its first use. That import takes a tenth of the time of grading a small file."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    if name.startswith("__"):  # Tools that look through all modules ask for such names.
        raise AttributeError(name)
    return getattr(import_module("pyarrow.compute"), name)
