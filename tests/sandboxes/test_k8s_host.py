"""The parts of the Kubernetes sandbox that need no cluster."""

import base64
import json
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from mlebench_inspect.errors import SandboxError
from mlebench_inspect.sandboxes.k8s import api, job_server
from mlebench_inspect.sandboxes.k8s.values import Cluster, attempt_values
from mlebench_inspect.sandboxes.settings import SandboxSettings


def test_the_defaults_are_the_papers_machine_whatever_this_one_is(monkeypatch):
    monkeypatch.setenv("MLEBENCH_K8S_VALUES", str(Path(__file__).parents[2] / "sandboxes/k8s/values.yaml"))
    values = attempt_values(Cluster.load(), SandboxSettings.from_arguments("k8s", "example.com/gpu:1"), "pod", {})
    assert values["limits"] == {"cpu": "36000m", "memory": str(440 * 2**30), "nvidia.com/gpu": "1"}
    assert (values["sharedMemory"], values["network"]) == (str(220 * 2**30), False)
    assert values["tolerations"][0]["key"] == "nvidia.com/gpu"


@pytest.mark.parametrize("image", [None, "gpu"])
def test_an_image_must_come_from_a_registry(image):
    with pytest.raises(SandboxError, match="tag and push"):
        SandboxSettings.from_arguments("k8s", image)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"nodeSelecter: {}", "nodeSelecter is not valid: the settings are .*nodeSelector"),
        (b"podSecurity: restricted", "podSecurity is not valid: Input should be"),
        (b"- a", "the whole file"),
        (b"a: [", "not YAML"),
        (b"\xff\x00\x81", "line 1: the file has a NUL byte"),
    ],
)
def test_bad_values_are_named(tmp_path, monkeypatch, content, cause):
    monkeypatch.setenv("MLEBENCH_K8S_VALUES", str(tmp_path / "values.yaml"))
    if content:
        (tmp_path / "values.yaml").write_bytes(content)
    with pytest.raises(SandboxError, match=cause):
        Cluster.load()


def test_only_a_folder_below_the_claims_top_is_mounted(tmp_path):
    cluster = Cluster(mountedAt=tmp_path / "claim")
    assert cluster.require_within_claim(tmp_path / "claim/a/prepared/public") == "a/prepared/public"
    for outside in ("claim", "claim/a/..", "claims/a"):
        with pytest.raises(SandboxError, match="Set mountedAt"):
            cluster.require_within_claim(tmp_path / outside)


@pytest.mark.parametrize(
    ("minutes", "state", "end", "cause"),
    [
        (1, {"waiting": {"reason": "ImagePullBackOff"}}, {}, None),
        (6, {"waiting": {"reason": "ImagePullBackOff"}}, {}, "The pod is stuck in ImagePullBackOff."),
        (30, {"waiting": {"reason": "ContainerCreating"}}, {}, None),
        (61, {"waiting": {"reason": "ContainerCreating"}}, {}, "The pod is stuck in ContainerCreating."),
        (0, {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}, {}, "The pod ran out of memory (exit code 137)."),
        (0, {"terminated": {"exitCode": 137}}, {"phase": "Failed", "reason": "Evicted"}, "The pod ended: Evicted."),
    ],
)
def test_a_slow_pod_is_waited_for_and_a_lost_one_is_not(minutes, state, end, cause):
    began = (datetime.now(UTC) - timedelta(minutes=minutes)).isoformat()
    status = {"phase": "Pending", "reason": None, "startTime": began, "containerStatuses": [{"state": state}], **end}
    assert api.why_it_will_not_start({"metadata": {}, "status": status}) == cause


def test_a_pod_without_a_node_is_waited_for():
    assert api.why_it_will_not_start({"metadata": {}, "status": {"phase": "Pending"}}) is None


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_repeated_request_runs_its_command_once(tmp_path, monkeypatch):
    monkeypatch.setattr(job_server, "HOME", str(tmp_path))
    (tmp_path / "heard").touch()
    (tmp_path / "environment").write_text(json.dumps({"PATH": os.defpath}))
    command = {"cmd": ["tee", "-a", "runs"], "cwd": str(tmp_path), "env": {}, "ids": [0, 0], "stdin": "b25jZQ=="}
    begin = {"command": command, "timeout": 60, "limit": 100, "whole_output": False}
    while (first := job_server.call("job", [], begin)) == "null":
        pass
    assert job_server.call("job", [], begin) == first
    assert base64.b64decode(json.loads(first)["stdout"]["rest"]) == (tmp_path / "runs").read_bytes() == b"once"
