"""A run as the configuration that `inspect eval --run-config` repeats it from.

### Repeating a bundle's run

`run-config.yaml` repeats the whole run as one launch, with the same arguments, limits and sandbox, and the prices of
the run's models. In a container it also asks for the same CPUs, memory and number of GPUs. What it may lack is this:

- A solver, task, agent or image of the author's own is not in the bundle. It is looked for in the current folder, under
  its own name.
- An argument that held a secret or an address is left out. Within a list or a longer text, `[removed]` stands for it.
- A treatment is read from `treatments/` in the current folder. If something was removed from it or left out, the run
  stops until you restore that, or rename the folder to use it as another treatment.
- Prices are missing if the author's file was gone at the time of the export, unless the run had a cost limit.
"""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml
from inspect_ai.log import EvalLog, EvalSpec, read_eval_log

from mlebench_inspect._util.scrubbing import HOST_PATH, REMOVED, HostScrubber, has_removal
from mlebench_inspect._util.text import printable
from mlebench_inspect.attempts.conditions import Conditions, usual_conditions
from mlebench_inspect.attempts.migrations import solver_arguments
from mlebench_inspect.attempts.treatments import LABELS, bundled_copy, copy_name, recorded_treatments
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.models.prices import PRICE_FIELDS, parse_facts, read_prices
from mlebench_inspect.reports.read import settings
from mlebench_inspect.reports.read.bundles.archive import OUR_PREFIX, BundledTreatment, RunConfig
from mlebench_inspect.reports.read.bundles.caveats import called_models
from mlebench_inspect.reports.read.bundles.configuration import limits_of, solver_name
from mlebench_inspect.reports.runs.run import Outcome, ReportError, Run
from mlebench_inspect.tasks.options import DEFAULT_AGENT
from mlebench_inspect.tasks.splits import smallest_task_for

_CHOICE_AND_PLACE = {"split", "path", "data_dir", "notebooks", "prices"}
_FILE = re.compile(r"(^|[:=\s])\.\.?/|^\S+\.py(@|$)")


def run_config(run: Run, scrubber: HostScrubber, treatments: Mapping[str, BundledTreatment]) -> str:
    """The whole run as one launch, on the hardware that it had. A comment at the top says what a reader must add.

    Args:
        run: From Inspect logs.
        scrubber: The bundle's.
        treatments: Those in the bundle, by the names of their folders.
    """
    witness = _witness(run)
    header = read_eval_log(str(witness.source), header_only=True)
    had = witness.record.conditions if witness.record else None
    given = json.loads(json.dumps(_as_launched(run, header, had), default=str))
    scrubbed = scrubber.value(given)
    needs = list(_needs(scrubbed, ""))
    config = _runnable(scrubbed)
    spec = header.eval
    if config["task"]["task"].startswith(OUR_PREFIX) and spec.task_args.get("prices"):
        prices = _prices(run, spec, had)
        if prices:
            config["task"]["args"]["prices"] = {_runnable(scrubber.text(name)): each for name, each in prices.items()}
        elif prices is None:
            needs.append("task.args.prices: the run's prices file could not be read. Pass -T prices=FILE.")
    for kind, value in recorded_treatments(had).items():
        lacking = treatments[copy_name(kind, value)].what_it_lacks()
        needs.append(f"The added {kind} are in {bundled_copy(kind, value)}, beside the run's folder. {lacking}".strip())
    if run.suite == "custom":
        needs.append("task.args.competitions: install their plug-in, or put their folders in your data folder.")
    agent = RunConfig.model_validate(config).agent
    if solver_name(agent or "") != solver_name(run.scaffold or ""):
        config["metadata"] = {"scaffold": scrubber.text(run.scaffold or "")}
    comments = ["Repeats the run: inspect eval --run-config FILE", "You supply the model's key and address."]
    comments += needs
    return "".join(f"# {printable(line)}\n" for line in comments) + yaml.safe_dump(config, sort_keys=False)


def _witness(run: Run) -> Outcome:
    """The attempt whose log stands for all: the newest of those that had the run's usual conditions."""
    usual = usual_conditions([each.conditions for each in run if not each.is_gap])

    def fitness(outcome: Outcome) -> tuple[bool, bool, bool, float]:
        record = outcome.record
        active_at = record.active_at if record else None
        return bool(record), not outcome.is_gap, usual.items() <= outcome.conditions.items(), active_at or 0.0

    logged = [each for each in run if each.source]
    if not logged:
        raise ReportError(printable(f"{run.label} has no log yet. Finish it, or name only the other runs' logs."))
    return max(logged, key=fitness)


def _as_launched(run: Run, header: EvalLog, had: Conditions | None) -> dict[str, Any]:
    spec = header.eval
    every = spec.config.model_dump(mode="json", exclude_none=True)
    limits = {name: value for name, value in every.items() if "_limit" in name or name in settings.OVERSIGHT}
    if had:  # An operator can change a limit while the run goes on.
        limits = {name: value for name, value in limits.items() if not name.endswith("_limit")} | limits_of(had.budget)
    found = {
        "task": _task(run, spec, had),
        "solver": _solver(run, header),
        "model": _model(spec.model, spec.model_args, settings.generation(header)),
        "model_roles": {name: _role(config) for name, config in (spec.model_roles or {}).items()},
        "eval_config": {"epochs": run.seeds} | limits,
    }
    return {name: value for name, value in found.items() if value}


def _task(run: Run, spec: EvalSpec, had: Conditions | None) -> dict[str, Any]:
    task = spec.task_registry_name or spec.task
    arguments = {name: value for name, value in spec.task_args.items() if value is not None}
    if not task.startswith(OUR_PREFIX):
        if spec.task_file:
            task = f"{Path(spec.task_file).name}@{task}"
        return {"task": task, "args": arguments}
    if run.suite == "benchmark":  # Its launches may have been of several splits.
        task = OUR_PREFIX + smallest_task_for(list(run.grid))
    arguments = {name: value for name, value in arguments.items() if name not in _CHOICE_AND_PLACE}
    arguments["competitions"] = list(run.grid)
    arguments["first_seed"] = run.seed_numbers[0]
    if had:
        arguments = _machine(had) | arguments | _other_sandbox(spec, had)
        arguments = {name: value for name, value in arguments.items() if name not in LABELS}
        arguments |= {kind: bundled_copy(kind, value) for kind, value in recorded_treatments(had).items()}
    if run.open_leaks:
        arguments["keep_leaks"] = True
    return {"task": task, "args": arguments}


def _machine(had: Conditions) -> dict[str, Any]:
    if not had.isolated:
        return {}
    machine: dict[str, Any] = {"cpus": had.hardware.cpus, "memory": had.hardware.memory_gb, "gpus": had.hardware.gpus}
    if had.image == "cpu":  # The default may be another one by now.
        machine["image"] = "cpu"
    return machine


def _other_sandbox(spec: EvalSpec, had: Conditions) -> dict[str, str]:
    """Inspect's `--sandbox` takes the place of the task's argument."""
    if spec.sandbox and not spec.sandbox.type.startswith("mlebench-") and isinstance(spec.sandbox.config, str):
        return {"sandbox": f"{spec.sandbox.type}:{spec.sandbox.config}"}
    if had.sandbox != (spec.task_args.get("sandbox") or "docker"):
        return {"sandbox": had.sandbox}
    return {}


def _solver(run: Run, header: EvalLog) -> dict[str, Any] | None:
    spec = header.eval
    if spec.solver:
        every = solver_arguments(spec.solver, spec.solver_args or {}, spec.solver_args_passed or {})
        return {"solver": spec.solver, "args": every}
    agent = spec.task_args.get("agent") or DEFAULT_AGENT
    scaffold = run.scaffold or ""
    is_ours = (spec.task_registry_name or spec.task).startswith(OUR_PREFIX)
    if not is_ours or ".py" in agent or solver_name(agent) == solver_name(scaffold):
        return None
    # A solver that was given as an object is only in the plan. Without it, another would run.
    if " > " not in scaffold and header.plan.steps:
        step = header.plan.steps[-1]
        return {"solver": step.solver, "args": step.params_passed}
    return {"solver": scaffold, "args": {}} if agent == DEFAULT_AGENT else None


def _model(name: str, model_args: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    arguments = settings.without_connection(model_args)
    return {"model": name, "args": arguments, "config": settings.without_connection(config)}


def _role(config: Any) -> Any:
    if isinstance(config, list):
        return list(map(_role, config))
    return _model(config.model, config.args, config.config.model_dump(mode="json"))


def _prices(run: Run, spec: EvalSpec, had: Conditions | None) -> dict[str, dict[str, Any]] | None:
    """Those of the run's models, or `None` if they are lost. The file may have changed, so the record comes first."""
    recorded = parse_facts(had.model_facts or "") if had else {}
    try:
        listed = read_prices(spec.task_args["prices"])
    except MlebenchError:
        return recorded if recorded and spec.config.cost_limit is not None else None
    models = {spec.model, *(name for each in run if each.record for name in called_models(each.record))}
    for config in (spec.model_roles or {}).values():
        models.update(each.model for each in (config if isinstance(config, list) else [config]))
    # Records have had the other fields since they have had the solver's source.
    fields = PRICE_FIELDS if had and had.solver_source else None
    prices = {name: listed[name].model_dump(include=fields, exclude_none=True) for name in models & listed.keys()}
    for name, facts in recorded.items():
        if "input" in facts:
            prices[name] = facts
        elif name in prices:
            prices[name] |= facts
    return dict(sorted(prices.items()))


def _needs(scrubbed: Any, place: str) -> Iterator[str]:
    """A line for each value that was a secret, an address or one of the author's files."""
    if isinstance(scrubbed, dict):
        for name, each in scrubbed.items():
            yield from _needs(each, f"{place}.{name}".lstrip("."))
    elif isinstance(scrubbed, list):
        yield from dict.fromkeys(need for each in scrubbed for need in _needs(each, place))
    elif has_removal(scrubbed):
        yield f"{place}: a secret or an address was removed. Give your own."
    elif isinstance(scrubbed, str) and (HOST_PATH in scrubbed or _FILE.search(scrubbed)):
        yield f"{place}: it names a file of the author's, which is looked for from the current folder."


def _runnable(scrubbed: Any) -> Any:
    """Without the arguments that were removed, and with the author's files in the current folder."""
    if isinstance(scrubbed, dict):
        return {name: _runnable(each) for name, each in scrubbed.items() if each != REMOVED}
    if isinstance(scrubbed, list):
        return list(map(_runnable, scrubbed))
    return scrubbed.replace(HOST_PATH, ".") if isinstance(scrubbed, str) else scrubbed
