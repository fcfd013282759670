"""The one way to reach a private name of Inspect's, and the trials that show at a run's start what has changed."""

import inspect
import pkgutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import version
from typing import Any

import anyio

from mlebench_inspect.errors import MlebenchError


@dataclass(frozen=True)
class Dependency:
    """A package whose internals we use."""

    title: str
    distribution: str
    newest_tested: str


INSPECT = Dependency("Inspect", "inspect-ai", "0.3.298")
INSPECT_SWE = Dependency("inspect-swe", "inspect_swe", "0.2.72")
K8S_SANDBOX = Dependency("inspect-k8s-sandbox", "inspect-k8s-sandbox", "0.14.0")
_BY_MODULE = {"inspect_ai": INSPECT, "inspect_swe": INSPECT_SWE, "k8s_sandbox": K8S_SANDBOX}


class InspectChangedError(MlebenchError):
    """An internal that we use is gone, or no longer does what it did."""

    def __init__(self, what: str, dependency: Dependency = INSPECT) -> None:
        super().__init__(
            f"{dependency.title} {version(dependency.distribution)} has changed {what}, which mlebench_inspect needs. "
            f"Upgrade mlebench_inspect, or run: pip install {dependency.distribution}=={dependency.newest_tested}"
        )


@dataclass(frozen=True)
class Trial:
    what: str
    dependency: Dependency
    works: Callable[[], Any]


NAMES: list["Private"] = []
TRIALS: list[Trial] = []


class Private:
    """A private name, which is looked up when it is used. Declare it in a module's body, and every run checks it.

    Args:
        name: As `module:attribute`.
        positional: For a function, how many arguments we pass by position.
        keywords: For a function, those that we pass by name.
    """

    def __init__(self, name: str, positional: int | None = None, keywords: tuple[str, ...] = ()) -> None:
        self.name = name
        self.dependency = _BY_MODULE[name.partition(".")[0]]
        self._positional = positional
        self._keywords = keywords
        NAMES.append(self)

    def find(self) -> Any:
        try:
            return pkgutil.resolve_name(self.name)
        except (ImportError, AttributeError):
            raise InspectChangedError(self.name, self.dependency) from None

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.find()(*arguments, **options)

    def check(self) -> None:
        """Raise unless it exists and takes our arguments. It is not called."""
        found = self.find()
        if self._positional is None:
            return
        try:
            inspect.signature(found).bind(*range(self._positional), **dict.fromkeys(self._keywords))
        except TypeError as error:
            raise InspectChangedError(self.name, self.dependency) from error


def trial(what: str, dependency: Dependency = INSPECT) -> Callable[[Callable[[], Any]], Callable[[], Any]]:
    """Declare a function, which may be async, that says whether an internal still behaves as we need.

    It must be quick, and may not touch the network, the disk or anything that the real run shares.

    Args:
        what: It completes "Inspect has changed …".
        dependency: The package that it tries.
    """

    def declare(works: Callable[[], Any]) -> Callable[[], Any]:
        TRIALS.append(Trial(what, dependency, works))
        return works

    return declare


def try_internals(dependency: Dependency = INSPECT) -> None:
    """Raise `InspectChangedError` for the first of a package's internals that has changed.

    Args:
        dependency: An optional package is tried by the code that is about to use it.
    """
    package = import_module(__name__.rpartition(".")[0])
    for module in pkgutil.iter_modules(package.__path__):
        import_module(f"{package.__name__}.{module.name}")
    for private in NAMES:
        if private.dependency == dependency:
            private.check()
    # An event loop and a context of their own keep the trials from the real run's limits and transcript.
    with ThreadPoolExecutor(1) as thread:
        for each in TRIALS:
            if each.dependency == dependency:
                thread.submit(Context().run, _require, each).result()


def _require(trial: Trial) -> None:
    try:
        works = anyio.run(trial.works) if inspect.iscoroutinefunction(trial.works) else trial.works()
    except Exception as error:
        raise InspectChangedError(trial.what, trial.dependency) from error
    if not works:
        raise InspectChangedError(trial.what, trial.dependency)
