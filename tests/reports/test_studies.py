"""Reports on a folder that has a plan, and on launches that started nothing."""

import shutil

import pytest
from inspect_ai.log import EvalConfig

from mlebench_inspect.reports import IncompleteRunError, ReportError, attempts_df, report_dfs
from mlebench_inspect.reports.read.load import load_runs
from tests.support.logs import attempt, grid, write_log
from tests.support.made_up_study import MadeUpRun, without_scores, write_launch_file

A, B, C = "leaf-classification", "spooky-author-identification", "mlsp-2013-birds"
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"


def results(paths, **options):
    attempts = attempts_df(paths, **options)
    assert attempts.run.nunique() == 1
    attempts["result"] = attempts.medal.fillna(attempts.status)
    return attempts.groupby("competition_id").result.agg(list).to_dict()


def notes(paths, **options):
    return " ".join(report_dfs(paths, **options)["notes"].note)


def refused(path, competitions=(A,), **fields):
    return write_log(path, [], competitions=list(competitions), seeds=1, **{"status": "error"} | fields)


def test_jobs_amended_launches_and_a_copy_of_the_folder_are_one_launch(tmp_path):
    run = MadeUpRun(tmp_path / "study", [A], first_seed=5)
    run.launch(grid({A: ["gold"]}))
    shutil.copytree(tmp_path / "study", tmp_path / "copy")
    run.add([A, B], 2)
    for record in (attempt(B, 2, "silver"), attempt(A, 2, "nothing"), attempt(B, 1, "bronze")):
        run.job(record)
    run.launch([attempt(A, 1, "gold", from_store=True)])
    expected = {A: ["gold", "graded"], B: ["bronze", "silver"]}
    assert results(tmp_path) == results(tmp_path, merge=["first_seed"]) == expected
    (found,) = load_runs(tmp_path)
    assert (found.seed_numbers, [len(each.attempts()) for each in found.planned]) == ([5, 6], [4])


def test_a_planned_attempt_without_a_log_is_a_gap(mlebench, tmp_path):
    run = MadeUpRun(tmp_path / "study", [A, C], seeds=2)
    for record in grid({A: ["gold", "gold"], C: ["gold"]}):
        run.job(record)
    for given in (tmp_path, run.folder, *[[*run.logs, run.folder / "study.json"]]):
        assert results(given, pad_missing=True) == {A: ["gold", "gold"], C: ["gold", "missing"]}
    error = mlebench("report", tmp_path, fails=True)
    assert f"seed 2 lacks 1 of 2: {C} (missing)" in error and "give its `mlebench run` command again" in error
    assert results(tmp_path, seeds=1) == {A: ["gold"], C: ["gold"]}


def test_a_whole_seed_or_competition_without_logs_is_still_planned(tmp_path):
    other = "cassava-leaf-disease-classification"
    run = MadeUpRun(tmp_path, [A, other], seeds=2)
    run.launch(grid({A: ["gold"]}))
    assert results(tmp_path, pad_missing=True) == {A: ["gold", "missing"], other: ["missing", "missing"]}
    assert results(tmp_path, split="lite", seeds=1) == {A: ["gold"]}


def test_a_plan_with_uneven_seeds_says_what_to_ask_for(mlebench, tmp_path):
    run = MadeUpRun(tmp_path, [A])
    run.add([B], 2)
    run.launch(grid({A: ["gold"], B: ["gold", "gold"]}), competitions=[B])
    assert "some competitions fewer seeds" in mlebench("report", tmp_path, fails=True)


def test_named_logs_give_their_own_denominator_and_say_which_part_they_are(tmp_path):
    run = MadeUpRun(tmp_path / "study", [A, B], seeds=2)
    logs = [run.job(record) for record in grid({A: ["nothing", "gold"], B: ["nothing", "nothing"]})]
    assert results(logs[1]) == {A: ["gold"]}
    assert f"study in study: 1 of the 4 attempts that it plans for this run (competitions: {A}; seeds: 2)" in notes(
        logs[1]
    )
    assert [each.id for each in load_runs(logs[1])[0].planned] == ["first"]
    assert "a part of the study" not in notes(logs)


def test_a_planned_run_that_has_begun_nothing_is_passed_over(mlebench, tmp_path):
    MadeUpRun(tmp_path, [A], id="second", model="lab/large")
    error = mlebench("report", tmp_path, fails=True)
    assert "No attempt has started here" in error and "lab/large + aide" in error
    MadeUpRun(tmp_path, [A]).launch(grid({A: ["gold"]}))
    assert results(tmp_path) == {A: ["gold"]}
    assert "The planned run lab/large + aide (second) started nothing, and is passed over" in notes(tmp_path)


def test_a_run_whose_logs_are_gone_is_a_gap_that_the_store_can_fill(mlebench, tmp_path):
    MadeUpRun(tmp_path, [A]).launch(grid({A: ["gold"]}))
    MadeUpRun(tmp_path, [A], id="second", model="lab/large").keep(attempt(A, 1, "silver"))
    error = mlebench("report", tmp_path, fails=True)
    assert "lab/large + aide, seed 1 lacks 1 of 1" in error
    assert "`mlebench run` command grades it from the store" in error
    assert attempts_df(tmp_path, pad_missing=True).status.tolist() == ["missing", "graded"]
    assert "silver medal" in mlebench("show", tmp_path, A, "--run", "large")


@pytest.mark.parametrize("length", [0, 10, 1000])
def test_a_studys_log_that_was_cut_short_is_passed_over(tmp_path, length):
    run = MadeUpRun(tmp_path, [A])
    cut = run.launch(grid({A: ["gold"]}))
    cut.write_bytes(cut.read_bytes()[:length])
    with pytest.raises(IncompleteRunError, match=f"The log {cut.name} cannot be read"):
        load_runs(tmp_path)
    whole = run.launch(grid({A: ["gold"]}, from_store=True))
    assert results(tmp_path) == {A: ["gold"]} and cut.name in notes(tmp_path)
    with pytest.raises(ReportError, match="Restore it"):
        load_runs([cut, whole])
    cut.rename(cut.with_name(cut.name.replace("first", "unplanned")))
    with pytest.raises(ReportError, match=r"unplanned\.eval cannot be read"):
        load_runs(tmp_path)


def test_a_damaged_plan_is_rejected_and_another_programs_file_is_not(mlebench, tmp_path):
    MadeUpRun(tmp_path / "logs", [A]).launch(grid({A: ["gold"]}))
    (tmp_path / "study.json").write_text('{"name": "a search"}')
    assert results(tmp_path) == {A: ["gold"]}
    assert "logs/study.json" in mlebench("report", tmp_path, "--json", tmp_path / "logs/study.json", fails=True)
    (tmp_path / "logs/study.json").write_text('{"format": 1, "ru')
    with pytest.raises(ReportError, match="is damaged"):
        load_runs(tmp_path)


def test_a_result_that_a_copy_of_the_folder_drew_too_is_named(tmp_path):
    run = MadeUpRun(tmp_path, [A])
    first = run.launch([attempt(A, 1, 0.25, launch="here")])
    run.launch([attempt(A, 1, "gold", launch="there")])
    assert "ran more than once without being set aside" in notes(tmp_path)
    assert f"{first.name} (score 0.25)" in notes(tmp_path)


@pytest.mark.parametrize("other", [{}, {"task_args": {"sandbox": "local"}}, {"model": "lab/large"}])
def test_a_launch_that_was_rejected_is_passed_over(mlebench, tmp_path, other):
    refused(tmp_path / "a.eval", [A, B])
    error = mlebench("report", tmp_path, fails=True)
    assert "No attempt has started here" in error and "a.eval" in error
    write_log(tmp_path / "b.eval", grid({A: ["gold"]}), **other)
    assert results(tmp_path) == {A: ["gold"]}
    assert "The launch in a.eval started nothing, and is passed over with its 2 attempts." in notes(tmp_path)


def test_a_shard_that_was_rejected_is_a_gap_of_its_run(tmp_path):
    write_log(tmp_path / "a.eval", grid({A: ["gold"]}))
    refused(tmp_path / "b.eval", [B])
    assert results(tmp_path, pad_missing=True) == {A: ["gold"], B: ["missing"]}


@pytest.mark.parametrize(
    ("status", "store", "is_passed_over"),
    [
        ("started", None, False),
        ("started", "alive", False),
        ("started", "dead", True),
        ("started", "begun", False),
        ("error", "begun", False),
    ],
)
def test_a_launch_that_runs_or_may_have_begun_is_never_passed_over(tmp_path, status, store, is_passed_over):
    write_log(tmp_path / "a.eval", grid({A: ["gold"]}))
    refused(tmp_path / "b.eval", status=status, model="lab/large", task_id="other")
    folder = tmp_path / "artifacts/attempts/other"
    if store:
        write_launch_file(folder, alive=store == "alive")
    if store == "begun":
        (folder / f"{A}-1").mkdir()
        (folder / f"{A}-1/progress.json").write_text(attempt(A, 1, "error", state="running").model_dump_json())
    assert len(load_runs(tmp_path, pad_missing=True)) == (1 if is_passed_over else 2)


@pytest.mark.parametrize("is_scored", [True, False])
def test_a_launch_that_its_first_sandbox_rejected_is_passed_over_once_it_is_put_right(tmp_path, is_scored):
    log = write_log(tmp_path / "a.eval", grid({A: ["error"]}, conditions=None, error="No weights."), task_id="one")
    if not is_scored:
        without_scores(log, "No weights.")
    write_launch_file(tmp_path / "artifacts/attempts/one")
    with pytest.raises(IncompleteRunError, match="No weights"):
        load_runs(tmp_path)
    write_log(tmp_path / "b.eval", grid({A: ["gold"]}), task_args={"network": True})
    assert results(tmp_path) == {A: ["gold"]} and "It stopped with: No weights." in notes(tmp_path)


@pytest.mark.parametrize("status", ["success", "error"])
def test_a_log_that_was_to_hold_no_samples_names_that_cause(mlebench, tmp_path, status):
    refused(tmp_path / "a.eval", status=status, config=EvalConfig(epochs=1, log_samples=False))
    assert "Its launch had --no-log-samples" in mlebench("report", tmp_path, fails=True)


@pytest.mark.parametrize(
    "name", ["a.eval", "log.json", "x_grading_report.json", "ours.zip", "study.json", "run_group_experiments.csv"]
)
def test_a_git_lfs_pointer_is_rejected_with_the_next_step(mlebench, tmp_path, name):
    MadeUpRun(tmp_path / "study", [A]).launch(grid({A: ["gold"]}))
    mlebench("export", tmp_path / "study", "--out", tmp_path / "study", "--no-submissions")
    pointer = tmp_path / "study" / name
    pointer.write_text(POINTER)
    for given in (tmp_path, pointer):
        error = mlebench("report", given, fails=True)
        assert f"{name} is only a Git LFS pointer" in error and "`git lfs pull`" in error
    command = {"a.eval": "regrade", "ours.zip": "check"}.get(name)
    if command:
        assert "`git lfs pull`" in mlebench(command, pointer, fails=True)


def test_regrade_passes_over_what_crashes_have_left_in_a_study(mlebench, tmp_path):
    run = MadeUpRun(tmp_path, [A])
    run.launch([], competitions=[A], seeds=1, status="error")
    killed = run.launch([], competitions=[A], seeds=1, status="started")
    assert "is not finished" in mlebench("regrade", tmp_path, fails=True)
    run.launch(grid({A: ["gold"]})).write_bytes(b"PK")
    assert mlebench("regrade", tmp_path).count("0 of 0 attempts changed") == 1
    assert "is not finished" in mlebench("regrade", killed, fails=True)
