"""The tutorial's commands, in order, on a practice competition and a scripted model."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
from pathlib import Path

from click.testing import CliRunner

from mlebench_inspect import prepare
from mlebench_inspect.cli import main
from mlebench_inspect.reports import comparison_dfs
from tests.reports.test_real_grid import fitting
from tests.support.attempts import COMPETITION
from tests.support.interrupting import SCRIPTS
from tests.support.model_server import ModelServer
from tests.support.sandboxes import wait_until

TUTORIAL = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text()
STUDY, ABLATION = TUTORIAL.split("## 9. ")
STAND_INS = {
    "--split small": f"-c {COMPETITION}",
    "spooky-author-identification": COMPETITION,
    "$MODEL": "openai/gpt-4o",
    "--seeds 3": "--seeds 2",
}
MACHINE = ["--sandbox=local", "-Tmemory=1", "-Tcheckpoints=false", "-Tsteps=3", "--display=none"]


def commands(text, stand_ins=STAND_INS):
    for line in re.findall(r"^mlebench (.*)", text, re.MULTILINE):
        for real, stand_in in stand_ins.items():
            line = line.replace(real, stand_in)
        words = shlex.split(line)
        yield words + MACHINE * (words[0] in ("run", "plan"))


def mlebench(words, code=0):
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert code is None or result.exit_code == code, result.output
    return result.output


def test_from_a_plan_to_a_checked_bundle(tmp_path, monkeypatch):
    plan, _, get_data, pilot, plan_again, study, status, show, report, export, check = commands(STUDY)
    go_on = threading.Event()

    def model(request):
        if len(server.requests) == 6 + 5:  # After the pilot and two nodes.
            go_on.wait(600)
        return SCRIPTS["aide"](request)

    def rows():
        return json.loads(mlebench([*status, "--json"]))["attempts"]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLEBENCH_DATA_DIR", str(tmp_path / "data"))
    assert "at most 4,000,000 tokens" in mlebench(plan)
    mlebench(get_data)
    with ModelServer(model) as server:
        run, environment = [sys.executable, "-m", "mlebench_inspect"], os.environ | server.env
        subprocess.run([*run, *pilot], env=environment, check=True, timeout=600)
        assert "1,440 to 1,440" in mlebench(plan_again)
        with subprocess.Popen([*run, *study], env=environment, stderr=subprocess.PIPE, text=True) as grid:
            try:
                wait_until(lambda: len(server.requests) == 11 and any(row["valid_file"] for row in rows()), 600)
                wait_until(lambda: any(row["best_validation_score"] == 0.9 for row in rows()), 60)
                queued, running = sorted(rows(), key=lambda row: row["state"])
                assert (queued["state"], running["state"], running["steps"]) == ("queued", "running", 2)
                assert (running["tokens"], running["score"], running["medal"]) == (480, None, None)
                assert "1 queued, 1 running, 0 interrupted, 0 done" in mlebench(status)
                assert "still running" in mlebench(report, code=1)
                assert "The attempt is running." in mlebench([*show[:3], f"--seed={running['seed']}"])
            finally:
                go_on.set()
            assert "Time: at most 2 h for 2 attempts" in grid.communicate(timeout=600)[1]
    assert [(row["state"], row["score"] > 0.9) for row in rows()] == [("done", True)] * 2

    assert re.search(r"^ *2 +draft +0\.9 +0\.9\d+ +handed in", mlebench(show), re.MULTILINE)
    assert "worst_perimeter" in Path("solution/code/solution.py").read_text()
    assert f"{rows()[0]['score']}" in mlebench(["grade-sample", "solution/submission.csv", COMPETITION])
    assert "Mean percentile" in mlebench(report)
    mlebench(export)

    (elsewhere := tmp_path / "elsewhere").mkdir()
    shutil.move("study.zip", elsewhere)
    for folder in ("data", "logs"):
        shutil.rmtree(folder)
    monkeypatch.chdir(elsewhere)
    monkeypatch.setenv("MLEBENCH_DATA_DIR", str(elsewhere / "their-data"))
    prepare(COMPETITION)
    mlebench(check)


def test_an_ablation_from_its_plan_to_its_verdict(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (writing,) = re.findall(r"^echo .*", ABLATION, re.MULTILINE)
    subprocess.run(writing, shell=True, check=True)
    hint = Path("hint.md").read_text().strip()
    plan, run, _ = commands(ABLATION, {"$MODEL": "openai/gpt-4o"})
    seeds = run[run.index("--seeds") + 1]
    answer = f"{seeds} seeds for each run"
    assert answer in mlebench(plan) and f"`{answer}`" in ABLATION

    def model(request):
        """It fits on one feature, unless it has read the hint."""
        return fitting(stride=1 if hint in request.text else 100)(request)

    stand_ins = {"--split small": "-c practice-diabetes,practice-wine", "$MODEL": "openai/gpt-4o"}
    *_, control, _, _, _, _, _ = commands(STUDY, stand_ins)
    plan, run, compare = commands(ABLATION, stand_ins)
    with ModelServer(model) as server:
        for words in (control, run):
            quick = [word.replace("steps=3", "steps=1") for word in words]
            command = [sys.executable, "-m", "mlebench_inspect", *quick, "-Tcpus=0.5"]
            subprocess.run(command, env=os.environ | server.env, check=True, timeout=600)
    assert len(server.requests) == 2 * 2 * 3 * 2  # The control is not run again.

    assert "from the pilot" in mlebench([*plan, "--like=logs/study"])
    verdict = " ".join(mlebench(compare).split())
    assert re.search(r"The data can tell these runs apart: [^:]*added instructions: Use every", verdict)
    assert "which tells them apart" in verdict and "can tell these runs apart" in Path("ablation.html").read_text()
    assert comparison_dfs("logs/study")["pairs"].difference.tolist() == [100]
