"""The traits that a solver outside the package declares take effect."""

import textwrap

import inspect_ai
import pytest
from inspect_ai.solver import SolverSpec, solver

from mlebench_inspect import solver_traits
from mlebench_inspect._inspect.refusals import INSPECT_REFUSAL
from mlebench_inspect.solvers.traits import Traits
from mlebench_inspect.tasks.solver_plan import uses_model
from tests.support.attempts import make_task, records
from tests.support.miniatures import mlebench

IMPORTS = """
from __future__ import annotations

from inspect_ai.agent import Agent, AgentState, agent
from inspect_ai.solver import Solver, chain, solver

from mlebench_inspect import current_attempt, dummy, solver_traits
"""
SHAPES = {
    "solver": """
        {traits}
        @solver
        def mine({arguments}) -> Solver:
            return dummy()
    """,
    "agent": """
        {traits}
        @agent
        def mine({arguments}) -> Agent:
            async def execute(state: AgentState) -> AgentState:
                return state

            return execute
    """,
    "step of a chain": """
        {traits}
        @solver
        def inner({arguments}):
            return dummy()

        @solver
        def mine():
            return chain(dummy(), inner())
    """,
    "whole chain": """
        {traits}
        @solver
        def mine({arguments}):
            return chain(dummy(), dummy())
    """,
    "reader of its image": """
        {traits}
        @solver
        def mine({arguments}):
            async def solve(state, generate):
                attempt = current_attempt()
                attempt.note((await attempt.workspace.run(["printenv", "BROUGHT"], timeout=60)).output.strip())
                return state

            return solve
    """,
}


def write(folder, traits, shape="solver", arguments=""):
    """Returns the solver's name for `--solver`."""
    folder.mkdir(exist_ok=True)
    decorator = f"@solver_traits({traits})" if traits else ""
    body = textwrap.dedent(SHAPES[shape]).format(traits=decorator, arguments=arguments)
    (folder / "mine.py").write_text(IMPORTS + body)
    return f"{folder / 'mine.py'}@mine"


def run(tasks, folder, **settings):
    settings = {"model": "none/none", "display": "none", "debug_errors": True} | settings
    return inspect_ai.eval(tasks, log_dir=str(folder / "logs"), **settings)


def add_dockerfile(folder):
    (folder / "image").mkdir(parents=True)
    (folder / "image" / "Dockerfile").write_text("ARG BASE_IMAGE\nFROM ${BASE_IMAGE}\nENV BROUGHT=by-the-solver\n")


@pytest.mark.parametrize("shape", ["solver", "agent", "step of a chain", "whole chain"])
@pytest.mark.parametrize("flag", ["--solver", "-T agent"])
def test_a_solver_that_requires_a_model_is_refused_without_one(tmp_path, shape, flag):
    name = write(tmp_path, 'model="required"', shape)
    with pytest.raises(INSPECT_REFUSAL, match="This solver needs a model"):
        if flag == "--solver":
            run(make_task(), tmp_path, solver=SolverSpec(name))
        else:
            run(make_task(agent=name), tmp_path)


def test_two_files_whose_solvers_have_one_name_keep_their_own_traits(tmp_path, capfd):
    counting = write(tmp_path / "a", 'steps="counted", default_steps=7', "whole chain")
    undeclared = write(tmp_path / "b", "")
    logs = run([make_task(agent=counting), make_task(agent=undeclared)], tmp_path, max_tasks=1)
    first, second = (line for line in capfd.readouterr().err.splitlines() if "Budget:" in line)
    assert "7 steps" in first
    assert "step" not in second
    assert [record.status for log in logs for record in records(log)] == ["graded"] * 2
    assert [log.plan.steps[-1].solver for log in logs] == ["mine"] * 2


def test_the_banner_gives_the_steps_and_the_settings_that_have_no_effect(tmp_path, capfd):
    name = write(tmp_path, 'steps="counted", conversation=False, feedback_role=False', arguments="steps=40")
    task = make_task(agent=name, agent_args={"steps": 30}, steps=9)
    run(task, tmp_path, message_limit=50, model_roles={"feedback": "none/none"})
    banner = capfd.readouterr().err
    for words in ("Solver: mine (steps=9)", "9 steps", "-S steps has no effect", "no conversation", "feedback role"):
        assert words in banner


def test_a_plan_knows_that_a_solver_in_a_file_uses_no_model(tmp_path):
    def machine(traits):
        result = mlebench("plan", "--split", "lite", "--agent", write(tmp_path, traits), "-T", "gpus=0")
        (line,) = (line for line in result.stdout.splitlines() if line.startswith("Machine"))
        return line

    assert "full" in machine("")
    assert "full" not in machine('model="unused"')


def test_a_step_that_uses_no_model_does_not_speak_for_its_chain():
    unused = Traits(model="unused")
    assert not uses_model("openai/gpt-4o", [unused, unused])
    assert uses_model("openai/gpt-4o", [unused, Traits(model="required")])
    assert uses_model("openai/gpt-4o", [unused, Traits()])


@pytest.mark.docker
def test_the_solver_runs_in_the_image_that_it_brings(tmp_path):
    add_dockerfile(tmp_path)
    name = write(tmp_path, 'dockerfile="image"', "reader of its image")
    (log,) = run(make_task(sandbox="docker", image="cpu", gpus=0), tmp_path, solver=SolverSpec(name))
    assert records(log)[0].notes == ["by-the-solver"]


def test_a_dockerfile_must_exist_and_be_built_unless_build_is_false(tmp_path):
    name = write(tmp_path, 'dockerfile=lambda arguments: arguments["folder"]', arguments='folder="image", build=True')
    with pytest.raises(INSPECT_REFUSAL, match="image, which has no Dockerfile"):
        run(make_task(agent=name), tmp_path)
    add_dockerfile(tmp_path)
    with pytest.raises(INSPECT_REFUSAL, match="the local sandbox cannot build"):
        run(make_task(agent=name), tmp_path)
    (log,) = run(make_task(agent=name, agent_args={"build": False}), tmp_path)
    assert records(log)[0].status == "graded"


@pytest.mark.parametrize(
    ("traits", "words"),
    [
        ({"model": True}, "'required' or 'optional' or 'unused' as model"),
        ({"steps": 500}, "as steps, not 500"),
        ({"conversation": "no"}, "as conversation"),
        ({"default_steps": 5}, 'only with steps="counted"'),
        ({"steps": "counted", "default_steps": 0}, "positive whole default_steps"),
        ({"dockerfile": True}, "a folder or a function"),
    ],
)
def test_a_wrong_trait_is_refused(traits, words):
    with pytest.raises(INSPECT_REFUSAL, match=words):
        solver_traits(**traits)


def test_the_decorators_in_the_wrong_order_are_refused():
    with pytest.raises(INSPECT_REFUSAL, match="above the @solver or @agent of misplaced"):

        @solver
        @solver_traits(model="required")
        def misplaced():
            raise NotImplementedError
