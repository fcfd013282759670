"""One launch of a task: one `inspect eval` of it with one model, or one retry. A run may take several launches."""

import sys
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial

import anyio
from anyio.to_thread import run_sync
from inspect_ai.dataset import Sample
from inspect_ai.log import EvalLog, EvalSpec, list_eval_logs_async, read_eval_log_async
from inspect_ai.solver import TaskState
from inspect_ai.util import CheckpointConfig

from mlebench_inspect._inspect.evals import eval_is_running, log_location
from mlebench_inspect._inspect.trials import try_internals
from mlebench_inspect._util.text import listed
from mlebench_inspect.attempts.attempt import Attempt
from mlebench_inspect.attempts.budget import hold_clock
from mlebench_inspect.attempts.conditions import Budget
from mlebench_inspect.attempts.draws import earlier_draws
from mlebench_inspect.attempts.launch_files import LaunchFile, announce, record_refusal
from mlebench_inspect.attempts.logs import LEAKS_KEPT, SCORER, TASK_KEY, planned
from mlebench_inspect.attempts.record import AttemptRecord, DataSource
from mlebench_inspect.attempts.retries import RunStore
from mlebench_inspect.attempts.totals import Totals
from mlebench_inspect.benchmark.prepared import Prepared
from mlebench_inspect.errors import MlebenchError, SandboxError
from mlebench_inspect.models.access import ModelAccess
from mlebench_inspect.models.failures import ModelServerError
from mlebench_inspect.models.prices import model_facts, models_of_roles
from mlebench_inspect.sandboxes.choice import prepare_host, will_lack_weights
from mlebench_inspect.sandboxes.order import order_sandbox, skip_sandbox
from mlebench_inspect.sandboxes.ready_host import ReadyHost
from mlebench_inspect.sandboxes.settings import SandboxSettings
from mlebench_inspect.scorers.audits.verdicts import AUDITS, JUDGE_ROLE
from mlebench_inspect.scorers.outcome import OUTCOME
from mlebench_inspect.solvers.source import Source
from mlebench_inspect.solvers.traits import Traits
from mlebench_inspect.tasks.banner import banner_lines, budget
from mlebench_inspect.tasks.descriptions import description_lines
from mlebench_inspect.tasks.options import Options
from mlebench_inspect.tasks.readiness import (
    check_descriptions,
    check_processor,
    check_web,
    no_weights_message,
    require_models,
)
from mlebench_inspect.tasks.run_choices import RunChoices, choose_defaults
from mlebench_inspect.tasks.sandbox_data import revise_data, revise_sandbox
from mlebench_inspect.tasks.solver_plan import (
    NO_MODEL,
    OURS,
    called_models,
    image_folder,
    planned_solvers,
    solver_source,
    uses_model,
)
from mlebench_inspect.tasks.treatments.contents import Treatment
from mlebench_inspect.tasks.treatments.of_launch import LaunchTreatments

_launch: ContextVar["Launch"] = ContextVar("mlebench_launch")
"""Set as a task starts, and so seen by its own samples alone. One task object can be launched with several models."""


def current_launch() -> "Launch":
    """The launch that the running sample belongs to."""
    return _launch.get()


@dataclass(frozen=True)
class BuiltTask:
    """What a task was built with. Inspect's flags may still replace its solver and its sandbox."""

    options: Options
    sandbox: SandboxSettings
    checkpoints: CheckpointConfig | bool
    data: tuple[Prepared, ...]
    leaking: frozenset[str]
    """The competitions whose leak the user has kept."""
    traits: dict[str, Traits]
    """Those of the task's own solver, by the name of each step."""
    sources: dict[str, Source]
    """Likewise."""
    treatments: list[Treatment]
    token: str
    """Also in the task's metadata. `inspect eval-retry` brings back that of the first launch."""


async def start_launch(task: BuiltTask, spec: EvalSpec, samples: list[Sample]) -> "Launch":
    """Open the run's store, reject what cannot work, get the images before any clock starts, and print the banner.

    Args:
        task: What the task was built with.
        spec: How Inspect is about to run it.
        samples: Those that it will run.
    """
    try_internals()
    log = log_location(spec.eval_id)
    is_retry = await _is_retry(task, spec, log)
    store = RunStore(spec, log)
    has_work = await store.open(is_retry)
    launch = Launch(task, await read_eval_log_async(log, header_only=True), store)
    file = launch.file(samples)
    folder = store.artifacts.run_folder(spec.task_id)
    announce(file, folder, partial(eval_is_running, spec.eval_id))
    try:
        await launch.check(has_work, is_retry)
    except MlebenchError as refusal:
        record_refusal(file, folder, str(refusal))
        raise
    _launch.set(launch)
    return launch


async def _is_retry(task: BuiltTask, spec: EvalSpec, log: str) -> bool:
    if (spec.metadata or {})[TASK_KEY].get("launch") != task.token:
        return True
    logs = await list_eval_logs_async(log.rpartition("/")[0] or ".", recursive=False)
    return sum(each.task_id == spec.task_id for each in logs) > 1


class Launch:
    """All that the attempts of one launch share.

    Args:
        task: What the task was built with.
        header: Of the launch's log.
        store: The run's attempts, which earlier launches may have begun.
    """

    choices: RunChoices
    """Known once `check` has passed."""

    def __init__(self, task: BuiltTask, header: EvalLog, store: RunStore) -> None:
        self.task = task
        self.header = header
        self.store = store
        self.solvers = planned_solvers(header, task.traits)
        self.solver_source = solver_source(header, self.solvers, task.sources)
        self.model_facts = model_facts(header.eval, leave_out=JUDGE_ROLE)
        self.treatments = LaunchTreatments(task.treatments, store)
        self._competitions, self._seeds = planned(header.eval)
        self._host: ReadyHost | None = None
        self._preparing = anyio.Lock()
        self._access = ModelAccess()
        self._refusal: str | None = None
        self._turned_away: dict[tuple[str, int], MlebenchError] = {}
        """By competition and epoch, why an attempt that was scheduled got no sandbox."""

    # Before the first attempt.

    def file(self, samples: list[Sample]) -> LaunchFile:
        """What the run's folder keeps of the launch, for `mlebench status`."""
        spec = self.header.eval
        label = " > ".join(each.name.removeprefix(OURS) for each in self.solvers)
        if spec.model != NO_MODEL:
            label = f"{spec.model} + {label}"
        if LEAKS_KEPT in (spec.tags or ()):
            label += " [leaks open]"
        return LaunchFile(
            eval_id=spec.eval_id,
            created=spec.created,
            task=spec.task,
            label=label,
            treatments=self.treatments.values,
            competitions=self._competitions,
            seeds=self._seeds,
            first_seed=next(((sample.metadata or {})["first_seed"] for sample in samples), 1),
            budget=Budget(seconds=spec.config.time_limit),
        )

    async def check(self, has_work: bool, is_retry: bool) -> None:
        """Settle the run's defaults, get the host ready and print the banner, or raise if the run cannot work.

        Args:
            has_work: Whether any attempt has yet to run. Otherwise the launch only grades.
            is_retry: Whether the run had an earlier launch.
        """
        spec = self.header.eval
        options = self.task.options
        require_models(spec.model, list(models_of_roles(spec)), self.solvers, options.audits, spec.config.cost_limit)
        keeps_settings = is_retry and (any(self.store.begun()) or not has_work)
        lines = banner_lines(self.header, self.solvers, dict(options), keeps_settings)
        data = [each for each in self.task.data if each.competition.id in self._competitions]
        with_model = uses_model(spec.model, [each.traits for each in self.solvers])
        self.choices = choose_defaults(spec, self.store, self.task.sandbox, options.description, data, with_model)
        sandbox = self.choices.sandbox
        if isinstance(self.task.checkpoints, CheckpointConfig) and not sandbox.has_root:
            self.task.checkpoints.sandbox_paths = {"default": []}
        lines += self._lines_on_choices(data)
        if has_work:
            await self.treatments.settle()
            check_web(self.header, self.solvers, sandbox, self.store.begun())
            check_processor(sandbox)
            lines += check_descriptions(data, self.choices.descriptions, self.choices.has_begun)
            await self._require_weights()
            host = await self._ready_host()
            if host.agent_image:
                lines.append(f"The agent's image: {host.agent_image.image.name}")
        elif sandbox.provider:  # It makes a sandbox even for an attempt that is only graded.
            await prepare_host(sandbox)
        print("\n  ".join(lines), file=sys.stderr, flush=True)

    def _lines_on_choices(self, data: list[Prepared]) -> Iterator[str]:
        sandbox = self.choices.sandbox
        limits = budget(self.header, self.solvers, self.task.options.steps)
        spec = self.header.eval
        roles = [model for role, model in models_of_roles(spec) if role != JUDGE_ROLE]
        models = called_models([spec.model, *roles], [each.traits for each in self.solvers])
        at_once = sandbox.at_once()
        if at_once and spec.config.max_samples:
            at_once = min(at_once, spec.config.max_samples)
        yield from Totals(len(self._competitions) * self._seeds, limits, at_once, models).banner_lines()
        yield f"Machine: {sandbox.summary()}"
        yield f"Checkpoints: {'on' if self.task.checkpoints else 'off'}"
        yield from self.treatments.banner_lines(self._competitions)
        leaking = sorted(self.task.leaking.intersection(self._competitions))
        if leaking:
            yield f"Warning: LEAKS KEPT. The agent can read the answers of {listed(leaking)}."
        yield from description_lines(data, self.choices.descriptions)

    async def _require_weights(self) -> None:
        sandbox = self.choices.sandbox
        dockerfile = image_folder(self.solvers)
        if self.choices.needs_weights and await will_lack_weights(sandbox, dockerfile, self._ready_host):
            raise SandboxError(no_weights_message(sandbox, self.choices.has_begun))

    async def _ready_host(self) -> ReadyHost:
        """Made once, so that every attempt gets the same images."""
        async with self._preparing:
            if self._host is None:
                self._host = await prepare_host(self.choices.sandbox, image_folder(self.solvers))
        return self._host

    # For each attempt, in order.

    async def admit(self, sample: Sample, epoch: int) -> None:
        """Order the sandbox of an attempt that Inspect has scheduled, unless it has ended or may not start."""
        competition = str(sample.id)
        store = await self.store.claim(competition, epoch)
        store.unlock()  # If the sandbox does not start, no hook of ours is called again.
        record = store.read(history=False)
        self._turned_away.pop((competition, epoch), None)
        skip_sandbox()  # Other providers still make one, from the run's image.
        host = None
        if record is None or record.state == "running":
            try:
                self._require_open()
                host = await self._ready_host()  # A launch that meant only to grade may find an invalidated attempt.
            except MlebenchError as error:
                self._turned_away[competition, epoch] = error
            else:
                description = self.choices.descriptions[competition]
                await run_sync(revise_data, sample, self.task.sandbox, record, description)
        revise_sandbox(sample, self.task.sandbox, self.choices.sandbox)
        if host:
            try:
                await self.treatments.give(sample)  # Last, since the others write every mount's source anew.
            except MlebenchError as error:
                self._turned_away[competition, epoch] = error
            else:
                order_sandbox(host)

    def _require_open(self) -> None:
        if self._access.denial:
            raise ModelServerError(self._access.denial)
        if self._refusal:
            raise SandboxError(self._refusal)

    async def open_attempt(self, state: TaskState) -> Attempt:
        """Lock the sample's attempt in the store, where an earlier launch may have begun or ended it."""
        spec = self.header.eval
        source = DataSource(**state.metadata["source"])
        competition = source.locate().competition
        record = AttemptRecord(
            state="running",
            competition_id=competition.id,
            seed=state.epoch,
            first_seed=state.metadata["first_seed"],
            planned_competitions=len(self._competitions),
            planned_seeds=self._seeds,
            complexity=competition.complexity,
            category=competition.category,
            medal_source=competition.leaderboard.source,
            source=source,
            launch=spec.eval_id,
            artifacts=str(self.store.artifacts.root),
        )
        hold_clock()
        store = await self.store.claim(state.sample_id, state.epoch)
        record.earlier_draws = earlier_draws(store)
        if record.earlier_draws:
            record.note(f"This is draw {len(record.earlier_draws) + 1}: the user set the one before it aside.")
        scorers = {each.name.removeprefix(OURS) for each in spec.scorers or ()}
        has_other_scorers = not scorers <= {SCORER, OUTCOME, *AUDITS}
        keep_sandbox = has_other_scorers or spec.config.sandbox_cleanup is False
        token_kind = state.token_limit_type or "all"
        return Attempt(store, record, token_kind, state.metadata["steps"], keep_sandbox, self._access)

    def require_admitted(self, state: TaskState) -> None:
        """End an attempt that may not start with an error, so that it is counted and a retry takes it up."""
        error = self._turned_away.get((str(state.sample_id), state.epoch))
        if error:
            raise error
        if self._refusal:  # It came while this sandbox was being made.
            raise SandboxError(self._refusal)

    def stop_admitting(self, reason: str) -> None:
        """Start no further attempt, because one has found what every other would."""
        self._refusal = reason
