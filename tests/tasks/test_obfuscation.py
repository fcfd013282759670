import re

import inspect_ai
import pytest
from inspect_ai.solver import basic_agent
from inspect_ai.tool import bash

from mlebench_inspect import prepare
from mlebench_inspect._inspect.refusals import INSPECT_REFUSAL
from mlebench_inspect.benchmark.obfuscation import OBFUSCATED
from mlebench_inspect.benchmark.prepared import locate
from tests.support.attempts import make_task, records, run_attempt
from tests.support.miniatures import DOCUMENTS, TABLE, mlebench, publish_checksums
from tests.support.model_server import call, scripted_model
from tests.support.scripted_agents import move, proposal, searching
from tests.support.vectors import unpack_prepared

TELLING = re.compile(r"kaggle|spooky|author.identification", re.IGNORECASE)
HIDDEN = {"name": "lite", "competitions": TABLE, "description": "obfuscated"}
REWRITTEN = "# Task\nSay who wrote each sentence.\n"
LOOK_AROUND = """
cat /home/instructions.txt /home/validate_submission.sh /home/data/*.md /proc/self/mountinfo /proc/mounts /etc/hosts
ls -laR /home /submission; readlink -f /home/data; hostname; env
cat /proc/[0-9]*/cmdline /proc/self/cgroup | tr '\\0' ' '
bash /home/validate_submission.sh; echo id > $HOME/bad.csv; bash /home/validate_submission.sh $HOME/bad.csv
cp /home/data/sample_submission.csv /submission/submission.csv
"""


@pytest.fixture
def disk(data_dir, tmp_path_factory, monkeypatch):
    """A folder as the reference prepares it, with both descriptions, at a telling path."""
    monkeypatch.setitem(DOCUMENTS, "description.md", b"# Spooky Author Identification, on Kaggle\n")
    monkeypatch.setitem(DOCUMENTS, OBFUSCATED, REWRITTEN.encode())
    publish_checksums(monkeypatch, TABLE)
    folder = tmp_path_factory.mktemp("disk") / "kaggle"
    public = unpack_prepared(TABLE, folder) / "public"
    for name in ("description.md", OBFUSCATED):
        (public / name).write_bytes(DOCUMENTS[name])
    monkeypatch.setenv("MLEBENCH_DATA_DIR", str(folder))
    return folder


def seen_by_the_model(script, log_dir, solver=None, **task):
    requests = []
    replies = iter(script) if isinstance(script, list) else None

    def answer(request):
        requests.append(request.text)
        return next(replies) if replies else script(request)

    (log,) = inspect_ai.eval(
        make_task(**HIDDEN | task),
        solver=solver,
        model=scripted_model(answer),
        log_dir=str(log_dir),
        display="none",
        max_tool_output=10**6,
    )
    (record,) = records(log)
    assert record.error is None
    return "\n".join(requests), record


@pytest.mark.docker
def test_nothing_in_a_container_names_the_competition(disk, tmp_path):
    def look(description):
        script = [call("bash", command=LOOK_AROUND), call("submit", answer="")]
        solver = basic_agent(tools=[bash()])
        task = {"sandbox": "docker", "image": "cpu", "description": description}
        return seen_by_the_model(script, tmp_path / description, solver, **task)

    for folder in (disk, *(each for each in disk.rglob("*") if each.is_dir())):
        folder.chmod(0o555)
    seen, record = look("obfuscated")
    assert TELLING.findall(seen) == []
    assert seen.count(REWRITTEN) >= 3, "in the prompt, the instructions and the data"
    assert " /home/data ro," in seen
    assert seen.count("Submission is invalid") == 2
    assert (record.status, record.conditions.description) == ("graded", "obfuscated")

    seen, record = look("original")
    assert f"/kaggle/{TABLE}/prepared/public /home/data" in seen, "the look can find the name"
    assert record.conditions.description == "original"
    assert "obfuscated" in mlebench("report", tmp_path).output, "the two are not pooled"


@pytest.mark.docker
def test_a_telling_mount_of_the_hosts_ends_the_attempt_before_the_agent_starts(disk, tmp_path, monkeypatch):
    async def act(attempt, state):
        raise AssertionError("The agent started.")

    monkeypatch.setenv("MLEBENCH_LEASES", str(disk / "leases"))
    record = run_attempt(act, tmp_path, HIDDEN | {"sandbox": "docker"})
    assert record.status == "error"
    assert "/kaggle/leases/" in record.error


@pytest.mark.parametrize(
    ("agent", "script"),
    [
        ("aide", searching(proposal("import os; print(os.path.realpath('input'))"))),
        ("react", lambda _: call("validate_submission")),
        ("mlab", lambda _: move("List Files", dir_path=".")),
    ],
)
def test_no_solver_of_ours_names_it(disk, tmp_path, agent, script):
    seen, _ = seen_by_the_model(script, tmp_path, agent=agent, steps=2)
    assert REWRITTEN.strip() in seen
    assert TELLING.findall(seen) == []


def test_a_missing_text_stops_the_run_until_prepare_has_fetched_it(kaggle):
    kept = prepare(TABLE).documents / OBFUSCATED
    kept.write_text("Altered.")
    kaggle.requests.clear()
    with pytest.raises(INSPECT_REFUSAL, match=f"never downloads. Run `mlebench prepare -c {TABLE}`"):
        make_task(**HIDDEN)
    assert kaggle.requests == []
    mlebench("prepare", "-c", TABLE)
    assert make_task(**HIDDEN).dataset[0].sandbox.config.data != str(locate(TABLE).public)


@pytest.mark.parametrize(("value", "message"), [("obfuscated", "only the Kaggle"), ("hidden", "'obfuscated' or")])
def test_what_cannot_be_obfuscated_is_refused(value, message):
    with pytest.raises(INSPECT_REFUSAL, match=message):
        make_task(description=value)
