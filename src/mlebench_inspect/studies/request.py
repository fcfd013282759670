"""What one command asks of one run: a solver and a model, on some competitions and seeds."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from inspect_ai import Task, task_with
from inspect_ai.util import registry_create
from pydantic import BaseModel, Field

from mlebench_inspect._inspect.refusals import INSPECT_REFUSAL, plain_text
from mlebench_inspect.attempts.conditions import CONNECTION_SETTINGS
from mlebench_inspect.attempts.record import DataSource
from mlebench_inspect.attempts.store import job_id
from mlebench_inspect.benchmark.prepared import Prepared
from mlebench_inspect.competitions import builtin
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.models.prices import said_of
from mlebench_inspect.scorers.audits.verdicts import JUDGE_ROLE
from mlebench_inspect.studies.plan import AttemptKey, RunSettings
from mlebench_inspect.tasks.hooks import Scheduler
from mlebench_inspect.tasks.solver_plan import source_of_solver
from mlebench_inspect.tasks.treatments.contents import Treatment

CHOOSING = ("competitions", "path", "split")
"""The task's arguments that choose its competitions."""


class Request(BaseModel):
    """It holds all that a process needs to do its work, so that a job can be given one as a file."""

    settings: RunSettings
    task: str
    """The name of the Inspect task."""
    selection: dict[str, Any]
    """Its arguments among `CHOOSING`."""
    seeds: int = 1
    sources: list[DataSource] = Field(default_factory=list)
    """This and `inputs` are filled in by `examined`."""
    inputs: dict[str, str] = Field(default_factory=dict)
    """What can change while the command stays the same: the version of the solver, of each competition's data, …"""
    treatments: list[Treatment] = Field(default_factory=list, exclude=True)
    """As `examined` read them."""
    copies: dict[str, str] = Field(default_factory=dict)
    """Once it is enrolled, the folders of these in the store. They take the place of the paths that the user gave."""
    run: str = ""
    """The id of the planned run, once it is enrolled."""
    job_seed: int | None = None
    """The one seed of a request that `only` made."""

    @property
    def competitions(self) -> list[str]:
        return [source.competition for source in self.sources]

    @property
    def first_seed(self) -> int:
        return self.job_seed or self.settings.first_seed

    @property
    def task_id(self) -> str:
        if self.job_seed is None:
            return self.run
        return job_id(self.run, self.competitions[0], self.job_seed - self.settings.first_seed + 1)

    @property
    def suite(self) -> str:
        return suite_of(self.competitions[0])

    def attempts(self) -> list[AttemptKey]:
        seeds = range(self.first_seed, self.first_seed + self.seeds)
        return [(competition, seed) for competition in self.competitions for seed in seeds]

    def only(self, competition: str, seed: int) -> "Request":
        """The request for one of its attempts, which gets a log of its own."""
        source = self.sources[self.competitions.index(competition)]
        selection = {"competitions": [competition]}
        if self.selection.get("path") and competition not in self.selection.get("competitions", ()):
            selection = {"path": [str(Path(source.data_dir, competition))]}
        return self.model_copy(update={"selection": selection, "sources": [source], "seeds": 1, "job_seed": seed})

    def make_task(self) -> Task:
        """Its task, with the limits, the seeds and the models of the roles."""
        settings = self.settings
        with refusing_bad_settings():
            task = self._task()
            return task_with(
                task,
                epochs=self.seeds,
                time_limit=settings.time_limit,
                token_limit=settings.token_limit,
                cost_limit=settings.cost_limit,
                model_roles=settings.model_roles,
            )

    def examined(self, task: Task | None = None) -> "Request":
        """With the competitions that its task has, and the versions of what they and its solver are made of.

        Args:
            task: Its task, if that has been made already.
        """
        settings = self.settings
        if task is None:
            with refusing_bad_settings():
                task = self._task()
        sources = [DataSource(**(sample.metadata or {})["source"]) for sample in task.dataset]
        models = {settings.model, *(model for role, model in settings.models_of_roles() if role != JUDGE_ROLE)}
        inputs = {
            "the solver": source_of_solver(task.solver),
            "the prices file": said_of(models, with_prices=settings.cost_limit is not None) or "",
        }
        for prepared in (source.locate() for source in sources):
            if prepared.fingerprint:
                inputs[prepared.competition.id] = _version(prepared)
        assert isinstance(task.early_stopping, Scheduler)
        treatments = task.early_stopping.built.treatments
        settings = settings.model_copy(update={"treatments": {each.kind: each.value for each in treatments}})
        found = {"settings": settings, "sources": sources, "inputs": inputs, "treatments": treatments}
        return self.model_copy(update=found)

    def _task(self) -> Task:
        settings = self.settings
        arguments = settings.task_args | self.selection | {"agent": settings.agent, "agent_args": settings.agent_args}
        arguments |= self.copies
        if self.job_seed:
            arguments["first_seed"] = self.job_seed
        return registry_create("task", self.task, **arguments)


def suite_of(competition: str) -> str:
    """The benchmark, `dev`, `practice` or one's own competitions. No run spans two, since their defaults differ."""
    known = builtin.find(competition)
    if known is None:
        return "custom"
    return "benchmark" if known.complexity in ("low", "medium", "high") else known.complexity


def token_limit_text(tokens: int | None, kind: str | None) -> str | None:
    """One spelling of a token limit, which Inspect takes."""
    if tokens is None:
        return None
    return f"{kind or 'all'}:{tokens}"


def changing_results(model_args: dict[str, Any]) -> dict[str, Any]:
    """A model's arguments without those of its connection, which may differ between launches."""
    return {name: value for name, value in model_args.items() if name not in CONNECTION_SETTINGS}


def _version(prepared: Prepared) -> str:
    return f"version {prepared.competition.version}, data {prepared.fingerprint}"


@contextmanager
def refusing_bad_settings() -> Iterator[None]:
    """Turn what Inspect raises for a run that it cannot start into a message."""
    try:
        yield
    except INSPECT_REFUSAL as refusal:
        raise MlebenchError(plain_text(refusal)) from None
    except (ValueError, TypeError, yaml.YAMLError) as error:  # Such as an unknown provider, or a malformed price list.
        raise MlebenchError(f"Inspect cannot start this run: {error}") from error
