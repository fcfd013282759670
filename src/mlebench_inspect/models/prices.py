"""A file of prices, which also tells Inspect about models that it does not list."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import yaml
from inspect_ai.log import EvalSpec
from inspect_ai.model import ModelCost, ModelInfo, set_model_info
from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from mlebench_inspect._inspect.models import model_info
from mlebench_inspect._util.reading import read_text
from mlebench_inspect._util.text import printable
from mlebench_inspect._util.validation import Location, first_problem
from mlebench_inspect.errors import MlebenchError

_MAX_BYTES = 1_000_000
_EXAMPLE = "Give dollars for a million tokens, one model a line, such as `openai/gpt-4o: {input: 2.5, output: 10}`."

_Dollars = Annotated[float, BeforeValidator(str), Field(ge=0, allow_inf_nan=False)]  # As text, so `true` is not 1.


class Price(BaseModel, extra="forbid"):
    """Dollars for a million tokens. Cached input costs what plain input does, unless it has a price of its own."""

    input: _Dollars
    output: _Dollars
    input_cache_write: _Dollars | None = None
    input_cache_read: _Dollars | None = None
    context_length: int | None = Field(None, gt=0)
    output_tokens: int | None = Field(None, gt=0)
    reasoning: bool | None = None

    @property
    def cost(self) -> ModelCost:
        given = self.model_dump(include=set(ModelCost.model_fields), exclude_none=True)
        return ModelCost(**dict.fromkeys(ModelCost.model_fields, self.input) | given)


_registered: dict[str, Price] = {}
"""What holds for each model. Inspect has one list for the process, so a task's file reaches its other tasks too."""


def read_prices(source: str | os.PathLike[str] | Mapping[str, Any]) -> dict[str, Price]:
    """The prices in a YAML or JSON file, or in such a file's content, by the model's name as `--model` takes it."""
    if isinstance(source, Mapping):
        path, entries = "the task's prices", source
    else:
        path, entries = str(source), _entries(Path(source).expanduser())
    prices = {}
    for model, entry in entries.items():
        if not isinstance(model, str) or "/" not in model:
            raise MlebenchError(f"In {path}, {model!r} is not a model's name with its provider. {_EXAMPLE}")
        try:
            prices[model] = Price.model_validate(entry)
        except ValidationError as invalid:
            problem = first_problem(invalid, place=partial(_field_of, model), settings=Price.model_fields)
            raise MlebenchError(f"In {path}, {problem}. {_EXAMPLE}") from None
    return prices


def _field_of(model: str, location: Location) -> str:
    return " of ".join(map(str, (*location, model)))


def register_prices(source: str | os.PathLike[str] | Mapping[str, Any]) -> None:
    """Make Inspect price calls by this file, for the rest of this process."""
    for model, price in read_prices(source).items():
        known = model_info(model) or ModelInfo()
        if model.startswith("vllm/"):  # Inspect asks that server for its context length, unless one is registered.
            known = ModelInfo(**known.model_dump(exclude={"context_length"}))
        facts = price.model_dump(exclude=set(ModelCost.model_fields), exclude_none=True)
        if price.context_length:  # A copy would keep the list's separate limit on input.
            known = ModelInfo(**known.model_dump())
        set_model_info(model, known.model_copy(update={**facts, "cost": price.cost}))
        earlier = _registered.get(model, price).model_dump(exclude=set(ModelCost.model_fields))
        _registered[model] = price.model_copy(update=earlier | facts)


def model_facts(spec: EvalSpec, leave_out: str) -> str | None:
    """What the prices files say of a run's models that changes their requests or, under a cost limit, their budget.

    Args:
        spec: Of the run.
        leave_out: A role that has no part in the attempts.
    """
    models = {spec.model} | {model for role, model in models_of_roles(spec) if role != leave_out}
    return said_of(models, with_prices=spec.config.cost_limit is not None)


def said_of(models: set[str], with_prices: bool) -> str | None:
    """What the prices files say of these models, as text."""
    ignored = set() if with_prices else set(ModelCost.model_fields)
    said = []
    for model in sorted(models & _registered.keys()):
        facts = _registered[model].model_dump(exclude=ignored, exclude_none=True)
        if facts:
            said.append(f"{model}: " + ", ".join(f"{name} {json.dumps(value)}" for name, value in facts.items()))
    return "; ".join(said) or None


def parse_facts(said: str) -> dict[str, dict[str, Any]]:
    """The fields that `said_of` gave of each model."""
    facts = {}
    for part in filter(None, said.split("; ")):
        model, _, fields = part.rpartition(": ")
        facts[model] = {name: json.loads(value) for name, value in re.findall(r"(\w+) ([^,]+)", fields)}
    return facts


def price_of(model: str) -> ModelCost | None:
    info = model_info(model)
    return info.cost if info else None


def require_prices(roles: Iterable[tuple[str, str]]) -> None:
    """For a run with a cost limit. Inspect checks the model under test; a role's would fail at its first call."""
    for role, model in roles:
        if price_of(model) is None:
            raise MlebenchError(
                f"There is a cost limit, but {model} (the {role} role) has no known price. "
                "Give its price with -T prices=FILE."
            )


def models_of_roles(spec: EvalSpec) -> Iterator[tuple[str, str]]:
    for role, configs in (spec.model_roles or {}).items():
        for config in configs if isinstance(configs, list) else [configs]:
            yield role, config.model


def _entries(path: Path) -> dict[Any, Any]:
    try:
        content = read_text(path, _MAX_BYTES, f"{path} is larger than 1 MB. List only the models that you use.")
        content = content.replace("\t", " ")  # JSON may be indented with tabs, and YAML may not.
        entries = yaml.safe_load(content)
        tree = yaml.compose(content, yaml.SafeLoader)
    except OSError as error:
        raise MlebenchError(f"The prices file {path} cannot be read: {error.strerror}.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise MlebenchError(f"{path} is not valid YAML or JSON: {printable(str(error))[:300]}") from None
    if not (tree and entries and isinstance(entries, dict)):
        raise MlebenchError(f"{path} holds no prices. {_EXAMPLE}")
    ((model, times),) = Counter(str(key.value) for key, _ in tree.value).most_common(1)
    if times > 1:
        raise MlebenchError(f"{path} lists {model!r} more than once. Keep one of its prices.")
    return entries
