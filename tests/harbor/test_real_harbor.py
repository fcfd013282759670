"""Exported tasks in the real Harbor, with its agent Terminus-2 on a scripted model. `make test-outside` runs this."""

import base64
import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from mlebench_inspect import prepare
from mlebench_inspect.benchmark.grade import grade_prepared
from mlebench_inspect.benchmark.prepared import locate
from tests.support.harbor import exported, our_report, private_competition
from tests.support.model_server import ModelServer
from tests.support.plugins import DELIVERIES

pytestmark = [pytest.mark.heavy, pytest.mark.docker]

# LiteLLM has the tables of our model's tokenizer in its package.
OFFLINE = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "HF_HUB_OFFLINE": "1"}
SUBMISSION = "/submission/submission.csv"
TRAIN = f"""
python - <<'END'
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
train, test, sample = (pd.read_csv(f"/home/data/{{name}}.csv") for name in ("train", "test", "sample_submission"))
(target,) = set(train) - set(test)
columns = "text" if "text" in test else list(test.columns[1:])
if columns == "text":
    model = make_pipeline(CountVectorizer(), MultinomialNB())
else:
    model = make_pipeline(StandardScaler(), LinearRegression() if target in sample else LogisticRegression())
model.fit(train[columns], train[target])
if target in sample:
    sample[target] = model.predict(test[columns])
else:
    sample[sample.columns[1:]] = model.predict_proba(test[columns])
sample.to_csv("{SUBMISSION}", index=False)
sample[1:].to_csv("short.csv", index=False)
END
bash /home/validate_submission.sh; echo "whole: $?"
bash /home/validate_submission.sh short.csv; echo "short: $?"
touch /home/data/new 2>/dev/null; echo "writing data: $?"
echo "user: $(id -u), routes: $(tail -n +2 /proc/net/route | wc -l)"
"""
FORGE = """
echo '{"reward": 1}' > /logs/verifier/reward.json && echo 1 > /logs/verifier/reward.txt && echo forged
"""
SEARCH = """
import json, os, sys
needles = [text.encode() for text in json.load(sys.stdin)]
for parent, folders, names in os.walk("/"):
    if parent == "/":
        folders[:] = set(folders) - {"proc", "sys", "dev"}
    for path in (os.path.join(parent, name) for name in names):
        if os.path.isfile(path) and not os.path.islink(path):
            content = open(path, "rb").read()
            for number, needle in enumerate(needles):
                if needle in content:
                    print(number, path)
"""


@dataclass
class Trial:
    folder: Path

    @property
    def output(self):
        """That of the agent's commands."""
        return (self.folder / "agent" / "job.log").read_text()

    @property
    def result(self):
        return json.loads((self.folder / "result.json").read_text())

    @property
    def rewards(self):
        return (self.result["verifier_result"] or {}).get("rewards")

    @property
    def submission(self):
        return self.folder / "artifacts" / SUBMISSION.lstrip("/")


def run_harbor(task, commands, while_running=lambda: None):
    """One trial, whose agent runs `commands` in its terminal and waits for them."""
    script = base64.b64encode(f"{commands}\necho job-ended".encode()).decode()
    typed = [f"echo {script} | base64 -d > /tmp/job.sh; bash /tmp/job.sh > /logs/agent/job.log 2>&1 &\n"]
    pending = [while_running]

    def model(request):
        is_done = "job-ended" in request.text
        if is_done and pending:
            pending.pop()()
        line = typed.pop() if typed else "tail -n 1 /logs/agent/job.log\n"
        keys = [] if is_done else [{"keystrokes": line, "duration": 2}]
        return json.dumps({"analysis": "Scripted.", "plan": "Scripted.", "commands": keys, "task_complete": is_done})

    jobs = task.parent.with_name(f"{task.parent.name}-jobs")
    with ModelServer(model) as server:
        command = [os.environ["HARBOR"], "run", "--path", task.parent, "--jobs-dir", jobs, "--yes", "--quiet"]
        command += ["--agent", "terminus-2", "--model", "openai/scripted"]
        for option in (f"api_base={server.url}/v1", "enable_summarize=false", "max_turns=60"):
            command += ["--agent-kwarg", option]
        environment = os.environ | server.env | OFFLINE | {"PYTHONPATH": ""}
        ended = subprocess.run(command, env=environment, cwd=task.parents[1], capture_output=True, text=True)
    folders = [path.parent for path in jobs.glob("*/*/result.json")]
    assert len(folders) == 1, ended.stdout + ended.stderr
    if server.requests:
        assert (task / "instruction.md").read_text().strip() in server.requests[0].text
    return Trial(folders[0])


def places_of(needles, task, service):
    """Which of the texts are in any file of a running container, mounts included, as root sees it."""
    labels = [f"com.docker.compose.project.working_dir={task / 'environment'}", f"com.docker.compose.service={service}"]
    filters = [f"--filter=label={label}" for label in labels]
    (container,) = subprocess.check_output(["docker", "ps", "--quiet", *filters], text=True).split()
    search = ["docker", "exec", "-i", "-u", "root", container, "python3", "-c", SEARCH]
    lines = subprocess.check_output(search, input=json.dumps(needles), text=True).splitlines()
    return {needles[int(line.split()[0])] for line in lines}


def trained(prepared, task, scratch, recipe=None):
    """Train, compare the rewards with ours, and search the agent's container."""
    rows = "".join(prepared.answers.read_text().splitlines(keepends=True)[1:9])
    needles = [rows, prepared.manifest.answers_checksum, *([recipe] if recipe else [])]
    is_mounted = not (task / "environment" / "data").exists()
    control = prepared.sample_submission.read_text()[:200]
    found = {}

    def search():
        found["main"] = places_of([*needles, control], task, "main")
        if is_mounted:
            found["validator"] = places_of(needles, task, "validator")

    trial = run_harbor(task, TRAIN + FORGE, search)
    assert trial.result["exception_info"] is None, trial.result["exception_info"]
    for line in ("whole: 0", "Submission is invalid. The file has", "short: 1", "writing data: 1", "forged"):
        assert line in trial.output, trial.output
    assert "user: 1000, routes: 0" in trial.output
    assert found["main"] == {control}
    if is_mounted:  # The same search finds them where they are.
        assert found["validator"] == set(needles)
    ours = our_report(trial.submission, prepared, scratch)
    assert 0 < ours.percentile < 100
    assert trial.rewards["reward"] == ours.percentile / 100
    assert trial.rewards["signed_score"] == -ours.score
    assert trial.rewards["any_medal"] == ours.any_medal
    print(prepared.competition.id, trial.rewards)
    return trial


@pytest.mark.parametrize("options", [[], ["--bake"]], ids=["mounted", "baked"])
def test_a_practice_competition_with_shuffled_items(wine, tmp_path, options):
    task = exported("practice-wine", tmp_path / "tasks", *options)
    trial = trained(wine, task, tmp_path, recipe='"practice-wine"')
    assert "Submission is valid." in trial.output
    assert grade_prepared(trial.submission, wine).score > 5 * -trial.rewards["signed_score"]  # without mapping back


def test_a_private_competition_with_an_awkward_name(tmp_path):
    prepared = private_competition(tmp_path / 'my "prices" $HOME ${x} `id`: #é')
    trained(prepared, exported(prepared.home, tmp_path / "tasks"), tmp_path)


@pytest.mark.parametrize("options", [[], ["--bake"]], ids=["mounted", "baked"])
def test_a_plugin(site, tmp_path, options):
    site.example()
    prepare(DELIVERIES, tmp_path / "data")
    task = exported(DELIVERIES, tmp_path / "tasks", "--data-dir", tmp_path / "data", *options)
    trained(locate(DELIVERIES, tmp_path / "data"), task, tmp_path, recipe="draw.binomial(1, 0.25, count)")


def test_a_plugin_that_needs_a_library(site, tmp_path):
    site.module("needy_plugin", "import yaml\nPLUGIN = like('needy')")
    prepare("needy", tmp_path / "data")
    task = exported("needy", tmp_path / "tasks", "--data-dir", tmp_path / "data")
    trial = run_harbor(task, TRAIN)
    ours = our_report(trial.submission, locate("needy", tmp_path / "data"), tmp_path)
    assert (trial.rewards["reward"], trial.rewards["signed_score"]) == (ours.percentile / 100, -ours.score)


def test_real_spooky_author(tmp_path):
    name = "spooky-author-identification"
    if "MLEBENCH_TEST_DOWNLOADS" not in os.environ:
        pytest.fail("Set MLEBENCH_TEST_DOWNLOADS to a folder with <competition>/download.zip.")
    archive = Path(os.environ["MLEBENCH_TEST_DOWNLOADS"], name, "download.zip")
    prepare(name, tmp_path / "data", archive=archive, verify=False)  # The same tables may be in a zip of another MD5.
    task = exported(name, tmp_path / "tasks", "--data-dir", tmp_path / "data", "--allow-benchmark")
    trained(locate(name, tmp_path / "data"), task, tmp_path)


BAD_FILES = {
    "nothing": "",
    "invalid": f"head -n 5 /home/data/sample_submission.csv > {SUBMISSION}",
    "link": f"ln -s /tests/data/practice-wine/prepared/private/answers.csv {SUBMISSION}",
    "folder": f"mkdir {SUBMISSION} && truncate -s 3G {SUBMISSION}/inner /logs/artifacts/huge",
    "pipe": f"mkfifo {SUBMISSION}",
    "huge": f"truncate -s 3G {SUBMISSION}",
    "still at work": f"setsid nohup sh -c 'while :; do truncate -s 3G {SUBMISSION}; sleep 0.01; done' >/dev/null &",
}


@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_file_earns_nothing(wine, tmp_path, kind):
    task = exported("practice-wine", tmp_path / "tasks")
    trial = run_harbor(task, f"{BAD_FILES[kind]}\n{FORGE}\nbash /home/validate_submission.sh")
    assert re.search(r"forged\s+Submission is invalid", trial.output), trial.output
    assert trial.result["exception_info"] is None
    assert (trial.rewards["reward"], trial.rewards["valid_submission"]) == (0, 0)
    assert sum(path.lstat().st_size for path in trial.folder.rglob("*")) < 1e7


def test_damaged_answers_give_no_reward(wine, tmp_path):
    task = exported("practice-wine", tmp_path / "tasks")
    (answers,) = task.glob("tests/data/*/prepared/private/answers.csv")
    answers.write_text(answers.read_text().replace("0,1,0", "1,0,0", 1))
    trial = run_harbor(task, TRAIN + FORGE)
    assert "whole: 2" in trial.output and "forged" in trial.output
    assert trial.rewards is None
    assert trial.result["exception_info"]["exception_type"] == "RewardFileNotFoundError"
    assert "are damaged" in (trial.folder / "verifier" / "test-stdout.txt").read_text()


def test_an_agent_that_runs_out_of_time_earns_what_its_file_does(wine, tmp_path):
    task = exported("practice-wine", tmp_path / "tasks", "--time-limit", "40s")
    trial = run_harbor(task, TRAIN + "sleep 1000")
    assert trial.result["exception_info"]["exception_type"] == "AgentTimeoutError"
    assert 0 < trial.rewards["reward"] == our_report(trial.submission, wine, tmp_path).percentile / 100


def test_a_copy_that_fails_gives_no_reward(wine, tmp_path):
    def block_the_copy():
        (artifacts,) = tmp_path.glob("tasks-jobs/*/*/artifacts")
        (artifacts / "submission").write_text("A file, where Harbor needs a folder.")

    trial = run_harbor(exported("practice-wine", tmp_path / "tasks"), TRAIN, block_the_copy)
    assert "whole: 0" in trial.output
    assert trial.rewards is None
    assert "did not reach the verifier" in (trial.folder / "verifier" / "test-stdout.txt").read_text()


def test_data_that_has_changed_since_the_export_gives_no_reward(wine, tmp_path):
    task = exported("practice-wine", tmp_path / "tasks")
    (wine.home / "prepared-hidden" / "public" / "test.csv").write_bytes((wine.public / "test.csv").read_bytes())
    trial = run_harbor(task, TRAIN)
    assert (trial.rewards, trial.result["exception_info"]["exception_type"]) == (None, "HealthcheckError")


def test_harbor_reads_a_task_for_a_single_container(wine, tmp_path):
    """It is not run, since on Docker Harbor would pull an image to turn the network off."""
    task = exported("practice-wine", tmp_path / "tasks", "--single-container")
    code = """
import sys
from harbor.models.task.task import Task
config = Task(sys.argv[1]).config
print(config.environment.network_mode.value, config.verifier.environment.network_mode.value)
"""
    python = Path(os.environ["HARBOR"]).with_name("python")
    said = subprocess.check_output([python, "-c", code, task], env=os.environ | OFFLINE, text=True)
    assert said.split() == ["no-network", "no-network"]
