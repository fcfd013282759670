"""`mlebench doctor`."""

import json
import re
import shlex
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import click

from mlebench_inspect._inspect.restic import restic_path
from mlebench_inspect._util.disk import free_bytes, spoken_size, writable
from mlebench_inspect._util.network import offline
from mlebench_inspect.benchmark import catalog
from mlebench_inspect.benchmark.catalog import split
from mlebench_inspect.benchmark.documents import lacks_description
from mlebench_inspect.benchmark.prepared import data_folder, locate, with_folders
from mlebench_inspect.cli.grading_options import data_dir_option
from mlebench_inspect.cli.progress import say
from mlebench_inspect.competitions import plugins
from mlebench_inspect.data.kaggle_client import Kaggle
from mlebench_inspect.data.kaggle_site import HOW_TO_SIGN_IN
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.models.checkup import check_model
from mlebench_inspect.sandboxes import engine
from mlebench_inspect.sandboxes.hardware import compute_capabilities, host_gpus
from mlebench_inspect.sandboxes.weights import DEFAULT_WEIGHTS, cached_weights, weights_folder

MIN_COMPOSE_VERSION = (2, 24)  # from here on, a read-only mount is read-only all the way down
MIN_COMPUTE_CAPABILITY = 7.0  # the oldest for which our full image's PyTorch, 2.9 for CUDA 12.8, has kernels


@dataclass(frozen=True)
class Result:
    status: Literal["ok", "warning", "failed"]
    found: str
    remedy: str = ""


@click.command("doctor")
@data_dir_option
@click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
@click.option("--model", help="Also make two tiny calls to this model, one with a tool. Name it as for Inspect.")
@click.option("--model-base-url", help="The address of that model's server, as for Inspect.")
def command(data_dir: Path | None, as_json: bool, model: str | None, model_base_url: str | None) -> None:
    """Check that this machine is ready for a run of MLE-bench Lite, and say how to fix what is not.

    The exit code is 1 if a check fails. A warning marks what only some runs need.

    \b
    Docker       Fails if the engine is absent, too old, not permitted, a snap or Podman.
    Compose      Warns if it is absent or older than 2.24. Only Inspect's own Docker sandbox uses it.
    GPUs         Fails if nvidia-smi fails, the NVIDIA Container Toolkit is absent, or a card is too old.
                 Warns if there is none, or if Docker uses the systemd cgroup driver.
    Checkpoints  Fails if restic does not run. Warns if it is absent, and says where to put it.
    Kaggle       Fails if the credentials do not work, or only warns if all of Lite is prepared.
                 With MLEBENCH_OFFLINE they are not checked.
    Disk         Warns if the rest of Lite would not fit in the data folder, or cannot be written there.
    Data         Fails if a competition is damaged or, unless offline, lacks Kaggle's description.
                 Warns if some are unverified, or Lite is not all prepared.
    Weights      Warns if any of the default pretrained models is missing.
    Plug-ins     Warns if an installed plug-in has a problem.
    Model        With --model, fails if it does not answer. Warns if it does not call a tool.
    """
    folder = data_folder(data_dir)
    checks: dict[str, Callable[[], Result]] = {
        "Docker": _docker,
        "Compose": _compose,
        "GPUs": _gpus,
        "Checkpoints": _checkpoints,
        "Kaggle": lambda: _kaggle(folder),
        "Disk": lambda: _disk(folder),
        "Data": lambda: _data(folder),
        "Weights": _weights,
    }
    errors = plugins.installed().errors
    if errors:
        checks["Plug-ins"] = lambda: Result("warning", " ".join(errors))
    if model:
        checks["Model"] = lambda: _model(model, model_base_url)
    results = {}
    for name, check in checks.items():
        result = _outcome(check)
        results[name] = result
        if not as_json:
            say(f"{result.status:8} {name:12} {result.found}")
            if result.remedy:
                say(f"{'':21} {result.remedy}")
    if as_json:
        click.echo(json.dumps({name.lower(): asdict(result) for name, result in results.items()}, indent=2))
    if any(result.status == "failed" for result in results.values()):
        raise click.exceptions.Exit(1)


def _outcome(check: Callable[[], Result]) -> Result:
    try:
        return check()
    except (MlebenchError, OSError) as error:
        cause, _, remedy = re.sub(r"\.\s+", ".\n", str(error), count=1).partition("\n")
        return Result("failed", cause, remedy.replace("\n", " "))


def _model(name: str, base_url: str | None) -> Result:
    checkup = check_model(name, base_url)
    return Result("warning" if checkup.remedy else "ok", checkup.found, checkup.remedy)


def _docker() -> Result:
    facts = engine.info()
    return Result("ok", f"{facts['ServerVersion']}, with {facts['NCPU']} CPUs and {spoken_size(facts['MemTotal'])}")


def _compose() -> Result:
    found = re.search(r"(\d+)\.(\d+)[.\d]*", _output("docker", "compose", "version", "--short") or "")
    if found and (int(found[1]), int(found[2])) >= MIN_COMPOSE_VERSION:
        return Result("ok", found[0])
    problem = f"{found[0]} is too old" if found else "Not installed"
    return Result(
        "warning",
        f"{problem}. Inspect's own Docker sandbox needs it; ours does not.",
        f"Install {'.'.join(map(str, MIN_COMPOSE_VERSION))} or later: https://docs.docker.com/compose/install/",
    )


def _gpus() -> Result:
    gpus = host_gpus()
    models = ", ".join(gpu.model for gpu in gpus)
    if not models:
        return Result(
            "warning",
            "None. Attempts run on CPUs alone; the paper's had one A10 each.",
            "If this machine has one, install the NVIDIA driver and check CUDA_VISIBLE_DEVICES.",
        )
    facts = _engine_facts()
    has_toolkit = any(shutil.which(program) for program in ("nvidia-container-runtime-hook", "nvidia-ctk"))
    if not has_toolkit and "nvidia" not in facts.get("Runtimes", ()):
        return Result(
            "failed",
            f"{models}, which Docker cannot pass to a container.",
            "Install the NVIDIA Container Toolkit and restart Docker, or pass -T gpus=0.",
        )
    capabilities = compute_capabilities()
    for gpu in gpus:
        capability = capabilities.get(gpu.card or gpu.uuid, MIN_COMPUTE_CAPABILITY)
        if capability < MIN_COMPUTE_CAPABILITY:
            return Result(
                "failed",
                f"{gpu.model} has compute capability {capability}, and our image's PyTorch needs "
                f"{MIN_COMPUTE_CAPABILITY} or more.",
                "Pass -T image with an older PyTorch (docs/sandboxes.md), or -T gpus=0.",
            )
    if facts.get("CgroupDriver") == "systemd":
        return Result(
            "warning",
            f"{models}. Docker uses the systemd cgroup driver, so `systemctl daemon-reload` can take a GPU away.",
            "Our sandbox guards against that, and a retry resumes an attempt that loses one: see docs/sandboxes.md.",
        )
    return Result("ok", models)


def _engine_facts() -> dict[str, Any]:
    try:
        return engine.info()
    except MlebenchError:  # the check of Docker says why
        return {}


def _checkpoints() -> Result:
    path = restic_path()
    remedy = f"Run `inspect download restic`, or copy that release of restic to {path}"
    if not path.exists():
        return Result("warning", "restic is missing. Where a run cannot download it, it keeps no checkpoints.", remedy)
    version = _output(str(path), "version")
    if version:
        return Result("ok", " ".join(version.split()[:2]))
    return Result("failed", f"{path} does not run.", f"Delete it. {remedy}")


def _kaggle(folder: Path) -> Result:
    if offline():
        return Result("warning", "The credentials were not checked, because MLEBENCH_OFFLINE is set.", HOW_TO_SIGN_IN)
    result = _outcome(_sign_in)
    if result.status == "failed" and not _lite_to_prepare(folder):
        return Result("warning", f"{result.found} Only further downloads need Kaggle.", result.remedy)
    return result


def _sign_in() -> Result:
    kaggle = Kaggle(tries=2, wait_for_limit=False)
    kaggle.entered()  # signing in does not test a legacy key
    return Result("ok", f"Signed in as {kaggle.username}")


def _disk(folder: Path) -> Result:
    sizes = sorted((catalog.competition(name).size_gb or 0) * 1e9 for name in _lite_to_prepare(folder))
    needed = sum(sizes) + sum(sizes[-2:])
    free = free_bytes(folder)
    elsewhere = "set MLEBENCH_DATA_DIR to another folder."
    if not writable(folder):
        if not sizes:
            return Result("ok", f"{folder} is read-only")
        return Result("warning", f"{folder} is read-only.", f"To prepare more data, {elsewhere}")
    if free is None:
        return Result("warning", f"The file system of {folder} does not tell its free space.", "Check it by hand.")
    if free < needed:
        found = f"{spoken_size(free)} free in {folder}. What Lite still lacks needs about {spoken_size(needed)}."
        return Result("warning", found, f"Free some space, prepare fewer competitions, or {elsewhere}")
    return Result("ok", f"{spoken_size(free)} free in {folder}")


def _data(folder: Path) -> Result:
    states = {each.competition.id: each.state for each in with_folders(folder)}
    option = "" if folder == data_folder() else f" --data-dir {shlex.quote(str(folder))}"
    damaged = ",".join(name for name, state in states.items() if state == "damaged")
    if damaged:
        return Result("failed", f"Incomplete or damaged: {damaged}", f"Run `mlebench prepare -c {damaged}{option}`.")
    undescribed = ",".join(each.competition.id for each in with_folders(folder) if lacks_description(each))
    if undescribed:
        found = f"Kaggle's description is missing or edited: {undescribed}."
        command = f"`mlebench prepare -c {undescribed}{option}`"
        if offline():
            return Result("warning", f"{found} Offline runs go on without it.", f"With a network, run {command}.")
        return Result("failed", found, f"Run {command}, or give runs -T description=brief.")
    lite = len(split("lite"))
    lacking = len(_lite_to_prepare(folder))
    prepared = sum(state != "missing" for state in states.values())
    found = f"{prepared} prepared, with {lite - lacking} of Lite's {lite}"
    unverified = sum(state == "unverified" for state in states.values())
    if unverified:
        return Result("warning", f"{found}; {unverified} unverified.", f"Run `mlebench verify{option}`.")
    if lacking:
        return Result("warning", f"{found}.", f"Run `mlebench prepare --lite{option}`.")
    return Result("ok", found)


def _weights() -> Result:
    names = cached_weights()
    remedy = "Run `mlebench weights pull`."
    if not names:
        return Result("warning", "None. A model on Kaggle competitions needs them, or -T network=true.", remedy)
    found = f"{len(names)} in {weights_folder()}"
    lacking = set(DEFAULT_WEIGHTS) - set(names)
    if lacking:
        return Result("warning", f"{found}, without {len(lacking)} of the default models.", remedy)
    return Result("ok", found)


def _lite_to_prepare(folder: Path) -> list[str]:
    return [name for name in split("lite") if not locate(name, folder).exists]


def _output(*command: str) -> str | None:
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=30, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return None
