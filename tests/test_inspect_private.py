"""Each private part of Inspect that the package leans on still does what it did."""

from pathlib import Path

import anyio
import inspect_ai
import pytest
from inspect_ai.dataset import Sample
from inspect_ai.solver import solver
from inspect_ai.util import sample_limits

from mlebench_inspect._inspect import private
from mlebench_inspect.attempts.record import INSPECT_USAGE_KEYS
from tests.support.attempts import evaluate


def run(body, folder, **limits):
    @solver
    def probing():
        async def solve(state, generate):
            await body(state)
            return state

        return solve

    task = inspect_ai.Task(dataset=[Sample(input="before")], solver=probing())
    (log,) = inspect_ai.eval(task, model="none/none", log_dir=str(folder), display="none", **limits)
    assert log.status == "success", log.error
    return log


def test_this_inspect_has_all_that_a_run_checks():
    async def check():
        private.require_private_api(INSPECT_USAGE_KEYS)

    anyio.run(check)
    assert private.NEWEST_TESTED in (Path(__file__).parents[1] / "constraints.txt").read_text()


_USAGE = "inspect_ai.util._checkpoint.sample_runtime"


@pytest.mark.parametrize(
    ("name", "changed"),
    [
        (f"{_USAGE}.restore_sample_runtime", None),
        (f"{_USAGE}.restore_sample_runtime", lambda value, check: None),
        (f"{_USAGE}.restore_sample_runtime", lambda value, enforce: None),
        (f"{_USAGE}.dump_sample_runtime", lambda: {"elapsed": 0}),
        ("inspect_ai.log.Transcript._subscribe", lambda self, observer: None),
        ("inspect_ai._control.eval_state.get_eval_state", lambda eval_id: None),
    ],
    ids=["gone", "does nothing", "other arguments", "other keys", "no events", "no location"],
)
def test_a_run_stops_before_any_attempt_if_private_api_has_changed(tmp_path, monkeypatch, name, changed):
    started = []

    async def act(attempt, state):
        started.append(attempt)

    monkeypatch.setattr(name, changed) if changed else monkeypatch.delattr(name)
    log = evaluate(act, tmp_path)
    assert f"pip install inspect-ai=={private.NEWEST_TESTED}" in log.error.message
    assert not started


def test_restored_usage_counts_against_the_limits(tmp_path):
    left = []

    async def body(state):
        usage = private.sample_usage()
        assert {"model_usage", "working_waiting"} <= set(usage)
        usage |= {"time_elapsed": 3599.9, "token_usage": {"total_tokens": 70}}
        private.restore_sample_usage(usage, enforce=True)
        left.append(sample_limits().token.remaining)
        await anyio.sleep(60)

    log = run(body, tmp_path, time_limit=3600, token_limit=100)
    assert (left, log.samples[0].limit.type) == ([30], "time")


def test_a_refusal_keeps_its_brackets():
    assert private.plain_text(private.stop_before_start("no [red] or [/x]")) == "no [red] or [/x]"


def test_restic_is_looked_for_in_inspects_cache():
    assert private.restic_path().parent.name == "bin"
    assert private.restic_path().name.startswith("restic_")
