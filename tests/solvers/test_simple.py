from types import SimpleNamespace

from mlebench_inspect import grade
from mlebench_inspect.benchmark.prepared import locate
from mlebench_inspect.solvers import baseline, dummy, scripts
from tests.support.scripted_agents import solve

NO_MODEL = "none/none"


def test_baseline_trains_on_tables(tmp_path):
    record, sample = solve(baseline(), NO_MODEL, tmp_path)
    assert record.report["score"] > 0.95
    assert sample.output.completion.startswith("Trained")
    assert record.snapshots[-1].code


def test_baseline_trains_on_images(tmp_path):
    record, _ = solve(baseline(), NO_MODEL, tmp_path, {"competitions": "practice-digits"})
    assert (record.report["score"] > 0.9, record.notes) == (True, [])


def test_baseline_says_so_when_it_hands_in_the_sample(tmp_path, monkeypatch):
    source = scripts.source("train_baseline.py").replace("MAX_IMAGE_SIDE = 128", "MAX_IMAGE_SIDE = 4")
    monkeypatch.setattr("mlebench_inspect.solvers.simple.scripts", SimpleNamespace(source=lambda name: source))
    record, sample = solve(baseline(), NO_MODEL, tmp_path, {"competitions": "practice-digits"})
    assert record.report["score"] == grade(locate("practice-digits").sample_submission, "practice-digits").score
    assert record.notes == [sample.output.completion]
    assert "Handed in the sample submission, because the images are larger" in record.notes[0]


def test_baseline_says_so_when_training_fails(tmp_path):
    record, _ = solve(baseline(timeout=0.01), NO_MODEL, tmp_path)
    assert record.report["score"] == 0.5
    assert "training failed. It was stopped at its time limit" in record.notes[0]


def test_dummy_hands_in_the_sample(tmp_path):
    record, _ = solve(dummy(), NO_MODEL, tmp_path)
    assert (record.status, record.report["score"]) == ("graded", 0.5)
