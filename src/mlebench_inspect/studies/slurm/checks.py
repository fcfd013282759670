"""What is found before anything is submitted. The machine that submits may have no GPU, and run no sandbox.

### What is checked before jobs are submitted

Nothing is submitted, and the plan is not changed, if:

- a competition, its description, the SIF file or the pretrained weights are missing;
- the solver or a model's provider is unknown, an API key is missing, or a cost limit lacks a price;
- a job would be smaller than its attempt, no node is large enough, or the partition's time limit is shorter than the
  job's;
- the partition has several kinds of GPU and you chose none, since attempts on different kinds are not one run;
- the logs are at a URL, or on a file system whose locks do not work or hold only within a node: Lustre with
  `localflock` or `noflock`, or NFS with `nolock` or `local_lock`;
- the sandbox is `k8s`.

The command also makes the copies of data without leaks, and the image of an outside agent, so that no job waits for
them. With an image other than `cpu` or `full`, only a job can find that weights are missing. The nodes' Docker engines
are not checked. Locks that are local with no mount option to say so are not detected.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import anyio

from mlebench_inspect.attempts.log_files import Location
from mlebench_inspect.errors import MlebenchError, SandboxError
from mlebench_inspect.sandboxes.choice import prepare_shared, will_lack_weights
from mlebench_inspect.studies.plan import store_of_study
from mlebench_inspect.studies.request import Request
from mlebench_inspect.studies.running import check_models
from mlebench_inspect.studies.slurm import cluster
from mlebench_inspect.studies.slurm.shared_locks import require_shared_locks
from mlebench_inspect.tasks.hooks import Scheduler
from mlebench_inspect.tasks.readiness import no_weights_message, require_data, require_models
from mlebench_inspect.tasks.run_choices import wants_full_image
from mlebench_inspect.tasks.solver_plan import image_folder, solvers_of, uses_model

_LOADED_IN_PROCESS = ("hf/", "nnterp/", "sglang/", "transformer_lens/")
"""To make such a model is to load its weights."""


def shared_folder(logs: Location) -> Path:
    """The study's folder as jobs are given it. Raises unless they can be submitted, and can work there."""
    for name in ("sbatch", "squeue", "scontrol", "sinfo"):
        cluster.program(name)
    if not isinstance(logs, Path):
        raise MlebenchError(
            f"Jobs share a study through a file system, so it cannot be at {logs}. Give --log-dir a folder that "
            "every node has, and copy it there afterwards."
        )
    folder = logs.absolute()
    if "\\" in str(folder):
        raise MlebenchError(
            f"Slurm cannot give each job its own output in {folder}, whose path has a backslash. Give another "
            "--log-dir."
        )
    require_shared_locks(store_of_study(folder).root)
    return folder


@contextmanager
def ignoring_own_gpus() -> Iterator[None]:
    """For making tasks that run elsewhere. A login node often has an `nvidia-smi` that fails."""
    before = os.environ.get("CUDA_VISIBLE_DEVICES")
    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
    try:
        yield
    finally:
        if before is None:
            del os.environ["CUDA_VISIBLE_DEVICES"]
        else:
            os.environ["CUDA_VISIBLE_DEVICES"] = before


def checked(request: Request) -> Request:
    """The request, examined. Raises if its jobs would be rejected, as far as that shows without a sandbox.

    It also makes whatever hundreds of jobs would otherwise wait for, such as the copies of data without leaks.
    """
    task = request.make_task()
    request = request.examined(task)
    settings = request.settings
    if not settings.model.startswith(_LOADED_IN_PROCESS):
        check_models(request)
    assert isinstance(task.early_stopping, Scheduler)
    built = task.early_stopping.built
    if built.sandbox.sandbox == "k8s":
        raise MlebenchError("Kubernetes schedules its sandboxes itself. Leave out --slurm, or choose another sandbox.")
    solvers = solvers_of(task.solver)
    roles = list(settings.models_of_roles())
    require_models(settings.model, roles, solvers, built.options.audits, settings.cost_limit)
    require_data(list(built.data), task.dataset)

    sandbox = built.sandbox
    needs_weights = False
    if wants_full_image(built.data, uses_model(settings.model, [each.traits for each in solvers])):
        sandbox = sandbox.preferring_full_image()
        needs_weights = sandbox.weights
    dockerfile = image_folder(solvers)
    if needs_weights and anyio.run(will_lack_weights, sandbox, dockerfile, None):
        raise SandboxError(no_weights_message(sandbox, has_begun=False))
    prepare_shared(sandbox, dockerfile)
    return request
