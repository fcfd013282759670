"""Plug-ins from their installation to a report."""

import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from inspect_ai import eval as inspect_eval

from mlebench_inspect.attempts.logs import read_attempts
from mlebench_inspect.benchmark.prepared import data_folder
from mlebench_inspect.competitions import plugins
from mlebench_inspect.reports import attempts_df, report_dfs
from mlebench_inspect.tasks import custom, lite
from tests.support.miniatures import TABLE, download_of, mlebench, zipped
from tests.support.plugins import DELIVERIES, EXAMPLE

ROOT = EXAMPLE.parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def test_a_plug_in_is_recorded_and_reported_apart_from_the_benchmark_and_its_other_versions(site, data_dir, tmp_path):
    logs = tmp_path / "logs"
    mlebench("prepare", "-c", TABLE, "--archive", download_of(TABLE))
    for version, names in (("0.1.0", f"{DELIVERIES},{TABLE}"), ("0.2.0", DELIVERIES)):
        site.example(version)
        task = custom(competitions=names, agent="dummy", sandbox="local")
        (log,) = inspect_eval(task, model="none/none", log_dir=str(logs), display="none")
        records = {each.record.competition_id: each.record for each in read_attempts(log.location).attempts}
        assert {each.status for each in records.values()} == {"graded"}
        assert records[DELIVERIES].conditions.plugin == ("mlebench-example", version)

    installed = mlebench("report", logs).stdout
    assert all(
        f"plug-ins: mlebench-example {version}." in " ".join(installed.split()) for version in ("0.1.0", "0.2.0")
    )
    rows = report_dfs(logs)["leaderboard"]
    assert sorted(rows["competitions"]) == ["custom (1)", "custom (1)", "subset of lite (1 of 22)"]
    assert rows["seeds"].tolist() == [1, 1, 1]
    (site.folder / "mlebench_example.dist-info" / "entry_points.txt").unlink()
    plugins.installed.cache_clear()
    assert mlebench("report", logs).stdout == installed


def test_each_way_of_choosing_is_checked(site, data_dir):
    site.example()
    site.module("lab", f"PLUGIN = like('fetched', of={TABLE!r})")
    assert [each.id for each in custom(split="example", sandbox="local").dataset] == [DELIVERIES]
    for choice, cause in (
        ({}, "Say what to run"),
        ({"split": "exampel"}, "Did you mean example"),
        ({"split": "example", "competitions": "fetched"}, "not in example"),
        ({"competitions": "fetched"}, "mlebench prepare -c fetched"),
    ):
        with pytest.raises(Exception, match=cause):
            custom(**choice, sandbox="local")
    with pytest.raises(Exception, match="Use the task mlebench_inspect/custom"):
        lite(competitions=DELIVERIES)
    assert "Did you mean example" in mlebench("run", "--split", "exampel").stderr


@pytest.mark.docker
def test_the_docs_lead_from_a_kaggle_competition_to_a_report(site, kaggle, tmp_path, monkeypatch):
    page = (ROOT / "docs" / "own-competitions.md").read_text().split("\n## As a plug-in\n")[1]
    rng = np.random.default_rng(0)
    hours = pd.DataFrame({"datetime": pd.date_range("2011", periods=400, freq="h"), "temp": rng.uniform(0, 30, 400)})
    hours = hours.assign(casual=rng.poisson(hours["temp"]), registered=rng.poisson(5 * hours["temp"]))
    train = hours.assign(count=hours["casual"] + hours["registered"]).to_csv(index=False)
    kaggle.archives["bike-sharing-demand"] = zipped({"train.csv": train})
    kaggle.leaderboards["bike-sharing-demand"] = [f"{0.8 + rank / 1000:.5f}" for rank in range(300)]
    monkeypatch.chdir(tmp_path)

    for line in "".join(blocks(page, "sh")).splitlines():
        if line == "pip install .":  # the next test uses the real pip
            (tmp_path / "my_competitions" / "__init__.py").write_text(*blocks(page, "python"))
            (tmp_path / "pyproject.toml").write_text(*blocks(page, "toml"))
            site.project(tmp_path)
        else:
            if line.startswith("mlebench run"):
                monkeypatch.setenv("MLEBENCH_OFFLINE", "1")  # or Inspect would fetch restic
            result = mlebench(*line.split()[1:])
            assert result.exit_code == 0, (line, result.output)
    assert "my-competitions 1.0" in " ".join(result.stdout.split())
    assert attempts_df("logs")[["status", "medal"]].to_numpy().tolist() == [["graded", "gold"]]


@pytest.mark.heavy
@pytest.mark.docker
def test_the_example_works_when_installed_in_a_clean_environment(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    (tmp_path / "examples").symlink_to(EXAMPLE.parent)
    inspect = "inspect eval mlebench_inspect/custom -T competitions=example-delivery-times -T edition=sealed"
    steps = [
        f"pip install --quiet --constraint {ROOT / 'constraints.txt'} {ROOT}",
        *blocks((EXAMPLE / "README.md").read_text(), "sh"),
        f"{inspect} --solver mlebench_inspect/dummy --model none/none --log-dir logs/sealed --display none",
        "mlebench regrade logs/sealed",
    ]
    paths = {"PATH": f"{tmp_path / 'venv' / 'bin'}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": ""}
    run = subprocess.run(
        ["bash", "-ec", "\n".join(steps)], cwd=tmp_path, env=os.environ | paths, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert "Competitions from plug-ins: mlebench-example 0.1.0" in " ".join(run.stdout.split())
    scores = attempts_df(tmp_path / "logs").set_index("scaffold")["score"]
    # The sample says 25 minutes. The sealed edition counts a late minute once, and the default one twice.
    late = pd.read_csv(data_folder() / DELIVERIES / "prepared/private/answers.csv")["minutes"] - 25
    assert scores["dummy"] == round(late.abs().mean(), 5)
    assert scores["baseline"] < np.maximum(2 * late, -late).mean() / 2
