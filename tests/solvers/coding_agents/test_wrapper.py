"""The wrapper and the presets' arguments, with an agent in this process in the place of a program."""

import json

import pytest
from inspect_ai.model import ChatMessageAssistant, GenerateConfig, execute_tools, get_model
from inspect_ai.solver import solver
from inspect_ai.tool import ToolDef

from mlebench_inspect import claude_code, codex, coding_agent, current_attempt
from mlebench_inspect._inspect.refusals import INSPECT_REFUSAL
from mlebench_inspect._inspect.swe import codex_catalog_path
from mlebench_inspect.solvers.traits import traits_of
from mlebench_inspect.tasks.solver_plan import PlannedSolver, image_folder
from tests.support.attempts import notebook, sample
from tests.support.model_server import Failure, call, scripted_model
from tests.support.scripted_agents import solve, working


@solver
def exiting_at_a_plain_reply(program="python3"):
    async def make_agent(version, cwd, bridged_tools, filter):
        tools, box = bridged_tools[0].tools, current_attempt().workspace
        assert [ToolDef(each).name for each in tools] == ["register", "choose", "status"]
        await box.env.write_file("floor.csv", sample())

        async def agent(state):
            state.messages.append(ChatMessageAssistant(content="As Claude Code adds when it resumes."))
            while True:
                reply = (await filter(get_model(), list(state.messages), tools, None, GenerateConfig())).message
                state.messages += [reply, *(await execute_tools([reply], tools)).messages]
                if reply.text == "Crash.":
                    raise RuntimeError("Exit code 137.")
                if not reply.tool_calls:
                    notebook["hook"].append(json.loads(await box.env.read_file(f"{box.paths.agent}/.on-stop.json")))
                    return state

        return agent

    return coding_agent(make_agent, program)


def test_an_agent_that_stops_or_crashes_is_started_again_until_it_gives_up(tmp_path):
    registering = call("register", path="floor.csv", score=0.5, note="A floor.")
    model, answers = scripted_model(working("Crash.", "Finished.", registering)), notebook["hook"]
    answers.clear()
    record, logged = solve(exiting_at_a_plain_reply(), model, tmp_path)
    assert [answer.get("decision") for answer in answers] == ["block", "block", "block", None]
    assert sum("left, so go on" in message.text for message in logged.messages) == 4
    assert (record.report["score"], record.spent.steps) == (0.5, 6)
    assert record.agent_version.startswith("Python 3")
    assert record.stopped_early.seconds > 0
    assert "python3 failed, and was started again. Exit code 137." in record.notes


def test_an_agent_that_keeps_crashing_is_an_error(tmp_path):
    record, _ = solve(exiting_at_a_plain_reply(), scripted_model(["Crash."]), tmp_path)
    assert (record.status, record.stopped_early, record.spent.steps) == ("error", None, 3)
    assert "Exit code 137" in record.error


@pytest.mark.parametrize("preset", [claude_code, codex])
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"attempts": 2}, "asks the scorer"),
        ({"version": "latest"}, "the preset sets it"),
        ({"env": "A=1"}, "must be a mapping"),
        ({"no_such_thing": 1}, "no_such_thing"),
        ({"patience": 0}, "-S patience"),
    ],
)
def test_a_bad_argument_is_refused(preset, arguments, words):
    with pytest.raises(INSPECT_REFUSAL, match=words):
        preset(**arguments)


def test_a_program_that_the_sandbox_lacks_is_an_error_that_names_the_remedy(tmp_path):
    record, _ = solve(exiting_at_a_plain_reply("no-such-program"), scripted_model(["No."]), tmp_path)
    assert record.status == "error"
    assert "no-such-program with -T image" in record.error


def test_the_task_builds_a_presets_image_unless_told_not_to():
    def folder(**steps):
        named = {f"mlebench_inspect/{name}": each for name, each in steps.items()}
        return image_folder([PlannedSolver(name, each, frozenset(), traits_of(name)) for name, each in named.items()])

    assert (folder(begin_attempt={}, codex={}) / "Dockerfile").is_file()
    assert folder(external={"agent": "aideml"}).name == "aideml"
    assert folder(claude_code={"build": False}, aide={}) is None


def test_inspect_swe_still_has_its_cache_of_catalogs():
    assert "1.2.3" in codex_catalog_path("1.2.3").name


def test_an_agent_that_starts_over_is_told_of_its_earlier_file(tmp_path):
    texts = []
    script = working(call("register", path="floor.csv", score=0.5, note="A floor."), Failure())
    model = scripted_model(lambda request: texts.append(request.text) or script(request))
    record, _ = solve(exiting_at_a_plain_reply(), model, tmp_path, retry_on_error=1)
    assert record.resumptions == 1
    assert ["a copy is in place at" in text for text in texts[:3]] == [False, False, True]
