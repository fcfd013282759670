import json
import os

import psutil
import pytest

from mlebench_inspect._inspect.refusals import INSPECT_REFUSAL
from mlebench_inspect.attempts.store import Artifacts
from mlebench_inspect.solvers import aide
from tests.support.model_server import Failure, ModelServer, Reply, scripted_model
from tests.support.scripted_agents import (
    FAIR,
    STRONG,
    WEAK,
    fair_review,
    is_review,
    predicting,
    proposal,
    scoring,
    searching,
    solve,
    submission_path,
)


def prompts(sample):
    texts = [event.input[0].text for event in sample.events if event.event == "model"]
    return [text for text in texts if not text.startswith("You are reviewing")]


def showing_the_file_in_place(request):
    return proposal(f"print('in place:', open('{submission_path(request)}').readlines()[1])", 0.99)


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    script = searching(
        scoring(FAIR, 0.8),
        proposal("raise KeyError('no such column')"),
        scoring(STRONG, 0.9),
        scoring(WEAK, 0.6),
        showing_the_file_in_place,
        lambda request: proposal(f"open('{submission_path(request)}', 'w').write('id,other\\n1,0\\n')", 0.99),
        scoring(WEAK, 0.9),
    )
    folder = tmp_path_factory.mktemp("story")
    return *solve(aide(steps=7, drafts=2), scripted_model(script), folder), Artifacts(folder / "artifacts")


def test_it_drafts_then_mends_what_failed_and_improves_the_best(story):
    record, *_ = story
    assert [(node.stage, node.parent, node.buggy, node.validation_score) for node in record.search] == [
        ("draft", None, False, 0.8),
        ("draft", None, True, None),
        ("debug", 2, False, 0.9),
        ("improve", 3, False, 0.6),
        ("improve", 3, True, None),  # It wrote no file, though the best node's was in place.
        ("debug", 5, True, None),  # Its file was not valid.
        ("debug", 6, False, 0.9),
    ]
    assert (record.spent.steps, record.ended_by) == (7, "steps")


def test_only_the_best_nodes_files_are_ever_the_submission(story, tmp_path):
    record, sample, artifacts = story
    first, _, best, *_ = record.search
    assert (record.status, record.submission) == ("graded", best.submission)
    assert record.report["score"] > 0.9
    assert [snapshot.submission for snapshot in record.snapshots] == [first.submission, best.submission]
    assert STRONG.encode() in artifacts.read_folder(record.snapshots[-1].code)["solution.py"]
    artifacts.extract(best.submission, tmp_path / "best.csv")
    assert f"in place: {(tmp_path / 'best.csv').read_text().splitlines()[1]}" in prompts(sample)[5]


def test_prompts_carry_the_data_the_memory_the_failure_and_the_budget(story):
    first, second, repair, improvement, _, no_file, invalid = prompts(story[1])
    assert "train.csv: CSV, 398 rows" in first
    assert "area under the ROC curve (higher is better)" in first
    assert "7 steps left" in first
    assert f"Rank by {FAIR}" in second
    assert "KeyError: 'no such column'" in repair
    assert f"row['{STRONG}']" in improvement
    assert "did not write" in no_file
    assert "The validator refused its file" in invalid


def test_each_node_is_a_named_span_with_its_plan_code_output_and_score(story):
    events = story[1].events
    spans = {event.name: event.id for event in events if event.event == "span_begin" and event.type == "search"}
    assert list(spans)[:3] == ["Node 1: draft", "Node 2: draft", "Node 3: debug node 2"]
    (report,) = (each.data for each in events if each.event == "info" and each.span_id == spans["Node 1: draft"])
    for part in (f"Rank by {FAIR}", "import csv", "Validation score: 0.8\n", "**Validation score 0.8.**"):
        assert part in report


def test_the_catalog_says_that_lower_is_better_and_a_relative_path_will_do(tmp_path):
    def constant(value, score):
        code = f"text = open('input/sample_submission.csv').read().replace('150.0', '{value}')\n"
        return proposal(code + "open('submission/submission.csv', 'w').write(text)", score)

    model = scripted_model(searching(constant(0, 170), constant(140, 77), constant(300, 160)))
    record, _ = solve(aide(steps=3, data_preview=False), model, tmp_path, {"competitions": "practice-diabetes"})
    assert record.submission == record.search[1].submission
    assert record.report["score"] < 90


def test_malformed_replies_and_reviews_do_not_end_the_search(tmp_path):
    cut_off = Reply("A plan.\n```python\nprint('never fini", cut_off=True)
    script = searching("", "I cannot help.", cut_off, cut_off, scoring(STRONG, 0.9), scoring(WEAK, None), review="{{{")
    record, sample = solve(aide(steps=3, data_preview=False), scripted_model(script), tmp_path)
    assert [(node.buggy, node.validation_score) for node in record.search] == [(True, None), (False, 0.9), (True, None)]
    assert record.report["score"] > 0.9
    assert any("was cut off" in event.input[-1].text for event in sample.events if event.event == "model")


def test_the_feedback_role_reviews_and_can_overrule_a_score(tmp_path):
    def review(request):
        return json.dumps({"bug": True, "findings": "A leak.", "score": 1}) if WEAK in request.text else "bug: no"

    coder = scripted_model(searching(scoring(FAIR, 0.8), scoring(WEAK, 1.0), review=Failure()), "coder")
    roles = {"feedback": scripted_model(review, "reviewer")}
    record, sample = solve(aide(steps=2, data_preview=False), coder, tmp_path, model_roles=roles)
    assert [node.buggy for node in record.search] == [False, True]
    assert record.submission == record.search[0].submission
    assert set(sample.model_usage) == {"mockllm/coder", "mockllm/reviewer"}


def test_a_script_that_times_out_takes_its_children_with_it(tmp_path):
    marker = f"sleep 600.{os.getpid()}"
    hanging = proposal(f"import subprocess\nsubprocess.Popen({marker.split()}, start_new_session=True).wait()")
    seen = []

    def next_script(request):
        seen.extend(each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == marker.split())
        return proposal("pass")

    solver = aide(steps=2, drafts=1, timeout=1, data_preview=False)
    record, sample = solve(solver, scripted_model(searching(hanging, next_script)), tmp_path)
    assert not seen
    assert "stopped at its time limit" in prompts(sample)[1]
    assert record.status == "no_submission"


def test_a_limit_in_the_middle_of_a_worse_node_leaves_the_best_file(tmp_path):
    script = searching(scoring(STRONG, 0.9), scoring(WEAK, 0.5))
    record, sample = solve(aide(data_preview=False), scripted_model(script), tmp_path, token_limit=400)
    assert (record.ended_by, record.spent.steps, len(record.search)) == ("tokens", 1, 2)
    assert record.report["score"] > 0.9
    assert "Handed in node 1" in sample.output.completion


def test_a_file_that_was_never_reviewed_is_better_than_none(tmp_path):
    model = scripted_model(searching(scoring(STRONG, 0.9)))
    record, _ = solve(aide(data_preview=False), model, tmp_path, token_limit=200)
    assert (record.status, record.spent.steps) == ("graded", 0)


@pytest.mark.parametrize(
    ("model", "api", "refusals"),
    [
        ("openai/o1-preview", "responses", []),
        ("anthropic/claude-3-5-sonnet-20240620", "messages", []),
        ("openai/gpt-4o", "chat", ["temperature"] * 2),  # The writer and the reviewer each learn it once.
    ],
)
def test_it_needs_no_tools_no_system_message_and_no_temperature(model, api, refusals, tmp_path):
    script = searching(scoring(FAIR, 0.8), scoring(STRONG, 0.9))
    with ModelServer(script, refuse={"tools", "system", "temperature"}) as server:
        record, _ = solve(aide(steps=2, data_preview=False), log_dir=tmp_path, **server.settings(model))
    assert record.report["score"] > 0.9
    assert [request.api for request in server.requests] == [api] * 4
    assert server.refused == refusals


@pytest.mark.parametrize(("flags", "sent"), [({}, 0.5), ({"temperature": 0.1}, 0.1)])
def test_the_temperature_is_the_papers_unless_the_user_gives_one(flags, sent, tmp_path):
    with ModelServer(searching(proposal("pass"))) as server:
        solve(aide(steps=1, data_preview=False), log_dir=tmp_path, **server.settings("openai/gpt-4o"), **flags)
    assert [request.body["temperature"] for request in server.requests] == [sent, sent]


def test_a_prompt_too_long_for_the_model_is_shortened(tmp_path):
    def answer(request):
        if len(request.text) > 9_000:
            return Failure(400, "This model's maximum context length is exceeded.", "context_length_exceeded")
        chatter = "for i in range(9999): print(i)\n"
        return fair_review(request) if is_review(request) else proposal(predicting(STRONG, request) + chatter, 0.9)

    with ModelServer(answer) as server:
        record, _ = solve(aide(steps=1, data_preview=False), log_dir=tmp_path, **server.settings("openai/gpt-4o"))
    assert len(server.requests) > 2
    assert (record.search[0].validation_score, record.spent.tokens) == (0.9, 240)


@pytest.mark.parametrize(
    "argument",
    [{"steps": 0}, {"steps": "many"}, {"drafts": 1.5}, {"debug_probability": 2}, {"timeout": "9h"}, {"timeout": 0}],
)
def test_a_bad_argument_is_refused_by_name(argument):
    with pytest.raises(INSPECT_REFUSAL, match=f"-S {next(iter(argument))} must be"):
        aide(**argument)
