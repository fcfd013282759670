"""Each private part of Inspect that the package leans on still does what it did."""

import anyio
import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.solver import solver
from inspect_ai.util import sample_limits

from mlebench_inspect import _inspect_private as private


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


def test_a_running_sample_knows_its_log(tmp_path):
    seen = []

    async def body(state):
        private.replace_input(state, "after")
        seen.extend([private.running_log(), private.running_eval_id(), state.input_text])
        seen.append(private.checkpoint_awaits_restoring())

    log = run(body, tmp_path)
    assert seen == [log.location, log.eval.eval_id, "after", False]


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


def test_arguments_and_solvers_are_read_as_on_inspects_command_line():
    assert private.parse_key_values(("a=1", "b=x,y", "c=true")) == {"a": 1, "b": ["x", "y"], "c": True}
    assert inspect_ai.util.registry_info(private.create_solver("generate", {})).name.endswith("generate")


def test_restic_is_looked_for_in_inspects_cache():
    assert private.restic_path().parent.name == "bin"
    assert private.restic_path().name.startswith("restic_")
