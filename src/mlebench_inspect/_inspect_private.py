"""Every use of Inspect's private API. `tests/test_inspect_private.py` fails if a release of Inspect moves one."""

from pathlib import Path
from typing import Any

from inspect_ai._eval.loader import solver_from_spec
from inspect_ai._util.config import parse_cli_args
from inspect_ai._util.error import PrerequisiteError
from inspect_ai.log._samples import ActiveSample, sample_active
from inspect_ai.solver import Solver, SolverSpec, TaskState
from inspect_ai.util._checkpoint.sample_runtime import dump_sample_runtime, restore_sample_runtime
from inspect_ai.util._restic import resolver as restic
from rich.errors import MarkupError
from rich.markup import escape, render

INSPECT_REFUSAL = PrerequisiteError
"""The one error that `inspect eval` prints without a traceback. Its message is Rich markup."""


def stop_before_start(message: str) -> Exception:
    return PrerequisiteError(escape(message))


def plain_text(refusal: PrerequisiteError) -> str:
    try:
        return render(str(refusal.message)).plain.strip().removeprefix("ERROR: ")
    except MarkupError:
        return str(refusal.message)


def parse_key_values(pairs: tuple[str, ...]) -> dict[str, Any]:
    """As Inspect reads -T and -S."""
    return parse_cli_args(pairs)


def create_solver(name: str, args: dict[str, Any]) -> Solver:
    """Whatever `--solver` takes: a solver or an agent, registered or in a file."""
    return solver_from_spec(SolverSpec(name, args, args))


def running_log() -> str:
    """Where the running sample is being logged."""
    return _active().log_location


def running_eval_id() -> str:
    return _active().eval_id


def checkpoint_awaits_restoring() -> bool:
    """Whether the running sample has a checkpoint, which Inspect restores once its solver enters `checkpointer()`."""
    return getattr(_active().checkpointer, "_resume_checkpoint", None) is not None


def sample_usage() -> dict[str, Any]:
    """The running sample's use of each limit and model, in the form that a checkpoint keeps."""
    return dump_sample_runtime()


def restore_sample_usage(usage: dict[str, Any], enforce: bool) -> None:
    """Charge the running sample's limits with `sample_usage()`. With `enforce`, a spent limit is raised."""
    restore_sample_runtime(usage, check=enforce)


def replace_input(state: TaskState, text: str) -> None:
    state._input = text


def restic_path() -> Path:
    """Where Inspect looks for restic, which checkpoints need, before it downloads it."""
    return restic.cache_path(restic._current_platform())


def fetch_restic() -> Path:
    return restic._resolve_blocking(restic._current_platform())


def track_helm_releases() -> None:
    """What inspect-k8s-sandbox's `task_init` does once it has checked Helm. `make test-k8s` depends on it."""
    from k8s_sandbox._manager import HelmReleaseManager

    HelmReleaseManager.get_instance()


def _active() -> ActiveSample:
    if (active := sample_active()) is None:
        raise RuntimeError("No sample is running.")
    return active
