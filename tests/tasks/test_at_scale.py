"""Whole splits in Docker, on the miniature of each competition. `make test-slow` runs these."""

import subprocess
from collections import Counter
from pathlib import Path

import inspect_ai
import psutil
import pytest

from mlebench_inspect.benchmark.catalog import split
from mlebench_inspect.sandboxes.leases import lease_folder
from tests.support.attempts import make_task, records
from tests.support.model_server import call, scripted_model
from tests.support.vectors import VECTORS, adopt_prepared

pytestmark = [pytest.mark.heavy, pytest.mark.docker]


def run_split(name, folder, task, **settings):
    competitions = [each for each in split(name) if (VECTORS / each).is_dir()]
    for competition in competitions:
        adopt_prepared(competition, folder / "data")
    task = {"image": "cpu", **task}
    task = make_task(name, data_dir=str(folder / "data"), competitions=competitions, sandbox="docker", **task)
    (log,) = inspect_ai.eval(task, log_dir=str(folder / "logs"), display="none", **settings)
    assert [(record.competition_id, record.error) for record in records(log) if record.error] == []
    return log


def docker(*arguments):
    return subprocess.run(["docker", *arguments], capture_output=True, text=True, check=True).stdout


def test_22_competitions_by_3_seeds_leave_nothing_behind(tmp_path, monkeypatch):
    def script(request):
        if any(role == "tool" for role, _ in request.messages):
            return call("submit", answer="done")
        sample = "$(find /home/data -maxdepth 1 -iname '*sample*sub*.csv' | head -n 1)"
        return call("bash", command=f'cp "{sample}" /submission/submission.csv; setsid sleep 9999 > /dev/null 2>&1 &')

    (scratch := tmp_path / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    earlier = psutil.Process().children(recursive=True)  # Other tests leave a fork server.
    log = run_split("lite", tmp_path, {"agent": "react", "checkpoints": None}, model=scripted_model(script), epochs=3)

    assert log.status == "success"
    assert len({(record.competition_id, record.seed) for record in records(log)}) == 66
    assert Counter(record.status for record in records(log))["graded"] > 33
    assert str(lease_folder()) not in docker("ps", "--all", "--format", "{{.Labels}}")
    assert set(psutil.Process().children(recursive=True)) <= set(earlier)
    assert list(scratch.iterdir()) == []
    assert list(lease_folder().glob("*.lease")) == []
    assert {path.name for path in (tmp_path / "logs").iterdir()} == {"artifacts", Path(log.location).name}


def test_dummy_runs_the_whole_benchmark_with_no_error(tmp_path):
    """All but alaska2, whose miniature would hold its real answers."""
    log = run_split("full", tmp_path, {"agent": "dummy"}, model="none/none")
    assert (log.status, len(records(log))) == ("success", 74)
    assert {record.status for record in records(log)} <= {"graded", "invalid"}
