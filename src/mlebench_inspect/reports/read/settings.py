"""The settings of a launch and the conditions of an attempt, as named pieces of text that can be compared."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from inspect_ai.log import EvalLog, EvalPlanStep

from mlebench_inspect.attempts.record import Conditions
from mlebench_inspect.reports.analysis.budgets import Limit
from mlebench_inspect.reports.runs.pooling import PER_COMPETITION, WEIGHTS
from mlebench_inspect.reports.runs.run import CompetitionFacts, leak_condition
from mlebench_inspect.scorers.audits.verdicts import JUDGE_ROLE

# What differs between the shards of one run without changing what the agent can do. All else tells runs apart,
# because runs that are wrongly separated show at once, and runs that are wrongly merged do not.
_PLUMBING = {
    *("max_retries", "timeout", "attempt_timeout", "stream_idle_timeout", "max_connections", "adaptive_connections"),
    *("seed", "extra_headers", "cache_prompt", "batch", "api_key", "base_url", "host", "port", "device"),
}
# The plan has the agent.
_TASK_PLUMBING = {"competitions", "split", "path", "data_dir", "first_seed", "checkpoints", "agent", "agent_args"}
# The record says what came of these.
_RECORDED = {
    *("sandbox", "image", "network", "cpus", "memory", "gpus", "weights"),
    *("edition", "keep_leaks", "description", "steps"),
}
_AFTERWARDS = {"audits", "notebooks"}
# Inspect's own ways to stop or change what an agent does.
OVERSIGHT = {"approval", "review", "sentinel"}
_OUR_PREFIX = "mlebench_inspect/"
_SETUP = "mlebench_inspect/begin_attempt"


def scaffold(header: EvalLog) -> str:
    names = [_name(step) for step in _steps(header)]
    return " > ".join(names) or header.eval.solver or "unknown"


def generation(header: EvalLog) -> dict[str, Any]:
    configs = header.eval.model_generate_config, header.plan.config
    return {name: value for config in configs for name, value in config.model_dump(exclude_none=True).items()}


def without_plumbing(values: Mapping[str, Any]) -> dict[str, Any]:
    """Of a model's arguments or generation settings, those that could change a result."""
    return {name: value for name, value in values.items() if name not in _PLUMBING and value is not None}


def requested(header: EvalLog, defaults: bool = True) -> dict[str, str]:
    """The settings that only the log's header knows. Without `defaults`, only the arguments that were passed."""
    spec = header.eval
    found = _named("", generation(header), _PLUMBING) | _named("model.", spec.model_args, _PLUMBING)
    for prefix, every, passed, ignored in _arguments(header):
        found |= _named(prefix, every if defaults else passed, ignored)
    found |= _named("", spec.config.model_dump(include=OVERSIGHT, exclude_none=True), set())
    for update in getattr(header, "config_updates", None) or ():
        found |= {
            f"{each.name} changed while running": "back" if each.cleared else f"to {_text(each.value)}"
            for each in update.changes
            if each.name.endswith("_limit")
        }
    for role, configs in (spec.model_roles or {}).items():
        if role == JUDGE_ROLE:  # It reads the attempt once that is over.
            continue
        models = configs if isinstance(configs, list) else [configs]
        found[f"{role} model"] = ", ".join(each.model for each in models)
        for each in models:
            found |= _named(f"{role}.", each.config.model_dump(exclude_none=True) | each.args, _PLUMBING)
    return found | {"edition": str(spec.task_args.get("edition") or "default")}


def defaults(header: EvalLog) -> set[str]:
    """The settings that are the task's or a solver's own defaults."""
    return requested(header).keys() - requested(header, defaults=False).keys()


def argument_names(header: EvalLog) -> set[str]:
    """Every argument that the task and its solvers had in that version, set or not."""
    return {prefix + name for prefix, every, _, _ in _arguments(header) for name in every}


def command(header: EvalLog) -> str:
    """What launches of one command share, even if none of their attempts lived to record its conditions."""
    spec = header.eval
    limits = {name: value for name, value in spec.config if name.endswith("_limit")}
    arguments = {name: value for name, value in spec.task_args_passed.items() if name in _RECORDED}
    return _text([spec.model, scaffold(header), spec.task_version, requested(header, False), arguments, limits])


class Asked(NamedTuple):
    """What of a launch is needed to name an attempt's conditions."""

    steps: bool
    """Whether the user set the limit on steps."""
    task_version: str

    @classmethod
    def of(cls, header: EvalLog) -> "Asked":
        return cls(bool(header.eval.task_args.get("steps")), str(header.eval.task_version))

    @classmethod
    def by(cls, settings: Mapping[str, str]) -> "Asked":
        return cls("step limit" in settings, settings.get("task version", "1").rpartition(", ")[2])


def recorded(conditions: Conditions, asked: Asked, competition: CompetitionFacts) -> dict[str, str]:
    budget, hardware = conditions.budget, conditions.hardware
    gpus = f"{hardware.gpus} × {hardware.gpu_model or 'GPU'}" if hardware.gpus else "no GPU"
    # A user's task that wraps ours has a version of its own. Inspect's default is 0, and ours began at 1.
    versions = dict.fromkeys((str(conditions.task_version), asked.task_version))
    board = competition.leaderboard if competition.suite == "custom" else None
    found = {
        "time limit": budget.seconds and Limit("seconds", budget.seconds),
        "token limit": budget.tokens and Limit("tokens", budget.tokens),
        "tokens counted": budget.token_kind != "all" and budget.token_kind,
        "cost limit": budget.usd and Limit("usd", budget.usd),
        "step limit" if asked.steps else "scaffold's steps": budget.steps,
        **{f"{name} limit": f"{amount:g}" for name, amount in budget.other.items()},
        # Identical machines report slightly different amounts of memory.
        "hardware": f"{hardware.cpus:g} CPUs, {_memory(hardware.memory_gb)} GB, {gpus}",
        "unenforced limits": ", ".join(sorted(hardware.unenforced)),
        "network": "on" if conditions.network else "off",
        "sandbox": conditions.sandbox,
        "isolated": "yes" if conditions.isolated else "no",
        "image": conditions.image,
        WEIGHTS: conditions.weights is not None and (", ".join(sorted(conditions.weights)) or "none"),
        "task version": ", ".join(each for each in versions if each not in ("0", "1")),
        "edition": conditions.edition,
        "obfuscated": conditions.description == "obfuscated" and "yes",
        **leak_condition(competition.id, conditions.edition, conditions.hiding),
        "data fingerprint": conditions.data_fingerprint or "unknown",
        "data verified": "yes" if conditions.data_verified else "no",
        "description": conditions.description,
        "competition version": conditions.competition_version,
        "plug-in": conditions.plugin,
        "medal thresholds": board and f"{board.gold}, {board.silver}, {board.bronze}, {board.median}",
        "image digest": conditions.image_digest,
        "package version": conditions.package_version,
    }
    return {name: str(value) for name, value in found.items() if value}


def launch_wide(attempts: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """The conditions that most of a launch's attempts had. A run that an older version began has weights for some."""
    apart = (*PER_COMPETITION, "package version", WEIGHTS)
    usual = Counter(tuple(item for item in each.items() if item[0] not in apart) for each in attempts if each)
    weights = Counter(((WEIGHTS, each[WEIGHTS]),) for each in attempts if WEIGHTS in each)
    return dict(item for counts in (usual, weights) for items, _ in counts.most_common(1) for item in items)


def _arguments(header: EvalLog) -> Iterator[tuple[str, Mapping[str, Any], Mapping[str, Any], set[str]]]:
    """For the task and each solver: the prefix of its settings, all its arguments, those passed, and those ignored."""
    ignored = (
        _TASK_PLUMBING | _RECORDED | _AFTERWARDS | ({"prices"} if header.eval.config.cost_limit is None else set())
    )
    yield "task.", header.eval.task_args, header.eval.task_args_passed, ignored
    for step in _steps(header):
        yield f"{_name(step)}.", step.params, step.params_passed, {"seed"}


def _memory(gigabytes: float) -> str:
    return f"{round(gigabytes, 0 if gigabytes >= 8 else 1):g}"


def _name(step: EvalPlanStep) -> str:
    """Ours go by their short names, so Inspect's own `react` needs its long one."""
    return "inspect_ai/react" if step.solver == "react" else step.solver.removeprefix(_OUR_PREFIX)


def _steps(header: EvalLog) -> list[EvalPlanStep]:
    return [step for step in (*header.plan.steps, header.plan.finish) if step and step.solver != _SETUP]


def _named(prefix: str, values: Mapping[str, Any], ignored: set[str]) -> dict[str, str]:
    return {prefix + name: _text(value) for name, value in values.items() if name not in ignored and value is not None}


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True, default=str)
