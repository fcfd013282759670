"""Invalid files do not stay on the host, and past the bound an attempt's files are graded and then dropped."""

import hashlib
import shutil

import inspect_ai
import pytest

from mlebench_inspect import aide, choose, medals, prepare, register
from mlebench_inspect.attempts.draws import set_aside
from mlebench_inspect.attempts.logs import from_metadata
from mlebench_inspect.attempts.record import AttemptRecord
from mlebench_inspect.attempts.store import Artifacts, LostArtifactError, PendingFiles
from mlebench_inspect.attempts.submission_files import BOUND_VARIABLE, DROPPED_NOTE
from mlebench_inspect.reports import attempts_df
from mlebench_inspect.scorers.saved import SavedAttempt
from tests.support.attempts import (
    COMPETITION,
    evaluate,
    leave_seconds,
    perfect,
    records,
    retry,
    run_attempt,
    sample,
    shell,
    submit,
    until,
)
from tests.support.miniatures import mlebench, zipped
from tests.support.model_server import scripted_model
from tests.support.scripted_agents import FAIR, STRONG, WEAK, scoring, searching, solve
from tests.support.stand_ins import DOGS, HONEST_LOSS, LOOK_AT_THE_PHOTOS, dogs

JUNK = "wrong,columns\n1,2\n"


def hash_of(text):
    return hashlib.sha256(text.encode()).hexdigest()


def on_disk(folder):
    return {file.stem for file in folder.rglob("*.zst")}


def variant(number):
    """Another file that scores as the sample does."""
    return sample().replace("0.5", f"0.5{number}")


async def save(attempt, text):
    await submit(attempt, text)
    await attempt.snapshot()


@pytest.fixture
def no_room(monkeypatch):
    monkeypatch.setenv(BOUND_VARIABLE, "0")


def test_an_invalid_file_stays_only_if_it_is_the_result(tmp_path):
    async def act(attempt, state):
        await attempt.workspace.env.write_file("refused.csv", "refused\n")
        assert (await attempt.validate("refused.csv", keep=True)).submission is None
        for text in (JUNK, perfect(), "last\n"):
            await save(attempt, text)
        await until(lambda: hash_of(JUNK) not in on_disk(tmp_path))

    record = run_attempt(act, tmp_path)
    assert (record.status, [each.valid for each in record.snapshots]) == ("invalid", [False, True, False])
    assert on_disk(tmp_path) == {hash_of(perfect()), hash_of("last\n")}
    assert (list(record.dropped), record.notes) == ([hash_of(JUNK)], [])


def test_files_are_kept_up_to_the_bound(tmp_path, monkeypatch):
    measure = Artifacts(tmp_path / "measure")
    size = measure.path(measure.add_bytes(variant(1).encode())).stat().st_size
    monkeypatch.setenv(BOUND_VARIABLE, str(2.5 * size / 1e9))

    async def act(attempt, state):
        for number in (4, 5) if attempt.resumed else (1, 2, 3):
            await save(attempt, variant(number))
        assert attempt.resumed, "the machine failed"

    record = run_attempt(act, tmp_path / "logs", retry_on_error=1)
    assert [each.score for each in record.snapshots] == [0.5] * 5
    # The third was the result of the first launch.
    assert on_disk(tmp_path / "logs") == {hash_of(variant(number)) for number in (1, 2, 3, 5)}


def test_every_command_copes_with_dropped_files_and_at_stays_exact(tmp_path, no_room, monkeypatch):
    async def act(attempt, state):
        await shell(attempt, "echo 'print(1)' > train.py")
        await save(attempt, perfect())
        leave_seconds(attempt, 600)
        await save(attempt, sample())
        await until(lambda: hash_of(perfect()) not in on_disk(tmp_path))
        assert not attempt.record.dropped and {each.score for each in attempt.record.snapshots} == {None}

    monkeypatch.chdir(tmp_path)
    log = evaluate(act, "logs", time_limit=3600)
    (record,) = records(log)
    assert ([each.score for each in record.snapshots], record.notes) == ([1.0, 0.5], [DROPPED_NOTE])
    assert list(attempts_df("logs", at="30m")["score"]) == [1.0]
    saved = SavedAttempt.of(record)
    assert saved.submission(tmp_path / "first.csv", record.snapshots[0]) is None
    assert saved.submission(tmp_path / "last.csv").read_text() == sample()
    (again,) = inspect_ai.score(log, medals(), action="overwrite", display="none").samples
    assert again.scores["medals"].metadata["status"] == "graded"
    assert [each.score for each in from_metadata(again.scores["medals"].metadata).snapshots] == [1.0, 0.5]
    shutil.move("logs", "moved")
    assert "0 of 1 attempt" in mlebench("regrade", "moved").output
    for words in (["export", "--out=runs"], ["export", "--bundle=b.zip"], ["show", COMPETITION, "--at=30m", "--out=s"]):
        assert mlebench(words[0], "moved", *words[1:]).exit_code == 0
    assert [file.name for file in (tmp_path / "s").iterdir()] == ["code"]
    assert mlebench("check", "b.zip").exit_code == 0


def test_the_last_valid_file_outlasts_invalid_ones_and_a_dropped_file_can_come_back(tmp_path, no_room):
    async def act(attempt, state):
        for text in (perfect(), sample(), JUNK, "more\n"):
            await save(attempt, text)
        await until(lambda: on_disk(tmp_path) == {hash_of(sample()), hash_of("more\n")})
        await save(attempt, perfect())

    record = run_attempt(act, tmp_path)
    assert [each.score for each in record.snapshots] == [1.0, 0.5, None, None, 1.0]
    assert on_disk(tmp_path) == {record.submission} == {hash_of(perfect())}
    assert record.submission not in record.dropped


def test_any_entry_of_the_register_can_be_chosen_to_the_end_even_after_a_resume(tmp_path, no_room):
    async def act(attempt, state):
        if attempt.resumed:
            await choose()(2, "A refit.")
            return
        for text, score in ((variant(1), 0.9), (perfect(), 0.1), (variant(2), 0.2)):
            await attempt.workspace.env.write_file("a.csv", text)
            await register()("a.csv", score, "")
        raise RuntimeError("the machine failed")

    retry(act, tmp_path)
    (first_log,) = tmp_path.rglob("*.eval")
    shutil.copy(first_log, earlier := tmp_path / "earlier.eval")
    (record,) = records(retry(act, tmp_path))
    assert (record.report["score"], [node.test_score for node in record.search]) == (1.0, [0.5, 1.0, 0.5])
    assert on_disk(tmp_path) == {hash_of(variant(1)), hash_of(perfect())}
    assert mlebench("regrade", earlier.rename(first_log.with_name(earlier.name))).exit_code == 0


def test_aide_lets_go_of_the_nodes_that_it_will_not_hand_in(tmp_path, no_room):
    script, pending = searching(scoring(FAIR, 0.8), scoring(WEAK, 0.5), scoring(STRONG, 0.9)), []

    def answer(request):
        pending.append([each.read_text() for each in tmp_path.rglob("attempt-log.jsonl")])
        return script(request)

    record, _ = solve(aide(steps=3, data_preview=False), scripted_model(answer), tmp_path)
    fair, weak, strong = record.search
    assert weak.test_score < fair.test_score < strong.test_score == record.report["score"]
    assert list(record.dropped) == [weak.submission]
    assert f'"{weak.submission}", "state": "released"' in pending[-1][0]
    assert on_disk(tmp_path) & {node.submission for node in record.search} == {fair.submission, strong.submission}


def test_dropping_takes_no_file_of_another_attempt_or_of_a_draw_that_was_set_aside(tmp_path):
    artifacts = Artifacts(tmp_path)
    stores = [artifacts.attempt("task", "a", seed) for seed in (1, 2, 3)]
    mine, theirs, late = map(PendingFiles, stores)
    (file := tmp_path / "file.csv").write_text(JUNK)
    (digest,) = {mine.add(file), theirs.add(file)}
    stores[1].write(AttemptRecord(competition_id="a", seed=2, planned_competitions=1, planned_seeds=3))
    mine.drop(digest)
    assert artifacts.read(digest) == theirs.read(digest) == JUNK.encode()
    with pytest.raises(LostArtifactError):
        mine.read(digest)
    set_aside(stores[1], "redo", None)
    theirs.add(file)
    theirs.drop(digest)
    assert artifacts.read(digest) == JUNK.encode()
    mine.keep(mine.add(file))
    late.drop(late.add(file))
    assert late.read(digest) == JUNK.encode()


def test_a_dropped_file_of_shuffled_items_is_graded_with_the_references_ids(data_dir, tmp_path, no_room):
    (archive := tmp_path / "download.zip").write_bytes(zipped(dogs(each=200)))
    prepare(DOGS, archive=archive, verify=False)

    async def act(attempt, state):
        await shell(attempt, LOOK_AT_THE_PHOTOS)
        await attempt.snapshot()
        await submit(attempt, attempt.data.sample_submission.read_text())

    record = run_attempt(act, tmp_path / "logs", {"name": "lite", "competitions": DOGS})
    assert [each.score for each in record.snapshots] == [HONEST_LOSS, 0.69315]
    assert on_disk(tmp_path / "logs") == {*record.reference_files, record.submission}
    assert list(record.dropped) == [record.snapshots[0].submission]


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ("", 0, "at most 1.0 GB an attempt and 3.0 GB in all"),
        (" 0.5 ", 0, "at most 500.0 MB an attempt and 1.5 GB in all"),
        ("inf", 0, "unbounded; MLEBENCH_KEEP_GB"),
        *((bad, 1, "must be a number of gigabytes") for bad in ("2GB", "-1", "nan")),
    ],
)
def test_plan_gives_the_bound(monkeypatch, text, code, words):
    monkeypatch.setenv(BOUND_VARIABLE, text)
    result = mlebench("plan", "-c", COMPETITION, "--seeds=3", "--sandbox=local")
    assert (result.exit_code, words in " ".join(result.output.split())) == (code, True)
