"""`-T` and `-S` arguments with several levels, and the combinations of those.

### Levels of a grid

| argument of `mlebench run` | repeated | with commas |
| --- | --- | --- |
| `-T competitions`, `audits` and `path` | the last one stands | a list |
| `-T first_seed`, `prices`, `data_dir`, `checkpoints` and `notebooks` | the last one stands | an error |
| `-T agent` and `agent_args` | an error: use `--solver` and `-S` | an error |
| any other `-T` | levels | levels |
| `-S` for a number or a flag of an installed solver | levels | levels |
| any other `-S`, such as one of a solver in a file | levels | a list, as for Inspect |

`-T steps=1,500` could be one number, so it is rejected: repeat the flag. Two treatments with the same contents are
rejected too. `run`, `status` and `redo` name each run with its levels, as in
`aide [instructions=hint.md #1a2b3c4d5e; drafts=5]`. The default folder stays the same when you add a level or leave one
out.
"""

import inspect
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin

import click
import yaml

from mlebench_inspect._inspect.registry import registered_solver
from mlebench_inspect.attempts.treatments import LABELS
from mlebench_inspect.studies.levels import NO_FACTORS
from mlebench_inspect.studies.slurm.options import SbatchOptions
from mlebench_inspect.studies.slurm.resources import cluster_task_args
from mlebench_inspect.tasks.custom import CustomOptions
from mlebench_inspect.tasks.options import DEFAULT_AGENT, Options
from mlebench_inspect.tasks.solver_plan import OURS

Typed = dict[str, list[str]]
"""By its name, each text that was typed for an argument."""

MAX_COMBINATIONS = 1000
"""Combinations of the levels of `-T` and `-S` arguments in one command."""
_SET_BY_FLAGS = {"agent": "--solver", "agent_args": "-S"}
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3}|(,\d{3})*,0\d\d(,\d{3})*)")
"""Such as `3,600` and `1,000,000`, but not `100,200,500`."""


class Combination(NamedTuple):
    """One level of each argument."""

    task_args: dict[str, Any]
    agent_args: dict[str, Any]


def by_name(pairs: Iterable[str]) -> Typed:
    """From texts of the form `NAME=VALUE`."""
    typed: Typed = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{pair!r} is not of the form NAME=VALUE.")
        typed.setdefault(name.replace("-", "_"), []).append(text)
    return typed


def parse_pairs(pairs: Iterable[str]) -> dict[str, Any]:
    """As Inspect reads them: the last value of a name stands."""
    return {name: _as_inspect_reads(texts[-1]) for name, texts in by_name(pairs).items()}


def combinations(
    task_args: Typed, agent_args: Typed, agents: Sequence[str], fixed: Mapping[str, Any], sbatch: SbatchOptions | None
) -> list[Combination]:
    """Every combination of levels, each once. Without a factor there is one.

    Args:
        task_args: From `-T`.
        agent_args: From `-S`.
        agents: Those that get `agent_args`. Empty for the default.
        fixed: Arguments of the task that other flags give, and that outrank `-T`.
        sbatch: With `--slurm`, the options that decide whatever hardware is left open.
    """
    for name, flag in _SET_BY_FLAGS.items():
        if name in task_args:
            raise click.UsageError(f"-T {name} is for `inspect eval`, and has no effect here. Use {flag}.")
    of_task = {name: _task_levels(name, texts) for name, texts in task_args.items()}
    of_task |= {name: [value] for name, value in fixed.items()}
    of_agent = {name: _agent_levels(name, texts, agents or [DEFAULT_AGENT]) for name, texts in agent_args.items()}
    found: dict[str, Combination] = {}
    for number, levels in enumerate(product(*of_task.values(), *of_agent.values())):
        if number == MAX_COMBINATIONS:
            raise click.UsageError(f"The levels make more than {MAX_COMBINATIONS:,} combinations. Give fewer.")
        for_task = dict(zip(of_task, levels[: len(of_task)], strict=True))
        for_agent = dict(zip(of_agent, levels[len(of_task) :], strict=True))
        if sbatch:
            for_task = cluster_task_args(for_task, sbatch)
        # A level that spells out the default is the same as one that leaves it open.
        found.setdefault(repr((CustomOptions.parse(for_task), for_agent)), Combination(for_task, for_agent))
    return list(found.values())


def _task_levels(name: str, texts: list[str]) -> list[Any]:
    if name in NO_FACTORS:
        return [_as_inspect_reads(texts[-1])]
    if name in LABELS:
        return [_treatment(name, part) for text in texts for part in _paths_in(text)]
    return list(_levels(f"-T {name}", texts, is_list=False))


def _agent_levels(name: str, texts: list[str], agents: Sequence[str]) -> list[Any]:
    makers = [registered_solver(OURS + agent) or registered_solver(agent) for agent in agents]
    is_list = not all(maker and _takes_only_numbers_and_flags(maker, name) for maker in makers)
    return list(_levels(f"-S {name}", texts, is_list))


def _levels(flag: str, texts: list[str], is_list: bool) -> Iterator[Any]:
    """`is_list` says whether commas make a list, as they do for Inspect."""
    for text in texts:
        value = _as_inspect_reads(text)
        if is_list or not (isinstance(value, list) and isinstance(_yaml(text), str)):
            yield value
            continue
        if _THOUSANDS.fullmatch(text):
            levels = " ".join(f"{flag}={part}" for part in value)
            raise click.UsageError(
                f"{flag}={text} may be one number or several. Write {flag}={text.replace(',', '')}, or {levels}."
            )
        yield from map(_yaml, _filled(f"{flag}={text}", value))


def _paths_in(text: str) -> list[str]:
    """A path is not YAML, and may have commas of its own."""
    if "," not in text or os.path.lexists(Path(text).expanduser()):
        return [text]
    return _filled(text, text.split(","))


def _filled(typed: str, parts: list[str]) -> list[str]:
    """A stray comma would otherwise add a run with the default."""
    if not all(map(str.strip, parts)):
        raise click.UsageError(f"{typed} has an empty level. Take out the comma.")
    return [part.strip() for part in parts]


def _treatment(name: str, text: str) -> str | None:
    """An absolute path, so that it means the same in a job and in the plan."""
    path = getattr(Options.parse({name: text}), name)
    return str(path.expanduser().absolute()) if path else None


def _takes_only_numbers_and_flags(maker: Callable[..., Any], name: str) -> bool:
    parameter = inspect.signature(maker).parameters.get(name)
    if parameter is None:
        return False
    annotation = parameter.annotation
    kinds = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    return all(kind in (int, float, bool, NoneType) or get_origin(kind) is Literal for kind in kinds)


def _as_inspect_reads(text: str) -> Any:
    """It is YAML, and text with commas is a list."""
    value = _yaml(text)
    if isinstance(value, str) and "," in value:
        return value.split(",")
    return value


def _yaml(text: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise click.BadParameter(f"a value is not valid YAML: {error}") from None
