import shutil
import threading
import time
from types import SimpleNamespace

import pytest

from mlebench_inspect.benchmark import prepare as prepare_module
from mlebench_inspect.benchmark.catalog import split
from mlebench_inspect.benchmark.prepared import locate
from mlebench_inspect.cli import prepare as prepare_command
from mlebench_inspect.cli import progress
from mlebench_inspect.reports.read import published
from tests.support.kaggle_server import pass_time
from tests.support.miniatures import (
    FLAT,
    INSULTS,
    NESTED,
    TABLE,
    declare,
    download_of,
    expected_files,
    mlebench,
    prepared_files,
    repacked,
)
from tests.support.vectors import unpack_prepared


@pytest.fixture
def in_process(monkeypatch):
    """Spares the start of a process for each competition."""
    monkeypatch.setattr(prepare_module, "in_own_process", lambda work: work())


def zip_of(data_dir, name):
    return data_dir / name / f"{name}.zip"


def set_free_space(monkeypatch, free):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=1 << 40, free=free))


def test_a_batch_is_downloaded_prepared_and_verified_once(kaggle, data_dir):
    result = mlebench("prepare", "-c", f"{FLAT},{NESTED}", "--jobs", 2)
    assert result.exit_code == 0, result.output
    for name in (FLAT, NESTED):
        assert prepared_files(data_dir, name) == expected_files(name)
        assert locate(name).verified
        assert not zip_of(data_dir, name).exists()
    kaggle.requests.clear()
    assert mlebench("prepare", "-c", FLAT, "--competition-id", NESTED).stdout.count("already prepared") == 2
    assert kaggle.requests == []


def test_the_next_downloads_while_the_last_is_prepared(kaggle, monkeypatch):
    both_downloaded, downloads = threading.Event(), []

    def count():
        downloads.append(1)
        if len(downloads) == 2:
            both_downloaded.set()

    def fill_later(work):
        assert both_downloaded.wait(60)
        return work()

    monkeypatch.setattr(prepare_module, "in_own_process", fill_later)
    for name in (FLAT, TABLE):
        kaggle.fail(f"{name}.zip", count)
    assert mlebench("prepare", "-c", f"{FLAT},{TABLE}").exit_code == 0


def test_the_zip_stays_when_asked_and_is_used_again(kaggle, data_dir):
    mlebench("prepare", "-c", FLAT, "--keep-raw")
    assert zip_of(data_dir, FLAT).read_bytes() == download_of(FLAT).read_bytes()
    mlebench("prepare", "-c", FLAT)
    assert zip_of(data_dir, FLAT).exists()
    shutil.rmtree(locate(FLAT).root)
    kaggle.requests.clear()
    assert mlebench("prepare", "-c", FLAT).exit_code == 0
    assert (kaggle.requests, zip_of(data_dir, FLAT).exists()) == ([], True)


@pytest.mark.parametrize("sound", [True, False])
def test_the_users_archive_is_never_deleted_wherever_it_lies(data_dir, sound):
    (archive := zip_of(data_dir, FLAT)).parent.mkdir(parents=True)
    archive.write_bytes(content := download_of(FLAT).read_bytes()[: None if sound else 100])
    assert mlebench("prepare", "-c", FLAT, "--archive", archive).exit_code == (0 if sound else 1)
    assert archive.read_bytes() == content


def test_all_unaccepted_rules_are_listed_before_any_download(kaggle, in_process):
    kaggle.unaccepted |= {INSULTS, NESTED}
    result = mlebench("prepare", "-c", f"{FLAT},{INSULTS},{NESTED}", input="")
    listing = result.output.partition("Downloading")[0]
    assert f"competitions/{NESTED}/rules\n" in listing
    assert f"Data tab works: https://www.kaggle.com/competitions/{INSULTS}/data" in listing
    assert "Check again" not in result.output
    assert (result.exit_code, locate(FLAT).state) == (1, "verified")
    assert "2 of 3 competitions failed" in result.stderr


def test_on_a_terminal_the_rules_are_checked_again(kaggle, monkeypatch):
    monkeypatch.setattr(prepare_command, "_on_terminal", lambda: True)
    kaggle.unaccepted.add(FLAT)
    kaggle.fail("ListCompetitions", None, None, kaggle.unaccepted.clear)
    result = mlebench("prepare", "-c", FLAT, input="\n")
    assert (result.exit_code, result.output.count("Check again"), locate(FLAT).state) == (0, 1, "verified")


def test_the_download_call_is_made_once_for_each_download_and_once_to_confirm_the_list(kaggle, in_process):
    kaggle.unaccepted |= {INSULTS, NESTED}
    result = mlebench("prepare", "-c", f"{INSULTS},{NESTED},{FLAT},{TABLE}")
    assert len(kaggle.ranges("DownloadDataFiles")) == 3
    assert f"{INSULTS}: Kaggle refused" in result.stderr
    assert f"{NESTED}: The rules are not accepted yet" in result.stderr


@pytest.mark.parametrize("fault", ["incomplete", "withheld"])
def test_a_faulty_list_of_the_accounts_competitions_bars_no_download(kaggle, in_process, fault):
    kaggle.unlisted |= {FLAT, TABLE}
    if fault == "withheld":
        kaggle.fail("ListCompetitions", 403)
    result = mlebench("prepare", "-c", f"{FLAT},{TABLE}")
    assert (result.exit_code, "Accept the rules" in result.stderr) == (0, fault == "incomplete")
    assert locate(FLAT).state == locate(TABLE).state == "verified"


def test_kaggles_rate_limit_pauses_the_batch_and_the_same_command_resumes_it(kaggle, in_process, monkeypatch):
    names = [FLAT, TABLE, NESTED, INSULTS]
    command = ["prepare", "-c", ",".join([*names, "practice-wine"])]
    kaggle.fail("DownloadDataFiles", None, *[429] * 200)
    result = mlebench(*command)
    assert (result.exit_code, len(kaggle.ranges("DownloadDataFiles")), kaggle.waits) == (1, 3, [60])
    summary = result.stderr.partition("Error: ")[2]
    assert summary.startswith("A rate limit has paused 3 of 5. What was downloaded is kept.\n")
    assert (summary.count("Run the same command again after"), "failed" in result.stderr) == (1, False)
    assert sorted(locate(name).state for name in names) == ["missing"] * 3 + ["verified"]
    assert "practice-wine: prepared" in result.stdout

    kaggle.faults.clear()
    pass_time(monkeypatch, 1801)
    assert mlebench(*command).exit_code == 0
    assert [len(kaggle.ranges(f"{name}.zip")) for name in names] == [1] * 4


def test_a_rate_limit_on_the_list_pauses_the_batch_before_any_download(kaggle):
    kaggle.limited.add("ListCompetitions")
    result = mlebench("prepare", "-c", f"{FLAT},{TABLE}")
    assert "A rate limit has paused 2 of 2" in result.stderr
    assert [name for name, _ in kaggle.requests] == ["ListCompetitions"] * 2


def test_the_repositorys_rate_limit_is_met_once_and_the_data_is_still_prepared(kaggle, in_process, monkeypatch):
    names = [FLAT, TABLE, NESTED]
    kaggle.limited |= kaggle.documents.keys()
    result = mlebench("prepare", "-c", ",".join(names))
    # Each of the two threads may have made a request before either knew of the limit.
    assert 2 <= sum(name in kaggle.documents for name, _ in kaggle.requests) <= 4
    summary = result.stderr.partition("Error: ")[2]
    assert (result.exit_code, summary.count("is limiting requests (HTTP 429)")) == (1, 1)
    assert "paused 3 of 3" in summary and "MLEBENCH_DOCUMENTS" in summary

    kaggle.limited.clear()
    kaggle.requests.clear()
    pass_time(monkeypatch, 1801)
    assert mlebench("prepare", "-c", ",".join(names)).stdout.count("already prepared") == 3
    assert {name for name, _ in kaggle.requests} <= kaggle.documents.keys()
    assert {locate(name).description_kind for name in names} == {"original"}


def test_published_reports_stop_at_the_repositorys_rate_limit(kaggle):
    kaggle.documents = {f"runs/{name}": b"" for name in published._facts()["sha256"]}
    kaggle.limited |= kaggle.documents.keys()
    result = mlebench("published", "pull")
    assert (result.exit_code, len(kaggle.requests), result.output.count("Run the same command again")) == (1, 2, 1)


@pytest.mark.parametrize(("key", "cause"), [(None, "no Kaggle credentials"), ("wrong", "HTTP 401")])
def test_bad_credentials_are_reported_once_and_spare_what_needs_none(kaggle, data_dir, monkeypatch, key, cause):
    monkeypatch.delenv("KAGGLE_KEY") if key is None else monkeypatch.setenv("KAGGLE_KEY", key)
    unpack_prepared(NESTED, data_dir)
    result = mlebench("prepare", "-c", f"{FLAT},{TABLE},{NESTED}")
    assert (result.exit_code, result.output.count(cause)) == (1, 1)
    assert f"{NESTED}: adopted" in result.stdout
    assert (len(kaggle.ranges("ListCompetitions")), kaggle.ranges("DownloadDataFiles")) == (bool(key), [])


def test_one_failure_does_not_stop_the_rest(kaggle, data_dir, in_process):
    del kaggle.archives[TABLE]
    kaggle.fail(f"{NESTED}.zip", "corrupt")
    kaggle.fail(FLAT, 429, 503)
    result = mlebench("prepare", "-c", f"{TABLE},{NESTED},{FLAT}")
    summary = result.stderr.partition("Error: 2 of 3")[2]
    assert result.exit_code == 1
    assert f"{TABLE}: Kaggle does not have" in summary
    assert f"{NESTED}: {zip_of(data_dir, NESTED)} is damaged" in summary
    assert [locate(name).state for name in (TABLE, NESTED, FLAT)] == ["missing", "missing", "verified"]
    assert not zip_of(data_dir, NESTED).exists()
    assert mlebench("prepare", "-c", NESTED).exit_code == 0


def test_a_zip_that_kaggle_packed_anew_is_kept_for_skip_verification(kaggle):
    kaggle.archives[FLAT] = repacked(FLAT)
    assert "--skip-verification" in mlebench("prepare", "-c", FLAT).stderr
    kaggle.requests.clear()
    assert "(unverified)" in mlebench("prepare", "-c", FLAT, "--skip-verification").stdout
    assert kaggle.ranges(f"{FLAT}.zip") == []


@pytest.mark.parametrize("receipt", [None, b""], ids=["plain", "after a failed download of 0.2.0"])
@pytest.mark.parametrize("edition", ["default", "sealed"])
def test_a_zip_that_the_user_put_there_is_used_and_kept(kaggle, data_dir, edition, receipt):
    zip_of(data_dir, NESTED).parent.mkdir(parents=True)
    zip_of(data_dir, NESTED).write_bytes(download_of(NESTED).read_bytes())
    if receipt is not None:
        (data_dir / NESTED / ".downloaded").write_bytes(receipt)
    assert mlebench("prepare", "-c", NESTED, "--edition", edition).exit_code == 0
    assert zip_of(data_dir, NESTED).read_bytes() == download_of(NESTED).read_bytes()


def test_a_bad_zip_of_the_users_is_named_and_kept(kaggle, data_dir):
    zip_of(data_dir, FLAT).parent.mkdir(parents=True)
    zip_of(data_dir, FLAT).write_bytes(content := download_of(FLAT).read_bytes()[:500])
    result = mlebench("prepare", "-c", FLAT)
    assert (result.exit_code, zip_of(data_dir, FLAT).read_bytes()) == (1, content)
    assert "Move it away" in result.stderr


def test_a_bad_zip_of_our_own_is_downloaded_again(kaggle, data_dir):
    sound, kaggle.archives[FLAT] = kaggle.archives[FLAT], repacked(FLAT)
    assert (mlebench("prepare", "-c", FLAT).exit_code, zip_of(data_dir, FLAT).exists()) == (1, True)
    kaggle.archives[FLAT] = sound
    kaggle.fail(FLAT, 404)
    assert (mlebench("prepare", "-c", FLAT).exit_code, zip_of(data_dir, FLAT).exists()) == (1, True)
    assert (mlebench("prepare", "-c", FLAT).exit_code, zip_of(data_dir, FLAT).exists()) == (0, False)
    assert prepared_files(data_dir, FLAT) == expected_files(FLAT)


def test_space_is_checked_for_the_whole_request_first(kaggle, data_dir, monkeypatch):
    for name in (FLAT, TABLE, NESTED):
        declare(monkeypatch, name, size_gb=1)
    set_free_space(monkeypatch, 45 * 10**8)
    result = mlebench("prepare", "-c", f"{FLAT},{TABLE},{NESTED}")
    assert result.exit_code == 1
    assert "need about 5.1 GB of disk space, and only 4.5 GB is free" in result.stderr
    assert "need about 6.1 GB" in mlebench("prepare", "-c", f"{FLAT},{TABLE},{NESTED}", "--keep-raw").stderr
    assert not data_dir.exists()


def test_one_download_is_judged_by_its_true_size_and_not_by_the_catalogs(kaggle, data_dir, monkeypatch):
    declare(monkeypatch, FLAT, size_gb=100)
    set_free_space(monkeypatch, 15 * 10**8)
    kaggle.claimed_size = 10**9
    assert "need about 2.0 GB of disk space" in mlebench("prepare", "-c", FLAT).stderr
    assert not list((data_dir / FLAT).glob("*.zip*"))
    kaggle.claimed_size = None
    assert mlebench("prepare", "-c", FLAT).exit_code == 0


def test_space_is_checked_before_an_archive_is_copied_out(data_dir, monkeypatch):
    set_free_space(monkeypatch, 100)
    assert "only 100 bytes is free" in mlebench("prepare", "-c", FLAT, "--archive", download_of(FLAT)).stderr


def test_a_mistyped_id_stops_everything_with_a_suggestion(kaggle, data_dir):
    result = mlebench("prepare", "-c", f"{FLAT},spooky-autor-identification,lite")
    assert f"Did you mean {TABLE}?" in result.stderr
    assert "pass --split lite" in result.stderr
    assert (result.exit_code, kaggle.requests, data_dir.exists()) == (1, [], False)


@pytest.mark.parametrize(
    ("arguments", "chosen"),
    [
        (["--lite"], split("lite")),
        (["--all"], split("all")),
        (["-c", "all"], split("all")),
        (["--split", "dev", "-c", f"{FLAT}, {FLAT}"], [FLAT, *split("dev")]),
    ],
)
def test_each_way_to_choose(data_dir, arguments, chosen):
    result = mlebench("prepare", *arguments)
    assert f"\n{', '.join(chosen)}: MLEBENCH_OFFLINE forbids downloads" in result.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_list_may_come_from_any_editor(data_dir, tmp_path, encoding):
    (path := tmp_path / "ids.txt").write_bytes(f"{FLAT} \r\n\r\n# later\r\n{TABLE}  # small".encode(encoding))
    assert f"{FLAT}, {TABLE}: MLEBENCH_OFFLINE" in mlebench("prepare", "-l", path).stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"{FLAT}\nspooky\n", "line 2: There is no competition 'spooky'"),
        ("# none\n", "names no"),
        ("x\n" * 10**6, "1 MiB"),
    ],
    ids=["mistyped", "empty", "huge"],
)
def test_a_bad_list_is_explained(data_dir, tmp_path, content, cause):
    (path := tmp_path / "ids.txt").write_text(content)
    assert cause in mlebench("prepare", "-l", path).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Say what to prepare"),
        (["-c", ","], "needs a competition's id"),
        (["--lite", "--archive", download_of(FLAT)], "one competition"),
        (["-c", "practice-wine", "--archive", download_of(FLAT)], "takes no archive"),
        (["-c", FLAT, "--archive", download_of(FLAT), "--data-dir", download_of(FLAT) / "x"], "--data-dir"),
    ],
)
def test_a_request_that_makes_no_sense_is_explained(data_dir, arguments, cause):
    result = mlebench("prepare", *arguments)
    assert result.exit_code != 0
    assert cause in result.stderr


def test_progress_gives_the_time_left(monkeypatch, capsys):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LOOKS", 0.01)
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    job = SimpleNamespace(name="[red]x", stage="downloading", download_size=10**10, downloaded=0, error=None)
    lines, deadline = "", time.monotonic() + 60
    with progress.showing_progress([job]):
        while "left" not in lines and time.monotonic() < deadline:
            job.downloaded += 10**6
            time.sleep(0.01)
            lines += capsys.readouterr().err
    assert "[red]x: downloading, " in lines
    assert " of 10.0 GB at " in lines
    assert " left\n" in lines


def test_control_characters_in_a_name_do_not_reach_the_terminal(capsys):
    progress.say("public/\x1b[2Ja.jpg")
    assert capsys.readouterr().out == "public/\\x1b[2Ja.jpg\n"
