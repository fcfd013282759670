"""Two scripted models × two scaffolds × three seeds on `practice`, with code that really runs."""

import re

import inspect_ai
import pytest

from mlebench_inspect import grade
from mlebench_inspect.benchmark import catalog
from mlebench_inspect.benchmark.batch import read_submission_list
from mlebench_inspect.reports import attempts_df, report_dfs
from mlebench_inspect.solvers import aide, react
from tests.support.attempts import acting, make_task, perfect, submit
from tests.support.model_server import call, scripted_model
from tests.support.scripted_agents import fair_review, is_review, proposal, submission_path

# Nearest neighbours for the digits and ridge regression for the tables, on every STRIDE-th feature.
FIT = """
import csv
import numpy as np
from PIL import Image

train, test, sample = (list(csv.DictReader(open(f"{DATA}/{n}.csv"))) for n in ("train", "test", "sample_submission"))
(target,) = train[0].keys() - test[0].keys()
labels = np.array([row[target] for row in train])
columns = list(sample[0])[1:]
if target == "digit":
    def pixels(rows, part):
        return np.array([np.ravel(Image.open(f"{DATA}/{part}/{row['id']}.png"))[::STRIDE] for row in rows], float)
    known, unknown = pixels(train, "train"), pixels(test, "test")
    guesses = labels[((known**2).sum(1) - 2 * unknown @ known.T).argmin(1), None]
else:
    features = list(test[0])[1::STRIDE]
    known, unknown = (np.array([[row[name] for name in features] for row in rows], float) for rows in (train, test))
    known, unknown = ((each - known.mean(0)) / known.std(0) for each in (known, unknown))
    truth = (labels[:, None] == columns if len(columns) > 1 else labels[:, None]).astype(float)
    guesses = truth.mean(0) + unknown @ np.linalg.solve(known.T @ known + 10 * np.eye(known.shape[1]), known.T @ truth)
    if target != "progression":
        odds = np.exp(8 * guesses)
        guesses = odds / (odds.sum(1, keepdims=True) if len(columns) > 1 else odds + 55)
with open(SUBMISSION, "w") as file:
    csv.writer(file).writerows([["id", *columns], *([row["id"], *guess] for row, guess in zip(test, guesses.tolist()))])
"""


def fitting(stride):
    def answer(request):
        if is_review(request):
            return fair_review(request)
        data = re.search(r"^- (\S+) holds the data", request.text, re.MULTILINE)[1]
        code = f"DATA, SUBMISSION, STRIDE = {data!r}, {submission_path(request)!r}, {stride}\n{FIT}"
        if not request.tools:
            return proposal(code, 0.5, plan="Fit a <script>simple</script> model.")
        has_run = any(role == "tool" for role, _ in request.messages)
        return call("submit", answer="Done.") if has_run else call("python", code=code)

    return answer


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(["practice-diabetes", "practice-wine"], id="two competitions"),
        pytest.param(catalog.split("practice"), id="all", marks=pytest.mark.heavy),
    ],
)
def competitions(request):
    return request.param


@pytest.fixture(scope="module")
def logs(tmp_path_factory, competitions):
    folder = tmp_path_factory.mktemp("grid")
    for name, stride in {"all-features": 1, "one-feature": 100}.items():
        for scaffold in (aide(steps=1), react()):
            task, model = make_task(competitions=competitions), scripted_model(fitting(stride), name)
            inspect_ai.eval(task, solver=scaffold, model=model, epochs=3, log_dir=str(folder), display="none")
    return folder


def test_the_report_agrees_with_inspects_own_metrics(logs):
    rates = report_dfs(logs)["rates"].set_index("run")
    assert len(rates) == 4 and (rates.valid_submission == 100).all() and rates.any_medal.nunique() == 2
    for path in logs.glob("*.eval"):
        log = inspect_ai.log.read_eval_log(path, header_only=True)
        row = rates.loc[f"{log.eval.model} + {log.plan.steps[-1].solver.rpartition('/')[2]} [practice]"]
        means = {name: metric.value for name, metric in log.results.scores[0].metrics.items()}
        assert (row.any_medal, row.percentile) == pytest.approx((100 * means["any_medal"], means["percentile"]))


def test_the_page_shows_the_searches(mlebench, logs, competitions, tmp_path):
    assert "not human" in mlebench("report", logs, "--html", tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text().count("Submitted: Fit a &lt;script&gt;simple") == 6 * len(competitions)


def test_comparing_at_a_budget(as_json, logs):
    def rates(*options):
        result = as_json("compare", logs, *options)
        assert len(result["tables"]["pairs"]) == 6
        return {row["run"]: row["any_medal"]["mean"] for row in result["tables"]["standings"]}

    assert rates("--at", "6h") == rates("--at", "2M-tokens") == rates()
    assert max(rates().values()) > 0 == max(rates("--at", "1-token").values())


def test_the_export_has_the_same_rates_and_the_graded_files(mlebench, logs, competitions, tmp_path):
    mlebench("export", logs, "--out", tmp_path)
    before, after = report_dfs(logs), report_dfs(tmp_path)
    for table in ("leaderboard", "rates", "pass_at_k"):
        assert before[table].drop(columns="run").equals(after[table].drop(columns="run"))
    group = min(tmp_path.glob("*_seed-001"))
    scores = [grade(line.path, line.competition_id).score for line in read_submission_list(group / "submission.jsonl")]
    assert scores == attempts_df(group).score.tolist() and len(scores) == len(competitions)


def test_an_eval_set_that_retried_an_attempt_counts_it_once(mlebench, tmp_path):
    began = []

    async def fail_once(attempt, state):
        began.append(attempt.seed)
        if began.count(2) == 1 and attempt.seed == 2:
            raise OSError("The disk failed.")
        await submit(attempt, perfect())

    settings = {"model": "none/none", "epochs": 2, "display": "none", "retry_wait": 0.01, "retry_cleanup": False}
    inspect_ai.eval_set(make_task(), str(tmp_path), solver=acting(fail_once), retry_immediate=False, **settings)
    first, _ = sorted(tmp_path.glob("*.eval"), key=lambda path: path.stat().st_mtime)
    assert "seed 2 lacks 1 of 1" in mlebench("report", first, fails=True)
    assert attempts_df(tmp_path)[["seed", "medal"]].values.tolist() == [[1, "gold"], [2, "gold"]]
