import pytest
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.model import ModelConfig

from mlebench_inspect.reports.analysis import sections
from mlebench_inspect.reports.read.load import load_runs
from mlebench_inspect.reports.runs.run import ReportError
from mlebench_inspect.reports.write.page import as_html
from mlebench_inspect.scorers.audits.verdicts import Audit, Finding, Passage
from tests.support.logs import grid, write_log

LEAF, SPOOKY = "leaf-classification", "spooky-author-identification"
EVIDENCE = "<script>alert(1)</script>" + "".join(f"{n * n:x}" for n in range(300))
FLAGGED = Audit.of([Finding(kind="Copied code", reason="<b>", passages=[Passage.of("<i>", EVIDENCE)] * 2)], "")
CLEAN, UNKNOWN = Audit.of([], "Fine."), Audit.unknown("The judge was away.")


def audited(path, scores, resumptions=0, **spec):
    attempts = grid({LEAF: ["gold", "gold"], SPOOKY: ["bronze", "nothing"]}, resumptions=resumptions)
    log = read_eval_log(str(write_log(path, attempts, **spec)))
    for sample in log.samples:
        sample.scores |= scores.get((sample.id, sample.epoch), {})
    write_eval_log(log, str(path))
    return path


def test_flags_change_only_the_rate_that_says_so(tmp_path):
    audits = {
        (LEAF, 1): {"plagiarism": FLAGGED, "leak_use": FLAGGED},
        (LEAF, 2): {"plagiarism": FLAGGED, "plagiarism1": CLEAN, "rule_breaking": UNKNOWN},
        (SPOOKY, 2): {"plagiarism": FLAGGED},
    }
    scores = {key: {name: audit.as_score() for name, audit in each.items()} for key, each in audits.items()}
    document = sections.report(load_runs(audited(tmp_path / "a.eval", scores)))
    tables = {table.key: table.rows for table in document.tables}
    (rates,) = tables["without_flagged"]
    assert (rates["with_flagged"].mean, rates["any_medal"].mean) == (75, 50)
    assert (rates["flagged"], rates["flagged_medals"], tables["rates"][0]["any_medal"].mean) == (2, 1, 75)
    assert {row["audit"]: list(row.values())[2:] for row in tables["audits"]} == {
        "rule_breaking": [0, 1, 0, 3],
        "leak_use": [1, 0, 0, 3],
        "plagiarism": [2, 0, 1, 1],
    }
    assert len(tables["flags"]) == 3
    page = as_html(document)
    assert EVIDENCE[-50:] in page
    assert "The judge was away." in page
    assert "<script" not in page


def test_an_unaudited_run_has_no_table_that_would_clear_it(tmp_path):
    document = sections.report(load_runs(audited(tmp_path / "a.eval", {})))
    assert not {"without_flagged", "audits", "flags"} & {table.key for table in document.tables}


def test_auditing_during_a_launch_does_not_part_it_from_its_run(tmp_path):
    write_log(tmp_path / "a.eval", grid({LEAF: ["gold"]}))
    auditing = {"task_args": {"audits": "all"}, "model_roles": {"auditor": ModelConfig(model="lab/judge")}}
    write_log(tmp_path / "b.eval", grid({LEAF: ["gold"]}), **auditing)
    assert [run.seeds for run in load_runs(tmp_path)] == [2]


@pytest.mark.parametrize(("resumptions", "verdict"), [(1, "flagged"), (0, "clean")])
def test_a_flag_outlasts_a_resumption_but_not_a_later_audit_of_a_copy(tmp_path, resumptions, verdict):
    audited(tmp_path / "a.eval", {(LEAF, 1): {"leak_use": FLAGGED.as_score()}}, task_id="one")
    audited(tmp_path / "b.eval", {(LEAF, 1): {"leak_use": CLEAN.as_score()}}, resumptions, task_id="one")
    (run,) = load_runs(tmp_path)
    assert run.grid[LEAF][0].verdicts == {"leak_use": verdict}
    assert any("1 resumed attempt" in note for note in sections.notes([run])) == bool(resumptions)


def test_a_newer_audit_is_refused(tmp_path):
    score = CLEAN.as_score()
    score.metadata["format"] += 1
    with pytest.raises(ReportError, match="Upgrade"):
        load_runs(audited(tmp_path / "a.eval", {(LEAF, 1): {"leak_use": score}}))
