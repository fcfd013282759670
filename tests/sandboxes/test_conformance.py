"""Whole attempts, which must go the same way in every sandbox. `make test-slow` runs them all."""

import hashlib
import os
from pathlib import Path

import pytest
from inspect_ai.tool import bash, text_editor
from inspect_ai.util import sandbox

from mlebench_inspect import prepare
from mlebench_inspect.solvers import aide, baseline, dummy, external, mlab, react
from tests.solvers.external.test_external import agent_folder
from tests.support import attempts
from tests.support.model_server import call, scripted_model
from tests.support.sandboxes import CLUSTER_ARGUMENTS, CLUSTER_BACKEND, OTHER_SPECS
from tests.support.scripted_agents import STRONG, WEAK, move, predicting, scoring, searching, solve

SANDBOXES = [CLUSTER_BACKEND] if CLUSTER_BACKEND else ["docker", "local", *OTHER_SPECS]


def everywhere(*in_ci):
    def marks(name):
        return [pytest.mark.docker] * (name in ("docker", "compose")) + [pytest.mark.heavy] * (name not in in_ci)

    return pytest.mark.parametrize("name", [pytest.param(name, marks=marks(name)) for name in SANDBOXES])


def choosing(name, **task):
    """The task's arguments, and those of `eval`."""
    if name in OTHER_SPECS:
        return {"task": {"sandbox": "docker", "cpus": 1, **task}, "sandbox": OTHER_SPECS[name]}
    return {"task": {"sandbox": name, "cpus": 1, **CLUSTER_ARGUMENTS, **task}}


@pytest.fixture(autouse=True, scope="module")
def _prepared():
    prepare(attempts.COMPETITION)


@everywhere("compose")
def test_the_validator_snapshots_resuming_and_the_time_limit(name, tmp_path):
    seen = {}

    async def act(attempt, state):
        if not attempt.resumed:
            await attempts.submit_and_wait(attempt, "nonsense")
            seen["invalid"] = (await attempts.shell(attempt, "$V")).returncode
            await sandbox().write_file("best.txt", attempts.perfect())
            seen["valid"] = (await attempts.shell(attempt, 'cp best.txt "$S"; $V')).returncode
            await attempt.snapshot()
            raise RuntimeError("The solver's machine fails.")
        seen["restored"] = await bash()(f"cmp best.txt {attempt.workspace.paths.submission} && echo same")
        writer = "setsid sh -c 'while :; do echo late >> $0; sleep 0.1; done'"
        await attempts.shell(attempt, f'{writer} "$PWD/../logs/late" > /dev/null 2>&1 &')
        attempts.leave_seconds(attempt, 2)
        await attempt.workspace.run(["sleep", "987"], None)

    record = attempts.run_attempt(act, tmp_path, **choosing(name), retry_on_error=1)
    assert seen == {"invalid": 1, "valid": 0, "restored": "same\n"}
    assert (record.status, record.report["score"], record.resumptions, record.ended_by) == ("graded", 1, 1, "time")
    assert len({snapshot.submission for snapshot in record.snapshots}) == 2
    conditions, isolated = record.conditions, name not in ("local", "inspect-local", "bare")
    assert (conditions.isolated, conditions.network) == (isolated, not isolated)
    assert ("network" in conditions.hardware.unenforced) == (not isolated)
    assert ("data" in conditions.hardware.unenforced) == (name in ("inspect-local", "bare"))


@everywhere()
def test_a_submission_of_150_mb_is_saved_and_put_back(name, tmp_path):
    content = os.urandom(500_000).hex().encode() * 150
    (tmp_path / "large").write_bytes(content)

    async def act(attempt, state):
        box = attempt.workspace
        await box.copy_in(tmp_path / "large", box.paths.submission)

    record = attempts.run_attempt(act, tmp_path / "logs", **choosing(name))
    assert (record.status, record.submission) == ("invalid", hashlib.sha256(content).hexdigest())


@everywhere()
def test_inspects_own_editor_works_as_the_agent(name, tmp_path):
    async def act(attempt, state):
        await text_editor()("create", f"{attempt.workspace.paths.code}/best.csv", file_text=attempts.perfect())
        assert (await attempts.shell(attempt, 'test -O best.csv && cp best.csv "$S"')).success

    assert attempts.run_attempt(act, tmp_path, **choosing(name)).report["score"] == 1


def in_turn(*replies):
    left = list(replies)
    return lambda request: left.pop(0)(request)


def scripted(solver, tmp_path):
    if solver == "aide":
        return aide(steps=2), searching(scoring(WEAK, 0.5), scoring(STRONG, 0.9))
    if solver == "react":
        return react(), in_turn(
            lambda r: call("python", code=predicting(STRONG, r)), lambda r: call("submit", answer="ok")
        )
    if solver == "mlab":
        return mlab(), in_turn(
            lambda request: move("write_file", path="train.py", content=predicting(STRONG, request)),
            lambda request: move("run_script", path="train.py"),
            lambda request: move("finish", summary="One feature."),
        )
    if solver == "external":
        script = 'ask Hello. | grep -q Hi. && cp "$DATA_DIR/sample_submission.csv" "$SUBMISSION_DIR/submission.csv"'
        folder = agent_folder(tmp_path, f"touch runs/first/log && {script}")
        Path(folder, "runs/first").mkdir(parents=True)
        return external(folder), ["Hi."]
    return {"baseline": baseline, "dummy": dummy}[solver](), ["Unused."]


@everywhere()
@pytest.mark.parametrize("solver", ["aide", "react", "mlab", "external", "baseline", "dummy"])
def test_each_solver_finishes(name, solver, tmp_path):
    agent, script = scripted(solver, tmp_path)
    record, _ = solve(agent, scripted_model(script), tmp_path / "logs", **choosing(name, checkpoints=None))
    assert (record.status, record.error) == ("graded", None)
    assert record.report["score"] > 0.9 or solver in ("external", "dummy")
