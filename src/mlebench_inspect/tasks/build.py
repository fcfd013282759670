"""From competitions and options to an Inspect task."""

import secrets
from itertools import product

from inspect_ai import Task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import ChatMessageUser, GenerateConfig

from mlebench_inspect._version import __version__
from mlebench_inspect.attempts.logs import LEAKS_KEPT, TASK_KEY
from mlebench_inspect.attempts.record import DataSource
from mlebench_inspect.attempts.treatments import TREATMENTS
from mlebench_inspect.benchmark.obfuscation import obfuscated_description
from mlebench_inspect.models.prices import register_prices
from mlebench_inspect.sandboxes.choice import task_sandbox
from mlebench_inspect.sandboxes.settings import SandboxSettings
from mlebench_inspect.scorers.audits.choice import choose_audits
from mlebench_inspect.scorers.medals import medals
from mlebench_inspect.scorers.outcome import VIEWER, outcome
from mlebench_inspect.solvers.choice import make_solver
from mlebench_inspect.solvers.traits import traits_by_step
from mlebench_inspect.tasks import hooks
from mlebench_inspect.tasks.banner import refuse_dropped_flags
from mlebench_inspect.tasks.checkpoints import checkpoint_config
from mlebench_inspect.tasks.descriptions import wanted_description
from mlebench_inspect.tasks.launch import BuiltTask
from mlebench_inspect.tasks.options import Options
from mlebench_inspect.tasks.preflight import TASK_VERSION
from mlebench_inspect.tasks.readiness import check_prepared
from mlebench_inspect.tasks.sandbox_data import give_data, given_data
from mlebench_inspect.tasks.solver_plan import source_by_step
from mlebench_inspect.tasks.treatments.answers import require_no_answers
from mlebench_inspect.tasks.treatments.reading import read_treatments

PAPER_SECONDS = 24 * 3600
MAX_RETRIES = 10
"""Retries of one model call, unless `--max-retries` is given. They last through an outage of about 50 minutes."""


def build_task(name: str, sources: list[DataSource], options: Options, of: int | None = None) -> Task:
    """A task with one sample for each source. `of` is the size of the split, if `sources` is a part of one."""
    refuse_dropped_flags()
    if options.prices:
        register_prices(options.prices)
    settings = options.sandbox_settings()
    data = [source.locate() for source in sources]
    is_whole_split = not of and name != "custom"
    check_prepared(data, name if is_whole_split else None)
    treatments = read_treatments(options, data)
    audits = choose_audits(options.audits or (), str(options.notebooks) if options.notebooks else None)
    if options.description == "obfuscated":
        for prepared in (each for each in data if each.exists):  # Before the first twin, which can take minutes.
            obfuscated_description(prepared)
    checkpoint = checkpoint_config(options.checkpoints, settings)
    token = secrets.token_hex(8)
    facts = {"split": name, "subset": bool(of), "isolated": settings.isolated, "version": __version__, "launch": token}
    if treatments:
        facts[TREATMENTS] = {each.kind: each.value for each in treatments}
    leaking = frozenset(each.competition.id for each in data if options.keep_leaks and each.competition.hiding)
    tags = [] if settings.isolated else ["not-isolated"]
    if leaking:
        tags.append(LEAKS_KEPT)
    samples = [_sample(source, settings, options) for source in sources]
    ready = [given_data(sample)[0] for sample in samples if not (sample.metadata or {})["data_problem"]]
    for treatment, agent_data in product(treatments, ready):
        require_no_answers(treatment, agent_data)
    solver = make_solver(options.agent, options.agent_args or {})
    built = BuiltTask(
        options=options,
        sandbox=settings,
        checkpoints=checkpoint,
        data=tuple(data),
        leaking=leaking,
        traits=traits_by_step(solver),
        sources=source_by_step(solver),
        treatments=treatments,
        token=token,
    )
    return hooks.benchmark_task(
        built,
        dataset=MemoryDataset(samples, name=name),
        solver=solver,
        scorer=[medals(), outcome(), *audits.values()],
        sandbox=task_sandbox(settings),
        checkpoint=checkpoint,
        config=GenerateConfig(max_retries=MAX_RETRIES),
        time_limit=PAPER_SECONDS,
        # Together: an error stops no other attempt and keeps its score, and a retry takes it up again.
        fail_on_error=True,
        continue_on_fail=True,
        score_on_error=True,
        display_name=f"{name} (subset: {len(sources)} of {of})" if of else name,
        version=TASK_VERSION,
        viewer=VIEWER,
        tags=tags or None,
        metadata={TASK_KEY: facts},
    )


def _sample(source: DataSource, settings: SandboxSettings, options: Options) -> Sample:
    prepared = source.locate()
    hidden = options.description == "obfuscated"
    competition = prepared.competition
    title = (
        "A competition"
        if hidden
        else f"{competition.title} ({competition.category}, scored by {competition.metric.name})"
    )
    sample = Sample(
        id=prepared.competition.id,
        input=[ChatMessageUser(content=title)],
        metadata={
            "complexity": prepared.competition.complexity,
            "category": prepared.competition.category,
            "source": source.model_dump(),
            "steps": options.steps,
            "obfuscated": hidden,
            "first_seed": options.first_seed,
        },
    )
    give_data(sample, settings, options.keep_leaks, wanted_description(prepared, options.description))
    return sample
