import logging
import shlex
from pathlib import Path

import inspect_ai
import pytest
import yaml
from inspect_ai.util import registry_create

from mlebench_inspect._inspect.refusals import INSPECT_REFUSAL, plain_text
from mlebench_inspect.benchmark.catalog import split
from mlebench_inspect.tasks import checkpoints
from mlebench_inspect.tasks.options import Options
from tests.support.attempts import evaluate, make_task, records, submit
from tests.support.vectors import adopt_prepared

SPOOKY, CACTUS = "spooky-author-identification", "aerial-cactus-identification"
EXPERIMENTS = sorted((Path(__file__).parents[2] / "tasks").glob("*.yaml"))


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for competition in (SPOOKY, CACTUS):
        adopt_prepared(competition, folder)
    return str(folder)


def refusal(name="practice", **arguments):
    with pytest.raises(INSPECT_REFUSAL) as refused:
        make_task(name, **arguments)
    return plain_text(refused.value)


@pytest.mark.parametrize(("name", "size"), [("lite", 22), ("full", 75), ("system_card", len(split("system_card")))])
def test_a_split_has_one_sample_for_each_competition_and_a_day_for_each(data_dir, name, size):
    task = make_task(name, data_dir=data_dir)
    assert [sample.id for sample in task.dataset] == split(name)
    assert (len(task.dataset), task.time_limit, task.display_name) == (size, 86400, name)


def test_the_default_is_aide_in_docker_with_no_network(data_dir):
    task = registry_create("task", "mlebench_inspect/lite", data_dir=data_dir, competitions=SPOOKY)
    (sample,) = task.dataset
    assert inspect_ai.util.registry_info(task.solver).name == "mlebench_inspect/aide"
    assert (sample.sandbox.type, sample.sandbox.config.network) == ("mlebench-docker", False)
    assert sample.sandbox.config.data == f"{data_dir}/{SPOOKY}/prepared/public"


def test_a_subset_is_labelled_as_one(data_dir):
    task = make_task("lite", data_dir=data_dir, competitions=f"{SPOOKY}, {CACTUS},{SPOOKY}")
    assert (task.display_name, task.metadata["mlebench"]["subset"]) == ("lite (subset: 2 of 22)", True)


@pytest.mark.parametrize("name", ["lite", "medium", "high", "dev"])
def test_with_nothing_prepared_the_run_stops_with_the_command(tmp_path, name):
    message = refusal(name, data_dir=str(tmp_path / "my data"))
    command = shlex.split(message.partition("\n\n")[2].replace("\\\n", ""))
    assert command == ["mlebench", "prepare", "--split", name, "--data-dir", f"{tmp_path}/my data"]
    assert name != "lite" or "(158 GB to download)" in message
    assert not list(tmp_path.iterdir())


def test_an_unprepared_competition_is_an_error_before_the_solver_starts(data_dir, tmp_path, caplog, capsys):
    worked_on = []

    async def act(attempt, state):
        worked_on.append(attempt.competition.id)
        await submit(attempt, attempt.prepared.sample_submission.read_text())

    task = {"name": "lite", "data_dir": data_dir, "competitions": [SPOOKY, "leaf-classification"]}
    logging.getLogger("mlebench_inspect").addHandler(caplog.handler)
    try:
        log = evaluate(act, tmp_path, task, epochs=2, time_limit=7200, token_limit="1m")
    finally:
        logging.getLogger("mlebench_inspect").removeHandler(caplog.handler)
    assert "1 of 2 competitions are not prepared" in caplog.text
    assert worked_on == [SPOOKY] * 2
    found = {(record.competition_id, record.status) for record in records(log)}
    assert found == {(SPOOKY, "graded"), ("leaf-classification", "error")}
    assert all("mlebench prepare -c leaf" in record.error for record in records(log) if record.error)
    metrics = log.results.scores[0].metrics
    assert [metrics[name].value for name in ("valid_submission", "errors", "attempts")] == [0.5, 2, 4]
    banner = capsys.readouterr().err
    for words in ("2 competitions × 2 seeds", "2 h and 1,000,000 tokens", "CPUs 0.5", "network on", "NOT ISOLATED"):
        assert words in banner


def test_inspects_limit_on_samples_shrinks_the_plan(tmp_path):
    async def idle(attempt, state):
        pass

    log = evaluate(idle, tmp_path, {"competitions": None}, limit=1)
    assert (records(log)[0].planned_competitions, log.results.scores[0].metrics["errors"].value) == (1, 0)


def test_a_solver_that_needs_a_model_does_not_start_without_one(tmp_path):
    (log,) = inspect_ai.eval(make_task(agent="aide"), model="none/none", log_dir=str(tmp_path), display="none")
    assert ("--model" in log.error.message, records(log)) == (True, [])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"netwrok": True}, "no argument 'netwrok'. Did you mean network?"),
        ({"seeds": 3}, "Use --epochs."),
        ({"competitions": "practice-wien"}, "Did you mean practice-wine?"),
        ({"competitions": SPOOKY}, "Use the task mlebench_inspect/lite."),
        ({"competitions": ""}, "-T competitions='' is not valid"),
        ({"competitions": "[red]x[/blue]"}, "'[red]x[/blue]'"),
        ({"steps": 0}, "-T steps=0 is not valid"),
        ({"checkpoints": "often"}, "-T checkpoints='often' is not valid"),
        ({"sandbox": "dokcer"}, "no sandbox 'dokcer'"),
        ({"edition": "second"}, "no edition 'second'"),
        ({"agent": "raect"}, "no solver 'raect'"),
        ({"agent": "aide", "agent_args": {"stepz": 3}}, "stepz"),
        ({"name": "custom"}, "-T path=FOLDER"),
    ],
)
def test_a_bad_argument_stops_the_run_and_names_the_cause(arguments, words):
    assert words in refusal(**arguments)


def test_checkpoints_are_on_exactly_where_restic_is(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "restic_path", lambda: tmp_path / "restic")
    assert make_task(checkpoints=None).checkpoint.trigger is None
    assert str(tmp_path / "restic") in refusal(checkpoints=True)
    (tmp_path / "restic").touch()
    assert "/home/code" in make_task(checkpoints=None, sandbox="docker").checkpoint.sandbox_paths["default"]
    assert make_task(checkpoints=False).checkpoint.trigger is None


@pytest.mark.parametrize("path", EXPERIMENTS, ids=lambda path: path.stem)
def test_an_experiments_arguments_exist(path):
    experiment = yaml.safe_load(path.read_text())
    Options.parse(experiment["task"]["args"]).sandbox_settings()
    assert registry_create("solver", experiment["solver"]["solver"], **experiment["solver"]["args"])

    assert f"--run-config tasks/{path.name}" in path.read_text()
    assert f"`{path.name}`" in path.with_name("README.md").read_text()
