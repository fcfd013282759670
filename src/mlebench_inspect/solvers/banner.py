"""What a run will really do: its solver and its limits, and which of the user's settings cannot take effect."""

import json
from typing import Any

import click
from inspect_ai.log import EvalLog, EvalPlanStep

from mlebench_inspect._util.text import counted, one_line, printable
from mlebench_inspect.attempts.budget import describe_budget
from mlebench_inspect.attempts.logs import planned
from mlebench_inspect.attempts.record import Budget
from mlebench_inspect.errors import MlebenchError
from mlebench_inspect.models.prices import price_of

_OURS = "mlebench_inspect/"
_NO_MODEL = "none/none"
_SCORERS = ("medals", "outcome")
_WITH_A_MODEL = ("aide", "engineer", "react", "mlab", "claude_code", "codex")
_WITHOUT_A_MODEL = ("baseline", "dummy")
_WITHOUT_A_CONVERSATION = ("aide", "mlab", *_WITHOUT_A_MODEL)
_WITHOUT_OWN_STEP_LIMIT = ("engineer", "claude_code", "codex")
_WITHOUT_FEEDBACK = ("react", *_WITHOUT_OWN_STEP_LIMIT, *_WITHOUT_A_MODEL)


def refuse_dropped_flags() -> None:
    """Inspect's command line drops some flags without a word and without a trace in the log."""
    context = click.get_current_context(silent=True)
    flags = context.params if context else {}
    if (flags.get("s") or flags.get("solver_config")) and not (flags.get("solver") or flags.get("run_config")):
        raise MlebenchError(
            "-S and --solver-config have no effect without --solver. Add it, such as --solver mlebench_inspect/aide."
        )


def require_model(header: EvalLog) -> None:
    """Refuse a run that has no model for one of our solvers that needs one."""
    if header.eval.model == _NO_MODEL and _any(header, _WITH_A_MODEL):
        raise MlebenchError(
            "This solver needs a model. Give one with --model, or use --solver mlebench_inspect/baseline."
        )


def uses_model(header: EvalLog) -> bool:
    """Whether a model does the work of the run that `header` describes."""
    return header.eval.model != _NO_MODEL and not _any(header, _WITHOUT_A_MODEL)


def would_use_model(agent: str, model: str | None) -> bool:
    """The same for a run that is only planned, and whose `model` may be yet to be named."""
    return model not in ("none", _NO_MODEL) and agent.removeprefix(_OURS) not in _WITHOUT_A_MODEL


def budget(header: EvalLog, steps: int | None) -> Budget:
    """The limits that will hold for each attempt, where the task's own argument is `steps`."""
    config = header.eval.config
    other = {"message": config.message_limit, "turn": config.turn_limit, "working": config.working_limit}
    if _only(header, _WITHOUT_A_CONVERSATION):
        del other["message"]
    own = [step.params["steps"] for step in _steps(header) if step.solver.startswith(_OURS) and "steps" in step.params]
    own += [None for step in _steps(header) if step.solver in [_OURS + name for name in _WITHOUT_OWN_STEP_LIMIT]]
    return Budget(
        seconds=config.time_limit,
        tokens=config.token_limit,
        token_kind=config.token_limit_type or "all",
        usd=config.cost_limit,
        steps=(steps or own[-1]) if own else None,
        other={kind: limit for kind, limit in other.items() if limit is not None},
    )


def banner_lines(header: EvalLog, given: dict[str, Any], is_retry: bool) -> list[str]:
    """The banner's lines on the plan, the solver, the model and the budget, with any warnings.

    Args:
        header: Of the run's log.
        given: Our task's arguments. The header has others where a user's task wraps ours.
        is_retry: A setting that cannot take effect is refused, except in a retry, which has to keep its settings.
    """
    spec, limits = header.eval, budget(header, given["steps"])
    certain, likely = _without_effect(header, given, limits)
    if certain and not is_retry:
        raise MlebenchError(" ".join(certain))
    competitions, seeds = planned(spec)
    plan = f"{counted(len(competitions), 'competition')} × {counted(seeds, 'seed')}"
    if len(competitions) < (spec.dataset.samples or 0):
        plan += f" (a subset of the task's {spec.dataset.samples})"
    solver = " > ".join(_with_arguments(step, limits.steps) for step in _steps(header))
    lines = [f"{spec.task_display_name}: {plan}", f"Solver: {solver}"]
    if spec.model != _NO_MODEL:
        price = price_of(spec.model)
        cost = f"${price.input:g} in and ${price.output:g} out for a million tokens" if price else "no known price"
        lines.append(f"Model: {spec.model} ({cost})")
    lines.append(f"Budget: {describe_budget(limits) or 'no limit'} for each attempt")
    return [printable(line) for line in (*lines, *(f"Warning: {each}" for each in certain + likely))]


def _without_effect(header: EvalLog, given: dict[str, Any], limits: Budget) -> tuple[list[str], list[str]]:
    """Settings that are surely mistakes, and those that may be meant for another solver of a grid or by this one."""
    spec = header.eval
    certain: list[str] = []
    likely: list[str] = []
    passed = {name for step in _steps(header) if step.solver.startswith(_OURS) for name in step.params_passed}
    if set(spec.config.epochs_reducer or ()) - {"mean"}:
        alone = not spec.metrics and all(each.name.removeprefix(_OURS) in _SCORERS for each in spec.scorers or ())
        (certain if alone else likely).append(
            "--epochs-reducer has no effect on the medal rates, which are means over seeds. "
            "Leave it out; `mlebench report --html` gives pass@k."
        )
    if spec.solver and given["agent_args"]:
        certain.append("-T agent_args has no effect with --solver. Give the arguments with -S.")
    if spec.solver and given["agent"] not in ("aide", spec.solver, spec.solver.removeprefix(_OURS)):
        likely.append("-T agent has no effect, because --solver takes its place.")
    if given["steps"] and _only(header, ("external",)):
        likely.append("-T steps reaches the agent as STEP_LIMIT, and holds only if the agent keeps to it.")
    elif given["steps"] and limits.steps is None:
        likely.append("-T steps holds only for a solver that counts its steps. --turn-limit holds for any.")
    elif given["steps"] and "steps" in passed:
        likely.append("-S steps has no effect, because -T steps takes its place.")
    if spec.config.message_limit is not None and "message" not in limits.other:
        likely.append("--message-limit does not limit this solver, which holds no conversation. Use --turn-limit.")
    if "feedback" in (spec.model_roles or {}) and _only(header, _WITHOUT_FEEDBACK):
        likely.append("This solver does not use the feedback role.")
    if "temperature" in passed and spec.model_generate_config.temperature is not None:
        likely.append("-S temperature has no effect on the model under test, because --temperature wins.")
    if given["prices"] and spec.model != _NO_MODEL and not price_of(spec.model):
        likely.append(f"{given['prices']} has no price for {spec.model}. Its name must be as in --model.")
    return certain, likely


def _steps(header: EvalLog) -> list[EvalPlanStep]:
    return [step for step in header.plan.steps if step.solver != f"{_OURS}begin_attempt"]


def _any(header: EvalLog, names: tuple[str, ...]) -> bool:
    return any(step.solver in [_OURS + name for name in names] for step in _steps(header))


def _only(header: EvalLog, names: tuple[str, ...]) -> bool:
    return all(step.solver in [_OURS + name for name in names] for step in _steps(header))


def _with_arguments(step: EvalPlanStep, steps: int | None) -> str:
    arguments: dict[str, Any] = dict(step.params)
    if step.solver.startswith(_OURS) and "steps" in arguments:
        arguments["steps"] = steps
    if isinstance(arguments.get("env"), dict):  # Its values may be keys.
        arguments["env"] = list(arguments["env"])
    shown = {name: each if isinstance(each, str) else json.dumps(each, default=str) for name, each in arguments.items()}
    listing = ", ".join(f"{name}={one_line(text, 80)}" for name, text in shown.items())
    return step.solver.removeprefix(_OURS) + (f" ({listing})" if listing else "")
