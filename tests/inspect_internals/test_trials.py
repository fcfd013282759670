"""Each private part of Inspect that the package leans on is tried when a run starts, and still does what it did."""

import inspect
import pkgutil
import threading
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import anyio
import inspect_ai
import pytest
from inspect_ai._eval.task.run import eval_log_sample_source
from inspect_ai._util.registry import registry_lookup
from inspect_ai.dataset import Sample
from inspect_ai.event import ErrorEvent, SpanBeginEvent
from inspect_ai.log import transcript
from inspect_ai.model import Model, ModelOutput, get_model
from inspect_ai.scorer import match
from inspect_ai.solver import solver
from inspect_ai.util import sample_limits

from mlebench_inspect import _inspect, codex
from mlebench_inspect._inspect import trials
from mlebench_inspect._inspect.errors import is_cancellation, ran_out_of_retries
from mlebench_inspect._inspect.events import SCORERS_SPAN
from mlebench_inspect._inspect.models import loaded_network
from mlebench_inspect._inspect.refusals import INSPECT_REFUSAL, plain_text, stop_before_start
from mlebench_inspect._inspect.restic import restic_path
from mlebench_inspect._inspect.trials import INSPECT, INSPECT_SWE, K8S_SANDBOX, InspectChangedError, try_internals
from mlebench_inspect._inspect.usage import restore_sample_usage, sample_usage
from tests.support.attempts import evaluate, perfect, run_attempt, submit
from tests.support.model_server import Failure, ModelServer, scripted_model

MODULES = [import_module(f"{_inspect.__name__}.{each.name}") for each in pkgutil.iter_modules(_inspect.__path__)]
INSTALLED = [INSPECT, INSPECT_SWE, *([K8S_SANDBOX] if find_spec("k8s_sandbox") else [])]

NOT_RUN = {
    "log_location": "needs a running eval; a run's start calls it, and it checks what it gets",
    "scheduled_sample": "needs a running sample; it checks what it gets",
    "loaded_network": "needs a loaded model; it checks what it gets",
    "solver_from_file": "runs the user's code",
    "eval_model": "loads hooks and sets up logging, as an eval does",
    "register_without_package": "adds to the registry, which the process shares",
    "load_env_file": "changes the environment",
    "restic_path": "makes a folder",
    "fetch_restic": "downloads",
    "codex_catalog_path": "makes a folder",
    "set_bridge_port": "outside a sample, writes to a store that the process shares",
}
"""The functions that no trial can call. Their private names are checked all the same."""


async def _never_asks_the_provider(self, input, cache=False):
    return ModelOutput()


class _SharesNothing:
    @classmethod
    def get_instance(cls):
        return cls()


def _has_no_solvers(kind, name):
    return None if (kind, name) == ("solver", "generate") else registry_lookup(kind, name)


def _reuses_no_sample(*arguments, **options):
    async def classify(id, epoch, sample):
        return None

    source = eval_log_sample_source(*arguments, **options)
    return source._replace(seed=source.seed._replace(classify=classify))


def _unreadable_version(version):
    raise ValueError("Not a version.")


_USAGE = "inspect_ai.util._checkpoint.sample_runtime"
CHANGES = [
    ("how it counts usage", f"{_USAGE}.restore_sample_runtime", lambda value, check: None),
    ("how it counts usage", f"{_USAGE}.dump_sample_runtime", lambda: {"elapsed": 0}),
    ("its transcript's events", "inspect_ai.log.Transcript._subscribe", lambda self, observer: None),
    ("the names of its scorers' spans", "inspect_ai.util._span.SCORERS_SPAN_NAME", "scoring"),
    ("how it words a sample's error", "inspect_ai._util.error.exception_message", lambda error: str(error)),
    ("how it gives up on a model call", "tenacity.RetryError.__repr__", lambda self: "GaveUp()"),
    ("how it words a refusal", "mlebench_inspect._inspect.refusals.render", lambda text: None),
    ("what it keeps of a running eval", "inspect_ai._control.eval_state.EvalState.__dataclass_fields__", {}),
    ("where it keeps the running sample", "inspect_ai.log._samples.ActiveSample", trials.Dependency),
    ("how task_with changes a task", "inspect_ai.task_with", lambda task, **changes: task),
    ("how a task goes on from an earlier log", "inspect_ai._eval.loader.eval_log_sample_source", _reuses_no_sample),
    ("its flags for a solver", "inspect_ai._cli.eval.eval_command.params", []),
    ("the arguments of `inspect score`", "inspect_ai._cli.score.score_command.params", []),
    ("how it registers a solver", "inspect_ai._util.registry.registry_lookup", _has_no_solvers),
    ("how it logs a tool among a solver's arguments", "inspect_ai._util.registry.registry_params", lambda made: {}),
    ("how it looks up a model", "inspect_ai.model._model_info._get_model_info_direct", lambda model: {}),
    ("where it keeps the running model call", "inspect_ai.log._samples.active_model_event_call", lambda event: None),
    ("how it marks a refused request", "inspect_ai.model.ModelOutput._rejection", True),
    ("how it calls a model's provider", "inspect_ai.model.Model.generate", _never_asks_the_provider),
    ("how it calls a model's provider", "inspect_ai.model.Model.should_retry", lambda self, error: False),
    ("how it calls a model's provider", "inspect_ai.model.ModelAPI.generate", lambda self, request: None),
    ("how it finds a sandbox provider", "inspect_ai.util._sandbox.registry.registry_find_sandboxenv", lambda n: int(n)),
    ("where it keeps a sample's sandboxes", "inspect_ai.util._sandbox.events.SandboxEnvironmentProxy", lambda box: 0),
    (
        "where its tools keep their files in a sandbox",
        "inspect_ai.util._sandbox.local.LocalSandboxEnvironment._SANDBOX_TOOLS_DIR_ENV",
        "ELSEWHERE",
    ),
]
SWE_CHANGES = [("where it keeps an agent's port", "inspect_swe._codex_cli.codex_cli.codex_cli", _unreadable_version)]
K8S_CHANGES = [
    ("how it tracks Helm's releases", "k8s_sandbox._manager.HelmReleaseManager", _SharesNothing),
    ("how it reads Helm's version", "k8s_sandbox._prereqs._parse_version", _unreadable_version),
]


def change(monkeypatch, name, changed):
    owner, _, attribute = name.rpartition(".")
    monkeypatch.setattr(pkgutil.resolve_name(owner), attribute, changed, raising=False)


def why_it_stops(folder, **task):
    started = []

    async def act(attempt, state):
        started.append(attempt)

    try:
        log = evaluate(act, folder, task)
    except INSPECT_REFUSAL as refusal:  # The task itself needed it.
        return plain_text(refusal)
    assert not started
    assert not log.samples
    return log.error.message


def run(body, folder, **settings):
    @solver
    def probing():
        async def solve(state, generate):
            await body(state)
            return state

        return solve

    task = inspect_ai.Task(dataset=[Sample(input="before")], solver=probing(), scorer=match())
    (log,) = inspect_ai.eval(task, **{"model": "none/none", "log_dir": str(folder), "display": "none", **settings})
    return log


def test_the_pinned_releases_are_those_that_the_message_names():
    pins = (Path(__file__).parents[2] / "constraints.txt").read_text().replace("_", "-").splitlines()
    for each in (INSPECT, INSPECT_SWE, K8S_SANDBOX):
        assert f"{each.distribution.replace('_', '-')}=={each.newest_tested}" in pins


def test_the_trials_run_every_function_that_they_can():
    called = set()

    def note(frame, event, argument):
        called.add(frame.f_code)

    try_internals()  # What it loads the first time would be slow to watch.
    threading.setprofile(note)
    try:
        for dependency in INSTALLED:
            try_internals(dependency)
    finally:
        threading.setprofile(None)
    missed = set()
    for module in MODULES:
        if module is trials or (module.__name__.endswith(".k8s") and K8S_SANDBOX not in INSTALLED):
            continue
        for name, function in inspect.getmembers(module, inspect.isfunction):
            is_offered = function.__module__ == module.__name__ and not name.startswith("_")
            if is_offered and inspect.unwrap(function).__code__ not in called:
                missed.add(name)
    assert missed == set(NOT_RUN)


def test_every_trial_is_shown_to_fail_below():
    assert {each.what for each in trials.TRIALS} == {what for what, _, _ in CHANGES + SWE_CHANGES + K8S_CHANGES}


@pytest.mark.parametrize(("what", "name", "changed"), CHANGES, ids=[name for _, name, _ in CHANGES])
def test_a_run_stops_before_any_attempt_if_an_internal_behaves_differently(tmp_path, monkeypatch, what, name, changed):
    try_internals()  # Inspect imports some modules late, and those must not keep the changed part.
    change(monkeypatch, name, changed)
    message = why_it_stops(tmp_path, agent="dummy")
    assert f"has changed {what}, which" in message
    assert f"pip install inspect-ai=={INSPECT.newest_tested}" in message


@pytest.mark.parametrize("private", [each for each in trials.NAMES if each.dependency == INSPECT], ids=lambda p: p.name)
def test_a_run_stops_before_any_attempt_if_a_private_name_is_gone(tmp_path, monkeypatch, private):
    monkeypatch.setattr(private, "name", f"{private.name}_of_old")  # Inspect itself could not do without the real one.
    assert f"has changed {private.name}, which" in why_it_stops(tmp_path)


@pytest.mark.parametrize(
    ("what", "name", "changed"),
    [
        (f"{_USAGE}:restore_sample_runtime", f"{_USAGE}.restore_sample_runtime", lambda value, enforce: None),
        ("where it keeps a log's location", "inspect_ai._control.eval_state.get_eval_state", lambda eval_id: None),
    ],
    ids=["other arguments", "no location"],
)
def test_other_changes_stop_a_run_too(tmp_path, monkeypatch, what, name, changed):
    change(monkeypatch, name, changed)
    assert f"has changed {what}, which" in why_it_stops(tmp_path)


@pytest.mark.parametrize(
    ("what", "name", "changed"),
    [
        *SWE_CHANGES,
        ("_cached_catalog_path", "inspect_swe._codex_cli.agentbinary._cached_catalog_path", lambda: None),
    ],
)
def test_inspect_swe_is_tried_only_for_its_agents(monkeypatch, what, name, changed):
    change(monkeypatch, name, changed)
    try_internals()
    with pytest.raises(INSPECT_REFUSAL, match=rf"inspect-swe \S+ has changed \S*{what}, .* inspect_swe=="):
        codex()


@pytest.mark.skipif(K8S_SANDBOX not in INSTALLED, reason="needs the k8s extra")
@pytest.mark.parametrize(("what", "name", "changed"), K8S_CHANGES)
def test_the_k8s_package_is_tried_only_for_its_sandbox(tmp_path, monkeypatch, what, name, changed):
    def unreachable(*arguments):
        raise AssertionError("No cluster may be asked.")

    monkeypatch.setattr("mlebench_inspect.sandboxes.k8s.api._connect", unreachable)
    change(monkeypatch, name, changed)
    try_internals()
    assert f"has changed {what}, which" in why_it_stops(tmp_path, sandbox="k8s", image="some/image:1", gpus=0)


def test_the_trials_leave_a_running_sample_alone(tmp_path, monkeypatch):
    found = []

    async def hook(*arguments, **options):
        found.append("a hook of the user's")

    async def body(state):
        events = len(transcript().events)
        monkeypatch.setattr("inspect_ai.hooks._hooks.emit_before_model_generate", hook)
        for dependency in INSTALLED:
            try_internals(dependency)
        found.append((sample_limits().token.usage, sample_limits().time.usage < 400, len(transcript().events) - events))
        found.append(dict(state.store.items()))

    run(body, tmp_path, time_limit=3600, token_limit=100)
    assert found == [(0, True, 0), {}]


# What only a running eval shows.


def test_restored_usage_counts_against_the_limits(tmp_path):
    left = []

    async def body(state):
        restore_sample_usage(sample_usage() | {"seconds": 3599.9, "tokens": {"total_tokens": 70}}, enforce=True)
        left.append(sample_limits().token.remaining)
        await anyio.sleep(60)

    log = run(body, tmp_path, time_limit=3600, token_limit=100)
    assert (log.status, left, log.samples[0].limit.type) == ("success", [30], "time")


def test_a_solvers_error_is_in_the_transcript_before_the_scorers_begin(tmp_path):
    async def body(state):
        await get_model().generate("Hello?")

    with ModelServer([Failure(503)]) as server:
        settings = server.settings("openai-api/loop/m")
        settings["model_args"]["max_retries"] = 0
        log = run(body, tmp_path, max_retries=0, score_on_error=True, **settings)
    events = log.samples[0].events
    error, scorers = (each for each in events if isinstance(each, ErrorEvent) or _begins_scorers(each))
    assert ran_out_of_retries(error.error.message)
    assert not is_cancellation(error.error.message)
    assert _begins_scorers(scorers)


def _begins_scorers(event):
    return isinstance(event, SpanBeginEvent) and event.name == event.type == SCORERS_SPAN


def test_a_reply_that_bypasses_us_makes_the_attempt_an_error_even_if_the_solver_hides_it(tmp_path, monkeypatch):
    async def replayed(*arguments, **options):
        return ModelOutput.from_content("m", "From a cache.")

    async def act(attempt, state):
        await submit(attempt, perfect())
        with pytest.raises(InspectChangedError):
            await get_model().generate("Hello?")

    monkeypatch.setattr(Model, "_generate_prepared", replayed)
    record = run_attempt(act, tmp_path, model=scripted_model(["Hi."]))
    assert record.status == "error"
    assert "has changed how it calls a model's provider" in record.error


def test_a_provider_without_a_loaded_network_is_named():
    with pytest.raises(InspectChangedError, match="hf provider"):
        loaded_network(scripted_model(["Hi."]))


def test_a_refusal_keeps_its_brackets():
    assert plain_text(stop_before_start("no [red] or [/x]")) == "no [red] or [/x]"


def test_restic_is_looked_for_in_inspects_cache():
    assert restic_path().parent.name == "bin"
    assert restic_path().name.startswith("restic_")
