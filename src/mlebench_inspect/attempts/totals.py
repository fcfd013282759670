"""The most that a run can take, in the words that its banner and `mlebench plan` share."""

import math
from dataclasses import dataclass

from inspect_ai.model import ModelCost

from mlebench_inspect._util.durations import describe_seconds
from mlebench_inspect._util.text import counted
from mlebench_inspect.attempts.conditions import Budget
from mlebench_inspect.attempts.record import AttemptRecord
from mlebench_inspect.models.prices import price_of, tiers_of

_SECONDS_IN_A_DAY = 86_400


@dataclass(frozen=True)
class Totals:
    """Upper bounds for `attempts` with one `budget`."""

    attempts: int
    budget: Budget
    at_once: int | None
    """How many run side by side, if that is known."""
    models: list[str | None]
    """Those that the attempts call, with `None` for one that is yet to be named. Empty if they call none."""

    def time(self) -> str:
        """Such as `at most 66 days`, or `unknown`."""
        if not self.budget.seconds:
            return "unbounded; --time-limit bounds it"
        if not self.at_once:
            return "unknown"
        seconds = math.ceil(self.attempts / self.at_once) * self.budget.seconds
        if seconds <= _SECONDS_IN_A_DAY:
            return f"at most {describe_seconds(seconds)}"
        return f"at most {number(seconds / _SECONDS_IN_A_DAY)} days"

    def attempt_hours(self) -> str:
        return number(self.attempts * (self.budget.seconds or math.inf) / 3600)

    def spending(self) -> dict[str, str]:
        """The bounds on `Tokens` and `Cost`, or nothing where no model is called."""
        if not self.models:
            return {}
        return {"Tokens": self._tokens(), "Cost": self._cost()}

    def banner_lines(self) -> list[str]:
        lines = [f"Time: {self.time()} for {counted(self.attempts, 'attempt')}"]
        if self.budget.seconds and not self.at_once:
            lines = [f"Time: at most {self.attempt_hours()} attempt-hours for {counted(self.attempts, 'attempt')}"]
        if self.at_once and self.at_once < self.attempts:
            lines[0] += f", {self.at_once} at a time. The others wait for hardware, which costs no budget"
        return lines + [f"{title}: {bound}" for title, bound in self.spending().items()]

    def _tokens(self) -> str:
        if not self.budget.tokens:
            return "unbounded; --token-limit bounds it"
        text = f"at most {self.attempts * self.budget.tokens:,} tokens"
        if self.budget.token_kind != "all":
            text += f" (counting only {self.budget.token_kind})"
        return text

    def _cost(self) -> str:
        if self.budget.usd:
            return f"at most ${self.attempts * self.budget.usd:,.2f}"
        tokens = self.budget.tokens
        costs = [cost for model in self.models if model and (cost := price_of(model))]
        if tokens and self.budget.token_kind == "all" and len(costs) == len(self.models):
            highest = max(_highest_price(cost, tokens) for cost in costs)
            return f"at most ${self.attempts * tokens * highest / 1e6:,.2f}, if every token had the highest price"
        return "unbounded; --cost-limit bounds it"


def _highest_price(cost: ModelCost, token_limit: int) -> float:
    """Of any kind of token, in the tiers that a prompt within an attempt's limit can reach."""
    reached = [tier for above, tier in tiers_of(cost).items() if above < token_limit]
    return max(getattr(each, kind) for each in (cost, *reached) for kind in ModelCost.model_fields)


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
