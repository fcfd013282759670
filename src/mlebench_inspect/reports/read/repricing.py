"""The cost of finished attempts, by prices that the run did not have."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from mlebench_inspect.attempts.record import AttemptRecord
from mlebench_inspect.models.prices import Price, read_prices
from mlebench_inspect.reports.runs.pooling import LaunchResults
from mlebench_inspect.reports.runs.run import Outcome

_HOUR_WRITE_FACTOR = 2 / 1.25
"""A write to Anthropic's one-hour cache, as a multiple of one to its five-minute cache."""


def repriced(launches: list[LaunchResults], source: str | os.PathLike[str] | Mapping[str, Any]) -> list[LaunchResults]:
    """The launches with the prices in this file. A model that it does not list keeps the cost that was recorded."""
    prices = read_prices(source)
    return [replace(each, outcomes=[_outcome(outcome, prices) for outcome in each.outcomes]) for each in launches]


def _outcome(outcome: Outcome, prices: dict[str, Price]) -> Outcome:
    record = outcome.record
    if not record or not prices.keys() & record.usage.by_model.keys():
        return outcome
    costs = [_cost(record, model, prices.get(model)) for model in record.usage.by_model]
    usd = None if None in costs else round(sum(filter(None, costs)), 6)
    # A snapshot holds no tokens by model, so it gets its share of the whole.
    axis = "usd" if record.spent.usd else "tokens"
    rate = (usd or 0) / (getattr(record.spent, axis) or 1)
    return replace(
        outcome,
        record=record.model_copy(update={"spent": record.spent.model_copy(update={"usd": usd})}),
        history=tuple(moment._replace(usd=rate * getattr(moment, axis)) for moment in outcome.history),
    )


def _cost(record: AttemptRecord, model: str, price: Price | None) -> float | None:
    tokens = record.usage.by_model[model]
    if price is None:
        return tokens.total_cost
    for_an_hour = sum(each.hour_cache_tokens for key, each in record.model_calls.items() if key.split()[0] == model)
    written = (tokens.input_tokens_cache_write or 0) + for_an_hour * (_HOUR_WRITE_FACTOR - 1)
    cost = price.cost
    plain = tokens.input_tokens * cost.input + tokens.output_tokens * cost.output
    cached = written * cost.input_cache_write + (tokens.input_tokens_cache_read or 0) * cost.input_cache_read
    return (plain + cached) / 1e6
