"""Levels of `-T` and `-S` arguments, from the command line to a study, its report and its bundle."""

import json
import re
import shutil
import zipfile

import click
import pytest
from click.testing import CliRunner

from mlebench_inspect.attempts.conditions import ADDED_FILES, ADDED_INSTRUCTIONS
from mlebench_inspect.cli import main, run
from mlebench_inspect.cli.grid import by_name, combinations
from mlebench_inspect.reports.read.load import load_runs
from mlebench_inspect.studies.levels import marks_of_arguments
from mlebench_inspect.studies.plan import read_plan
from tests.support.interrupting import run_inspect
from tests.support.treatments import CANCER, HINT, LOOKING, WINE, written

SMALL = ["--sandbox=local", "-Tcpus=0.5", "-Tmemory=1", "-Tcheckpoints=false", "--display=none"]


def mlebench(*words, code=0):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False, env={"COLUMNS": "200"})
    assert result.exit_code == code, result.output
    return result.output


def grid(task=(), agent=(), agents=()):
    return combinations(by_name(task), by_name(agent), agents, {}, None)


def seen(folder):
    lines = (folder / "seen.jsonl").read_text().splitlines()
    (folder / "seen.jsonl").unlink()
    return sorted(map(json.loads, lines), key=str)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("INSPECT_LOG_DIR", str(tmp_path / "logs"))
    return written(tmp_path, {"looking.py": LOOKING, "a.md": HINT, "b.md": "Be brief."})


@pytest.mark.parametrize(
    ("typed", "levels"),
    [
        (["steps=10", "steps=20,30", "steps=10"], [10, 20, 30]),
        (["steps=100,200,500"], [100, 200, 500]),
        (["network=true, false"], [True, False]),
        (["edition=default", "edition=null"], ["default"]),
        (["audits=leak_use,plagiarism"], [["leak_use", "plagiarism"]]),
        (["competitions=a", "competitions=b,c"], [["b", "c"]]),
        (["first-seed=1", "first-seed=4"], [4]),
        (["instructions=none", "instructions=", "instructions=null"], [None]),
    ],
)
def test_the_levels_of_a_tasks_argument(typed, levels):
    assert [value for each in grid(typed) for value in each.task_args.values()] == levels


@pytest.mark.parametrize(
    ("agents", "typed", "levels"),
    [
        ([], ["drafts=1,5"], [1, 5]),
        (["aide", "mlebench_inspect/mlab"], ["temperature=0.2,1"], [0.2, 1]),
        (["external"], ["args=--a,--b"], [["--a", "--b"]]),
        (["external"], ["args=a,b", "args=[c]"], [["a", "b"], ["c"]]),
        (["mine.py"], ["depth=1,2"], [["1", "2"]]),
        (["mine.py"], ["depth=1", "depth=2"], [1, 2]),
    ],
)
def test_the_levels_of_an_agents_argument(agents, typed, levels):
    assert [value for each in grid(agent=typed, agents=agents) for value in each.agent_args.values()] == levels


def test_a_path_is_made_absolute_and_may_have_a_comma(home):
    (home / "x,y.md").write_text("x")
    found = [each.task_args["instructions"] for each in grid(["instructions=none,a.md", "instructions=x,y.md"])]
    assert found == [None, str(home / "a.md"), str(home / "x,y.md")]


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        (["steps=1,500"], "Write -T steps=1500, or -T steps=1 -T steps=500"),
        (["steps=1,000,000"], "may be one number or several"),
        (["steps=10,"], "has an empty level"),
        ([f"{name}={','.join(map(str, range(1, 34)))}" for name in ("steps", "cpus")], "more than 1,000"),
    ],
)
def test_levels_that_are_in_doubt_are_rejected(typed, words):
    with pytest.raises(click.UsageError, match=words):
        grid(typed)


def test_a_runs_name_has_the_arguments_that_differ_and_no_secret():
    runs = [({"steps": 1, "cpus": 2}, {"api_key": "xyzzy-xyzzy"}), ({"cpus": 2, "data_dir": "x"}, {"drafts": 3})]
    assert marks_of_arguments(runs) == [
        " [steps=1; api_key=[removed]; drafts=default]",
        " [steps=default; api_key=default; drafts=3]",
    ]


def test_plan_counts_the_levels_and_checks_the_treatments(home):
    command = ["plan", "--split=practice", "--seeds=2", "-Tinstructions=none,a.md,b.md", "-Sdrafts=1,5"]
    assert "48 (4 competitions × 2 seeds × 1 solver × 1 model × 6 levels)" in mlebench(*command)
    (home / "b.md").write_text(f"{HINT}\r\n")
    assert "have the same contents" in mlebench(*command, code=1)
    assert "have the same contents" in mlebench("run", *command[1:], "--model=mockllm/a", *SMALL, code=1)
    assert not (home / "logs").exists()


def test_the_default_folder_stays_the_same_when_levels_come_and_go(home, monkeypatch):
    monkeypatch.setattr(run, "run_here", lambda *_: [])

    def folder(*levels):
        said = mlebench("run", "-c", WINE, "--agent=baseline", "--seeds=1", *SMALL, *levels, code=1)
        return re.search(r"Logging to \S+/(study-\w+)\.", said)[1] if "Logging" in said else said

    first = folder("-Stimeout=1")
    assert first == "study-a009a77e"  # As before there were levels.
    assert folder("-Stimeout=2,1", "-Tinstructions=a.md,none") == first
    assert folder("-Stimeout=2") == first
    assert len(read_plan(home / "logs" / first).runs) == 4
    assert folder("-Stimeout=3") != first
    assert "have begun in several folders" in folder("-Stimeout=1,3")


def test_a_study_of_a_treatment_and_its_control_from_its_run_to_its_bundle(home, monkeypatch):
    written(home / "files", {"all/a": "all", f"{CANCER}/c": "cancer"})
    command = ["run", "-c", WINE, f"--agent={home}/looking.py", *SMALL, "-Tfiles=files", "-Tinstructions=none,a.md"]
    said = mlebench(*command)
    assert seen(home) == [[WINE, HINT, ["a:all"], 1], [WINE, None, ["a:all"], 1]]
    control, treated = sorted(load_runs("logs"), key=lambda each: len(each.settings))
    text, files = treated.settings[ADDED_INSTRUCTIONS], treated.settings[ADDED_FILES]
    assert text.startswith("Use five folds #") and files.startswith("2 files #")
    assert control.settings == {name: value for name, value in treated.settings.items() if name != ADDED_INSTRUCTIONS}
    names = [f"[instructions={level}; files=files {files[-11:]}]" for level in ("none", f"a.md {text[-11:]}")]
    redo = mlebench("redo", "logs", WINE, "--seed=1", "--reason=None.", code=1)
    for output in (said, mlebench("status", "logs"), redo):
        assert [name for name in names if name not in output] == []

    shutil.copytree("files", "elsewhere/files")
    (home / "elsewhere/a.md").write_text(f"\ufeff{HINT}\r\n")
    monkeypatch.chdir(home / "elsewhere")
    assert "All of this is done" in mlebench(*command)

    shutil.rmtree("files")
    mlebench("export", home / "logs", "--bundle=a.zip")
    assert "The claim holds" in mlebench("check", "a.zip")
    with zipfile.ZipFile("a.zip") as archive:
        assert archive.read(f"treatments/instructions-{text[-10:]}/all.md") == f"{HINT}\n".encode()
    assert sorted(each.settings.get(ADDED_INSTRUCTIONS, "") for each in load_runs("a.zip")) == ["", text]


@pytest.mark.heavy
def test_an_edit_is_another_run_and_the_earlier_one_can_be_finished_from_its_copy(home):
    command = ["run", "-c", WINE, "--agent=looking.py", "--retries=0", *SMALL]
    (home / "broken").touch()
    mlebench(*command, "-Tinstructions=a.md", code=1)
    (home / "broken").unlink()
    (home / "a.md").write_text("Edited.")
    said = mlebench(*command, "-Tinstructions=a.md")
    assert "a.md changed since its run began" in said
    mlebench(*command, "-T", re.search(r"give -T (\S+)", said)[1])
    assert [each[1] for each in seen(home)] == ["Edited.", HINT, HINT]
    found = {each.settings[ADDED_INSTRUCTIONS][:6]: next(iter(each)).resumptions for each in load_runs("logs")}
    assert found == {"Use fi": 1, "Edited": 0}


@pytest.mark.heavy
def test_a_bundles_run_configuration_repeats_the_treatments(home, monkeypatch):
    written(home / "files", {f"{WINE}/w": "wine", f"{CANCER}/c": "cancer"})
    mlebench("run", "-c", f"{WINE},{CANCER}", "--agent=./looking.py", *SMALL, "-Tfiles=files", "-Tinstructions=a.md")
    mlebench("export", "logs", "--bundle=a.zip")
    reader = written(home / "reader", {"looking.py": LOOKING})
    monkeypatch.chdir(reader)
    with zipfile.ZipFile(home / "a.zip") as archive:
        archive.extractall()
    assert run_inspect(["eval", "--run-config=run-1/run-config.yaml", "--log-dir=again", "--display=none"], {}) == 0
    assert seen(reader) == seen(home) == [[CANCER, HINT, ["c:cancer"], 1], [WINE, HINT, ["w:wine"], 1]]
    assert load_runs("again")[0].settings == load_runs(home / "logs")[0].settings
