"""Where the sealed edition has Kaggle's metric: what that changes, and what it must leave alone."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from mlebench_inspect import grade, prepare
from mlebench_inspect.attempts import grading_pool
from mlebench_inspect.benchmark.catalog import split
from mlebench_inspect.benchmark.prepared import locate
from mlebench_inspect.cli import main
from mlebench_inspect.competitions.registry import competition
from mlebench_inspect.reports import attempts_df
from mlebench_inspect.scorers.regrade import regrade
from tests.support.attempts import evaluate, records, submit
from tests.support.miniatures import declare
from tests.support.vectors import VECTORS, files_below, unpack_submissions

LYFT, QUESTIONS = "3d-object-detection-for-autonomous-vehicles", "tensorflow2-question-answering"
CHAMPS, FACEBOOK = "champs-scalar-coupling", "facebook-recruiting-iii-keyword-extraction"
IMET, PLANTS, SALT = "imet-2020-fgvc7", "plant-pathology-2021-fgvc8", "tgs-salt-identification-challenge"
SPINE, COVID = "rsna-2022-cervical-spine-fracture-detection", "siim-covid19-detection"
X_RAYS, UW_MADISON = "vinbigdata-chest-xray-abnormalities-detection", "uw-madison-gi-tract-image-segmentation"
CHANGED = [LYFT, QUESTIONS, CHAMPS, FACEBOOK, IMET, PLANTS, SALT, SPINE, COVID, X_RAYS]


def seal(name, folder):
    return prepare(name, folder, VECTORS / name / "download.zip", verify=False, edition="sealed")


@pytest.fixture(scope="module")
def scores(tmp_path_factory):
    """The scores of one of a miniature's submissions, in the default and in the sealed edition."""
    folder = tmp_path_factory.mktemp("editions")
    cases = {name: unpack_submissions(name, seal(name, folder).home / "cases") for name in CHANGED}

    def both(name, case):
        path = cases[name][case][0]
        return tuple(grade(path, name, folder, edition=edition).score for edition in ("default", "sealed"))

    both.folder = folder
    return both


def test_only_what_the_sources_leave_open_is_still_flagged():
    sealed = [competition(name, "sealed") for name in split("all")]
    assert {each.id for each in sealed if each.version > 1} == set(CHANGED)
    flagged = {each.id for each in sealed if any(issue.kind == "metric differs" for issue in each.known_issues)}
    assert flagged == {LYFT, IMET, UW_MADISON}


def test_public_labels_have_a_source_and_are_not_fixed_by_sealing():
    issues = [(name, issue) for name in split("all") for issue in competition(name).known_issues]
    public = {name: issue for name, issue in issues if issue.kind == "public labels"}
    assert "Stanford Dogs" in public["dog-breed-identification"].text
    assert all(issue.source.startswith("http") and not issue.fixed_when_sealed for issue in public.values())


@pytest.mark.parametrize("name", CHANGED)
def test_the_answers_score_best_and_the_order_of_rows_does_not_count(scores, name):
    assert scores(name, "perfect")[1] == {CHAMPS: -20.72327, SPINE: 0}.get(name, 1)
    assert scores(name, "rows-shuffled")[1] == scores(name, "good")[1]


@pytest.mark.parametrize(
    ("name", "padded", "plain"),
    [
        (LYFT, "low-confidence-misses-added", "perfect"),
        (FACEBOOK, "unknown-tags-added", "good"),
        (IMET, "labels-absent-from-answers", "perfect"),
        (PLANTS, "unknown-labels-added", "good"),
    ],
)
def test_wrong_guesses_are_free_only_in_the_default_edition(scores, name, padded, plain):
    (default, sealed), (plain_default, plain_sealed) = scores(name, padded), scores(name, plain)
    assert default == plain_default
    assert sealed < plain_sealed - 0.1


@pytest.mark.parametrize(
    ("name", "case", "default"), [(QUESTIONS, "sample", 0.52381), (COVID, "blank-predictions", 0.18519)]
)
def test_a_blank_file_earns_something_only_in_the_default_edition(scores, name, case, default):
    assert scores(name, case) == (default, 0)


def test_an_empty_mask_earns_only_the_images_without_salt_when_sealed(scores):
    saltless = pd.read_csv(locate(SALT, scores.folder).answers)["rle_mask"].isna().mean()
    default, sealed = scores(SALT, "all-empty")
    assert default > sealed == pytest.approx(saltless)


def test_boxes_that_do_not_touch_match_only_in_the_default_edition(scores):
    default, sealed = scores(X_RAYS, "disjoint-but-matching")
    classes = pd.read_csv(locate(X_RAYS, scores.folder).answers)["class_id"].nunique()
    assert (default > 0.5, sealed) == (True, round(1 / classes, 5))  # Only "no finding" is still right.


def test_errors_below_the_floor_beat_a_perfect_file_only_in_the_default_edition(scores):
    (default, sealed), (_, best) = scores(CHAMPS, "tiny-errors"), scores(CHAMPS, "perfect")
    assert default < sealed == best


def test_a_missed_fracture_costs_more_when_the_rows_are_pooled(scores):
    answers = pd.read_csv(locate(SPINE, scores.folder).answers)
    weights = (1 + 6 * (answers["prediction_type"] == "patient_overall")) * (1 + answers["fractured"])
    default, sealed = scores(SPINE, "all-zero")
    assert default < sealed == pytest.approx(34.53878 * weights[answers["fractured"] == 1].sum() / weights.sum())


def sealed_at_version_1(name, folder):
    with pytest.MonkeyPatch.context() as patch:
        declare(patch, name, seal=competition(name).seal.earlier[0])
        return seal(name, folder)


@pytest.mark.parametrize("name", [CHAMPS, QUESTIONS, SPINE])
def test_a_folder_that_was_sealed_at_version_1_is_kept_and_needs_no_download(tmp_path, name):
    old = sealed_at_version_1(name, tmp_path)
    before, record = files_below(old.root), (old.root / "seal.json").stat()
    new = prepare(name, tmp_path, verify=False, edition="sealed")
    after = files_below(new.root)
    assert (old.competition.version, new.competition.version, new.fingerprint) == (1, 2, old.fingerprint)
    assert (new.root / "seal.json").stat().st_ino == record.st_ino
    assert after.pop("public/description.md").decode() == seal(name, tmp_path / "afresh").description()
    assert after == {path: content for path, content in before.items() if path != "public/description.md"}


def test_an_agent_is_told_the_new_metric_even_before_the_old_folder_is_updated(tmp_path, caplog):
    assert "scored by accuracy" in sealed_at_version_1(QUESTIONS, tmp_path).description()
    prepared = locate(QUESTIONS, tmp_path, "sealed")
    assert "scored by micro F1" in prepared.description()
    assert "--edition sealed" in caplog.records[-1].getMessage()
    assert "scored by accuracy" in prepared.at_version(1).description()


def test_a_description_that_the_user_wrote_is_kept(tmp_path):
    (sealed_at_version_1(QUESTIONS, tmp_path).public / "description.md").write_text("Mine.")
    assert prepare(QUESTIONS, tmp_path, verify=False, edition="sealed").description() == "Mine."


def test_grading_reports_of_the_two_versions_are_two_runs(tmp_path):
    sample = seal(QUESTIONS, tmp_path).sample_submission
    options = ["-c", QUESTIONS, "--edition", "sealed", "--data-dir", tmp_path, "--output-dir", tmp_path / "reports"]
    command = ["grade", "--submission", *map(str, [sample, *options])]
    with pytest.MonkeyPatch.context() as patch:
        declare(patch, QUESTIONS, seal=None)
        CliRunner().invoke(main, command)
    CliRunner().invoke(main, command)
    runs = attempts_df(tmp_path / "reports").groupby("run")["score"].agg(list)
    assert sorted(runs) == [[0], [0.52381]]


def test_an_attempt_keeps_its_version_when_it_is_resumed_and_regraded_after_an_upgrade(tmp_path, monkeypatch):
    blank, told = sealed_at_version_1(QUESTIONS, tmp_path).sample_submission.read_text(), []
    task = {"name": "medium", "competitions": QUESTIONS, "edition": "sealed", "data_dir": str(tmp_path), "gpus": 0}

    async def act(attempt, state):
        told.append("micro F1" in attempt.instructions)
        await submit(attempt, blank)
        if len(told) == 1:
            monkeypatch.undo()
            raise RuntimeError("the machine failed")

    declare(monkeypatch, QUESTIONS, seal=None)
    log = evaluate(act, tmp_path / "logs", task, epochs=2, max_samples=1, retry_on_error=1)
    results = [(each.resumptions, each.conditions.competition_version, each.report["score"]) for each in records(log)]
    assert (sorted(results), sorted(told)) == ([(0, 2, 0), (1, 1, 0.52381)], [False, False, True])
    assert attempts_df(tmp_path / "logs")["run"].nunique() == 2

    monkeypatch.setattr(grading_pool, "IN_PROCESS_BYTES", 0)
    assert [(each.score, each.problem) for each in regrade(Path(log.location))] == [(None, None)] * 2

    declare(monkeypatch, QUESTIONS, seal=replace(competition(QUESTIONS).seal, earlier=()))
    old, new = sorted(regrade(Path(log.location)), key=lambda each: each.after.conditions.competition_version)
    assert "ran under version 1" in old.problem
    assert (old.after.report["score"], new.problem) == (0.52381, None)
