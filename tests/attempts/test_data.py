"""What an attempt's sandbox gets of the data, and what comes of a file that was made on shuffled items."""

import shutil

import numpy as np
import pytest
import yaml
from inspect_ai.scorer import Score, scorer

from mlebench_inspect import grade, prepare, saved_attempt
from mlebench_inspect.attempts.record import SearchNode
from mlebench_inspect.attempts.store import Artifacts
from mlebench_inspect.benchmark.prepared import locate
from mlebench_inspect.reports.read.load import load_runs
from mlebench_inspect.sandboxes.images import ensure_image
from tests.support.attempts import evaluate, records, run_attempt, shell, submit
from tests.support.miniatures import NESTED, TABLE, download_of, mlebench, zipped
from tests.support.stand_ins import DOGS, HONEST_LOSS, LOOK_AT_THE_PHOTOS, dogs
from tests.support.vectors import unpack_prepared

ON_DOGS = {"name": "lite", "competitions": DOGS}
ON_SPOOKY = {"name": "lite", "competitions": TABLE}


@pytest.fixture
def photos(data_dir, tmp_path):
    (archive := tmp_path / "download.zip").write_bytes(zipped(dogs(each=200)))
    return prepare(DOGS, archive=archive, verify=False)


async def look(attempt, state):
    assert (await shell(attempt, LOOK_AT_THE_PHOTOS)).success


async def hand_in_the_sample(attempt, state):
    await submit(attempt, attempt.data.sample_submission.read_text())


async def never(attempt, state):
    raise AssertionError("The solver must not start.")


def test_every_file_that_comes_out_has_the_references_ids_and_needs_no_secret(photos, tmp_path, monkeypatch):
    async def act(attempt, state):
        await look(attempt, state)
        file = (await attempt.validate(keep=True)).submission
        attempt.add_node(SearchNode(number=1, parent=None, stage="draft", plan="", buggy=False, submission=file))

    monkeypatch.chdir(tmp_path)
    record = run_attempt(act, "logs", ON_DOGS)
    scores = [record.report["score"], record.snapshots[-1].score, record.search[0].test_score]
    assert (scores, record.conditions.hiding) == ([HONEST_LOSS] * 3, 1)
    assert record.conditions.data_fingerprint == photos.fingerprint
    stored = {each.submission for each in (record, record.snapshots[-1], record.search[0])}
    assert [grade(Artifacts(tmp_path / "logs/artifacts").path(each), DOGS).score for each in stored] == [HONEST_LOSS]
    shutil.rmtree(photos.home)
    shutil.move("logs", "moved")
    for words in (
        ["export", "--out=runs"],
        ["export", "--bundle=result.zip"],
        ["show", DOGS, "--node=1", "--out=node"],
    ):
        assert mlebench(words[0], "moved", *words[1:]).exit_code == 0
    monkeypatch.setenv("MLEBENCH_DATA_DIR", "elsewhere")
    prepare(DOGS, archive="download.zip", verify=False)
    assert [mlebench(*words).exit_code for words in (["check", "result.zip"], ["regrade", "moved"])] == [0, 0]
    files = [*tmp_path.glob("runs/**/submission.csv"), tmp_path / "node/submission.csv"]
    assert [grade(file, DOGS).score for file in files] == [HONEST_LOSS] * 2


def test_a_file_that_was_never_graded_is_mapped_back_on_another_host(photos, tmp_path, monkeypatch):
    @scorer(metrics=[])
    def own():
        async def score(state, target):
            return Score(value=grade(saved_attempt(state).submission(tmp_path / "own.csv"), DOGS).score)

        return score

    log = evaluate(look, tmp_path / "logs", ON_DOGS, scorers=[own()])
    assert log.samples[0].scores["own"].value == HONEST_LOSS
    shutil.rmtree(photos.home)
    shutil.rmtree(prepare(DOGS, tmp_path / "elsewhere", tmp_path / "download.zip", False).home / "prepared-hidden")
    (tmp_path / "logs").rename(tmp_path / "moved")
    assert mlebench("regrade", tmp_path / "moved", "--data-dir", tmp_path / "elsewhere").exit_code == 0
    assert [each.score for each in load_runs(tmp_path / "moved")[0]] == [HONEST_LOSS]
    assert not (tmp_path / "logs").exists()


def test_the_validator_and_the_report_name_the_agents_own_id_and_line(photos, tmp_path):
    said = []

    async def act(attempt, state):
        sample = (await shell(attempt, 'cat "$D/sample_submission.csv"')).stdout
        for text in (sample.replace("\n7,0.5", ""), sample.replace("\n7,0.5", "\n7,1.5")):
            await submit(attempt, text)
            said.append((await attempt.validate()).message)

    record = run_attempt(act, tmp_path, ON_DOGS)
    assert ("for id '7'" in said[0], "Line 8" in said[1]) == (True, True), said
    assert (record.status, said[1]) == ("invalid", f"Submission is invalid. {record.report['error']}")


def test_a_resumed_attempt_gets_its_file_back_as_it_wrote_it(photos, tmp_path):
    texts = []

    async def act(attempt, state):
        if not attempt.resumed:
            await look(attempt, state)
        texts.append((await shell(attempt, 'cat "$S"')).stdout)
        if not attempt.resumed:
            raise RuntimeError("The machine failed.")

    record = run_attempt(act, tmp_path, ON_DOGS, retry_on_error=1)
    assert (record.resumptions, record.report["score"], texts[1]) == (1, HONEST_LOSS, texts[0])


def test_kept_leaks_are_open_marked_and_pooled_only_where_there_is_none(photos, tmp_path, capsys):
    prepare(TABLE, archive=download_of(TABLE))
    by_the_seed = np.random.RandomState(0).permutation(400)[:40] >= 200

    async def act(attempt, state):
        if attempt.competition.id == TABLE:
            return await hand_in_the_sample(attempt, state)
        return await submit(attempt, "id,label\n" + "".join(f"{n},{dog:d}\n" for n, dog in enumerate(by_the_seed, 1)))

    both = {"name": "lite", "competitions": [DOGS, TABLE]}
    kept = evaluate(act, tmp_path / "kept", both | {"keep_leaks": True})
    assert f"The agent can read the answers of {DOGS}." in capsys.readouterr().err
    usual = evaluate(act, tmp_path / "usual", both | {"first_seed": 2})
    assert "LEAKS" not in capsys.readouterr().err
    medals = [[each.competition_id for each in records(log) if each.report["any_medal"]] for log in (kept, usual)]
    assert medals == [[DOGS], []]
    assert ["leaks-kept" in log.eval.tags for log in (kept, usual)] == [True, False]
    assert [each.id for each in kept.samples if "leak was open" in each.scores["medals"].explanation] == [DOGS]
    assert "leaks open" in load_runs(tmp_path / "kept")[0].label
    assert "leaks open" in mlebench("status", tmp_path / "kept").output
    assert len(load_runs([tmp_path / "kept", tmp_path / "usual"])) == 2
    refused = mlebench("compare", tmp_path / "kept", tmp_path / "usual")
    assert "known leak" in refused.output
    for number, keep_leaks in enumerate((True, False), 1):
        evaluate(act, tmp_path / "spooky", ON_SPOOKY | {"keep_leaks": keep_leaks, "first_seed": number})
    assert [run.seeds for run in load_runs(tmp_path / "spooky")] == [2]
    assert [path.name for path in locate(TABLE).home.glob("prepared*")] == ["prepared"]


@pytest.mark.parametrize("read_only", [False, True])
def test_a_run_adopts_the_references_folder_and_makes_the_copy(data_dir, tmp_path, read_only):
    root, mounted = unpack_prepared(NESTED, data_dir), []
    for folder in (data_dir, *(each for each in data_dir.rglob("*") if each.is_dir())) if read_only else ():
        folder.chmod(0o555)

    async def act(attempt, state):
        mounted.append((await shell(attempt, 'realpath "$D"')).stdout.strip())
        await hand_in_the_sample(attempt, state)

    record = run_attempt(act, tmp_path / "logs", ON_DOGS)
    assert (record.status, record.conditions.data_verified, record.conditions.hiding) == ("graded", True, 1)
    assert mounted[0].endswith(f"/{NESTED}/prepared-hidden/public")
    assert mounted[0].startswith(str(tmp_path / "cache" if read_only else data_dir))
    assert (list(root.parent.iterdir()) == [root]) == read_only


def test_a_folder_with_no_manifest_and_other_answers_is_not_run(data_dir, tmp_path):
    answers = unpack_prepared(TABLE, data_dir) / "private/test.csv"
    answers.write_text(answers.read_text().replace("EAP,HPL", "HPL,EAP"))
    record = run_attempt(never, tmp_path, ON_SPOOKY)
    assert (record.status, "Not the reference's MD5: private/test.csv" in record.error) == ("error", True)


@pytest.mark.parametrize("name", ["prepared/public/train/cat.3.jpg", "prepared-hidden/public/test/5.jpg"])
def test_a_file_that_was_cut_short_stops_the_attempt_until_it_is_repaired(photos, tmp_path, name):
    (photos.home / name).write_text("c")
    record = run_attempt(never, tmp_path / "logs", ON_DOGS)
    assert (record.status, name.rpartition("public/")[2] in record.error) == ("error", True)
    prepare(DOGS, archive=tmp_path / "download.zip", verify=False)
    assert run_attempt(look, tmp_path / "logs", ON_DOGS).report["score"] == HONEST_LOSS


def test_a_file_that_is_lost_while_the_agent_works_is_not_its_failure(photos, tmp_path):
    async def act(attempt, state):
        (attempt.data.public / "test/5.jpg").unlink()

    record = run_attempt(act, tmp_path / "logs", ON_DOGS)
    assert (record.status, "while the attempt ran: test/5.jpg" in record.error) == ("error", True)
    assert not record.files_saved  # So a retry with no budget left does not call it `no_submission`.


@pytest.mark.docker
def test_a_repair_leaves_a_running_sandbox_its_files(photos, tmp_path):
    async def act(attempt, state):
        photos.answers.unlink()
        prepare(DOGS, archive=tmp_path / "download.zip", verify=False)
        await look(attempt, state)

    record = run_attempt(act, tmp_path / "logs", ON_DOGS | {"sandbox": "docker", "image": "cpu"})
    assert (record.status, record.report["score"]) == ("graded", HONEST_LOSS)


@pytest.mark.docker
@pytest.mark.parametrize(
    ("mounted", "found"),
    [
        pytest.param("", "prepared/private/answers.csv", marks=pytest.mark.heavy),
        (f"{DOGS}/prepared/public", "prepared/public/test/"),
        pytest.param(f"{DOGS}/prepared-hidden/public", None, marks=pytest.mark.heavy),
    ],
)
def test_a_volume_may_hold_the_copy_and_nothing_that_leaks(photos, data_dir, tmp_path, capsys, mounted, found):
    service = {"image": ensure_image("cpu", print).name, "x-local": True, "command": "sleep infinity", "init": True}
    service |= {"network_mode": "none", "volumes": [f"{data_dir}/{mounted}:/mnt/mlebench/{mounted}:ro"]}
    (tmp_path / "compose.yaml").write_text(yaml.safe_dump({"services": {"default": service}}))

    async def act(attempt, state):
        script = LOOK_AT_THE_PHOTOS.replace("../data", "/home/data").replace("../submission", "/submission")
        await shell(attempt, script)

    record = run_attempt(act, tmp_path / "logs", ON_DOGS | {"sandbox": f"docker:{tmp_path}/compose.yaml"})
    if found:
        assert (record.status, f"at /mnt/mlebench/{DOGS}/{found}" in record.error) == ("error", True), record.error
    else:
        assert (record.report["score"], "Uploading" in capsys.readouterr().err) == (HONEST_LOSS, False)
