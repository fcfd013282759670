"""Running our tasks with solvers written in a test."""

import textwrap
from collections import defaultdict

import anyio
import inspect_ai
from inspect_ai.solver import solver
from inspect_ai.util import registry_create

from mlebench_inspect import current_attempt
from mlebench_inspect._inspect.usage import restore_sample_usage, sample_usage
from mlebench_inspect.attempts.logs import read_attempts
from mlebench_inspect.benchmark.prepared import locate

COMPETITION = "practice-breast-cancer"
"""Scored by AUC: the answers get 1, and the sample submission 0.5."""

notebook = defaultdict(list)
"""For what the solvers of a test note down."""


def make_task(name="practice", **arguments):
    small = {"sandbox": "local", "cpus": 0.5, "memory": 1, "checkpoints": False, "agent": "generate"}
    chosen = {"competitions": COMPETITION} if name == "practice" else {}
    return registry_create("task", f"mlebench_inspect/{name}", **small | chosen | arguments)


@solver
def acting(act):
    async def solve(state, generate):
        await act(current_attempt(), state)
        return state

    return solve


def evaluate(act, log_dir, task=None, scorers=None, **settings):
    """Run `act(attempt, state)` as the solver, and return the log."""
    settings = {"model": "none/none", "display": "none", **settings}
    made = inspect_ai.task_with(make_task(**task or {}), **({"scorer": scorers} if scorers else {}))
    (log,) = inspect_ai.eval(made, solver=acting(act), log_dir=str(log_dir), **settings)
    return log


def retry(act, log_dir, task=None, **settings):
    """Launch an eval set once, with `act` as the solver. The same call again is a retry. Returns the newest log."""
    settings = {"model": "none/none", "display": "none", "retry_attempts": 0, **settings}
    _, (log,) = inspect_ai.eval_set(make_task(**task or {}), str(log_dir / "set"), solver=acting(act), **settings)
    return log


def records(log):
    attempts = read_attempts(getattr(log, "location", log)).attempts
    return [attempt.record.model_copy(update={"search": attempt.search()}) for attempt in attempts]


def run_attempt(act, log_dir, task=None, **settings):
    (record,) = records(evaluate(act, log_dir, task, **settings))
    return record


def perfect(competition=COMPETITION):
    return locate(competition).answers.read_text()


def sample(competition=COMPETITION):
    return locate(competition).sample_submission.read_text()


async def submit(attempt, text):
    await attempt.workspace.env.write_file(attempt.workspace.paths.submission, text)


async def shell(attempt, script):
    """Run bash as the agent, with the submission's path in $S and the validator's in $V."""
    paths = attempt.workspace.paths
    variables = {"S": paths.submission, "V": paths.validator, "D": paths.data}
    return await attempt.workspace.env.exec(["bash", "-c", textwrap.dedent(script)], env=variables)


def leave_seconds(attempt, seconds):
    """Move the clock of Inspect's time limit, so that a test neither waits for the limit nor races it."""
    restore_sample_usage(sample_usage() | {"seconds": attempt.meter.budget.seconds - seconds}, enforce=True)


async def until(condition, seconds=120):
    with anyio.fail_after(seconds):
        while not condition():
            await anyio.sleep(0.05)


async def submit_and_wait(attempt, text):
    """Until the watcher has saved it."""
    before = attempt.chosen
    await submit(attempt, text)
    await until(lambda: attempt.chosen != before)
