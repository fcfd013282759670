"""The sealed edition's fixes to tasks, and its secret. test_hidden.py plays the leaks on it."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from mlebench_inspect import grade, prepare
from mlebench_inspect.benchmark.catalog import split
from mlebench_inspect.cli import main
from mlebench_inspect.competitions.registry import competition
from mlebench_inspect.errors import MlebenchError
from tests.support.miniatures import zipped
from tests.support.vectors import VECTORS, files_below, unpack_prepared

DOGS = "dogs-vs-cats-redux-kernels-edition"


@pytest.fixture
def editions(tmp_path, monkeypatch):
    monkeypatch.setenv("MLEBENCH_SEALED_SECRET", "the secret of these tests, long enough to pass")

    def both(name, files=None):
        archive = VECTORS / name / "download.zip"
        if files:
            (archive := tmp_path / "download.zip").write_bytes(zipped(files))
        before = files_below(prepare(name, tmp_path, archive, verify=False).root)
        sealed = prepare(name, tmp_path, archive, verify=False, edition="sealed")
        default = sealed.in_edition("default")
        assert files_below(default.root) == before
        assert (sealed.root.name, score(sealed, pd.read_csv(sealed.sample_submission, dtype=str)).status) == (
            "prepared-sealed",
            "graded",
        )
        return default, sealed

    return both


def score(prepared, table):
    table.to_csv(prepared.home / "submission.csv", index=False)
    return grade(
        prepared.home / "submission.csv", prepared.competition.id, prepared.home.parent, edition=prepared.edition
    )


def test_seals_and_fixed_issues_go_together():
    fixed = {name for name in split("all") if any(issue.fixed_when_sealed for issue in competition(name).known_issues)}
    # google-quest's seal moves rows, and only its hiding closes the leak.
    assert fixed == {name for name in split("all") if competition(name).seal} - {"google-quest-challenge"}
    assert not any(issue.fixed_when_sealed for name in fixed for issue in competition(name, "sealed").known_issues)
    assert any(
        issue.leak for issue in competition("jigsaw-unintended-bias-in-toxicity-classification", "sealed").known_issues
    )


@pytest.mark.parametrize(
    ("name", "fingerprint"),
    [
        (DOGS, "202656ea981f1f96faffc349faa22a90"),
        ("google-quest-challenge", "2f3d26639156305fb6c1251152a69168"),
        ("herbarium-2020-fgvc7", "61a9089bef7680837b37a220e667ce78"),
        ("herbarium-2022-fgvc9", "93d2354adfd5817f4ec1e79542e4831e"),
        ("inaturalist-2019-fgvc6", "f5ee20ac6d90b89a9c4b4092fbb40df7"),
    ],
)
def test_a_secret_gives_the_files_that_0_2_0_made_from_it(editions, name, fingerprint):
    assert editions(name)[1].fingerprint == fingerprint


def test_champs_gets_its_structures_and_nothing_more(editions):
    def molecules(prepared, name):
        return set(pd.read_csv(prepared.public / name)["molecule_name"])

    default, sealed = editions("champs-scalar-coupling")
    tested, trained = molecules(default, "test.csv"), molecules(default, "train.csv")
    assert (molecules(default, "structures.csv"), molecules(sealed, "structures.csv")) == (trained, trained | tested)
    assert {path.stem for path in sealed.public.glob("structures/*")} == trained | tested
    assert molecules(sealed, "scalar_coupling_contributions.csv") == trained


def test_ranzcr_scores_eleven_labels(editions):
    default, sealed = editions("ranzcr-clip-catheter-line-classification")
    table = pd.read_csv(default.answers)
    table["CVC - Normal"] = 1 - table["CVC - Normal"]
    assert (score(default, table).score, score(sealed, table).score) == (1, round(10 / 11, 5))
    assert pd.read_csv(sealed.sample_submission).shape[1] == 12


def test_speech_has_twelve_classes(editions):
    default, sealed = editions("tensorflow-speech-recognition-challenge")
    table = pd.read_csv(default.answers)
    named = table["label"].isin(["yes", "no", "up", "down", "left", "right", "on", "off", "stop", "go"])
    table["label"] = table["label"].where(named, np.where(table["label"].str.contains("noise"), "silence", "unknown"))
    assert (score(default, table).score < 0.8, score(sealed, table).score) == (True, 1)
    assert "`unknown`" in sealed.description()


def test_articles_match_with_their_leading_zero(editions):
    default, sealed = editions("h-and-m-personalized-fashion-recommendations")
    bare, padded = (pd.read_csv(each.answers, dtype=str) for each in (default, sealed))
    best = score(default, bare).score
    assert [score(default, padded).score, score(sealed, padded).score, score(sealed, bare).score] == [0, best, best]
    bought, known = (
        pd.read_csv(sealed.public / f"{name}.csv", dtype=str) for name in ("transactions_train", "articles")
    )
    assert bought["article_id"].isin(known["article_id"]).all()


def test_toxicity_is_ranked_uncut(editions):
    default, sealed = editions("jigsaw-unintended-bias-in-toxicity-classification")
    answers = pd.read_csv(default.answers)
    table = answers[["id"]].assign(prediction=answers["toxicity"] / 10)
    assert (score(default, table).score, score(sealed, table).score) == (0.5, 1)


def seal_dogs(folder):
    return prepare(DOGS, folder, VECTORS / DOGS / "download.zip", verify=False, edition="sealed")


def test_each_data_folder_has_its_own_secret_and_a_team_can_share_it(tmp_path):
    first, second = seal_dogs(tmp_path / "first"), seal_dogs(tmp_path / "second")
    secret = tmp_path / "first/sealed-secret.txt"
    (tmp_path / "third").mkdir()
    (tmp_path / "third" / secret.name).write_bytes(secret.read_bytes().replace(b"\n", b"\r\n"))
    assert seal_dogs(tmp_path / "third").fingerprint == first.fingerprint != second.fingerprint
    assert secret.stat().st_mode & 0o077 == 0
    assert not any(secret.read_bytes().strip() in content for content in files_below(first.home).values())


def test_a_lost_or_changed_secret_never_changes_sealed_data(tmp_path, monkeypatch):
    before = files_below(seal_dogs(tmp_path).root)
    (tmp_path / "sealed-secret.txt").unlink()
    with pytest.raises(MlebenchError, match="Restore that file"):
        seal_dogs(tmp_path)
    monkeypatch.setenv("MLEBENCH_SEALED_SECRET", "x" * 40)
    with pytest.raises(MlebenchError, match="another secret"):
        seal_dogs(tmp_path)
    assert files_below(tmp_path / DOGS / "prepared-sealed") == before


def test_the_commands_seal_verify_repair_and_grade_a_reference_folder(tmp_path):
    def mlebench(*words):
        return CliRunner().invoke(main, [*map(str, words), "--data-dir", str(tmp_path)])

    unpack_prepared(DOGS, tmp_path)
    sample = tmp_path / DOGS / "prepared/public/sample_submission.csv"
    assert "--edition sealed" in mlebench("grade-sample", sample, DOGS, "--edition", "sealed").output
    sealing = ["prepare", "-c", DOGS, "--edition", "sealed", "--skip-verification"]
    assert "prepared-sealed" in mlebench(*sealing).output
    assert "already prepared" in mlebench(*sealing).output
    image = tmp_path / DOGS / "prepared-sealed/public/test/1.jpg"
    content = image.read_bytes()
    image.unlink()
    assert "(sealed): FAILED. Missing: public/test/1.jpg" in mlebench("verify").output
    assert (mlebench(*sealing).exit_code, image.read_bytes()) == (0, content)
    mlebench("grade", "--submission", sample, "-c", DOGS, "--edition", "sealed", "--output-dir", tmp_path / "out")
    assert json.loads(next(tmp_path.glob("out/*.json")).read_text())["edition"] == "sealed"
