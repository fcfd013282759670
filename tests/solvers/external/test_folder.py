import io
import os
import re
import tarfile

import pytest

from mlebench_inspect._inspect.refusals import INSPECT_REFUSAL, plain_text
from mlebench_inspect.solvers import external
from mlebench_inspect.solvers.external import folder as folders
from mlebench_inspect.solvers.external.folder import SHIPPED, AgentFolder


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "agent").mkdir()
    (tmp_path / "agent/start.sh").write_text("true\n")
    return tmp_path / "agent"


def refusal(*args, **kwargs):
    with pytest.raises(INSPECT_REFUSAL) as refused:
        external(*args, **kwargs)
    return plain_text(refused.value)


def members(folder):
    with tarfile.open(fileobj=io.BytesIO(AgentFolder.find(folder).pack())) as archive:
        return {member.name: member.linkname or member.mode for member in archive}


def test_what_is_not_an_agent_is_refused_with_the_choices(folder):
    assert "needs an agent" in refusal()
    assert "is not a folder" in refusal("aide-ml")
    assert "has no start.sh" in refusal(str(folder.parent))
    assert "aideml, openhands-sdk" in refusal(str(folder / "start.sh"))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (b"step: 3", "the settings are format, steps, args, env"),
        (b"steps: 0", "steps is not valid"),
        (b"format: 2\nnew: 1", "needs a newer mlebench_inspect"),
        (b"- a list", "must hold lines"),
        (b"steps: [", "not valid YAML"),
        (b"steps: \xff", "line 1: the text is not UTF-8"),
        (b"env: {OPENAI_API_KEY: mine}", "OPENAI_API_KEY is set by the solver"),
        (b"env: {A=B: c}", "not the name of a variable"),
        (b'args: ["a\\0"]', "NUL"),
        (b"args: [[nested]]", "args, entry 1 is not valid"),
        (b"#" * 200_000, "is over 20 kB"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_settings_are_refused_before_the_run(folder, settings, cause):
    (folder / "settings.yaml").write_bytes(settings)
    assert cause in refusal(str(folder))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_settings_reach_the_agent_as_they_were_written(folder, encoding):
    (folder / "settings.yaml").write_text("args: [Größe, 3.10]\r\nenv: {A: True, B: 010, C: no}\r\n", encoding)
    settings = AgentFolder.find(folder).settings()
    assert (settings.steps, settings.args) == (500, ["Größe", "3.10"])
    assert settings.env == {"A": "True", "B": "010", "C": "no"}


def test_bad_arguments_are_refused(folder):
    assert "-S build must be" in refusal(str(folder), build="no")
    assert "-S: env is not valid" in refusal(str(folder), env="A=b")
    assert "STEP_LIMIT is set by the solver" in refusal(str(folder), env={"STEP_LIMIT": 3})


def test_a_script_with_windows_line_endings_is_refused(folder):
    (folder / "start.sh").write_bytes(b"true\r\n")
    assert "Windows line endings" in refusal(str(folder))


def test_the_copy_keeps_modes_and_inner_links_and_leaves_out_keys(folder):
    for name in ("lib/tool", "lib/.env", ".git/config"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("text")
    (folder / "lib/tool").chmod(0o700)
    (folder / "alias").symlink_to(folder / "lib")
    os.mkfifo(folder / "pipe")
    assert members(folder) == {"alias": "lib", "start.sh": 0o644, "lib/tool": 0o755}


def test_the_copy_keeps_folders_that_hold_nothing_to_copy(folder):
    for name in ("runs/first", "cache/__pycache__"):
        (folder / name).mkdir(parents=True)
    assert members(folder) == {"start.sh": 0o644, "cache": 0o755, "runs/first": 0o755}


def test_a_link_to_the_hosts_other_files_is_refused(folder):
    (folder / "answers").symlink_to(folder.parent)
    assert "answers leads out of the agent's folder" in refusal(str(folder))


def test_a_huge_folder_is_refused_unread(folder):
    with (folder / "weights.bin").open("wb") as file:
        file.truncate(1000 * folders.MAX_BYTES)
    assert "over 100 MB" in refusal(str(folder))


def test_the_same_files_give_the_same_bytes(folder):
    before = AgentFolder.find(folder).pack()
    os.utime(folder / "start.sh", (0, 0))
    assert AgentFolder.find(folder).pack() == before


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_agent_goes_by_name_and_pins_its_packages(name):
    shipped = AgentFolder.find(name)
    assert shipped.settings().steps == 500
    assert re.search(rf"{name}==\d", (shipped.path / "Dockerfile").read_text() + (pins := _pins(shipped)))
    assert all(re.fullmatch(r"[\w.-]+==[\w.]+", line) for line in pins.splitlines())
    assert "pandas" not in pins  # It would hide the image's from the agent's scripts.
    assert {"start.sh", "Dockerfile"} <= members(name).keys()


def _pins(shipped):
    return (shipped.path / "requirements.txt").read_text()
