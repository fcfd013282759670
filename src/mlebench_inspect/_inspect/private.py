"""Every use of Inspect's private API. Each is looked up when it is used, and a run checks them all before it starts."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import Context
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from inspect_ai.dataset import Sample
from inspect_ai.event import Event
from inspect_ai.log import Transcript, transcript
from inspect_ai.model import Model, ModelCall, ModelInfo, ModelOutput
from inspect_ai.solver import Solver, SolverSpec
from inspect_ai.util import SandboxEnvironment, store, time_limit, token_limit
from rich.errors import MarkupError
from rich.markup import escape, render

from mlebench_inspect.errors import MlebenchError

NEWEST_TESTED = "0.3.298"
_USAGE = "inspect_ai.util._checkpoint.sample_runtime"
_SAMPLES = "inspect_ai.log._samples"
_RESTIC = "inspect_ai.util._restic.resolver"


def _moved(what: str) -> MlebenchError:
    return MlebenchError(
        f"Inspect {version('inspect-ai')} has changed {what}, which mlebench_inspect needs. Upgrade mlebench_inspect, "
        f"or run: pip install inspect-ai=={NEWEST_TESTED}"
    )


def _find(name: str) -> Any:
    try:
        return resolve_name(name)
    except (ImportError, AttributeError):
        raise _moved(name) from None


try:
    INSPECT_REFUSAL: type[Exception] = _find("inspect_ai._util.error:PrerequisiteError")
    """The one error that `inspect eval` prints without a traceback. Its message is Rich markup."""
except MlebenchError:
    INSPECT_REFUSAL = MlebenchError


def stop_before_start(message: str) -> Exception:
    return INSPECT_REFUSAL(escape(message))


@contextmanager
def refusing_clearly() -> Iterator[None]:
    """Have Inspect print an error of ours without a traceback."""
    try:
        yield
    except MlebenchError as error:
        raise stop_before_start(str(error)) from None


def plain_text(refusal: Exception) -> str:
    message = str(getattr(refusal, "message", refusal))
    try:
        return render(message).plain.strip().removeprefix("ERROR: ")
    except MarkupError:
        return message


def require_private_api(usage_keys: dict[str, str]) -> None:
    """Try out what budgets and resuming rest on, since a change there would give wrong results and no error.

    Args:
        usage_keys: Our names for the counts in `sample_usage()`, with Inspect's.
    """

    def usage_is_restored() -> bool:
        with token_limit(100) as tokens, time_limit(1000) as clock:
            restore_sample_usage({usage_keys["tokens"]: {"total_tokens": 70}, usage_keys["seconds"]: 500}, enforce=True)
            return (tokens.usage, clock.usage // 100) == (70, 5) and set(usage_keys.values()) <= set(sample_usage())

    def events_are_followed() -> bool:
        seen: list[Event] = []
        follow_transcript(seen.append, events := Transcript())
        events.info("")
        return len(seen) == 1

    def calls_are_seen() -> bool:
        return call_in_flight() is None and model_info("none/none") is None

    def sample_is_found() -> bool:
        return _find(f"{_SAMPLES}:sample_active")() is None

    trials = {
        "how it counts usage": usage_is_restored,
        "its transcript's events": events_are_followed,
        "how it calls models": calls_are_seen,
        "where it keeps the running sample": sample_is_found,
    }
    for what, works in trials.items():
        try:
            if not Context().run(works):  # An empty context keeps the trial from any real limits.
                raise _moved(what)
        except (AttributeError, TypeError, ValueError, LookupError) as error:
            raise _moved(what) from error


def solver_from_file(spec: str, args: dict[str, Any]) -> Solver:
    """What `--solver` makes of `file.py` or `file.py@name`."""
    return _find("inspect_ai._eval.loader:solver_from_spec")(SolverSpec(spec, args, args))


def registered_solver(name: str) -> Callable[..., Any] | None:
    """The `@solver` or `@agent` function of this name. The public registry can only call it."""
    lookup = _find("inspect_ai._util.registry:registry_lookup")
    return lookup("solver", name) or lookup("agent", name)


def log_location(eval_id: str) -> str:
    """Where a running eval is being logged."""
    if location := getattr(_find("inspect_ai._control.eval_state:get_eval_state")(eval_id), "log_location", None):
        return location
    raise _moved("where it keeps a log's location")


def eval_is_running(eval_id: str) -> bool:
    """Whether an eval of this process has samples to finish. Any thread may ask."""
    state = _find("inspect_ai._control.eval_state:get_eval_state")(eval_id)
    return state is not None and getattr(state, "completed_at", None) is None


def scheduled_sample() -> Sample:
    """The running sample's own copy. Until its sandbox is made, a change to it reaches that sandbox alone."""
    sample = getattr(_find(f"{_SAMPLES}:sample_active")(), "sample", None)
    if not isinstance(sample, Sample):
        raise _moved("where it keeps the running sample")
    return sample


def follow_transcript(observer: Callable[[Event], None], events: Transcript | None = None) -> None:
    """Call `observer` with each new or updated event of the running sample, before Inspect goes on."""
    (events or transcript())._subscribe(observer)


def record_event(event: Event) -> None:
    """Add an event to the running sample's transcript."""
    transcript()._event(event)


def sample_usage() -> dict[str, Any]:
    """The running sample's use of each limit and model, in the form that a checkpoint keeps."""
    return _find(f"{_USAGE}:dump_sample_runtime")()


def restore_sample_usage(usage: dict[str, Any], enforce: bool) -> None:
    """Charge the running sample's limits with `sample_usage()`. With `enforce`, a spent limit is raised."""
    _find(f"{_USAGE}:restore_sample_runtime")(usage, check=enforce)


def call_in_flight() -> ModelCall | None:
    """The raw request and response of the running model call, which a provider that raises does not return."""
    samples = _find(_SAMPLES)
    if hasattr(samples, "active_model_event_call"):
        return samples.active_model_event_call()
    return getattr(samples._active_model_event.get(), "call", None)  # Older releases keep it only on the event.


def mark_rejection(output: ModelOutput) -> None:
    """Say that a reply stands for a refused request, so that a cost limit does not demand its usage."""
    output._rejection = True


def model_info(model: str | Model) -> ModelInfo | None:
    """As `get_model_info`, which for a name that it does not know may load the model's weights or start a server."""
    return _find("inspect_ai.model._model_info:_get_model_info_direct")(model)


def load_env_file() -> None:
    """Read keys from a `.env` file, as an eval does when it starts."""
    _find("inspect_ai._util.dotenv:init_dotenv")()


def codex_catalog_path(version: str) -> Path:
    """Where inspect-swe looks for that version's catalog of models before it downloads it."""
    return _find("inspect_swe._codex_cli.agentbinary:_cached_catalog_path")(version)


def set_bridge_port(agent: str, port: int) -> None:
    """Have inspect-swe's `claude_code` or `codex_cli` serve the model on this port at its next start."""
    store().set(f"{agent}_model_port", port - 1)


def restic_path() -> Path:
    """Where Inspect looks for restic, which checkpoints need, before it downloads it."""
    return _find(f"{_RESTIC}:cache_path")(_find(f"{_RESTIC}:_current_platform")())


def fetch_restic() -> Path:
    return _find(f"{_RESTIC}:_resolve_blocking")(_find(f"{_RESTIC}:_current_platform")())


def track_helm_releases() -> None:
    """What inspect-k8s-sandbox's `task_init` does once it has checked Helm. `make test-k8s` depends on it."""
    from k8s_sandbox._manager import HelmReleaseManager

    HelmReleaseManager.get_instance()


def missing_provider(name: str) -> str | None:
    """Inspect's words if it has no sandbox provider of this name."""
    try:
        _find("inspect_ai.util._sandbox.registry:registry_find_sandboxenv")(name)
    except ValueError as error:
        return str(error)
    return None


def replace_default_sandbox(old: SandboxEnvironment, new: SandboxEnvironment) -> dict[str, SandboxEnvironment]:
    """Have `sandbox()` give `new` for `old` in this context. Returns the record that Inspect cleans up at the end."""
    variable = _find("inspect_ai.util._sandbox.context:sandbox_environments_context_var")
    proxy, environments = _find("inspect_ai.util._sandbox.events:SandboxEnvironmentProxy"), variable.get({})
    variable.set({name: proxy(new) if each.as_type(object) is old else each for name, each in environments.items()})
    return environments
