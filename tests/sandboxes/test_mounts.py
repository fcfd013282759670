"""Every provider follows the settings' list of mounts, whatever is on it."""

import os
from pathlib import Path

import pytest
import yaml

from mlebench_inspect.errors import SandboxError
from mlebench_inspect.sandboxes import docker
from mlebench_inspect.sandboxes.choice import sandbox_metadata
from mlebench_inspect.sandboxes.data import require_only_data
from mlebench_inspect.sandboxes.mounts import Mount, metadata_key
from mlebench_inspect.sandboxes.settings import SandboxSettings
from tests.support.sandboxes import ALL_BACKENDS, COMPOSE_FILE, OTHER_PROVIDERS, BareSandbox, open_workspace, shell

pytestmark = pytest.mark.anyio
SETTINGS = SandboxSettings(sandbox="local", network=True, cpus=1, memory_gb=1, gpus=0)


@pytest.fixture
def notes(tmp_path, monkeypatch):
    """A folder that is on the list as one more mount, of which no provider knows."""
    folder = tmp_path / "notes"
    folder.mkdir()
    (folder / "hint.txt").write_text("Use folds.")
    usual = SandboxSettings.mounts
    added = Mount(name="notes", title="folder of notes", source=folder, target="/opt/notes")
    monkeypatch.setattr(SandboxSettings, "mounts", lambda self: [*usual(self), added])
    monkeypatch.setattr(BareSandbox, "latency", 0)
    return folder


@pytest.fixture
def public(tmp_path):
    folder = tmp_path / "public"
    folder.mkdir()
    (folder / "train.csv").write_text("rows")
    return folder


@pytest.mark.parametrize("backend", [*ALL_BACKENDS, *OTHER_PROVIDERS])
async def test_a_new_mount_is_read_and_where_there_is_isolation_not_written(notes, public, backend):
    async with open_workspace(backend, public) as box:
        await box.check()
        place = box.env.mounts["notes"].target
        assert await shell(box, f"cat {place}/hint.txt") == "Use folds."
        if box.settings.isolated:
            assert place == "/opt/notes"
            for change in ("touch new", "echo more >> hint.txt", "rm hint.txt"):
                assert not (await box.env.exec(["sh", "-c", change], cwd=place)).success
            assert "notes" not in (await box.facts()).unenforced
        elif backend != "local":
            assert "notes" in (await box.facts()).unenforced


@pytest.mark.parametrize("backend", [*ALL_BACKENDS, *OTHER_PROVIDERS])
async def test_no_attempt_starts_without_a_folder_that_it_should_have(notes, public, backend):
    notes.rename(notes.with_name("moved"))
    async with open_workspace(backend, public) as box:
        with pytest.raises(SandboxError, match=f"has no folder of notes, because {notes} was not a folder"):
            await require_only_data(box.env, public, [])


@pytest.mark.docker
@pytest.mark.heavy
async def test_answers_that_were_uploaded_with_a_mount_are_found(notes, public):
    async with open_workspace("compose", public) as box:
        with pytest.raises(SandboxError, match=r"can reach the competition's answers.* at /opt/notes/hint\.txt"):
            await require_only_data(box.env, public, [notes / "hint.txt"])


def test_a_samples_metadata_names_the_source_of_each_mount(notes, tmp_path):
    metadata = sandbox_metadata(SETTINGS, tmp_path)
    sources = [metadata[key] for key in ("sandbox_data", "sandbox_weights", "sandbox_notes")]
    assert sources == [str(tmp_path), os.devnull, str(notes)]
    assert SETTINGS.for_sample(metadata).data == str(tmp_path)
    assert SETTINGS.for_data(notes).for_sample(metadata).data == str(notes)
    assert SETTINGS.for_sample(sandbox_metadata(SETTINGS, None)).data is None


@pytest.mark.parametrize("file", [Path(docker.__file__).with_name("compose.yaml"), Path(COMPOSE_FILE)])
def test_our_compose_files_mount_what_the_list_says_and_all_that_is_never_uploaded(file):
    volumes = yaml.safe_load(file.read_text())["services"]["default"]["volumes"]
    for mount in SETTINGS.mounts():
        source = f"${{SAMPLE_METADATA_{metadata_key(mount.name).upper()}:-/dev/null}}"
        volume = {"type": "bind", "source": source, "target": mount.target, "read_only": True}
        if volume in volumes:
            volumes.remove(volume)
        else:
            assert not mount.optional
    assert volumes == []
