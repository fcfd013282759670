"""An attempt's budget, and what is left of it."""

from inspect_ai.util import Limit, sample_limits

from mlebench_inspect._inspect_private import sample_usage
from mlebench_inspect.attempts.record import Budget, LimitKind, Spent
from mlebench_inspect.text import counted

_CLOCK_SLACK = 0.01


class Meter:
    """Inspect enforces time, tokens and cost. A solver counts its own steps, and stops when none are left."""

    def __init__(self, token_kind: str = "all", asked_steps: int | None = None) -> None:
        self._limits = sample_limits()
        self._token_kind = token_kind
        self._asked_steps = asked_steps
        self._step_limit: int | None = None
        self._steps: int | None = None

    @property
    def budget(self) -> Budget:
        limits = self._limits
        other = {"message": limits.message.limit, "turn": limits.turn.limit, "working": limits.working.limit}
        return Budget(
            seconds=limits.time.limit,
            tokens=None if limits.token.limit is None else int(limits.token.limit),
            token_kind=self._token_kind,
            usd=limits.cost.limit,
            steps=self._step_limit,
            other={kind: limit for kind, limit in other.items() if limit is not None},
        )

    @property
    def steps(self) -> int:
        return self._steps or 0

    def limit_steps(self, default: int | None) -> int | None:
        """Say that this solver counts steps, and learn its limit: the task's `steps` if given, else `default`."""
        self._step_limit = default if self._asked_steps is None else self._asked_steps
        self._steps = self.steps
        return self._step_limit

    def resume_steps(self, done: int | None, limit: int | None) -> None:
        self._steps, self._step_limit = done, limit

    def count_step(self) -> None:
        self._steps = self.steps + 1

    def steps_left(self) -> int | None:
        return None if self._step_limit is None else max(self._step_limit - self.steps, 0)

    def seconds_left(self) -> float | None:
        left = self._limits.time.remaining
        return None if left is None else max(left, 0.0)

    def seconds_over(self) -> float:
        """How long ago the time limit struck, if it has."""
        clock = self._limits.time
        return 0.0 if clock.limit is None else max(clock.usage - clock.limit, 0.0)

    def spent(self) -> Spent:
        usage, clock = sample_usage(), self._limits.time
        models = usage["model_usage"].values()
        costs = [model["total_cost"] for model in models]
        inputs = ("input_tokens", "input_tokens_cache_read", "input_tokens_cache_write")
        return Spent(
            # The clock passes its limit by the moment that it takes to stop the solver.
            seconds=round(clock.usage if clock.limit is None else min(clock.usage, clock.limit), 2),
            input_tokens=sum(model[kind] or 0 for model in models for kind in inputs),
            output_tokens=sum(model["output_tokens"] for model in models),
            tokens=int(self._limits.token.usage),
            usd=None if None in costs else round(sum(costs), 6),
            steps=self._steps,
            retry_seconds=round(max(0.0, usage["working_waiting"]), 1),
        )

    def exhausted(self) -> LimitKind | None:
        limits = self._limits
        counted_limits: dict[LimitKind, Limit] = {"tokens": limits.token, "cost": limits.cost}
        for kind, limit in counted_limits.items():
            if limit.limit is not None and limit.usage >= limit.limit:
                return kind
        if limits.time.limit is not None and limits.time.usage >= limits.time.limit - _CLOCK_SLACK:
            return "time"
        return "steps" if self.steps_left() == 0 else None

    def left(self) -> str:
        """A sentence for a prompt, such as "You have 3 h 10 min and 412 steps left."."""
        tokens, usd = self._limits.token.remaining, self._limits.cost.remaining
        remaining = Budget(
            seconds=self.seconds_left(),
            tokens=None if tokens is None else max(int(tokens), 0),
            token_kind=self._token_kind,
            usd=None if usd is None else max(usd, 0.0),
            steps=self.steps_left(),
        )
        words = describe_budget(remaining)
        return f"You have {words} left." if words else "You have no limit on time or tokens."


def describe_budget(budget: Budget) -> str:
    """Such as "24 h, 2,000,000 tokens and $5.00"; empty if nothing is limited."""
    parts = []
    if budget.seconds is not None:
        parts.append(describe_seconds(budget.seconds))
    if budget.tokens is not None:
        kind = {"all": "token", "output": "output token"}.get(budget.token_kind)
        parts.append(counted(budget.tokens, kind) if kind else f"{budget.tokens:,} tokens (as {budget.token_kind})")
    if budget.usd is not None:
        parts.append(f"${budget.usd:,.{2 if budget.usd >= 0.1 else 4}f} of model calls")
    if budget.steps is not None:
        parts.append(counted(budget.steps, "step"))
    for kind, limit in budget.other.items():
        parts.append(f"{describe_seconds(limit)} of working time" if kind == "working" else counted(int(limit), kind))
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def describe_seconds(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    hours, minute = divmod(minutes, 60)
    units = [(hours, "h"), (minute, "min")] if hours else [(minute, "min"), (second, "s")]
    return " ".join(f"{number} {unit}" for number, unit in units if number) or "0 s"
