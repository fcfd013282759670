"""A study's plan: which runs its folder is meant to hold, and when each part was added. It needs no Inspect."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel, Field, ValidationError

from mlebench_inspect._util.atomic import write_atomically
from mlebench_inspect._util.reading import read_text
from mlebench_inspect._util.validation import first_problem
from mlebench_inspect.attempts.locks import holding
from mlebench_inspect.attempts.log_files import Location, require_content
from mlebench_inspect.attempts.store import Artifacts
from mlebench_inspect.errors import MlebenchError

PLAN_FORMAT = 2
PLAN_FILE = "study.json"
NO_MODEL = "none/none"

AttemptKey = tuple[str, int]
"""A competition's id and a seed."""


class UnreadablePlanError(MlebenchError):
    """A plan is damaged, or newer than this package."""


class RunSettings(BaseModel):
    """What `mlebench run` was told about one solver and one model, other than the competitions and the seeds."""

    agent: str
    agent_args: dict[str, Any] = Field(default_factory=dict)
    model: str = NO_MODEL
    model_args: dict[str, Any] = Field(default_factory=dict)
    """From `INSPECT_EVAL_MODEL_ARGS`, without those of the connection."""
    model_roles: dict[str, str | list[str]] = Field(default_factory=dict)
    task_args: dict[str, Any] = Field(default_factory=dict)
    treatments: dict[str, str] = Field(default_factory=dict)
    """By the task's argument, what records call the contents at its path. New in format 2."""
    time_limit: int
    token_limit: str | None = None
    cost_limit: float | None = None

    @property
    def first_seed(self) -> int:
        return self.task_args.get("first_seed") or 1

    def models_of_roles(self) -> list[tuple[str, str]]:
        """A role may have several."""
        lists = {role: models if isinstance(models, list) else [models] for role, models in self.model_roles.items()}
        return [(role, model) for role in sorted(lists) for model in lists[role]]

    @property
    def label(self) -> str:
        return self.agent if self.model == NO_MODEL else f"{self.model} + {self.agent}"


class Addition(BaseModel):
    """What one command asked of a run, where that was more than the plan held."""

    at: datetime
    competitions: list[str] = Field(min_length=1)
    seeds: int = Field(ge=1)


class PlannedRun(BaseModel):
    id: str = Field(pattern=r"^[0-9A-Za-z]+$")
    """Names its folder in the store. `run_id` finds it in the task id of each of its logs."""
    suite: str
    """`benchmark`, `dev`, `practice` or `custom`."""
    settings: RunSettings
    inputs: dict[str, list[str]] = Field(default_factory=dict)
    """The versions that it was launched with: of the solver, the prices file, and each competition and its data."""
    additions: list[Addition] = Field(min_length=1)
    """Oldest first."""

    def attempts(self) -> list[AttemptKey]:
        """Every attempt that some command asked for."""
        return sorted({key for addition in self.additions for key in self.attempts_of(addition)})

    def attempts_of(self, addition: Addition) -> list[AttemptKey]:
        seeds = range(self.settings.first_seed, self.settings.first_seed + addition.seeds)
        return [(competition, seed) for competition in addition.competitions for seed in seeds]

    def epoch(self, seed: int) -> int:
        """The number that the store keeps a seed under."""
        return seed - self.settings.first_seed + 1


class Plan(BaseModel):
    format: int = PLAN_FORMAT
    runs: list[PlannedRun] = Field(default_factory=list)


def store_of_study(logs: Location) -> Artifacts:
    """The store of the logs in this folder."""
    return Artifacts.find(f"{logs}/{PLAN_FILE}")


def plan_path(logs: Location) -> Path:
    """The plan lies beside the logs. Where those are at a URL, it lies in their store."""
    if isinstance(logs, Path):
        return logs / PLAN_FILE
    return store_of_study(logs).root / "studies" / quote(logs.rstrip("/"), safe="") / PLAN_FILE


def read_plan(logs: Location) -> Plan | None:
    """The plan of the study in this folder, or `None` if `mlebench run` has stored none there."""
    path = plan_path(logs)
    remedy = "Restore it from a copy. Without it, `mlebench run` would draw every attempt again."
    try:
        stored = json.loads(read_text(path, error=UnreadablePlanError))
        if stored["format"] > PLAN_FORMAT:
            raise UnreadablePlanError(f"{path} was written by a newer mlebench_inspect. Upgrade to read it.")
        return Plan.model_validate(stored)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise UnreadablePlanError(f"{path} cannot be read: {error.strerror}.") from None
    except ValidationError as error:
        raise UnreadablePlanError(f"The plan {path} is damaged: {first_problem(error)}. {remedy}") from None
    except (ValueError, KeyError, TypeError):
        raise UnreadablePlanError(f"The plan {path} is damaged, or is not a study's plan. {remedy}") from None


def planned_runs(folder: Location, has_logs: bool) -> list[PlannedRun]:
    """The runs in the plan of a folder that a search has found, and that need not be a study's.

    Args:
        folder: Where the plan would lie.
        has_logs: Whether logs lie there. With neither logs nor a store, an unreadable file is another program's.
    """
    try:
        plan = read_plan(folder)
    except UnreadablePlanError:
        require_content(plan_path(folder))
        if has_logs or Path(folder, "artifacts").is_dir():
            raise
        return []
    return plan.runs if plan else []


@contextmanager
def amending(logs: Location) -> Iterator[Plan]:
    """The folder's plan, which is stored if the block changes it. No other command changes it meanwhile."""
    with holding(store_of_study(logs).root / "study.lock"):
        plan = read_plan(logs) or Plan()
        before = plan.model_copy(deep=True)
        yield plan
        if plan != before:
            plan.format = PLAN_FORMAT
            write_atomically(plan_path(logs), plan.model_dump_json(indent=1))
