"""The description of the data that goes into every prompt for a script."""

import logging

from mlebench_inspect.sandboxes.workspace import Workspace
from mlebench_inspect.solvers import scripts
from mlebench_inspect.solvers.aide.prompts import PREVIEW_LENGTH

logger = logging.getLogger(__name__)

_SECONDS = 120  # The script keeps a shorter deadline of its own; this one is for a disk that hangs.


async def preview(box: Workspace) -> str:
    """Made in the sandbox, so that it shows the data as scripts will find it, and nothing else."""
    command = ["python3", "-c", scripts.source("preview_data.py"), box.paths.data, str(PREVIEW_LENGTH)]
    run = await box.run(command, _SECONDS, cwd="/", env={"PYTHONWARNINGS": "ignore"})
    if run.success:
        return run.output
    logger.warning("The search goes on without a preview of the data: %s", run.problem or run.output[-500:])
    return ""
