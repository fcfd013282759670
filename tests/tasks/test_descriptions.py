"""Agents read Kaggle's description, and our brief only where the user has chosen that."""

import json

import pytest

from mlebench_inspect import prepare
from mlebench_inspect.benchmark.agent_data import AgentData
from mlebench_inspect.benchmark.prepared import locate
from mlebench_inspect.errors import DownloadError
from tests.support.attempts import evaluate, records, retry, run_attempt, shell, submit
from tests.support.miniatures import DOCUMENTS, NESTED, TABLE, mlebench

ORIGINAL = DOCUMENTS["description.md"].decode()


def fail_to_fetch(kaggle, name):
    kaggle.fail(f"mlebench/competitions/{name}/description.md", 404)


def prepare_with_brief(kaggle, name):
    fail_to_fetch(kaggle, name)
    return prepare(name, allow_brief=True)


def lite(*names, **arguments):
    return {"name": "lite", "competitions": list(names), **arguments}


class Reader:
    """A solver that notes the description in its instructions and in its folder. It breaks the first `faults` times."""

    def __init__(self, faults=0):
        self.texts, self.faults = [], faults

    async def __call__(self, attempt, state):
        in_folder = (await shell(attempt, 'cat "$D/description.md"')).stdout
        assert in_folder.strip() in attempt.instructions
        self.texts.append(in_folder)
        await submit(attempt, attempt.data.sample_submission.read_text())
        if len(self.texts) <= self.faults:
            raise ConnectionError("The power failed.")


def test_a_failed_fetch_fails_prepare_and_keeps_the_data(kaggle):
    fail_to_fetch(kaggle, NESTED)
    result = mlebench("prepare", "-c", NESTED)
    assert result.exit_code == 1
    assert f"Run `mlebench prepare -c {NESTED}` again" in result.stderr
    prepared = locate(NESTED)
    assert prepared.state == "verified"
    assert AgentData(prepared).public.is_dir()
    assert "verified, no description" in mlebench("list", "-c", NESTED).stdout
    assert json.loads(mlebench("doctor", "--json").stdout)["data"]["status"] == "failed"

    del kaggle.archives[NESTED]
    assert "already prepared" in mlebench("prepare", "-c", NESTED).stdout
    assert (AgentData(prepared).public / "description.md").read_text() == ORIGINAL
    assert "no description" not in mlebench("list", "-c", NESTED).stdout


def test_prepare_does_with_the_brief_only_on_request(kaggle):
    fail_to_fetch(kaggle, TABLE)
    with pytest.raises(DownloadError, match="prepared and kept"):
        prepare(TABLE)
    fail_to_fetch(kaggle, TABLE)
    assert mlebench("prepare", "-c", TABLE, "--allow-brief").exit_code == 0
    assert locate(TABLE).description_kind == "brief"


def test_a_run_does_not_start_on_the_brief_and_nor_does_its_retry(kaggle, tmp_path):
    prepare_with_brief(kaggle, TABLE)
    reader = Reader()
    for _ in range(2):
        log = retry(reader, tmp_path, lite(TABLE))
        assert f"mlebench prepare -c {TABLE}" in log.error.message
    assert reader.texts == []
    prepare(TABLE)
    assert records(retry(reader, tmp_path, lite(TABLE)))[0].conditions.description == "original"


def test_the_other_competitions_run(kaggle, tmp_path, capfd):
    prepare_with_brief(kaggle, NESTED)
    prepare(TABLE)
    lacking, whole = sorted(records(evaluate(Reader(), tmp_path, lite(TABLE, NESTED))), key=lambda r: r.competition_id)
    assert (lacking.status, lacking.conditions, whole.status) == ("error", None, "graded")
    assert f"mlebench prepare -c {NESTED}" in lacking.error
    assert f"Warning: Kaggle's description of {NESTED} was never fetched" in capfd.readouterr().err


def test_an_offline_run_has_the_brief_and_says_where(kaggle, tmp_path, monkeypatch, capfd):
    prepare_with_brief(kaggle, NESTED)
    prepare(TABLE)
    monkeypatch.setenv("MLEBENCH_OFFLINE", "1")
    log = evaluate(Reader(), tmp_path, lite(TABLE, NESTED))
    kinds = {record.competition_id: record.conditions.description for record in records(log)}
    assert kinds == {NESTED: "brief", TABLE: "original"}
    assert f"our own brief, not Kaggle's description, for {NESTED}.\n" in capfd.readouterr().err


@pytest.mark.parametrize("name", [TABLE, NESTED])
def test_the_brief_is_given_on_request_even_beside_the_original(kaggle, tmp_path, capfd, name):
    prepared, reader = prepare(name), Reader()
    record = run_attempt(reader, tmp_path, lite(name, description="brief"))
    assert (record.status, record.conditions.description) == ("graded", "brief")
    assert "Submissions are scored by" in reader.texts[0]
    assert (AgentData(prepared).public / "description.md").read_text() == ORIGINAL
    assert f"our own brief, not Kaggle's description, for {name}" in capfd.readouterr().err


@pytest.mark.parametrize("fetched_since", [False, True])
def test_a_run_that_began_on_the_brief_is_finished_on_it(kaggle, tmp_path, monkeypatch, fetched_since):
    prepare_with_brief(kaggle, TABLE)
    reader = Reader(faults=1)
    with monkeypatch.context() as patch:
        patch.setenv("MLEBENCH_OFFLINE", "1")
        retry(reader, tmp_path, lite(TABLE))
    if fetched_since:
        prepare(TABLE)
    (record,) = records(retry(reader, tmp_path, lite(TABLE)))
    assert (record.status, record.resumptions, record.conditions.description) == ("graded", 1, "brief")
    assert reader.texts[0] == reader.texts[1] != ORIGINAL


def test_an_edited_description_is_neither_the_original_nor_the_brief(kaggle, tmp_path, monkeypatch, capfd):
    path, reader = prepare(TABLE).public / "description.md", Reader()
    path.write_text("my hints")
    assert "has been edited" in evaluate(reader, tmp_path, lite(TABLE)).error.message
    monkeypatch.setenv("MLEBENCH_OFFLINE", "1")
    first = run_attempt(reader, tmp_path, lite(TABLE)).conditions.description
    path.write_text("other hints")
    second = run_attempt(reader, tmp_path, lite(TABLE)).conditions.description
    assert reader.texts == ["my hints", "other hints"]
    assert first != second
    assert first.startswith("edited ")
    assert f"an edited description.md, not Kaggle's description, for {TABLE}" in capfd.readouterr().err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_description_that_was_edited_on_windows(kaggle, encoding):
    prepared = prepare(TABLE)
    (prepared.public / "description.md").write_bytes("my\r\nhints".encode(encoding))
    assert prepared.description() == "my\nhints"


def test_the_original_reaches_the_agent_beside_a_read_only_folder(kaggle, tmp_path):
    prepared, reader = prepare_with_brief(kaggle, TABLE), Reader()
    prepared.public.chmod(0o555)
    try:
        prepare(TABLE)
        assert run_attempt(reader, tmp_path, lite(TABLE)).conditions.description == "original"
    finally:
        prepared.public.chmod(0o755)
    assert reader.texts == [ORIGINAL]
