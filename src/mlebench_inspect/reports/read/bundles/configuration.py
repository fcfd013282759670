"""Comparing a bundle's run configuration and its study's plan with the claim and with the records.

A record names neither its solver nor the arguments of that solver and its models, so only these can bear them out.
"""

import math
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

from mlebench_inspect._util.scrubbing import HOST_PATH, has_removal
from mlebench_inspect.attempts.conditions import (
    CONNECTION_SETTINGS,
    IGNORED_OPTIONS,
    NOT_SET,
    RECORDED_OPTIONS,
    SPELLINGS,
    Budget,
    Conditions,
    is_in_table,
)
from mlebench_inspect.attempts.treatments import LABELS, bundled_copy, recorded_treatments
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.reports.read.bundles.archive import OUR_PREFIX, BundledRun, RunConfig
from mlebench_inspect.reports.read.settings import OVERSIGHT
from mlebench_inspect.reports.runs.secrets import parsed_value, values_of
from mlebench_inspect.scorers.audits.verdicts import JUDGE_ROLE
from mlebench_inspect.studies.plan import NO_MODEL, RunSettings

_CHANGED = " changed while running"


def limits_of(budget: Budget) -> dict[str, Any]:
    """As the `eval_config` of a run configuration names them."""
    limits = {"time": budget.seconds, "token": budget.tokens, **budget.other}
    found: dict[str, Any] = {f"{kind}_limit": int(limit) for kind, limit in limits.items() if limit}
    if budget.usd:
        found["cost_limit"] = budget.usd
    return found


def solver_name(agent: str) -> str:
    """Without its file or its package."""
    return agent.rpartition("@")[2].rpartition("/")[2]


def config_differences(config: RunConfig, claim: BundledRun, recorded: Sequence[Conditions]) -> Iterator[str]:
    """What the run configuration says otherwise than the claim, or than every record."""
    if _plain(config.model.model) != _plain(claim.model or NO_MODEL):
        yield f"its model is {config.model.model}, and {claim.model or 'none'} is claimed."
    yield from _scaffold_differences(config, claim)
    yield from _setting_differences(config, claim)
    planned = {"epochs": len(claim.plan.seeds)}
    if config.task.task.startswith(OUR_PREFIX):
        yield from _differences(config.task.args, [_choice(claim)], "the bundle has")
        yield from _differences(config.task.args, list(map(_task_arguments, recorded)), "the records say")
        yield from _price_differences(config.task.args.get("prices"), recorded)
        treatments = {kind: config.task.args.get(kind) or NOT_SET for kind in LABELS}
        yield from _differences(treatments, list(map(_treatment_arguments, recorded)), "the records say")
    yield from _differences({"epochs": 1} | config.eval_config, [planned], "the bundle has")
    limits = {name: limit for name, limit in config.eval_config.items() if name + _CHANGED not in claim.settings}
    yield from _differences(limits, [_all_limits(each.budget) for each in recorded], "the records say")


def study_differences(config: RunConfig, claim: BundledRun, recorded: Sequence[Conditions]) -> Iterator[str]:
    """What a study's plan says otherwise than the claim, or than every record."""
    for planned in claim.study:
        if _plain(planned.settings.model) != _plain(claim.model or NO_MODEL):
            yield f"its model is {planned.settings.model}, and {claim.model or 'none'} is claimed."
        agent = str(config.task.args.get("agent") or config.agent or "")
        if agent and solver_name(_plain(planned.settings.agent)) != solver_name(agent):
            yield f"its agent is {planned.settings.agent}, and the run configuration has {agent}."
        yield from _misfits(_planned_settings(planned.settings, claim), claim)
    # Of runs that were merged, the bundle may have no attempt of some.
    if len(claim.study) == 1 and not any(name.endswith(_CHANGED) for name in claim.settings):
        limits = _planned_limits(claim.study[0].settings)
        yield from _differences(limits, [_all_limits(each.budget) for each in recorded], "the records say")


def _planned_settings(planned: RunSettings, claim: BundledRun) -> dict[str, Any]:
    """Those that the claim has too, by its names for them."""
    found = _prefixed(f"{claim.scaffold}.", planned.agent_args) | _prefixed("model.", planned.model_args)
    found |= {f"{role} model": model for role, model in planned.model_roles.items() if isinstance(model, str)}
    treatments = {label: planned.treatments.get(kind) for kind, label in LABELS.items()}
    return {name: value for name, value in found.items() if name in claim.settings} | treatments


def _planned_limits(planned: RunSettings) -> dict[str, Any]:
    limits = planned.model_dump(include={"time_limit", "cost_limit"}, exclude_none=True)
    if planned.token_limit:
        limits["token_limit_type"], _, limits["token_limit"] = planned.token_limit.rpartition(":")
    return limits


def _price_differences(given: Any, recorded: Sequence[Conditions]) -> Iterator[str]:
    """Under a cost limit the records name the prices, with their tiers, since those decide the budget."""
    if not isinstance(given, dict):
        return
    from mlebench_inspect.models.prices import parse_facts, read_prices  # It imports Inspect.

    try:
        configured = read_prices(given)
        said = [read_prices(_priced(parse_facts(text))) for text in {each.model_facts or "" for each in recorded}]
    except (MlebenchError, ValueError) as error:
        yield f"its prices cannot be compared with the records. {error}"
        return
    for model, price in configured.items():
        if not all(model in prices for prices in said):
            continue
        ours = price.facts(with_prices=True)
        theirs = [prices[model].facts(with_prices=True) for prices in said]
        names = sorted(set(ours).union(*theirs))
        stated = {f"{name} of {model}": ours.get(name, NOT_SET) for name in names}
        others = [{f"{name} of {model}": each.get(name, NOT_SET) for name in names} for each in theirs]
        yield from _differences(stated, others, "the records say")


def _priced(facts: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    return {_plain(model): entry for model, entry in facts.items() if "input" in entry}


def _scaffold_differences(config: RunConfig, claim: BundledRun) -> Iterator[str]:
    if "scaffold" in config.metadata:
        scaffold = str(config.metadata["scaffold"])
        differs = scaffold != claim.scaffold
    else:
        scaffold = config.agent or ""
        # A file may have one solver, and earlier formats did not say which steps a chain has.
        is_named = scaffold and not scaffold.endswith(".py") and " > " not in claim.scaffold
        differs = bool(is_named) and solver_name(scaffold) != solver_name(claim.scaffold)
    if differs:
        yield f"its solver is {scaffold}, and {claim.scaffold} is claimed."


def _setting_differences(config: RunConfig, claim: BundledRun) -> Iterator[str]:
    configured = _model_settings(config)
    steps = tuple(f"{name}." for name in claim.scaffold.split(" > "))
    for name, stated in claim.settings.items():
        # The task's and the solver's defaults are claimed, but need not be configured.
        is_optional = name.startswith(("task.", *steps)) or name.endswith(_CHANGED) or name == "data"
        if not (is_optional or is_in_table(name) or name in configured or _fits(name, None, stated)):
            yield f"it has no {name}, which is claimed as {stated[:200]}."
    arguments = _prefixed("task.", config.task.args, IGNORED_OPTIONS.keys() | RECORDED_OPTIONS)
    solver_args = config.solver.args if config.solver else config.task.args.get("agent_args")
    if isinstance(solver_args, dict):
        arguments |= _prefixed(f"{claim.scaffold}.", solver_args)
    configured |= {name: value for name, value in arguments.items() if name in claim.settings}
    yield from _misfits(configured, claim)


def _misfits(given: Mapping[str, Any], claim: BundledRun) -> Iterator[str]:
    for name, value in given.items():
        stated = claim.settings.get(name, NOT_SET)
        if not _fits(name, value, stated):
            yield f"its {name} is {str(value)[:200]}, and {stated[:200]} is claimed."


def _model_settings(config: RunConfig) -> dict[str, Any]:
    """By the names that a run's settings have."""
    found = _prefixed("", config.model.config, CONNECTION_SETTINGS)
    found |= _prefixed("model.", config.model.args, CONNECTION_SETTINGS)
    found |= {name: value for name, value in config.eval_config.items() if name in OVERSIGHT}
    for role, given in config.model_roles.items():
        if role == JUDGE_ROLE:
            continue
        models = given if isinstance(given, list) else [given]
        found[f"{role} model"] = ", ".join(each.model for each in models)
        for each in models:
            found |= _prefixed(f"{role}.", each.config | each.args, CONNECTION_SETTINGS)
    return found


def _prefixed(prefix: str, values: Mapping[str, Any], ignored: Container[str] = ()) -> dict[str, Any]:
    return {prefix + name: value for name, value in values.items() if name not in ignored and value is not None}


def _fits(name: str, value: Any, stated: str) -> bool:
    """Whether a configured value is one that a setting claims. A secret is in neither."""
    claimed = {stated, *values_of(stated)}
    if has_removal(stated) or (has_removal(value) and stated != NOT_SET):
        return True
    if value is None:
        return NOT_SET in claimed
    if SPELLINGS.get((name, str(value))) in claimed:
        return True
    if isinstance(value, str):
        value = parsed_value(value)
    return any(_plain(parsed_value(each)) == _plain(value) for each in claimed)


def _plain(value: Any) -> Any:
    """A configuration looks for the author's files in the current folder."""
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items() if each is not None}
    if isinstance(value, list):
        return list(map(_plain, value))
    return value.replace(HOST_PATH, ".") if isinstance(value, str) else value


def _choice(claim: BundledRun) -> dict[str, Any]:
    return {"competitions": claim.plan.competitions, "first_seed": claim.plan.seeds[0]}


def _task_arguments(conditions: Conditions) -> dict[str, Any]:
    """Those that lead to these conditions. Only in our own Docker sandbox do the arguments decide the machine."""
    found: dict[str, Any] = {"edition": conditions.edition}
    if conditions.budget.steps:
        found["steps"] = conditions.budget.steps
    hardware = conditions.hardware
    if conditions.sandbox == "docker" and conditions.image and not hardware.unenforced:
        found |= {"network": conditions.network, "cpus": hardware.cpus, "gpus": hardware.gpus}
    return found


def _treatment_arguments(conditions: Conditions) -> dict[str, str]:
    copies = {kind: bundled_copy(kind, value) for kind, value in recorded_treatments(conditions).items()}
    return dict.fromkeys(LABELS, NOT_SET) | copies


def _all_limits(budget: Budget) -> dict[str, Any]:
    kinds = ("time", "token", "cost", "message", "turn", "working")
    return {f"{kind}_limit": None for kind in kinds} | limits_of(budget) | {"token_limit_type": budget.token_kind}


def _differences(given: Mapping[str, Any], others: Sequence[Mapping[str, Any]], source: str) -> Iterator[str]:
    """Each given value that none of the others has. Where one of them does not know it, nothing can be said."""
    for name, value in given.items():
        if others and all(name in other and not _is_same(value, other[name]) for other in others):
            known = sorted({NOT_SET if other[name] is None else str(other[name]) for other in others})
            yield f"its {name} is {str(value)[:200]}, and {source} {' | '.join(known)[:200]}."


def _is_same(given: Any, other: Any) -> bool:
    given = parsed_value(given) if isinstance(given, str) else given
    if isinstance(other, float) and isinstance(given, int | float):
        return math.isclose(given, other, rel_tol=0.01)
    return bool(given == other)
