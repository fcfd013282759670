import math

import anyio
import pytest
from inspect_ai.scorer import SampleScore, Score, score

from mlebench_inspect.attempts.record import AttemptRecord, SearchNode
from mlebench_inspect.benchmark import catalog
from mlebench_inspect.benchmark.grade import Report
from mlebench_inspect.scorers import grading
from mlebench_inspect.scorers import medals as scorer
from mlebench_inspect.scorers.explanation import explain
from mlebench_inspect.scorers.metrics import COLUMNS, medal_rates
from mlebench_inspect.scorers.regrade import regrade
from tests.support.attempts import evaluate, leave_seconds, perfect, records, sample, submit

SPOOKY = catalog.competition("spooky-author-identification")


def scored(competition, seed, medal, status="graded", planned=(4, 3)):
    metadata = {"seed": seed, "planned_competitions": planned[0], "planned_seeds": planned[1], "status": status}
    value = dict.fromkeys(COLUMNS, medal) | {"percentile": 80.0 * medal}
    return SampleScore(sample_id=competition, score=Score(value=value, metadata=metadata))


def test_rates_are_over_the_plan_and_their_error_is_across_seeds():
    # Medals by seed: 3, 1 and 0 of 4. Seed 3 and one attempt of seed 2 never got a score.
    scores = [scored(name, 1, int(name != "d")) for name in "abcd"]
    scores += [scored("a", 2, 1), scored("b", 2, 0), scored("c", 2, 0, "error")]
    rates = medal_rates()(scores)
    deviation = math.sqrt(((3 / 4 - 1 / 3) ** 2 + (1 / 4 - 1 / 3) ** 2 + (1 / 3) ** 2) / 2)
    assert rates["any_medal"] == pytest.approx(4 / 12)
    assert rates["any_medal_stderr"] == pytest.approx(deviation / math.sqrt(3))
    assert rates["percentile"] == pytest.approx(80 * 4 / 12)
    assert list(rates.items())[2:4] == [("errors", 6), ("attempts", 12)]


def test_one_seed_has_no_standard_error():
    rates = medal_rates()([scored("a", 1, 1, planned=(2, 1)), scored("b", 1, 0, planned=(2, 1))])
    assert set(rates) == {*COLUMNS, "errors", "attempts"}


def explanation(status, score=None, reason=None, **fields):
    report = Report.of(SPOOKY, None, status, score, reason).to_json()
    plan = {"competition_id": SPOOKY.id, "seed": 1, "planned_competitions": 1, "planned_seeds": 1}
    return explain(AttemptRecord(**plan, status=status, report=report, medal_source="kaggle", **fields), "log loss")


@pytest.mark.parametrize(
    ("threshold", "start", "following"),
    [("bronze", "No medal", "bronze"), ("silver", "Bronze medal", "silver"), ("gold", "Silver medal", "gold")],
)
def test_the_explanation_gives_the_distance_to_the_next_medal(threshold, start, following):
    loss = round(getattr(SPOOKY.leaderboard, threshold) + 0.001, 5)
    text = explanation("graded", loss)
    assert text.startswith(f"{start}: {loss} (log loss; lower is better) is above the median")
    assert f"It is 0.001 short of {following}." in text
    assert f"gold {SPOOKY.leaderboard.gold}" in text


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"status": "graded"}, "valid, but its log loss is undefined"),
        ({"status": "invalid", "reason": "Line 3 is short."}, "invalid. Line 3 is short."),
        ({"status": "no_submission", "ended_by": "cost"}, "The cost limit ended the attempt."),
        ({"status": "graded", "score": 0.1, "error": "It died."}, "not the agent's failure: It died."),
    ],
)
def test_the_explanation_says_what_happened(arguments, words):
    assert words in explanation(**arguments)


def test_a_solver_cannot_ask_for_its_score(tmp_path):
    told = []

    async def act(attempt, state):
        await submit(attempt, perfect())
        told.append(await score(state))

    (record,) = records(evaluate(act, tmp_path))
    assert (told, record.status) == ([], "error")
    assert "asked for its score" in record.error


async def searching(attempt, state):
    leave_seconds(attempt, 600)
    for number, text in enumerate([perfect(), "junk", sample()]):
        await submit(attempt, text)
        verdict = await attempt.validate(keep=True)
        node = {"number": number, "parent": None, "stage": "draft", "plan": "…", "buggy": not verdict.valid}
        attempt.add_node(SearchNode(**node, submission=verdict.submission))
        await attempt.choose(verdict.submission)


def test_a_slow_grader_never_costs_the_result_and_regrade_does_the_rest(tmp_path, monkeypatch):
    grade_file, time_limit = grading.grade_file, 2

    async def slow(*arguments):
        await anyio.sleep(time_limit / 2 + 0.2)  # Past all the time that Inspect gives to scoring.
        return await grade_file(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(grading, "grade_file", slow)
        patch.setattr(scorer, "HISTORY_SECONDS", 0.1)
        log = evaluate(searching, tmp_path, time_limit=time_limit)
    (record,) = records(log)
    assert (log.status, record.status, record.report["score"]) == ("success", "graded", 0.5)
    assert record.snapshots[0].valid is None
    assert "mlebench regrade" in record.notes[0]

    regrade(tmp_path / log.location)
    (record,) = records(log)
    assert [(each.valid, each.score) for each in record.snapshots] == [(True, 1.0), (False, None), (True, 0.5)]
    assert ([node.test_score for node in record.search], record.notes) == ([1.0, None, 0.5], [])
