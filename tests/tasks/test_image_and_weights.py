"""A model on Kaggle competitions gets the large image, and pretrained weights or a network."""

import re
import secrets
import shutil
from pathlib import Path

import inspect_ai
import pytest

from mlebench_inspect import prepare
from mlebench_inspect.errors import SandboxError
from mlebench_inspect.reports.read.load import load_runs
from mlebench_inspect.sandboxes import choice, images, weights
from tests.support.attempts import COMPETITION, acting, evaluate, make_task, records, retry, shell, submit
from tests.support.miniatures import TABLE, download_of, mlebench
from tests.support.sandboxes import docker

MODEL = "mockllm/model"
RESNET = "timm/resnet18.a1_in1k"
SITE = "$(python3 -c 'import site; print(site.getsitepackages()[0])')"
FAKE_LIBRARIES = f"RUN mkdir {SITE}/torch-2.9.dist-info {SITE}/timm-1.0.dist-info"
LOOK = f"test -d {SITE}/torch-2.9.dist-info && echo torch; ls /opt/weights/*/complete 2> /dev/null"


@pytest.fixture
def task(data_dir, tmp_path, monkeypatch):
    """The arguments of a task on a Kaggle competition in Docker, on a host with no weights."""
    monkeypatch.setenv("MLEBENCH_WEIGHTS", str(tmp_path / "weights"))
    prepare(TABLE, archive=download_of(TABLE))
    return {"name": "lite", "competitions": TABLE, "sandbox": "docker", "gpus": 0}


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """Folders for two images: `gpu`, which is `cpu` with the names of PyTorch and timm, and `own`, on any base."""
    folder, mark = tmp_path_factory.mktemp("images"), f"stand-in={secrets.token_hex(6)}"
    shutil.copytree(images.build_folder("cpu"), folder / "cpu")
    shutil.copytree(images.build_folder("full"), folder / "gpu")
    small = images.ensure_image("cpu", print).name
    (folder / "gpu/Dockerfile").write_text(f"FROM {small}\nUSER root\n{FAKE_LIBRARIES}\nLABEL {mark}\n")
    (folder / "own").mkdir()
    (folder / "own/Dockerfile").write_text(f"ARG BASE_IMAGE\nFROM $BASE_IMAGE\nLABEL {mark} own=1\n")
    (folder / "own/start.sh").write_text(
        f"({LOOK}) | grep -q torch && cp /home/data/sample*.csv $SUBMISSION_DIR/submission.csv\n"
    )
    yield folder
    for tag in docker("images", "--format", "{{.Repository}}:{{.Tag}}", "--filter", f"label={mark}").split():
        if "<none>" not in tag:
            docker("rmi", tag)


@pytest.fixture
def small_full(stand_ins, monkeypatch):
    monkeypatch.setattr(images, "_HERE", stand_ins)
    choice._image_tag.cache_clear()
    yield stand_ins
    choice._image_tag.cache_clear()


def add_weights():
    model = weights.weights_folder() / f"models--{RESNET.replace('/', '--')}"
    model.mkdir(parents=True)
    (model / "complete").write_text("abc")


class Looker:
    """A solver that notes whether it has PyTorch and weights. It breaks the first `faults` times."""

    def __init__(self, faults=0):
        self.found, self.faults = [], faults

    async def __call__(self, attempt, state):
        seen = (await shell(attempt, LOOK)).stdout
        self.found.append(("torch" in seen, "complete" in seen))
        await submit(attempt, attempt.data.sample_submission.read_text())
        if len(self.found) <= self.faults:
            raise ConnectionError("The power failed.")


@pytest.mark.parametrize(
    ("arguments", "model", "image"),
    [
        ({"weights": False}, MODEL, "full"),
        ({"network": True}, MODEL, "full"),
        ({"image": "cpu"}, MODEL, "cpu"),
        ({"name": "practice", "competitions": COMPETITION}, MODEL, "cpu"),
        ({"agent": "baseline"}, MODEL, "cpu"),
        ({}, "none/none", "cpu"),
    ],
)
def test_the_image_that_a_run_gets_when_it_is_not_refused(task, tmp_path, monkeypatch, arguments, model, image):
    async def only_name_it(settings, dockerfile):
        raise SandboxError(f"Asked for {settings.image}.")

    monkeypatch.setattr("mlebench_inspect.tasks.launch.prepare_host", only_name_it)
    (log,) = inspect_ai.eval(make_task(**task | arguments), model=model, log_dir=str(tmp_path), display="none")
    assert f"Asked for {image}." in log.error.message


@pytest.mark.parametrize(
    ("arguments", "images_planned"),
    [
        (f"-c {TABLE}", ["full"]),
        (f"-c {TABLE} --model a/b -T image=cpu", ["cpu"]),
        (f"-c {TABLE} --agent dummy", ["cpu"]),
        (f"-c {TABLE} --agent aide,baseline", ["full", "cpu"]),
        (f"-c {COMPETITION} --model a/b", ["cpu"]),
    ],
)
def test_the_plan_names_the_same_image(arguments, images_planned):
    assert re.findall(r"sandbox, image (\w+)", mlebench("plan", *arguments.split()).stdout) == images_planned


def test_neither_weights_nor_a_network_is_refused_before_the_image_is_built(task, tmp_path, monkeypatch):
    monkeypatch.setattr(images, "ensure_image", lambda *_: pytest.fail("An image was asked for."))
    for _ in range(2):  # An eval set tries again by itself.
        log = retry(Looker(), tmp_path, task, model=MODEL)
        assert "mlebench weights pull" in log.error.message
        assert records(log) == []


def test_an_arm_machine_is_told_its_choices(task, tmp_path, monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "arm64")
    assert "image=cpu" in evaluate(Looker(), tmp_path, task, model=MODEL).error.message


@pytest.mark.docker
@pytest.mark.parametrize("route", [{}, pytest.param({"sandbox": "docker"}, marks=pytest.mark.heavy)])
def test_the_sandbox_is_the_large_one_and_has_weights_unless_none_are_wanted(task, small_full, tmp_path, route):
    add_weights()
    looker = Looker()
    for wanted, offered in ((True, [RESNET]), (False, [])):
        log = inspect_ai.eval(
            make_task(**task, weights=wanted),
            solver=acting(looker),
            model=MODEL,
            log_dir=str(tmp_path / "logs"),
            display="none",
            **route,
        )[0]
        (record,) = records(log)
        assert (record.status, record.conditions.image, record.conditions.weights) == ("graded", "gpu", offered)
    assert looker.found == [(True, True), (True, False)]
    assert len(load_runs(tmp_path / "logs")) == 2


@pytest.mark.docker
@pytest.mark.heavy
def test_a_dockerfile_is_built_on_the_large_image_and_judged_by_its_libraries(task, small_full, tmp_path):
    own = task | {"image": str(small_full / "own")}
    log = evaluate(Looker(), tmp_path, own, model=MODEL)
    assert "mlebench weights pull" in log.error.message
    assert records(log) == []

    add_weights()
    outside = make_task(**task, agent="external", agent_args={"agent": own["image"]})
    (log,) = inspect_ai.eval(outside, model=MODEL, log_dir=str(tmp_path), display="none")
    (record,) = records(log)
    assert record.status == "graded", "it hands in a file only if it has PyTorch"
    assert record.conditions.image == images.ensure_image(own["image"], print, "full").name


@pytest.mark.docker
@pytest.mark.heavy
def test_another_providers_sandbox_is_judged_by_what_it_mounts(task, small_full, tmp_path):
    add_weights()
    ours = Path(choice.__file__).with_name("docker") / "compose.yaml"
    lines = [line for line in ours.read_text().splitlines() if "/opt/weights" not in line]
    (compose := tmp_path / "compose.yaml").write_text("\n".join(lines))
    looker = Looker()
    log = evaluate(looker, tmp_path, task | {"sandbox": f"docker:{compose}"}, model=MODEL)
    (record,) = records(log)
    assert (record.status, record.conditions, looker.found) == ("error", None, [])
    assert "mount that folder at /opt/weights" in record.error


@pytest.mark.docker
def test_a_retry_keeps_the_image_and_the_lack_of_weights_that_its_run_began_with(
    task, small_full, tmp_path, monkeypatch
):
    looker = Looker(faults=1)
    with monkeypatch.context() as patch:  # As release 0.2.0 did.
        patch.setattr("mlebench_inspect.tasks.launch.uses_model", lambda model, traits: False)
        retry(looker, tmp_path, task, model=MODEL)
    add_weights()
    (record,) = records(retry(looker, tmp_path, task, model=MODEL))
    assert (record.status, record.resumptions, record.conditions.image) == ("graded", 1, "cpu")
    assert looker.found == [(False, False)] * 2


@pytest.mark.docker
@pytest.mark.heavy
def test_a_retry_on_the_large_image_waits_for_the_weights_that_its_run_had(task, small_full, tmp_path):
    add_weights()
    looker = Looker(faults=1)
    retry(looker, tmp_path, task, model=MODEL)
    shutil.rmtree(weights.weights_folder())
    assert "earlier attempts had them" in retry(looker, tmp_path, task, model=MODEL).error.message
    add_weights()
    (record,) = records(retry(looker, tmp_path, task, model=MODEL))
    assert (record.status, record.resumptions, record.conditions.image) == ("graded", 1, "gpu")
    assert looker.found == [(True, True)] * 2
