"""Second draws and resumptions in reports."""

from mlebench_inspect.attempts.record import Draw
from mlebench_inspect.reports import report_dfs
from tests.support.logs import attempt, write_log

BIRDS, CACTUS = "mlsp-2013-birds", "aerial-cactus-identification"


def test_notes_give_each_earlier_draw_and_count_the_resumed_attempts(tmp_path):
    draws = [Draw(reason="A bad\nnode.", status="graded", score=0.5, medal="bronze"), Draw()]
    attempts = [attempt(BIRDS, 1, "gold", earlier_draws=draws, resumptions=2), attempt(CACTUS, 1, "gold")]
    notes = list(report_dfs(write_log(tmp_path / "a.eval", attempts))["notes"]["note"])
    assert notes[1:5] == [
        "The user set aside 1 attempt for a new draw. Only the last draw of each counts.",
        f"Set aside with the reason “A bad node.”: {BIRDS}, seed 1, draw 1 (score 0.5, bronze medal).",
        f"Set aside with no reason on record: {BIRDS}, seed 1, draw 2 (no result on record).",
        "1 attempt resumed after an interruption (2 resumptions in all), with the budget that was left.",
    ]
