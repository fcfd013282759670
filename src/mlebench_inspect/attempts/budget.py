"""An attempt's limits, and what it has spent of them."""

from collections.abc import Callable

from inspect_ai.util import LimitExceededError, sample_limits

from mlebench_inspect._inspect.usage import restore_sample_usage, sample_usage
from mlebench_inspect._util.durations import describe_seconds
from mlebench_inspect._util.text import counted
from mlebench_inspect.attempts.conditions import Budget
from mlebench_inspect.attempts.record import AttemptRecord, LimitKind, Spent, Usage

SETUP_SECONDS = 24 * 3600
"""What setting up may take beyond the time limit. It includes uploading the data."""
_CLOCK_SLACK = 0.01


def hold_clock() -> None:
    """Put off the time limit until `Meter.start`, so that it cannot strike while the sandbox is being set up."""
    restore_sample_usage({"seconds": -SETUP_SECONDS}, enforce=True)


class Meter:
    """Keeps the record's spending. Inspect enforces time, tokens and cost; a solver counts its own steps."""

    def __init__(
        self, record: AttemptRecord, token_kind: str, asked_steps: int | None, on_step: Callable[[], None]
    ) -> None:
        self._record = record
        self._limits = sample_limits()
        self._token_kind = token_kind
        self._asked_steps = asked_steps
        self._on_step = on_step
        self._step_limit = record.conditions.budget.steps if record.conditions else None
        self._steps = record.spent.steps
        self.running = False

    def start(self) -> None:
        """Run the clock from what the record has spent. Raises Inspect's `LimitExceededError` if nothing is left."""
        self.running = True
        try:
            self.charge(enforce=True)
        except LimitExceededError:
            self.stop()
            raise

    def charge(self, enforce: bool = False) -> None:
        """Set Inspect's counts to the record's."""
        restore_sample_usage(self._record.usage.model_dump(), enforce)

    def stop(self) -> None:
        """Make the spending final: nothing from here on is the agent's."""
        if self.running:
            self.spent()
            self._record.ended_by = self.exhausted() or self._record.ended_by
            self.running = False

    @property
    def budget(self) -> Budget:
        """The limits on `seconds`, `tokens`, `usd` and `steps`, which an operator can change during a run."""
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

    def spent(self) -> Spent:
        """What has been used so far. While the clock runs, this also brings the record up to date."""
        record = self._record
        if self.running:
            budget = self.budget
            usage = record.usage = Usage(**sample_usage())
            models = usage.by_model.values()
            costs = [model.total_cost for model in models if model.total_cost is not None]
            cached = sum((each.input_tokens_cache_read or 0) + (each.input_tokens_cache_write or 0) for each in models)
            record.spent = Spent(
                # The clock passes its limit by the moment that it takes to stop the solver.
                seconds=round(min(usage.seconds, budget.seconds or usage.seconds), 2),
                input_tokens=sum(model.input_tokens for model in models) + cached,
                output_tokens=sum(model.output_tokens for model in models),
                tokens=int(self._limits.token.usage),
                usd=round(sum(costs), 6) if len(costs) == len(models) else None,
                steps=self._steps,
                retry_seconds=round(max(0.0, usage.waiting_seconds), 1),
            )
            if record.conditions:
                record.conditions.budget = budget
        return record.spent

    @property
    def steps(self) -> int:
        return self._steps or 0

    def limit_steps(self, default: int | None, counted: bool = True) -> int | None:
        """Say that this solver has steps, and learn its limit.

        Args:
            default: The limit where the task has no `steps`. `None` is no limit.
            counted: False if only the agent knows what its steps are, so that the record claims no count.
        """
        self._step_limit = default if self._asked_steps is None else self._asked_steps
        self._steps = self.steps if counted else None
        return self._step_limit

    def count_step(self) -> None:
        """Count one step, and store the spending. A solver stops itself when `steps_left` gives 0."""
        self._steps = self.steps + 1
        self._on_step()

    def count_steps_to(self, number: int) -> None:
        """Raise the count of steps. After a crash, a solver's own log can be a step ahead of the record.

        Args:
            number: The steps that are done. The count is never lowered.
        """
        if number > self.steps:
            self._steps = number - 1
            self.count_step()

    def steps_left(self) -> int | None:
        """The steps that are left, or `None` if there is no limit on them."""
        return None if self._step_limit is None else max(self._step_limit - self.steps, 0)

    def seconds_left(self) -> float | None:
        """The seconds that are left, or `None` if there is no time limit."""
        return self.remaining().seconds

    def seconds_over(self) -> float:
        """How long ago the time limit struck, if it has."""
        clock = self._limits.time
        return 0.0 if clock.limit is None else max(clock.usage - clock.limit, 0.0)

    def remaining(self) -> Budget:
        """What is left of each limit but that on messages, of which Inspect keeps no count."""
        budget = self.budget
        spent = self.spent()
        used = {"turn": self._record.usage.turns, "working": self._record.usage.working_seconds}
        return Budget(
            seconds=None if budget.seconds is None else max(budget.seconds - spent.seconds, 0.0),
            tokens=None if budget.tokens is None else max(budget.tokens - spent.tokens, 0),
            token_kind=self._token_kind,
            usd=None if budget.usd is None else max(budget.usd - self._record.usage.usd, 0.0),
            steps=self.steps_left(),
            other={kind: max(limit - used[kind], 0) for kind, limit in budget.other.items() if kind in used},
        )

    def exhausted(self) -> LimitKind | None:
        """The limit that has been reached, if one has: `tokens`, `cost`, `time` or `steps`."""
        left = self.remaining()
        if left.tokens == 0:
            return "tokens"
        if left.usd == 0:
            return "cost"
        if left.seconds is not None and left.seconds <= _CLOCK_SLACK:
            return "time"
        if left.steps == 0:
            return "steps"
        return None

    def left(self) -> str:
        """A sentence for a prompt, such as "You have 3 h 10 min and 412 steps left."."""
        words = describe_budget(self.remaining())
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
        decimals = 2 if budget.usd >= 0.1 else 4
        parts.append(f"${budget.usd:,.{decimals}f} of model calls")
    if budget.steps is not None:
        parts.append(counted(budget.steps, "step"))
    for kind, limit in budget.other.items():
        if kind == "working":
            parts.append(f"{describe_seconds(limit)} of working time")
        else:
            parts.append(counted(int(limit), kind))
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
