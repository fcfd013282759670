import os

import pytest

from tests.sandboxes.conftest import program_on_path  # noqa: F401
from tests.support.slurm import Study


@pytest.fixture(autouse=True)
def _no_variables_of_sbatch(monkeypatch):
    for name in os.environ:
        if name.startswith("SBATCH_"):
            monkeypatch.delenv(name)


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = Study(tmp_path)
    yield study
    study.cancel_all()
