"""Second draws and resumptions in reports."""

import json
from datetime import UTC, datetime
from itertools import permutations

import pytest
from inspect_ai.log import read_eval_log, write_eval_log

from mlebench_inspect.attempts.logs import stored_record
from mlebench_inspect.attempts.record import Draw
from mlebench_inspect.reports import IncompleteRunError, attempts_df, comparison_dfs, report_dfs
from mlebench_inspect.reports.read.load import load_runs
from mlebench_inspect.scorers.audits.verdicts import Audit, Finding
from tests.support.logs import attempt, grid, write_log
from tests.support.made_up_study import MadeUpRun, add_scores, invalidate, without_scores

A, B = "mlsp-2013-birds", "aerial-cactus-identification"
FLAGGED = Audit.of([Finding(kind="Read the answers", reason="", passages=[])], "")
CLEAN = Audit.of([], "Fine.")
FIRST = Draw(reason="A bad node.", status="graded", score=0.5)
LATER = "2100-01-01T00:00:00+00:00"


def only(paths, **options):
    ((outcome,),) = load_runs(paths, pad_missing=True, **options)
    return outcome


def told(outcome):
    return [(draw.reason, draw.score) for draw in outcome.earlier_draws]


def test_notes_give_each_earlier_draw_and_count_the_resumed_attempts(tmp_path):
    draws = [Draw(reason="A bad\nnode.", status="graded", score=0.5, medal="bronze"), Draw()]
    attempts = [attempt(A, 1, "gold", earlier_draws=draws, resumptions=2), attempt(B, 1, "gold")]
    notes = list(report_dfs(write_log(tmp_path / "a.eval", attempts))["notes"]["note"])
    assert notes[1:5] == [
        "The user set aside 1 attempt for a new draw. Only the last draw of each counts.",
        f"Set aside with the reason “A bad node.”: {A}, seed 1, draw 1 (score 0.5, bronze medal).",
        f"Set aside with no reason on record: {A}, seed 1, draw 2 (no result on record).",
        "1 attempt resumed after an interruption (2 resumptions in all), with the budget that was left.",
    ]


def test_every_output_has_the_reason_and_the_first_result(mlebench, tmp_path):
    draw = Draw(reason="<b>50% & \\input", status="error", score=0.4321)
    logs = tmp_path / "logs"
    write_log(logs / "a.eval", [attempt(A, 1, "gold", [(1, "nothing")], earlier_draws=[draw], resumptions=1)])
    write_log(logs / "b.eval", grid({A: ["gold"]}), model="lab/large")
    for command in (["report", logs], ["compare", logs, "--at", "2h"]):
        files = {form: tmp_path / f"{command[0]}.{form}" for form in ("json", "html", "latex", "csv", "markdown")}
        shown = mlebench(*command, *(f"--{form}={path}" for form, path in files.items()))
        texts = {form: path.read_text() for form, path in files.items()} | {"text": " ".join(shown.split())}
        for form, text in texts.items():
            assert "error, score 0.4321" in text and "1 attempt resumed" in text, form
        assert draw.reason in texts["text"] and draw.reason in " ".join(json.loads(texts["json"])["notes"])
        assert "&lt;b&gt;50% &amp; \\input" in texts["html"] and r"50\% \& \textbackslash{}input" in texts["latex"]
    sentence = f"Draw 1 (error, score 0.4321, no medal) was set aside with the reason “{draw.reason}”."
    assert f"{sentence}\nIt resumed 1 time" in mlebench("show", logs / "a.eval", A, "--at", "2h")
    rows = attempts_df(logs, at="2h")[["draw", "earlier_draws", "resumptions"]].fillna("")
    assert rows.values.tolist() == [[1, "", 0], [2, sentence, 1]]
    assert comparison_dfs(logs, at="2h")["notes"].note.str.contains("0.4321").any()


@pytest.mark.parametrize("second", ["absent", "missing", "error", "killed", "copied"])
def test_an_invalidated_result_is_a_gap_until_its_new_draw_has_one(tmp_path, second):
    first = invalidate(write_log(tmp_path / "z.eval", [attempt(A, 1, 0.5)], task_id="one", uuids=["u"]), "A bad node.")
    retry = tmp_path / "a.eval"
    if second == "missing":
        write_log(retry, [], competitions=[A], seeds=1, task_id="one", status="started")
    elif second == "copied":
        write_log(retry, [attempt(A, 1, 0.5)], task_id="one", uuids=["u"], status="started")
    elif second != "absent":
        write_log(retry, [attempt(A, 1, "error", earlier_draws=[FIRST])], task_id="one", started_at=LATER)
        if second == "killed":
            without_scores(retry)
    for logs in permutations(tmp_path.glob("*.eval")):
        outcome = only(logs)
        assert (outcome.is_gap, outcome.score, told(outcome)) == (True, None, [("A bad node.", 0.5)])
        assert outcome.source == (retry if second in ("error", "killed") else first)
    with pytest.raises(IncompleteRunError):
        load_runs(tmp_path)
    write_log(tmp_path / "m.eval", [attempt(A, 1, 0.25, earlier_draws=[FIRST])], task_id="one")
    assert (only(tmp_path).score, told(only(tmp_path))) == (0.25, [("A bad node.", 0.5)])


def test_the_copy_of_an_invalidated_sample_in_an_interrupted_retry_is_a_gap_on_its_own(tmp_path):
    log = write_log(tmp_path / "a.eval", grid({A: ["gold"]}), status="cancelled", started_at="2024-01-01T00:00:00Z")
    copied = read_eval_log(invalidate(log, "A bad node."))
    write_eval_log(copied.model_copy(update={"invalidated": False}), log)
    assert only(log).status == "missing"


def test_the_highest_draw_stands_even_in_an_older_log(tmp_path):
    write_log(tmp_path / "a.eval", [attempt(A, 1, "error", earlier_draws=[FIRST])], task_id="one")
    write_log(tmp_path / "b.eval", [attempt(A, 1, 0.5)], task_id="one")
    assert only(tmp_path).status == "error"


def test_redo_makes_a_gap_of_a_result_whose_log_is_untouched(mlebench, tmp_path):
    run = MadeUpRun(tmp_path, [A], seeds=2)
    run.job(run.keep(attempt(A, 1, "gold")))
    log = run.job(run.keep(attempt(A, 2, 0.5)))
    run.redo(A, 2, "A bad node.")
    assert (only(log).status, told(only(log))) == ("missing", [("A bad node.", 0.5)])
    assert "It was set aside, and its new draw has no result yet." in mlebench("report", tmp_path, fails=True)
    assert "Draw 1 (score 0.5, no medal)" in mlebench("show", tmp_path, A, "--seed=2", fails=True)
    assert "A bad node." in " ".join(report_dfs(tmp_path, pad_missing=True)["notes"].note)


def test_show_does_not_take_an_invalidated_result_from_the_store(mlebench, tmp_path):
    run = MadeUpRun(tmp_path, [A])
    invalidate(run.launch([run.keep(attempt(A, 1, "gold"))]), "A bad node.")
    error = mlebench("show", tmp_path, A, fails=True)
    assert "has not begun" in error and "A bad node." in error and "from the store" not in error


@pytest.mark.parametrize("notes", [["This is draw 2: the user invalidated the attempt before it."], []])
def test_an_older_releases_second_draw_gets_its_reason_from_the_earlier_log(tmp_path, notes):
    first = write_log(tmp_path / "a.eval", [attempt(A, 1, 0.5, format=4)], task_id="one")
    invalidate(first, "A bad node.")
    write_log(tmp_path / "b.eval", [attempt(A, 1, 0.25, format=4, notes=notes)], task_id="one", started_at=LATER)
    assert (only(tmp_path).score, told(only(tmp_path))) == (0.25, [("A bad node.", 0.5)])


def test_a_new_launch_that_makes_up_for_an_invalidated_result_shows_it(tmp_path):
    invalidate(write_log(tmp_path / "a.eval", [attempt(A, 1, 0.5)]), "A bad node.")
    write_log(tmp_path / "b.eval", [attempt(A, 1, 0.25)])
    assert (only(tmp_path).score, told(only(tmp_path))) == (0.25, [("A bad node.", 0.5)])


def test_a_flag_outlasts_any_number_of_later_logs(mlebench, tmp_path):
    run = MadeUpRun(tmp_path, [A])
    first = add_scores(run.launch([attempt(A, 1, "error")]), leak_use=FLAGGED)
    second = add_scores(run.launch([attempt(A, 1, "gold", resumptions=1)], uuids=["u"]), leak_use=CLEAN)
    add_scores(run.launch([attempt(A, 1, "gold", resumptions=1)], uuids=["u"]), leak_use=CLEAN)
    assert only(tmp_path).verdicts == {"leak_use": "flagged"}
    add_scores(second, plagiarism=CLEAN)
    for _ in range(2):
        add_scores(run.job(attempt(A, 1, "gold", resumptions=1, from_store=True)), leak_use=CLEAN)
    assert only(tmp_path).verdicts == {"leak_use": "flagged", "plagiarism": "clean"}
    shown = mlebench("show", tmp_path, A)
    assert f"Its transcript is in {first.name}, {second.name}.\nFlagged by leak_use: Read the answers." in shown


def test_a_flag_stays_with_its_own_draw(tmp_path):
    run = MadeUpRun(tmp_path, [A])
    add_scores(run.launch([run.keep(attempt(A, 1, 0.5))]), leak_use=FLAGGED)
    draw = run.redo(A, 1, "It cheated.")
    killed = run.launch([attempt(A, 1, "error")], started_at=datetime.now(UTC).isoformat())
    add_scores(without_scores(killed), plagiarism=FLAGGED)
    add_scores(run.launch([attempt(A, 1, "gold", resumptions=1, earlier_draws=[draw])]), leak_use=CLEAN)
    assert only(tmp_path).verdicts == {"leak_use": "clean", "plagiarism": "flagged"}
    assert "(score 0.5, no medal, flagged by leak_use)" in attempts_df(tmp_path).earlier_draws[0]


def test_a_killed_sample_gets_the_stored_record_of_its_own_draw(tmp_path):
    run = MadeUpRun(tmp_path, [A])
    logs = []
    for score in (0.5, 0.25):
        record = run.keep(attempt(A, 1, score))
        logs.append(read_eval_log(run.launch([record], started_at=datetime.now(UTC).isoformat())))
        if score == 0.5:
            run.redo(A, 1, "A bad node.")
    found = [stored_record(path, log.eval, log.samples[0]) for path, log in zip(run.logs, logs, strict=True)]
    assert [record.report["score"] for record in found] == [0.5, 0.25]
