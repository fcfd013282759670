"""Inspect is killed with SIGKILL in the middle of an attempt, and the attempt is taken up again."""

import pytest

from mlebench_inspect._inspect.restic import restic_path
from tests.support.interrupting import TOKENS_PER_CALL, killed_and_resumed
from tests.support.model_server import call
from tests.support.scripted_agents import FAIR, STRONG, WEAK, move, predicting, scoring, searching, working, writing

# After every second turn, so that there is a checkpoint and it is out of date. Resuming must work without restic too.
CHECKPOINTS = ["--checkpoint", "turn:2"] if restic_path().exists() else []


@pytest.mark.docker
def test_aide_loses_no_node_no_submission_and_no_spending(tmp_path):
    scripts = [(FAIR, 0.8), (WEAK, 0.5), (STRONG, 0.9), (WEAK, 0.6), (FAIR, 0.7)]
    script = searching(*(scoring(*each) for each in scripts))
    # The eighth call is the review of the fourth node, whose script has run.
    record, sample, requests = killed_and_resumed(tmp_path, script, 8, ["-T", "steps=5", *CHECKPOINTS])
    assert [(node.plan, node.validation_score) for node in record.search] == [(f"Rank by {f}.", s) for f, s in scripts]
    assert len(requests) == 10
    assert f"{100_000 - 8 * TOKENS_PER_CALL:,} tokens and 1 step left" in requests[8].text
    assert (record.submission, record.spent.steps) == (record.search[2].submission, 5)
    assert record.report["score"] > 0.9
    spans = [event.name for event in sample.events if event.event == "span_begin" and event.type == "search"]
    assert [name.partition(":")[0] for name in spans] == [f"Node {number}" for number in range(1, 6)]
    assert sum("interruption" in name for name in spans) == (2 if CHECKPOINTS else 4)


@pytest.mark.heavy
@pytest.mark.docker
def test_react_goes_on_with_its_conversation_and_its_files_in_an_eval_set(tmp_path):
    def script(request):
        return [
            call("submit", answer="Too early."),
            call("python", code=predicting(STRONG, request)),
            call("bash", command="echo 'print(6 * 7)' > latest.py"),
            call("bash", command="python3 latest.py; bash /home/validate_submission.sh"),
            call("submit", answer="Done."),
        ][sum(role == "tool" for role, _ in request.messages)]

    arguments = ["--solver", "mlebench_inspect/react", "-S", "steps=9", *CHECKPOINTS]
    record, _, requests = killed_and_resumed(tmp_path, script, 4, arguments, "eval-set")
    assert (len(requests), record.spent.steps) == (5, 5)
    assert [role for role, _ in requests[3].messages] == [role for role, _ in requests[2].messages] + [
        *("assistant", "tool", "user")
    ]
    assert f"{100_000 - 3 * TOKENS_PER_CALL:,} tokens and 6 steps left" in requests[3].messages[-1][1]
    assert requests[4].messages[-1][1].startswith("42\nSubmission is valid.")
    assert record.report["score"] > 0.9


def test_mlab_goes_on_with_its_log_without_checkpoints(tmp_path):
    def script(request):
        if "Step 2: run_script" in request.text:
            return move("finish")
        if "Step 1: write_file" in request.text:
            return move("run_script", path="train.sh")
        return move(
            "write_file", path="train.sh", content="cp ../data/sample_submission.csv ../submission/submission.csv\n"
        )

    arguments = ["--solver", "mlebench_inspect/mlab", "-T", "sandbox=local", "-T", "checkpoints=false"]
    record, _, requests = killed_and_resumed(tmp_path, script, 2, arguments)
    assert (len(requests), record.spent.steps, record.report["score"]) == (3, 3, 0.5)


@pytest.mark.docker
def test_engineer_goes_on_with_its_compacted_conversation_its_register_and_its_notes(tmp_path):
    script = working(
        writing(STRONG, "strong.csv"),
        call("register", path="strong.csv", score=None, note="Refit."),
        call("choose", number=1, reason="All the data."),
        call("bash", command="seq 9000; seq 9000"),
        call("bash", command="echo 'Fold 3 leaks.' > NOTES.md; echo written"),
        writing(FAIR, "fair.csv"),
        call("register", path="fair.csv", score=0.99, note="Later."),
        call("bash", command="cmp /home/scratch/entries/1.csv /submission/submission.csv && cat NOTES.md"),
    )
    arguments = ["--solver", "mlebench_inspect/engineer", "-S", "compaction=2500", "-S", "patience=1", *CHECKPOINTS]
    record, _, requests = killed_and_resumed(tmp_path, script, 7, arguments)
    before, after = requests[5].messages, requests[6].messages
    assert "So far: some work." in before[2][1]
    assert after[:3] == before
    assert after[4] == ("tool", "written")
    for words in ("restarted", "Entry 1, no score, from strong.csv: Refit.", "All the data.", "Fold 3 leaks."):
        assert words in after[5][1]
    assert requests[-1].messages[-1][1] == "Fold 3 leaks."
    assert [node.number for node in record.search] == [1, 2]
    assert (record.submission, record.spent.steps) == (record.search[0].submission, 9)
