from random import Random

import pytest

from mlebench_inspect.solvers.aide.journal import Journal, Node
from mlebench_inspect.solvers.aide.policy import Policy
from mlebench_inspect.solvers.aide.prompts import Prompts


def grow(journal, policy, scores, text="x"):
    """One node for each score, where `None` is a failure. Yields each choice before it is recorded."""
    for score in scores:
        number = len(journal) + 1
        stage, parent = policy.choose(journal, Random(number))
        yield stage, parent
        words = dict.fromkeys(("plan", "code", "output", "findings"), f"<{number}> {text}")
        result = {"fault": "It failed."} if score is None else {"score": score, "submission": str(number)}
        journal.record(Node(number=number, stage=stage, parent=parent and parent.number, **words, **result))


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / "journal.jsonl", lower_is_better=False)


def choices(journal, policy, scores):
    return [(stage, parent and parent.number) for stage, parent in grow(journal, policy, scores)]


def test_a_branch_is_given_up_at_the_debug_depth(journal):
    assert choices(journal, Policy(1, 1, 2), [None] * 5) == [
        *(("draft", None), ("debug", 1), ("debug", 2)),
        *(("draft", None), ("debug", 4)),
    ]


def test_without_debugging_the_best_node_is_improved(journal):
    assert choices(journal, Policy(2, 0, 20), [0.5, None, 0.4, 0.6, 0.6, 0.1])[2:] == [
        *(("improve", 1), ("improve", 1), ("improve", 4), ("improve", 4))
    ]


def test_the_debug_probability_is_the_share_of_repairs(journal):
    choices(journal, Policy(2, 0, 20), [0.5, None])
    stages = [Policy(2, 0.3, 20).choose(journal, Random(seed))[0] for seed in range(1000)]
    assert 260 < stages.count("debug") < 340


def test_a_reply_without_a_script_is_neither_a_draft_nor_mended(journal):
    journal.record(Node(number=1, stage="draft", fault="No script."))
    assert choices(journal, Policy(1, 1, 20), [0.5, 0.6]) == [("draft", None), ("improve", 2)]


def test_the_journal_comes_back_from_its_file(journal, tmp_path):
    choices(journal, Policy(3, 1, 20), [0.5, None, 0.7])
    journal.record(journal[1].model_copy(update={"score": 0.6}))
    again = Journal(tmp_path / "journal.jsonl", lower_is_better=True)
    assert list(again) == list(journal)
    assert (journal.pick().number, again.pick().number) == (3, 1)


def test_over_500_steps_the_prompt_stays_bounded_and_remembers_the_best(journal):
    prompts = Prompts("task", "task", "data", "AUC", False, "/data", "/submission.csv", folds=5, timeout=60)
    random, lengths = Random(0), []
    scores = [0.99, 0.98, *(random.choice([None, random.random() * 0.9]) for _ in range(498))]
    for stage, parent in grow(journal, Policy(5, 1, 20), scores, text="word " * 300):
        prompt = prompts.proposal(stage, parent, journal, "")
        lengths.append(len(prompt))
        if stage == "improve":
            assert "scored 0.98" in prompt
    assert max(lengths) < 22_000
    assert max(lengths[400:]) < max(lengths[:100]) * 1.05
