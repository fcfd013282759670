"""What Inspect knows of a running eval and does not tell its task."""

import inspect
from dataclasses import fields

from inspect_ai.dataset import Sample

from mlebench_inspect._inspect.trials import InspectChangedError, Private, trial

_EVAL_STATE = Private("inspect_ai._control.eval_state:EvalState")
_GET_EVAL_STATE = Private("inspect_ai._control.eval_state:get_eval_state", positional=1)
_ACTIVE_SAMPLE = Private("inspect_ai.log._samples:ActiveSample")
_GET_ACTIVE_SAMPLE = Private("inspect_ai.log._samples:sample_active", positional=0)
_LOCATION = "where it keeps a log's location"
_SAMPLE = "where it keeps the running sample"


def log_location(eval_id: str) -> str:
    """Where a running eval is being logged."""
    location = getattr(_GET_EVAL_STATE(eval_id), "log_location", None)
    if not location:
        raise InspectChangedError(_LOCATION)
    return location


def eval_is_running(eval_id: str) -> bool:
    """Whether an eval of this process has samples to finish. Any thread may ask."""
    state = _GET_EVAL_STATE(eval_id)
    return state is not None and state.completed_at is None


def scheduled_sample() -> Sample:
    """The running sample's own copy. Until its sandbox is made, a change to it reaches that sandbox alone."""
    sample = getattr(_GET_ACTIVE_SAMPLE(), "sample", None)
    if not isinstance(sample, Sample):
        raise InspectChangedError(_SAMPLE)
    return sample


@trial("what it keeps of a running eval")
def _eval_is_found() -> bool:
    kept = {field.name for field in fields(_EVAL_STATE.find())}
    return {"log_location", "completed_at"} <= kept and not eval_is_running("no such eval")


@trial(_SAMPLE)
def _sample_is_found() -> bool:
    return "sample" in inspect.signature(_ACTIVE_SAMPLE.find()).parameters and _GET_ACTIVE_SAMPLE() is None
