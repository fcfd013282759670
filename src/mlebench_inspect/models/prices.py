"""A file of prices, which also tells Inspect about models that it does not list.

### The prices file

It is YAML or JSON, with an entry for each model under the name that `--model` or `--model-role` takes. Prices are in
dollars for a million tokens.

| key | meaning |
| --- | --- |
| `input`, `output` | required |
| `input_cache_write`, `input_cache_read` | by default that of `input`. For Claude, give a write's five-minute price |
| `tiers` | a list of the prices of long prompts, or `[]` if the model has none |
| `context_length` | for a model that Inspect does not list: it decides when a conversation is compacted |
| `output_tokens` | likewise, the longest reply |
| `reasoning` | likewise; if true, `aide` leaves out its default temperature |

A tier needs `above`, in tokens and at least 1,000, and `input` and `output`. Without `input_cache_write` and
`input_cache_read` of its own, those rise by the factor that `input` does. A whole request, with its output, is billed
at the highest tier that its prompt is longer than. Cached tokens count towards that length, and each request that is
sent again has its own. The cost limit, the log, the record and the reports all use the tiers. Under a cost limit they
separate runs, as prices do. Inspect's own `--model-cost-config` takes only models that it lists, and no tiers.

- If a prompt has more than 100,000 tokens and its model's entry has no `tiers`, the console, the attempt's notes and
  the reports say that the cost may be too low.
- A request with which a solver has the provider compact a conversation (`Model.compact`) has the base price.
- `report`, `compare` and `plan --like` price the recorded tokens anew for each model in the file. A snapshot then gets
  its share of the attempt's cost, so a cut such as `--at 5usd` is approximate. A bundle keeps the recorded costs,
  whatever `export` is given, and `report` can price it anew.
- Tiers that only a report is given are exact if each threshold is a multiple of 4,000 or was in the run's own file.
  Otherwise requests up to 4,000 tokens below a threshold may get the tier's price, and the report says so.
- A record of release 0.2.0 or earlier has no lengths of prompts, and gets the base price. The report says so, unless
  all of the attempt's prompts together are within the lowest threshold.
"""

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
from inspect_ai.model import Model, ModelCost, ModelInfo, set_model_info
from pydantic import BaseModel, BeforeValidator, Field, ValidationError, field_validator

from mlebench_inspect._inspect.models import model_info
from mlebench_inspect._util.reading import read_text
from mlebench_inspect._util.text import printable
from mlebench_inspect._util.validation import Location, first_problem
from mlebench_inspect.errors import MlebenchError

MAX_FILE_BYTES = 1_000_000
"""A prices file."""
_EXAMPLE = (
    "Give dollars for a million tokens, one model a line, "
    "such as `anthropic/claude-sonnet-5-5: {input: 2, output: 10}`."
)
_TIERS_EXAMPLE = "Give tiers as a list, such as `tiers: [{above: 272000, input: 4, output: 15}]`."
_LOWEST_THRESHOLD = 1_000  # So that `272` or `272.000` is not taken for 272 tokens.

PRICE_FIELDS = {*ModelCost.model_fields, "tiers"}
"""The keys of an entry that say what a model costs. The others describe the model."""

_Dollars = Annotated[float, BeforeValidator(str), Field(ge=0, allow_inf_nan=False)]  # As text, so `true` is not 1.


class _TieredCost(ModelCost):
    """Inspect's list of models keeps this, so the tiers hold wherever the price does, and no longer."""

    tiers: dict[int, ModelCost]


class _Rates(BaseModel, extra="forbid"):
    """Dollars for a million tokens."""

    input: _Dollars
    output: _Dollars
    input_cache_write: _Dollars | None = None
    input_cache_read: _Dollars | None = None

    def given(self) -> dict[str, float]:
        return self.model_dump(include=set(ModelCost.model_fields), exclude_none=True)


class Tier(_Rates):
    """The price of all tokens of a request whose prompt, with its cached tokens, is longer than `above`."""

    above: int = Field(ge=_LOWEST_THRESHOLD)

    def cost(self, base: ModelCost) -> ModelCost:
        """Without a price of its own, cached input rises by the factor that plain input does."""
        rates = dict.fromkeys(ModelCost.model_fields, self.input)
        if base.input:
            rates = {name: getattr(base, name) / base.input * self.input for name in rates}
        return ModelCost(**rates | self.given())


class Price(_Rates):
    """One model's entry. Cached input costs what plain input does, unless it has a price of its own."""

    tiers: list[Tier] | None = None
    """An empty list says that the model has none."""
    context_length: int | None = Field(None, gt=0)
    output_tokens: int | None = Field(None, gt=0)
    reasoning: bool | None = None

    @field_validator("tiers")
    @classmethod
    def _in_order(cls, tiers: list[Tier] | None) -> list[Tier] | None:
        if not tiers:
            return tiers
        ((above, times),) = Counter(tier.above for tier in tiers).most_common(1)
        if times > 1:
            raise ValueError(f"More than one tier is above {above:,} tokens")
        return sorted(tiers, key=lambda tier: tier.above)

    @property
    def cost(self) -> ModelCost:
        """For Inspect. `tiers_of` and `cost_at` read its tiers."""
        base = ModelCost(**dict.fromkeys(ModelCost.model_fields, self.input) | self.given())
        if self.tiers is None:
            return base
        return _TieredCost(**base.model_dump(), tiers={tier.above: tier.cost(base) for tier in self.tiers})

    def facts(self, with_prices: bool) -> dict[str, Any]:
        """What the entry says, with a tier's prices under names such as `input_above_272000`."""
        if not with_prices:
            return self.model_dump(exclude=PRICE_FIELDS, exclude_none=True)
        facts = self.model_dump(exclude={"tiers"}, exclude_none=True)
        for tier in self.tiers or ():
            facts |= {f"{name}_above_{tier.above}": rate for name, rate in tier.given().items()}
        return facts


def tiers_of(cost: ModelCost | None) -> dict[int, ModelCost]:
    """A price's tiers by their thresholds, lowest first."""
    return cost.tiers if isinstance(cost, _TieredCost) else {}


def cost_at(cost: ModelCost, prompt_tokens: int) -> ModelCost:
    """What a request with a prompt of this length is billed at."""
    found = cost
    for above, tier in tiers_of(cost).items():
        if prompt_tokens > above:
            found = tier
    return found


def may_lack_tiers(cost: ModelCost | None) -> bool:
    """Whether there is a price, and it neither gives tiers nor says that there are none."""
    return cost is not None and not isinstance(cost, _TieredCost)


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
            raise MlebenchError(f"In {path}, {_problem(model, invalid)}") from None
    return prices


def _problem(model: str, invalid: ValidationError) -> str:
    location = invalid.errors()[0]["loc"]
    in_tiers = "tiers" in location
    settings = Tier.model_fields if in_tiers else Price.model_fields
    problem = first_problem(invalid, place=partial(_field_of, model), settings=settings)
    return f"{problem}. {_TIERS_EXAMPLE if in_tiers else _EXAMPLE}"


def _field_of(model: str, location: Location) -> str:
    match location:
        case ["tiers", int(index), *keys]:
            location = [*keys, f"tier {index + 1}"]
    return " of ".join(map(str, (*location, model)))


def register_prices(source: str | os.PathLike[str] | Mapping[str, Any]) -> None:
    """Make Inspect price calls by this file, for the rest of this process."""
    for model, price in read_prices(source).items():
        known = model_info(model) or ModelInfo()
        if model.startswith("vllm/"):  # Inspect asks that server for its context length, unless one is registered.
            known = ModelInfo(**known.model_dump(exclude={"context_length"}))
        facts = price.facts(with_prices=False)
        if price.context_length:  # A copy would keep the list's separate limit on input.
            known = ModelInfo(**known.model_dump())
        set_model_info(model, known.model_copy(update={**facts, "cost": price.cost}))
        earlier = _registered.get(model, price).model_dump(exclude=PRICE_FIELDS)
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
    said = []
    for model in sorted(models & _registered.keys()):
        facts = _registered[model].facts(with_prices)
        if facts:
            said.append(f"{model}: " + ", ".join(f"{name} {json.dumps(value)}" for name, value in facts.items()))
    return "; ".join(said) or None


def parse_facts(said: str) -> dict[str, dict[str, Any]]:
    """What `said_of` gave of each model, in the form of a prices file."""
    facts = {}
    for part in filter(None, said.split("; ")):
        model, _, fields = part.rpartition(": ")
        facts[model] = _entry(fields)
    return facts


def _entry(fields: str) -> dict[str, Any]:
    entry: dict[str, Any] = {}
    tiers: dict[str, dict[str, Any]] = {}
    for field, value in re.findall(r"(\w+) ([^,]+)", fields):
        name, _, above = field.partition("_above_")
        holder = tiers.setdefault(above, {"above": int(above)}) if above else entry
        holder[name] = json.loads(value)
    if tiers:
        entry["tiers"] = list(tiers.values())
    return entry


def price_of(model: str | Model) -> ModelCost | None:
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
        content = read_text(path, MAX_FILE_BYTES, f"{path} is larger than 1 MB. List only the models that you use.")
        content = content.replace("\t", " ")  # JSON may be indented with tabs, and YAML may not.
        entries = yaml.safe_load(content)
        tree = yaml.compose(content, yaml.SafeLoader)
    except OSError as error:
        raise MlebenchError(f"The prices file {path} cannot be read: {error.strerror}.") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise MlebenchError(f"{path} is not valid YAML or JSON: {printable(str(error))[:300]}") from None
    if not (tree and entries and isinstance(entries, dict)):
        raise MlebenchError(f"{path} holds no prices. {_EXAMPLE}")
    for key in _repeated_keys(tree):
        line = key.start_mark.line + 1
        raise MlebenchError(f"{path} lists {key.value!r} more than once in one place, on line {line}. Keep one.")
    return entries


def _repeated_keys(tree: yaml.Node) -> Iterator[yaml.Node]:
    """YAML keeps the last without a word, so two tiers that lack the dash between them would be read as one."""
    waiting = [tree]
    visited = set()  # An alias can lead back to its own node.
    while waiting:
        node = waiting.pop()
        if node in visited:
            continue
        visited.add(node)
        if isinstance(node, yaml.SequenceNode):
            waiting += node.value
        elif isinstance(node, yaml.MappingNode):
            names = set()
            for key, value in node.value:
                if str(key.value) in names:
                    yield key
                names.add(str(key.value))
                waiting.append(value)
