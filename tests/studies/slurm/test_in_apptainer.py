"""The default sandbox of a job, as an unprivileged user. `make test-cluster` runs this."""

import os

import pytest

from mlebench_inspect.attempts.logs import read_attempts
from tests.support.sandboxes import needs_backend

pytestmark = [pytest.mark.slurm, *needs_backend("apptainer")]


def test_an_attempt_runs_in_apptainer(study):
    machine = ["-Tcpus=1", "-Tmemory=2", "-Tgpus=0", "--time-limit=10m"]
    print(study.run("-c", "practice-wine", "--agent=baseline", *machine))
    assert study.listed("%U") == [str(os.getuid())] != ["0"]
    study.finish(600)
    print(study.mlebench("status", study.logs))
    (log,) = study.logs.glob("*.eval")
    (attempt,) = read_attempts(str(log)).attempts
    conditions = attempt.record.conditions
    assert attempt.record.status == "graded"
    assert (conditions.sandbox, conditions.isolated, conditions.network) == ("apptainer", True, False)
    assert (conditions.hardware.cpus, conditions.hardware.memory_gb) == (1, 2)
