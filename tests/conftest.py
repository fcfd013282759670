import os
import shutil
import subprocess
from functools import cache

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.support.miniatures", "tests.support.plugins"]

settings.register_profile(
    "seeded", derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _own_folders(tmp_path_factory):
    """No test downloads anything, or touches the user's data."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLEBENCH_OFFLINE", "1")
        patch.setenv("MLEBENCH_DATA_DIR", str(tmp_path_factory.mktemp("data")))
        patch.setenv("INSPECT_LOG_DIR", str(tmp_path_factory.mktemp("logs")))
        patch.setenv("MLEBENCH_LEASES", str(tmp_path_factory.mktemp("leases")))
        patch.setenv("MLEBENCH_WEIGHTS", str(tmp_path_factory.mktemp("weights")))
        patch.setenv("MLEBENCH_ANSWERS_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("CUDA_VISIBLE_DEVICES", "-1")
        patch.delenv("MLEBENCH_ARTIFACTS", raising=False)
        yield


@cache
def _docker_answers():
    return bool(shutil.which("docker")) and subprocess.run(["docker", "info"], capture_output=True).returncode == 0


def pytest_runtest_setup(item):
    if item.get_closest_marker("docker") and not _docker_answers():
        if os.environ.get("CI"):
            pytest.fail("CI must have a Docker engine", pytrace=False)
        pytest.skip("no Docker engine")
    # Never a user's own cluster: the tests cancel jobs and kill nodes.
    if item.get_closest_marker("slurm") and not os.environ.get("SLURM_UP_HOME"):
        if os.environ.get("CI"):
            pytest.fail("CI must have the Slurm of .ci/slurm-up", pytrace=False)
        pytest.skip('no Slurm; run eval "$(.ci/slurm-up)" as root')
