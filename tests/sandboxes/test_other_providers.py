"""Providers that are not ours: choosing one, getting the data in, and saying what it does not enforce."""

import filecmp
import os
import re
import shutil
import time
from pathlib import Path

import pytest
import yaml
from inspect_ai.util import SandboxUnavailableError, parse_compose_yaml

from mlebench_inspect import prepare
from mlebench_inspect._util.durations import parse_duration
from mlebench_inspect.errors import SandboxError
from mlebench_inspect.sandboxes.data import require_only_data
from mlebench_inspect.sandboxes.images import ensure_image
from mlebench_inspect.sandboxes.plain import environment, upload
from mlebench_inspect.sandboxes.settings import SandboxSettings
from mlebench_inspect.tasks.build import PAPER_SECONDS
from tests.support import attempts
from tests.support.sandboxes import COMPOSE_FILE, BareSandbox, open_workspace, reach_own_name, shell

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(BareSandbox, "latency", 0)
    monkeypatch.setattr(environment, "RETRY_PAUSES", (0, 0))


@pytest.fixture
def public(tmp_path):
    folder = tmp_path / "contest/prepared/public"
    files = {"train.csv": b"rows", "none": b"", "large.bin": os.urandom(2500), "../private/answers.csv": b"secret"}
    for name, content in (files | {f"images/é {number}.png": os.urandom(300) for number in range(9)}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    (folder / "empty").mkdir()
    (folder / "alias.csv").symlink_to("train.csv")
    return folder


def compose(tmp_path, **changes):
    """Our example with some of its settings changed or, by `None`, left out."""
    service = yaml.safe_load(Path(COMPOSE_FILE).read_text())["services"]["default"] | changes
    kept = {key: value for key, value in service.items() if value is not None}
    (tmp_path / "compose.yaml").write_text(yaml.safe_dump({"services": {"default": kept}}))
    return "docker", str(tmp_path / "compose.yaml")


def mount(source, target):
    return [{"type": "bind", "source": str(source), "target": target, "read_only": True}]


@pytest.mark.parametrize(
    ("task", "override", "name"),
    [
        ({"sandbox": "bare"}, None, "bare"),
        ({"sandbox": "docker"}, "local", "local"),
        pytest.param({"sandbox": "docker"}, "mlebench-local", "local", marks=pytest.mark.heavy),
    ],
)
def test_each_way_to_choose_a_provider_gives_an_attempt_that_is_marked(
    tmp_path, capsys, monkeypatch, task, override, name
):
    prepare(attempts.COMPETITION)
    seen, usual = {"uploaded": 0}, upload.upload

    async def noting_the_time(*arguments):
        await usual(*arguments)
        seen["uploaded"] = time.monotonic()

    monkeypatch.setattr(upload, "upload", noting_the_time)

    async def act(attempt, state):
        assert attempt.meter.spent().seconds <= time.monotonic() - seen["uploaded"], "the upload is free"
        seen.update(machine=attempt.machine, code=Path(attempt.workspace.paths.code))
        await attempts.shell(attempt, 'cp "$D/sample_submission.csv" "$S"')

    log = attempts.evaluate(act, tmp_path, task | {"checkpoints": None}, sandbox=override)
    (record,) = attempts.records(log)
    assert (log.status, record.status, record.conditions.sandbox) == ("success", "graded", name)
    assert (record.conditions.isolated, record.conditions.network) == (False, True)
    assert "The network is on." in seen["machine"]
    assert "network off" not in capsys.readouterr().err
    assert not seen["code"].exists()
    assert name == "bare" or "not-isolated" in log.eval.tags


@pytest.mark.docker
@pytest.mark.heavy
def test_plain_docker_means_our_image_with_the_tasks_limits(tmp_path):
    prepare(attempts.COMPETITION)

    async def act(attempt, state):
        script = 'python -c "import lightgbm" && ! touch "$D/x" && cp "$D/sample_submission.csv" "$S"'
        assert (await attempts.shell(attempt, script)).success

    record = attempts.run_attempt(act, tmp_path, sandbox="docker")
    conditions, hardware = record.conditions, record.conditions.hardware
    assert (record.status, conditions.image, conditions.network, conditions.isolated) == ("graded", "cpu", False, True)
    assert (hardware.cpus, hardware.memory_gb, hardware.unenforced) == (0.5, 1, [])


def test_a_provider_that_cannot_see_our_image_is_asked_for_a_configuration(tmp_path, monkeypatch):
    prepare(attempts.COMPETITION)
    monkeypatch.setattr(BareSandbox, "is_docker_compatible", classmethod(lambda cls: True))
    assert "--sandbox bare:FILE" in attempts.evaluate(None, tmp_path, sandbox="bare").error.message


@pytest.mark.parametrize(
    ("given", "cause"), [("modal", "install the 'inspect-sandboxes' package"), ("docker:no.yaml", "does not exist")]
)
def test_a_provider_or_a_file_that_is_not_there_is_named(given, cause):
    with pytest.raises(SandboxError, match=cause):
        SandboxSettings.from_arguments(given)


@pytest.mark.anyio
async def test_an_upload_in_chunks_arrives_whole_through_a_broken_connection(public, monkeypatch, capsys):
    monkeypatch.setattr(upload, "PART_BYTES", 1000)
    monkeypatch.setattr(upload, "_PROGRESS_SECONDS", 0)
    usual, calls = BareSandbox.exec, []

    async def losing_answers(self, cmd, input=None, cwd=None, env=None, user=None, timeout=None, timeout_retry=True):
        result = await usual(self, cmd, input, cwd, env, user, timeout)
        calls.append((cmd, input))
        if calls.count(calls[-1]) == 1 and (isinstance(input, bytes) or "job-" in cmd[-1]):
            raise RuntimeError("The stream was reset.")
        return result

    monkeypatch.setattr(BareSandbox, "exec", losing_answers)
    async with open_workspace("bare", public) as box:
        copy = Path(box.paths.data)
        names = [str(path.relative_to(public)) for path in public.rglob("*") if path.is_file()]
        assert filecmp.cmpfiles(public, copy, names, shallow=False) == (names, [], [])
        assert ((copy / "alias.csv").readlink(), (copy / "empty").is_dir()) == (Path("train.csv"), True)
        assert "take care not to change it" in (await box.facts()).describe()
        assert (await box.run(["sh", "-c", "echo once >> runs; cat runs"], 60)).output == "once\n"
    assert "Uploaded 5.2 KB of 5.2 KB" in capsys.readouterr().err


@pytest.mark.anyio
async def test_too_much_data_is_refused_with_the_way_to_mount_it(public):
    with (public / "huge").open("wb") as file:
        file.truncate(21 * 10**9)
    with pytest.raises(SandboxError, match=r"more than 20 GB.*Mount it read-only at /home/data"):
        async with open_workspace("bare", public):
            pass


@pytest.mark.anyio
async def test_a_provider_that_can_mount_gets_no_upload(public, monkeypatch, capsys):
    async def mount_by_copying(self, source, target):
        shutil.copytree(source, target, dirs_exist_ok=True)

    monkeypatch.setattr(BareSandbox, "mount", mount_by_copying, raising=False)
    async with open_workspace("bare", public) as box:
        assert await shell(box, f"cat {box.paths.data}/train.csv") == "rows"
    assert "Uploading" not in capsys.readouterr().err


@pytest.mark.anyio
async def test_the_hosts_keys_stay_out_and_a_provider_that_keeps_failing_is_dead(monkeypatch):
    async def failing(self, *arguments, **options):
        raise RuntimeError("The quota is used up.")

    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    async with open_workspace("bare") as box:
        assert "sk-secret" not in await shell(box, "env")
        monkeypatch.setattr(BareSandbox, "exec", failing)
        with pytest.raises(SandboxUnavailableError, match="quota is used up"):
            await box.run(["true"], 60)
        assert "quota is used up" in await box.why_dead()


@pytest.mark.anyio
@pytest.mark.docker
@pytest.mark.heavy
class TestComposeFiles:
    async def test_what_a_careless_file_leaves_open_is_found_and_recorded(self, public, tmp_path):
        careless = compose(tmp_path, volumes=None, user=None, cpus=None, mem_limit=None, pids_limit=None)
        async with open_workspace(careless, public) as box:
            facts = await box.facts()
            assert facts.unenforced == ["cpus", "memory", "processes", "data"]
            assert (facts.cpus, facts.network, facts.memory_gb > 1) == (os.cpu_count(), False, True)
            assert await shell(box, "cat /home/data/train.csv") == "rows"

    async def test_an_upload_is_read_only_for_an_agent_that_is_not_root(self, public, tmp_path):
        async with open_workspace(compose(tmp_path, volumes=None, cpus=0.5), public) as box:
            assert ((await box.facts()).unenforced, box.settings.cpus) == (["cpus"], 0.5)
            assert not (await box.env.exec(["touch", "/home/data/train.csv"])).success

    async def test_a_volume_of_public_folders_is_used(self, public, tmp_path, capsys):
        shutil.copytree(public, tmp_path / "volume/contest/prepared/public", symlinks=True)
        async with open_workspace(
            compose(tmp_path, volumes=mount(tmp_path / "volume", "/mnt/mlebench")), public
        ) as box:
            assert await shell(box, "cat /home/data/train.csv") == "rows"
            assert (await box.facts()).unenforced == []
        assert "Uploading" not in capsys.readouterr().err

    @pytest.mark.parametrize(
        ("source", "target", "cause"),
        [
            ("contest", "/data", "can reach the competition's answers"),
            ("contest/prepared/public/images", "/home/data", "is not the data of"),
        ],
    )
    async def test_a_wrong_mount_is_refused(self, public, tmp_path, source, target, cause):
        with pytest.raises(SandboxError, match=cause):
            async with open_workspace(compose(tmp_path, volumes=mount(tmp_path / source, target)), public) as box:
                await require_only_data(box.env, public, [public.parent / "private/answers.csv"])

    async def test_without_root_the_folders_go_where_the_agent_can_write(self, public, tmp_path):
        async with open_workspace(compose(tmp_path, cap_drop=["ALL"]), public) as box:
            assert box.paths.code.startswith("/tmp/workspace-")
            assert await shell(box, f"touch {box.paths.submission}; cat {box.paths.data}/train.csv") == "rows"

    @pytest.mark.parametrize("changes", [{"cap_drop": ["ALL"]}, {"hostname": None, "extra_hosts": None}])
    async def test_the_sandbox_reaches_itself_by_its_name(self, public, tmp_path, changes):
        async with open_workspace(compose(tmp_path, **changes), public) as box:
            await reach_own_name(box)

    @pytest.mark.parametrize("name", ["compose.yaml", "gpu-compose.yaml"])
    async def test_it_does_so_with_the_files_that_a_run_hands_to_inspect(self, public, tmp_path, name):
        given = yaml.safe_load((ROOT / "src/mlebench_inspect/sandboxes/docker" / name).read_text())
        service = given["services"]["default"] | {"deploy": None, "extra_hosts": None}
        async with open_workspace(compose(tmp_path, **service), public) as box:
            await reach_own_name(box)

    async def test_shared_memory_that_is_mounted_from_the_host_is_not_the_sandboxs_own(self, public, tmp_path):
        (tmp_path / "shm").mkdir()
        volumes = mount(tmp_path / "shm", "/dev/shm")
        async with open_workspace(compose(tmp_path, volumes=volumes, shm_size=None), public) as box:
            assert not box.env.own_shared_memory

    async def test_an_image_without_python_is_explained(self, tmp_path):
        with pytest.raises(SandboxError, match="needs /bin/sh, bash and python3"):
            async with open_workspace(compose(tmp_path, image="debian:bookworm-slim")):
                pass


@pytest.mark.docker
@pytest.mark.heavy
def test_the_example_provider_runs_an_attempt(monkeypatch):
    prepare("practice-wine")
    monkeypatch.setenv("INSPECT_DISPLAY", "none")
    example = {"__name__": "example"}
    exec((ROOT / "sandboxes/own_provider.py").read_text(), example)
    (log,) = example["run"](ensure_image("cpu", print).name)
    (record,) = attempts.records(log)
    assert (record.status, record.conditions.isolated, record.conditions.network) == ("graded", True, False)
    assert record.conditions.hardware.unenforced == ["cpus", "memory", "processes"]


@pytest.mark.parametrize("provider", ["modal", "daytona", "e2b"])
def test_the_examples_are_configurations_that_inspect_can_read(provider):
    file = ROOT / f"sandboxes/{provider}-compose.yaml"
    assert f"x-{provider}" in parse_compose_yaml(str(file), multiple_services=False).extensions
    assert file.read_text().startswith("# NOT RUN")


@pytest.mark.parametrize(("provider", "longest", "spare"), [("modal", 24 * 3600, 3600), ("e2b", 3600, 600)])
def test_every_example_ends_its_attempts_before_the_provider_ends_the_sandbox(provider, longest, spare):
    lifetime = yaml.safe_load((ROOT / f"sandboxes/{provider}-compose.yaml").read_text())[f"x-{provider}"]["timeout"]
    assert lifetime <= longest
    files = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("sandboxes/*.*")]
    lines = [line for file in files for line in file.read_text().replace("\\\n", " ").splitlines()]
    commands = [line for line in lines if re.search(rf"(inspect eval|mlebench run).*sandbox[ =]{provider}\b", line)]
    assert commands
    for command in commands:
        given = re.search(r"--time-limit (\d+\w*)", command)
        seconds = parse_duration(given[1], "s") if given else PAPER_SECONDS
        assert seconds + spare <= lifetime, command


def test_the_daytona_example_is_not_stopped_while_it_trains():
    settings = yaml.safe_load((ROOT / "sandboxes/daytona-compose.yaml").read_text())["x-daytona"]
    assert settings["auto_stop_interval"] == 0


def test_the_compose_files_with_and_without_gpus_differ_in_nothing_else():
    folder = ROOT / "src/mlebench_inspect/sandboxes/docker"
    plain, gpu = (yaml.safe_load((folder / name).read_text()) for name in ("compose.yaml", "gpu-compose.yaml"))
    assert gpu["services"]["default"].pop("deploy")
    assert plain == gpu
