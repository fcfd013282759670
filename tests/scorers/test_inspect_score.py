"""`inspect score LOG`, as the docs give it."""

import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from inspect_ai._cli.score import score_command
from inspect_ai._util.registry import registry_lookup
from inspect_ai.log import read_eval_log, write_eval_log

from mlebench_inspect.attempts.logs import RECORD_KEY
from mlebench_inspect.reports import attempts_df
from mlebench_inspect.scorers.short_names import register_short_names
from tests.support.attempts import evaluate, perfect, submit
from tests.support.logs import grid, write_log


def inspect_score(log, action):
    command = [sys.executable, "-m", "inspect_ai._cli.main", "score", log, "--action", action, "--overwrite"]
    return subprocess.run([*command, "--model", "none"], capture_output=True, text=True)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Two seeds, of which the second is left as a kill leaves it: with no score and no record."""

    async def act(attempt, state):
        await submit(attempt, perfect())

    path = evaluate(act, tmp_path_factory.mktemp("original"), {"audits": "leak_use"}, epochs=2).location
    log = read_eval_log(path)
    log.samples[0].scores["medals"].value = {}
    log.samples[1].scores = {}
    del log.samples[1].store[RECORD_KEY]
    write_eval_log(log, path)
    return Path(path)


@pytest.mark.parametrize(("action", "name"), [("overwrite", "medals"), ("append", "medals1")])
def test_it_grades_again_with_the_logs_own_scorers(original, tmp_path, action, name):
    log = shutil.copy(original, tmp_path)
    done = inspect_score(log, action)
    assert done.returncode == 0, done.stdout + done.stderr
    scores = read_eval_log(log).samples[0].scores
    assert (scores[name].value["any_medal"], scores[name.replace("medals", "leak_use")].value) == (1, "clean")
    columns = ["run", "status", "score"]
    assert attempts_df(log, pad_missing=True)[columns].equals(attempts_df(original, pad_missing=True)[columns])


def test_it_puts_no_error_in_the_place_of_a_result_whose_file_is_lost(original, tmp_path, monkeypatch):
    monkeypatch.setenv("MLEBENCH_ARTIFACTS", str(tmp_path / "elsewhere"))
    log = Path(shutil.copy(original, tmp_path))
    done = inspect_score(log, "overwrite")
    output = done.stdout + done.stderr
    assert (done.returncode, log.read_bytes()) == (1, original.read_bytes())
    assert "set MLEBENCH_ARTIFACTS" in " ".join(output.split()) and "Traceback" not in output


def test_another_tasks_log_does_not_get_our_scorers_for_its_own(tmp_path):
    foreign = write_log(tmp_path / "a.eval", grid({"leaf-classification": ["gold"]}), metadata=None)
    for log in (foreign, tmp_path / "absent.eval"):
        with click.Context(score_command) as context:
            context.params = {"log_file": str(log)}
            register_short_names()
    assert registry_lookup("scorer", "outcome") is None
