"""A study goes on, grows and draws again as its user says, and loses nothing on the way."""

import errno
import fcntl
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from inspect_ai.log import ProvenanceData, invalidate_samples, read_eval_log, write_eval_log

from mlebench_inspect._inspect.restic import restic_path
from mlebench_inspect.attempts.store import AttemptStore
from mlebench_inspect.cli import main
from mlebench_inspect.studies.plan import PLAN_FORMAT, read_plan, store_of_study
from mlebench_inspect.studies.request import Request
from mlebench_inspect.studies.running import run_here
from mlebench_inspect.studies.study import enrol, unfinished
from tests.support.attempts import COMPETITION, records
from tests.support.sandboxes import wait_until

WINE = "practice-wine"
SMALL = ["--sandbox=local", "-Tcpus=0.25", "-Tmemory=0.5", "-Tcheckpoints=false", "--display=none"]
SOLVER = """
import os, signal
from pathlib import Path
import anyio
from inspect_ai.solver import solver
from inspect_ai.util import checkpointer
from mlebench_inspect import current_attempt

@solver
def mine():
    async def solve(state, generate):
        attempt = current_attempt()
        assert Path("logs/study.json").exists() or not Path("logs/artifacts").exists()
        async with checkpointer() as session:
            turns = session.track("turns", lambda: turns, 0) + 1
            with Path("starts").open("a") as starts:
                starts.write(f"{state.model.name} {attempt.competition.id} {attempt.seed} turn {turns}\\n")
            await session.checkpoint()
            file = attempt.prepared.sample_submission if attempt.record.earlier_draws else attempt.prepared.answers
            await attempt.workspace.env.write_file(attempt.workspace.paths.submission, file.read_text())
            while Path("wait").exists():
                await anyio.sleep(0.1)
            if Path("crash").exists():
                os.kill(os.getpid(), signal.SIGKILL)
            if Path("outage").exists():
                raise RuntimeError("An outage.")
        return state
    return solve
"""
STUDY = ["run", "--agent=mine.py", *SMALL, "--log-dir=logs"]
ONE = [*STUDY, "-c", COMPETITION]
LOGS = Path("logs")


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "buffers"))
    Path("mine.py").write_text(SOLVER)
    Path("starts").touch()


def mlebench(*words, code=0):
    result = CliRunner().invoke(main, list(map(str, words)), env={"COLUMNS": "200"}, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def in_process(*words):
    return subprocess.Popen([sys.executable, "-m", "mlebench_inspect", *words])


def starts():
    return sorted(Path("starts").read_text().splitlines())


def logs():
    return sorted(LOGS.glob("*.eval"), key=lambda path: path.stat().st_mtime)


def status():
    return json.loads(mlebench("status", "logs", "--json"))


def test_more_is_added_to_the_plan_and_fewer_delete_nothing():
    mlebench(*ONE, "--model=mockllm/a")
    mlebench(*ONE, "-c", WINE, "--seeds=2", "--model=mockllm/a", "--time-limit=24h", "-Tedition=default")
    assert [len(records(log)) for log in logs()] == [1, 4]
    assert not any(record.from_store for record in records(logs()[-1])), "The first transcript is carried along."
    before = {log: log.read_bytes() for log in logs()}

    assert "All of this is done" in mlebench(*STUDY, "-c", WINE, "--model=mockllm/a")
    assert "Attempts: 1." in mlebench(*STUDY, "-c", WINE, "--model=mockllm/a,mockllm/b")
    assert before.items() <= {log: log.read_bytes() for log in logs()}.items()
    assert len(starts()) == len(set(starts())) == 5

    first, second = read_plan(LOGS).runs
    assert [(each.competitions, each.seeds) for each in first.additions] == [
        ([COMPETITION], 1),
        ([COMPETITION, WINE], 2),
    ]
    assert first.additions[0].at < first.additions[1].at < second.additions[0].at
    assert (second.settings.model, second.attempts()) == ("mockllm/b", [(WINE, 1)])
    assert status()["totals"]["done"] == 5


def test_a_grid_without_a_folder_keeps_its_own_when_it_grows(monkeypatch):
    monkeypatch.setenv("INSPECT_LOG_DIR", "logs")
    grid = ["run", "--agent=mine.py", *SMALL, "-c", COMPETITION, "--seeds=1"]
    mlebench(*grid)
    mlebench(*grid, "-c", WINE)
    assert (len(starts()), len(list(LOGS.iterdir()))) == (2, 1)


def test_a_log_that_is_cut_short_or_lost_gives_no_second_draw():
    mlebench(*ONE)
    (log,) = logs()
    log.write_bytes(log.read_bytes()[:1000])
    mlebench(*ONE)
    assert log.stat().st_size == 1000
    for each in logs():
        each.unlink()
    mlebench(*ONE)
    (record,) = records(logs()[0])
    assert (record.from_store, record.report["score"], len(starts())) == (True, 1, 1)

    plan = (LOGS / "study.json").rename("study.json")
    assert "logs/study.json is missing" in mlebench(*ONE, code=1)
    plan.rename(LOGS / "study.json")
    shutil.rmtree("logs/artifacts")
    assert "a second budget" in mlebench(*ONE, "--seeds=2", code=1)


def test_retries_keep_their_logs_and_an_edit_goes_on_with_an_unfinished_run_only():
    Path("outage").touch()
    assert "An outage." in mlebench(*ONE, "--retries=1", code=1)
    assert len(logs()) == 2
    Path("mine.py").write_text(SOLVER.replace('"outage"', '"fixed"'))
    assert "the solver changed since its run began. It goes on" in mlebench(*ONE)
    assert records(logs()[-1])[0].resumptions == 2
    assert "All of this is done" in mlebench(*ONE)

    Path("mine.py").write_text(SOLVER.replace('"outage"', '"better"'))
    assert "this is another run" in mlebench(*ONE)
    assert (len(read_plan(LOGS).runs), records(logs()[-1])[0].resumptions, len(starts())) == (2, 0, 4)


def test_a_competition_that_was_made_again_is_another_run():
    for rows in (60, 70):
        shutil.rmtree("own", ignore_errors=True)
        Path("table.csv").write_text("id,x,y\n" + "".join(f"{i},{i % 7},{i % 7 + i % 2}\n" for i in range(rows)))
        mlebench("new", "table.csv", "--out=own", "--target=y", "--metric=rmse", "--thresholds=1,2,3,4")
        output = mlebench(*STUDY, "-c", "./own")
    assert ("own changed since its run began" in output, len(starts())) == (True, 2)


def test_redo_draws_one_attempt_again_and_keeps_its_first_result():
    mlebench(*ONE, "--seeds=2")
    redo = ["redo", "logs", COMPETITION, "--seed=2", "--reason", "A bad node."]
    assert "Its result was: graded, 1.0, gold." in mlebench(*redo)
    assert "nothing to set aside" in mlebench(*redo, code=1)
    assert [(row["state"], row["set_aside_for"]) for row in status()["attempts"]] == [
        ("done", []),
        ("queued", ["A bad node."]),
    ]
    assert "seed 2: draw 1 was set aside: A bad node." in mlebench("status", "logs")
    mlebench("report", "logs", code=1)

    mlebench(*ONE, "--seeds=2")
    mlebench(*ONE, "--seeds=2")
    kept, again = sorted(records(logs()[-1]), key=lambda record: record.seed)
    assert (kept.earlier_draws, kept.from_store, again.report["score"], len(starts())) == ([], False, 0.5, 3)
    assert [(draw.reason, draw.score, draw.medal) for draw in again.earlier_draws] == [("A bad node.", 1, "gold")]
    assert "A bad node." in mlebench("report", "logs")


def test_a_sample_that_was_invalidated_in_any_log_is_drawn_again_once():
    mlebench(*ONE)
    mlebench(*ONE, "--seeds=2")
    first = read_eval_log(str(logs()[0]))
    write_eval_log(invalidate_samples(first, "all", ProvenanceData(author="a user", reason="A bad disk.")))
    mlebench(*ONE, "--seeds=2")
    assert "All of this is done" in mlebench(*ONE, "--seeds=2")
    reasons = {record.seed: [draw.reason for draw in record.earlier_draws] for record in records(logs()[-1])}
    assert (reasons, len(starts())) == ({1: ["A bad disk."], 2: []}, 3)


def test_redo_says_what_is_wrong():
    mlebench(*ONE, "--model=mockllm/a,mockllm/b")
    first, _ = read_plan(LOGS).runs
    given = ["--seed=1", "--reason=Why."]
    for words, message in [
        (["elsewhere", COMPETITION, *given], "holds no study's plan"),
        (["logs", COMPETITION, *given], f"--run {first.id[:6]}  mockllm/a + mine.py"),
        (["logs", COMPETITION, *given, "--model=mockllm/c"], "no such run"),
        (["logs", WINE, *given], f"It has {COMPETITION}."),
        (["logs", COMPETITION, "--seed=2", "--reason=Why."], "has no seed 2"),
        (["logs", COMPETITION, "--seed=1", "--reason= ", "--model=mockllm/a"], "Give a --reason"),
    ]:
        assert message in mlebench("redo", *words, code=1)
    running = store_of_study(LOGS).attempt(first.id, COMPETITION, 1)
    assert running.lock()
    assert "is running" in mlebench("redo", "logs", COMPETITION, *given, f"--run={first.id[:6]}", code=1)
    running.unlock()
    assert not list(LOGS.rglob("set-aside.json"))


@pytest.mark.skipif(not restic_path().exists() and not os.environ.get("CI"), reason="checkpoints need restic")
def test_a_kill_keeps_the_transcript_and_the_checkpoint_and_a_new_draw_gets_neither():
    study = [*ONE, "-Tcheckpoints=true", "--retries=0"]
    Path("crash").touch()
    assert in_process(*study).wait() == -9
    Path("crash").rename("outage")
    mlebench(*study, code=1)
    assert len(list(LOGS.glob("*-recovered.eval"))) == 1
    mlebench("redo", "logs", COMPETITION, "--seed=1", "--reason=An outage.")
    mlebench(*study, code=1)
    Path("outage").unlink()
    mlebench(*study)
    assert [line[-1] for line in Path("starts").read_text().splitlines()] == ["1", "2", "1", "2"]


def test_the_same_command_in_two_terminals_draws_once_and_keeps_both_logs():
    Path("wait").touch()
    terminals = [in_process(*ONE) for _ in range(2)]
    try:
        wait_until(lambda: len(logs()) == 2 and starts(), 200)
    finally:
        Path("wait").unlink()
    assert [terminal.wait() for terminal in terminals] == [0, 0]
    assert (len(read_plan(LOGS).runs), len(starts())) == (1, 1)
    assert sorted(records(log)[0].from_store for log in logs()) == [False, True]


def test_an_attempt_in_a_log_of_its_own_is_the_same_attempt():
    mlebench(*ONE, "-Tfirst_seed=3")
    (run,) = read_plan(LOGS).runs
    selection = {"competitions": [COMPETITION]}
    whole = Request(settings=run.settings, task="mlebench_inspect/practice", selection=selection, seeds=3).examined()
    (whole,) = enrol(LOGS, [whole])
    assert run_here(LOGS, [whole.only(COMPETITION, 5)], retries=0, display="none") == []
    assert unfinished(LOGS, whole) == [(COMPETITION, 4)]
    mlebench(*ONE, "-Tfirst_seed=3", "--seeds=3")
    assert starts() == [f"none {COMPETITION} {seed} turn 1" for seed in (3, 4, 5)]
    assert [(row["seed"], row["state"]) for row in status()["attempts"]] == [(3, "done"), (4, "done"), (5, "done")]


def test_a_refused_launch_is_not_retried_and_is_passed_over(monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{Path.cwd()}/absent.sock")
    assert "Docker" in mlebench(*ONE, "--sandbox=docker", code=1)
    assert len(logs()) == 1
    mlebench(*ONE)
    found = status()
    assert ([row["state"] for row in found["attempts"]], "was refused" in found["notes"][0]) == (["done"], True)
    mlebench("report", "logs")


def no_locks(file, operation):
    raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))


@pytest.mark.parametrize("flock", [no_locks, lambda file, operation: None], ids=["an error", "no effect"])
def test_a_file_system_without_working_locks_is_refused(monkeypatch, flock):
    mlebench("prepare", "-c", COMPETITION)
    monkeypatch.setattr(fcntl, "flock", flock)
    assert "File locks do not work" in mlebench(*ONE, code=1)
    assert (read_plan(LOGS), starts()) == (None, [])


def test_a_lock_that_fails_is_not_taken_for_one_that_holds(monkeypatch):
    monkeypatch.setattr(fcntl, "flock", no_locks)
    with pytest.raises(Exception, match="File locks do not work"):
        AttemptStore(store_of_study(LOGS), LOGS / "attempt").lock()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "damaged"),
        ("[]", "damaged"),
        ('{"format": 1, "runs": [{"id": "../up"}]}', "runs, entry 1, id is not valid"),
        (json.dumps({"format": PLAN_FORMAT + 1}), "Upgrade"),
    ],
)
def test_a_plan_that_cannot_be_read_is_left_as_it_is(content, words):
    LOGS.mkdir()
    (LOGS / "study.json").write_text(content)
    for command in (ONE, ["status", "logs"]):
        assert words in mlebench(*command, code=1)
    assert ((LOGS / "study.json").read_text(), starts()) == (content, [])


def test_status_counts_a_copy_once_and_names_damaged_files():
    mlebench(*ONE)
    shutil.copytree("logs", "copy")
    Path("copy").rename("logs/copy")
    assert len(status()["attempts"]) == 1
    shutil.rmtree("logs/copy")

    (progress,) = LOGS.glob("artifacts/attempts/*/*/progress.json")
    (launch,) = LOGS.glob("artifacts/attempts/*/launch-*.json")
    (LOGS / "set").mkdir()
    for damage in (b"", b"[]", b"null", b'{"format": 5}', b"\xff\0", b'{"tasks": [1]}', b'{"evidence": 1}'):
        for file in (progress, launch, LOGS / "set/eval-set.json"):
            file.write_bytes(damage)
        found = status()
        assert (str(progress.parent) in found["attempts"][0]["error"], len(found["notes"])) == (True, 2)
    mlebench("redo", "logs", COMPETITION, "--seed=1", "--reason=Its record is damaged.")
    mlebench(*ONE)
