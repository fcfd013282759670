"""Every command sees the same logs in a folder."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from mlebench_inspect.attempts import log_files
from mlebench_inspect.attempts.launch_files import LaunchFile, store_of_log
from mlebench_inspect.attempts.log_files import UnreadablePathError, find_logs
from mlebench_inspect.attempts.record import Budget
from mlebench_inspect.cli import main
from tests.support.logs import grid, write_log

COMPETITION = "leaf-classification"
LOGS = {
    "plain": "logs/2025-01-01T00-00-00_lite_id-plain.eval",
    "nested": "logs/shards/1/2025-01-01T00-00-00_lite_id-nested.json",
    "renamed": "logs/best_id-renamed.json",
    "linked": "elsewhere/2025-01-01T00-00-00_lite_id-linked.eval",
}
NOT_RESULTS = {
    "stored": "logs/artifacts/attempts/2025-01-01T00-00-00_lite_id-stored.eval",
    "exported": f"logs/group/{COMPETITION}/code/2025-01-01T00-00-00_lite_id-exported.eval",
    "checkpointed": "logs/a.checkpoints/2025-01-01T00-00-00_lite_id-checkpointed.eval",
    "hidden": "logs/.trash/2025-01-01T00-00-00_lite_id-hidden.eval",
}


def add_run(path, name):
    """A log and a launch in its store. Whatever reads either one prints `id-NAME`."""
    write_log(path, grid({COMPETITION: ["gold"]}), model=f"lab/id-{name}")
    plan = {"competitions": [COMPETITION], "seeds": 1, "first_seed": 1, "budget": Budget()}
    launch = LaunchFile(eval_id=name, created="2025", task="lite", label=f"id-{name}", **plan)
    _, folder = store_of_log(path)
    folder.mkdir(parents=True)
    (folder / "launch-1.json").write_text(launch.model_dump_json())


@pytest.fixture
def logs(tmp_path):
    for name, place in (LOGS | NOT_RESULTS).items():
        add_run(tmp_path / place, name)
    folder = tmp_path / "logs"
    (folder / "group" / "submission.jsonl").touch()
    (folder / "link").symlink_to(tmp_path / "elsewhere")
    (folder / "shards" / "latest.json").symlink_to(tmp_path / LOGS["nested"])
    (folder / "shards" / "1" / "newest.json").symlink_to(tmp_path / LOGS["nested"])
    (folder / "shards" / "circle").symlink_to(folder)
    (folder / "2025-01-01T00-00-00_id-notes.json").write_text(json.dumps({"version": 1}))
    return folder


@pytest.mark.parametrize(
    "words",
    [
        ["report"],
        ["compare"],
        ["export", "--no-submissions", "--out=out"],
        ["show", COMPETITION],
        ["status"],
        ["regrade", "--dry-run"],
        ["audit", "--only=leak_use"],
    ],
    ids=lambda words: words[0],
)
def test_every_command_sees_the_same_logs(logs, words, monkeypatch):
    monkeypatch.chdir(logs.parent)
    command, *options = words
    result = CliRunner().invoke(main, [command, "logs", *options], catch_exceptions=False)
    seen = {name for name in [*LOGS, *NOT_RESULTS, "notes"] if f"id-{name}" in result.output}
    assert seen == set(LOGS), result.output


def test_a_log_that_is_named_counts_wherever_it_lies_and_each_counts_once(logs):
    stored = logs.parent / NOT_RESULTS["stored"]
    found = find_logs([logs, stored, logs.parent / "elsewhere", logs.parent / LOGS["plain"]])
    assert len(found) == len(LOGS) + 1
    assert stored in found


def test_a_broken_link_is_an_error_and_a_log_that_was_just_removed_is_not(logs, monkeypatch):
    removed = logs.parent / LOGS["plain"]
    is_log = log_files.is_log

    def while_it_is_removed(path):
        removed.unlink(missing_ok=True)
        return is_log(path)

    monkeypatch.setattr(log_files, "is_log", while_it_is_removed)
    assert len(find_logs([logs])) == len(LOGS) - 1
    (logs / "lost.eval").symlink_to(logs / "nowhere")
    with pytest.raises(UnreadablePathError, match=r"lost\.eval cannot be read"):
        find_logs([logs])


def test_finding_local_logs_imports_no_inspect(logs):
    program = f"""
import sys
from pathlib import Path
from mlebench_inspect.attempts.log_files import find_logs
print(len(find_logs([Path({str(logs)!r})])), "inspect_ai" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == [str(len(LOGS)), "False"]
