"""A submission that is graded again is no further seed, and a further seed is not taken for one."""

import json
import os
from pathlib import Path

import pytest

from mlebench_inspect import prepare
from mlebench_inspect.reports import IncompleteRunError, attempts_df, report_dfs
from tests.support.attempts import COMPETITION, perfect, sample
from tests.support.logs import attempt, write_log
from tests.support.miniatures import mlebench

OTHER = "practice-diabetes"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in (COMPETITION, OTHER):
        prepare(name)
    for name, text in {"a.csv": sample(), "a2.csv": sample(), "b.csv": sample(OTHER)}.items():
        Path(name).write_text(text)
    return tmp_path


def grade(*lines, as_reference=False):
    """Grade a list of competitions and paths. The reference's reports do not identify their files."""
    Path("list.jsonl").write_text("\n".join(json.dumps({"competition_id": c, "submission_path": p}) for c, p in lines))
    mlebench("grade", "--submission", "list.jsonl", "--output-dir", "new")
    (made,) = Path("new").iterdir()
    report = json.loads(made.read_text())
    made.unlink()
    if as_reference:
        del report["graded_files"]
    Path("reports").mkdir(exist_ok=True)
    Path(f"reports/{len(list(Path('reports').iterdir()))}_grading_report.json").write_text(json.dumps(report))


def scores(**options):
    frame = attempts_df("reports", **options)
    return frame[frame.competition_id == COMPETITION].score.tolist()


@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize("second", [False, True])
@pytest.mark.parametrize("other", ["b.csv", "absent.csv", None])
def test_one_list_graded_twice_is_one_seed(first, second, other):
    for as_reference in (first, second):
        grade((COMPETITION, "a.csv"), (OTHER, other), as_reference=as_reference)
    assert len(attempts_df("reports")) == 2
    assert "grades 2 submissions again" in " ".join(report_dfs("reports")["notes"].note)


def test_another_spelling_of_the_path_or_a_newer_time_changes_nothing(folder):
    grade((COMPETITION, "a.csv"))
    os.utime("a.csv", (1, 1))
    grade((COMPETITION, str(folder / "new/../a.csv")))
    assert scores() == [0.5]


def test_a_list_that_names_a_file_twice():
    grade((COMPETITION, "a.csv"), (COMPETITION, "./a.csv"), (COMPETITION, "a2.csv"))
    assert scores() == [0.5, 0.5]


@pytest.mark.parametrize("as_reference", [False, True])
def test_a_list_that_has_grown_adds_only_its_new_seed(as_reference):
    first = (COMPETITION, "a.csv"), (OTHER, None)
    grade(*first, as_reference=as_reference)
    grade(*first, (COMPETITION, "a2.csv"), (OTHER, None), as_reference=as_reference)
    assert len(attempts_df("reports")) == 4


@pytest.mark.parametrize("as_reference", [False, True])
def test_seeds_that_are_written_to_the_same_paths_in_turn_all_count(as_reference):
    for number, text in enumerate((sample(), perfect()), 1):
        Path("a.csv").write_text(text)
        os.utime("b.csv", (number, number))  # This agent hands in the same file each time.
        grade((COMPETITION, "a.csv"), (OTHER, "b.csv"), as_reference=as_reference)
    assert (scores(), len(attempts_df("reports"))) == ([0.5, 1], 4)


def test_one_new_file_does_not_make_a_whole_seed():
    for text in (sample(), perfect()):
        Path("a.csv").write_text(text)
        grade((COMPETITION, "a.csv"), (OTHER, "b.csv"))
    with pytest.raises(IncompleteRunError, match="grades 1 submission again"):
        attempts_df("reports")


def test_a_file_that_could_not_be_graded_gets_the_later_result():
    grade((COMPETITION, "a.csv"))
    path = Path("reports/0_grading_report.json")
    report = json.loads(path.read_text())
    report["competition_reports"][0] |= {"status": "error", "score": None, "valid_submission": False}
    path.write_text(json.dumps(report))
    grade((COMPETITION, "a.csv"))
    assert scores() == [0.5]


def test_one_launch_exported_twice_is_one_seed_and_two_launches_are_two():
    for name in ("first", "second"):
        write_log(Path(name, "log.eval"), [attempt(COMPETITION, 1, 0.5)])
    for number, name in enumerate(("first", "first", "second")):
        assert mlebench("export", name, "--no-submissions", "--out", f"reports/{number}").exit_code == 0
    assert scores() == [0.5, 0.5]
