"""What goes into a paper: the first table, labels, LaTeX, PDF figures, and logs on S3."""

import subprocess

import pytest
from inspect_ai.log import read_eval_log, write_eval_log

from mlebench_inspect._util.durations import parse_duration
from mlebench_inspect._util.terminal import text_table
from mlebench_inspect.attempts.logs import NODE_SCORES, SCORER
from mlebench_inspect.attempts.record import SearchNode
from mlebench_inspect.reports import attempts_df, report_dfs
from mlebench_inspect.reports.write.latex import escaped
from tests.support.logs import attempt, grid, score_for, write_log

A, B = "leaf-classification", "spooky-author-identification"
ODD = r"[1] \input{nothing} $x_1^2$ 100% & #~ <a|b> -- café 模型"


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    node = SearchNode(number=0, parent=None, stage="draft", plan="", buggy=False, test_score=score_for(B, "gold"))
    first = [attempt(A, 1, "invalid", [(1, "silver"), (2, "nothing")]), attempt(B, 1, "nothing", search=[node])]
    write_log(folder / "one" / "a.eval", [*first, attempt(A, 2, "gold", [(1, "nothing")]), attempt(B, 2, "nothing")])
    write_log(folder / "two" / "b.eval", grid({A: ["gold"], B: ["nothing"]}), model="lab/large")
    return folder


def test_the_first_table_has_the_mean_percentile_and_the_second_the_best_that_was_made(logs):
    tables = report_dfs(logs / "one")
    assert tables["leaderboard"].percentile[0] == attempts_df(logs / "one").percentile.fillna(0).mean() > 0
    best = tables["best"].iloc[0]
    assert (best.any_medal, best.best_any_medal) == (25, 75)
    assert best.percentile == tables["leaderboard"].percentile[0] < best.best_percentile


def test_the_best_node_is_found_in_a_log_of_format_1(logs, tmp_path):
    log = read_eval_log(logs / "one" / "a.eval")
    assert any([each.scores[SCORER].metadata.pop(NODE_SCORES, None) for each in log.samples])  # noqa: C419
    write_eval_log(log, tmp_path / "old.eval")
    assert report_dfs(tmp_path)["best"].best_any_medal[0] == 75


def test_a_label_picks_its_run_by_folder_or_by_name(as_json, logs):
    found = as_json("report", logs, "--label", f"{logs / 'one'}=Ours, k=5", "--label", "large=Theirs")
    assert {run["model"]: run["run"] for run in found["runs"]} == {"lab/small": "Ours, k=5", "lab/large": "Theirs"}
    assert set(attempts_df(logs / "one", labels="Ours").run) == {"Ours"}
    assert set(attempts_df(logs, labels={"small": "A", "large": "B"}).run) == {"A", "B"}


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (["Ours"], "there are 2 runs"),
        (["lab=Ours"], "'lab' fits 2 runs"),
        (["tiny=Ours"], "'tiny' fits 0 runs"),
        (["small=X", "large=X"], "Two runs would be called 'X'"),
        (["small= "], "not empty"),
        (["small=X", "small=Y"], "one name"),
    ],
)
def test_a_label_that_could_name_the_wrong_run_is_refused(mlebench, logs, labels, cause):
    assert cause in mlebench("compare", logs, *(f"--label={each}" for each in labels), fails=True)


def test_latex_keeps_text_as_text(mlebench, logs):
    assert escaped(ODD) == (
        r"{[}1{]} \textbackslash{}input\{nothing\} \$x\_1\textasciicircum{}2\$ 100\% \& \#\textasciitilde{} "
        r"\textless{}a\textbar{}b\textgreater{} -{}- caf\'{e} {[}U+6A21{]}{[}U+578B{]}"
    )
    latex = mlebench("report", logs / "one", "--label", ODD, "--latex", "-")
    assert latex.isascii() and rf"{escaped(ODD)} & subset of lite (2 of 22) & 2 & 25.00 $\pm$ 25.00 (on 2" in latex
    assert "at least one of k seeds" in latex


def test_figures_save_as_pdf_with_fonts_that_conferences_take(mlebench, logs, tmp_path):
    mlebench("report", logs / "two", "--figures", tmp_path, "--figure-format", "pdf")
    content = (tmp_path / "leaderboard.pdf").read_bytes()
    assert content.startswith(b"%PDF") and b"/FontFile2" in content and b"/Type3" not in content


def test_a_text_table_cuts_nothing_and_reads_no_markup():
    long = "x" * 500
    lines = text_table(["[b]", "n"], [["[red]:smile:\x1b[0m\n", "1"], [long, "22"], ["模型", "3"]], right=[1]).split(
        "\n"
    )
    assert [line.split() for line in lines[2:]] == [["[red]:smile:", "[0m", "1"], [long, "22"], ["模型", "3"]]
    assert lines[0].startswith("[b]") and [len(line) for line in lines] == [504, 504, 504, 504, 502]


def test_durations():
    typed = ["90s", "30 min", "1.5h", "2D", "6-hours", "2M", "5", "-1h", "1e3s", "h", ""]
    assert list(map(parse_duration, typed)) == [90, 1800, 5400, 172800, 21600, *[None] * 6]
    assert parse_duration("5", default_unit="s") == 5


@pytest.mark.heavy
@pytest.mark.parametrize("command", ["report", "compare"])
@pytest.mark.parametrize("packages", [None, "", r"\usepackage{booktabs,graphicx}"])
def test_the_latex_compiles_alone_and_in_a_paper(mlebench, logs, tmp_path, command, packages):
    labels = ["--label", f"small={ODD}", "--label", f"large=*{'long ' * 2000}"]
    mlebench(command, logs, *labels, "--latex", tmp_path / "tables.tex")
    paper = rf"\documentclass{{article}}{packages}\begin{{document}}\input{{tables}} The end.\end{{document}}"
    (tmp_path / "paper.tex").write_text(paper)
    name = "tables" if packages is None else "paper"
    subprocess.run(["pdflatex", "-interaction=nonstopmode", "-halt-on-error", name], cwd=tmp_path, check=True)
    text = subprocess.check_output(["pdftotext", f"{name}.pdf", "-"], cwd=tmp_path, text=True)
    assert r"\input{nothing}" in text and ("The end." in text) == (packages is not None)


@pytest.fixture
def bucket(monkeypatch):
    import boto3
    from moto.server import ThreadedMotoServer
    from s3fs import S3FileSystem

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    environment = {"ACCESS_KEY_ID": "none", "SECRET_ACCESS_KEY": "none", "DEFAULT_REGION": "us-east-1"}
    environment |= {"EC2_METADATA_DISABLED": "true", "ENDPOINT_URL": "http://{}:{}".format(*server.get_host_and_port())}
    for name, value in environment.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    yield boto3.resource("s3").create_bucket(Bucket="lab")
    server.stop()
    S3FileSystem.clear_instance_cache()  # Its clients keep this server's port.


@pytest.mark.heavy
def test_logs_on_s3_give_the_same_report(mlebench, logs, bucket):
    for log in logs.rglob("*.eval"):
        bucket.upload_file(log, f"logs/{log.relative_to(logs)}")
    bucket.put_object(Key="logs/artifacts/agent.eval", Body=b"not a log")
    assert mlebench("report", "s3://lab/logs") == mlebench("report", logs)
    assert mlebench("report", "s3://lab/logs/one/a.eval", "s3://lab/logs/one/") == mlebench("report", logs / "one")
    assert "Cloud" in mlebench("compare", "s3://lab/logs/one", logs / "two", "--label", "s3://lab/logs/one=Cloud")
    assert set(attempts_df("s3://lab/logs/two").source) == {"s3://lab/logs/two/b.eval"}
    for absent in ("s3://lab/other", "s3://lab/logs/one/b.eval", "s3://nobody/logs", "what://lab/logs"):
        assert absent in mlebench("report", absent, fails=True)


@pytest.mark.heavy
def test_a_study_with_its_logs_on_s3_is_amended_and_drawn_again(mlebench, bucket, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = "s3://lab/study"
    run = ["run", "-c", "practice-wine", "--agent=baseline", "--sandbox=local", "--display=none", f"--log-dir={study}"]
    mlebench(*run)
    mlebench(*run, "--seeds=2")
    mlebench("redo", study, "practice-wine", "--seed=1", "--reason=A bad disk.")
    assert "It was set aside" in mlebench("report", study, fails=True)
    mlebench(*run)
    assert list(attempts_df(study)["status"]) == ["graded", "graded"]
    assert "A bad disk." in mlebench("report", study)
    assert len(list(bucket.objects.filter(Prefix="study/"))) == 3
