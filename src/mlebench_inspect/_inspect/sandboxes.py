"""Inspect's list of sandbox providers, and the sandboxes of the running sample."""

from typing import Any, NoReturn

from inspect_ai.util import SandboxEnvironment, sandbox

from mlebench_inspect._inspect.trials import Private, trial

TOOLS_DIR_VARIABLE = "INSPECT_SANDBOX_TOOLS_DIR"
"""Tells the programs that Inspect puts in a sandbox where to keep their files."""

_TOOLS_DIR_VARIABLE = Private("inspect_ai.util._sandbox.local:LocalSandboxEnvironment._SANDBOX_TOOLS_DIR_ENV")
_FIND_PROVIDER = Private("inspect_ai.util._sandbox.registry:registry_find_sandboxenv", positional=1)
_ENVIRONMENTS = Private("inspect_ai.util._sandbox.context:sandbox_environments_context_var")
_PROXY = Private("inspect_ai.util._sandbox.events:SandboxEnvironmentProxy", positional=1)


def missing_provider(name: str) -> str | None:
    """Inspect's words if it has no sandbox provider of this name."""
    try:
        _FIND_PROVIDER(name)
    except ValueError as error:
        return str(error)
    return None


def replace_default_sandbox(old: SandboxEnvironment, new: SandboxEnvironment) -> dict[str, SandboxEnvironment]:
    """Have `sandbox()` give `new` for `old` in this context. Returns the record that Inspect cleans up at the end."""
    variable = _ENVIRONMENTS.find()
    environments = variable.get({})
    variable.set({name: _PROXY(new) if each.as_type(object) is old else each for name, each in environments.items()})
    return environments


class _TrialSandbox(SandboxEnvironment):
    async def exec(self, *arguments: Any, **options: Any) -> NoReturn:
        raise NotImplementedError

    write_file = read_file = exec

    @classmethod
    async def sample_cleanup(cls, *arguments: Any, **options: Any) -> None:
        pass


@trial("how it finds a sandbox provider")
def _providers_are_found() -> bool:
    return missing_provider("local") is None


@trial("where it keeps a sample's sandboxes")
def _sandbox_is_replaced() -> bool:
    old, new = _TrialSandbox(), _TrialSandbox()
    environments = {"trial": _PROXY(old)}
    _ENVIRONMENTS.find().set(environments)
    cleaned_up = replace_default_sandbox(old, new)
    return cleaned_up is environments and sandbox("trial").as_type(_TrialSandbox) is new


@trial("where its tools keep their files in a sandbox")
def _tools_dir_is_named() -> bool:
    return _TOOLS_DIR_VARIABLE.find() == TOOLS_DIR_VARIABLE
