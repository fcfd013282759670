"""Which folder of the host each attempt's sandbox gets, and with which settings."""

import logging
from pathlib import Path

from inspect_ai.dataset import Sample

from mlebench_inspect.attempts.record import AttemptRecord, DataSource
from mlebench_inspect.benchmark.agent_data import AgentData
from mlebench_inspect.benchmark.obfuscation import neutral_twin, twin_with
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.sandboxes.choice import sandbox_metadata
from mlebench_inspect.sandboxes.settings import DATA_KEY, SandboxSettings
from mlebench_inspect.tasks.descriptions import Wanted, is_missing, read_description

logger = logging.getLogger(__name__)


def give_data(sample: Sample, settings: SandboxSettings, keep_leaks: bool, description: Wanted) -> None:
    """Make a sample's data ready, and point its sandbox at it. If that fails, its attempts end as errors."""
    assert sample.metadata
    prepared = DataSource(**sample.metadata["source"]).locate()
    folder = None
    problem = None
    try:
        data = AgentData(prepared, keep_leaks).made_ready()
        text = read_description(data, description)
    except MlebenchError as error:
        problem = str(error)
        if prepared.exists and not is_missing(prepared, description):  # The run tells of those all at once.
            logger.warning(f"The attempts at {prepared.competition.id} will end as errors. {problem}")
    else:
        if description == "obfuscated":
            folder = neutral_twin(data)
        else:
            folder = data.public if text.in_place else twin_with(data, text.text)
    sample.metadata |= {"keep_leaks": keep_leaks, "description": description, "data_problem": problem}
    if sample.metadata.get(DATA_KEY) != str(folder):
        sample.metadata |= sandbox_metadata(settings, folder)
        sample.sandbox = settings.spec(folder) if folder else None


def revise_data(sample: Sample, settings: SandboxSettings, record: AttemptRecord | None, description: Wanted) -> None:
    """Just before a sample's sandbox is made, give it other data if the task's are not what its attempt needs."""
    assert sample.metadata
    given = sample.metadata["keep_leaks"], sample.metadata["description"]
    keep_leaks = sample.metadata["keep_leaks"]
    if record and record.conditions and not record.answers_hidden and record.locate().competition.hiding:
        keep_leaks = True  # It resumes on the files that it began with, whatever the default is now.
    if (keep_leaks, description) != given or description == "brief":  # `prepare` may have replaced the brief since.
        give_data(sample, settings, keep_leaks, description)


def revise_sandbox(sample: Sample, of_task: SandboxSettings, of_run: SandboxSettings) -> None:
    """Give a sample's sandbox the image and the weights that the run has chosen, unless the user specified it."""
    assert sample.metadata
    if not of_run.prefers_full and of_run.weights == of_task.weights:
        return
    folder = None if sample.metadata["data_problem"] else Path(sample.metadata[DATA_KEY])
    sample.metadata |= sandbox_metadata(of_run, folder)
    if sample.sandbox == of_task.spec(folder):
        sample.sandbox = of_run.spec(folder)


def given_data(sample: Sample) -> tuple[AgentData, Path]:
    """What `give_data` chose, and the folder that is mounted for it. Raises if the data could not be made ready."""
    metadata = sample.metadata or {}
    if metadata["data_problem"]:
        raise MlebenchError(metadata["data_problem"])
    prepared = DataSource(**metadata["source"]).locate()
    return AgentData(prepared, metadata["keep_leaks"]), Path(metadata[DATA_KEY])
