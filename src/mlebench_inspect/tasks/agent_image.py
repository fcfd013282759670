"""Building an outside agent's image before the first sandbox starts, and so before any clock does."""

from inspect_ai.log import EvalSpec

from mlebench_inspect._inspect_private import stop_before_start
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.sandboxes import SandboxSettings
from mlebench_inspect.sandboxes.backend import BACKENDS
from mlebench_inspect.sandboxes.layer import Layer, task_layer
from mlebench_inspect.solvers.external.solver import dockerfile_folder
from mlebench_inspect.tasks.options import Options


async def use_agent_image(task: EvalSpec, options: Options, settings: SandboxSettings) -> Layer | None:
    name, arguments = (task.solver, task.solver_args or {}) if task.solver else (options.agent, options.agent_args)
    layer = None
    try:
        folder = dockerfile_folder(arguments) if name.removeprefix("mlebench_inspect/") == "external" else None
        if folder and not settings.builds(folder):
            layer = await BACKENDS[settings.sandbox].build_layer(settings, folder)
    except MlebenchError as error:
        raise stop_before_start(str(error)) from None
    task_layer.set(layer)
    return layer
