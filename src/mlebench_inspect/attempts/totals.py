"""The most that a run can take."""

import math
from dataclasses import dataclass

from mlebench_inspect._util.text import counted
from mlebench_inspect.attempts.conditions import Budget
from mlebench_inspect.attempts.record import AttemptRecord


@dataclass(frozen=True)
class Totals:
    """Upper bounds for `attempts` with one `budget`, of which `at_once` run side by side. `None` is no bound."""

    attempts: int
    budget: Budget
    at_once: int | None

    @property
    def hours(self) -> float | None:
        return None if self.budget.seconds is None else self.attempts * self.budget.seconds / 3600

    @property
    def days(self) -> float | None:
        if not self.budget.seconds or not self.at_once:
            return None
        return math.ceil(self.attempts / self.at_once) * self.budget.seconds / 86400

    @property
    def tokens(self) -> int | None:
        """Of the kind that the limit counts."""
        return None if self.budget.tokens is None else self.attempts * self.budget.tokens

    @property
    def usd(self) -> float | None:
        return None if self.budget.usd is None else self.attempts * self.budget.usd

    def line(self) -> str:
        """For a run's banner."""
        time = f"{number(self.hours)} attempt-hours" if self.hours else "unbounded time (--time-limit)"
        if self.days:
            time += f" ({days(self.days)} at {self.at_once} at a time)"
        tokens = self.spoken_tokens() if self.tokens else "unbounded tokens (--token-limit)"
        cost = f"${self.usd:,.2f}" if self.usd else "unbounded cost (--cost-limit)"
        return f"{counted(self.attempts, 'attempt')}: at most {time}, {tokens} and {cost}"

    def spoken_tokens(self) -> str:
        kind = self.budget.token_kind
        if kind == "all":
            return f"{self.tokens:,} tokens"
        return f"{self.tokens:,} tokens (counting only {kind})"


def projected(pilot: AttemptRecord, budget: Budget) -> tuple[float, float | None]:
    """The tokens and dollars of an attempt like `pilot` under `budget`.

    One that a limit ended goes on at its own rate until the first limit of `budget`. One that stopped by itself takes
    no more than it did.
    """
    spent = pilot.spent
    tokens = pilot.spent.input_tokens + pilot.spent.output_tokens
    counted_tokens = {"all": tokens, "output": spent.output_tokens}.get(budget.token_kind, spent.tokens)
    pairs = [(budget.seconds, spent.seconds), (budget.tokens, counted_tokens), (budget.usd, spent.usd)]
    factors = [limit / used for limit, used in (*pairs, (budget.steps, spent.steps)) if limit and used]
    factor = min(factors, default=1) if pilot.ended_by else min([*factors, 1])
    usd = None if spent.usd is None else spent.usd * factor
    return tokens * factor, usd


def number(amount: float) -> str:
    """With separators, and with decimals only where they matter."""
    return f"{amount:,.0f}" if amount >= 100 else f"{amount:.3g}"


def days(amount: float) -> str:
    return f"{number(amount)} day{'' if amount == 1 else 's'}"
